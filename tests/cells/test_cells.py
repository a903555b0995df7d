import datetime

import numpy as np
import pyarrow as pa
import pytest

from semikernel.cells import (
    DateOrder,
    are_durations,
    decimal_mark,
    find_decimal,
    looks_like_date,
    to_days,
    to_numbers,
    to_seconds,
    with_decimal_point,
)

NUMBERS = {
    " 12 ": 12,
    "1.5e3": 1500,
    "1,234": 1234,
    "0,234": 0.234,
    "1,234,567.5": 1234567.5,
    "1.234.567,5": 1234567.5,
    "2,5": 2.5,
    "1\u00a0234,5": 1234.5,
    "1'234.5": 1234.5,
    "$1,200.00": 1200,
    "-€ 3": -3,
    "(7.5)": -7.5,
    "−4": -4,
    "12.5%": 0.125,
    "１２": 12,
    "TRUE": 1,
    "no": 0,
    "NA": np.nan,
    "?": np.nan,
    "#DIV/0!": np.nan,
    "inf": np.nan,
    "-Infinity": np.nan,
    "1e999": np.nan,
    "about 5": np.nan,
    "1.2.3": np.nan,
    "3-4": np.nan,
}


def test_numbers_are_read_alike_alone_and_together():
    expected = list(NUMBERS.values())
    np.testing.assert_array_equal(to_numbers(pa.array(NUMBERS)), expected)
    np.testing.assert_array_equal([to_numbers(pa.array([cell]))[0] for cell in NUMBERS], expected)


@pytest.mark.parametrize(
    ("cell", "day_first"),
    [
        ("2024-02-03", True),
        ("2024/02/03", True),
        ("03/02/2024", True),
        ("2/3/24", False),
        ("03.02.2024", True),
        ("3 Feb 2024", False),
        ("February 3, 2024", True),
        ("2024-02-03T02:00:00+02:00", False),
        ("02/03/2024 12:00 AM", False),
        ("45325", False),
        ("3/Feb/24 12:00 AM", False),
        ("03/Feb/2024:01:00:00 +0100", False),
        ("03-FEB-24 12.00.00.000000 AM", False),
        ("03FEB2024", False),
        ("3. Feb 2024", False),
        ("3rd of February, 2024", False),
        ("Feb-03-2024", True),
        ("Feb 3, 2024 at 12:00 a.m.", True),
        ("2024-Feb-03", True),
        ("Fri Feb  2 19:00:00 -0500 2024", True),
        ("Sat, 03 Feb 2024 05:30:00 GMT+05:30", False),
        ("2024-02-03 00:00:00,000 CET", False),
        ("2024-02-03 01:00:00 +0100 CET", False),
    ],
)
def test_spellings_of_a_date(cell, day_first):
    days = (datetime.date(2024, 2, 3) - datetime.date(1970, 1, 1)).days
    found = to_days(pa.array(["1970-01-02", cell, "soon", None]), day_first)
    np.testing.assert_array_equal(found, [1, days, np.nan, np.nan])
    assert looks_like_date(cell) != cell.isdigit()


@pytest.mark.parametrize(
    "layout",
    ["%d/%b/%y %I:%M:%S %p", "%B %d, %Y %H:%M:%S", "%m/%d/%Y %H:%M:%S", "%a %b %d %H:%M:%S %Y"],
)
def test_dates_are_read_as_python_writes_them(layout):
    seconds = np.random.default_rng(0).integers(0, 3 * 10**9, 2000)
    times = [datetime.datetime.fromtimestamp(s, datetime.UTC) for s in seconds.tolist()]
    found = to_days(pa.array([time.strftime(layout) for time in times]), day_first=False)
    np.testing.assert_array_equal(found, seconds / 86_400)


def test_days_and_times_that_do_not_exist_are_no_dates():
    cells = ["29/02/2023", "31 Apr 2024", "13/13/2024", "0000-00-00", "1/2/24 25:00", "32:21"]
    assert np.isnan(to_days(pa.array([*cells, "1.2.10", "market 2024"]), day_first=True)).all()


def test_a_time_has_only_its_own_zone():
    cells = pa.array(["1970-01-02T06:00+06:00", "1970-01-02T06:00", "1970-01-02T06:00-06"])
    assert to_days(cells, day_first=False).tolist() == [1, 1.25, 1.5]
    assert to_days(cells, day_first=False, in_utc=False).tolist() == [1.25] * 3


DURATIONS = {
    "32:21": 1941,
    "132:21.5": 7941.5,
    "-0:30": -30,
    "1:02:03": 3723,
    "100:00:00": 360_000,
    "2 days, 1:02:03": 176_523,
    "-1 days +23:00:00": -3600,
    "1.00:00:01": 86_401,
    "1h30m": 5400,
    "1 hour, 2 min 3,5 s": 3723.5,
    "1w 1d": 691_200,
    "P1DT1M": 86_460,
    "45": 45,
    "1:75": np.nan,
    "DNF": np.nan,
    "n/a": np.nan,
}


def test_durations_are_read_alike_alone_and_together():
    expected = list(DURATIONS.values())
    np.testing.assert_array_equal(to_seconds(pa.array(DURATIONS)), expected)
    np.testing.assert_array_equal([to_seconds(pa.array([c]))[0] for c in DURATIONS], expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3:45", "4:10"], True),
        (["13:45", "32:21"], True),
        (["13:45", "1:02:03"], True),
        (["45m", "1h 30m"], True),
        (["08:30", "17:45"], False),
        (["08:30", "17:45:10"], False),
        (["8:30 am", "9:45 am"], False),
        (["5.5 m", "7 m"], False),
    ],
)
def test_durations_are_told_from_times_of_day_and_from_lengths(cells, expected):
    assert are_durations(pa.array(cells), min_share=1) == expected


def test_the_order_of_day_and_month_needs_evidence():
    assert DateOrder.of(pa.array(["01/02/2024", "13/02/2024"])).day_first is True
    assert DateOrder.of(pa.array(["01/02/2024", "02/13/2024"])).day_first is False
    assert DateOrder.of(pa.array(["01/02/2024", "03/04/2024"])).day_first is None


def test_a_files_decimal_mark_comes_from_all_its_cells():
    late = pa.array([*["7"] * 5000, "1,234"])
    assert find_decimal([late[:10]], ";", "f") is None
    assert find_decimal([late, pa.array([*["7"] * 5000, "2,5"])], ";", "f") == ","
    assert find_decimal([late, pa.array(["2.5"])], ";", "f") == "."
    with pytest.raises(ValueError, match="such as 1,234"):
        find_decimal([late], ";", "f")


def test_a_column_keeps_its_own_points_in_a_file_of_commas():
    prices, places = pa.array(["1.234", "2,5"]), pa.array(["48.137", "11.5755"])
    assert (decimal_mark(prices), decimal_mark(places), decimal_mark(prices[:1])) == (
        ",",
        ".",
        None,
    )
    assert with_decimal_point(prices).to_pylist() == ["1234", "2.5"]
    assert with_decimal_point(places) == places
