"""The sparse neighbor graph, and the rule that extends values on it to new rows."""

from typing import Self

import numpy as np
import scipy.sparse as sp

from semikernel.core.rows import distinct_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix
from semikernel.graph.neighbors import NeighborIndex

ONE_WAY_WEIGHT = 0.1


class NeighborGraph(Storable, tag="graph.NeighborGraph"):
    """A symmetric k-nearest graph with one node for each distinct row.

    An edge weighs exp(−3·dist²/distₖ²), averaged with the opposite edge.

    Parameters
    ----------
    mutual
        Favor the edges that both ends choose, which parts touching clusters. Each dist² is then
        divided by the neighbor's own mean distance to its neighbors, and an edge weighs the
        lesser of its two directions plus a tenth of their average.

    Attributes
    ----------
    affinity_ : sparse array of shape (nodes, nodes)
    nodes_ : ndarray of shape (n,)
        The node of each fitted row.
    """

    _stored = ("index_",)

    def __init__(self, n_neighbors: int = 10, mutual: bool = False) -> None:
        self.n_neighbors = n_neighbors
        self.mutual = mutual

    def fit(self, X: Matrix) -> Self:
        first, self.nodes_ = distinct_rows(X)
        self.index_ = NeighborIndex().fit(X[first])
        if len(first) == 1:
            self.affinity_ = sp.eye_array(1, format="csr")
            return self
        search = self._unbiased_neighbors if self.mutual else self.index_.query_fitted
        distances, neighbors = search(self.n_neighbors)
        directed = neighbor_matrix(np.exp(-3 * _relative(distances)), neighbors, len(first))
        self.affinity_ = (directed + directed.T) / 2
        if self.mutual:
            self.affinity_ = directed.minimum(directed.T) + ONE_WAY_WEIGHT * self.affinity_
        return self

    def _unbiased_neighbors(self, count: int) -> tuple[Array, Array]:
        """Without this, rows in dense regions would be everyone's neighbors."""
        distances, neighbors = self.index_.query_fitted(count + count // 2)
        local_scale = np.sqrt(distances[:, :count]).mean(axis=1)
        distances /= np.maximum(local_scale, np.finfo(np.float32).tiny)[neighbors]
        order = np.argsort(distances, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(neighbors, order, 1)

    def node_means(self, values: Array) -> Array:
        """For each node, the mean of `values` over its fitted rows."""
        n = len(self.nodes_)
        members = sp.csc_array((np.ones(n, values.dtype), self.nodes_, np.arange(n + 1)))
        return members @ values / members.sum(axis=1)[:, None]

    def diffuse(self, values: Array, n_steps: int) -> Array:
        """The mean of `values`, one a fitted row, where a random walk from each row ends."""
        values = self.node_means(values)
        affinity = self.affinity_.astype(values.dtype)
        degrees = affinity.sum(axis=1)[:, None]
        for _ in range(n_steps):
            values = affinity @ values / degrees
        return values[self.nodes_]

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
