"""Telling a column that is written another way from one whose rows are just other rows.

A filtered file, a short one and drift must all pass. So each test asks for a mark that only a
change of unit or spelling leaves: the old values' shape at another size, or new names for the old.
"""

import calendar
import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.types import Array

#: The shape of some numbers is known from this many.
MIN_NUMBERS = 20
#: Drift can move all values by a smaller factor than this, but hardly by a larger one.
MIN_FACTOR = 8
#: A few cells that are all this many times beyond anything fitted are enough.
FAR_FACTOR, MIN_FAR_NUMBERS = 30, 5
#: new = factor · old + offset, for the changes of unit that are smaller than `MIN_FACTOR`.
_CONVERSIONS = {
    "kilograms and pounds": (2.2046, 0),
    "inches and centimeters": (2.54, 0),
    "meters and feet": (3.281, 0),
    "miles and kilometers": (1.609, 0),
    "Celsius and Fahrenheit": (1.8, 32),
    "Celsius and kelvin": (1, 273.15),
}
#: So many rows without one known level are no accident.
MIN_ROWS = 10


class ColumnChangedError(InputError):
    """Takes the column's name, and how it has changed."""

    def __str__(self) -> str:
        return (
            f"Column {self.args[0]!r} is not written as it was in the fit: {self.args[1]}. Write "
            "it as before, or fit again. If the change is real, pass `check_columns=False`."
        )


def landmarks(numbers: Array) -> list[float]:
    """The least value, the quartiles and the greatest; then the same for the sizes, but for 0."""
    ordered = np.sort(numbers)
    sizes = ordered[ordered.searchsorted(0, "right") :] if len(ordered) else ordered
    if len(ordered) and ordered[0] < 0:
        sizes = np.sort(np.abs(ordered[ordered != 0]))
    if not len(sizes):
        return []
    return [float(v[(len(v) - 1) * q // 4]) for v in (ordered, sizes) for q in range(5)]


def rescaling(fitted: list[float], numbers: Array) -> str | None:
    """How the numbers differ, if they are the fitted ones in another unit."""
    sizes = np.abs(numbers[numbers != 0])
    if not fitted or len(sizes) < MIN_FAR_NUMBERS:
        return None
    (least, *_, most), (smallest, *_, largest) = fitted[:5], fitted[5:]
    beyond = np.mean((sizes < smallest) | (sizes > largest))
    outside = np.mean((numbers < least) | (numbers > most))
    if beyond < 0.1 and outside < 0.9:
        return None
    new = landmarks(numbers)
    factor = new[7] / fitted[7]
    found = f"its values are about {new[7]:.4g}, and were about {fitted[7]:.4g}"
    if new[5] > FAR_FACTOR * largest or new[9] < smallest / FAR_FACTOR:
        return found
    if len(sizes) < MIN_NUMBERS:
        return None
    # A factor leaves the ratio of the quartiles alone. A shift or a filter does not.
    widths = np.log([fitted[8] / fitted[6], new[8] / new[6]])
    if not 1 / MIN_FACTOR < factor < MIN_FACTOR and _are_alike(*widths, 1.8):
        return found
    for names, (gain, offset) in _CONVERSIONS.items() if outside >= 0.9 else ():
        for back in ((np.array(new[1:4]) - offset) / gain, np.array(new[1:4]) * gain + offset):
            spreads = fitted[3] - fitted[1], back[2] - back[0]
            if abs(back[1] - fitted[2]) < spreads[0] / 2 and _are_alike(*spreads, 1.3):
                return f"{found}, as between {names}"
    return None


def _are_alike(first: float, second: float, ratio: float) -> bool:
    return max(first, second) <= ratio * min(first, second) + 1e-9


def respelling(
    fitted: dict[str, float], unseen: Counter[str], found: Collection[str], n: int, is_closed: bool
) -> str | None:
    """How the levels differ, if `unseen` ones have taken the place of `fitted` ones.

    Parameters
    ----------
    fitted
        The share of each level.
    found, n
        The fitted levels among the new cells, and the number of cells that are filled.
    is_closed
        Whether the fit had met all levels early on, so that new ones come as a surprise.
    """
    absent = sorted((level for level in fitted if level not in found), key=lambda k: -fitted[k])
    common = [level for level, _ in unseen.most_common(len(fitted) + 1)]
    twins = {new: old for new in common for old in absent[::-1] if _may_spell(new, old)}
    if sum(unseen[new] for new in twins) >= n / 5:
        new, old = next(iter(twins.items()))
        return f"it has {new!r} where it had {old!r}"
    # Next month, or the next batch number, is new too, but has the pattern of the old.
    patterns = set(map(_pattern, fitted))
    strange = [level for level in common if _pattern(level) not in patterns]
    n_expected = sum(1 - (1 - share) ** n for share in fitted.values())
    is_replaced = unseen.total() >= 0.9 * n and len(strange) >= max(2, 0.7 * n_expected)
    if is_closed and n >= MIN_ROWS and is_replaced and absent:
        return f"it has values such as {strange[0]!r} where it had such as {absent[0]!r}"
    return None


def _may_spell(new: str, old: str) -> bool:
    """Whether one is the other with its spaces and hyphens changed, or cut short: M for Male."""
    short, long = sorted(
        (re.sub(r"(?<=\w)[ _./-]+(?=\w)|\.$", "", t.lower()) for t in (new, old)), key=len
    )
    if short == long or not (short.isalpha() and long.isalpha()):
        return short == long
    letters = iter(long)
    is_cut = short[0] == long[0] and all(letter in letters for letter in short)
    return is_cut and len(short) <= 4 and len(long) >= len(short) + 1 + (len(short) > 1)


def _pattern(level: str) -> str:
    text = re.sub(r"[a-z]+", lambda word: "@" if _is_calendar(word[0]) else word[0], level.lower())
    return re.sub(r"\d+", "0", text)


def _is_calendar(word: str) -> bool:
    names = (*calendar.month_name[1:], *calendar.day_name)
    return len(word) >= 3 and any(name.lower().startswith(word) for name in names)
