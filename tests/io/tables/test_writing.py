"""Every cell comes back as it was, in every format."""

import csv
import datetime
import io
import os
import pty
import resource

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sheets import rows_of

from semikernel.core.errors import InputError
from semikernel.io.tables import (
    ReadOptions,
    check_output,
    read_chunks,
    read_table,
    row_writer,
    table_writer,
    write_table,
)
from semikernel.io.tables.formats import FORMATS, delimited

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SUFFIXES = [listed.suffixes[0] for listed in FORMATS if listed.suffixes]


@pytest.mark.parametrize("chunk", [1, 5, 12, 40, 1000])
def test_any_cells_survive_any_chunking(tmp_path, chunk):
    path, text, random = tmp_path / "cells.csv", io.StringIO(), np.random.default_rng(chunk)
    cells = ["".join(random.choice([*'a1 ,"\n\r;é='], i % 5)) for i in range(120)]
    rows = zip(["k"] * 60, cells[::2], cells[1::2], strict=True)
    rows = [["x", "y", "z"], *map(list, rows)]
    csv.writer(text).writerows(rows)
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch, table_writer(path) as write:
        patch.setattr(delimited, "CHUNK_CHARACTERS", chunk)
        for table in read_chunks(path, ReadOptions(separator=",")):
            write(table, {"n": table.row_numbers})
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [
            [*r, str(n) if n > 1 else "n"] for n, r in enumerate(rows, 1)
        ]


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".tsv.gz", ".jsonl.gz"])
def test_every_format_returns_the_cells_in_batches(read, tmp_path, suffix):
    table = read(
        "id,city,size,label\n007,Zürich,1.5,a\n008,Rome,12,\n009,Oslo,-0,b\n1234567890123456789,1.10,#N/A,TRUE\n"
    )
    write_table(tmp_path / f"out{suffix}", table, {})
    batches = list(read_chunks(tmp_path / f"out{suffix}", batch_size=3))
    assert [rows_of(batch) for batch in batches] == [rows_of(table)[:3], rows_of(table)[3:]]


def test_output_keeps_the_style_and_header_of_its_source(read, tmp_path):
    table = read(";a;a\r\n1;2,5;é\r\n".encode("utf-8-sig"))
    write_table(tmp_path / "out.csv", table, {"p": np.array([0.25])})
    assert (tmp_path / "out.csv").read_bytes().decode() == "\ufeff;a;a;p\r\n1;2,5;é;0,25\r\n"


def test_text_never_becomes_a_formula(tmp_path):
    pq.write_table(pa.table({"=h": ["=1+1", "@x", "-5", "-"]}), tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    for name in ("out.csv", "out.xlsx"):
        write_table(tmp_path / name, table, {"p": ["+cmd|x", "a", "a", "a"]})
    assert (tmp_path / "out.csv").read_text() == "'=h,p\n'=1+1,'+cmd|x\n'@x,a\n-5,a\n-,a\n"
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}
    assert sheet["A2"].value == "=1+1"


def test_workbook_cells_keep_their_types(tmp_path):
    rows = [
        ("id", "mixed", "when"),
        ("12", 1.5, datetime.datetime(2024, 2, 3, 4)),
        ("007", "NA", True),
    ]
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "in.xlsx")
    table = read_table(tmp_path / "in.xlsx")
    assert list(table.row_numbers) == [4, 5]
    write_table(tmp_path / "out.xlsx", table, {})
    written = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert written == [("Title", None, None), (None, None, None), *rows]
    with pytest.raises(ValueError, match="no sheet 'other'"):
        read_table(tmp_path / "in.xlsx", ReadOptions(sheet="other"))


def test_parquet_keeps_a_pandas_index(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, index=["a", "b"])
    frame.to_parquet(tmp_path / "in.parquet")
    write_table(tmp_path / "out.parquet", read_table(tmp_path / "in.parquet"), {"p": [0.5, 1.0]})
    assert pd.read_parquet(tmp_path / "out.parquet").equals(frame.assign(p=[0.5, 1.0]))


def test_parquet_keeps_its_types(tmp_path):
    cells = pa.table({"n": pa.array([1, None], pa.int8()), "v": [[1.5], []], "b": [b"\xff", None]})
    pq.write_table(cells, tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    write_table(tmp_path / "out.parquet", table, {"p": [0.5, 1.0]})
    assert (
        pq.read_table(tmp_path / "out.parquet").drop_columns("p").to_pylist() == cells.to_pylist()
    )
    write_table(tmp_path / "out.csv", table, {})
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "1,[1.5],b'\\xff'"


def test_columns_whose_names_are_needed_are_kept_under_others(read, tmp_path):
    content = "y_predicted,y_confidence,y_probability_a,y_probability_note,n\nv,high,0.9,mine,1\n"
    added = {"y_predicted": ["b"], "y_confidence": [1], "n": [2]}
    write_table(path := tmp_path / "out.csv", read(content), added)
    assert pd.read_csv(path).iloc[0].to_dict() == {
        "y_previous_predicted": "v",
        "y_previous_confidence": "high",
        "y_previous_probability_a": 0.9,
        "y_probability_note": "mine",
        "previous_n": 1,
        **{name: values[0] for name, values in added.items()},
    }
    write_table(path, read_table(path), {"y_predicted": ["c"]})
    again = pd.read_csv(path).filter(like="predicted").iloc[0].to_dict()
    assert again == {"y_previous_predicted": "v", "y_previous_2_predicted": "b", "y_predicted": "c"}


@pytest.mark.parametrize(
    ("status", "name"), [("accepted", "y_previous_status"), ("on hold", "y_status")]
)
def test_an_earlier_guarantee_does_not_stand_beside_new_predictions(read, tmp_path, status, name):
    table = read(f"x,y_predicted,y_status\n1,a,given\n2,a,{status}\n3,,\n")
    write_table(path := tmp_path / "out.csv", table, {"y_predicted": ["a", "b", "b"]})
    assert list(pd.read_csv(path)) == ["x", "y_previous_predicted", name, "y_predicted"]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1250", "Łódź"), ("cp1252", "Coruña"), ("mac_roman", "Köln"), ("gb18030", "北京")],
)
def test_a_guessed_encoding_never_alters_a_cell(read, tmp_path, encoding, word):
    table = read(f"n,city\n1,{word}\n".encode(encoding))
    write_table(tmp_path / "out.csv", table, {"p": table.cells["city"]})
    assert (tmp_path / "out.csv").read_text(encoding) == f"n,city,p\n1,{word},{word}\n"
    for name in ("out.xlsx", "out.parquet", "out.jsonl"):
        with pytest.raises(InputError, match="encoding="):
            check_output(tmp_path / name, table)
        named = read(f"n,city\n1,{word}\n".encode(encoding), encoding=encoding)
        write_table(tmp_path / name, named, {})
        assert rows_of(read_table(tmp_path / name)) == [["1", word]]


def test_a_class_that_the_code_page_lacks_is_named(read, tmp_path):
    with pytest.raises(InputError, match="has no '😀'"):
        write_table(tmp_path / "out.csv", read("n,t\n1,Köln\n".encode("cp1252")), {"p": ["😀"]})


def test_signed_classes_are_written_as_they_are(read, tmp_path):
    classes = ["-ve", "+ve", "@home", "-1", "--"]
    write_table(tmp_path / "out.csv", read("x\n" + "a\n" * 5), {"p": classes})
    assert read_table(tmp_path / "out.csv").cells["p"].to_pylist() == classes


def test_a_terminal_gets_escape_codes_as_text(read):
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "wb") as file:
        row_writer(file).write(read("a,b\n1,\x1b[2J\x9b\n"), {})
        shown = b""
        while shown.count(b"\n") < 2:
            shown += os.read(screen, 100)
    os.close(screen)
    assert shown.split() == [b"a,b", rb"1,\x1b[2J\x9b"]


def test_appended_rows_follow_the_style_of_the_file(read):
    like = read("a;p\r\né;0,5\r\n".encode("utf-8-sig")).source
    row_writer(file := io.BytesIO(), ".csv", like).write(read("a\nö\n"), {"p": [0.25]})
    assert file.getvalue().decode() == "ö;0,25\r\n"


def test_a_workbook_keeps_awkward_values(tmp_path):
    book = openpyxl.Workbook()
    row = ["#N/A", "#DIV/0!", datetime.datetime(1857, 3, 4, 5), datetime.time(5), 0.0]
    book.active.append([*"abcde"])
    book.active.append(row)
    book.active["E2"]._value = repr(0.1 + 0.2)  # openpyxl itself would round it
    book.save(tmp_path / "in.xlsx")
    table = read_table(tmp_path / "in.xlsx")
    assert rows_of(table)[0][:3] == ["#N/A", "#DIV/0!", "1857-03-04 05:00:00"]
    write_table(tmp_path / "out.xlsx", table, {})
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in cells] == [*row[:-1], 0.1 + 0.2]
    assert cells[0].data_type == "e"


def test_what_excel_cannot_hold_exactly_is_kept_as_text(tmp_path):
    texts = ["part_x0041_z", "_x0041_x0042_", "\uffff", "\x1b[0m", "a\r\nb", " a ", "\x01" * 9000]
    others = [
        12345678901234567,
        datetime.date(1857, 3, 4),
        datetime.datetime(2020, 1, 2, 0, 0, 0, 7),
    ]
    cells = pa.table({f"c{i}": [value] for i, value in enumerate([*texts, *others, 0.1 + 0.2])})
    pq.write_table(cells, tmp_path / "in.parquet")
    write_table(tmp_path / "out.xlsx", read_table(tmp_path / "in.parquet"), {})
    (row,) = rows_of(read_table(tmp_path / "out.xlsx"))
    assert row == [*texts, *map(str, others), repr(0.1 + 0.2)]


def test_what_excel_cannot_hold_at_all_is_refused_before_the_work(read):
    check_output("out.xlsx", read("a\nx\n"), 1_048_575)
    with pytest.raises(InputError, match="the output has 1,048,577 rows"):
        check_output("out.xlsx", read("a\nx\n"), 1_048_576)
    with pytest.raises(InputError, match=r"Row 3 .* 'a' over Excel's limit"):
        check_output("out.xlsx", read("a\nx\n" + "x" * 32_768))


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".csv.gz"])
def test_a_full_disk_names_the_output(read, tmp_path, suffix):
    table = read("x\n" + "".join(f"{x}\n" for x in np.random.default_rng(0).random(2000)))
    (path := tmp_path / f"out{suffix}").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as error:
            write_table(path, table, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.filename == str(path)
    assert path.read_text() == "old"
