"""Labels that come in a file of their own, such as a filled-in batch of suggested rows."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.added import AUDIT_ROW, SOURCE_ROW, added_columns
from semikernel.encoding.cells import (
    DATE,
    Cells,
    distinct,
    matches,
    tidy,
    to_keys,
    to_numbers,
    to_text,
)
from semikernel.io.tables.reading import read_table
from semikernel.io.tables.table import Table
from semikernel.io.tables.writing import write_table


class Batch:
    """A table of labels for rows of another table.

    It names rows by their number, as `suggest` writes it, or else by a column that both tables
    have. All other columns that they share must agree, so that a label never lands on a row that
    has moved.
    """

    def __init__(self, table: Table, target: str) -> None:
        self.table = table
        self.name = table.source.name
        self.target = table.find(target)
        self.is_audit = table.has(AUDIT_ROW)
        numbered = [table.find(name) for name in (AUDIT_ROW, SOURCE_ROW) if table.has(name)]
        self.numbers = to_numbers(table.cells[numbered[0]]) if numbered else None
        self.features = table.features(self.target, *numbered)
        #: The position of each of its rows in the other table, or -1 while it is not found.
        self.positions = np.full(len(table), -1)

    def locate(self, chunk: Table, start: int) -> None:
        """Look for its rows in a chunk of the other table that begins at position `start`."""
        theirs, added = chunk.features(), added_columns(self.features.columns)
        shared = [name for name in self.features if name not in added and chunk.has(name)]
        pairs = [(pa.array(self.features[n]), pa.array(theirs[chunk.find(n)])) for n in shared]
        # A new image shifts the rows of a folder, so there the path tells them apart.
        if self.numbers is not None and chunk.source.format != "folder":
            wanted, found = pd.Index(self.numbers), pd.Index(chunk.row_numbers)
        elif shared:
            wanted, found = (pd.Index(_keys(cells)) for cells in pairs[0])
        else:
            raise InputError(
                f"{self.name} does not say which rows it labels. It needs the column "
                f"{SOURCE_ROW!r} that suggest writes, or an identifier from {chunk.source.name}."
            )
        candidates = np.flatnonzero(found.isin(wanted))
        mine = np.flatnonzero(wanted.isin(found[candidates]))
        if found[candidates].has_duplicates or (self.positions[mine] >= 0).any():
            raise InputError(
                f"{shared[0]!r} does not tell the rows of {chunk.source.name} apart. Begin "
                f"{self.name} with a column that does."
            )
        if not len(mine):
            return
        rows = candidates[found[candidates].get_indexer(wanted[mine])]
        for name, (own, other) in zip(shared, pairs, strict=True):
            differs = _differ(own.take(mine), other.take(rows))
            if differs.any():
                raise InputError(
                    f"Row {self.table.row_numbers[mine[differs][0]]:,} of {self.name} differs in "
                    f"{name!r} from row {chunk.row_numbers[rows[differs][0]]:,} of "
                    f"{chunk.source.name}. If that file was sorted or changed, use the earlier "
                    f"copy, or cut {self.name} down to an identifier and the labels."
                )
        self.positions[mine] = start + rows

    def merge(self, labels: Array, y: Array) -> None:
        """Put its `labels` into `y`, once all chunks are searched."""
        for label, position, number in zip(
            labels, self.positions, self.table.row_numbers, strict=True
        ):
            if label is None:
                continue
            if position < 0:
                raise InputError(
                    f"Row {number:,} of {self.name} names a row that the table does not have. "
                    "Check that it was made from this table."
                )
            if y[position] not in (None, label):
                raise InputError(
                    f"Row {number:,} of {self.name} has the label {label!r}, but that row is "
                    f"labeled {y[position]!r} already. Make the two agree."
                )
            y[position] = label


def write_batch(path: Path, rows: Table, target: str, is_audit: bool) -> None:
    """Write suggested rows with their numbers, and with a column for the labels."""
    blank = {} if target in rows.cells.column_names else {target: pa.nulls(len(rows), pa.string())}
    write_table(path, rows, blank | {AUDIT_ROW if is_audit else SOURCE_ROW: rows.row_numbers})


def refuse_filled_batch(path: Path, target: str) -> None:
    """Stop before a new batch replaces labels that someone has entered."""
    if path.stat().st_size == 0:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            table = read_table(path)
        is_blank = tidy(table.cells[table.find(target)]).null_count == len(table)
    except ValueError:
        is_blank = False
    if not is_blank:
        raise InputError(
            f"{path} exists and may hold your labels. Write to another name, or pass --overwrite."
        )


def _keys(cells: Cells) -> Array:
    values, positions = distinct(to_text(cells))
    return np.array(to_keys(values), dtype=object)[positions]


def _differ(first: Cells, second: Cells) -> Array:
    """Where cells differ by more than a spreadsheet changes them: it rounds, and respells dates."""
    first, second = to_text(first), to_text(second)
    a, b = to_numbers(first), to_numbers(second)
    is_short_whole = (a == np.round(a)) & (b == np.round(b)) & (np.abs(a) < 1e11)  # kept exactly
    is_close = np.isclose(a, b, rtol=1e-5, atol=1e-9) & ~is_short_whole
    is_respelled = np.logical_or.reduce(
        [matches(tidy(cells), rf"{DATE}|^'?[=+@-]\D") for cells in (first, second)]
    )
    return (_keys(first) != _keys(second)) & ~is_close & ~is_respelled
