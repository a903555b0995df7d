"""The sparse neighbor graph, and the rule that extends values on it to new rows."""

from typing import Self

import numpy as np
import scipy.sparse as sp

from semikernel.core.rows import distinct_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix
from semikernel.graph.neighbors import NeighborIndex


class NeighborGraph(Storable):
    """A symmetric k-nearest graph with one node for each distinct row.

    An edge weighs exp(−3·dist²/distₖ²), averaged with the opposite edge.

    Attributes
    ----------
    affinity_ : sparse array of shape (nodes, nodes)
    nodes_ : ndarray of shape (n,)
        The node of each fitted row.
    """

    _stored = ("index_",)

    def __init__(self, n_neighbors: int = 10) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Matrix) -> Self:
        first, self.nodes_ = distinct_rows(X)
        self.index_ = NeighborIndex().fit(X[first])
        distances, neighbors = self.index_.query_fitted(self.n_neighbors)
        directed = neighbor_matrix(np.exp(-3 * _relative(distances)), neighbors, len(first))
        self.affinity_ = (directed + directed.T) / 2 if len(first) > 1 else sp.eye_array(1).tocsr()
        return self

    def interpolation(self, X: Matrix) -> sp.csr_array:
        """Weights of shape (len(X), nodes) that average each row's neighbors.

        They grow as 1/dist², so a row equal to a node takes exactly that node's value.
        """
        distances, neighbors = self.index_.query(X, self.n_neighbors)
        relative = _relative(distances)
        weights = np.exp(-3 * relative) / np.maximum(relative, 1e-30)
        weights /= weights.sum(axis=1, keepdims=True)
        return neighbor_matrix(weights, neighbors, self.index_.points_.shape[0])


def neighbor_matrix(weights: Array, neighbors: Array, n_columns: int) -> sp.csr_array:
    """The sparse matrix with `weights[i, j]` in row i and column `neighbors[i, j]`."""
    n, k = neighbors.shape
    pointers = np.arange(n + 1, dtype=np.int32) * k
    parts = (weights.ravel(), neighbors.ravel().astype(np.int32), pointers)
    return sp.csr_array(parts, shape=(n, n_columns))


def normalized_affinity(affinity: sp.csr_array) -> sp.csr_array:
    """D^(−½)·W·D^(−½). The normalized Laplacian is the identity minus this."""
    scaling = sp.diags_array(affinity.sum(axis=1) ** -0.5)
    return (scaling @ affinity @ scaling).tocsr()


def _relative(distances: Array) -> Array:
    return distances / np.maximum(distances[:, -1:], np.finfo(np.float64).tiny)
