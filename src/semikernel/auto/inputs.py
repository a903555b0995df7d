"""Arrays, sparse matrices and data frames, as one numeric matrix with its column groups."""

from collections.abc import Mapping

import scipy.sparse as sp
from sklearn.utils import check_array

from semikernel.core.errors import InputError
from semikernel.core.types import Matrix, Rows, Seed
from semikernel.encoding import TableEncoder, is_table


class RowIndex:
    """All that is known of some rows before any label is read. It stands for X in a fit."""

    def __init__(
        self, X: Rows, columns: Mapping[str, str] | None = None, random_state: Seed = 0
    ) -> None:
        self.X = X
        self.matrix, self.encoder = encode(X, columns)

    def __len__(self) -> int:
        return self.matrix.shape[0]


def encode(X: Rows, columns: Mapping[str, str] | None) -> tuple[Matrix, TableEncoder | None]:
    """X as numbers, and the encoder that made them if X is a table."""
    if isinstance(X, RowIndex):
        return X.matrix, X.encoder
    if is_table(X):
        encoder = TableEncoder(columns)
        return encoder.fit_transform(X), encoder
    if columns:
        raise InputError("`columns` names the columns of a data frame, but X is not one.")
    X = check_array(X, accept_sparse="csr", input_name="X")
    return sp.csr_array(X) if sp.issparse(X) else X, None
