"""The least-squares support vector machine."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from semikernel.core.distances import inner_products
from semikernel.core.linalg import leading_eigenpairs, solve_regularized
from semikernel.core.rows import dense, sample_indices
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.kernels.conversions import center
from semikernel.learners.base import LinearLearner
from semikernel.learners.bases import KernelColumns, OwnFeatures

#: The ridges to choose from, as multiples of the labeled rows' variance under the kernel.
RIDGES = np.logspace(-6, 1, 29)
MAX_DIRECT_SIZE = 2000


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
        "exact" solves the dual, and the others the primal on `rank` features. "auto" is exact up
        to 2·`rank` labeled rows, and at any size for a kernel with features of its own.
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

    ridge_: float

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
        super().__init__(
            kernel,
            approximation=approximation,
            rank=rank,
            unlabeled=unlabeled,
            random_state=random_state,
        )
        self.ridge = ridge

    def _learn(self, X: Rows, targets: Array) -> None:
        if self.ridge is not None and not 0 < self.ridge < np.inf:
            raise ValueError(f"ridge must be positive; got {self.ridge}.")
        # Centering the codes and the features takes the bias out of the system.
        mean_code = 2 * targets.mean(axis=0) - 1
        codes = 2 * targets - 1 - mean_code
        basis = self._fit_basis(X)
        if isinstance(basis, KernelColumns):
            gram = basis.gram()
            mean_basis, self.weights_ = gram.mean(axis=0), self._solve_dual(gram, codes)
        elif isinstance(basis, OwnFeatures):
            features = basis.transform(X)
            mean_basis = np.asarray(features.mean(axis=0)).ravel()
            self.weights_ = self._solve_on(features, mean_basis, codes)
        else:
            scatter, total, cross = basis.moments(X, codes)
            mean_basis = total / len(codes)
            self.weights_ = self._solve_primal(scatter, mean_basis, cross, codes)
        self.intercept_ = mean_code - mean_basis @ self.weights_

    def _solve_on(self, features: Matrix, mean: Array, codes: Array) -> Array:
        """By the smaller of the two systems, or iteratively if both are large."""
        n, width = features.shape
        if width <= min(n, MAX_DIRECT_SIZE):
            return self._solve_primal(dense(features.T @ features), mean, features.T @ codes, codes)
        if n <= MAX_DIRECT_SIZE:
            return features.T @ self._solve_dual(inner_products(features, features), codes)
        if self.ridge is None:
            rows = sample_indices(n, MAX_DIRECT_SIZE, self.random_state)
            self._solve_on(features[rows], mean, codes[rows] - codes[rows].mean(axis=0))
        self.ridge_ = float(self.ridge or self.ridge_)
        return Ridge(self.ridge_, solver="lsqr", tol=1e-6).fit(features, codes).coef_.T

    def _solve_dual(self, gram: Array, codes: Array) -> Array:
        alphas = self._solve(center(gram), codes, codes, is_dual=True)
        return alphas - alphas.mean(axis=0)  # their sum is 0 but for rounding

    def _solve_primal(self, scatter: Array, mean: Array, cross: Array, codes: Array) -> Array:
        return self._solve(scatter - len(codes) * np.outer(mean, mean), cross, codes, is_dual=False)

    def _solve(self, matrix: Array, right: Array, codes: Array, *, is_dual: bool) -> Array:
        if self.ridge is not None:
            self.ridge_ = float(self.ridge)
            with serial_blas():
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
