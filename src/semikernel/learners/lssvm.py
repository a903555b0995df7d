"""The least-squares support vector machine."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from semikernel.core.errors import check_positive
from semikernel.core.linalg import inner_products, solve_regularized, squared_norms
from semikernel.core.ridge import RidgePath
from semikernel.core.rows import dense, sample_indices
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel
from semikernel.kernels.conversions import center
from semikernel.learners.base import LinearLearner
from semikernel.learners.feature_maps import EmpiricalKernelMap, ExplicitFeatures

#: The ridges to choose from, as multiples of the labeled rows' variance under the kernel.
RIDGES = np.logspace(-6, 1, 29)
#: Larger systems are solved iteratively.
MAX_DIRECT_SIZE = 2000


class LSSVM(LinearLearner, tag="learners.LSSVM"):
    """Minimize ‖Φw + b − c‖² + ridge·‖w‖² for ±1 codes c, one class against the rest.

    The kernel learns from all rows; the bias b is not penalized.

    Parameters
    ----------
    kernel
        `RBF()` by default.
    ridge
        By default, the value with the least generalized cross-validation error, in which equal
        rows count once.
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
        check_positive("ridge", self.ridge)
        # Centering the codes and the features takes the bias out of the system.
        mean_code = 2 * targets.mean(axis=0) - 1
        codes = 2 * targets - 1 - mean_code
        basis = self._fit_basis(X)
        copies = np.arange(len(codes)) if self.ridge else _number_copies(basis, X)
        if isinstance(basis, EmpiricalKernelMap):
            gram = basis.gram()
            mean_basis, self.weights_ = gram.mean(axis=0), self._solve_dual(gram, codes, copies)
        elif isinstance(basis, ExplicitFeatures):
            features = basis.transform(X)
            mean_basis = np.asarray(features.mean(axis=0)).ravel()
            self.weights_ = self._solve_on(features, mean_basis, codes, copies)
        else:
            scatter, total, cross = basis.moments(X, codes)
            mean_basis = total / len(codes)
            scatter -= np.outer(total, mean_basis)
            self.weights_ = self._solve(scatter, cross, codes, copies, is_dual=False)
        self.intercept_ = mean_code - mean_basis @ self.weights_

    def _solve_on(self, features: Matrix, mean: Array, codes: Array, copies: Array) -> Array:
        """By the smaller of the two systems, or iteratively if both are large."""
        n, width = features.shape
        if width <= min(n, MAX_DIRECT_SIZE):
            scatter = dense(features.T @ features) - n * np.outer(mean, mean)
            return self._solve(scatter, features.T @ codes, codes, copies, is_dual=False)
        if n <= MAX_DIRECT_SIZE:
            return features.T @ self._solve_dual(inner_products(features, features), codes, copies)
        if self.ridge is None:
            rows = sample_indices(n, MAX_DIRECT_SIZE, self.random_state)
            centered = codes[rows] - codes[rows].mean(axis=0)
            self._solve_on(features[rows], mean, centered, copies[rows])
        self.ridge_ = float(self.ridge or self.ridge_)
        return Ridge(self.ridge_, solver="lsqr", tol=1e-6).fit(features, codes).coef_.T

    def _solve_dual(self, gram: Array, codes: Array, copies: Array) -> Array:
        alphas = self._solve(center(gram), codes, codes, copies, is_dual=True)
        return alphas - alphas.mean(axis=0)  # their sum is 0 but for rounding

    def _solve(
        self, matrix: Array, right: Array, codes: Array, copies: Array, *, is_dual: bool
    ) -> Array:
        if self.ridge is not None:
            self.ridge_ = float(self.ridge)
            with serial_blas():
                return solve_regularized(matrix, right, self.ridge_)
        path = RidgePath(matrix, right)
        path.truncate(len(codes) - 1)  # centering took one direction
        energies = squared_norms(path.projected) / (1 if is_dual else path.values)
        self.ridge_ = _choose_ridge(path.values, energies, _merged(codes, copies))
        return path.coefficients(np.array([self.ridge_]))[0]


def _number_copies(basis: FeatureMap, X: Rows) -> Array:
    """A number for each row, which the rows that the basis cannot tell apart share."""
    directions = np.random.default_rng(0).normal(size=(basis.rank_, 2))
    places = np.asarray(basis.dot(X, directions), np.float32)  # without the rounding of copies
    return pd.factorize(places.ravel().view(np.int64))[0]


def _merged(codes: Array, copies: Array) -> Array:
    """One code for each set of copies, with the energy of their mean.

    A left-out row is predicted by its copies, which would make interpolation look faultless.
    """
    counts = np.bincount(copies)
    sums = np.column_stack([np.bincount(copies, column) for column in codes.T])
    return sums[counts > 0] / np.sqrt(counts[counts > 0, None])


def _choose_ridge(values: Array, energies: Array, codes: Array) -> float:
    """By generalized cross-validation, from the codes' energy along each eigenvector."""
    ridges = RIDGES * (values.sum() / len(codes) or 1)
    unfitted = ridges[:, None] / (values + ridges[:, None])
    spare = max(len(codes) - 1 - len(values), 0)
    outside = max(np.square(codes).sum() - energies.sum(), 0) if spare else 0
    freedom = np.maximum(spare + unfitted.sum(axis=1), 1e-12)
    errors = (outside + np.square(unfitted) @ energies) / freedom**2
    return float(ridges[np.flatnonzero(errors <= errors.min() * (1 + 1e-6))[0]])
