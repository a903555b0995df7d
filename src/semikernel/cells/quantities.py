"""Cells as a number and what stands beside it: 5.1 cm, $12, <5, 90+, or a word in its place."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells.arrow import Cells, captured, distinct, matches, to_text
from semikernel.cells.missing import is_among, tidy
from semikernel.cells.numbers import (
    CURRENCY,
    cast_numbers,
    spelled_numbers,
    to_numbers,
    without_infinities,
)
from semikernel.core.types import Array

_ONLY_CURRENCY = f"^{CURRENCY}$"
_SYMBOLS = {"usd": "$", "eur": "€", "gbp": "£"}
_PARTS = (
    r"^(?P<before>(?:[<>≤≥~≈=]+|[a-z]{0,2}\p{Sc})?) ?"
    r"(?P<number>[+−-]?(?:\d{1,3}(?:[ '’]\d{3})+|\.?\d)(?:[.,]?\d)*)(?P<after>(?s:.*))$"
)
#: A currency is looked for among so many of a column's most frequent units.
_FREQUENT_UNITS = 20


class Quantities(NamedTuple):
    """The distinct cells of a column: the number in each, or NaN, and the rest of its text.

    The unit of a missing value or of a bare number is "". That of a word is the word.

    Examples
    --------
    >>> found = Quantities.of(pa.array(["5 kg", "<2", "7", "refused", "5 kg"]))
    >>> found.numbers.tolist(), found.units.tolist(), found.usual_unit()
    ([5.0, 2.0, 7.0, nan], ['kg', '<', '', 'refused'], 'kg')
    """

    numbers: Array
    units: Array
    #: Each cell's position among the distinct ones.
    positions: Array

    @classmethod
    def of(cls, cells: Cells, decimal: str = ".") -> Self:
        values, positions = distinct(to_text(cells))
        text, units = tidy(values), np.full(len(values), "", object)
        if (numbers := cast_numbers(text, decimal)) is not None:
            return cls(numbers, units, positions)
        numbers = spelled_numbers(text, decimal)
        is_priced = ~np.isnan(numbers) & matches(text, CURRENCY)
        currencies = captured(text.filter(is_priced), f"(?P<currency>{CURRENCY})")["currency"]
        units[is_priced] = _as_units(currencies)
        is_left = np.isnan(numbers) & text.is_valid().to_numpy(zero_copy_only=False)
        numbers[is_left], units[is_left] = _split(text.filter(is_left), decimal)
        return cls(without_infinities(numbers), units, positions)

    def unit_counts(self, of_numbers: bool = False) -> Counter[str]:
        """How many cells have each unit, but for missing ones and, with `of_numbers`, words."""
        is_kept = ~np.isnan(self.numbers)
        if not of_numbers:
            is_kept |= self.units != ""
        units, codes = distinct(pa.array(self.units[is_kept], pa.large_string()))
        counts = np.bincount(codes, np.bincount(self.positions)[is_kept], len(units))
        return Counter(dict(zip(units.to_pylist(), counts.astype(int).tolist(), strict=True)))

    def usual_unit(self) -> str:
        """The unit that goes without saying. A currency may be on only some of the cells."""
        counts = self.unit_counts(of_numbers=True)
        frequent = [unit for unit, _ in counts.most_common(_FREQUENT_UNITS)]
        if frequent and frequent[0]:
            return frequent[0]
        return next(filter(_is_currency, frequent), "")

    def has_unit(self, units: Collection[str]) -> Array:
        """Which distinct cells are bare or have one of `units`, or any currency if none is."""
        found = pa.array(self.units, pa.large_string())
        is_known = is_among(found, ["", *units]).to_numpy(zero_copy_only=False)
        if any(map(_is_currency, units)):
            return is_known
        return is_known | matches(found, _ONLY_CURRENCY)


def _split(text: Cells, decimal: str) -> tuple[Array, Array]:
    """The number in each text and what stands beside it; or NaN and the whole text."""
    parts = captured(text, _PARTS)
    numbers = to_numbers(parts["number"], decimal)
    beside = pc.binary_join_element_wise(parts["before"], parts["after"], pa.scalar("", text.type))
    units = pc.if_else(pa.array(np.isnan(numbers)), text, pc.utf8_trim_whitespace(beside))
    return numbers, _as_units(units)


def _is_currency(unit: str) -> bool:
    return bool(matches(pa.array([unit]), _ONLY_CURRENCY)[0])


def _as_units(texts: Cells) -> Array:
    found, positions = distinct(texts)
    return np.array([_SYMBOLS.get(unit, unit) for unit in found.to_pylist()], object)[positions]
