"""Rows of text as columns of cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.encoding.cells import is_text
from semikernel.io.tables.table import Row, Source, Table


def to_cells(rows: Sequence[Row], source: Source, first_row: int) -> pa.Table:
    """Rows as columns of text. A short row ends in empty cells; a long one is an error."""
    width = len(source.header)
    flat: list[str] = []
    for number, row in enumerate(rows, first_row):
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Row {number:,} of {source.name} has {len(row):,} cells, but the header has "
                f"{width:,}. Put quotes around cells that hold {source.separator!r}, or pass "
                "`separator=` or `header_row=`."
            )
        flat += row if len(row) == width else [*row, *[""] * width][:width]
    cells = pa.array(flat, pa.string())
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    columns = [cells.take(np.arange(column, len(flat), width)) for column in range(width)]
    return pa.table(columns, names=source.names)


def longest_cell(table: Table, limit: int) -> str | None:
    """The start of a sentence about a cell with more than `limit` characters, if there is one."""
    for name, cells in zip(table.cells.column_names, table.cells.columns, strict=True):
        if is_text(cells) and cells.nbytes > limit:
            lengths = pc.utf8_length(cells).fill_null(0).to_numpy()
            if lengths.max() > limit:
                number = table.row_numbers[lengths.argmax()]
                return f"Row {number:,} of {table.source.name} has a cell in {name!r}"
    return None
