"""A kernel given as a matrix."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils import column_or_1d

from semikernel.core.errors import InputError
from semikernel.core.rows import sample_indices
from semikernel.core.types import Array, Rows
from semikernel.kernels.base import Kernel
from semikernel.kernels.conversions import check_square


class Precomputed(Kernel, tag="kernels.Precomputed"):
    """k(i, j) = K[i, j]. In place of rows, X holds row numbers of K, in one column.

    Parameters
    ----------
    K : array-like of shape (n, n)
        The kernel among all rows that will ever be fitted or predicted.

    Examples
    --------
    >>> Precomputed([[2, 1], [1, 3]])([[1]], [[0], [1]])
    array([[1., 3.]])
    """

    def __init__(self, K: ArrayLike) -> None:
        self.K = K

    @property
    def is_nonnegative(self) -> bool:
        return bool(np.min(self.K) >= 0)

    def fit(self, X: Rows, y: Any = None) -> Self:
        K = check_square(self.K)
        rows = sample_indices(len(K), 200, 0)
        if np.abs(K[rows] - K[:, rows].T).max() > 1e-5 * np.abs(K[rows]).max():
            raise InputError("K is not symmetric. Pass (K + K.T) / 2 if that is what you mean.")
        if not K.diagonal().any():
            raise InputError("K has a zero diagonal, as distances do. Use distance_to_kernel(K).")
        self.embed(X)
        self.n_features_in_ = 1
        return self

    def embed(self, X: Rows) -> Array:
        n = np.shape(self.K)[0]
        if np.shape(X)[1:] in ((), (1,)):
            numbers = column_or_1d(X, dtype=np.float64)
            if ((numbers >= 0) & (numbers < n) & (numbers == numbers.round())).all():
                return numbers.astype(np.intp)
        raise InputError(
            f"With Precomputed, X must be one column of row numbers from 0 to {n - 1}, such as "
            f"np.arange({n})[:, None]."
        )

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        return np.asarray(self.K)[np.ix_(A, B)].astype(dtype, copy=False)

    def block_diag(self, A: Rows) -> Array:
        return np.diagonal(self.K)[A].astype(np.float64)

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.K)  # `clone` would copy the matrix

    def __repr__(self) -> str:
        return f"Precomputed(K of shape {np.shape(self.K)})"
