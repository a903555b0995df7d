"""Durations as they are written: 32:21, 1:02:03, "2 days, 1:02:03", "1h 30m" and PT1H30M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells.arrow import Cells, captured, digits_to_floats, distinct, matches, to_text
from semikernel.cells.missing import tidy
from semikernel.cells.numbers import to_numbers
from semikernel.core.types import Array

_SECONDS_IN = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_UNIT_NAMES = {
    "weeks": "w|wks?|weeks?",
    "days": "d|days?",
    "hours": "h|hrs?|hours?",
    "minutes": "m|mins?|minutes?",
    "seconds": "s|secs?|seconds?",
}
_SECONDS = r"(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
#: As on a stopwatch, two numbers are minutes and seconds.
_TWO_PARTS = rf"^(?P<sign>[+-]?)(?P<minutes>\d+):{_SECONDS}$"
#: The sign of "-1 day, 23:00:00" belongs to the days alone, as Python and pandas write it.
_THREE_PARTS = (
    r"^(?:(?P<days>-?\d+)(?: days?,? |d |[.:]))?"
    rf"(?P<sign>[+-]?)(?P<hours>\d+):(?P<minutes>[0-5]\d):{_SECONDS}$"
)
_AMOUNTS = [
    rf"(?:(?P<{unit}>\d+(?:[.,]\d+)?) ?(?:{names}))?" for unit, names in _UNIT_NAMES.items()
]
#: ISO 8601 begins with a P, and puts a T before the hours.
_WITH_UNITS = r"^(?P<sign>-?)(?:pt?)?" + "[t, :]*".join(_AMOUNTS) + "$"
#: What every duration has. Looking for it spares other cells the slower patterns.
_HAS_UNIT = r"\d(:| ?[wdhms])"
#: A cell that is more than a number and its unit, as "5 m" is.
_COMPOUND = r"\d\D+\d.*[a-z]$|:|^-?pt"
#: A column whose times never reach noon is more likely one of durations.
_NOON = 12


def to_seconds(cells: Cells) -> Array:
    """Seconds, with NaN for missing values and for other text. A bare number counts seconds.

    Examples
    --------
    >>> to_seconds(pa.array(["32:21", "1:02:03", "1h 30m", "45", "DNF"])).tolist()
    [1941.0, 3723.0, 5400.0, 45.0, nan]
    """
    if pa.types.is_duration(cells.type):
        return to_numbers(cells)
    values, positions = distinct(to_text(cells))
    text = tidy(values)
    seconds = _written_seconds(text)
    is_bare = matches(text, r"^[\d.,-]+$")
    seconds[is_bare] = to_numbers(text.filter(is_bare))
    return seconds[positions]


def are_durations(text: Cells, min_share: float, or_times: bool = False) -> bool:
    """Whether this share of some `tidy` texts are durations.

    Texts such as 08:30 and 17:45 are taken for times of day, which count only with `or_times`.
    """
    likely = text.filter(matches(text, _HAS_UNIT))
    if not len(likely):
        return False
    read = likely.filter(~np.isnan(_written_seconds(likely)))
    if len(read) < min_share * len(text):
        return False
    is_compound = matches(pc.replace_substring_regex(read, r"[.,]\d+", ""), _COMPOUND)
    return bool(is_compound.any()) and (or_times or not _are_times_of_day(read))


def _are_times_of_day(text: Cells) -> bool:
    parts = captured(text, r"^(?P<hour>\d\d?):\d\d(?P<seconds>:[\d.,]+)?$")
    hours, has_seconds = digits_to_floats(parts["hour"], 0), matches(parts["seconds"], ":")
    # Beside 1:02:03, the first number of 12:30 may count minutes.
    telling = hours[has_seconds] if has_seconds.any() else hours
    return bool((hours < 24).all() and telling.max() >= _NOON)


def _written_seconds(text: Cells) -> Array:
    seconds = np.full(len(text), np.nan)
    left = np.flatnonzero(matches(text, _HAS_UNIT))
    for layout in (_TWO_PARTS, _THREE_PARTS, _WITH_UNITS):
        parts = captured(text.take(left), layout)
        sign = np.where(matches(parts["sign"], "-"), -1, 1)
        total = np.zeros(len(left))
        for unit in [unit for unit in _SECONDS_IN if unit in parts]:
            amounts = digits_to_floats(pc.replace_substring(parts[unit], ",", "."), 0)
            has_own_sign = unit == "days" and layout == _THREE_PARTS
            total += _SECONDS_IN[unit] * (amounts if has_own_sign else sign * amounts)
        seconds[left] = total
        left = left[np.isnan(total)]
    return seconds
