"""The page's search finds what a person means."""

from contextlib import suppress
from datetime import date
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semikernel.core.errors import InputError
from semikernel.web.labeling.query import matching, parse

PEOPLE = {
    "note": ["Late top up at 12:30", "top-up by card", None, "CARD is late"],
    "age": ["41", "9", "-5", None],
    "first name": ["Ada", "Adam", "Bo", "ada "],
    normalize("NFD", "poids_é"): ["1,5", "1,250", "3,75", ""],
    "id": ["12345678901234567890", "12345678901234567891", "7", "8"],
}
TEXTS = [
    normalize("NFC", "Café crème"),
    normalize("NFD", "café crème"),
    "a cafe in the Straße",
    "I don’t want to top\xa0up",
    "don't merge: use List<T>",
    "p->next if i<10 --force",
    'a 5" screen, 2019–2020',
    "한국",
]


def found(query, table):
    columns = {name: pa.array(cells) for name, cells in table.items()}
    n_rows = len(next(iter(columns.values())))
    is_found = matching(parse(query, columns), columns, list(columns), n_rows)
    return np.flatnonzero(is_found).tolist()


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("card LATE", [3]),
        ('"top up"', [0]),
        ("top -card", [0]),
        ("12:30", [0]),
        ("-5", [2]),
        ("age>10", [0]),
        ("Age <= 9", [1, 2]),
        ("age≥9 top", [0, 1]),
        ("age=>41", [0]),
        ("age=9.0", [1]),
        ("age == 9", [1]),
        ("age!=9", [0, 2, 3]),
        ('"first name"=ada', [0, 3]),
        ("late first name = ada age>0", [0]),
        ("first_name<=a", [0, 1, 3]),
        ('age=""', [3]),
        ("note:ada", []),
        ("-note: late", [1, 2]),
        ("poids_é>2", [2]),
        ("id=12345678901234567891", [1]),
        (".*", []),
    ],
)
def test_words_and_values(query, rows):
    assert found(query, PEOPLE) == rows


@pytest.mark.parametrize(
    ("queries", "rows"),
    [
        ([normalize("NFC", "café"), normalize("NFD", "CAFÉ"), 'text="cafe creme"'], [0, 1]),
        (["cafe"], [0, 1, 2]),
        (["STRASSE", "straße", "cafe –crème"], [2]),
        (["“top up”", "„top up“", "« top up »", "‘top up’", "'top up'", '"top up'], [3]),
        (["don't", "don’t"], [3, 4]),
        (["List<T>", "<T>", "text: merge", "text：merge", "merge:", "don't -“top up”"], [4]),
        (["->", "p->next", "i<10", "--force"], [5]),
        (['5"', "2019-2020"], [6]),
        (["한"], [7]),
        (["하", "“up top”", "<div>", '"text: merge"', '"x<3"'], []),
    ],
)
def test_text_is_found_however_it_is_typed(queries, rows):
    for query in queries:
        assert found(query, {"text": TEXTS, "list": ["x"] * len(TEXTS)}) == rows, query


@pytest.mark.parametrize(
    "days",
    [
        ["2023-12-31", "2024-01-01", "2024-01-31", "2024-02-01", None],
        ["2023-12-31 23:59", "2024-01-01 00:00", "2024-01-31 23:59", "2024-02-01 00:00", ""],
        [f"{day}T23:30-05:00" for day in ("2023-12-31", "2024-01-01", "2024-01-31", "2024-02-01")],
        ["31/12/2023", "01/01/2024", "31/01/2024", "01/02/2024", "n/a"],
        ["12/31/2023", "1/1/2024", "1/31/2024", "2/1/2024", "ongoing"],
        [date(2023, 12, 31), date(2024, 1, 1), date(2024, 1, 31), date(2024, 2, 1), None],
    ],
)
def test_a_date_stands_for_its_whole_year_month_or_day(days):
    for query, rows in {
        "day<=2024-01": [0, 1, 2],
        "day<2024-01": [0],
        "day>2024-01": [3],
        "day=2024-01": [1, 2],
        'day="Jan 2024"': [1, 2],
        "day>=2024": [1, 2, 3],
        "day<=2024-01-31": [0, 1, 2],
        f'day>="{days[3]}"'.replace("-05:00", ""): [3],
    }.items():
        assert found(query, {"day": days}) == rows, query


def test_a_search_says_why_it_cannot_compare():
    for query in "size>3", "late size >= 3", "-size=large":
        with pytest.raises(InputError, match="no column 'size'"):
            found(query, PEOPLE)
    with pytest.raises(InputError, match="day or the month"):
        found("day<2024-02", {"day": ["01/02/2024", "03/01/2024"]})


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"\"'“-<>=:! \n\\(é1ß", "age", "day", "2024", "nat"]), max_size=7))
def test_any_query_gets_rows_or_a_reason(parts):
    with suppress(InputError):
        assert set(found("".join(parts), {"age": ["1", None], "day": ["2024-01-01", None]})) <= {
            0,
            1,
        }


def test_durations_are_compared_by_their_length():
    laps = {"time": ["9:59", "32:21", "1:02:03", None]}
    assert found("time>30:00", laps) == [1, 2]
    assert found("time=0:09:59", laps) == [0]
