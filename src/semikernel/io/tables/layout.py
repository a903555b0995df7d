"""Finding the table among the rows of a sheet: titles, the header, empty and uneven rows."""

import re
import statistics
import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.cells import is_text
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, ReadOptions, Source, Table

Row = Sequence[str]

#: The layout is read from this many rows.
HEAD_ROWS = 100


def find_header(rows: Sequence[Row], name: str, options: ReadOptions) -> int:
    """The number of the header row: the first that is about as full as any other."""
    filled = {
        # The column of row names often has no name itself.
        number: count + (not row[0].strip() and count >= len(row) - 1)
        for number, row in enumerate(rows[:HEAD_ROWS], 1)
        if (count := sum(bool(cell.strip()) for cell in row))
    }
    if not filled:
        raise InputError(f"{name} is empty. It needs a header row and rows of data.")
    if options.header_row:
        return options.header_row
    full = min(max(filled.values()), statistics.mode(len(rows[n - 1]) for n in reversed(filled)))
    number = next(number for number, count in filled.items() if count > 0.7 * full)
    header = rows[number - 1]
    if _looks_like_data(header, rows[number:]):
        raise InputError(
            f"{name} seems to have no header: row {number} holds {', '.join(header[:3])[:60]}. "
            f"Add a row of column names, or pass --header-row {number} if these are the names."
        )
    if number > min(filled):
        warnings.warn(
            f"The header of {name} is row {number}; the title above it is left out.", stacklevel=2
        )
    return number


def _looks_like_data(header: Row, below: Sequence[Row]) -> bool:
    """Columns may be named by numbers, such as years or wavelengths, but those run in order."""
    numbers = [float(c.replace(",", ".")) for c in header if re.fullmatch(r"-?\d+([.,]\d+)?", c)]
    if len(numbers) <= len(header) / 2:
        return False
    steps = np.diff(numbers)
    recurs = any(sum(a == b != "" for a, b in zip(header, row, strict=False)) for row in below)
    in_order = (steps > 0).all() or (steps < 0).all()
    return not in_order or (recurs and len(numbers) < 8 and bool((steps != 1).any()))


def to_cells(rows: Sequence[Row], source: Source, first_row: int) -> pa.Table:
    """Rows as columns of text. A short row ends in empty cells; a long one is an error."""
    width = len(source.header)
    flat: list[str] = []
    for number, row in enumerate(rows, first_row):
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Row {number:,} of {source.name} has {len(row):,} cells, but the header has "
                f"{width:,}. Put quotes around cells that hold {source.separator!r}, or pass "
                "--separator or --header-row."
            )
        flat += row if len(row) == width else [*row, *[""] * width][:width]
    cells = pa.array(flat, pa.string())
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    columns = [cells.take(np.arange(column, len(flat), width)) for column in range(width)]
    return pa.table(columns, names=source.names)


def data_rows(table: Table) -> Table:
    """The table without its empty rows and the repeats of its header."""
    empty, repeated = np.ones(len(table), bool), np.ones(len(table), bool)
    for name, cells in zip(table.source.header, table.cells.columns, strict=True):
        if not (empty.any() or repeated.any()):
            return table
        text = pc.utf8_trim_whitespace(cells.fill_null(""))
        empty &= _equals(text, "")
        repeated &= _equals(text, name.strip())
    dropped = empty | (repeated & (len(table.source.header) > 1))
    if (dropped[:-1] > dropped[1:]).any():  # those at the end shift no row
        name = table.source.name
        warnings.warn(f"Empty rows and repeated headers in {name} are left out.", stacklevel=2)
    return table.take(np.flatnonzero(~dropped)) if dropped.any() else table


def _equals(cells: pa.ChunkedArray, text: str) -> Array:
    return pc.equal(cells, text).to_numpy()


def check_cell_sizes(table: Table) -> Table:
    for name, cells in zip(table.cells.column_names, table.cells.columns, strict=True):
        if is_text(cells) and cells.nbytes > MAX_CELL_CHARACTERS:
            lengths = pc.utf8_length(cells).fill_null(0).to_numpy()
            if lengths.max() > MAX_CELL_CHARACTERS:
                raise InputError(
                    f"Row {table.row_numbers[lengths.argmax()]:,} of {table.source.name} has a "
                    f"cell in {name!r} over the limit of {MAX_CELL_CHARACTERS:,} characters. "
                    "Shorten it."
                )
    return table
