"""Encoders of columns that are read as numbers: plain ones, durations and dates."""

import warnings
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    Cells,
    DateOrder,
    Quantities,
    cast_numbers,
    decimal_mark,
    is_among,
    is_text,
    matches,
    tidy,
    to_days,
    to_seconds,
)
from semikernel.cells.numbers import EITHER_MARK, without_infinities
from semikernel.core.errors import InputError
from semikernel.core.outliers import is_sentinel, sentinel_limits
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.encoding.columns.base import ColumnEncoder
from semikernel.encoding.columns.checks import MIN_NUMBERS, ColumnChangedError, FiveNumberSummary
from semikernel.encoding.kinds import ColumnKind

#: From this share of gaps on, a column's gaps are a feature.
MIN_GAP_SHARE = 0.05
#: Medians and quartiles come from about this many cells.
_SAMPLE_CELLS = 2000
#: The cycles that dates may go round, by their length in days.
CYCLES = {1: "day", 7: "week", 365.25: "year"}
#: So many different dates against an order that the user gave mean that the file has changed.
MIN_AGAINST_GIVEN = 5


class NumberColumn(ColumnEncoder, tag="encoding.NumberColumn"):
    """Numbers and booleans on their own scale. Gaps and sentinels such as -999 get the median.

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
        Sentinels beyond these are gaps.
    outline_ : FiveNumberSummary or None
        What new cells are compared with; None if too few were fitted.
    """

    kind = ColumnKind.NUMBER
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
        return narrowed(self._read(cells))

    def _read(self, cells: Cells) -> Array:
        if pa.types.is_float32(cells.type):
            return without_infinities(cells.to_numpy(zero_copy_only=False))
        if (numbers := cast_numbers(cells, self.decimal)) is not None:
            return numbers
        quantities = Quantities.of(cells, self.decimal)
        if self.units is None:
            return quantities.numbers[quantities.positions]
        is_read = quantities.has_unit(self.units)[quantities.positions]
        self._report_unread(cells, ~is_read)
        return np.where(is_read, quantities.numbers[quantities.positions], np.nan)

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
        known = values[~np.isnan(values)]
        sample = np.sort(_sample(known))
        self.floor_, self.ceiling_ = self._sentinel_limits(sample)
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
        self.outline_ = _summary(sample)
        return self

    def leave_room(self) -> None:
        self.marks_gaps_ |= not self.varies_
        self.varies_ = True

    def follow(self, values: Array) -> None:
        if new := _summary(np.sort(_sample(values[~self.gaps(values)]))):
            self.outline_ = new.widened(self.outline_ or new)

    def check(self, cells: Cells | None, values: Array) -> None:
        if cells is not None and is_text(cells) and self._has_other_mark(cells):
            raise ColumnChangedError(self.name, f"its decimal mark is no longer {self.decimal!r}")
        sample = _sample(values, _SAMPLE_CELLS // 4)
        if change := self.outline_ and self.outline_.rescaling(sample[~self.gaps(sample)]):
            raise ColumnChangedError(self.name, change)

    def unseen(self, cells: Cells) -> Array | None:
        if self.marks_gaps_:
            return None
        is_gap = np.isnan(self.parse(cells))
        # The fit may have had a few gaps, without a feature for them.
        return is_gap if is_gap.mean() > 2 * MIN_GAP_SHARE else None

    def gaps(self, values: Array) -> Array:
        least, most = _ends(values)
        if self.floor_ <= least and most <= self.ceiling_:  # NaN fails this too
            return np.zeros(len(values), bool)
        return np.isnan(values) | is_sentinel(values, self.floor_, self.ceiling_)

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

    def _sentinel_limits(self, ordered: Array) -> tuple[float, float]:
        return sentinel_limits(ordered)

    def _has_other_mark(self, cells: Cells) -> bool:
        """Whether the cells show the other decimal mark, and some would be misread for it."""
        sample, other = cells[:_SAMPLE_CELLS], "," if self.decimal == "." else "."
        if not pc.any(pc.match_substring(sample, other)).as_py():
            return False
        return decimal_mark(sample) == other and bool(matches(sample, EITHER_MARK).any())


class _TimeColumn(NumberColumn):
    """Durations or dates. `words`, such as "ongoing", may stand in their place without a note."""

    words: Sequence[str]

    def _report_other_text(self, cells: Cells, values: Array) -> None:
        if (is_unread := np.isnan(values)).any():
            text = tidy(cells.filter(is_unread))
            is_other = pc.and_not(text.is_valid(), is_among(text, self.words))
            is_unread[is_unread] = is_other.to_numpy(zero_copy_only=False)
            self._report_unread(cells, is_unread)

    def _sentinel_limits(self, ordered: Array) -> tuple[float, float]:
        return -np.inf, np.inf


class DurationColumn(_TimeColumn, tag="encoding.DurationColumn"):
    """Durations such as 32:21 or "1h 30m", in seconds."""

    def __init__(self, name: str, words: Sequence[str] = ()) -> None:
        self.name = name
        self.words = words

    def _read(self, cells: Cells) -> Array:
        seconds = to_seconds(cells)
        self._report_other_text(cells, seconds)
        return seconds

    def _content(self) -> str:
        return "durations"

    def _has_other_mark(self, cells: Cells) -> bool:
        return False


class DateColumn(_TimeColumn, tag="encoding.DateColumn"):
    """Days since 1970, and the place on each cycle (day, week, year) that the dates go round.

    `day_first` settles dates such as 01/02/2024. It is None if the fit had no need of it.
    `is_given` tells whether the user named that order.
    """

    kind = ColumnKind.DATE
    _stored = ("periods_",)

    def __init__(
        self,
        name: str,
        day_first: bool | None = None,
        is_given: bool = False,
        words: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.day_first = day_first
        self.is_given = is_given
        self.words = words

    def _read(self, cells: Cells) -> Array:
        day_first = self.day_first
        if day_first is None:
            order = DateOrder.of(cells)
            day_first = order.day_first
            if order.is_open:
                raise InputError(
                    f"Column {self.name!r} has dates such as {order.example!r}, which may begin "
                    "with the day or the month. Write them as 2024-01-31, or fit with the column's "
                    "type set to date-dmy or date-mdy."
                )
        days = to_days(cells, bool(day_first), dots_decide=not self.is_given)
        self._report_other_text(cells, days)
        return days

    def _content(self) -> str:
        return "dates"

    def fit(self, values: Array) -> Self:
        super().fit(values)
        self.outline_ = None  # later dates are what new rows have
        days = sample_rows(values[~np.isnan(values)], 10_000)
        self.periods_ = [
            period
            for period in CYCLES
            if self.varies_ and np.ptp(days) > 2 * period and np.ptp(days % period) > period / 4
        ]
        return self

    def follow(self, values: Array) -> None:
        pass

    def check(self, cells: Cells | None, values: Array) -> None:
        if self.day_first is None:
            return
        order = DateOrder.of(cells)
        n_against = order.n_month_first if self.day_first else order.n_day_first
        is_turned = order.day_first == (not self.day_first) and order.n_either
        if is_turned and n_against >= (MIN_AGAINST_GIVEN if self.is_given else 1):
            now, before = ("month", "day") if self.day_first else ("day", "month")
            raise ColumnChangedError(self.name, f"its dates begin with the {now}, not the {before}")

    def encode(self, values: Array) -> Array:
        days = super().encode(values).astype(np.float64)
        angles = 2 * np.pi * days / self.periods_ if self.periods_ else days[:, :0]
        return np.hstack([days, np.sin(angles), np.cos(angles)])

    @property
    def width(self) -> int:
        return super().width + 2 * len(self.periods_)

    def features(self) -> list[str]:
        cycles = [CYCLES[period] for period in self.periods_]
        waves = [f"{self.name} ({wave} of {cycle})" for wave in ("sin", "cos") for cycle in cycles]
        return [self.name, *waves]


def narrowed(numbers: Array) -> Array:
    """Single precision, if that loses nothing."""
    if numbers.dtype == np.float32 or (len(numbers) > 8 and narrowed(numbers[:8]).itemsize > 4):
        return numbers
    with np.errstate(over="ignore", under="ignore"):
        single = numbers.astype(np.float32)
    is_same = single == numbers
    return single if is_same.all() or (is_same | np.isnan(single)).all() else numbers


def _summary(ordered: Array) -> FiveNumberSummary | None:
    """None for too few numbers, and for mostly zeros, among which the others show no shape."""
    is_enough = np.count_nonzero(ordered) >= max(MIN_NUMBERS, len(ordered) / 5)
    return FiveNumberSummary.of(ordered) if is_enough else None


def _ends(values: Array) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if len(values) else (0, 0)


def _sample(values: Array, size: int = _SAMPLE_CELLS) -> Array:
    return values[:: len(values) // size + 1]
