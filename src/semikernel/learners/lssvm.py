"""The least-squares support vector machine."""

from typing import Any

import numpy as np

from semikernel.core.linalg import leading_eigenpairs, solve_regularized
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.kernels.conversions import center
from semikernel.learners.base import LinearLearner
from semikernel.learners.bases import KernelColumns

#: The ridges to choose from, as multiples of the labeled rows' variance under the kernel.
RIDGES = np.logspace(-6, 1, 29)


class LSSVM(LinearLearner):
    """Minimize ‖Φw + b − c‖² + ridge·‖w‖² for ±1 codes c, one class against the rest.

    The kernel learns from all rows; the bias b is not penalized.

    Parameters
    ----------
    kernel
        `RBF()` by default.
    ridge
        By default, the value with the least generalized cross-validation error.
    approximation
        "exact" solves the dual, or the primal if the kernel has few features of its own. The
        others solve the primal on `rank` features. "auto" is exact up to 2·`rank` labeled rows.
    rank
        Size of the approximation.
    unlabeled
        The value that marks unlabeled rows, besides `None` and NaN.

    Attributes
    ----------
    kernel_ : Kernel
    ridge_ : float
    approximation_ : str
        What "auto" resolved to.

    Examples
    --------
    >>> LSSVM().fit([[0], [1], [8], [9]], ["low", None, None, "high"]).predict([[2], [7]]).tolist()
    ['low', 'high']
    """

    _stored = ("ridge_",)

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        ridge: float | None = None,
        approximation: Approximation = "auto",
        rank: int = 1000,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.ridge = ridge
        self.approximation = approximation
        self.rank = rank
        self.unlabeled = unlabeled
        self.random_state = random_state

    def _learn(self, X: Rows, targets: Array) -> None:
        if self.ridge is not None and not 0 < self.ridge < np.inf:
            raise ValueError(f"ridge must be positive; got {self.ridge}.")
        # Centering the codes and the features takes the bias out of the system.
        mean_code = 2 * targets.mean(axis=0) - 1
        codes = 2 * targets - 1 - mean_code
        basis = self._fit_basis(X)
        if isinstance(basis, KernelColumns):
            gram = basis.gram()
            mean_basis = gram.mean(axis=0)
            weights = self._solve(center(gram), codes, codes, is_dual=True)
            self.weights_ = weights - weights.mean(axis=0)  # their sum is 0 but for rounding
        else:
            scatter, total, cross = basis.moments(X, codes)
            mean_basis = total / len(codes)
            scatter -= np.outer(total, mean_basis)
            self.weights_ = self._solve(scatter, cross, codes, is_dual=False)
        self.intercept_ = mean_code - mean_basis @ self.weights_

    def _solve(self, matrix: Array, right: Array, codes: Array, *, is_dual: bool) -> Array:
        if self.ridge is not None:
            self.ridge_ = float(self.ridge)
            return solve_regularized(matrix, right, self.ridge_)
        values, vectors = leading_eigenpairs(matrix)
        count = min(np.count_nonzero(values > 1e-12 * abs(values[0])), len(codes) - 1)
        values, vectors = values[:count], vectors[:, :count]
        projected = vectors.T @ right
        energies = np.square(projected).sum(axis=1) / (1 if is_dual else values)
        self.ridge_ = _choose_ridge(values, energies, codes)
        return vectors @ (projected / (values + self.ridge_)[:, None])


def _choose_ridge(values: Array, energies: Array, codes: Array) -> float:
    """By generalized cross-validation, from the codes' energy along each eigenvector."""
    ridges = RIDGES * (values.sum() / len(codes) or 1)
    unfitted = ridges[:, None] / (values + ridges[:, None])
    spare = len(codes) - 1 - len(values)
    outside = max(np.square(codes).sum() - energies.sum(), 0) if spare else 0
    freedom = np.maximum(spare + unfitted.sum(axis=1), 1e-12)
    errors = (outside + np.square(unfitted) @ energies) / freedom**2
    return float(ridges[np.flatnonzero(errors <= errors.min() * (1 + 1e-6))[0]])
