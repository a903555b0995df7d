"""A smooth function through values on rows."""

from typing import Self

import numpy as np

from semikernel.core.linalg import solve_regularized
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.kernels import RBF

N_LANDMARKS = 300
KERNEL = RBF(gamma=1.0)


class Trend(Storable):
    """Gaussian kernel ridge regression on a view, with its last rows as the landmarks."""

    _stored = ("landmarks_", "mean_", "coefficients_")

    def fit(self, rows: Array, values: Array) -> Self:
        self.landmarks_, self.mean_ = rows[-N_LANDMARKS:].copy(), values.mean(axis=0)
        gram = KERNEL(rows, self.landmarks_)
        system = gram.T @ gram + 0.05 * gram[-N_LANDMARKS:]
        self.coefficients_ = solve_regularized(system, gram.T @ (values - self.mean_), 1e-6)
        return self

    def __call__(self, rows: Array) -> Array:
        return KERNEL.dot(rows, KERNEL.embed(self.landmarks_), self.coefficients_) + self.mean_

    def gradient_products(self, rows: Array) -> Array:
        """Σ ∇f·∇fᵀ over `rows` and outputs, up to a constant factor."""
        gram = KERNEL(rows, self.landmarks_)
        products = np.zeros((rows.shape[1], rows.shape[1]))
        for column in self.coefficients_.T:
            gradients = gram @ (column[:, None] * self.landmarks_) - (gram @ column)[:, None] * rows
            products += gradients.T @ gradients
        return products
