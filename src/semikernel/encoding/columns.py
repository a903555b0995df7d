"""Encoders of one column of numbers, dates or categories."""

import re
import warnings
from collections import Counter
from typing import ClassVar, Self

import numpy as np
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.rows import sample_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.encoding.cells import (
    Cells,
    distinct,
    is_day_first,
    is_text,
    needs_order,
    tidy,
    to_days,
    to_keys,
    to_numbers,
    to_text,
)
from semikernel.encoding.groups import GroupKind

MAX_LEVELS = 100
#: A level is pooled with the other rare ones below this share of the rows.
MIN_LEVEL_SHARE = 0.002
#: From this share of gaps on, a column's gaps are a feature.
MIN_GAP_SHARE = 0.05
CYCLES = {1: "day", 7: "week", 365.25: "year"}


class Column(Storable):
    """The encoder of the column `name`: `parse` reads cells, `fit` and `encode` take its result."""

    #: The type, as users name it.
    kind: ClassVar[str]
    group_kind: ClassVar[GroupKind]

    def __init__(self, name: str) -> None:
        self.name = name

    def parse(self, cells: Cells) -> Cells:
        return to_text(cells)

    def fit(self, values: Cells) -> Self:
        raise NotImplementedError

    def encode(self, values: Cells) -> Array:
        """One row a cell, `width` wide."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        """The number of features; 0 if the column tells nothing."""
        raise NotImplementedError

    def features(self) -> list[str]:
        """A name for each feature."""
        return [f"{self.name} ({self.kind} {number + 1})" for number in range(self.width)]


class NumberColumn(Column):
    """Numbers and booleans on their own scale, perhaps followed by `unit`. Gaps get the median."""

    kind = "number"
    group_kind = "numbers"
    _stored: ClassVar[tuple[str, ...]] = ("fill_", "varies_", "marks_gaps_")

    def __init__(self, name: str, unit: str = "") -> None:
        self.name = name
        self.unit = unit

    def parse(self, cells: Cells) -> Array:
        """Floats, of single precision where that loses nothing."""
        numbers = self._read(cells)
        if not np.isfinite(numbers).all():
            if np.isinf(numbers).any():
                raise InputError(
                    f"Column {self.name!r} has the infinite value "
                    f"{cells[int(np.isinf(numbers).argmax())].as_py()!r}. Replace it with a "
                    "number, or leave the cell empty."
                )
            unread = to_text(cells.filter(np.isnan(numbers)))
            if len(unread := unread.filter(tidy(unread).is_valid())):
                self._report_unread(unread, len(cells))
        with np.errstate(over="ignore", under="ignore"):
            single = numbers.astype(np.float32)
        return single if ((single == numbers) | np.isnan(single)).all() else numbers

    def _read(self, cells: Cells) -> Array:
        if self.unit and is_text(cells):
            cells = pc.replace_substring_regex(tidy(cells), f"{re.escape(self.unit)}$", "")
        return to_numbers(cells)

    def _report_unread(self, unread: Cells, n: int) -> None:
        found = f"Column {self.name!r} should hold {self.kind}s, but has {unread[0].as_py()[:60]!r}"
        if len(unread) > max(n / 2, 1):
            raise InputError(f"{found} and mostly other text. Check that it is the right column.")
        warnings.warn(f"{found}. Such cells count as empty.", stacklevel=2)

    def fit(self, values: Array) -> Self:
        gaps = np.isnan(values)
        known = values[~gaps] if gaps.any() else values
        self.fill_ = float(np.median(known[:: len(known) // 2000 + 1])) if len(known) else 0.0
        self.varies_ = bool((known != self.fill_).any())
        # A column of ticks and blanks has nothing else to tell.
        least = MIN_GAP_SHARE if self.varies_ else 0
        self.marks_gaps_ = bool(least < gaps.mean() < 1)
        return self

    def encode(self, values: Array) -> Array:
        gaps = np.isnan(values)
        filled = np.where(gaps, np.float64(self.fill_), values) if gaps.any() else values
        return filled[:, None][:, : self.width]

    @property
    def width(self) -> int:
        return int(self.varies_)

    def features(self) -> list[str]:
        return [self.name]


class DateColumn(NumberColumn):
    """Days since 1970, and the place on each cycle (day, week, year) that the dates go round."""

    kind = "date"
    _stored = ("periods_",)

    def __init__(self, name: str, day_first: bool | None = None) -> None:
        self.name = name
        self.day_first = day_first

    def _read(self, cells: Cells) -> Array:
        shown = is_day_first(cells)
        day_first = self.day_first if shown is None else shown
        if day_first is None and needs_order(cells):
            raise InputError(
                f"Column {self.name!r} has dates such as {tidy(cells).drop_null()[0].as_py()!r}, "
                "which may begin with the day or the month. Write them as 2024-01-31, or fit with "
                "the column's type set to date-dmy or date-mdy."
            )
        return to_days(cells, bool(day_first))

    def fit(self, values: Array) -> Self:
        super().fit(values)
        days = sample_rows(values[~np.isnan(values)], 10_000)
        self.periods_ = [
            period
            for period in CYCLES
            if self.varies_ and np.ptp(days) > 2 * period and np.ptp(days % period) > period / 4
        ]
        return self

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


class CategoryColumn(Column):
    """One-hot levels, a gap being one of them. Rare and unseen levels share a feature."""

    kind = "category"
    group_kind = "categories"
    _stored = ("levels_", "pools_")

    def fit(self, values: Cells) -> Self:
        counts = level_counts(values)
        self.levels_ = sorted(common_levels(counts))
        self.pools_ = len(self.levels_) < len(counts)
        return self

    def encode(self, values: Cells) -> Array:
        found, positions = distinct(values)
        known = {level: code for code, level in enumerate(self.levels_)}
        codes = np.array([known.get(key, len(known)) for key in to_keys(found)], dtype=int)
        if not self.pools_ and len(positions) >= 20 and (codes == len(known)).all():
            warnings.warn(
                f"Column {self.name!r} has none of the values that it was fitted on, such as "
                f"{self.levels_[-1]!r}. Check that it is the right column.",
                stacklevel=2,
            )
        return codes[positions, None] == np.arange(self.width)

    @property
    def width(self) -> int:
        width = len(self.levels_) + self.pools_
        return width if width > 1 else 0

    def features(self) -> list[str]:
        levels = [f"{self.name}={level}" for level in self.levels_]
        return [*levels, f"{self.name} (other)"][: self.width]


def level_counts(cells: Cells) -> Counter[str]:
    values, positions = distinct(cells)
    counts: Counter[str] = Counter()
    for key, count in zip(to_keys(values), np.bincount(positions).tolist(), strict=True):
        counts[key] += count
    return counts


def common_levels(counts: Counter[str]) -> list[str]:
    least = max(2, MIN_LEVEL_SHARE * counts.total())
    common = [level for level, count in counts.items() if count >= least]
    return sorted(common, key=lambda level: (-counts[level], level))[:MAX_LEVELS]
