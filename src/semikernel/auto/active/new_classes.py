"""Rows that no label has reached, and which may belong to a class that has none yet."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.index import RowIndex
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Matrix
from semikernel.graph.affinity import NeighborGraph

#: The most unlabeled rows in the graph, and the most labeled ones.
MAX_UNLABELED, MAX_LABELED = 6000, 20_000
#: Steps of the random walks. From 10 to 30 served alike.
N_STEPS = 20
#: Added to a row's density of labels, so that confidence still orders rows that none has reached.
MIN_DENSITY = 0.02
#: A row is unreached if its reach is under this share of a typical labeled row's.
MAX_REACH = 0.15
#: A group has at least so many rows, and would hold at least so many labels if they were spread
#: evenly. Smaller ones go without by chance.
MIN_ROWS, MIN_MISSING_LABELS = 8, 2
#: Suggested rows leave the middle of a known class without labels too. There the model is at least
#: so confident, and finds the rows less novel than this.
SURE, FAMILIAR = 0.95, 0.2
#: Only an edge of this weight, which both its ends have chosen, joins rows into a group.
MIN_EDGE = 0.1


class NewClasses:
    """Where a `model` that was fitted on `index` and `y` may lack a class.

    Random walks start from each row, on a graph in the model's metric. A row's *reach* is how often
    they end at a labeled row, against how often they would if labels were spread evenly, times
    the square of the model's mean confidence where they end.

    Attributes
    ----------
    groups : list of ndarray
        Connected rows that hardly any walk leads from to a label, the likeliest class first.
        Of more than 6,000 unlabeled rows, they hold only those in a sample.
    rows_per_member : float
        How many rows each member of a group stands for.
    """

    @np.errstate(under="ignore")
    @serial_blas()
    def __init__(self, model: SemiKernelClassifier, index: RowIndex, y: Any) -> None:
        self._model, self._index = model, index
        is_labeled = model.label_encoder_.is_labeled(y)[index.order]
        labeled, others = index.order[is_labeled], index.order[~is_labeled]
        rows = np.concatenate([labeled[:MAX_LABELED], others[:MAX_UNLABELED]])
        is_labeled = np.arange(len(rows)) < len(labeled[:MAX_LABELED])
        self.rows_per_member = max(len(others) / MAX_UNLABELED, 1)

        self._graph = NeighborGraph(mutual=True).fit(model.predictor_.view(index.matrix[rows]))
        starts = np.column_stack([is_labeled, _confidence(model, rows)])
        share, confidence = self._graph.diffuse(starts, N_STEPS).T
        self._reach = (share / is_labeled.mean() + MIN_DENSITY) * confidence**2
        groups = (rows[members] for members in self._groups(is_labeled))
        self.groups = [group for group in groups if not _is_well_known(model, group)]

    @cached_property
    def scores(self) -> Array:
        """For each row of the index, from 0 to 1: the higher, the less the labels reach it."""
        return self.scores_of(self._index.matrix)

    def scores_of(self, matrix: Matrix) -> Array:
        """The same for any encoded rows."""
        weights = self._graph.interpolation(self._model.predictor_.view(matrix))
        return 1 / (1 + weights @ self._graph.node_means(self._reach[:, None])[:, 0] / MAX_REACH)

    def _groups(self, is_labeled: Array) -> list[Array]:
        limit = MAX_REACH * np.median(self._reach[is_labeled])
        rows = np.flatnonzero((self._reach < limit) & ~is_labeled)
        nodes, places = np.unique(self._graph.nodes_[rows], return_inverse=True)
        edges = sp.csr_array(self._graph.affinity_[nodes][:, nodes] >= MIN_EDGE)
        parts = connected_components(edges, directed=False)[1][places]
        sizes = np.bincount(parts)
        is_large = sizes >= max(MIN_ROWS, MIN_MISSING_LABELS / is_labeled.mean())
        shortfalls = np.bincount(parts, np.log(limit / self._reach[rows]))
        return [rows[parts == part] for part in np.argsort(-shortfalls) if is_large[part]]


def _confidence(model: SemiKernelClassifier, rows: Array) -> Array:
    return model.target_.confidence(model.label_distributions_[rows])


def _is_well_known(model: SemiKernelClassifier, rows: Array) -> bool:
    return _confidence(model, rows).mean() >= SURE and model.novelty_[rows].mean() < FAMILIAR
