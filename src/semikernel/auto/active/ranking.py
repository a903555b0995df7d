"""Scores that put the rows of one class first, from as little as one known member.

Most rows are not of a rare class, so unlabeled rows can stand in for the other classes. Four
learners that err in different ways are set against them: trees with the best splits, which pick
out the one column that matters; trees with random splits; kernel ridge regression; and naive
Bayes, which adds up weak signs and does best when hardly a row is labeled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri
from sklearn import config_context
from sklearn.utils.extmath import randomized_svd

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import total_variance
from semikernel.core.linalg import solve_regularized, whitening
from semikernel.core.rows import sample_rows
from semikernel.core.scaling import ColumnSummary, sparse_counts
from semikernel.core.types import Array, Matrix
from semikernel.encoding import ColumnGroup

N_FOLDS = 5
#: Trees of each kind in a fold.
N_TREES = 16
#: Unlabeled rows that set the scales, and that the members are set against.
BACKGROUND_ROWS = 2500
#: Labeled rows that a learner sees, of the class and of the others.
MAX_LABELED = 1000
#: Wider sparse rows are reduced to `N_COMPONENTS`, as all wide rows are for the kernel.
MAX_SPARSE_COLUMNS, N_COMPONENTS = 1000, 100
#: Columns that a tree tries at a split.
MAX_TRIED = 50
N_LANDMARKS = 250
#: A tree sees as many unlabeled rows as members, as in Mordelet and Vert's bagging, or this many.
MIN_BACKGROUND = 30
#: In the ridge regression, the unlabeled rows together weigh as much as `MIN_BACKGROUND` labeled
#: ones. This is its ridge, as a share of the features' total variance.
RIDGE = 0.003

#: Of rows beyond memory, so many first ones are listed.
MAX_LISTED = 100_000

#: Maps prepared rows to scores, a column a fold.
Scorer = Callable[[Array], Array]


@dataclass(frozen=True)
class Ranking:
    """The first `rows` of `n_rows` unlabeled ones, by falling `scores`.

    `depths` tells how many of all outscore each labeled row, in the fold that did not see it.
    """

    rows: Array
    scores: Array
    n_rows: int
    depths: Array

    @classmethod
    def of(cls, rows: Array, scores: Array, labeled: Array, folds: Array) -> Self:
        """`scores` and `labeled` have a column a fold, and `folds` has each labeled row's own."""
        depths = np.zeros(len(folds))
        for fold in np.unique(folds):
            ranking, own = np.sort(-scores[:, fold]), -labeled[folds == fold, fold]
            ends = [np.searchsorted(ranking, own, side) for side in ("left", "right")]
            depths[folds == fold] = np.mean(ends, axis=0)
        means = scores.mean(axis=1)
        order = np.argsort(-means, kind="stable")
        return cls(rows[order], means[order], len(rows), depths)

    def merged(self, later: Self) -> Self:
        rows, scores = np.append(self.rows, later.rows), np.append(self.scores, later.scores)
        first = np.argsort(-scores, kind="stable")[:MAX_LISTED]
        n_rows, depths = self.n_rows + later.n_rows, self.depths + later.depths
        return type(self)(rows[first], scores[first], n_rows, depths)


@dataclass(frozen=True)
class _Training:
    """Prepared rows, labeled and unlabeled. `is_seen` has a mask of the labeled ones a fold."""

    known: Array
    is_member: Array
    is_seen: Array
    background: Array
    random: np.random.Generator


def class_scores(
    X: Matrix, groups: Sequence[ColumnGroup] | None, members: Array, others: Array, seed: int
) -> tuple[Array, Array]:
    """The scores of `class_scorer` for the rows X themselves, and its folds."""
    score, folds = class_scorer(X, groups, members, others, seed)
    return score(X), folds


def class_scorer(
    X: Matrix, groups: Sequence[ColumnGroup] | None, members: Array, others: Array, seed: int
) -> tuple[Callable[[Matrix], Array], Array]:
    """What gives any rows `N_FOLDS` scores; and for each of X, the fold that missed its label.

    `members` and `others` number the rows known to be of the class, and known not to be. The
    fold is -1 for unlabeled rows, and for a lone member, which no fold can do without.
    """
    random = np.random.default_rng(seed)
    members, others = random.permutation(members), random.permutation(others)
    folds = np.full(X.shape[0], -1)
    folds[np.concatenate([members, others])] = np.arange(len(members) + len(others)) % N_FOLDS
    unlabeled = np.flatnonzero(folds < 0)
    if len(members) == 1:
        folds[members] = -1
    background = X[random.permutation(sample_rows(unlabeled, BACKGROUND_ROWS, seed))]
    members, others = members[:MAX_LABELED], others[:MAX_LABELED]
    labeled = np.concatenate([members, others])
    prepare = _preparation(sample_rows(X, BACKGROUND_ROWS, seed), groups)
    known, background = prepare(X[labeled]), prepare(background)
    is_member = np.arange(len(labeled)) < len(members)
    is_seen = folds[labeled] != np.arange(N_FOLDS)[:, None]
    training = _Training(known, is_member, is_seen, background, random)
    scorers = [
        learner(training) for learner in (_best_trees, _random_trees, _kernel_ridge, _naive_bayes)
    ]
    spreads = [scorer(background).std(axis=0).mean() or 1 for scorer in scorers]

    def score(rows: Matrix) -> Array:
        rows = prepare(rows)
        return np.tensordot(np.reciprocal(spreads, dtype=float), [s(rows) for s in scorers], 1)

    return partial(map_blocks, score, width=known.shape[1] + N_LANDMARKS), folds


def _preparation(X: Matrix, groups: Sequence[ColumnGroup] | None) -> Callable[[Matrix], Array]:
    """The map to dense rows of single precision, whose columns are comparable."""
    columns = np.arange(X.shape[1])
    if sp.issparse(X) and len(columns) > MAX_SPARSE_COLUMNS:
        from sklearn.preprocessing import normalize

        counts = sparse_counts(X, columns)
        axes = _axes(normalize(counts(X)))
        return lambda rows: np.ascontiguousarray(normalize(counts(rows)) @ axes, np.float32)
    is_indicator = np.zeros(len(columns), bool)
    for group in groups or ():
        is_indicator[group.start : group.stop] = group.kind != "numbers"
    scale = ColumnSummary(X, columns, is_indicator).standardized()
    return lambda rows: np.ascontiguousarray(scale(rows), np.float32)


def _axes(X: Matrix) -> Array:
    return randomized_svd(X, N_COMPONENTS, n_iter=2, random_state=0)[2].T


def _best_trees(data: _Training) -> Scorer:
    from sklearn.tree import DecisionTreeClassifier

    return _bagged(data, DecisionTreeClassifier)


def _random_trees(data: _Training) -> Scorer:
    from sklearn.tree import ExtraTreeClassifier

    return _bagged(data, ExtraTreeClassifier)


def _bagged(data: _Training, kind: type) -> Scorer:
    """Trees that each set the members against another few unlabeled rows, in equal weight."""
    known, is_member, background, random = data.known, data.is_member, data.background, data.random
    state = np.random.RandomState(random.integers(2**31))

    n_tried = min(known.shape[1] // 2 + 1, MAX_TRIED)

    def grow(seen: Array) -> Any:
        drawn = random.integers(len(background), size=max(is_member[seen].sum(), MIN_BACKGROUND))
        y = np.concatenate([is_member[seen], np.zeros(len(drawn), bool)])
        rows, weights = np.vstack([known[seen], background[drawn]]), 1 / np.bincount(y)[1 * y]
        tree = kind(max_features=n_tried, random_state=state)
        return tree.fit(rows, y, sample_weight=weights, check_input=False)

    with config_context(skip_parameter_validation=True):
        forests = [[grow(seen) for _ in range(N_TREES)] for seen in data.is_seen]
    return lambda rows: np.column_stack(
        [sum(t.predict_proba(rows, check_input=False)[:, 1] for t in trees) for trees in forests]
    )


def _kernel_ridge(data: _Training) -> Scorer:
    """Least squares on Nyström features: 1 for members, 0 for other and unlabeled rows."""
    from sklearn.metrics.pairwise import rbf_kernel

    known, is_member, background = data.known, data.is_member, data.background
    center = background.mean(axis=0)
    is_wide = known.shape[1] > 2 * N_COMPONENTS
    axes = _axes(background - center) if is_wide else np.eye(known.shape[1], dtype=np.float32)
    landmarks = (background[:N_LANDMARKS] - center) @ axes
    gamma = 0.5 / (total_variance(landmarks) or 1)

    def similarities(rows: Array) -> Array:
        return rbf_kernel((rows - center) @ axes, landmarks, gamma)

    basis = whitening(rbf_kernel(landmarks.astype(float), gamma=gamma), cutoff=1e-6)
    around = similarities(background) @ basis
    mean = around.mean(axis=0)
    around, features = around - mean, similarities(known) @ basis - mean
    covariance = around.T @ around / len(around)
    weights = basis @ np.column_stack(
        [
            solve_regularized(
                covariance + features[seen].T @ features[seen] / MIN_BACKGROUND,
                features[seen & is_member].mean(axis=0),
                RIDGE * (covariance.trace() or 1),
            )
            for seen in data.is_seen
        ]
    )
    return lambda rows: similarities(rows) @ weights


def _naive_bayes(data: _Training) -> Scorer:
    """A sum over columns of normal scores and of their sizes, by how far members differ."""
    ordered = np.sort(data.background.T)
    is_graded = np.count_nonzero(np.diff(ordered), axis=1) >= 5

    def features(rows: Array, columns: Array) -> Array:
        ranks = np.empty((len(columns), len(rows)))
        for rank, j in zip(ranks, columns, strict=True):
            rank[:] = sum(ordered[j].searchsorted(rows[:, j], side) for side in ("left", "right"))
        scores = ndtri((ranks.T + 1) / (2 * ordered.shape[1] + 2))
        return np.stack([scores, np.abs(scores) * is_graded[columns]], axis=2)

    columns = np.arange(len(ordered))
    members = features(data.known[data.is_member], columns)
    usual = features(data.background[:500], columns)
    spreads = usual.std(axis=0).clip(0.5)  # a rare level must not outweigh all others
    members = (members - usual.mean(axis=0)) / spreads
    weights = np.stack([members[seen[data.is_member]].mean(0) for seen in data.is_seen], axis=2)
    weights *= ([1, 0.5] / spreads)[:, :, None]
    columns = np.argsort(-np.abs(weights).sum(axis=(1, 2)))[:N_COMPONENTS]
    return lambda rows: np.tensordot(features(rows, columns), weights[columns])
