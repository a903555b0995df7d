"""Nearest neighbors: exact on small or narrow data, approximate on large data."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import squared_norms, total_variance
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.threads import n_workers
from semikernel.core.types import Array, Matrix
from semikernel.graph.searches import CellSearch, FullSearch

MAX_TREE_COLUMNS = 7
MAX_BRUTE_FORCE_ROWS = 12_000

Search = Callable[[Matrix, int], Array]
_build_lock = threading.Lock()


class NeighborIndex(Storable):
    """Finds the fitted rows nearest to a query. A query equal to one of them always finds it.

    Parameters
    ----------
    exact
        Whether to search exactly at any size.
    """

    _stored = ("points_",)

    def __init__(self, exact: bool = False) -> None:
        self.exact = exact

    def fit(self, X: Matrix) -> Self:
        self.points_ = X.astype(np.float32 if X.dtype == np.float32 else np.float64)
        self.__dict__.pop("_search", None)
        return self

    @property
    def is_approximate(self) -> bool:
        n, width = self.points_.shape
        is_hard = n > MAX_BRUTE_FORCE_ROWS and width > MAX_TREE_COLUMNS
        return is_hard and not self.exact and not sp.issparse(self.points_)

    def query(self, X: Matrix, n_neighbors: int) -> tuple[Array, Array]:
        """Squared distances and row numbers of the nearest fitted rows, nearest first."""
        points = self.points_
        X = sp.csr_array(X, dtype=points.dtype) if sp.issparse(points) else dense(X)
        n_neighbors = min(n_neighbors, points.shape[0])
        found = self._searcher()(X, n_neighbors)
        # Searches round their distances; differences give exactly 0 for an equal row.
        row_size = min(X.size // max(X.shape[0], 1), 1000)  # of a sparse row, its stored entries
        distances = map_blocks(self._measure, X, found, width=4 * n_neighbors * row_size)
        order = np.lexsort((found, distances))[:, :n_neighbors]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)

    def query_fitted(self, n_neighbors: int) -> tuple[Array, Array]:
        """The same for the fitted rows themselves, none being its own neighbor."""
        distances, found = self.query(self.points_, n_neighbors + 1)
        is_other = found != np.arange(len(found))[:, None]
        is_other[is_other.all(axis=1), -1] = False  # its copies crowded the row itself out
        shape = (len(found), found.shape[1] - 1)
        return distances[is_other].reshape(shape), found[is_other].reshape(shape)

    def _measure(self, X: Matrix, found: Array) -> Array:
        if sp.issparse(X):
            columns = [squared_norms(self.points_[column] - X) for column in found.T]
            return np.stack(columns, axis=1, dtype=np.float64)
        differences = self.points_[found]
        differences -= X[:, None]
        return np.einsum("ijk,ijk->ij", differences, differences).astype(np.float64)

    def _searcher(self) -> Search:
        with _build_lock:
            if "_search" not in vars(self):
                self._search = self._build()
        return self._search

    def _build(self) -> Search:
        points = self.points_
        if sp.issparse(points):
            model = NearestNeighbors(algorithm="brute").fit(points)
            return partial(model.kneighbors, return_distance=False)
        if points.shape[1] <= MAX_TREE_COLUMNS:
            return partial(_tree_search, KDTree(points))
        # Squares must stay within the range of float32.
        center, scale = points.mean(axis=0), total_variance(points) ** 0.5 or 1.0
        search = (CellSearch if self.is_approximate else FullSearch)((points - center) / scale)
        return lambda X, k: search(((X - center) / scale).clip(-1e12, 1e12).astype(center.dtype), k)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_search"}


def _tree_search(tree: KDTree, X: Array, k: int) -> Array:
    return tree.query(X, k, workers=n_workers() if len(X) > 500 else 1)[1].reshape(-1, k)
