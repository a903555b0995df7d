"""Nearest neighbors under a kernel's own distance."""

from copy import deepcopy
from typing import Any, Self

import numpy as np

from semikernel.core.blocks import map_blocks
from semikernel.core.linalg import total_variance
from semikernel.core.rows import n_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Rows
from semikernel.graph.neighbors import NeighborIndex
from semikernel.kernels.base import FrozenKernel, Kernel
from semikernel.kernels.rbf import RBF


class KernelIndex(Storable, tag="kernels.KernelIndex"):
    """Finds the fitted rows z with the least k(x, x) − 2·k(x, z) + k(z, z), for a fitted kernel.

    Each neighbor comes with a gap, which is 0 for an equal row and about 2 for a typical pair:
    −log(k(x, z)/√(k(x, x)·k(z, z))), or for a kernel with features, their squared distance over
    the variance of the fitted rows.
    """

    _stored = ("index_", "gamma_", "embedded_", "diagonal_")

    def fit(self, kernel: Kernel, X: Rows) -> Self:
        kernel = _thawed(kernel)
        if isinstance(kernel, RBF) or hasattr(kernel, "transform"):
            points = _coordinates(kernel, X)
            self.index_ = NeighborIndex().fit(points)
            is_rbf = isinstance(kernel, RBF)
            self.gamma_ = kernel.gamma_ if is_rbf else 1 / (total_variance(points) or 1)
        else:
            self.embedded_ = deepcopy(kernel.embed(X))  # it may be X itself
            self.diagonal_ = kernel.block_diag(self.embedded_)
        return self

    def query(self, kernel: Kernel, X: Rows, n_neighbors: int) -> tuple[Array, Array]:
        """The gaps and row numbers of each row's neighbors, nearest first."""
        kernel = _thawed(kernel)
        if hasattr(self, "index_"):
            distances, found = self.index_.query(_coordinates(kernel, X), n_neighbors)
            return self.gamma_ * distances, found
        count = min(n_neighbors, len(self.diagonal_))
        both = map_blocks(
            lambda rows: self._scan(kernel, rows, count),
            kernel.embed(X),
            width=n_rows(self.embedded_),
        )
        return both[:, :count], both[:, count:].astype(np.intp)

    def _scan(self, kernel: Kernel, rows: Rows, count: int) -> Array:
        values = kernel.block(rows, self.embedded_)
        # Without the constant terms, values too small to change a distance still rank.
        ranking = (self.diagonal_ - self.diagonal_.min()) / 2 - values
        found = np.argpartition(ranking, count - 1, axis=1)[:, :count]
        order = np.lexsort((found, np.take_along_axis(ranking, found, 1)))
        found = np.take_along_axis(found, order, 1)
        lengths = np.sqrt(kernel.block_diag(rows))[:, None] * np.sqrt(self.diagonal_[found])
        cosines = np.take_along_axis(values, found, 1) / np.where(lengths > 0, lengths, 1)
        return np.hstack([-np.log(cosines.clip(1e-300, 1)), found])


def _thawed(kernel: Kernel) -> Kernel:
    return kernel.kernel if isinstance(kernel, FrozenKernel) else kernel


def _coordinates(kernel: Any, X: Rows) -> Matrix:
    """Rows whose Euclidean distances rank as the kernel's do."""
    return kernel.embed(X)[0] if isinstance(kernel, RBF) else kernel.transform(X)
