"""Class scores on the representatives, which take in new labels without a new factorization."""

from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import lapack

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import squared_norms
from semikernel.core.errors import InputError
from semikernel.core.storable import Storable
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array
from semikernel.kernels import Kernel


class RelevanceKernel(Kernel):
    """k(x, z) = exp(−‖s∘(x − z)‖), where s is larger for columns that tell the classes apart.

    Its peak and heavy tail serve near and far neighbors alike, so a stream needs no search for a
    width. The caller checks the rows.
    """

    _stored = ("center_", "scale_")

    def fit_classes(self, X: Array, targets: Array, spreads: Array) -> Self:
        """Weigh columns by the share of their variance that lies between the classes."""
        self.center_ = X.mean(axis=0)
        rows = (X - self.center_) / spreads
        between = (1 / targets.sum(axis=0).clip(1)) @ np.square(targets.T @ rows)
        relevance = between / np.square(rows).sum(axis=0).clip(1e-12)
        relevance += relevance.mean() / 2 + 1e-3  # equal class means don't make a column useless
        self.scale_ = np.sqrt(relevance / relevance.sum()) / spreads
        return self

    def embed(self, X: Array) -> Array:
        """[x, ‖x‖², 1], so that one product gives squared distances."""
        rows = np.ones((len(X), X.shape[1] + 2))
        scaled = np.multiply(X - self.center_, self.scale_, out=rows[:, :-2])
        rows[:, -2] = squared_norms(scaled) * (1 + 1e-12) + 1e-8  # rounding must not go below 0
        return rows

    def block(self, A: Array, B: Array, dtype: DTypeLike = np.float64) -> Array:
        left = -2 * A
        left[:, -2:] = A[:, :-3:-1]
        values = left @ B.T
        np.sqrt(values, out=values)
        return np.exp(np.negative(values, out=values), out=values)


class Scorer(Storable):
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
    gram.flat[:: len(gram) + 1] += ridges
    upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise InputError("The kernel matrix is singular to rounding. Use a smaller gamma2.")
    return lapack.dtrtri(upper, overwrite_c=True)[0].T


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return tuple(map(_joined, first, second))
    return np.concatenate([first, second])
