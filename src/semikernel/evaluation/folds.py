"""Folds in which a held-out row is no closer to the other labels than an unlabeled row is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_random_state

from semikernel.core.labels import UNLABELED
from semikernel.core.rows import distinct_rows, sample_rows
from semikernel.core.types import Array, Matrix, Seed
from semikernel.graph.neighbors import NeighborIndex
from semikernel.model_selection.folds import NO_FOLD, LabeledKFold

#: A near-duplicate is nearer than this share of the way to the `N_NEIGHBORS`-th labeled neighbor.
DUPLICATE_DISTANCE, N_NEIGHBORS = 0.2, 20
#: Rows of each kind on which distances are compared, at most and at least.
N_PROBES, MIN_PROBES = 500, 10


@dataclass(frozen=True)
class FoldedSample:
    """The labeled rows and a sample of the others. Most arrays have an entry for each of them."""

    #: The rows as numbers that suit a distance, or None if only the estimator can read them.
    features: Matrix | None
    #: Their numbers in the original X, which has `n_rows` rows.
    rows: Array
    n_rows: int
    codes: Array
    classes: Array
    origins: Array
    #: `NO_FOLD` for a row that is never held out: it has no label, or its class has no other.
    folds: Array
    #: Labeled rows that are no independent tests of a model have the same number here.
    units: Array

    @property
    def is_labeled(self) -> Array:
        return self.codes != UNLABELED

    @property
    def is_tested(self) -> Array:
        return self.folds != NO_FOLD

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def label_counts(self) -> Array:
        return np.bincount(self.codes[self.is_labeled], minlength=len(self.classes))

    @property
    def label_shares(self) -> Array:
        return self.label_counts / self.label_counts.sum()

    def training(self, fold: int) -> Array:
        """The mask of the labels that a fit for this fold may see."""
        return self.is_labeled & (self.folds != fold)


def assign_folds(
    features: Matrix | None, codes: Array, groups: Array | None, random_state: Seed
) -> tuple[Array, Array]:
    """The `folds` and `units` of a `FoldedSample`."""
    is_labeled = codes != UNLABELED
    folds, units = np.full((2, len(codes)), NO_FOLD)
    units[is_labeled] = _tied_units(features, codes, groups, random_state)
    folds[is_labeled] = folds_of_units(codes[is_labeled], units[is_labeled], random_state)
    return folds, units


def folds_of_units(codes: Array, units: Array, random_state: Seed) -> Array:
    """A fold for each labeled row, class by class. Rows of one unit share a fold."""
    strata = _strata(codes, units)
    n_folds = min(_n_testable(strata), _usual_folds(_n_testable(codes)))
    folds = np.full(len(strata), NO_FOLD)
    if n_folds:
        folds = LabeledKFold(n_folds, unlabeled=UNLABELED, random_state=random_state).assign(strata)
    # Every refit must see every class, also one that only came along in the units of others.
    by_class = pd.DataFrame({"fold": folds[units], "unit": units}).groupby(codes)
    folds[by_class["unit"].first()[by_class["fold"].nunique() == 1]] = NO_FOLD
    # That may have emptied a fold, so the others are numbered anew.
    is_tested = folds != NO_FOLD
    folds[is_tested] = np.unique(folds[is_tested], return_inverse=True)[1]
    return folds[units]


def _strata(codes: Array, units: Array) -> Array:
    """For each unit, the rarest class among its rows."""
    rarest_first = np.argsort(np.bincount(codes)[codes], kind="stable")
    return codes[rarest_first][np.unique(units[rarest_first], return_index=True)[1]]


def _n_testable(strata: Array) -> int:
    sizes = np.bincount(strata)
    return int(sizes[sizes > 1].sum())


def _usual_folds(n_labels: int) -> int:
    """The more labels there are, the more a refit costs and the less it misses those held out."""
    return 5 if n_labels <= 1_000 else 3 if n_labels <= 5_000 else 2


def _tied_units(features: Matrix | None, codes: Array, groups: Array | None, seed: Seed) -> Array:
    """A number for each labeled row, shared by near-duplicates and by the rows of a group."""
    labeled = np.flatnonzero(codes != UNLABELED)
    ties = [] if features is None else [_near_duplicates(features, codes, seed)]
    if groups is not None:
        ties.append(pd.factorize(groups[labeled])[0])  # a row without a group gets -1
    n = len(labeled)
    edges = sp.eye_array(n)
    for tie in ties:
        rows = np.flatnonzero(tie >= 0)
        _, first, inverse = np.unique(tie[rows], return_index=True, return_inverse=True)
        edges = edges + _edges(rows, rows[first][inverse], n)
    return connected_components(edges, directed=False)[1]


def _near_duplicates(features: Matrix, codes: Array, seed: Seed) -> Array:
    """For each labeled row, the number of its set of equal or nearly equal rows, or -1.

    Where unlabeled rows have labeled duplicates as well, one is a fair help and no leak. So the
    sets are tied only to the extent that labeled rows have duplicates more often than the others.
    """
    is_labeled = codes != UNLABELED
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
    is_whole = pd.Series(sets).groupby(codes[is_labeled]).transform("nunique").to_numpy() == 1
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
