"""Files as people and their tools save them, followed through the command line."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sheets import load_rows, save_rows

import semikernel as sk

SIZES = {"small": 1, "medium": 5, "large": 9}
KINDS = [*SIZES] * 15
X = [round(SIZES[kind] + n / 50, 2) for n, kind in enumerate(KINDS)]
#: The first twelve rows are labeled.
GIVEN = [kind if n < 12 else None for n, kind in enumerate(KINDS)]
QUICK = "--no-estimate --json"


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def load_records(path):
    return [*map(json.loads, Path(path).read_text().splitlines())]


@pytest.mark.parametrize(
    ("dump", "target", "cell"),
    [
        (json_lines, "kind", lambda label: {"kind": [label] if label else []}),
        (json_lines, "review.kind", lambda label: {"review": {"kind": label, "by": "Ann"}}),
        (lambda records: json.dumps(records, indent=1), "kind", lambda label: {"kind": label}),
    ],
    ids=["lists of labels", "a nested target", "an array"],
)
def test_json_is_labeled_and_comes_back_whole(run, dump, target, cell):
    records = [{"x": x, **cell(label)} for x, label in zip(X, GIVEN, strict=True)]
    Path("in.json").write_text(dump(records))
    assert run(f"label in.json --target {target} --model m.skm {QUICK}").json["labeled"] == 12
    assert run("predict m.skm in.json -o new.jsonl").status == 0
    for name in ("in_labeled.jsonl", "new.jsonl"):
        written = load_records(name)
        assert [row[f"{target}_predicted"] for row in written] == KINDS
        assert [{key: row[key] for key in records[0]} for row in written] == records


def test_a_batch_labels_a_nested_target(run):
    records = [{"id": f"r{n}", "x": X[n], "review": {"kind": y}} for n, y in enumerate(GIVEN)]
    Path("in.jsonl").write_text(json_lines(records))
    assert run("suggest in.jsonl --target review.kind -n 3 -o batch.jsonl").status == 0
    batch = [row | {"review.kind": KINDS[X.index(row["x"])]} for row in load_records("batch.jsonl")]
    in_field = [
        row | {"review": {"kind": row["review.kind"]}, "review.kind": None} for row in batch
    ]
    Path("batch.jsonl").write_text(json_lines(in_field))
    assert "'review'" in run(f"label in.jsonl -t review.kind --labels batch.jsonl {QUICK}").error
    Path("batch.jsonl").write_text(json_lines(batch))
    summary = run(f"label in.jsonl --target review.kind --labels batch.jsonl {QUICK}").json
    assert summary["labeled"] == 15
    exported = load_records("in_labeled.jsonl")
    assert sum(bool(row["review.kind"]) for row in exported) == 15
    filled = [row | {"review": {"kind": kind}} for row, kind in zip(exported, KINDS, strict=True)]
    Path("filled.jsonl").write_text(json_lines(filled))
    assert sk.workflow.Dataset("filled.jsonl", "review.kind").labels.y.tolist() == KINDS


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_nested_label_that_was_taken_back_stays_so_in_an_export(run, suffix):
    records = [{"x": x, "review": {"kind": label}} for x, label in zip(X, GIVEN, strict=True)]
    Path("in.jsonl").write_text(json_lines(records))
    pd.DataFrame(records).to_parquet("in.parquet")
    loop = sk.LabelingLoop.from_file(f"in{suffix}", "review.kind")
    loop.add_labels(loop.labels.order[:1], None)
    sk.workflow.export(loop, f"out{suffix}", estimate=False)
    again = sk.workflow.Dataset(f"out{suffix}", "review.kind")
    assert again.labels.by_row == loop.labels.by_row


@pytest.mark.parametrize("mark", ["\\N", "(blank)", "<none>", "[unlabeled]", "not set", "n.a."])
def test_a_mark_of_no_label_in_most_rows_is_not_learned(run, mark):
    save_rows(Path("in.csv"), [["x", "kind"], *zip(X, (k or mark for k in GIVEN), strict=True)])
    assert "--unlabeled" in run(f"label in.csv --target kind --model m.skm {QUICK}").error


def test_a_cell_with_quotes_of_its_own_comes_back_as_it_was_meant(run):
    notes = ['for "lunch, two" ref 7' if n == 20 else "paid" for n in range(len(X))]
    lines = [f'{x},"{note}",{kind or ""}\n' for x, note, kind in zip(X, notes, GIVEN, strict=True)]
    Path("in.csv").write_text("x,note,kind\n" + "".join(lines))
    assert run(f"label in.csv --target kind {QUICK}").json["rows"] == len(X)
    rows = load_rows(Path("in_labeled.csv"))[1:]
    assert [(row[1], row[3]) for row in rows] == list(zip(notes, KINDS, strict=True))


def test_exact_labels_keep_codes_apart_from_the_table_to_new_rows(run):
    codes = {"small": "250.0", "medium": "250.00", "large": "428.0", None: ""}
    save_rows(Path("in.csv"), [["x", "kind"], *zip(X, map(codes.get, GIVEN), strict=True)])
    assert run(f"label in.csv --target kind --exact-labels --model m.skm {QUICK}").status == 0
    assert run("predict m.skm in.csv -o new.csv").status == 0
    for name in ("in_labeled.csv", "new.csv"):
        written = [line.split(",")[2] for line in Path(name).read_text().splitlines()[1:]]
        assert written == [codes[kind] for kind in KINDS]


@pytest.mark.parametrize("word", ["-1", "TODO", "unknown"])
def test_a_placeholder_stops_the_command_and_its_advice_works(run, word):
    cells = [label or word for label in GIVEN[:-2]] + ["", ""]
    save_rows(Path("in.csv"), [["x", "kind"], *zip(X, cells, strict=True)])
    command = f"label in.csv --target kind -o out.csv {QUICK}"
    as_gap, as_class = re.search("Pass (.*) if that .*, or (.*) if it", run(command).error).groups()
    assert run(f"{command} {as_gap}").json["labeled"] == 12
    assert run(f"{command} {as_class}").json["labeled"] == len(X) - 2


def test_a_stack_of_pages_is_tracked_but_not_segmented(run):
    frames = np.zeros((3, 32, 48), np.uint8)
    for number, frame in enumerate(frames):
        frame[8:24, 8 + number : 24 + number] = 200
    first, *others = map(Image.fromarray, frames)
    first.save("stack.tif", save_all=True, append_images=others)
    Image.fromarray(frames[0] // 200 + 1).save("marks.png")
    assert "3 pages" in run("segment stack.tif --marks marks.png").error
    assert run("track stack.tif --mask marks.png -o out").status == 0
    assert len(list(Path("out").rglob("*.png"))) == 3
