"""Arrays, sparse matrices and data frames, as one numeric matrix with its column groups."""

from collections.abc import Mapping

import scipy.sparse as sp
from sklearn.utils import check_array

from semikernel.core.types import Matrix, Rows
from semikernel.encoding import TableEncoder, is_table


def encode(X: Rows, columns: Mapping[str, str] | None) -> tuple[Matrix, TableEncoder | None]:
    """X as numbers, and the encoder that made them if X is a table."""
    if is_table(X):
        encoder = TableEncoder(columns)
        return encoder.fit_transform(X), encoder
    if columns:
        raise ValueError("`columns` names the columns of a data frame, but X is not one.")
    X = check_array(X, accept_sparse="csr", input_name="X")
    return sp.csr_array(X) if sp.issparse(X) else X, None
