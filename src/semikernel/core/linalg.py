"""Linear algebra that the solvers share: norms and products of rows, then dense factorizations."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.linalg import lapack
from sklearn.utils.extmath import safe_sparse_dot

from semikernel.core.rows import dense
from semikernel.core.types import Array, Matrix


def squared_norms(X: Matrix) -> Array:
    if isinstance(X, sp.sparray | sp.spmatrix):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def inner_products(A: Matrix, B: Matrix) -> Array:
    if sp.issparse(A) and sp.issparse(B):  # without a sparse result on the way
        return safe_sparse_dot(A, B.T, dense_output=True)
    return dense(A @ B.T)


def total_variance(X: Matrix) -> float:
    """The mean squared distance of the rows from their mean."""
    if not sp.issparse(X):
        return float(np.var(X, axis=0, dtype=np.float64).sum())
    X = X.astype(np.float64)
    return float(squared_norms(X).mean() - np.square(np.asarray(X.mean(axis=0))).sum())


def leading_eigenpairs(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of a symmetric matrix, descending, and their vectors."""
    size = len(matrix)
    values = vectors = np.empty(0)
    if count is not None and count < size // 10:
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    if len(values) != count:  # the subset comes short where it would split equal eigenvalues
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :count])


def whitening(gram: Array, cutoff: float = 1e-12) -> Array:
    """W = UΛ^(−½), so that WᵀKW = I, without eigenvalues under `cutoff` times the largest."""
    values, vectors = leading_eigenpairs(gram)
    if values[0] <= 0:
        return np.zeros((len(gram), 1), gram.dtype)
    kept = values > cutoff * values[0]
    return vectors[:, kept] / np.sqrt(values[kept])


def pivoted_whitening(gram: Array, cutoff: float = 1e-10) -> tuple[Array, Array]:
    """`kept` and an upper triangular W with WᵀK[kept, kept]W = I, by pivoted Cholesky.

    Each next row is the one that the earlier ones explain least, until they explain all but
    `cutoff` of the largest diagonal entry. W[:r, :r] whitens the first r rows alone.
    """
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=cutoff * gram.diagonal().max())
    if rank == 0:
        return np.arange(1), np.zeros((1, 1))
    return pivots[:rank] - 1, np.triu(lapack.dtrtri(factor[:rank, :rank])[0])


def above_rounding(gram: Array) -> Array:
    """A summed Gram matrix, lifted by its own rounding error so that it stays definite."""
    lift = 4 * np.finfo(np.float64).eps * np.sqrt(len(gram)) * gram.diagonal().mean()
    return gram + lift * np.eye(len(gram))


def times_triangular(rows: Array, upper: Array, panel: int = 192) -> Array:
    """rows @ upper in half the operations. BLAS's trmm would do, but SciPy's holds the GIL."""
    product = np.empty(rows.shape, rows.dtype)
    for start in range(0, len(upper), panel):
        stop = start + panel
        np.matmul(rows[..., :stop], upper[:stop, start:stop], out=product[..., start:stop])
    return product


def solve_regularized(gram: Array, right: Array, ridge: float | Array) -> Array:
    """Solve (gram + diag(ridge))·x = right for a positive semi-definite `gram`."""
    system = np.array(gram, dtype=np.float64)
    system[np.diag_indices_from(system)] += ridge
    try:
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(system, lower=True), right)
    except np.linalg.LinAlgError:  # rounding outweighed the ridge
        return scipy.linalg.lstsq(system, right)[0]


def inverse_cholesky(gram: Array, ridges: Array | float) -> Array:
    """The lower triangular F with FᵀF = (gram + diag(ridges))⁻¹. It overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += ridges
    upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is singular to rounding.")
    return lapack.dtrtri(upper, overwrite_c=True)[0].T


def unit_rows(X: Array) -> Array:
    """Scale each row to length 1; zero rows stay zero."""
    norms = np.sqrt(squared_norms(X))
    return X / np.where(norms > 0, norms, 1)[:, None]


def inverse_definite(gram: Array, ridge: float | Array) -> Array:
    """(gram + diag(ridge))⁻¹ in float64, for a ridge that outweighs the rounding in `gram`."""
    system = np.array(gram, np.float64).T  # in LAPACK's order, so that it works in place
    system[np.diag_indices_from(system)] += ridge
    factor = lapack.dpotrf(system, lower=True, overwrite_a=True)[0]
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    lower[np.diag_indices_from(lower)] /= 2
    return lower + lower.T
