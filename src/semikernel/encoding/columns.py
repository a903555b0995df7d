"""The encoder of one column, and that of a column of numbers."""

import warnings
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.fences import is_stand_in, stand_in_limits
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.encoding.cells import (
    EITHER_MARK,
    Cells,
    cast_numbers,
    is_text,
    mark_votes,
    matches,
    to_text,
)
from semikernel.encoding.changes import ColumnChangedError
from semikernel.encoding.groups import GroupKind
from semikernel.encoding.outline import MIN_NUMBERS, Outline, outline
from semikernel.encoding.units import Reading

#: From this share of gaps on, a column's gaps are a feature.
MIN_GAP_SHARE = 0.05
#: Medians and quartiles come from about this many cells.
_SAMPLE_CELLS = 2000


class Column(Storable):
    """The encoder of the column `name`: `parse` reads cells, `fit` and `encode` take its result."""

    #: The type, as users name it.
    kind: ClassVar[str]
    group_kind: ClassVar[GroupKind]
    #: Whether one more feature tells the gaps from the other cells.
    marks_gaps_ = False

    def __init__(self, name: str) -> None:
        self.name = name

    def parse(self, cells: Cells) -> Cells:
        return to_text(cells)

    def fit(self, values: Cells) -> Self:
        raise NotImplementedError

    def leave_room(self) -> None:
        """After `fit`: keep features for what has not occurred yet, as in a stream."""

    def follow(self, values: Cells) -> None:
        """Take in a stream's later cells, without a change of width."""

    def check(self, cells: Cells, values: Cells) -> None:
        """Raise `ColumnChangedError` if new cells are, as a whole, written another way."""

    def encode(self, values: Cells) -> Array:
        """One row a cell, `width` wide."""
        raise NotImplementedError

    def known(self, values: Cells, features: Array) -> Array:
        """How much of each cell the `features` could take in: 0 for a gap, or for all unseen."""
        return np.count_nonzero(features, axis=1) > 0

    @property
    def width(self) -> int:
        """The number of features; 0 if the column tells nothing."""
        raise NotImplementedError

    def features(self) -> list[str]:
        """A name for each feature."""
        return [f"{self.name} ({self.kind} {number + 1})" for number in range(self.width)]


class NumberColumn(Column, tag="encoding.NumberColumn"):
    """Numbers and booleans on their own scale. Gaps, and stand-ins such as -999, get the median.

    Parameters
    ----------
    decimal
        The mark that settles cells such as 1,234.
    units
        What may stand beside a number, or in its place, without being a mistake. With `None`
        anything may.

    Attributes
    ----------
    floor_, ceiling_ : float
        Stand-ins beyond these are gaps.
    outline_ : Outline or None
        What new cells are compared with; None if too few were fitted.
    """

    kind = "number"
    group_kind = "numbers"
    _stored: ClassVar[tuple[str, ...]] = (
        *("fill_", "varies_", "marks_gaps_", "floor_", "ceiling_", "outline_"),
    )

    def __init__(self, name: str, decimal: str = ".", units: Sequence[str] | None = ()) -> None:
        self.name = name
        self.decimal = decimal
        self.units = units

    def parse(self, cells: Cells) -> Array:
        """Floats, of single precision where that loses nothing."""
        if pa.types.is_float32(cells.type):
            numbers = cells.to_numpy(zero_copy_only=False)
        else:
            numbers = self._read(cells)
        if np.isinf(numbers).any():
            raise InputError(
                f"Column {self.name!r} has the infinite value "
                f"{cells[int(np.isinf(numbers).argmax())].as_py()!r}. Replace it with a "
                "number, or leave the cell empty."
            )
        return narrowed(numbers)

    def _read(self, cells: Cells) -> Array:
        is_plain = self.decimal == "." or not is_text(cells)
        if is_plain and (numbers := cast_numbers(cells)) is not None:
            return numbers
        reading = Reading.of(cells, self.decimal)
        if self.units is None:
            return reading.numbers[reading.positions]
        is_read = reading.has_unit(list(self.units))[reading.positions]
        self._report_unread(cells, ~is_read)
        return np.where(is_read, reading.numbers[reading.positions], np.nan)

    def _report_unread(self, cells: Cells, is_unread: Array) -> None:
        if not is_unread.any():
            return
        example = str(cells[int(is_unread.argmax())].as_py())[:60]
        found = f"Column {self.name!r} should hold {self._content()}, but has {example!r}"
        # One word throughout, like a single stray cell, is a way to leave the column empty.
        is_one_word = is_text(cells) and len(cells.filter(is_unread).unique()) == 1
        if is_unread.sum() > max((len(cells) - cells.null_count) / 2, 1) and not is_one_word:
            raise InputError(
                f"{found} and mostly other such cells. Check that it is the right column, in the "
                "right unit."
            )
        warnings.warn(f"{found}. Such cells count as empty.", stacklevel=2)

    def _content(self) -> str:
        return f"numbers with {self.units[0]!r}" if self.units and self.units[0] else "numbers"

    def fit(self, values: Array) -> Self:
        known = _without_gaps(values)
        sample = np.sort(_sample(known))
        self.floor_, self.ceiling_ = self._stand_in_limits(sample)
        least, most = _ends(known)
        if least < self.floor_ or most > self.ceiling_:
            known = known[~self.gaps(known)]
            sample, (least, most) = np.sort(_sample(known)), _ends(known)
        sample = sample if len(sample) else np.zeros(1)
        self.fill_ = (float(sample[(len(sample) - 1) // 2]) + float(sample[len(sample) // 2])) / 2
        self.varies_ = least < most
        # A column of ticks and blanks has nothing else to tell.
        least_share = MIN_GAP_SHARE if self.varies_ else 0
        self.marks_gaps_ = least_share < 1 - len(known) / len(values) < 1
        sample[0], sample[-1] = least, most  # no fitted value may seem out of range later
        self.outline_ = _outline(sample)
        return self

    def leave_room(self) -> None:
        self.marks_gaps_ |= not self.varies_
        self.varies_ = True

    def follow(self, values: Array) -> None:
        if new := _outline(np.sort(_sample(values[~self.gaps(values)]))):
            self.outline_ = new.widened(self.outline_ or new)

    def check(self, cells: Cells | None, values: Array) -> None:
        if cells is not None and is_text(cells) and self._has_other_mark(cells):
            raise ColumnChangedError(self.name, f"its decimal mark is no longer {self.decimal!r}")
        sample = _sample(values, _SAMPLE_CELLS // 4)
        if change := self.outline_ and self.outline_.rescaling(sample[~self.gaps(sample)]):
            raise ColumnChangedError(self.name, change)

    def gaps(self, values: Array) -> Array:
        least, most = _ends(values)
        if self.floor_ <= least and most <= self.ceiling_:  # NaN fails this too
            return np.zeros(len(values), bool)
        return np.isnan(values) | is_stand_in(values, self.floor_, self.ceiling_)

    def encode(self, values: Array) -> Array:
        gaps = self.gaps(values)
        filled = np.where(gaps, np.float64(self.fill_), values) if gaps.any() else values
        return filled[:, None][:, : self.width]

    def known(self, values: Array, features: Array) -> Array:
        return ~self.gaps(values)

    @property
    def width(self) -> int:
        return int(self.varies_)

    def features(self) -> list[str]:
        return [self.name]

    def _stand_in_limits(self, ordered: Array) -> tuple[float, float]:
        return stand_in_limits(ordered)

    def _has_other_mark(self, cells: Cells) -> bool:
        """Whether the cells show the other decimal mark, and some would be misread for it."""
        sample = cells[:_SAMPLE_CELLS]
        if not pc.any(pc.match_substring(sample, "," if self.decimal == "." else ".")).as_py():
            return False
        votes = mark_votes(sample)
        return 2 * votes[self.decimal] < votes.total() and any(matches(sample, EITHER_MARK))


def narrowed(numbers: Array) -> Array:
    """Single precision, if that loses nothing."""
    if numbers.dtype == np.float32 or (len(numbers) > 8 and narrowed(numbers[:8]).itemsize > 4):
        return numbers
    with np.errstate(over="ignore", under="ignore"):
        single = numbers.astype(np.float32)
    is_same = single == numbers
    return single if is_same.all() or (is_same | np.isnan(single)).all() else numbers


def _outline(ordered: Array) -> Outline | None:
    """None for too few numbers, and for mostly zeros, among which the others show no shape."""
    is_enough = np.count_nonzero(ordered) >= max(MIN_NUMBERS, len(ordered) / 5)
    return outline(ordered) if is_enough else None


def _ends(values: Array) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if len(values) else (0, 0)


def _without_gaps(values: Array) -> Array:
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def _sample(values: Array, size: int = _SAMPLE_CELLS) -> Array:
    return values[:: len(values) // size + 1]
