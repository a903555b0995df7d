"""The χ² kernel, for histograms and counts."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_non_negative

from semikernel.core.rows import dense
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels.exponential import Exponential

#: Entries of a table of terms that stays in cache.
TABLE_ENTRIES = 2**17


class ChiSquared(Exponential):
    """k(x, z) = exp(−γ·Σ(x − z)²/(x + z)) on non-negative rows, with 0/0 = 0.

    Zeros cost nothing, and a value that recurs in a column, as counts do, is worked out once.

    Parameters
    ----------
    gamma
        By default, 2 over the mean χ² distance between fitted rows.

    Attributes
    ----------
    gamma_ : float
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _checked(self, X: Rows) -> Matrix:
        X = super()._checked(X)
        check_non_negative(X, "ChiSquared, which compares counts. Rescale them or use RBF")
        return X

    def _distances(self, A: Matrix, B: Matrix, dtype: DTypeLike) -> Array:
        # (x − z)²/(x + z) = x + z − 4/(1/x + 1/z), and the last term vanishes where x = 0.
        a_sums, b_sums = (np.asarray(X.sum(axis=1)).ravel() for X in (A, B))
        if dtype != np.float64 and not 1e-20 < b_sums.max() < min(100 / self._gamma, 1e20):
            dtype = np.float64  # too many digits would cancel
        A = sp.csr_array(A, copy=True)
        A.sum_duplicates()
        distances = _harmonic_terms(A, B, dtype)
        distances += a_sums.astype(dtype)[:, None]
        distances += b_sums.astype(dtype)
        return np.maximum(distances, 0, out=distances)


@np.errstate(divide="ignore", over="ignore")
def _harmonic_terms(A: sp.csr_array, B: Matrix, dtype: DTypeLike) -> Array:
    """−4·Σ 1/(1/a + 1/b), summed over columns, for each pair of rows."""
    positions, used = pd.factorize(A.indices)
    columns = B.T.tocsr()[used] if sp.issparse(B) else B.T[used]
    inverses = lambda rows: np.abs(1 / dense(rows).astype(dtype, order="C"))  # noqa: E731
    is_narrow = len(used) * B.shape[0] <= 64 * TABLE_ENTRIES
    inverse_columns = inverses(columns) if is_narrow else None

    def table(where: Array, values: Array) -> Array:
        terms = inverse_columns[where] if is_narrow else inverses(columns[where])
        terms += inverses(values)[:, None]
        return np.divide(-4, terms, out=terms)

    def gather(entries: Array, pointers: Array, terms: Array) -> Array:
        shape = (len(pointers) - 1, len(terms))
        return sp.csr_array((np.ones(len(entries), dtype), entries, pointers), shape) @ terms

    levels, values = pd.factorize(A.data)
    entries, pairs = pd.factorize(levels * len(used) + positions)
    if len(pairs) * B.shape[0] <= 8 * TABLE_ENTRIES:
        return gather(entries, A.indptr, table(pairs % len(used), values[pairs // len(used)]))
    sums = np.empty((A.shape[0], B.shape[0]), dtype)
    step = max(2 * TABLE_ENTRIES * A.shape[0] // (A.nnz * B.shape[0]), 1)
    for start in range(0, A.shape[0], step):
        pointers = A.indptr[start : start + step + 1]
        span = slice(pointers[0], pointers[-1])
        terms = table(positions[span], A.data[span])
        sums[start : start + step] = gather(np.arange(len(terms)), pointers - span.start, terms)
    return sums
