"""Rows, both as they were given and as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from semikernel.core.errors import InputError
from semikernel.core.rows import take
from semikernel.core.types import Array, Matrix, Rows
from semikernel.encoding import TableEncoder, is_table
from semikernel.encoding.columns import TextColumn
from semikernel.encoding.frames import find_column, named_columns


@dataclass
class EncodedRows:
    """Rows as they were given (`X`), and as the numbers that `encoder` made of them, if any.

    `known` has the share of each row that was neither empty nor unseen.
    """

    X: Rows
    matrix: Matrix
    known: Array
    encoder: TableEncoder | None
    _ngrams: dict[str, sp.csr_array] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, matrix: Matrix) -> "EncodedRows":
        return cls(matrix, matrix, np.ones(matrix.shape[0]), None)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: slice | Array) -> "EncodedRows":
        matrix = self.matrix[rows]
        ngrams = {name: counts[rows] for name, counts in list(self._ngrams.items())}
        X = take(self.X, rows) if self.encoder else matrix
        return EncodedRows(X, matrix, self.known[rows], self.encoder, ngrams)

    def cells(self, name: str) -> Any:
        """A column of the table, before it was encoded."""
        columns = named_columns(self.X)
        return columns[find_column(name, columns)]

    def ngrams(self, name: str) -> sp.csr_array:
        """The TF-IDF weights of a text column."""
        assert self.encoder
        if name not in self._ngrams:
            texts = (e for e in self.encoder.encoders_ if isinstance(e, TextColumn))
            column = next(text for text in texts if text.name == name)
            self._ngrams[name] = column.ngrams(column.parse(self.cells(name)))
        return self._ngrams[name]


def encode_rows(X: Rows, columns: Mapping[str, Any] | None) -> EncodedRows:
    """Check X, and fit an encoder to it if it is a table."""
    if is_table(X):
        encoder = TableEncoder(columns)
        return EncodedRows(X, *encoder.fit_read(X), encoder)
    if columns:
        raise InputError("`columns=` names the columns of a data frame, but X is not one.")
    X = check_array(X, accept_sparse="csr", input_name="X")
    return EncodedRows.of(sp.csr_array(X) if sp.issparse(X) else X)
