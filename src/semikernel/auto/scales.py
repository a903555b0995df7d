"""Scales: ways to make columns comparable, without letting extreme values take over."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: Columns whose ranges differ by less than this factor are taken to share a unit.
SAME_UNIT_RATIO = 8
#: A value is kept within this many knees of its column's origin.
MAX_KNEES = 30.0


class Scale(Storable):
    """gain·asinh((x − origin)/knee) on `columns`: linear near the origin, then logarithmic.

    Without an origin, zeros stay zeros and the result is a sparse matrix.
    """

    def __init__(self, columns: Array, origin: Array | None, knee: Array, gain: Array) -> None:
        self.columns = columns
        self.origin = origin
        self.knee = knee
        self.gain = gain

    def __call__(self, X: Matrix) -> Matrix:
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        if self.origin is None:
            X = sp.csr_array(X, dtype=np.float64, copy=True)
            X.sum_duplicates()
            X.data = _bend(X.data, self.knee[X.indices], self.gain[X.indices])
            return X
        return _bend(dense(X) - self.origin, self.knee, self.gain)

    def weighted(self, weights: Array, most: int) -> "Scale":
        """This scale times `weights`, on the `most` heaviest columns."""
        kept = np.sort(np.argsort(-weights, kind="stable")[:most])
        origin = None if self.origin is None else self.origin[kept]
        return Scale(self.columns[kept], origin, self.knee[kept], (self.gain * weights)[kept])


def _bend(offsets: Array, knee: Array, gain: Array) -> Array:
    offsets /= knee
    bent = offsets.clip(-MAX_KNEES, MAX_KNEES, out=np.empty(offsets.shape, np.float32))
    np.arcsinh(bent, out=bent)
    bent *= gain.astype(np.float32)
    return bent


class ColumnSummary:
    """Robust statistics of some dense columns, from which their scales follow.

    Indicator columns, such as one-hot categories, keep their size on every scale.
    """

    def __init__(self, X: Matrix, columns: Array, is_indicator: Array) -> None:
        values = np.sort(np.ascontiguousarray(dense(X[:, columns]).T, dtype=np.float64))
        positions = np.round(np.array([0, 0.01, 0.16, 0.5, 0.84, 0.99, 1]) * (X.shape[0] - 1))
        least, self.low, under, self.median, over, high, most = values[:, positions.astype(int)].T
        self.columns = columns
        self.is_indicator = is_indicator
        is_two_valued = ((values == least[:, None]) | (values == most[:, None])).all(axis=1)
        self.is_varied = most > least
        self.range = _first_positive(high - self.low, most - least, 1)
        ranges = self.range[self.is_varied] if self.is_varied.any() else self.range
        narrow, self.wide = np.quantile(ranges, [0.1, 0.9])
        self.share_a_unit = self.wide < SAME_UNIT_RATIO * narrow and not is_indicator.any()
        if not self.share_a_unit:
            self.is_indicator = is_indicator | is_two_valued
        self.spread = _first_positive((over - under) / 2, self.range / 2)
        self.filled = (values != self.low[:, None]).mean(axis=1)
        self._sample = X

    def standardized(self) -> Scale:
        """Equal variances, after long tails are drawn in."""
        knee = 1.5 * self.spread
        scale = Scale(self.columns, self.median, knee, np.ones(len(knee)))
        deviation = _first_positive(scale(self._sample).std(axis=0), 1)
        scale.gain = np.where(self.is_indicator, 1.5 / np.arcsinh(self.range / knee), 1 / deviation)
        return scale

    def own(self) -> Scale:
        """The columns' own scale if they seem to share a unit, else equal ranges."""
        if not self.share_a_unit:
            return Scale(self.columns, self.low, self.range, np.ones(len(self.range)))
        gain = np.minimum(self.range / self.wide, SAME_UNIT_RATIO**0.5)
        return Scale(self.columns, self.low, self.range, gain)

    def counts(self) -> Scale:
        """Damped values, with more weight on the columns that few rows fill."""
        return Scale(self.columns, self.low, self.range / 4, _rarity(self.filled))


def sparse_counts(X: Matrix, columns: Array) -> Scale:
    """`ColumnSummary.counts` for columns that are too many to make dense."""
    X = abs(sp.csr_array(X[:, columns], dtype=np.float64))
    n_filled = (X > 0).sum(axis=0)
    typical = _first_positive(X.sum(axis=0) / np.maximum(n_filled, 1), 1)
    kept = np.flatnonzero(n_filled >= min(2, n_filled.max()))  # one row alone links nothing
    return Scale(columns[kept], None, typical[kept] / 2, _rarity(n_filled[kept] / X.shape[0]))


def unchanged(columns: Array) -> Scale:
    """For rows of unit length, which need no scaling."""
    ones = np.ones(len(columns))
    return Scale(columns, 0 * ones, 10 * ones, 10 * ones)


def _rarity(filled: Array) -> Array:
    return np.sqrt(0.1 - np.log(np.maximum(filled, 1e-4)))


def _first_positive(values: Array, *others: Any) -> Array:
    for other in others:
        values = np.where(values > 0, values, other)
    return values
