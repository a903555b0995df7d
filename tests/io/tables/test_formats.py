"""JSON, folders of Parquet files, and what it takes to add a format."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sheets import rows_of

import semikernel as sk
from semikernel import workflow
from semikernel.core.errors import InputError
from semikernel.io.tables import (
    ReadOptions,
    default_suffix,
    formats,
    is_table_folder,
    read_chunks,
    read_table,
    write_table,
)
from semikernel.io.tables.formats import json_records
from semikernel.io.tables.formats.base import Format
from semikernel.io.tables.table import Table, TableFile, to_cells

RECORDS = [
    {"id": 12345678901234567890, "x": 0.1 + 0.2, "text": "é\u2028\n", "tags": {"a": [1, None]}},
    {"text": "half \ud83d", "id": "007", "x": None, "tags": True},
    {"id": 3, "x": 2, "text": "", "tags": [0.5, 1], "kind": "spam"},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_json_values_come_back_as_they_were(read, tmp_path, monkeypatch, pack):
    monkeypatch.setattr(json_records, "CHUNK_ROWS", 1)  # the last key is in no first chunk
    table = read(pack(LINES + "\n"))
    assert rows_of(table)[2] == ["3", "2", None, "[0.5, 1]", "spam"]
    write_table(tmp_path / "out.jsonl", table, {"p": [0.5, float("nan"), 1]})
    with (tmp_path / "out.jsonl").open() as file:
        written = [json.loads(line) for line in file]
    assert written == [
        {"kind": None, **r, "p": p} for r, p in zip(RECORDS, [0.5, None, 1], strict=True)
    ]


def test_numbers_that_json_lacks_are_written_validly(tmp_path):
    pq.write_table(pa.table({"x": [float("nan"), float("inf")]}), tmp_path / "in.parquet")
    write_table(tmp_path / "out.jsonl", read_table(tmp_path / "in.parquet"), {})
    assert (tmp_path / "out.jsonl").read_text() == '{"x": null}\n{"x": "inf"}\n'


@pytest.mark.parametrize(("line", "message"), [('{"id": 4', "not valid"), ("[4]", "not a JSON ob")])
def test_a_bad_line_of_json_is_named(read, line, message):
    with pytest.raises(InputError, match=f"Line 4 .* {message}"):
        read(LINES + line)


def test_an_unfinished_line_of_json_can_be_left(tmp_path):
    (tmp_path / "log.jsonl").write_text(LINES + '{"id": 4')
    assert [*map(len, read_chunks(tmp_path / "log.jsonl", batch_size=2, finished_only=True))] == [
        2,
        1,
    ]


def test_parts_are_read_in_order_whatever_their_types(tmp_path):
    for n in range(12):
        cells = {"x": [n + 0.5 if n % 2 else n], "kind": [float("nan")] if n < 11 else ["a"]}
        pd.DataFrame(cells | ({"late": [True]} if n else {})).to_parquet(
            tmp_path / f"part.{n}.parquet"
        )
    for name in ("_SUCCESS", ".part.0.parquet.crc", "README.md"):
        (tmp_path / name).write_text("not a table")
    rows = rows_of(read_table(tmp_path))
    assert [row[0] for row in rows] == [n + n % 2 / 2 for n in range(12)]
    assert [rows[0], rows[-1]] == [[0, None, None], [11.5, "a", True]]
    assert default_suffix(tmp_path) == ".parquet"


def test_partitions_become_columns(tmp_path):
    cells = pa.table({"x": [1, 2, 3], "zone": ["007", "a/b c", None], "kind": ["a", None, "b"]})
    pq.write_to_dataset(cells, tmp_path, partition_cols=["zone", "kind"])
    assert read_table(tmp_path).cells.sort_by("x").to_pylist() == cells.to_pylist()


def test_folders_that_are_no_whole_table(tmp_path):
    with pytest.raises(InputError, match="without Parquet files"):
        read_table(tmp_path)
    pq.write_table(pa.table({"x": [1]}), tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"b\.parquet is damaged"):
        read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        read_table(tmp_path)
    (tmp_path / "cat.jpg").touch()
    assert not is_table_folder(tmp_path)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_the_fields_of_records_are_learned_from(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(json_records, "CHUNK_ROWS", 7)
    records = [
        {
            "user": {"size": {"kg": n + 0.5}, "city": "ab"[n % 2], "secret": n % 3},
            "kind": {3: "small", 8: "small", 51: "large", 56: "large"}.get(n),
        }
        for n in range(60)
    ]
    records[30]["user"] = None
    pq.write_table(pa.Table.from_pylist(records), "in.parquet")
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))

    workflow.label(f"in{suffix}", "kind", "out.jsonl", model="m.skm", ignore=["user.secret"])
    assert sk.load("m.skm").encoder_.kinds_ == {"user.size.kg": "number", "user.city": "category"}
    workflow.predict("m.skm", f"in{suffix}", "new.jsonl")
    for name in ("out.jsonl", "new.jsonl"):
        written = [*map(json.loads, (tmp_path / name).read_text().splitlines())]
        assert [row["user"] for row in written] == [record["user"] for record in records]
        assert {row["kind_predicted"] for row in written[:20]} == {"small"}
        assert {row["kind_predicted"] for row in written[40:]} == {"large"}
    assert workflow.Dataset(f"in{suffix}", "kind", use=["user.size"]).columns == {
        "user.city": "ignore",
        "user.secret": "ignore",
    }


def test_objects_without_keys_are_refused(read):
    with pytest.raises(InputError, match="are empty"):
        read("{}\n{}\n")


def test_new_rows_may_lack_a_key_that_was_often_missing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [{"x": n + 0.5} | ({} if n % 3 else {"note": "ab"[n % 2]}) for n in range(30)]
    records[1]["kind"], records[28]["kind"] = "low", "high"
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    workflow.label("in.jsonl", "kind", model="m.skm")

    (tmp_path / "new.jsonl").write_text('{"x": 26}\n')
    workflow.predict("m.skm", "new.jsonl", "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["kind_predicted"] == "high"
    (tmp_path / "new.jsonl").write_text('{"note": "a"}\n')
    with pytest.raises(InputError, match="no column 'x'"):
        workflow.predict("m.skm", "new.jsonl", "out.jsonl")


@pytest.mark.filterwarnings("ignore:Read only the rows under 'results'")
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "dump",
    [
        lambda indent: json.dumps(RECORDS, indent=indent),
        lambda indent: json.dumps({"count": 3, "results": RECORDS}, indent=indent),
        lambda indent: "\n".join(json.dumps(record, indent=indent) for record in RECORDS),
    ],
    ids=["array", "array in an object", "one after the other"],
)
def test_json_documents_are_read_as_their_lines_would_be(read, dump, indent):
    table, lines = read(dump(indent)), read(LINES)
    assert table.cells.equals(lines.cells)
    assert table.typed_cells.tolist() == lines.typed_cells.tolist()


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet", "folder"])
def test_a_target_within_a_record_is_a_column_and_no_feature(tmp_path, name):
    records = [{"x": n, "a": {"b": {"kind": [7, None][n % 2]}, "by": "me"}} for n in range(4)]
    (tmp_path / "folder").mkdir()
    for path in ("in.parquet", "folder/0.parquet"):
        pq.write_table(pa.Table.from_pylist(records), tmp_path / path)
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    options, out = ReadOptions(target="A.b.kind"), tmp_path / "out.jsonl"
    for path in (tmp_path / name, out):
        table = read_table(path, options)
        assert list(table.features(table.find(options.target))) == ["x", "a.by"]
        write_table(out, table, {})
        written = [*map(json.loads, out.read_text().splitlines())]
        assert written == [r | {"a.b.kind": r["a"]["b"]["kind"]} for r in records]


def test_a_new_format_needs_only_its_place_in_the_list(read, monkeypatch):
    def read_arff(file):
        top, _, data = file.lines.read().partition("@data\n")
        names = [line.split()[1] for line in top.splitlines() if line.startswith("@attribute")]
        source, rows = TableFile(file.name, "arff", names), [r.split(",") for r in data.split()]
        yield Table(source, to_cells(rows, source, 1), np.arange(len(rows)) + 1)

    arff = Format("arff", lambda file: file.head.startswith("@relation"), read_arff)
    monkeypatch.setattr(formats, "FORMATS", (arff, *formats.FORMATS))
    table = read("@relation r\n@attribute x real\n@attribute y string\n@data\n1,a\n2,b\n")
    assert table.cells.to_pydict() == {"x": ["1", "2"], "y": ["a", "b"]}


def test_a_lone_record_with_a_label_is_no_wrapper_of_rows(read):
    table = read('{"spans": [{"start": 1}], "kind": "a"}\n', target="kind")
    assert table.cells.column_names == ["spans", "kind"]
