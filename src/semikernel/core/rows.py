"""Checking, counting, slicing and sampling rows."""

from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import validate_data

from semikernel.core.errors import InputError
from semikernel.core.types import Array, Matrix, Rows, Seed

R = TypeVar("R", bound=Rows)

#: Exact methods hold a few n×n float64 matrices; at this size each takes 3.2 GB.
MAX_EXACT_ROWS = 20_000


def check_rows(estimator: Any, X: Rows, *, reset: bool, **options: Any) -> Matrix:
    """Return X as a finite numeric array or CSR matrix, without a copy where it is one."""
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", **options)


def refuse_exact(n: int, remedy: str) -> None:
    """Stop before an n×n matrix that is too large is allocated."""
    if n > MAX_EXACT_ROWS:
        raise InputError(
            f"The exact method needs a {n:,} × {n:,} matrix ({8 * n * n / 1e9:,.0f} GB) and is "
            f"limited to {MAX_EXACT_ROWS:,} rows. Use {remedy}."
        )


def n_rows(rows: Rows) -> int:
    if isinstance(rows, tuple):
        return n_rows(rows[0])
    return int(rows.shape[0]) if hasattr(rows, "shape") else len(rows)


def take(rows: R, index: slice | Array) -> R:
    """Select rows; a tuple is taken member by member."""
    if isinstance(rows, tuple):
        return cast(R, tuple(take(member, index) for member in rows))
    if isinstance(rows, np.ndarray) or sp.issparse(rows):
        return cast(R, cast(Matrix, rows)[index])
    return _safe_indexing(rows, index)


def dense(X: Matrix) -> Array:
    return X.toarray() if isinstance(X, sp.sparray | sp.spmatrix) else np.asarray(X)


def sample_indices(n: int, size: int, random_state: Seed) -> Array:
    """At most `size` different row numbers, ascending, in time that does not grow with `n`."""
    if n <= size:
        return np.arange(n)
    generator = np.random.default_rng(draw_seed(random_state))
    return np.sort(generator.choice(n, size, replace=False))


def sample_rows(rows: R, size: int, random_state: Seed = 0) -> R:
    n = n_rows(rows)
    return rows if n <= size else take(rows, sample_indices(n, size, random_state))


def draw_seed(random_state: Seed) -> int:
    """A seed for a part of a model, so that parts can be fitted in any order or thread."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def distinct_rows(X: Matrix) -> tuple[Array, Array]:
    """Return `first` and `inverse`: X[first] has each row once, and X[first][inverse] is X."""
    if sp.issparse(X):
        X = sp.csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        keys = [X.indices[span].tobytes() + X.data[span].tobytes() for span in spans]
    else:
        X = np.ascontiguousarray(X + 0)  # adding zero turns -0.0 into 0.0
        keys = X.view(f"V{X.shape[1] * X.itemsize}").ravel().tolist()
    inverse = pd.factorize(np.array(keys, dtype=object))[0]
    return np.unique(inverse, return_index=True)[1], inverse
