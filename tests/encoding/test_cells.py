import datetime

import numpy as np
import pyarrow as pa
import pytest

from semikernel.encoding.cells import to_keys, to_numbers
from semikernel.encoding.dates import Order, to_days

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
    ],
)
def test_spellings_of_a_date(cell, day_first):
    days = (datetime.date(2024, 2, 3) - datetime.date(1970, 1, 1)).days
    found = to_days(pa.array(["1970-01-02", cell, "soon", None]), day_first)
    np.testing.assert_array_equal(found, [1, days, np.nan, np.nan])


def test_the_order_of_day_and_month_needs_evidence():
    assert Order.of(pa.array(["01/02/2024", "13/02/2024"])).day_first is True
    assert Order.of(pa.array(["01/02/2024", "02/13/2024"])).day_first is False
    assert Order.of(pa.array(["01/02/2024", "03/04/2024"])).day_first is None


def test_keys_ignore_case_spaces_and_the_type_of_a_number():
    assert to_keys(pa.array(["New  York ", "1.0", "N/A", None])) == ["new york", "1", "", ""]
    assert to_keys(pa.array([1.0])) == to_keys(pa.array([1])) == ["1"]
    assert len(set(to_keys(pa.array(["12345678901234567", "12345678901234568"])))) == 2
