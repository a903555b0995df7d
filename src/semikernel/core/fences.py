"""Values that are no measurements: stand-ins for gaps, such as -999, and wild ones."""

from typing import NamedTuple

import numpy as np

from semikernel.core.storable import Storable
from semikernel.core.types import Array

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_SURVEY_CODES = [997, 998, 9997, 9998, 777, 888, 7777, 8888]
_INSTRUMENT_CODES = [99.9, 999.9, 9999.9, 999.99, 9999.99, 999.25]
_TYPE_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1]
_HUGE = 1e20
#: What people and instruments write for "no value", with either sign. So is anything larger.
_STAND_INS = np.sort(
    np.array([*_NINES, *_SURVEY_CODES, *_INSTRUMENT_CODES, *_TYPE_LIMITS, _HUGE], np.float32)
)
#: A stand-in lies this many ranges beyond the other values. A capped 99999 among incomes does not.
STAND_IN_GAP = 4
#: Wild values lie this many ranges beyond the others, or more where those take few values.
WILD_GAP, WILD_GAP_OF_FEW = 3, 20
#: More rows than this share are a group of their own, unless they all hold one value.
MAX_WILD_SHARE, MAX_REPEATED_SHARE = 0.02, 0.25
#: So many values must differ from the most frequent one before any can be called wild.
MIN_WITNESSES = 8
#: Up to so many wild values at one end of a column are taken for slips.
MAX_SLIPS = 2


class Fence(NamedTuple):
    """Stand-ins outside `floor` and `ceiling` are gaps. Values stay between `low` and `high`."""

    floor: float = -np.inf
    ceiling: float = np.inf
    low: float = -np.inf
    high: float = np.inf


def find_fence(values: Array) -> Fence:
    """The fence of a column without gaps. `low` and `high` are finite only beside wild values."""
    levels, counts = np.unique(values, return_counts=True)
    levels = levels.astype(np.float64)
    is_plain = ~_looks_like_stand_in(levels)
    plain = levels[is_plain][_tame(levels[is_plain], counts[is_plain])]
    fence = _around(plain, counts[is_plain].sum())
    is_real = ~is_stand_in(levels, fence.floor, fence.ceiling)
    levels, counts = levels[is_real], counts[is_real]
    least, most = levels[_tame(levels, counts)][[0, -1]]

    def margin(is_wild: Array) -> float:
        """A few slips go to the edge. Several wild rows may be a rare class, and stay apart."""
        n_wild = counts[is_wild].sum()
        return (most - least) * (1 if n_wild > MAX_SLIPS else 0.05) if n_wild else np.inf

    return fence._replace(low=least - margin(levels < least), high=most + margin(levels > most))


def stand_in_limits(ordered: Array) -> tuple[float, float]:
    """The `floor` and `ceiling` of a sorted column."""
    is_suspect = len(ordered) > 2 and has_far_values(ordered[None])[0]
    return (find_fence(ordered) if is_suspect else _around(ordered, len(ordered)))[:2]


def is_stand_in(values: Array, floor: Array | float, ceiling: Array | float) -> Array:
    found = (values < floor) | (values > ceiling)
    if found.any():
        found[found] = _looks_like_stand_in(values[found])
    return found


class Fences(Storable, tag="core.Fences"):
    """Turns stand-ins into their column's `fill`, and draws wild values in. Units are kept."""

    def __init__(self, columns: Array, limits: Array, fill: Array) -> None:
        self.columns = columns
        self.limits = limits
        self.fill = fill

    def __call__(self, X: Array) -> Array:
        """X with floats of its own, which are changed in place."""
        floor, ceiling, low, high = self.limits.T
        values = X[:, self.columns]
        values = np.where(is_stand_in(values, floor, ceiling), self.fill, values)
        X[:, self.columns] = values.clip(low, high)
        return X

    def bounded(self, X: Array) -> Array:
        """A copy in which nothing lies beyond the fences, for extremes that may be stand-ins."""
        X = X.astype(np.float64)
        floor, ceiling, low, high = self.limits.T
        X[:, self.columns] = X[:, self.columns].clip(
            np.maximum(floor, low), np.minimum(ceiling, high)
        )
        return X

    def among(self, kept: Array) -> "Fences":
        """The fences for X[:, kept], where `kept` ascends."""
        found = np.isin(self.columns, kept)
        columns = np.searchsorted(kept, self.columns[found])
        return Fences(columns, self.limits[found], self.fill[found])


def find_fences(ordered: Array) -> Fences | None:
    """Fences for the columns that need any. Each row of `ordered` is a column, sorted."""
    found = {}
    for column in np.flatnonzero(has_far_values(ordered)):
        values = ordered[column]
        fence = find_fence(values)
        is_gap = is_stand_in(values, fence.floor, fence.ceiling)
        if is_gap.any() or np.isfinite([fence.low, fence.high]).any():
            found[column] = [*fence, np.median(values[~is_gap])]
    table = np.array(list(found.values()))
    return Fences(np.array(list(found)), table[:, :4].copy(), table[:, 4].copy()) if found else None


def has_far_values(ordered: Array) -> Array:
    """A quick test that spares most columns the search for a fence."""
    tail = int(MAX_REPEATED_SHARE * ordered.shape[1])
    found = np.logical_or(*_looks_like_stand_in(ordered[:, [0, -1]].T))
    for side in (ordered, ordered[:, ::-1]):
        outer = side[:, -tail - 2 :]
        reach = np.abs(outer[:, :-1] - side[:, [tail]])
        found |= ((np.abs(np.diff(outer)) > WILD_GAP * reach) & (reach > 0)).any(axis=1)
    return found


def _around(plain: Array, n_rows: int) -> Fence:
    if len(plain) < 2 or (least := float(plain[0])) == (most := float(plain[-1])):
        return Fence()
    if n_rows < MIN_WITNESSES:  # so few show neither the range nor that it ends at zero
        reach = WILD_GAP_OF_FEW * (most - least)
        return Fence(least - reach, most + reach)
    reach = STAND_IN_GAP * (most - least)
    return Fence(max(least - reach, -1) if least >= 0 else least - reach, most + reach)


def _looks_like_stand_in(values: Array) -> Array:
    sizes = np.abs(values.astype(np.float64)).clip(1, _HUGE).astype(np.float32)
    return (_STAND_INS[_STAND_INS.searchsorted(sizes)] == sizes) | (values == -9)


def _tame(levels: Array, counts: Array) -> slice:
    """The ascending `levels` without the wild ones at either end."""
    n_high, n_low = _n_wild(levels, counts), _n_wild(-levels[::-1], counts[::-1])
    return slice(n_low, len(levels) - n_high)


def _n_wild(levels: Array, counts: Array) -> int:
    """How many of the highest levels a wide gap parts from the others."""
    if len(levels) < 3:
        return 0
    below = np.cumsum(counts)[:-1]
    n = counts.sum()
    # The lowest values may be wild too, so the others' range is measured from further in.
    reach = levels[:-1] - levels[np.searchsorted(below, MAX_REPEATED_SHARE * n, side="right")]
    is_few = n - below <= max(MAX_WILD_SHARE * n, 1)
    is_repeated = counts[1:] + max(MAX_WILD_SHARE * n, 1) >= n - below
    is_repeated &= n - below <= MAX_REPEATED_SHARE * n
    gap = np.where(np.arange(len(below)) >= 10, WILD_GAP, WILD_GAP_OF_FEW)
    witnesses = below - np.maximum.accumulate(counts)[:-1]
    has_witnesses = witnesses >= np.maximum(MIN_WITNESSES, n - below)
    is_cut = (np.diff(levels) > gap * reach) & (reach > 0) & (is_few | is_repeated) & has_witnesses
    return int(len(below) - is_cut.argmax()) if is_cut.any() else 0
