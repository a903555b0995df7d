import csv
import datetime
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from semikernel.encoding.cells import to_numbers
from semikernel.io.tables import (
    ReadOptions,
    delimited,
    read_chunks,
    read_table,
    table_writer,
    write_table,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = "id,city,size,label\n007,Zürich,1.5,a\n008,La Coruña,1200.25,\n009,Orléans,-3,b\n"
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = SEMICOLONS.replace(".", ",").replace("1200", "1.200")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return read


def rows_of(table):
    return [list(row.values()) for row in table.cells.to_pylist()]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(content, id=name)
        for name, content in {
            "clean": CLEAN,
            "tabs": CLEAN.replace(",", "\t"),
            "bars": CLEAN.replace(",", "|"),
            "decimal commas": GERMAN,
            "crlf": CLEAN.replace("\n", "\r\n"),
            "cr": CLEAN.replace("\n", "\r"),
            "no last newline": CLEAN.rstrip(),
            "bom": CLEAN.encode("utf-8-sig"),
            "utf-16": CLEAN.encode("utf-16"),
            "cp1252": CLEAN.encode("cp1252"),
            "gzip": gzip.compress(CLEAN.encode()),
            "title": "Survey, 2024\n\n" + CLEAN,
            "padded title": "Survey;;;\n;;;\n" + GERMAN,
            "sep line": "sep=;\n" + SEMICOLONS,
            "empty rows": CLEAN.replace("a\n", "a\n\n,,,\n") + " \n",
            "repeated header": CLEAN.replace("a\n", "a\nid,city,size,label\n"),
            "short row": CLEAN.replace(",\n", "\n"),
            "extra separator": CLEAN.replace("a\n", "a,\n"),
            "spaces in header": CLEAN.replace("city", " city "),
        }.items()
    ],
)
def test_variants_give_the_clean_table(read, content):
    frame = read(content).features()
    assert list(frame) == ["id", "city", "size", "label"]
    assert list(frame["id"]) == ["007", "008", "009"]
    assert list(frame["city"]) == ["Zürich", "La Coruña", "Orléans"]
    assert list(to_numbers(pa.array(frame["size"]))) == [1.5, 1200.25, -3]
    assert list(frame["label"].fillna("")) == ["a", "", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("5.1,3.5,1.4\n4.9,3.0,1.4\n", "no header"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Row 4 .* has 3 cells"),
        ('a,b\n1,x\n2,"open\n3,y\n', "Row 3 .* quote"),
        ('a,b\n1,"Hi" she said\n', "Row 2 .* --no-quotes"),
        ("a;b\n1.234;x\n999;y\n", "--decimal"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (b"PAR1\x15 and no more", "damaged or cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not a table"),
        pytest.param("a,b\n1," + "x" * 1_000_001, "over the limit", id="huge cell"),
        pytest.param(",".join(["a"] * 50_001) + "\n1", "limit is 50,000", id="many columns"),
        pytest.param(b"a,b\n" + b"1,x\n" * 300_000 + b"2,\xe9\n", "--encoding", id="late accent"),
    ],
)
def test_unclear_files_get_a_message(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_what_is_unclear(read):
    assert list(read("a;b\n1.234;x\n999;y\n", decimal=",").features()["a"]) == ["1234", "999"]
    assert rows_of(read('a,b\n1,"Hi" she said\n', quotes=False)) == [["1", '"Hi" she said']]
    assert rows_of(read("x y\na b\n1 2\n", separator=" ", header_row=2)) == [["1", "2"]]
    assert rows_of(read("a\nДа\n".encode("cp1251"), encoding="cp1251")) == [["Да"]]


def test_tab_separated_text_may_hold_stray_quotes(read):
    table = read('y\ttext\na\t"Wait\nb\tOK "then" bye\n')
    assert rows_of(table) == [["a", '"Wait'], ["b", 'OK "then" bye']]


def test_what_is_left_out_or_doubtful_is_mentioned(read):
    with pytest.warns(UserWarning) as notes:  # noqa: PT030
        table = read("Title\nname,a,b,c\nx,1,2,3\n\ny,1\nTotal,2,2,3\n")
    assert list(table.row_numbers) == [3, 5]
    text = " ".join(str(note.message) for note in notes)
    assert all(part in text for part in ("title", "Empty rows", "Row 5", "totals or notes"))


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


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet", ".xlsx"])
def test_every_format_returns_the_cells_in_batches(read, tmp_path, suffix):
    table = read(CLEAN + "1234567890123456789,1.10,#N/A,TRUE\n")
    write_table(tmp_path / f"out{suffix}", table, {})
    batches = list(read_chunks(tmp_path / f"out{suffix}", batch_size=3))
    assert [rows_of(batch) for batch in batches] == [rows_of(table)[:3], rows_of(table)[3:]]


def test_output_keeps_the_style_and_header_of_its_source(read, tmp_path):
    table = read(";a;a\r\n1;2,5;é\r\n".encode("utf-8-sig"))
    write_table(tmp_path / "out.csv", table, {"p": np.array([0.25])})
    assert (tmp_path / "out.csv").read_bytes().decode() == "\ufeff;a;a;p\r\n1;2,5;é;0,25\r\n"


def test_earlier_predictions_are_replaced_but_own_columns_are_not(read, tmp_path):
    added = {"y_predicted": ["b"], "y_confidence": [1]}
    write_table(tmp_path / "out.csv", read("x,y_predicted,y_probability_a\n1,a,0.9\n"), added)
    assert (tmp_path / "out.csv").read_text() == "x,y_predicted,y_confidence\n1,b,1\n"
    with pytest.raises(ValueError, match="'y_confidence' of its own"):
        write_table(tmp_path / "new.csv", read("x,y_confidence\n1,high\n"), added)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "table.csv"]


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
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == rows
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


BODY = "n,rating,x,y\n" + "".join(f"{i},{('Good', 'Poor')[i % 2]},{i}.5,2\n" for i in range(20))


@pytest.mark.parametrize(
    ("ending", "n_footer_rows"),
    [
        ("Total,,200,40\n", 1),
        (",Grand total:,200,40\n,Average,10,2\nSource: the ledger,,,\n", 3),
        ("Total,20 rows,200,40\n", 1),
        ("Figures are provisional,,,\n", 1),
        ("20,Average,1,2\n21,Average,1,2\n", 0),
        ("20,Average,1,2\n", 0),
        ("20,,,\n", 0),
        ("Total,,200,40\n20,Good,1,2\n", 0),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_footer_is_not_data_but_is_written_back(read, tmp_path, ending, n_footer_rows, suffix):
    table, lines = read(BODY + ending), (BODY + ending).splitlines()[1:]
    assert len(table) == len(lines) - n_footer_rows
    write_table(tmp_path / f"out{suffix}", table, {"p": np.arange(len(table))})
    (written,) = read_chunks(tmp_path / f"out{suffix}", batch_size=100)
    assert [",".join(cell or "" for cell in row[:-1]) for row in rows_of(written)] == lines
    assert written.cells["p"].null_count == n_footer_rows


def test_a_footer_is_found_in_a_chunk_of_its_own(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 1)
    assert len(read(BODY + "Total,,200,40\n").footer) == 1


def test_short_texts_at_the_end_are_no_footnotes(read):
    assert len(read("text,label\nhello,a\nbye,b\nNote: call me,\n*hugs*,\n")) == 4
