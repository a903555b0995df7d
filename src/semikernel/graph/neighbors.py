"""Nearest neighbors: exact on small or narrow data, approximate on large data."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from semikernel.core.blocks import block_slices, map_blocks
from semikernel.core.landmarks import kmeans_centers, nearest_center
from semikernel.core.linalg import inner_products, squared_norms, total_variance
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.threads import n_workers
from semikernel.core.types import Array, Matrix

MAX_TREE_COLUMNS = 7
MAX_BRUTE_FORCE_ROWS = 12_000
#: Squared distances that differ by less than this share of the points' extent are a close call.
CLOSE_CALL = 1e-6

#: Rough squared distances, or zeros, and the numbers of the nearest points, in no order.
Search = Callable[[Matrix, int], tuple[Array, Array]]
_build_lock = threading.Lock()

N_CELLS, N_PROBES = 256, 14


class NeighborIndex(Storable, tag="graph.NeighborIndex"):
    """Finds the fitted rows nearest to a query. A query equal to one of them always finds it.

    Parameters
    ----------
    exact
        Whether to search exactly at any size.
    n_probes
        The cells in which an approximate search looks. Its time goes with their number.
    """

    _stored = ("points_",)

    def __init__(self, exact: bool = False, n_probes: int = N_PROBES) -> None:
        self.exact = exact
        self.n_probes = n_probes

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
        distances, found = self._searcher()(X, n_neighbors)
        unsure = np.arange(len(found))
        # A search rounds its distances. Where that could decide the order, or hide an equal row,
        # they are measured again by differences.
        if self._extent < np.inf:
            distances, found = _in_order(distances, found)
            gaps = np.diff(distances, axis=1, prepend=0)
            # A sparse product rounds a row alike in any company, so its order can stand.
            gaps = gaps[:, 0] if sp.issparse(X) else gaps.min(axis=1)
            unsure = unsure[~(gaps > CLOSE_CALL * (self._extent + distances[:, -1]))]
        if len(unsure):
            rows = X if len(unsure) == len(found) else X[unsure]
            row_size = min(X.size // X.shape[0], 1000)  # of a sparse row, its stored entries
            exact = map_blocks(self._measure, rows, found[unsure], width=4 * n_neighbors * row_size)
            distances[unsure], found[unsure] = _in_order(exact, found[unsure])
        return distances, found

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
        self._extent = np.inf  # every distance is measured again, unless it is known to be good
        if sp.issparse(points):
            if points.dtype == np.float64:
                self._extent = squared_norms(points).max()
            return partial(_sparse_search, sp.csc_array(points), squared_norms(points))
        if points.shape[1] <= MAX_TREE_COLUMNS:
            return partial(_tree_search, KDTree(points))
        # Squares must stay within the range of float32.
        center, scale = points.mean(axis=0), total_variance(points) ** 0.5 or 1.0

        def scaled(X: Array) -> Array:
            rows = X - center
            rows /= scale
            return rows.clip(-1e12, 1e12, out=rows).astype(center.dtype, copy=False)

        if self.is_approximate:
            cells = InvertedFileSearch(scaled(points))
            return lambda X, k: (np.zeros((len(X), k)), cells(scaled(X), k, self.n_probes))
        full = BruteForceSearch(scaled(points))
        if points.dtype == np.float64:
            self._extent = squared_norms(points - center).max()

        def nearest(rows: Array, k: int) -> Array:
            distances, found = full.nearest(scaled(rows), k)
            is_clipped = distances >= 1e22
            return np.hstack([np.where(is_clipped, 0, distances * scale**2), found])

        return lambda X, k: _halves(map_blocks(partial(nearest, k=k), X, width=4 * len(points)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_search"}


def _tree_search(tree: KDTree, X: Array, k: int) -> tuple[Array, Array]:
    X = X.astype(np.float64).clip(-1e150, 1e150)  # at an infinite distance, the tree finds nothing
    found = tree.query(X, k, workers=n_workers() if len(X) > 500 else 1)[1].reshape(-1, k)
    return np.zeros(found.shape), found


def _sparse_search(points: Matrix, norms: Array, X: Matrix, k: int) -> tuple[Array, Array]:
    def nearest(rows: Matrix) -> Array:
        distances = inner_products(rows, points)
        distances *= -2
        distances += norms
        found = np.argpartition(distances, k - 1, axis=1)[:, :k]
        least = np.take_along_axis(distances, found, 1) + squared_norms(rows)[:, None]
        return np.hstack([least, found], dtype=np.float64)

    return _halves(map_blocks(nearest, X, width=len(norms)))


def _halves(both: Array) -> tuple[Array, Array]:
    distances, found = np.hsplit(both, 2)
    return distances, found.astype(np.intp)


def _in_order(distances: Array, found: Array) -> tuple[Array, Array]:
    order = np.lexsort((found, distances))
    return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)


class BruteForceSearch:
    """An exact search, up to the rounding of `dtype` on the scale of the points' spread."""

    def __init__(self, points: Array, dtype: type = np.float64) -> None:
        self.origin = points.mean(axis=0)
        spokes = (points - self.origin).astype(dtype, copy=False)
        # One product of augmented rows gives −2xᵀz + ‖z‖² + ‖x‖².
        self.columns = np.vstack(
            [-2 * spokes.T, squared_norms(spokes), np.ones(len(spokes), dtype)]
        )

    def __call__(self, X: Array, k: int) -> Array:
        """The numbers of the k points nearest to each row, in no order."""
        return map_blocks(lambda rows: self.nearest(rows, k)[1], X, width=4 * self.columns.shape[1])

    def nearest(self, X: Array, k: int) -> tuple[Array, Array]:
        """Squared distances and numbers, for one block of rows."""
        rows = np.ones((len(X), len(self.columns)), self.columns.dtype)
        np.subtract(X, self.origin, out=rows[:, :-2])
        rows[:, -1] = squared_norms(rows[:, :-2])
        return _least(rows @ self.columns, k)


class InvertedFileSearch:
    """An approximate search: a query meets only the points of its nearest k-means cells."""

    def __init__(self, points: Array) -> None:
        centers = kmeans_centers(points, max(N_CELLS, int(len(points) ** 0.5)), 0, n_steps=5)
        used, cells = np.unique(nearest_center(points, centers), return_inverse=True)
        self.centers = BruteForceSearch(centers[used].astype(np.float64))
        self.members = _positions_by_value(cells, len(used))
        self.cells = [BruteForceSearch(points[members], np.float32) for members in self.members]

    def __call__(self, X: Array, k: int, n_probes: int = N_PROBES) -> Array:
        """The numbers of about the k points nearest to each row, in no order."""
        return map_blocks(lambda rows: self._nearest(rows, k, n_probes), X, width=n_probes * k // 2)

    def _nearest(self, X: Array, k: int, n_probes: int) -> Array:
        n_probes = min(n_probes, len(self.cells))
        probes = self.centers(X, n_probes).ravel()
        distances = np.full((len(probes), k), np.finfo(np.float32).max, np.float32)
        found = np.full((len(probes), k), -1, np.int32)
        askers = _positions_by_value(probes, len(self.cells))
        for number in np.unique(probes):
            cell, members = self.cells[number], self.members[number]
            count = min(k, len(members))
            for span in block_slices(len(askers[number]), 2 * len(members)):
                slots = askers[number][span]
                distances[slots, :count], nearest = cell.nearest(X[slots // n_probes], count)
                found[slots, :count] = members[nearest]
        best = _least(distances.reshape(len(X), -1), k)[1]
        found = np.take_along_axis(found.reshape(len(X), -1), best, 1)
        is_short = (found < 0).any(axis=1)
        if is_short.any():  # their cells hold under k points
            found[is_short] = self._nearest(X[is_short], k, 4 * n_probes)
        return found


def _least(distances: Array, k: int) -> tuple[Array, Array]:
    """The k least entries of each row, and their columns. Overwrites `distances`.

    Non-negative floats sort as their bits do. With its column in its last bits, an entry needs
    only `partition`, which is several times as fast as `argpartition`.
    """
    keys = distances.view(f"i{distances.itemsize}")
    mask = 2 ** (keys.shape[1] - 1).bit_length() - 1
    keys &= ~mask
    keys |= np.arange(keys.shape[1], dtype=keys.dtype)
    keys.partition(k - 1, axis=1)
    return distances[:, :k], keys[:, :k] & mask


def _positions_by_value(values: Array, n_values: int) -> list[Array]:
    order = np.argsort(values.astype(np.min_scalar_type(n_values)), kind="stable")  # a radix sort
    return np.split(order, np.searchsorted(values[order], np.arange(1, n_values)))
