"""The polynomial kernel."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from semikernel.core.errors import check_positive
from semikernel.core.estimators import record_columns
from semikernel.core.linalg import inner_products, squared_norms
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels.base import Kernel


class Polynomial(Kernel, tag="kernels.Polynomial"):
    """k(x, z) = (γ·xᵀz + coef0)^degree.

    Parameters
    ----------
    degree
        A positive integer.
    gamma
        By default, 1 over the mean squared length of the fitted rows.
    coef0
        At least 0.

    Attributes
    ----------
    gamma_ : float
    """

    _stored = ("gamma_",)

    def __init__(self, degree: int = 2, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_nonnegative(self) -> bool:
        return self.degree % 2 == 0

    def fit(self, X: Rows, y: Any = None) -> Self:
        check_positive("gamma", self.gamma)
        check_scalar(self.degree, "degree", (int, np.integer), min_val=1)
        check_scalar(self.coef0, "coef0", (int, float, np.number), min_val=0)
        sample = super().embed(sample_rows(record_columns(self, X), 10_000))
        self.gamma_ = float(self.gamma or 1 / (squared_norms(sample).mean() or 1))
        return self

    def embed(self, X: Rows) -> Matrix:
        """Rows times √γ."""
        if self.gamma is None:
            check_is_fitted(self)
        return super().embed(X) * (self.gamma or self.gamma_) ** 0.5

    def block(self, A: Matrix, B: Matrix, dtype: DTypeLike = np.float64) -> Array:
        return self._power(inner_products(A, B)).astype(dtype, copy=False)

    def block_diag(self, A: Matrix) -> Array:
        return self._power(squared_norms(A))

    def _power(self, products: Array) -> Array:
        products += self.coef0
        power = products if self.degree < 3 else products.copy()
        for _ in range(self.degree - 1):  # much faster than the general `**`
            power *= products
        return power
