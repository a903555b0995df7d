"""Values far from all others: sentinels, outliers, and rows outside the fitted range.

A sentinel is a number such as -999 that was written in place of a missing value. It counts as its
column's median. An outlier is a real value beyond a wide gap, and is winsorized: moved to a limit
near the other values.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from semikernel.core.blocks import map_blocks
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_SURVEY_CODES = [997, 998, 9997, 9998, 777, 888, 7777, 8888]
_INSTRUMENT_CODES = [99.9, 999.9, 9999.9, 999.99, 9999.99, 999.25]
_TYPE_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1]
_HUGE = 1e20
#: What people and instruments write for "no value", with either sign. So is anything larger.
_SENTINELS = np.sort(
    np.array([*_NINES, *_SURVEY_CODES, *_INSTRUMENT_CODES, *_TYPE_LIMITS, _HUGE], np.float32)
)
#: A sentinel lies this many ranges beyond the other values. A capped 99999 among incomes does not.
SENTINEL_GAP = 4
#: Outliers lie this many ranges beyond the others, or more where those take few values.
OUTLIER_GAP, OUTLIER_GAP_OF_FEW = 3, 20
#: More rows than this share are a group of their own, unless they all hold one value.
MAX_OUTLIER_SHARE, MAX_REPEATED_SHARE = 0.02, 0.25
#: So many values must differ from the most frequent one before any can be an outlier.
MIN_INLIERS = 8
#: Up to so many outliers at one end of a column are taken for typing errors.
MAX_TYPOS = 2


class _Limits(NamedTuple):
    """Sentinels count only outside `floor` and `ceiling`. Values stay between `low` and `high`."""

    floor: float = -np.inf
    ceiling: float = np.inf
    low: float = -np.inf
    high: float = np.inf


def _column_limits(values: Array) -> _Limits:
    """The limits of a complete column. `low` and `high` are finite only beside outliers."""
    levels, counts = np.unique(values, return_counts=True)
    levels = levels.astype(np.float64)
    is_plain = ~_looks_like_sentinel(levels)
    plain = levels[is_plain][_inliers(levels[is_plain], counts[is_plain])]
    limits = _around(plain, counts[is_plain].sum())
    is_real = ~is_sentinel(levels, limits.floor, limits.ceiling)
    levels, counts = levels[is_real], counts[is_real]
    least, most = levels[_inliers(levels, counts)][[0, -1]]

    def margin(is_outlier: Array) -> float:
        """A few typos go to the edge. Several outliers may be a rare class, and stay apart."""
        n_outliers = counts[is_outlier].sum()
        return (most - least) * (1 if n_outliers > MAX_TYPOS else 0.05) if n_outliers else np.inf

    return limits._replace(low=least - margin(levels < least), high=most + margin(levels > most))


def sentinel_limits(ordered: Array) -> tuple[float, float]:
    """The `floor` and `ceiling` of a sorted column."""
    is_suspect = len(ordered) > 2 and _has_far_values(ordered[None])[0]
    return (_column_limits(ordered) if is_suspect else _around(ordered, len(ordered)))[:2]


def is_sentinel(values: Array, floor: Array | float, ceiling: Array | float) -> Array:
    found = (values < floor) | (values > ceiling)
    if found.any():
        found[found] = _looks_like_sentinel(values[found])
    return found


class Winsorizer(Storable, tag="core.Fences"):
    """Replaces sentinels by their column's `fill`, and clips outliers. Units are kept.

    `limits` has a row for each of the `columns`: its floor, ceiling, low and high.
    """

    def __init__(self, columns: Array, limits: Array, fill: Array) -> None:
        self.columns = columns
        self.limits = limits
        self.fill = fill

    def __call__(self, X: Array) -> Array:
        """X with floats of its own, which are changed in place."""
        floor, ceiling, low, high = self.limits.T
        values = X[:, self.columns]
        values = np.where(is_sentinel(values, floor, ceiling), self.fill, values)
        X[:, self.columns] = values.clip(low, high)
        return X

    def bounded(self, X: Array) -> Array:
        """A copy in which nothing lies beyond the limits, for extremes that may be sentinels."""
        X = X.astype(np.float64)
        floor, ceiling, low, high = self.limits.T
        X[:, self.columns] = X[:, self.columns].clip(
            np.maximum(floor, low), np.minimum(ceiling, high)
        )
        return X

    def among(self, kept: Array) -> "Winsorizer":
        """The winsorizer for X[:, kept], where `kept` ascends."""
        found = np.isin(self.columns, kept)
        columns = np.searchsorted(kept, self.columns[found])
        return Winsorizer(columns, self.limits[found], self.fill[found])


def fit_winsorizer(ordered: Array) -> Winsorizer | None:
    """A winsorizer for the columns that need one. Each row of `ordered` is a column, sorted."""
    found = {}
    for column in np.flatnonzero(_has_far_values(ordered)):
        values = ordered[column]
        limits = _column_limits(values)
        is_gap = is_sentinel(values, limits.floor, limits.ceiling)
        if is_gap.any() or np.isfinite([limits.low, limits.high]).any():
            found[column] = [*limits, np.median(values[~is_gap])]
    if not found:
        return None
    table = np.array(list(found.values()))
    return Winsorizer(np.array(list(found)), limits=table[:, :4].copy(), fill=table[:, 4].copy())


def winsorize(X: Array) -> Array:
    """X in its own units, with sentinels at the median and outliers clipped."""
    if not len(X):
        return X
    winsorizer = fit_winsorizer(np.sort(np.ascontiguousarray(X.T, dtype=np.float64)))
    return winsorizer(X.astype(np.float64)) if winsorizer else X


class InRangeScore(Storable, tag="core.Familiarity"):
    """1 / (1 + d²), where d is how far a row lies out of the range of the fitted rows.

    Models scale their logits by it, since squashed or projected columns hide how far off a row is.

    Parameters
    ----------
    columns
        The numbers of the columns that count; all by default.
    max_overshoot
        One column counts as at most this many times its range outside, so that a single outlier
        does not erase what the others say.

    Attributes
    ----------
    low_, high_ : ndarray of shape (k,)
    units_ : ndarray of shape (k,)
        The length in each column that counts as 1. A row that lies half a range outside in every
        column has d = 1.
    """

    _stored = ("low_", "high_", "units_")

    def __init__(self, columns: Array | None = None, max_overshoot: float = 3) -> None:
        self.columns = columns
        self.max_overshoot = max_overshoot

    def fit(self, X: Matrix) -> Self:
        ends = (dense(end).reshape(1, -1) for end in (X.min(axis=0), X.max(axis=0)))
        self.low_, self.high_ = (self._chosen(end)[0].astype(float) for end in ends)
        ranges = self.high_ - self.low_
        self.units_ = np.where(ranges > 0, ranges * len(ranges) ** 0.5 / 2, np.inf)
        return self

    def __call__(self, X: Matrix) -> Array:
        """One value a row: 1 inside the box, falling toward 0 outside."""
        middle, half = (self.high_ + self.low_) / 2, (self.high_ - self.low_) / 2
        caps = self.max_overshoot * np.where(half > 0, 2 * half, 1)

        def overshoot(values: Array, columns: Array | slice = slice(None)) -> Array:
            outside = np.abs(values - middle[columns])
            outside -= half[columns]
            return outside.clip(0, caps[columns], out=outside) / self.units_[columns]

        if not sp.issparse(X):
            squares = map_blocks(
                lambda rows: squared_norms(overshoot(self._chosen(rows))), X, width=4 * len(middle)
            )
            return 1 / (1 + squares)
        # All zeros of a column lie equally far out, so only the stored entries need work.
        X, at_zero = sp.csr_array(self._chosen(X), copy=True), overshoot(0 * middle) ** 2
        X.sum_duplicates()
        X.data = overshoot(X.data, X.indices) ** 2 - at_zero[X.indices]
        return 1 / (1 + (at_zero.sum() + X.sum(axis=1)).clip(0))

    def _chosen(self, X: Matrix) -> Matrix:
        return X if self.columns is None else X[:, self.columns]


def _has_far_values(ordered: Array) -> Array:
    """A quick test that spares most columns the search for limits."""
    tail = int(MAX_REPEATED_SHARE * ordered.shape[1])
    found = np.logical_or(*_looks_like_sentinel(ordered[:, [0, -1]].T))
    for side in (ordered, ordered[:, ::-1]):
        outer = side[:, -tail - 2 :]
        spread = np.abs(outer[:, :-1] - side[:, [tail]])
        found |= ((np.abs(np.diff(outer)) > OUTLIER_GAP * spread) & (spread > 0)).any(axis=1)
    return found


def _around(plain: Array, n_rows: int) -> _Limits:
    if len(plain) < 2 or (least := float(plain[0])) == (most := float(plain[-1])):
        return _Limits()
    if n_rows < MIN_INLIERS:  # so few show neither the range nor that it ends at zero
        spread = OUTLIER_GAP_OF_FEW * (most - least)
        return _Limits(least - spread, most + spread)
    spread = SENTINEL_GAP * (most - least)
    return _Limits(max(least - spread, -1) if least >= 0 else least - spread, most + spread)


def _looks_like_sentinel(values: Array) -> Array:
    sizes = np.abs(values.astype(np.float64)).clip(1, _HUGE).astype(np.float32)
    return (_SENTINELS[_SENTINELS.searchsorted(sizes)] == sizes) | (values == -9)


def _inliers(levels: Array, counts: Array) -> slice:
    """The ascending `levels` without the outliers at either end."""
    n_high, n_low = _n_high_outliers(levels, counts), _n_high_outliers(-levels[::-1], counts[::-1])
    return slice(n_low, len(levels) - n_high)


def _n_high_outliers(levels: Array, counts: Array) -> int:
    """How many of the highest levels a wide gap parts from the others."""
    if len(levels) < 3:
        return 0
    below = np.cumsum(counts)[:-1]
    n = counts.sum()
    # The lowest values may be outliers too, so the others' range is measured from further in.
    spread = levels[:-1] - levels[np.searchsorted(below, MAX_REPEATED_SHARE * n, side="right")]
    is_few = n - below <= max(MAX_OUTLIER_SHARE * n, 1)
    is_repeated = counts[1:] + max(MAX_OUTLIER_SHARE * n, 1) >= n - below
    is_repeated &= n - below <= MAX_REPEATED_SHARE * n
    gap = np.where(np.arange(len(below)) >= 10, OUTLIER_GAP, OUTLIER_GAP_OF_FEW)
    inliers = below - np.maximum.accumulate(counts)[:-1]
    has_enough_inliers = inliers >= np.maximum(MIN_INLIERS, n - below)
    is_cut = (
        (np.diff(levels) > gap * spread)
        & (spread > 0)
        & (is_few | is_repeated)
        & has_enough_inliers
    )
    return int(len(below) - is_cut.argmax()) if is_cut.any() else 0
