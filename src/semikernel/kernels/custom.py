"""A kernel from the user's own function, which any `kernel=` parameter accepts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import clone

from semikernel.core.errors import InputError
from semikernel.core.rows import dense, n_rows
from semikernel.core.types import Array, Matrix
from semikernel.kernels.base import Kernel

DIAGONAL_ROWS = 128


class Custom(Kernel, tag="kernels.Custom"):
    """k(X, Z) = function(X, Z). A plain function given as `kernel=` is wrapped in this.

    Parameters
    ----------
    function
        Takes two matrices of rows and returns their kernel matrix, which must be positive
        semi-definite. It may be called from several threads at once.
    nonnegative
        Whether its values are never negative.

    Examples
    --------
    >>> Custom(lambda X, Z: np.minimum(X, Z.T))([[1], [2]])
    array([[1., 1.],
           [1., 2.]])
    """

    def __init__(
        self, function: Callable[[Matrix, Matrix], Any], nonnegative: bool = False
    ) -> None:
        self.function = function
        self.nonnegative = nonnegative

    @property
    def is_nonnegative(self) -> bool:
        return self.nonnegative

    def block(self, A: Matrix, B: Matrix, dtype: DTypeLike = np.float64) -> Array:
        values, shape = dense(self.function(A, B)).astype(dtype), (n_rows(A), n_rows(B))
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(
                "A kernel function must return one finite value for each pair of rows, here of "
                f"shape {shape}; got shape {values.shape}, {np.isfinite(values).sum()} finite."
            )
        return values

    def block_diag(self, A: Matrix) -> Array:
        blocks = (A[start : start + DIAGONAL_ROWS] for start in range(0, n_rows(A), DIAGONAL_ROWS))
        return np.concatenate([self.block(rows, rows).diagonal().copy() for rows in blocks])


def fresh_kernel(kernel: Any, default: Kernel) -> Kernel:
    """An unfitted copy of an estimator's `kernel` parameter, or `default` in place of None."""
    if kernel is None:
        return default
    if isinstance(kernel, Kernel):
        return clone(kernel)
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    raise TypeError(
        f"Expected a kernel from semikernel.kernels, such as RBF(), or a function; got {kernel!r}."
    )
