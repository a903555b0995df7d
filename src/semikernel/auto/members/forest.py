"""Randomized trees, which follow sharp thresholds and pass over useless columns."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import config_context

from semikernel.auto.members.base import Member
from semikernel.auto.rows import EncodedRows
from semikernel.auto.supervision import Supervision
from semikernel.core.blocks import map_blocks
from semikernel.core.scaling import Scale
from semikernel.core.types import Array, Matrix
from semikernel.graph.affinity import neighbor_matrix

#: Each tree leaves out one fold. A half, or a bootstrap's third, is more than few labels can spare.
N_FOLDS = 4
#: With many labels each tree is good, and costly: rounds times labels then stays under this.
MAX_WORK, MIN_ROUNDS = 24_000, 4
MAX_LABELS = 20_000
#: With more classes or labels than this, trying every threshold is slow, and they are drawn.
MAX_EXACT_CLASSES, MAX_EXACT_LABELS = 50, 1500


class Forest(Member, tag="auto.Forest"):
    """Randomized trees on the columns of `scale`, kept as plain arrays.

    Each round deals the labels into folds anew, and grows a tree without each fold. The trees draw
    their columns from `order`.

    Attributes
    ----------
    roots_ : ndarray of shape (trees,)
    columns_, thresholds_ : ndarray of shape (nodes,)
        A row goes to a node's second child if it exceeds the threshold in that column.
    children_ : ndarray of shape (nodes, 2)
        A leaf is its own child.
    votes_ : sparse array of shape (nodes, Q)
    importances_ : ndarray of shape (columns,)
    """

    name = "trees"
    _stored = ("roots_", "columns_", "thresholds_", "children_", "votes_", "shares_")

    def __init__(self, odds: float, scale: Scale, order: Array, n_pairs: int, seed: int) -> None:
        self.odds = odds
        self.scale = scale
        self.order = order
        self.n_pairs = n_pairs
        self.seed = seed

    def fit(self, labels: Supervision) -> Self:
        from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

        X, codes = self.scale(labels.rows.matrix[:MAX_LABELS]), labels.codes[:MAX_LABELS]
        random, trees, unseen = np.random.RandomState(self.seed), [], []
        # The copies get no weight. They keep scikit-learn from taking lone labels for a regression.
        rows, targets = np.tile(X.take(self.order, axis=1), (2, 1)), np.tile(codes, 2)
        is_quick = labels.n_classes <= MAX_EXACT_CLASSES and len(labels) <= MAX_EXACT_LABELS
        kind = DecisionTreeClassifier if is_quick else ExtraTreeClassifier
        grower = kind(criterion="entropy", max_features="sqrt", random_state=random)
        n_rounds = int(np.clip(MAX_WORK // len(codes), MIN_ROUNDS, 2 * self.n_pairs // N_FOLDS))
        with config_context(skip_parameter_validation=True):
            for _ in range(n_rounds):
                # Each class is dealt out, in an order of the classes that varies the odd ones out.
                classes = random.permutation(labels.n_classes)[codes]
                folds = np.lexsort((random.rand(len(codes)), classes)).argsort() % N_FOLDS
                for is_seen in folds != np.arange(N_FOLDS)[:, None]:
                    weights = np.concatenate([is_seen | (len(codes) == 1), np.zeros(len(codes))])
                    trees.append(grower.fit(rows, targets, weights, check_input=False).tree_)
                    unseen.append(~is_seen[: labels.n_anchors])
        self._keep(trees, np.unique(codes), labels.n_classes)
        self.shares_ = np.bincount(codes, minlength=labels.n_classes) / len(codes)
        self.held_out_ = self._vote(X[: labels.n_anchors], np.transpose(unseen / np.sum(unseen, 0)))
        self.importances_ = np.full(X.shape[1], 1e-9)
        self.importances_[self.order] += sum(tree.compute_feature_importances() for tree in trees)
        return self

    def scores(self, rows: EncodedRows) -> Array:
        def vote(block: Matrix) -> Array:
            shape = block.shape[0], len(self.roots_)
            return self._vote(self.scale(block), np.full(shape, 1 / shape[1]))

        width = max(16 * len(self.roots_), 4 * len(self.scale.columns))
        return map_blocks(vote, rows.matrix, width=width)

    def _keep(self, trees: list[Any], classes: Array, n_classes: int) -> None:
        sizes = [tree.node_count for tree in trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]]).astype(np.int32)
        children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees])
        is_leaf = children[:, :1] < 0
        children += np.repeat(self.roots_, sizes)[:, None]
        self.children_ = np.where(is_leaf, np.arange(len(children))[:, None], children).astype("i")
        self.columns_ = self.order[np.concatenate([t.feature for t in trees]).clip(0)].astype(
            np.int32
        )
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
        parts = []
        for root, tree in zip(self.roots_, trees, strict=True):
            leaves = np.flatnonzero(tree.children_left < 0)
            values = tree.value[leaves, 0]
            leaf, code = values.nonzero()
            parts.append((values[leaf, code], root + leaves[leaf], classes[code]))
        shares, *places = map(np.concatenate, zip(*parts, strict=True))
        self.votes_ = sp.csr_array((shares, places), shape=(len(children), n_classes))

    def _vote(self, X: Array, weights: Array) -> Array:
        """The weighted votes of the trees, where `weights` has a row for each row of X."""
        leaves = neighbor_matrix(weights, self._leaves(X), len(self.columns_))
        return (leaves @ self.votes_).toarray() - self.shares_

    def _leaves(self, X: Array) -> Array:
        """The leaf of each row in each tree. All descend together, a level at a time."""
        leaves = np.tile(self.roots_, len(X))
        cells, children = np.ravel(X), self.children_.ravel()
        active, nodes = np.arange(len(leaves)), leaves
        starts = np.repeat(np.arange(len(X)) * X.shape[1], len(self.roots_))
        while len(active):
            for _ in range(3):  # dropping those that have arrived costs about a level
                values = cells.take(starts + self.columns_.take(nodes))
                nodes = children.take(2 * nodes + (values > self.thresholds_.take(nodes)))
            leaves[active] = nodes
            going = np.flatnonzero(children.take(2 * nodes) != nodes)
            active, nodes, starts = active.take(going), nodes.take(going), starts.take(going)
        return leaves.reshape(len(X), -1)
