"""Folds in which a held-out row is no closer to the other labels than an unlabeled row is."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_random_state

from semikernel.core.labels import UNLABELED
from semikernel.core.rows import distinct_rows, sample_rows
from semikernel.core.types import Array, Matrix, Seed
from semikernel.graph.neighbors import NeighborIndex
from semikernel.model_selection import LabeledKFold

#: The fold of a row that is never held out: it has no label, or its class has no other.
KEPT = -1
#: With fewer unlabeled rows than this, figures are for new rows like the labeled ones.
MIN_TARGET_ROWS = 50
#: A row's twin is nearer than this share of the way to its `N_NEIGHBORS`-th labeled neighbor.
TWIN_DISTANCE, N_NEIGHBORS = 0.2, 20
#: Rows of each kind on which distances are compared, at most and at least.
N_PROBES, MIN_PROBES = 500, 10


def deal_folds(codes: Array, units: Array, random_state: Seed) -> Array:
    """A fold for each labeled row, class by class. Rows of one unit share a fold."""
    counts = np.bincount(codes)
    n_tested = counts[counts > 1].sum()
    rarest_first = np.argsort(counts[codes], kind="stable")
    strata = codes[rarest_first][np.unique(units[rarest_first], return_index=True)[1]]
    sizes = np.bincount(strata)
    # The more labels there are, the more a refit costs and the less it misses those held out.
    n_folds = min(sizes[sizes > 1].sum(), 5 if n_tested <= 1_000 else 3 if n_tested <= 5_000 else 2)
    folds = np.full(len(strata), KEPT)
    if n_folds:
        splitter = LabeledKFold(n_folds, unlabeled=UNLABELED, random_state=random_state)
        for fold, (_, hidden) in enumerate(splitter.split(strata, strata)):
            folds[hidden] = fold
    # Every refit must see every class, also one that only came along in the units of others.
    by_class = pd.DataFrame({"fold": folds[units], "unit": units}).groupby(codes)
    folds[by_class["unit"].first()[by_class["fold"].nunique() == 1]] = KEPT
    numbers = np.unique(np.append(folds, KEPT), return_inverse=True)[1][:-1] - 1
    return numbers[units]


def tied_units(features: Matrix | None, codes: Array, groups: Array | None, seed: Seed) -> Array:
    """A number for each labeled row, which twins and the rows of one group have in common."""
    labeled = np.flatnonzero(codes != UNLABELED)
    ties = [] if features is None else [_twins(features, codes, seed)]
    if groups is not None:
        ties.append(pd.factorize(groups[labeled])[0])  # a row without a group gets -1
    n = len(labeled)
    edges = sp.eye_array(n)
    for tie in ties:
        rows = np.flatnonzero(tie >= 0)
        _, first, inverse = np.unique(tie[rows], return_index=True, return_inverse=True)
        edges = edges + _edges(rows, rows[first][inverse], n)
    return connected_components(edges, directed=False)[1]


def _twins(features: Matrix, codes: Array, seed: Seed) -> Array:
    """For each labeled row, the number of its set of equal or nearly equal rows, or -1.

    Where unlabeled rows have labeled twins as well, a twin is a fair help and no leak. So the sets
    are tied only to the extent that labeled rows have twins more often than the others do.
    """
    is_labeled = codes != UNLABELED
    first, copy_of = distinct_rows(labeled := features[is_labeled])
    index = NeighborIndex().fit(labeled[first])
    probes = sample_rows(copy_of, N_PROBES)
    has_twin = (np.bincount(copy_of)[probes] > 1) | _near(index, index.points_[probes], 1)[0].any(1)
    rate, fair_rate, noise = has_twin.mean(), 0.0, 0.0
    if len(others := sample_rows(np.flatnonzero(~is_labeled), N_PROBES)) >= MIN_PROBES:
        fair_rate = _near(index, features[others], 0)[0].any(axis=1).mean()
        # Twins come in pairs, so the labeled rows count half.
        noise = np.sqrt(fair_rate * (1 - fair_rate) * (2 / len(probes) + 1 / len(others)))
    if rate <= fair_rate + 2 * noise:
        return np.full(len(copy_of), -1)
    is_near, neighbors = _near(index, index.points_, 1)
    edges = _edges(is_near.nonzero()[0], neighbors[is_near], len(first))
    n_sets, sets = connected_components(edges, directed=False)
    sets = sets[copy_of]
    # A set that is a whole class is a tight cluster. Only its exact copies are twins.
    is_whole = pd.Series(sets).groupby(codes[is_labeled]).transform("nunique").to_numpy() == 1
    sets = np.where(is_whole, n_sets + copy_of, sets)
    is_fair = check_random_state(seed).random(sets.max() + 1) < fair_rate / rate
    return np.where(is_fair[sets], -1, sets)


def _near(index: NeighborIndex, rows: Matrix, n_own: int) -> tuple[Array, Array]:
    """Which of the rows' neighbors are twins, and those neighbors, without the first `n_own`."""
    k = min(N_NEIGHBORS, index.points_.shape[0] // 2 + 1)
    squared, neighbors = (found[:, n_own:] for found in index.query(rows, k + n_own))
    return squared <= TWIN_DISTANCE**2 * squared[:, -1:], neighbors


def _edges(starts: Array, ends: Array, n: int) -> sp.csr_array:
    return sp.csr_array((np.ones(len(starts)), (starts, ends)), shape=(n, n))
