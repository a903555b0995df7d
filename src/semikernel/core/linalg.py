"""Dense linear algebra that the solvers share."""

import numpy as np
import scipy.linalg

from semikernel.core.distances import squared_norms
from semikernel.core.types import Array


def leading_eigenpairs(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of a symmetric matrix, descending, and their vectors."""
    size = len(matrix)
    if count is not None and count < size // 10:
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :count])


def whitening(gram: Array, cutoff: float = 1e-12) -> Array:
    """W = UΛ^(−½), so that WᵀKW = I, without eigenvalues under `cutoff` times the largest."""
    values, vectors = leading_eigenpairs(gram)
    if values[0] <= 0:
        return np.zeros((len(gram), 1), gram.dtype)
    kept = values > cutoff * values[0]
    return vectors[:, kept] / np.sqrt(values[kept])


def solve_regularized(gram: Array, right: Array, ridge: float | Array) -> Array:
    """Solve (gram + diag(ridge))·x = right for a positive semi-definite `gram`."""
    system = np.array(gram, dtype=np.float64)
    system[np.diag_indices_from(system)] += ridge
    try:
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(system, lower=True), right)
    except np.linalg.LinAlgError:  # rounding outweighed the ridge
        return scipy.linalg.lstsq(system, right)[0]


def unit_rows(X: Array) -> Array:
    """Scale each row to length 1; zero rows stay zero."""
    norms = np.sqrt(squared_norms(X))
    return X / np.where(norms > 0, norms, 1)[:, None]
