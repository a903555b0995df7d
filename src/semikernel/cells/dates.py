"""Dates and times as they are written.

One list of layouts both tells a date from other text and reads it. A cell is read the same
whatever cells stand beside it, once its column's order of day and month is settled.
"""

import re
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells.arrow import (
    Cells,
    captured,
    digits_to_floats,
    distinct,
    is_text,
    matches,
    to_text,
)
from semikernel.cells.missing import tidy
from semikernel.cells.numbers import TRIAL_CELLS
from semikernel.core.types import Array

_MONTHS = pa.array(
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
)
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR, _FULL_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>\d{4})"
_WEEKDAY = r"(?:[a-z]{3,9},? )?"
#: A zone counts by its offset. A name such as CST stands for several, and is passed over.
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?:z|utc|[a-z]{2,3}t))?"
    r"(?: ?(?P<east>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))?)?(?: [a-z]{2,3}[ct])?"
)


def _unnamed(pattern: str) -> str:
    return re.sub(r"\?P<\w+>", "?:", pattern)


_TIME = rf"(?P<time>{_unnamed(_CLOCK)})"
_THEN_TIME = rf"(?:(?:t|:|,? +(?:at |- )?){_TIME})?"
#: `first` and `second` are a day and a month, in either order.
_EITHER_ORDER = [
    rf"(?P<first>\d\d?)(?P<mark>[/-])(?P<second>\d\d?)[/-]{_YEAR}{_THEN_TIME}",
    rf"(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)[./-]{_FULL_YEAR}{_THEN_TIME}",
    rf"(?P<first>\d\d)(?P<mark>\.)(?P<second>\d\d)\.{_YEAR}{_THEN_TIME}",  # 1.2.10 is a version
]
_LAYOUTS = [
    rf"{_FULL_YEAR}[./-](?P<month>\d\d?)[./-](?P<day>\d\d?){_THEN_TIME}",  # 2024-02-13
    *_EITHER_ORDER,
    rf"{_DAY}(?:[./-]|\.? | of )?{_MONTH}(?:[/-]|,? )?{_YEAR}{_THEN_TIME}",  # 13/Feb/24
    rf"{_MONTH}[ /-]{_DAY}(?:[/-]|, ?| ){_YEAR}{_THEN_TIME}",  # February 13, 2024
    rf"{_FULL_YEAR}[ /-]{_MONTH}[ /-]{_DAY}{_THEN_TIME}",  # 2024-Feb-13
    rf"{_MONTH} +{_DAY} {_TIME} {_FULL_YEAR}",  # Tue Feb 13 18:00:00 +0000 2024
    rf"{_FULL_YEAR}-(?P<month>0[1-9]|1[0-2]){_THEN_TIME}",  # 2024-02
    rf"{_MONTH}(?:[/-]|,? ){_FULL_YEAR}{_THEN_TIME}",  # February 2024
]
_TIME_OF_DAY = r"(?P<time>(?:[01]?\d|2[0-3]):[0-5]\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)"

#: A regular expression for lower-case text that is laid out as a date or a time of day.
DATE = _unnamed(f"^(?:{_WEEKDAY}(?:{'|'.join(_LAYOUTS)})|{_TIME_OF_DAY})$")
#: A spreadsheet may show a date as a count of days; these are the years 1954 to 2091.
_SERIAL_DATE, _SERIAL_1970 = r"^[2-6]\d{4}(\.\d+)?$", 25569
#: As in POSIX, the years from 69 to 99 are those of the last century.
_PIVOT_YEAR = 69
_MICROSECONDS_A_DAY = 86_400e6
#: Up to this share of the dates that show an order may show the other one, as typing mistakes.
_MAX_STRAY_SHARE = 0.05


class DateOrder(NamedTuple):
    """How many different dates of a column begin with the day, with the month, or with either."""

    n_day_first: int = 0
    n_month_first: int = 0
    n_either: int = 0
    #: One of those that may begin with either.
    example: str | None = None

    @classmethod
    def of(cls, cells: Cells) -> Self:
        is_written = is_text(cells) or pa.types.is_dictionary(cells.type)
        if not is_written or cast_days(cells) is not None:
            return cls()
        text = tidy(distinct(cells)[0])
        text = text.filter(matches(text, _unnamed(f"^{_WEEKDAY}(?:{'|'.join(_EITHER_ORDER)})$")))
        parts = captured(text, r"(?P<first>\d+)(?P<mark>\D)(?P<second>\d+)")
        first, second = (digits_to_floats(parts[name], 0) for name in ("first", "second"))
        is_day = _begins_with_day(first, second, matches(parts["mark"], r"\."))
        is_month = (second > 12) & (first <= 12)
        is_either = ~is_day & ~is_month & (first != second)
        dates = 100 * first + second
        n_day, n_month, n_either = (len(np.unique(dates[m])) for m in (is_day, is_month, is_either))
        return cls(n_day, n_month, n_either, text[is_either.argmax()].as_py() if n_either else None)

    @property
    def day_first(self) -> bool | None:
        """None if the dates do not tell, or contradict each other."""
        fewer, more = sorted([self.n_day_first, self.n_month_first])
        return self.n_day_first == more if fewer < _MAX_STRAY_SHARE * more else None

    @property
    def is_open(self) -> bool:
        """Whether some dates need the order, and the others do not tell it."""
        return self.day_first is None and self.n_either > 0


def to_days(cells: Cells, day_first: bool, dots_decide: bool = True, in_utc: bool = True) -> Array:
    """Days since 1970, with NaN for missing values and for text that is no date.

    Parameters
    ----------
    day_first
        Settles the cells that fit both orders.
    dots_decide
        Whether 01.02.2024 begins with the day in any case.
    in_utc
        Whether a time with an offset is converted, or else taken as it is written.

    Examples
    --------
    >>> to_days(pa.array(["1970-01-03", "2/1/70", "1/Jan/70 6:00 PM", "soon"]), True).tolist()
    [2.0, 1.0, 0.75, nan]
    """
    if (days := cast_days(cells)) is not None and (in_utc or is_text(cells)):
        return days
    values, positions = distinct(to_text(cells))
    text, days = tidy(values), np.full(len(values), np.nan)
    is_serial = matches(text, _SERIAL_DATE)
    days[is_serial] = digits_to_floats(text.filter(is_serial), 0) - _SERIAL_1970
    left = np.flatnonzero(matches(text, DATE))
    for layout in [*(_WEEKDAY + layout for layout in _LAYOUTS), _TIME_OF_DAY]:
        if not len(left):
            break
        if (fits := matches(text.take(left), _unnamed(f"^{layout}$"))).any():
            parts = captured(text.take(left[fits]), f"^{layout}$")
            # Whole microseconds add up exactly, so the result equals that of `cast_days`.
            midnight = _MICROSECONDS_A_DAY * _whole_days(parts, day_first, dots_decide)
            clock = np.round(1e6 * _seconds_of_day(parts["time"], in_utc))
            days[left[fits]] = (midnight + clock) / _MICROSECONDS_A_DAY
            left = left[~fits]
    return days[positions]


def cast_days(cells: Cells) -> Array | None:
    """`to_days`, if Arrow reads every cell as a date. That is the quick way, for ISO 8601."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if is_text(cells) or pa.types.is_temporal(cells.type):
            cells.slice(0, TRIAL_CELLS).cast(pa.timestamp("us"), safe=False)
            times = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return None


def looks_like_date(cell: str) -> bool:
    """Whether one cell is laid out as a date or a time of day."""
    return bool(re.match(DATE, cell.strip().lower()))


def _begins_with_day(first: Array, second: Array, by_default: Array) -> Array:
    return (first > 12) | ((second <= 12) & by_default)


def _whole_days(parts: dict[str, Cells], day_first: bool, dots_decide: bool) -> Array | float:
    """The days since 1970 of what a layout has captured, or NaN if there is no such day."""
    if "year" not in parts:
        return 0
    year = digits_to_floats(parts["year"], 0)
    century = np.where(year < _PIVOT_YEAR, 2000, 1900)
    year = np.where(matches(parts["year"], r"^\d\d$"), century + year, year)
    if "first" in parts:
        first, second = (digits_to_floats(parts[name], 0) for name in ("first", "second"))
        by_default = day_first | (dots_decide & matches(parts["mark"], r"\."))
        is_day = _begins_with_day(first, second, by_default)
        day, month = np.where(is_day, [first, second], [second, first])
    else:
        day = digits_to_floats(parts["day"], 0) if "day" in parts else np.ones(len(year))
        month = _month_numbers(parts["month"])
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(exists, start + day - 1, np.nan)


def _month_numbers(months: Cells) -> Array:
    """From digits throughout, or from names throughout."""
    if months[0].as_py().isdigit():
        return digits_to_floats(months, 0)
    return pc.index_in(pc.utf8_slice_codeunits(months, 0, 3), _MONTHS).to_numpy() + 1


def _seconds_of_day(times: Cells, in_utc: bool) -> Array:
    """0 for "", and NaN if there is no such time."""
    values, positions = distinct(times)
    parts = captured(values, f"^(?:{_CLOCK})?$")
    parts["second"] = pc.replace_substring(parts["second"], ",", ".")
    hour, minute, second, zone_hours, zone_minutes = (
        digits_to_floats(parts[name], 0)
        for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    exists = (hour < 24) & (minute < 60) & (second < 61)  # there are leap seconds
    hour = np.where(matches(parts["half"], "a") & (hour == 12), 0, hour)
    hour = np.where(matches(parts["half"], "p") & (hour < 12), hour + 12, hour)
    seconds = 3600 * hour + 60 * minute + second
    if in_utc:
        east = np.where(matches(parts["east"], "-"), -1, 1)
        seconds -= east * (3600 * zone_hours + 60 * zone_minutes)
    return np.where(exists, seconds, np.nan)[positions]
