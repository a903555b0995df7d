"""The Gaussian kernel."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from semikernel.core.distances import inner_products, squared_norms, total_variance
from semikernel.core.rows import check_rows, dense, n_rows, sample_rows, take
from semikernel.core.types import Array, Rows
from semikernel.kernels.base import Kernel

#: Beyond this γ‖z‖², a matrix product leaves the exponent with too few digits.
_MAX_REACH = {np.dtype(np.float32): 100.0, np.dtype(np.float64): 1e5}


class RBF(Kernel):
    """k(x, z) = exp(−γ‖x − z‖²).

    Parameters
    ----------
    gamma
        By default, 1 over the mean squared distance of the fitted rows from their mean.

    Attributes
    ----------
    gamma_ : float
    """

    _stored = ("gamma_", "center_")

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    @property
    def is_nonnegative(self) -> bool:
        return True

    def fit(self, X: Rows, y: Any = None) -> Self:
        if self.gamma is not None and not self.gamma > 0:
            raise ValueError(f"gamma must be positive; got {self.gamma}.")
        X = check_rows(self, sample_rows(X, 10_000), reset=True, dtype=np.float64)
        self.gamma_ = float(self.gamma or 1 / (total_variance(X) or 1))
        self.center_ = None if sp.issparse(X) else np.median(sample_rows(X, 500), axis=0)
        return self

    def embed(self, X: Rows) -> Rows:
        """Rows, centered if dense, and their squared norms."""
        if self.gamma is None:
            check_is_fitted(self)
        X = super().embed(X)
        if getattr(self, "center_", None) is not None:
            X = dense(X) - self.center_
        return X, squared_norms(X)

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        exponents = self._exponents(A, B, np.dtype(dtype))
        return np.exp(exponents, out=exponents)

    def block_diag(self, A: Rows) -> Array:
        return np.ones(n_rows(A))

    def _exponents(self, A: Rows, B: Rows, dtype: np.dtype) -> Array:
        (a, a_norms), (b, b_norms) = A, B
        gamma = getattr(self, "gamma_", None) or self.gamma
        if sp.issparse(a) or sp.issparse(b):
            distances = a_norms[:, None] + b_norms - 2 * inner_products(a, b)
            return (-gamma * np.maximum(distances, 0)).astype(dtype, copy=False)
        # One product of augmented rows gives 2γ·aᵀb − γ‖a‖² − γ‖b‖².
        scale = (2 * gamma) ** 0.5
        left = np.column_stack([scale * a, -gamma * a_norms, np.ones(len(a))])
        right = np.column_stack([scale * b, np.ones(len(b)), -gamma * b_norms])
        with np.errstate(over="ignore", invalid="ignore"):
            exponents = left.astype(dtype, copy=False) @ right.astype(dtype, copy=False).T
        # Digits cancel only where a is near b, so b alone tells which columns need more care.
        far = np.flatnonzero(gamma * b_norms > _MAX_REACH[dtype])
        if far.size and dtype == np.float32:
            exponents[:, far] = self._exponents(A, take(B, far), np.dtype(np.float64)).clip(-1e3)
        elif far.size:
            exponents[:, far] = -gamma * cdist(a, b[far], "sqeuclidean")
        return exponents
