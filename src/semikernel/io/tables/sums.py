"""Whether a row of numbers is a total of the rows above it."""

import numpy as np

from semikernel.core.types import Array

#: Totals are often formed before the cells are rounded.
_TOLERANCE = 2e-3
#: A number this many times the largest of at least `_MANY_ROWS` rows is not one of them.
_DWARFING_FACTOR, _MANY_ROWS = 3, 10


class RunningSums:
    """Sums of some columns, since the first row and since each subtotal."""

    def __init__(self, n_columns: int) -> None:
        #: The sums and the counts of all rows so far.
        self.totals = np.zeros((2, n_columns))
        #: What they were where each group began.
        self.starts = self.totals[None].copy()
        self.largest = np.zeros(n_columns)

    def add(self, rows: Array) -> None:
        is_known = np.isfinite(rows)
        rows = np.where(is_known, rows, 0)
        self.totals += [rows.sum(axis=0), is_known.sum(axis=0)]
        self.largest = np.maximum(self.largest, np.abs(rows).max(axis=0, initial=0))

    def close_group(self) -> None:
        self.starts = np.concatenate([self.starts, [self.totals]])

    def is_sum(self, row: Array, min_rows: int) -> bool:
        """Whether most numbers are sums over one run of groups. Some may be means instead."""
        is_sum, is_mean = self._matches(row, min_rows)
        is_mostly = (is_sum | is_mean).sum(axis=1) > np.isfinite(row).sum() / 2
        return bool((is_mostly & is_sum.any(axis=1)).any())

    def is_mean(self, row: Array) -> bool:
        is_known = np.isfinite(row)
        return is_known.sum() > 1 and bool(self._matches(row, 2)[1][:, is_known].all(axis=1).any())

    def is_dwarfed_by(self, row: Array) -> bool:
        is_huge = (np.abs(row) > _DWARFING_FACTOR * self.largest) & (self.totals[1] >= _MANY_ROWS)
        return bool(is_huge.sum() > np.isfinite(row).sum() / 2)

    def _matches(self, row: Array, min_rows: int) -> tuple[Array, Array]:
        """For each start and column, whether `row` is the sum since then, and whether the mean."""
        sums, counts = (self.totals - self.starts).swapaxes(0, 1)
        margin = np.where(counts >= min_rows, _TOLERANCE * np.abs(row), 0)
        return np.abs(sums - row) < margin, np.abs(sums / np.maximum(counts, 1) - row) < margin
