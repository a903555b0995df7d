"""What holds for every command that takes a table, on generated tables in every form."""

import contextlib
import functools
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixed_tables import FORMS, load_cells, mixed_records

from semikernel.cli import main
from semikernel.io.tables import default_suffix, read_table

COMMANDS = {
    "label": "label {file} -t kind -o {out} --no-estimate --probabilities",
    "predict": "predict {model} {file} -o {out} --probabilities --novelty",
    "suggest": "suggest {file} -t kind -o {out} -n 8",
    "find": "find {file} -t kind --class unsure -o {out} -n 8",
    "cluster": "cluster {file} --ignore kind -k 3 -o {out}",
    "stream": "stream {file} -t kind -o {out} --batch-size 20 --warm-up 40",
    "adapt": "adapt {source} {file} -t kind --key code -o {out}",
    "evaluate": "evaluate {file} -t kind --points 1",
}
#: `predict` is quick, and meets every form. Those that fit share the forms among them.
FITTING = ["suggest", "find", "label", "stream", "cluster", "adapt"]
CASES = [
    *(("predict", form) for form in FORMS),
    *((FITTING[n % len(FITTING)], form) for n, form in enumerate(FORMS)),
    ("label", "german"),
    ("evaluate", "workbook report"),
]


def command_line(line):
    with contextlib.redirect_stdout(io.StringIO()) as summary, pytest.raises(SystemExit) as stop:
        main([*shlex.split(line), "--json"])
    assert not stop.value.code
    return json.loads(summary.getvalue(), object_hook=without_circumstances)


def without_circumstances(fields):
    row_numbers = ("suggested", "found", "typical_rows")
    varying = ("written", "notes", "seconds", *row_numbers)
    return {key: value for key, value in fields.items() if key not in varying}


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Run a command on records saved in some form; give the input, the output and the summary."""
    home = tmp_path_factory.mktemp("fitted")
    with contextlib.chdir(home):
        source = FORMS["csv"](mixed_records(100)).resolve()
        command_line(f"label {source} -t kind --model m.skm --no-estimate")

    def play(command, records, form="csv"):
        with contextlib.chdir(tmp_path_factory.mktemp(command)):
            file = FORMS[form](records).resolve()
            suffix = default_suffix(file)
            is_whole = command == "stream" and suffix in (".xlsx", ".parquet")
            out = Path("out.jsonl" if is_whole else f"out{suffix}").resolve()
            paths = {"file": file, "out": out, "source": source, "model": home / "m.skm"}
            return file, out, command_line(COMMANDS[command].format(**paths))

    return play


def answers(out):
    """The added columns, and which row each belongs to."""
    table = read_table(out)
    own = {*mixed_records(0, 1)[0], "source_row"} - {"code"}
    added = table.features(*own).astype(str)
    numeric = added.filter(regex="confidence|probability|novelty")
    return added.assign(**numeric.astype(float))


@pytest.fixture(scope="module")
def reference(play):
    return functools.cache(lambda command, seed: play(command, mixed_records(seed)))


def holds(written, row):
    if isinstance(row, dict):
        return row.items() <= written.items()
    return written[: len(row)] == row


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("command", "form"), CASES)
def test_every_form_gives_the_same_result_and_keeps_its_cells(play, reference, command, form):
    seed = list(COMMANDS).index(command)
    file, out, summary = play(command, mixed_records(seed), form)
    _, plain_out, plain_summary = reference(command, seed)
    assert summary == plain_summary
    if command == "evaluate":
        return
    pd.testing.assert_frame_equal(answers(out), answers(plain_out), check_like=True)

    if out.suffix == default_suffix(file):
        given, written = load_cells(file), load_cells(out)
        if command in ("suggest", "find"):
            assert all(any(holds(line, row) for row in given if row) for line in written)
        else:
            assert len(written) == len(given)
            assert all(map(holds, written, given))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["csv", "german", "american", "jsonl", "workbook"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_answer_does_not_depend_on_the_other_rows(play, reference, form, seed):
    records, random = mixed_records(1), np.random.default_rng(seed)
    rows = random.choice(len(records), [1, 3, 40][seed])  # some twice
    _, out, _ = play("predict", [records[row] for row in rows], form)
    expected = answers(reference("predict", 1)[1]).iloc[rows].reset_index(drop=True)
    pd.testing.assert_frame_equal(answers(out), expected, check_dtype=False)
