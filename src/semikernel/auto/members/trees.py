"""Decision trees, grown by scikit-learn and kept as plain arrays."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn import config_context

from semikernel.core.types import Array


def grow_trees(
    samples: Iterable[tuple[Array, Array, Array]], has_random_splits: bool, **parameters: Any
) -> list[Any]:
    """A tree for each sample of float32 rows, their classes and their weights."""
    from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier  # slow to import

    grower = (ExtraTreeClassifier if has_random_splits else DecisionTreeClassifier)(**parameters)
    with config_context(skip_parameter_validation=True):
        return [grower.fit(*sample, check_input=False).tree_ for sample in samples]


class TreeEnsemble:
    """The nodes of many trees, numbered in one sequence.

    Attributes
    ----------
    roots_ : ndarray of shape (trees,)
    columns_, thresholds_ : ndarray of shape (nodes,)
        A row goes to a node's second child if it exceeds the threshold in that column.
    children_ : ndarray of shape (nodes, 2)
        A leaf is its own child.
    votes_ : sparse array of shape (nodes, Q)
        Each leaf's share of each class.
    """

    _stored: ClassVar[tuple[str, ...]] = (
        "roots_",
        "columns_",
        "thresholds_",
        "children_",
        "votes_",
    )

    def keep(self, trees: list[Any], columns: Array, classes: Array, n_classes: int) -> Self:
        """Take over `trees`, which were grown on these `columns` and saw these `classes`."""
        sizes = [tree.node_count for tree in trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]]).astype(np.int32)
        children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees])
        is_leaf, nodes = children[:, :1] < 0, np.arange(len(children))[:, None]
        children += np.repeat(self.roots_, sizes)[:, None]
        self.children_ = np.where(is_leaf, nodes, children).astype(np.int32)
        split_on = np.concatenate([tree.feature for tree in trees]).clip(0)
        self.columns_ = columns[split_on].astype(np.int32)
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
        parts = []
        for root, tree in zip(self.roots_, trees, strict=True):
            leaves = np.flatnonzero(tree.children_left < 0)
            values = tree.value[leaves, 0]
            leaf, code = values.nonzero()
            parts.append((values[leaf, code], root + leaves[leaf], classes[code]))
        shares, *places = map(np.concatenate, zip(*parts, strict=True))
        self.votes_ = sp.csr_array((shares, places), shape=(len(children), n_classes))
        return self

    def leaves(self, X: Array) -> Array:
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
