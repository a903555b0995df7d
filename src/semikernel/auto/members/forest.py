"""Randomized trees, which follow sharp thresholds and pass over useless columns."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from semikernel.auto.index import EncodedRows
from semikernel.auto.labeled_set import LabeledSet
from semikernel.auto.members.base import Member
from semikernel.auto.members.inputs import WithAxes
from semikernel.auto.members.trees import TreeEnsemble, grow_trees
from semikernel.core.blocks import map_blocks
from semikernel.core.scaling import Scale
from semikernel.core.types import Array, Matrix
from semikernel.graph.affinity import neighbor_matrix
from semikernel.model_selection.strata import stratified_folds

#: Each tree leaves out one fold. A half, or a bootstrap's third, is more than few labels can spare.
N_FOLDS = 4
#: With many labels each tree is good, and costly: rounds times labels then stays under this.
MAX_WORK, MIN_ROUNDS = 24_000, 4
MAX_LABELS = 20_000
#: With more classes or labels than this, trying every threshold is slow, and they are drawn.
MAX_EXACT_CLASSES, MAX_EXACT_LABELS = 50, 1500


class Forest(Member, TreeEnsemble, tag="auto.Forest"):
    """Randomized trees on the columns of `scale`.

    Each round deals the labels into folds anew, and grows a tree without each fold. The trees draw
    their columns from `order`.
    """

    name = "trees"
    needs_classes = True
    picks_columns = True
    _stored = ("shares_",)

    def __init__(
        self, odds: float, scale: Scale | WithAxes, order: Array, n_pairs: int, seed: int
    ) -> None:
        self.odds = odds
        self.scale = scale
        self.order = order
        self.n_pairs = n_pairs
        self.seed = seed

    def fit(self, labels: LabeledSet) -> Self:
        X, codes = self.scale(labels.rows.matrix[:MAX_LABELS]), labels.codes[:MAX_LABELS]
        random = np.random.RandomState(self.seed)
        n_rounds = int(np.clip(MAX_WORK // len(codes), MIN_ROUNDS, 2 * self.n_pairs // N_FOLDS))
        unseen: list[Array] = []

        def samples() -> Iterator[tuple[Array, Array, Array]]:
            # The copies get no weight. Without them, scikit-learn takes lone labels for numbers.
            rows, classes = np.tile(X.take(self.order, axis=1), (2, 1)), np.tile(codes, 2)
            for _ in range(n_rounds):
                # The order of the classes decides which folds get the odd rows out.
                strata = random.permutation(labels.n_outputs)[codes]
                folds = stratified_folds(strata, N_FOLDS, tie_breaks=random.rand(len(codes)))
                for is_seen in folds != np.arange(N_FOLDS)[:, None]:
                    unseen.append(~is_seen[: labels.n_inducing])
                    is_used = is_seen | (len(codes) == 1)
                    yield rows, classes, np.concatenate([is_used, np.zeros(len(codes))])

        is_large = labels.n_outputs > MAX_EXACT_CLASSES or len(labels) > MAX_EXACT_LABELS
        trees = grow_trees(
            samples(), is_large, criterion="entropy", max_features="sqrt", random_state=random
        )
        self.keep(trees, self.order, np.unique(codes), labels.n_outputs)
        self.shares_ = np.bincount(codes, minlength=labels.n_outputs) / len(codes)
        out_of_bag = np.transpose(unseen / np.sum(unseen, axis=0))
        self.held_out_ = self._vote(X[: labels.n_inducing], out_of_bag)
        importances = np.full(X.shape[1], 1e-9)
        importances[self.order] += sum(tree.compute_feature_importances() for tree in trees)
        n_axes = self.scale.axes.shape[1] if isinstance(self.scale, WithAxes) else 0
        self.importances_ = importances[: len(importances) - n_axes]
        return self

    def scores(self, rows: EncodedRows) -> Array:
        def vote(block: Matrix) -> Array:
            shape = block.shape[0], len(self.roots_)
            return self._vote(self.scale(block), np.full(shape, 1 / shape[1]))

        width = max(16 * len(self.roots_), 4 * len(self.scale.columns))
        return map_blocks(vote, rows.matrix, width=width)

    def _vote(self, X: Array, weights: Array) -> Array:
        """The weighted votes of the trees, where `weights` has a row for each row of X."""
        leaves = neighbor_matrix(weights, self.leaves(X), len(self.columns_))
        return (leaves @ self.votes_).toarray() - self.shares_
