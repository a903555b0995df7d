"""Kernels that decay exponentially with a distance."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted

from semikernel.core.errors import check_positive
from semikernel.core.estimators import record_columns
from semikernel.core.linalg import squared_norms
from semikernel.core.outliers import winsorize
from semikernel.core.rows import n_rows, sample_rows
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels.base import Kernel

#: Outliers are looked for, which takes a sort of each column, only if some row lies this many
#: times as far from the center as the nearest quarter does.
SUSPECT_RATIO = 8


class Exponential(Kernel):
    """k(x, z) = exp(−γ·d(x, z)) for some distance d."""

    _stored: ClassVar[tuple[str, ...]] = ("gamma_",)

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    @property
    def is_nonnegative(self) -> bool:
        return True

    def block_diag(self, A: Rows) -> Array:
        return np.ones(n_rows(A))

    @property
    def _gamma(self) -> Any:
        """A given γ serves before `fit`."""
        return getattr(self, "gamma_", self.gamma)


class PlainExponential(Exponential):
    """One whose `_distances` work on the rows as they are."""

    def fit(self, X: Rows, y: Any = None) -> Self:
        check_positive("gamma", self.gamma)
        sample = self._checked(sample_rows(record_columns(self, X), 300))
        sample = without_outliers(sample)
        self.gamma_ = float(self.gamma or gamma_for(self._distances(sample, sample, np.float64)))
        return self

    def embed(self, X: Rows) -> Matrix:
        if self.gamma is None:
            check_is_fitted(self)
        return self._checked(X)

    def block(self, A: Matrix, B: Matrix, dtype: DTypeLike = np.float64) -> Array:
        exponents = self._distances(A, B, dtype).astype(dtype, copy=False)
        exponents *= -self._gamma
        return np.exp(exponents, out=exponents)

    def _checked(self, X: Rows) -> Matrix:
        return super().embed(X)

    def _distances(self, A: Matrix, B: Matrix, dtype: DTypeLike) -> Array:
        raise NotImplementedError


def without_outliers(X: Matrix) -> Matrix:
    """The rows from which to take a width, which one outlier would stretch over all others."""
    if sp.issparse(X):
        return X
    squares = squared_norms(X - np.median(sample_rows(X, 25), axis=0))
    is_even = squares.max() <= SUSPECT_RATIO**2 * np.quantile(squares, 0.25)
    return X if is_even else winsorize(sample_rows(X, 2000))


def gamma_for(distances: Array) -> float:
    """2 over the mean distance between rows, which is also the rule of `RBF`."""
    return 2 / float(distances.mean()) if distances.any() else 1.0
