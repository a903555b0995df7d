"""The rows of a loop as named cells, whether they came as a file, a frame or a matrix."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from semikernel.core.types import Matrix
from semikernel.encoding.added import added_columns
from semikernel.encoding.cells import Cells
from semikernel.encoding.frames import is_table, named_columns
from semikernel.labeling.loop import LabelingLoop


class MatrixColumns(Mapping[str, Cells]):
    """The columns of a matrix as x0, x1 and so on, each made only when it is asked for."""

    def __init__(self, X: Matrix) -> None:
        self.X: Any = sp.csr_array(X) if sp.issparse(X) else np.asarray(X)
        self._places = {f"x{place}": place for place in range(self.X.shape[1])}

    def __getitem__(self, name: str) -> Cells:
        column = self.X[:, [self._places[name]]]
        return pa.array((column.toarray() if sp.issparse(column) else column)[:, 0])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def shown_columns(loop: LabelingLoop) -> Mapping[str, Cells]:
    """The cells as they were written, but for labels and for the guesses of an earlier run."""
    if loop.data is not None:
        cells = named_columns(loop.data.table.cells)
    elif is_table(loop.X):
        cells = named_columns(loop.X)
    else:
        return MatrixColumns(loop.X)
    hidden = {loop.target, *added_columns(cells)}
    return {name: column for name, column in cells.items() if name not in hidden}


def row_values(columns: Mapping[str, Cells], row: int) -> dict[str, object]:
    """One row's cells that are not empty. The zeros of a sparse matrix count as empty."""
    if not isinstance(columns, MatrixColumns):
        values = ((name, column[row].as_py()) for name, column in columns.items())
        return {name: value for name, value in values if value is not None}
    line = columns.X[[row]]
    places, numbers = (
        (line.indices, line.data) if sp.issparse(line) else (range(line.size), line[0])
    )
    return {f"x{place}": number for place, number in zip(places, numbers.tolist(), strict=True)}
