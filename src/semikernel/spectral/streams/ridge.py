"""Kernel ridge regression that takes in new labels without a new factorization."""

from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.linalg import inverse_cholesky
from semikernel.core.storable import Storable
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array
from semikernel.kernels import Kernel


class IncrementalRidge(Storable, tag="spectral.IncrementalRidge"):
    """e(x) = Σ αⱼ·k(x, zⱼ), where (Ω + diag(ridges))·α = targets.

    Attributes
    ----------
    factor_ : ndarray
        The lower triangular F for which FᵀF is the inverse of that matrix, with room to grow.
    """

    _stored = ("kernel_", "anchors_", "factor_", "alpha_")

    def fit(self, kernel: Kernel, X: Array, targets: Array, ridges: Array, room: int) -> Self:
        self.kernel_, self.anchors_ = kernel, kernel.embed(X)
        factor = _inverse_factor(kernel.block(self.anchors_, self.anchors_), ridges)
        self.alpha_ = factor.T @ (factor @ targets)
        self.factor_ = np.zeros((len(X) + room,) * 2)
        self.factor_[: len(X), : len(X)] = factor
        return self

    def grow(self, X: Array, targets: Array, ridge: float) -> Array:
        """Border the system with more rows, and return the scores that they had before."""
        new, old = self.kernel_.embed(X), len(self.alpha_)
        self.anchors_ = _joined(self.anchors_, new)
        values = self.kernel_.block(new, self.anchors_)
        factor, border = self.factor_[:old, :old], self.factor_[old : old + len(X), : old + len(X)]
        scores, explained = values[:, :old] @ self.alpha_, values[:, :old] @ factor.T
        corner = _inverse_factor(values[:, old:] - explained @ explained.T, ridge)
        border[:, :old], border[:, old:] = -corner @ explained @ factor, corner
        alpha = border.T @ (corner @ (targets - scores))
        alpha[:old] += self.alpha_
        self.alpha_ = alpha
        return scores

    def similarities(self, X: Array | None = None) -> Array:
        """The kernel between X and the fitted rows; by default among those, with 0 for itself."""
        if X is not None:
            return self.kernel_.block(self.kernel_.embed(X), self.anchors_)
        values = self.kernel_.block(self.anchors_, self.anchors_)
        np.fill_diagonal(values, 0)
        return values

    def __call__(self, X: Array) -> Array:
        alpha = self.alpha_
        with serial_blas() if len(X) <= 2000 else nullcontext():  # threads only slow a small batch
            return map_blocks(lambda rows: self.similarities(rows) @ alpha, X, width=len(alpha))


def _inverse_factor(gram: Array, ridges: Array | float) -> Array:
    try:
        return inverse_cholesky(gram, ridges)
    except np.linalg.LinAlgError:
        raise InputError("The kernel matrix is singular to rounding. Lower `gamma2=`.") from None


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return tuple(map(_joined, first, second))
    return np.concatenate([first, second])
