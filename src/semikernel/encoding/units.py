"""Cells as a number and what stands beside it: 5.1 cm, $12, <5, 90+, or a word in its place."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array
from semikernel.encoding.cells import CURRENCY, Cells, distinct, matches, tidy, to_numbers, to_text

_SIGN = f"^{CURRENCY}$"
_SIGNS = {"usd": "$", "eur": "€", "gbp": "£"}
_PARTS = (
    r"^(?P<before>(?:[<>≤≥~≈=]+|[a-z]{0,2}\p{Sc})?) ?"
    r"(?P<number>[+−-]?(?:\d{1,3}(?:[ '’]\d{3})+|\.?\d)(?:[.,]?\d)*)(?P<after>(?s:.*))$"
)


class Reading(NamedTuple):
    """The distinct cells of a column: the number in each, or NaN, and the rest of its text.

    The unit of a gap or a bare number is "". That of a word is the word.
    """

    numbers: Array
    units: Array
    #: Each cell's position among the distinct ones.
    positions: Array

    @classmethod
    def of(cls, cells: Cells, decimal: str = ".") -> Self:
        values, positions = distinct(to_text(cells))
        text = tidy(values)
        numbers, units = to_numbers(text, decimal).copy(), np.full(len(text), "", object)
        is_priced = ~np.isnan(numbers) & matches(text, CURRENCY)
        signs = pc.extract_regex(text.filter(is_priced), f"(?P<sign>{CURRENCY})")
        units[is_priced] = _texts(pc.struct_field(signs, "sign"))
        is_left = np.isnan(numbers) & text.is_valid().to_numpy(zero_copy_only=False)
        parts = pc.extract_regex(left := text.filter(is_left), _PARTS)
        before, number, after = (pc.struct_field(parts, [index]) for index in range(3))
        numbers[is_left] = to_numbers(number, decimal)
        beside = pc.binary_join_element_wise(before, after, pa.scalar("", left.type))
        has_number = pa.array(~np.isnan(numbers[is_left]))
        units[is_left] = _texts(pc.if_else(has_number, pc.utf8_trim_whitespace(beside), left))
        return cls(numbers, units, positions)

    def unit_counts(self, of_numbers: bool = False) -> Counter[str]:
        """How many cells have each unit. Gaps are left out, and with `of_numbers` words too."""
        kept = ~np.isnan(self.numbers) | ((self.units != "") & (not of_numbers))
        units, codes = distinct(pa.array(self.units[kept], pa.large_string()))
        counts = np.bincount(codes, np.bincount(self.positions)[kept], len(units))
        return Counter(dict(zip(units.to_pylist(), counts.astype(int).tolist(), strict=True)))

    def has_unit(self, units: list[str]) -> Array:
        """Which distinct cells are bare or have one of `units`, or any currency if none is."""
        found = pa.array(self.units, pa.large_string())
        is_known = pc.is_in(found, pa.array(["", *units], found.type)).to_numpy(False)
        return is_known if any(map(is_currency, units)) else is_known | matches(found, _SIGN)


def is_currency(unit: str) -> bool:
    return bool(matches(pa.array([unit]), _SIGN)[0])


def _texts(units: Cells) -> Array:
    found, positions = distinct(units)
    return np.array([_SIGNS.get(unit, unit) for unit in found.to_pylist()], object)[positions]
