"""Shortest paths over a neighbor graph, and the rule that extends them to new rows."""

from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.rows import n_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix
from semikernel.graph.affinity import neighbor_matrix
from semikernel.graph.neighbors import NeighborIndex

MAX_BALL_NEIGHBORS = 1024
SOURCES_AT_ONCE = 64


class PathGraph(Storable, tag="graph.PathGraph"):
    """A connected graph on distinct rows: k-nearest, or ε-ball if `radius` is given.

    An edge is as long as its Euclidean length to the `power`. Separate components are joined at
    their closest pairs. These bridges are stretched by one factor, so that the shortest is no
    shorter than any path within a component.

    Attributes
    ----------
    lengths_ : sparse array of shape (nodes, nodes)
    components_ : ndarray of shape (nodes,)
        The component of each node before they were joined.
    """

    _stored = ("index_", "lengths_")

    def __init__(self, n_neighbors: int, radius: float | None, power: float) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.power = power

    def fit(self, X: Matrix) -> Self:
        self.index_ = NeighborIndex(exact=self.radius is not None).fit(X)
        squared, neighbors = self._neighbors(X, self.n_neighbors + 1)  # the first is the row itself
        edges = neighbor_matrix(squared, neighbors, n_rows(X))
        edges.data[np.isinf(edges.data)] = 0
        edges = edges.maximum(edges.T).power(self.power / 2)
        edges.eliminate_zeros()
        self.components_ = connected_components(edges, directed=False)[1]
        if self.components_.any():
            bridges = _bridges(X, self.components_).power(self.power / 2)
            roots = np.unique(self.components_, return_index=True)[1]
            widest = 2 * dijkstra(edges, indices=roots, min_only=True).max()
            edges = edges + bridges * max(widest / bridges.data.min(), 1)
        self.lengths_ = edges
        return self

    def from_nodes(self, sources: Array) -> Array:
        """Path lengths of shape (nodes, len(sources))."""
        paths = np.empty((self.lengths_.shape[0], len(sources)))
        starts = range(0, len(sources), SOURCES_AT_ONCE)  # Ctrl-C acts between calls
        for start in track(starts, "Finding shortest paths", len(starts)):
            span = slice(start, start + SOURCES_AT_ONCE)
            paths[:, span] = dijkstra(self.lengths_, indices=sources[span]).T
        return paths

    def entrances(self, X: Matrix) -> tuple[Array, Array]:
        """The edges by which rows reach the graph: lengths (∞ for padding) and nodes."""
        squared, nodes = self._neighbors(X, self.n_neighbors)
        is_node = squared[:, 0] == 0
        squared[is_node, 1:] = np.inf
        width = np.isfinite(squared).sum(axis=1).max()
        nodes = np.where(np.isfinite(squared), nodes, nodes[:, :1])
        return squared[:, :width] ** (self.power / 2), nodes[:, :width]

    def _neighbors(self, X: Matrix, count: int) -> tuple[Array, Array]:
        """Squared distances and nodes. Outside the radius they are ∞, except for the nearest."""
        squared, nodes = self.index_.query(X, count)
        if self.radius is None:
            return squared, nodes
        if squared[:, -1].min() <= self.radius**2 and count < n_rows(self.index_.points_):
            if count > MAX_BALL_NEIGHBORS:
                raise InputError(
                    f"A ball of radius {self.radius} holds over {MAX_BALL_NEIGHBORS} rows. "
                    "Use a smaller radius, or n_neighbors in its place."
                )
            return self._neighbors(X, min(4 * count, MAX_BALL_NEIGHBORS + 1))
        squared[:, 1:][squared[:, 1:] > self.radius**2] = np.inf
        return squared, nodes


def extend_paths(paths: Array, lengths: Array, nodes: Array) -> Array:
    """For each row, the least of lengths[j] + paths[nodes[j]] over its entrances j."""

    def shortest(lengths: Array, nodes: Array) -> Array:
        best = paths[nodes[:, 0]] + lengths[:, :1]
        for length, node in zip(lengths.T[1:], nodes.T[1:], strict=True):
            through = paths[node]
            through += length[:, None]
            np.minimum(best, through, out=best)
        return best

    return map_blocks(shortest, lengths, nodes, width=16 * paths.shape[1])


def _bridges(X: Matrix, components: Array) -> sp.csr_array:
    """Squared lengths of the closest pairs that connect all components, by Borůvka's method."""
    n = len(components)
    bridges = sp.csr_array((n, n))
    while components.any():
        squared, partners = _nearest_stranger(X, components)
        by_length = np.lexsort((squared, components))
        ends = by_length[np.unique(components[by_length], return_index=True)[1]]
        lengths = np.maximum(squared[ends], np.finfo(np.float64).tiny)
        added = sp.csr_array((lengths, (ends, partners[ends])), (n, n))
        bridges = bridges.maximum(added).maximum(added.T)
        links = (np.ones(len(ends)), (components[ends], components[partners[ends]]))
        merged = sp.csr_array(links, (len(ends), len(ends)))
        components = connected_components(merged, directed=False)[1][components]
    parts = (bridges.data, bridges.indices.astype(np.int32), bridges.indptr.astype(np.int32))
    return sp.csr_array(parts, (n, n))


def _nearest_stranger(X: Matrix, components: Array) -> tuple[Array, Array]:
    """Each row's nearest row in another component: their numbers differ in at least one bit."""
    squared, partners = np.full(len(components), np.inf), np.zeros(len(components), np.intp)
    for bit in range(int(components.max()).bit_length()):
        sides = [np.flatnonzero((components >> bit) & 1 == side) for side in (0, 1)]
        for here, there in (sides, sides[::-1]):
            distances, found = NeighborIndex(exact=True).fit(X[there]).query(X[here], 1)
            is_nearer = distances[:, 0] < squared[here]
            squared[here[is_nearer]] = distances[is_nearer, 0]
            partners[here[is_nearer]] = there[found[is_nearer, 0]]
    return squared, partners
