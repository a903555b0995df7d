"""Operations on kernel matrices and distance matrices."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from semikernel.core.errors import InputError
from semikernel.core.types import Array


def center(K: ArrayLike, K_train: ArrayLike | None = None) -> Array:
    """The kernel after moving the origin to the mean of the training rows: J·K·J.

    For new rows, `K` is k(new, training) and `K_train` is k(training, training).

    Examples
    --------
    >>> center([[0, 0], [0, 4]])
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    centered = check_array(K, dtype=np.float64, copy=True, input_name="K")
    centered -= check_square(centered if K_train is None else K_train).mean(axis=0)
    centered -= centered.mean(axis=1, keepdims=True)
    return centered


def normalize(
    K: ArrayLike, row_diag: ArrayLike | None = None, column_diag: ArrayLike | None = None
) -> Array:
    """k(x, z)/√(k(x, x)·k(z, z)), or 0 where a row has length 0.

    Unless `K` compares a set of rows with itself, give k(x, x) and k(z, z) as the two diagonals.
    """
    K, rows, columns = _with_diagonals(K, row_diag, column_diag)
    lengths = np.sqrt(rows.clip(0)) * np.sqrt(columns.clip(0))
    return np.divide(K, lengths, out=np.zeros(K.shape), where=lengths > 0)


def kernel_to_distance(
    K: ArrayLike, row_diag: ArrayLike | None = None, column_diag: ArrayLike | None = None
) -> Array:
    """The distance √(k(x, x) − 2·k(x, z) + k(z, z)). The diagonals are as in `normalize`."""
    K, rows, columns = _with_diagonals(K, row_diag, column_diag)
    return np.sqrt(np.maximum(rows + columns - 2 * K, 0))


def distance_to_kernel(D: ArrayLike, D_train: ArrayLike | None = None) -> Array:
    """The centered kernel −½·J·D²·J. New rows are given as in `center`.

    It is positive semi-definite only if the distances are Euclidean in some space.

    Examples
    --------
    >>> kernel_to_distance(distance_to_kernel([[0, 3], [3, 0]]))
    array([[0., 3.],
           [3., 0.]])
    """
    training = None if D_train is None else np.square(D_train, dtype=np.float64)
    return center(np.square(D, dtype=np.float64), training) / -2


def check_square(K: ArrayLike) -> Array:
    matrix = check_array(K, dtype=np.float64, input_name="K")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"Expected the square matrix among one set of rows; got shape {matrix.shape}."
        )
    return matrix


def _with_diagonals(
    K: ArrayLike, row_diag: ArrayLike | None, column_diag: ArrayLike | None
) -> tuple[Array, Array, Array]:
    matrix = check_array(K, dtype=np.float64, input_name="K")
    if row_diag is None and column_diag is None:
        row_diag = column_diag = check_square(matrix).diagonal()
    rows, columns = np.asarray(row_diag), np.asarray(column_diag)
    if rows.shape + columns.shape != matrix.shape:
        raise InputError(f"K has shape {matrix.shape}: give one diagonal of each of these lengths.")
    return matrix, rows[:, None], columns
