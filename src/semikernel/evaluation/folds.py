"""Folds in which a held-out row is no closer to the other labels than an unlabeled row is."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_random_state

from semikernel.core.rows import distinct_rows, sample_rows
from semikernel.core.types import Array, Matrix, Seed
from semikernel.graph.neighbors import NeighborIndex
from semikernel.model_selection.folds import NO_FOLD, LabeledKFold
from semikernel.targets import Target

#: A near-duplicate is nearer than this share of the way to the `N_NEIGHBORS`-th labeled neighbor.
DUPLICATE_DISTANCE, N_NEIGHBORS = 0.2, 20
#: Rows of each kind on which distances are compared, at most and at least.
N_PROBES, MIN_PROBES = 500, 10

Kind_co = TypeVar("Kind_co", bound=Target, covariant=True)


@dataclass(frozen=True)
class FoldedSample(Generic[Kind_co]):
    """The labeled rows and a sample of the others. Most arrays have an entry for each of them."""

    #: The rows as numbers that suit a distance, or None if only the estimator can read them.
    features: Matrix | None
    #: Their numbers in the original X, which has `n_rows` rows.
    rows: Array
    n_rows: int
    target: Kind_co
    codes: Array
    origins: Array
    #: `NO_FOLD` for a row that is never held out: it has no label, or its stratum has no other.
    folds: Array
    #: Labeled rows that are no independent tests of a model have the same number here.
    units: Array

    @property
    def is_labeled(self) -> Array:
        return self.target.is_labeled(self.codes)

    @property
    def is_tested(self) -> Array:
        return self.folds != NO_FOLD

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def training(self, fold: int) -> Array:
        """The mask of the labels that a fit for this fold may see."""
        return self.is_labeled & (self.folds != fold)


def assign_folds(
    features: Matrix | None, target: Target, codes: Array, groups: Array | None, random_state: Seed
) -> tuple[Array, Array]:
    """The `folds` and `units` of a `FoldedSample`."""
    is_labeled = target.is_labeled(codes)
    strata = target.strata(codes[is_labeled])
    ties = []
    if features is not None:
        ties.append(_near_duplicates(features, is_labeled, strata, random_state))
    if groups is not None:
        ties.append(pd.factorize(groups[is_labeled])[0])  # a row without a group gets -1
    folds, units = np.full((2, len(codes)), NO_FOLD)
    units[is_labeled] = _tied_units(ties, len(strata))
    folds[is_labeled] = folds_of_units(strata, units[is_labeled], random_state)
    return folds, units


def folds_of_units(strata: Array, units: Array, random_state: Seed) -> Array:
    """A fold for each labeled row, stratum by stratum. Rows of one unit share a fold."""
    of_units = _rarest(strata, units)
    n_folds = min(_n_testable(of_units), _usual_folds(_n_testable(strata)))
    folds = np.full(len(of_units), NO_FOLD)
    if n_folds:
        folds = LabeledKFold(n_folds, unlabeled=None, random_state=random_state).assign(of_units)
    # Every refit must see every stratum, also one that only came along in the units of others.
    by_stratum = pd.DataFrame({"fold": folds[units], "unit": units}).groupby(strata)
    folds[by_stratum["unit"].first()[by_stratum["fold"].nunique() == 1]] = NO_FOLD
    # That may have emptied a fold, so the others are numbered anew.
    is_tested = folds != NO_FOLD
    folds[is_tested] = np.unique(folds[is_tested], return_inverse=True)[1]
    return folds[units]


def _rarest(strata: Array, units: Array) -> Array:
    """For each unit, the rarest stratum among its rows."""
    rarest_first = np.argsort(np.bincount(strata)[strata], kind="stable")
    return strata[rarest_first][np.unique(units[rarest_first], return_index=True)[1]]


def _n_testable(strata: Array) -> int:
    sizes = np.bincount(strata)
    return int(sizes[sizes > 1].sum())


def _usual_folds(n_labels: int) -> int:
    """The more labels there are, the more a refit costs and the less it misses those held out."""
    return 5 if n_labels <= 1_000 else 3 if n_labels <= 5_000 else 2


def _tied_units(ties: list[Array], n: int) -> Array:
    """A number for each of `n` rows, shared by those that share one other than -1 in any tie."""
    edges = sp.eye_array(n)
    for tie in ties:
        rows = np.flatnonzero(tie >= 0)
        _, first, inverse = np.unique(tie[rows], return_index=True, return_inverse=True)
        edges = edges + _edges(rows, rows[first][inverse], n)
    return connected_components(edges, directed=False)[1]


def _near_duplicates(features: Matrix, is_labeled: Array, strata: Array, seed: Seed) -> Array:
    """For each labeled row, the number of its set of equal or nearly equal rows, or -1.

    Where unlabeled rows have labeled duplicates as well, one is a fair help and no leak. So the
    sets are tied only to the extent that labeled rows have duplicates more often than the others.
    """
    first, copy_of = distinct_rows(labeled := features[is_labeled])
    index = NeighborIndex().fit(labeled[first])
    probes = sample_rows(copy_of, N_PROBES)
    has_copy = np.bincount(copy_of)[probes] > 1
    has_near = _near(index, index.points_[probes], 1)[0].any(axis=1)
    rate, fair_rate, noise = np.mean(has_copy | has_near), 0.0, 0.0
    if len(others := sample_rows(np.flatnonzero(~is_labeled), N_PROBES)) >= MIN_PROBES:
        fair_rate = _near(index, features[others], 0)[0].any(axis=1).mean()
        # Duplicates come in pairs, so the labeled rows count half.
        noise = np.sqrt(fair_rate * (1 - fair_rate) * (2 / len(probes) + 1 / len(others)))
    if rate <= fair_rate + 2 * noise:
        return np.full(len(copy_of), -1)
    is_near, neighbors = _near(index, index.points_, 1)
    edges = _edges(is_near.nonzero()[0], neighbors[is_near], len(first))
    n_sets, sets = connected_components(edges, directed=False)
    sets = sets[copy_of]
    # A set that is a whole class is a tight cluster. Only its exact copies are duplicates.
    is_whole = pd.Series(sets).groupby(strata).transform("nunique").to_numpy() == 1
    sets = np.where(is_whole, n_sets + copy_of, sets)
    is_fair = check_random_state(seed).random(sets.max() + 1) < fair_rate / rate
    return np.where(is_fair[sets], -1, sets)


def _near(index: NeighborIndex, rows: Matrix, n_own: int) -> tuple[Array, Array]:
    """Which of the rows' neighbors are duplicates, and all of them but the first `n_own`."""
    k = min(N_NEIGHBORS, index.points_.shape[0] // 2 + 1)
    squared, neighbors = (found[:, n_own:] for found in index.query(rows, k + n_own))
    return squared <= DUPLICATE_DISTANCE**2 * squared[:, -1:], neighbors


def _edges(starts: Array, ends: Array, n: int) -> sp.csr_array:
    return sp.csr_array((np.ones(len(starts)), (starts, ends)), shape=(n, n))
