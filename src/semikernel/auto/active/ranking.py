"""Scores that put the rows of one class first, from as little as one known member.

Most rows are not of a rare class, so unlabeled rows can stand in for the other classes. Four
learners that err in different ways are set against them: trees with the best splits, which pick
out the one column that matters; trees with random splits; kernel ridge regression; and naive
Bayes, which adds up weak signs and does best when hardly a row is labeled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from semikernel.auto.index import RowIndex
from semikernel.auto.index.views import COUNTS
from semikernel.auto.members.trees import TreeEnsemble, grow_trees
from semikernel.core.blocks import map_blocks
from semikernel.core.rows import dense, sample_rows
from semikernel.core.types import Array, Matrix
from semikernel.features.nystrom import NystromRidge
from semikernel.kernels import RBF
from semikernel.model_selection.strata import NO_FOLD, stratified_folds

N_FOLDS = 5
#: Trees of each kind in a fold.
N_TREES = 16
#: Unlabeled rows that the members are set against.
BACKGROUND_ROWS = 2500
#: Labeled rows that a learner sees, of the class and of the others.
MAX_LABELED = 1000
#: Naive Bayes reads so many columns: those in which the members differ most.
MAX_BAYES_COLUMNS = 100
#: Columns that a tree tries at a split.
MAX_TRIED = 50
N_LANDMARKS = 250
#: Twice as wide as the default for a view, whose total variance is 1.
KERNEL = RBF(gamma=0.5)
#: A tree sees as many unlabeled rows as members, as in Mordelet and Vert's bagging, or this many.
MIN_BACKGROUND = 30
#: In the ridge regression, the unlabeled rows together weigh as much as `MIN_BACKGROUND` labeled
#: ones. The jitter keeps its coefficients small enough for single precision.
RIDGE, JITTER = 0.0015, 1e-7
#: Of rows beyond memory, so many first ones are listed.
MAX_LISTED = 100_000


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


class _Prepared(NamedTuple):
    """Rows as comparable columns, and as coordinates between which distances mean something."""

    columns: Array
    coordinates: Array


#: Maps prepared rows to scores, a column a fold.
FoldScorer = Callable[[_Prepared], Array]


@dataclass(frozen=True)
class _Training:
    """Prepared rows, labeled and unlabeled. `is_seen` has a mask of the labeled ones a fold."""

    known: _Prepared
    is_member: Array
    is_seen: Array
    background: _Prepared
    random: np.random.Generator


def class_scorer(
    index: RowIndex, is_member: Array, is_labeled: Array, seed: int
) -> tuple[Callable[[Matrix], Array], Array]:
    """A function that gives encoded rows `N_FOLDS` scores, and the fold of each row of the index.

    The labeled rows that are no members are known not to be of the class. A row's fold is the one
    that missed its label. It is `NO_FOLD` for unlabeled rows, and for a lone member, which no fold
    can do without.
    """
    random = np.random.default_rng(seed)
    members = random.permutation(np.flatnonzero(is_member))
    others = random.permutation(np.flatnonzero(is_labeled & ~is_member))
    folds = np.full(len(index), NO_FOLD)
    strata = np.repeat([0, 1], [len(members), len(others)])
    folds[np.concatenate([members, others])] = stratified_folds(strata, N_FOLDS)
    unlabeled = sample_rows(np.flatnonzero(folds == NO_FOLD), BACKGROUND_ROWS, seed)
    if len(members) == 1:
        folds[members] = NO_FOLD

    members, others = members[:MAX_LABELED], others[:MAX_LABELED]
    labeled = np.concatenate([members, others])
    training = _Training(
        known=_prepare(index, index.matrix[labeled]),
        is_member=np.arange(len(labeled)) < len(members),
        is_seen=folds[labeled] != np.arange(N_FOLDS)[:, None],
        background=_prepare(index, index.matrix[random.permutation(unlabeled)]),
        random=random,
    )
    learners = _best_trees, _random_trees, _kernel_ridge, _naive_bayes
    scorers = [learner(training) for learner in learners]
    weights = [1 / (scorer(training.background).std(axis=0).mean() or 1) for scorer in scorers]

    def score(rows: Matrix) -> Array:
        prepared = _prepare(index, rows)
        return np.tensordot(weights, [scorer(prepared) for scorer in scorers], 1)

    width = training.known.columns.shape[1] + N_LANDMARKS
    return partial(map_blocks, score, width=width), folds


def _prepare(index: RowIndex, rows: Matrix) -> _Prepared:
    """Numbers and categories are standardized, and wide counts give way to their components."""
    columns = [index.standardized(rows)] if index.standardized else []
    columns += [rows[:, g.start : g.stop] for g in index.groups if g.kind in ("text", "vector")]
    coordinates = index.main_view(rows)
    if index.wide_counts:
        columns.append(coordinates if index.main_name == COUNTS else index.views[COUNTS](rows))
    joined = np.hstack([dense(part) for part in columns])
    return _Prepared(np.ascontiguousarray(joined, np.float32), coordinates)


def _best_trees(data: _Training) -> FoldScorer:
    return _bagged_trees(data, has_random_splits=False)


def _random_trees(data: _Training) -> FoldScorer:
    return _bagged_trees(data, has_random_splits=True)


def _bagged_trees(data: _Training, has_random_splits: bool) -> FoldScorer:
    """Trees that each set the members against another few unlabeled rows, in equal weight."""
    known, background = data.known.columns, data.background.columns
    width = known.shape[1]

    def sample(seen: Array) -> tuple[Array, Array, Array]:
        n_drawn = max(data.is_member[seen].sum(), MIN_BACKGROUND)
        drawn = background[data.random.integers(len(background), size=n_drawn)]
        y = np.concatenate([data.is_member[seen], np.zeros(n_drawn, int)])
        return np.vstack([known[seen], drawn]), y, 1 / np.bincount(y)[y]

    trees = grow_trees(
        (sample(seen) for seen in data.is_seen for _ in range(N_TREES)),
        has_random_splits,
        max_features=min(width // 2 + 1, MAX_TRIED),
        random_state=np.random.RandomState(data.random.integers(2**31)),
    )
    ensemble = TreeEnsemble().keep(trees, np.arange(width), np.arange(2), n_classes=2)
    votes = ensemble.votes_.toarray()[:, 1]
    return lambda rows: (
        votes[ensemble.leaves(rows.columns)].reshape(-1, N_FOLDS, N_TREES).sum(axis=2)
    )


def _kernel_ridge(data: _Training) -> FoldScorer:
    """Least squares for scores that are high on members, and level on other and unlabeled rows."""
    landmarks = KERNEL.embed(data.background.coordinates[:N_LANDMARKS])

    def basis(rows: _Prepared) -> Array:
        return KERNEL.block(KERNEL.embed(rows.coordinates), landmarks, np.float32)

    background = basis(data.background)
    mean = background.mean(axis=0, dtype=np.float64)
    known = basis(data.known) - mean
    shared = NystromRidge(KERNEL, landmarks, RIDGE, JITTER)
    shared = shared.with_rows(background - mean, weight=1 / len(background))

    def coefficients(seen: Array) -> Array:
        regression = shared.with_rows(known[seen], weight=1 / MIN_BACKGROUND)
        return regression.solve(known[seen & data.is_member].mean(axis=0))

    by_fold = np.column_stack([coefficients(seen) for seen in data.is_seen])
    return lambda rows: basis(rows) @ by_fold


def _naive_bayes(data: _Training) -> FoldScorer:
    """A sum over columns of normal scores and of their sizes, by how far members differ."""
    ordered = np.sort(data.background.columns.T)
    is_graded = np.count_nonzero(np.diff(ordered), axis=1) >= 5

    def features(rows: Array, columns: Array) -> Array:
        ranks = np.empty((len(columns), len(rows)))
        for rank, j in zip(ranks, columns, strict=True):
            rank[:] = sum(ordered[j].searchsorted(rows[:, j], side) for side in ("left", "right"))
        scores = ndtri((ranks.T + 1) / (2 * ordered.shape[1] + 2))
        return np.stack([scores, np.abs(scores) * is_graded[columns]], axis=2)

    columns = np.arange(len(ordered))
    members = features(data.known.columns[data.is_member], columns)
    usual = features(data.background.columns[:500], columns)
    spreads = usual.std(axis=0).clip(0.5)  # a rare level must not outweigh all others
    members = (members - usual.mean(axis=0)) / spreads
    weights = np.stack([members[seen[data.is_member]].mean(0) for seen in data.is_seen], axis=2)
    weights *= ([1, 0.5] / spreads)[:, :, None]
    columns = np.argsort(-np.abs(weights).sum(axis=(1, 2)))[:MAX_BAYES_COLUMNS]
    return lambda rows: np.tensordot(features(rows.columns, columns), weights[columns])
