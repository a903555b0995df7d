"""Scales: ways to make columns comparable, without letting extreme values take over.

Every method scales its columns here: `ColumnSummary` measures them, and gives a `Scale`.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from semikernel.core.outliers import Winsorizer, fit_winsorizer
from semikernel.core.rows import dense, sample_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: Columns whose ranges differ by less than this factor are taken to share a unit.
SAME_UNIT_RATIO = 8
#: A value is kept within this many knees of its column's origin.
MAX_KNEES = 30.0
#: A z-score is kept within this many standard deviations.
MAX_Z = 6.0
#: `summarize` reads about this many entries, and between these numbers of rows.
SUMMARY_ENTRIES, MIN_SUMMARY_ROWS, MAX_SUMMARY_ROWS = 2**21, 1000, 20_000


class Scale(Storable, tag="core.Scale"):
    """gain·asinh((x − origin)/knee) on `columns`: linear near the origin, then logarithmic.

    Without an origin, zeros stay zeros and the result is a sparse matrix.

    Parameters
    ----------
    fences
        The winsorizer that first deals with the sentinels and outliers among `columns`.
    limit
        Values are kept within so many knees of the origin.
    is_linear
        Leave out the asinh. The result is then of double precision, otherwise of single.
    """

    def __init__(
        self,
        columns: Array,
        origin: Array | None,
        knee: Array,
        gain: Array,
        fences: Winsorizer | None = None,
        limit: Array | float = MAX_KNEES,
        is_linear: bool = False,
    ) -> None:
        self.columns = columns
        self.origin = origin
        self.knee = knee
        self.gain = gain
        self.fences = fences
        self.limit = limit
        self.is_linear = is_linear

    def __call__(self, X: Matrix) -> Matrix:
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        if self.origin is None:
            X = sp.csr_array(X, dtype=np.float64, copy=True)
            X.sum_duplicates()
            X.data = self._bend(X.data, self.knee[X.indices], self.gain[X.indices])
            return X
        X = self.fences(dense(X).astype(np.float64)) if self.fences else dense(X)
        return self._bend(X - self.origin, self.knee, self.gain)

    def weighted(self, weights: Array, most: int) -> "Scale":
        """This scale times `weights`, on the `most` heaviest columns."""
        kept = np.sort(np.argsort(-weights, kind="stable")[:most])
        origin = None if self.origin is None else self.origin[kept]
        gain, fences = (self.gain * weights)[kept], self.fences and self.fences.among(kept)
        limit = self.limit[kept] if isinstance(self.limit, np.ndarray) else self.limit
        knee = self.knee[kept]
        return Scale(self.columns[kept], origin, knee, gain, fences, limit, self.is_linear)

    def _bend(self, offsets: Array, knee: Array, gain: Array) -> Array:
        offsets /= knee
        bent = offsets if self.is_linear else np.empty(offsets.shape, np.float32)
        offsets.clip(-self.limit, self.limit, out=bent)
        if not self.is_linear:
            np.arcsinh(bent, out=bent)
        bent *= gain.astype(bent.dtype)
        return bent


class ColumnSummary:
    """Robust statistics of some dense columns, from which their scales follow.

    Indicator columns, such as one-hot categories, keep their size on every scale. Sentinels, such
    as -999, count as the median, and outliers are clipped by `winsorizer`.
    """

    def __init__(self, X: Matrix, columns: Array, is_indicator: Array) -> None:
        values = np.sort(np.ascontiguousarray(dense(X[:, columns]).T, dtype=np.float64))
        self.winsorizer = fit_winsorizer(values)
        if self.winsorizer:
            self.winsorizer(values.T)
            values[self.winsorizer.columns] = np.sort(values[self.winsorizer.columns])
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
        self._sample, self._values = X, values

    def standardized(self) -> Scale:
        """Equal variances, after long tails are drawn in."""
        knee = 1.5 * self.spread
        scale = self._scale(self.median, knee, np.ones(len(knee)))
        deviation = _first_positive(scale(self._sample).std(axis=0), 1)
        scale.gain = np.where(self.is_indicator, 1.5 / np.arcsinh(self.range / knee), 1 / deviation)
        return scale

    def own(self) -> Scale:
        """The columns' own scale if they seem to share a unit, else equal ranges."""
        if not self.share_a_unit:
            return self._scale(self.low, self.range, np.ones(len(self.range)))
        gain = np.minimum(self.range / self.wide, SAME_UNIT_RATIO**0.5)
        return self._scale(self.low, self.range, gain)

    def counts(self) -> Scale:
        """Damped values, with more weight on the columns that few rows fill."""
        return self._scale(self.low, self.range / 4, _rarity(self.filled))

    def z_scores(self, limit: float = MAX_Z) -> Scale:
        """The plain z-score: `origin` is the mean and `knee` the standard deviation, or else 1."""
        mean, knee = self._values.mean(axis=1), _first_positive(self.deviations(), 1)
        return Scale(self.columns, mean, knee, np.ones(len(knee)), self.winsorizer, limit, True)

    def deviations(self) -> Array:
        return np.where(self.is_varied, self._values.std(axis=1), 0)

    def quantiles(self, shares: list[float]) -> Array:
        return np.quantile(self._values, shares, axis=1)

    def _scale(self, origin: Array, knee: Array, gain: Array) -> Scale:
        return Scale(self.columns, origin, knee, gain, self.winsorizer)


def summarize(X: Matrix, columns: Array | None = None) -> ColumnSummary:
    """The summary of some columns of numbers, or of all, from a sample of the rows."""
    columns = np.arange(X.shape[1]) if columns is None else columns
    size = np.clip(SUMMARY_ENTRIES // max(len(columns), 1), MIN_SUMMARY_ROWS, MAX_SUMMARY_ROWS)
    return ColumnSummary(sample_rows(X, int(size)), columns, np.zeros(len(columns), bool))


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
