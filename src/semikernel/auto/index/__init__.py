"""The work on some rows that needs no labels: their encoding, views, graphs and kernels."""

from semikernel.auto.index.row_index import RowIndex, index_of
from semikernel.auto.index.rows import EncodedRows

__all__ = ["EncodedRows", "RowIndex", "index_of"]
