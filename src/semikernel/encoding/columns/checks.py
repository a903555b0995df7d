"""Telling a column that is written another way from one whose rows are just other rows.

A filtered file, a short one and drift must all pass. So each test asks for a mark that only a new
spelling leaves. Among levels, new names stand in the place of the old. Among numbers, a change of
unit keeps their shape, moves them by a well-known factor, and mostly changes the number of
decimals. Drift and filters seldom do one of these, let alone two.
"""

import calendar
import re
from collections import Counter
from collections.abc import Collection
from typing import Self

import numpy as np

from semikernel.cells import MAYBE_LEVELS
from semikernel.core.errors import InputError
from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: So many rows without one known level are no accident.
MIN_ROWS = 10
#: The most letters of a code for a word, such as USA.
_MAX_CODE = 3
#: The shape of some numbers is known from this many.
MIN_NUMBERS = 20
#: A few cells are enough if they are all this many times beyond anything fitted.
FAR_FACTOR, MIN_FAR_NUMBERS = 30, 5
#: Powers of ten, and the factors between units of time.
_FACTORS = np.log([*(10.0 ** np.arange(1, 13)), 12, 24, 60, 365, 3600])
#: new = factor · old + offset, for the changes of unit that are smaller than `_FACTORS`.
_CONVERSIONS = {
    "kilograms and pounds": (2.2046, 0),
    "inches and centimeters": (2.54, 0),
    "meters and feet": (3.281, 0),
    "miles and kilometers": (1.609, 0),
    "Celsius and Fahrenheit": (1.8, 32),
    "Celsius and kelvin": (1, 273.15),
}
_DECIMALS = np.arange(-6, 7)
#: Two samples of the same numbers have spreads within this ratio.
_ALIKE_SPREADS = 1.3


class ColumnChangedError(InputError):
    """Takes the column's name, and how it has changed."""

    def __str__(self) -> str:
        return (
            f"Column {self.args[0]!r} is not written as it was in the fit: {self.args[1]}. Write "
            "it as before, or fit again. If the change is real, pass `check_columns=False`."
        )


def respelling(
    fitted: dict[str, float], unseen: Counter[str], found: Collection[str], n: int, is_closed: bool
) -> str | None:
    """How the levels differ, if `unseen` ones have taken the place of `fitted` ones.

    Parameters
    ----------
    fitted
        The share of each level among the filled cells.
    found, n
        The fitted levels among the new cells, and the number of cells that are filled.
    is_closed
        Whether the fit had met all levels early on, so that new ones come as a surprise.
    """
    absent = sorted((level for level in fitted if level not in found), key=lambda k: -fitted[k])
    common = [level for level, _ in unseen.most_common(len(fitted) + 1)]
    # Next month, or the next batch number, is new too, but has the pattern of the old.
    patterns = set(map(pattern, fitted))
    strange = [level for level in common if pattern(level) not in patterns]
    respelled = {new: old for new in common for old in absent[::-1] if _may_spell(new, old, fitted)}
    if is_closed and len(absent) < len(fitted):
        respelled |= _in_the_place_of(fitted, absent, {new: unseen[new] for new in strange}, n)
    if sum(fitted.values()) > 0.9 and sum(unseen[new] for new in respelled) >= n / 5:
        new, old = next(iter(respelled.items()))
        return f"it has {new!r} where it had {old!r}"
    n_expected = sum(1 - (1 - share) ** n for share in fitted.values())
    is_replaced = unseen.total() >= 0.9 * n and len(strange) >= max(2, 0.7 * n_expected)
    if is_closed and n >= MIN_ROWS and is_replaced and absent:
        return f"it has values such as {strange[0]!r} where it had such as {absent[0]!r}"
    return None


def _may_spell(new: str, old: str, levels: Collection[str]) -> bool:
    """Whether one is the other with its spaces and hyphens changed, or cut short: M for Male.

    Iran is in Ireland by chance. So a cut must turn a column of words into codes, or back.
    """
    new, old = (re.sub(r"(?<=\w)[ _./-]+(?=\w)|\.$", "", text.lower()) for text in (new, old))
    if new == old or not (new.isalpha() and old.isalpha()):
        return new == old
    short, long = sorted((new, old), key=len)
    letters = iter(long)
    is_cut = short[0] == long[0] and all(letter in letters for letter in short)
    lengths = [len(level) for level in levels if level not in MAYBE_LEVELS] or [len(old)]
    is_new_style = not min(lengths) <= len(new) <= max(lengths) + 1
    are_codes = len(new) <= _MAX_CODE if new == short else max(lengths) <= _MAX_CODE
    return is_cut and is_new_style and are_codes and len(long) > len(short) + (len(short) > 1)


def _in_the_place_of(
    fitted: dict[str, float], absent: list[str], unseen: dict[str, int], n: int
) -> dict[str, str]:
    """New levels with the initial and the share of one that is gone: Man for Male."""
    expected = {old: n * fitted[old] for old in absent if n * fitted[old] >= MIN_ROWS}
    return {
        new: old
        for new, count in unseen.items()
        for old, usual in expected.items()
        if new[0].lower() == old[0].lower() and 2 / 3 < count / usual < 3 / 2
    }


def pattern(level: str) -> str:
    """What the levels of a series share: "w0" for W12, and "@ 0" for May 2024."""
    text = re.sub(r"[a-z]+", lambda word: "@" if _is_calendar(word[0]) else word[0], level.lower())
    return re.sub(r"\d+", "0", text)


def _is_calendar(word: str) -> bool:
    names = (*calendar.month_name[1:], *calendar.day_name)
    return len(word) >= 3 and any(name.lower().startswith(word) for name in names)


class FiveNumberSummary(Storable, tag="encoding.Outline"):
    """The extremes and quartiles of some numbers, and of their sizes but for 0.

    `decimals` is how many most of them have: -2 for hundreds, and None for more than six.
    """

    def __init__(self, values: list[float], sizes: list[float], decimals: int | None) -> None:
        self.values = values
        self.sizes = sizes
        self.decimals = decimals

    @classmethod
    def of(cls, ordered: Array) -> Self:
        """The summary of ascending numbers, which are not all 0."""
        if ordered[0] < 0:
            sizes = np.sort(np.abs(ordered[ordered != 0]))
        else:
            sizes = ordered[ordered.searchsorted(0, "right") :]
        return cls(_five_numbers(ordered), _five_numbers(sizes), _usual_decimals(sizes))

    def widened(self, other: Self) -> Self:
        """This summary, with its extremes moved out to those of `other`."""
        values, sizes = (
            [min(own[0], more[0]), *own[1:4], max(own[4], more[4])]
            for own, more in [(self.values, other.values), (self.sizes, other.sizes)]
        )
        return type(self)(values, sizes, self.decimals)

    def rescaling(self, numbers: Array) -> str | None:
        """How the numbers differ, if they are the summarized ones in another unit."""
        sizes = np.abs(numbers[numbers != 0])
        if len(sizes) < MIN_FAR_NUMBERS:
            return None
        n_beyond = np.count_nonzero((sizes < self.sizes[0]) | (sizes > self.sizes[4]))
        n_outside = np.count_nonzero((numbers < self.values[0]) | (numbers > self.values[4]))
        is_outside = n_outside >= 0.75 * len(numbers)
        # The smallest or largest rows of a file reach a little beyond those that were fitted.
        is_near = self.sizes[0] / 2 <= sizes.min() and sizes.max() <= 2 * self.sizes[4]
        if (is_near or n_beyond < 0.1 * len(sizes)) and not is_outside:
            return None
        new = self.of(np.sort(numbers))
        found = f"its values are about {new.sizes[2]:.4g}, and were about {self.sizes[2]:.4g}"
        if self._is_multiple(new, len(sizes)):
            return found
        if not is_outside or len(sizes) < MIN_NUMBERS:
            return None
        # Logarithms and z-scores have another shape, but are far smaller and no longer rounded.
        is_finer = self.decimals is not None and new.decimals not in range(-6, self.decimals + 1)
        if is_finer and (numbers % 1).any() and new.sizes[2] < self.sizes[2] / FAR_FACTOR:
            return found
        names = self._conversion(new)
        return f"{found}, as between {names}" if names else None

    def _is_multiple(self, new: Self, n: int) -> bool:
        # A factor leaves the ratio of the quartiles alone. A shift or a filter does not.
        widths = np.log([self.sizes[3] / self.sizes[1], new.sizes[3] / new.sizes[1]])
        if widths[1] < widths[0] / 6:
            return False
        is_rounded_alike = self.decimals is not None and self.decimals == new.decimals
        is_rounded_anew = self.decimals != new.decimals
        is_far_below = new.sizes[4] < self.sizes[0] / FAR_FACTOR and is_rounded_anew
        if is_far_below or new.sizes[0] > FAR_FACTOR * self.sizes[4]:
            return True
        noise = 2 / n**0.5
        if n < MIN_NUMBERS or not _are_alike(widths[0], widths[1], _ALIKE_SPREADS + 2 * noise):
            return False
        move = abs(np.log(new.sizes[2] / self.sizes[2]))
        is_known = np.abs(move - _FACTORS).min() < min(0.1 + widths[0] * (0.1 + noise), 0.5)
        is_large = move > np.log(FAR_FACTOR)
        if is_rounded_alike:
            return is_known and is_large
        return (is_known and (is_rounded_anew or widths[0] < 0.5)) or is_large

    def _conversion(self, new: Self) -> str | None:
        quartiles, spread = np.array(new.values[1:4]), self.values[3] - self.values[1]
        for names, (factor, offset) in _CONVERSIONS.items():
            for low, median, high in ((quartiles - offset) / factor, quartiles * factor + offset):
                is_centered = abs(median - self.values[2]) < spread / 3
                if is_centered and _are_alike(spread, high - low, _ALIKE_SPREADS):
                    return names
        return None


def _five_numbers(ordered: Array) -> list[float]:
    return ordered[(len(ordered) - 1) * np.arange(5) // 4].tolist()


def _usual_decimals(sizes: Array) -> int | None:
    shifted = 10.0 ** _DECIMALS[:, None] * sizes[:: len(sizes) // 40 + 1]
    is_whole = np.abs(shifted - shifted.round()) < np.minimum(1e-12 * shifted, 1e-3)
    fitting = _DECIMALS[is_whole.sum(axis=1) >= 0.9 * shifted.shape[1]]
    return int(fitting[0]) if len(fitting) else None


def _are_alike(first: float, second: float, ratio: float) -> bool:
    return max(first, second) <= ratio * min(first, second) + 1e-9
