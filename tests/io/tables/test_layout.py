"""Finding the header and the rows of data in a sheet."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sheets import as_text, load_rows, rows_of, save_rows

from semikernel.core.errors import InputError
from semikernel.io.tables import (
    ReadOptions,
    read_chunks,
    read_table,
    reading,
    table_writer,
    write_table,
)
from semikernel.io.tables.formats import delimited

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["id", "weight", "price", "city", "joined", "kind"]
RANDOM = np.random.default_rng(0)
DATA = [
    [
        n + 1,
        round(RANDOM.uniform(5, 20), 2),
        round(RANDOM.uniform(100, 900), 1),
        ["Oslo", "Rome", "La Paz"][n // 10],
        f"2023-0{n % 9 + 1}-1{n % 7}",
        ["plus", "basic", None, None, None][n % 5],
    ]
    for n in range(30)
]
FIRMS = [["firm", "revenue", "staff"], *([f"Firm {n}x", *row[1:3]] for n, row in enumerate(DATA))]
PEOPLE = [
    ["name", *NAMES[1:5]],
    *(
        [f"{'Lee ' * (n % 2)}Jo{'abcdef'[n % 6] * (n // 6 + 1)}", *r[1:5]]
        for n, r in enumerate(DATA)
    ),
]


def sums(rows, how=np.sum):
    return [round(float(value), 2) for value in how([row[1:3] for row in rows], axis=0)]


def in_groups(after=lambda rows: [], before=lambda rows: []):
    groups = (DATA[start : start + 10] for start in (0, 10, 20))
    return [row for rows in groups for row in [*before(rows), *rows, *after(rows)]]


SHEETS = {
    "title": [["Sales of 2023"], [], NAMES, *DATA],
    "export details": [["From", "Ann"], ["On", "2024-01-31"], ["Rows", 30], NAMES, *DATA],
    "a full title": [["Shop", "North", "Year", "last", "By", "Ann"], [], NAMES, *DATA],
    "groups above the names": [[None, "Measures", None, "Customer"], NAMES, *DATA],
    "repeated groups": [["Key", "Size", "Size", "Buyer", "Buyer", "Buyer"], NAMES, *DATA],
    "comments": [["# made by hand"], ["# on Monday"], NAMES, *DATA],
    "a rule": [NAMES, ["-" * len(name) for name in NAMES], *DATA, ["(30 rows affected)"]],
    "a small table below": [NAMES, *DATA, [], ["Summary"], ["city", "share"], ["north", "half"]],
    "units": [NAMES, [None, "kg", "EUR", None, "date", "class"], *DATA],
    "units with numbers": [NAMES, [None, "[1]", "(1000 EUR)"], *DATA],
    "one unit": [NAMES, [None, "-", "$"], *DATA],
    "questions": [NAMES, [f"What is the {name} of it?" for name in NAMES], *DATA],
    "total": [NAMES, *DATA, ["Total", *sums(DATA)]],
    "total of a filter": [NAMES, *DATA, [None, 123, 4567, "Grand total:"]],
    "total without a name": [NAMES, *DATA, [], [None, *sums(DATA)]],
    "total on top": [NAMES, ["Total", *sums(DATA)], *DATA],
    "statistics": [
        NAMES,
        *DATA,
        ["Mean", *sums(DATA, np.mean)],
        [None, *sums(DATA, np.max), "Max"],
    ],
    "notes": [NAMES, *DATA, [], ["Figures are provisional"], ["Source: 2023 ledger"]],
    "subtotals": [NAMES, *in_groups(lambda r: [["Subtotal", *sums(r)]]), ["Total", *sums(DATA)]],
    "subtotals by city": [NAMES, *in_groups(lambda r: [[None, *sums(r), f"{r[0][3]} Total"], []])],
    "subtotals in Finnish": [NAMES, *in_groups(lambda r: [["Yhteensä", *sums(r)]])],
    "headings": [NAMES, *in_groups(before=lambda rows: [[f"Customers in {rows[0][3]}"]])],
    "pages": in_groups(before=lambda rows: [NAMES]),
}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("sheet", SHEETS)
def test_the_table_is_found_and_all_else_stays_in_place(tmp_path, sheet, suffix):
    rows = SHEETS[sheet]
    table = read_table(save_rows(tmp_path / f"in{suffix}", rows))
    assert table.cells.column_names == NAMES
    assert [*map(as_text, rows_of(table))] == [*map(as_text, DATA)]

    write_table(out := tmp_path / f"out{suffix}", table, {"p": table.cells["id"]})
    expected = [
        [*row, row[0]] if row in DATA else row for row in rows[: len(rows) - (not rows[-1])]
    ]
    expected[rows.index(NAMES)] = [*NAMES, "p"]
    assert load_rows(out) == [*map(as_text, expected)]
    assert len(read_table(out)) == len(DATA)


@pytest.mark.parametrize("batch_size", [1, 7, 10])
@pytest.mark.parametrize("sheet", ["title", "units", "notes", "subtotals in Finnish"])
def test_the_cuts_of_a_file_do_not_matter(tmp_path, sheet, batch_size):
    path = save_rows(tmp_path / "in.csv", SHEETS[sheet])
    write_table(tmp_path / "whole.csv", read_table(path), {})
    batches = list(read_chunks(path, batch_size=batch_size))
    with table_writer(tmp_path / "cut.csv") as write:
        for batch in batches:
            write(batch, {})
    assert {len(batch) for batch in batches[:-1]} == {batch_size}
    assert (tmp_path / "cut.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_sums_run_through_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 1)
    monkeypatch.setattr(reading, "_MIN_ROWS", 8)
    table = read_table(save_rows(tmp_path / "in.csv", [*FIRMS, ["Kaikki", *sums(DATA)]]))
    assert list(table.asides.row_numbers) == [32]


def test_formats_without_a_place_for_a_title_keep_it_too(tmp_path):
    table = read_table(save_rows(tmp_path / "in.csv", [*SHEETS["title"], ["Total", *sums(DATA)]]))
    for name in ("out.parquet", "out.jsonl"):
        write_table(tmp_path / name, table, {"p": np.arange(30)})
        assert len(read_table(tmp_path / name)) == 30
    cells = pq.read_table(tmp_path / "out.parquet")
    assert json.loads(cells.schema.metadata[b"title"]) == ["Sales of 2023"]
    assert (cells["id"][-1].as_py(), cells["p"][-1].as_py()) == ("Total", None)
    assert (tmp_path / "out.jsonl").read_text().startswith('{"id": "Sales of 2023"}\n')


@pytest.mark.parametrize("at", [1, 15, 31])
@pytest.mark.parametrize(
    ("sheet", "row"),
    [
        (FIRMS, ["Total", 14.69, 500]),
        (FIRMS, ["Total Energies", 25, None]),
        (FIRMS, ["Firm 99x", None, None]),
        (FIRMS, ["Firm 99x", "about 5", 300]),
        (FIRMS, ["Giant", 9000, 900_000]),
        (PEOPLE, ["Max", 12, 480]),
        (PEOPLE, ["Max Total", 12, 480]),
        (FIRMS, ["Average Joe", 12, 480]),
        ([NAMES, *DATA], [31, 9, 300, "Total", "2023-01-11"]),
        ([NAMES, *DATA], [31, 9, 300, "Total", None]),
        ([NAMES, *DATA], [31]),
        ([NAMES, *DATA], [31, "lost", "lost", "Rome", "soon"]),
        ([NAMES, *DATA], [None, None, None, "Rome"]),
        ([NAMES, *DATA], ["?", "?", "?", "?", "?"]),
        ([["text", "kind"], *[[f"call me at {n} today", None] for n in range(30)]], ["Note: hi"]),
        ([["text", "kind"], *[[f"call me at {n} today", None] for n in range(30)]], ["Total"]),
    ],
)
def test_odd_rows_of_data_are_data(tmp_path, sheet, row, at):
    table = read_table(save_rows(tmp_path / "in.csv", [*sheet[:at], row, *sheet[at:]]))
    assert (table.cells.column_names, len(table)) == (sheet[0], 31)


def test_rows_that_are_set_aside_are_named_and_can_be_had(tmp_path):
    path = save_rows(tmp_path / "in.csv", SHEETS["subtotals"])
    with pytest.warns(UserWarning, match="row 12, 23, 34, 35. .* `all_rows=True`"):
        read_table(path)
    assert len(read_table(path, ReadOptions(all_rows=True))) == 34


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("top", "header"),
    [
        ([["id", "", "", "", "joined", "kind"]], ["id", "", "", "", "joined", "kind"]),
        ([["Sales"], ["", "", "", "", "", "kind"]], ["", "", "", "", "", "kind"]),
        ([["id", "Size", "", "Buyer", "", "kind"], ["", *NAMES[1:5], ""]], NAMES),
        ([["id", "Size", "", "city", "joined", "kind"], ["", *NAMES[1:3]]], NAMES),
        ([["", *NAMES[1:]], ["no", "kg", "EUR", "", "", "class"]], ["", *NAMES[1:]]),
        ([["id", "2022", "2023", *NAMES[3:]]], ["id", "2022", "2023", *NAMES[3:]]),
        ([["id", "1h", "2h", *NAMES[3:]]], ["id", "1h", "2h", *NAMES[3:]]),
        ([["", "a", "a", "b", "b", "c"], ["", *NAMES[1:]]], ["", *NAMES[1:]]),
        ([[*"012345"]], [*"012345"]),
    ],
)
def test_headers(tmp_path, top, header, suffix):
    table = read_table(save_rows(tmp_path / f"in{suffix}", [*top, *DATA]))
    assert (table.source.header, len(table)) == (header, 30)


@pytest.mark.parametrize(
    "rows",
    [
        DATA,
        [["Sales of 2023"], *DATA],
        [["From", "Ann"], *DATA],
        [row[:3] for row in DATA],
        [row[3:5] for row in DATA],
        [[("ham", "spam")[n % 2], f"see you at {n}"] for n in range(30)],
    ],
)
def test_a_row_of_data_never_becomes_the_header(tmp_path, rows):
    with pytest.raises(InputError, match="no header"):
        read_table(save_rows(tmp_path / "in.csv", rows))


def test_a_short_text_after_an_empty_row_is_not_the_header(tmp_path):
    rows = [["text"], [], ["Thanks"], *([f"see you at {n}"] for n in range(30))]
    assert read_table(save_rows(tmp_path / "in.csv", rows)).source.header == ["text"]


def test_a_column_may_be_named_like_one_of_its_values(tmp_path):
    rows = [["text", "spam"], *([f"see you at {n}", ("ham", "spam")[n % 2]] for n in range(30))]
    assert len(read_table(save_rows(tmp_path / "in.csv", rows), ReadOptions(target="spam"))) == 30
    assert len(read_table(tmp_path / "in.csv")) == 30


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    frame = pd.DataFrame(DATA, columns=NAMES)
    frame.set_index(["city", "id"]).to_excel(tmp_path / "in.xlsx")
    assert read_table(tmp_path / "in.xlsx").cells["city"].to_pylist() == list(frame["city"])


def test_the_sheet_is_a_visible_one_with_the_target(tmp_path):
    book = openpyxl.Workbook()
    for title, rows in {
        "old": [NAMES, *DATA * 3],
        "firms": FIRMS,
        "new": [NAMES, *DATA[:9]],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(path := tmp_path / "in.xlsx")
    assert len(read_table(path)) == 30
    assert len(read_table(path, ReadOptions(target="Kind"))) == 9
    assert len(read_table(path, ReadOptions(sheet="old"))) == 90


def test_a_value_that_is_named_like_the_target_makes_no_header(tmp_path):
    lines = [f"{n / 7:.2f},{['inbox', 'spam'][n % 2]}" for n in range(1, 20)]
    (path := tmp_path / "mail.csv").write_text("\n".join(["size,folder", *lines]))
    table = read_table(path, ReadOptions(target="spam"))
    assert (table.cells.column_names, len(table)) == (["size", "folder"], 19)


def test_headings_in_a_column_of_names_do_not_vouch_for_each_other(tmp_path):
    rows = [FIRMS[0], ["Northern division"], *FIRMS[1:15], ["Southern division"], *FIRMS[15:]]
    assert list(read_table(save_rows(tmp_path / "in.csv", rows)).asides.row_numbers) == [2, 17]


def test_a_lone_rare_answer_among_many_gaps_is_data(tmp_path):
    rows = [
        [["clerk", "cook"][n % 2], "wed" if n % 4 else None, "UK" if n % 4 != 1 else None]
        for n in range(24)
    ]
    rows[11] = ["self-employed", None, None]
    table = read_table(save_rows(tmp_path / "in.csv", [["job", "status", "land"], *rows]))
    assert len(table) == len(rows)


def test_a_footnote_may_have_more_commas_than_the_header(tmp_path):
    path = save_rows(tmp_path / "in.csv", FIRMS)
    notes = ["Source: ONS, OECD, IMF, own work", "* rounded, adjusted, and, in part, estimated"]
    path.write_text(path.read_text() + "\n" + "\n".join(notes) + "\n")
    table = read_table(path)
    assert len(table) == len(DATA)
    assert table.asides.cells["firm"].drop_null().to_pylist() == notes


@pytest.mark.parametrize("at", [1, 2, 20, 30])
@pytest.mark.parametrize("target", [None, "kind"])
@pytest.mark.parametrize("title", [[], [["Messages"], []]])
def test_a_row_that_has_spilled_into_empty_columns_is_no_header(tmp_path, at, target, title):
    kinds = ["ham", "spam"] * 5 + [""] * 20
    rows = [["kind", "text"], *([kind, f"see you at {n}"] for n, kind in enumerate(kinds))]
    rows[at] = ["spam", "send the voucher", " unit 4", " mill lane"]
    padded = [[*row, *[""] * 5][:5] for row in [*title, *rows]]
    table = read_table(save_rows(tmp_path / "in.csv", padded), ReadOptions(target=target))
    assert (table.source.header[:2], len(table)) == (rows[0], 30)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("n_first", [2, 30, 150])
@pytest.mark.parametrize("order", [[0, 2, 1, 3, 4, 5], [5, 4, 3, 2, 1, 0], [0, 2, 3, 4, 5]])
def test_a_second_table_in_another_order_is_not_read_as_the_first(tmp_path, order, n_first, suffix):
    second = [[row[at] for at in order] for row in [[*map(str.upper, NAMES)], *DATA]]
    path = save_rows(tmp_path / f"in{suffix}", [NAMES, *(DATA * 5)[:n_first], [], *second])
    with pytest.raises(InputError, match=f"Row {n_first + 3} .* second table"):
        read_table(path)
    assert len(read_table(path, ReadOptions(all_rows=True))) == n_first + 31


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["2023", "2024", "shop", "kind"], ["2024", "2023", "shop", "kind"]),
        (["unit price", "size", "shop", "kind"], ["Size (cm)", "unit_price", "shop", "kind"]),
    ],
)
def test_a_second_table_is_known_by_years_and_by_other_spellings(tmp_path, first, second):
    rows = [[n, n + 0.5, "north", "ab"[n % 2]] for n in range(40)]
    path = save_rows(tmp_path / "in.csv", [first, *rows, second, *rows])
    with pytest.raises(InputError, match=r"Row 42 .* second table"):
        read_table(path, ReadOptions(target="kind"))


def test_values_may_be_the_names_of_the_columns(tmp_path):
    rows = [[*"ABC"], *([*row] for row in ["BCA", "AAB", "CAB", "BBC"] * 8)]
    assert len(read_table(save_rows(tmp_path / "in.csv", rows), ReadOptions(header_row=1))) == 32
