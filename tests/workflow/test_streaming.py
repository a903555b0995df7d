"""However a stream is cut, killed and resumed, its output has each row once."""

import errno
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from semikernel import workflow
from semikernel.core.errors import InputError
from semikernel.io.tables import TextWriter, read_table
from semikernel.workflow.streaming import bookmarks, journal

FORMAT_1 = Path(__file__).parent / "format_1_stream"
NOTES = ["plain", "with, a comma", 'say "hi"', "two\nlines", "Łódź 東京", ""]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bookmarks, "BLOCK_ROWS", 20)


def log(seed, n=60):
    """Rows of text, in a random order of columns."""
    random = np.random.default_rng(seed)
    y = np.arange(n) % 2
    columns = {
        "id": [f"{seed}-{row}" for row in range(n)],
        "x": random.normal(6 * y).round(3).astype(str),
        "note": random.choice(NOTES, n),
        "kind": np.where(np.arange(n) % 7 < 2, np.array(["good", "bad"])[y], ""),
    }
    return pd.DataFrame(columns)[random.permutation(list(columns))]


def saved(rows, form):
    if form == "jsonl":
        lines = (json.dumps(row, ensure_ascii=False) for row in rows.to_dict("records"))
        return "".join(f"{line}\n" for line in lines).encode()
    return rows.to_csv(index=False, lineterminator="\r\n" if form == "crlf" else "\n").encode()


def stream(file, output="out.csv", **options):
    options = {"model": "m.skm", "batch_size": 9, "warm_up": 9, "ignore": ["id"]} | options
    return workflow.stream(file, "kind", output, **options)


def assert_each_once(rows, output="out.csv"):
    found = read_table(output).cells.to_pandas().fillna("")
    assert found[list(rows)].to_numpy().tolist() == rows.to_numpy().tolist()


@pytest.fixture
def killed(monkeypatch):
    """Run a stream, and leave its files as a kill at a random moment would."""

    def run(random, file, output):
        states, save = [], journal.save

        def keep(model, path):
            save(model, path)
            states.append((path.read_bytes(), model.position_["bytes"]))

        with monkeypatch.context() as patch:
            patch.setattr(journal, "save", keep)
            stream(file, output, checkpoint_every=0)
        if states:  # the last is that of an orderly end
            checkpoint, size = states[random.integers(len(states) - 1)]
            written = Path(output).read_bytes()
            Path("m.skm").write_bytes(checkpoint)
            Path(output).write_bytes(written[: random.integers(size, len(written) + 1)])

    return run


@pytest.mark.parametrize("seed", range(12))
def test_any_cut_and_kill_gives_each_row_once(seed, killed):
    random, form = np.random.default_rng(seed), ["csv", "crlf", "jsonl"][seed % 3]
    rows, output = log(seed), "out.jsonl" if seed % 6 == 2 else "out.csv"
    text = saved(rows, form)
    for cut in sorted(random.integers(len(text) // 4, len(text), size=4)):
        Path("log").write_bytes(text[:cut])
        if random.random() < 0.5:
            killed(random, "log", output)
        else:
            stream("log", output, batch_size=int(random.integers(3, 30)))
    Path("log").write_bytes(text)
    stream("log", output)
    assert_each_once(rows, output)


def test_a_file_and_a_pipe_get_the_same_answers(monkeypatch):
    rows = log(0, 150)
    rows.loc[:30, "kind"] = rows.kind[:31].replace("bad", "")
    rows.loc[100:, "kind"] = rows.kind[100:].replace("bad", "worse")
    Path("log").write_bytes(saved(rows, "csv"))
    with Path("log").open() as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        for file, output in ("log", "file.csv"), ("-", "pipe.csv"):
            stream(file, output, model=None, batch_size=5, new_clusters=True)
    assert pd.read_csv("file.csv").kind_predicted.nunique() == 3
    assert Path("file.csv").read_text() == Path("pipe.csv").read_text()


def test_a_file_may_be_cut_at_every_byte_of_a_line():
    rows = log(0, 22)[["id", "kind", "note", "x"]]
    rows.loc[20, ["kind", "note"]] = "good", "ż\n,"
    text = saved(rows, "crlf")
    for cut in range(len(saved(rows[:20], "crlf")) - 2, len(saved(rows[:21], "crlf")) + 2):
        Path("log").write_bytes(text[:cut])
        stream("log")
    Path("log").write_bytes(text)
    assert sorted(stream("log").model.classes_) == ["bad", "good"]
    assert_each_once(rows)


def test_a_last_line_without_its_end_is_labeled_unless_it_looks_cut_short():
    rows = log(0)[["id", "kind", "note", "x"]]
    rows.loc[59, "x"] = "5.125"
    Path("log").write_bytes(saved(rows, "csv")[:-4])
    with pytest.warns(UserWarning, match="left for the next run"):
        stream("log")
    assert_each_once(rows[:59])
    Path("log").write_bytes(saved(rows, "csv")[:-1])
    for _ in range(2):
        stream("log")
        assert_each_once(rows)


def test_a_file_of_one_row_needs_no_line_end():
    rows = log(0, 31)
    Path("day1").write_bytes(saved(rows[:30], "csv"))
    Path("day2").write_bytes(saved(rows[30:], "csv").rstrip())
    for day in "day1", "day2", "day2":
        stream(day)
    assert_each_once(rows)


def test_a_full_disk_is_named_and_costs_no_row(monkeypatch):
    def full(self, *_):
        self.file.write(b"half a r")
        raise OSError(errno.ENOSPC, "No space left on device")

    rows = log(0)
    Path("log").write_bytes(saved(rows[:30], "csv"))
    stream("log")
    Path("log").write_bytes(saved(rows, "csv"))
    with monkeypatch.context() as patch:
        patch.setattr(TextWriter, "write", full)
        with pytest.raises(OSError, match=r"out\.csv"):
            stream("log")
    stream("log")
    assert_each_once(rows)


@pytest.mark.parametrize("seed", range(3))
def test_days_may_be_killed_and_given_again(seed, killed):
    random, rows = np.random.default_rng(seed), log(seed, 90)
    for day in range(3):
        Path(f"day{day}").write_bytes(saved(rows[30 * day : 30 * day + 30], "csv"))
    for today in range(3):
        killed(random, f"day{today}", "out.csv")
        for day in range(today + 1):
            stream(f"day{day}")
    assert_each_once(rows)


@pytest.mark.parametrize("seed", range(4))
def test_a_killed_pipe_keeps_its_whole_rows(seed, killed, monkeypatch):
    rows = log(seed).assign(note="two\nlines")
    for name, part in ("first", rows[:40]), ("second", rows[40:]):
        Path(name).write_bytes(saved(part, "csv"))
    with Path("first").open() as first, Path("second").open() as second:
        monkeypatch.setattr(sys, "stdin", first)
        killed(np.random.default_rng(seed), "-", "out.csv")
        n_whole = (Path("out.csv").read_text().count("\n") - 1) // 2
        monkeypatch.setattr(sys, "stdin", second)
        stream("-")
    assert_each_once(pd.concat([rows[:n_whole], rows[40:]]))


@pytest.mark.parametrize(
    "resave",
    [
        lambda rows: rows.to_csv(index=False, lineterminator="\r\n"),
        lambda rows: "\ufeff" + rows.to_csv(index=False, sep=";"),
        lambda rows: rows.drop(3).to_csv(index=False).rstrip(),
        lambda rows: pd.concat([rows, rows[:2]]).to_csv(index=False),
    ],
)
def test_an_edited_output_is_continued(resave):
    rows = log(0)
    for name, part in ("day1", rows[:40]), ("day2", rows[40:]):
        Path(name).write_bytes(saved(part, "csv"))
    stream("day1")
    Path("out.csv").write_bytes(resave(pd.read_csv("out.csv", dtype=str)).encode())
    kept = read_table("out.csv").cells.to_pandas().fillna("")[list(rows)]
    stream("day2")
    assert_each_once(pd.concat([kept, rows[40:]]))


def test_what_cannot_be_continued_safely_is_left_alone(killed):
    rows = log(0)
    Path("log").write_bytes(saved(rows[:40], "csv"))
    stream("log")
    before = Path("out.csv").read_bytes()
    Path("log").write_bytes(saved(rows.drop(5), "csv"))
    with pytest.raises(InputError, match="have changed since"):
        stream("log")
    assert Path("out.csv").read_bytes() == before

    Path("log").write_bytes(saved(rows[:50], "csv"))
    killed(np.random.default_rng(0), "log", "out.csv")
    Path("log").write_bytes(saved(rows, "csv"))
    Path("out.csv").write_bytes(before := Path("out.csv").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(InputError, match="since a run was killed"):
        stream("log")
    assert Path("out.csv").read_bytes() == before


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_checkpoint_of_format_1_goes_on_as_it_would_have(is_killed):
    """The released version wrote m.skm and out.csv from 30 rows, and resumed.csv from all 60."""
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    if is_killed:
        Path("out.csv").write_bytes(Path("resumed.csv").read_bytes()[:-200])
    assert stream("all.csv", batch_size=30).n_skipped == 30
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.read_csv("resumed.csv"), atol=2e-4)

    later = pd.read_csv("all.csv", dtype=str).iloc[::-1]
    truth = np.where(later["size"].astype(float) > 4, "high", "low")
    later.assign(kind=truth).to_csv("later.csv", index=False)
    result = stream("later.csv")
    assert result.n_right == result.n_tested == 60
    assert len(pd.read_csv("out.csv")) == 120
