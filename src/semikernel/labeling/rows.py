"""Rows that came from Python, in the shape in which a `Dataset` is written."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.rows import n_rows
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows
from semikernel.encoding import TableEncoder
from semikernel.encoding.frames import is_table, named_columns
from semikernel.io.tables import Table
from semikernel.io.tables.table import Source
from semikernel.labeling.labels import Labels
from semikernel.labeling.pieces import Frames, LocalChunks


class InMemory:
    """A frame's columns, or a matrix's row numbers, beside the labels that came with them."""

    file = Path("rows")
    inputs = ()
    image_paths = None

    def __init__(self, X: Rows, labels: Labels, target: str) -> None:
        self.target, self.row_numbers = target, np.arange(n_rows(X))
        cells = named_columns(X) if is_table(X) else {"row": pa.array(self.row_numbers)}
        cells = cells | {target: cells.get(target, pa.array(labels.y))}
        self.table = Table(Source("X", "parquet", list(cells)), pa.table(cells), self.row_numbers)
        self.own_labels = labels.y
        self.is_unreadable = np.zeros(len(self), bool)
        self.chunks = LocalChunks(lambda: [self.table])
        self.subsample = Subsample(
            Frames(self.chunks), len(self), self.row_numbers, ~self.is_unreadable
        )

    def __len__(self) -> int:
        return len(self.row_numbers)


def shown_cells(X: Any, encoder: TableEncoder | None, row_numbers: Array) -> pd.DataFrame | None:
    """The columns in use that a person can read, for a report."""
    if encoder is None:
        return None
    cells = named_columns(X)
    used = [name for name, kind in encoder.kinds_.items() if kind != "vector"]
    arrays = {name: pd.arrays.ArrowExtensionArray(cells[name]) for name in used or [*cells][:1]}
    return pd.DataFrame(arrays, index=row_numbers)
