"""Finding the nearest points by matrix products: among all of them, or in the cells nearby."""

import numpy as np

from semikernel.core.blocks import block_slices, map_blocks
from semikernel.core.landmarks import kmeans_centers, nearest_center
from semikernel.core.linalg import squared_norms
from semikernel.core.types import Array

N_CELLS, N_PROBES = 256, 14


class FullSearch:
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


class CellSearch:
    """An approximate search: a query meets only the points of its nearest k-means cells."""

    def __init__(self, points: Array) -> None:
        centers = kmeans_centers(points, max(N_CELLS, int(len(points) ** 0.5)), 0, n_steps=5)
        used, cells = np.unique(nearest_center(points, centers), return_inverse=True)
        self.centers = FullSearch(centers[used].astype(np.float64))
        self.members = _positions_by_value(cells, len(used))
        self.cells = [FullSearch(points[members], np.float32) for members in self.members]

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
