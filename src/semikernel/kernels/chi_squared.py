"""The χ² kernel, for histograms and counts."""

from functools import reduce
from operator import iadd

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.utils import Tags

from semikernel.core.blocks import block_slices
from semikernel.core.errors import InputError
from semikernel.core.rows import dense
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels.exponential import PlainExponential

TILE_ENTRIES = 2**16


class ChiSquared(PlainExponential, tag="kernels.ChiSquared"):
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
        if X.size and X.min() < 0:
            raise InputError(
                "Negative values in data passed to ChiSquared, which compares counts. Rescale them "
                "or use RBF."
            )
        return X

    def _distances(self, A: Matrix, B: Matrix, dtype: DTypeLike) -> Array:
        # (x − z)²/(x + z) = x + z − 4/(1/x + 1/z), and the last term vanishes where x = 0.
        a_sums, b_sums = (np.asarray(X.sum(axis=1)).ravel() for X in (A, B))
        if dtype != np.float64 and not 1e-20 < b_sums.max() < min(100 / self._gamma, 1e20):
            dtype = np.float64  # too many digits would cancel
        distances = _harmonic_terms(A, B, dtype)
        distances += a_sums.astype(dtype)[:, None]
        distances += b_sums.astype(dtype)
        return np.maximum(distances, 0, out=distances)


@np.errstate(divide="ignore", over="ignore")
def _harmonic_terms(A: Matrix, B: Matrix, dtype: DTypeLike) -> Array:
    """−4·Σ 1/(1/a + 1/b), summed over columns, for each pair of rows."""
    if not sp.issparse(A) and len(np.unique(A[:50])) > A[:50].size / 4:
        return _all_terms(_inverses(A, dtype), _inverses(B.T, dtype))
    A, columns = sp.csr_array(A, copy=True), sp.csr_array(B.T) if sp.issparse(B) else B.T
    A.sum_duplicates()
    levels, values = pd.factorize(A.data)
    entries, pairs = pd.factorize(levels * A.shape[1] + A.indices)
    # One column for each distinct pair of a value and a position, which has one row of terms.
    shape, ones = (A.shape[0], len(pairs)), np.ones(A.nnz, dtype)
    incidence = sp.csr_array((ones, entries, A.indptr), shape)

    def part(span: slice) -> Array:
        level, position = np.divmod(pairs[span], A.shape[1])
        terms = _inverses(columns[position], dtype)
        terms += _inverses(values[level], dtype)[:, None]
        return incidence[:, span] @ np.divide(-4, terms, out=terms)

    return reduce(iadd, map(part, block_slices(len(pairs), B.shape[0])))


def _all_terms(inverse_rows: Array, inverse_columns: Array) -> Array:
    """The same where few values recur, in tiles that stay in cache."""
    (n, width), m = inverse_rows.shape, inverse_columns.shape[1]
    sums, weights = np.empty((n, m), inverse_rows.dtype), np.full(width, -4, inverse_rows.dtype)
    tile = np.empty((max(TILE_ENTRIES // (width * m), 1), width, m), sums.dtype)
    for start in range(0, n, len(tile)):
        rows = inverse_rows[start : start + len(tile), :, None]
        terms = np.add(rows, inverse_columns, out=tile[: len(rows)])
        np.matmul(weights, np.divide(1, terms, out=terms), out=sums[start : start + len(tile)])
    return sums


def _inverses(X: Matrix, dtype: DTypeLike) -> Array:
    return 1 / np.abs(dense(X), dtype=dtype, order="C")  # −0 must give +∞ as well
