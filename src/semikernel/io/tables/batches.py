"""Labels that come in a file of their own, such as a filled-in batch of suggested rows."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.encoding.added import AUDIT_ROW, SOURCE_ROW, added_columns
from semikernel.encoding.cells import Cells, tidy, to_numbers
from semikernel.encoding.frames import columns_like, find_column, listing, named_columns
from semikernel.io.tables.matching import ABSENT, RowFinder
from semikernel.io.tables.reading import read_table
from semikernel.io.tables.table import Table
from semikernel.io.tables.writing import write_table

#: The class that a batch's rows were picked for.
SEARCHED_FOR = "searched_for"


class Batch:
    """A table of labels for rows of another table, which it knows by the columns that both have.

    With `same_order`, the row numbers that `suggest` wrote will do where those columns do not.
    """

    def __init__(self, table: Table, target: str, same_order: bool = False) -> None:
        self.table = table
        self.name = table.source.name
        self.target = table.find(target)
        self.same_order = same_order
        self.numbers, self.origin = np.full(len(table), np.nan), Origin.GIVEN
        for name, origin in [(SOURCE_ROW, Origin.SUGGESTED), (AUDIT_ROW, Origin.AUDIT)]:
            if table.has(name):
                self.numbers, self.origin = to_numbers(table.cells[table.find(name)]), origin
        if self.origin == Origin.SUGGESTED and table.has(SEARCHED_FOR):
            self.origin = Origin.SEARCHED
        self._finder: RowFinder | None = None

    def search(self, chunk: Table, cells: Mapping[str, Cells]) -> None:
        """Look for its rows in the other table's next `chunk`, whose `content` is `cells`."""
        if self._finder is None:
            own = content(self.table, self.target)
            shared = {find_column(n, cells): own[n] for n in own if columns_like(n, cells)}
            self._finder = RowFinder(shared, self.numbers)
            self._source, self._has_all_columns = chunk.source.name, len(shared) == len(cells)
        self._finder.search(cells, chunk.row_numbers)

    def unmoved(self) -> dict[int, float]:
        return self._finder.unmoved() if self._finder and self._finder.columns else {}

    def positions(self, is_labeled: Array, taken: dict[int, float]) -> Array:
        """Where its rows stand, once all chunks are searched. A blank row may be `ABSENT`."""
        assert self._finder is not None
        finder = self._finder
        if not finder.columns and self.origin == Origin.GIVEN:
            raise InputError(
                f"{self.name} does not say which rows it labels. It needs an identifier from "
                f"{self._source}, or all of its columns."
            )
        if not finder.columns and not self.same_order:
            raise InputError(
                f"{self.name} has only row numbers, which do not show whether {self._source} was "
                "sorted or changed since. Keep the columns that suggest wrote or, if no row has "
                "moved, pass `same_order=True`."
            )
        positions, is_a_guess = finder.at_number, False
        if finder.columns:
            positions, is_a_guess = finder.positions(taken)
        is_vouched_for = self.same_order and np.array_equal(positions, finder.at_number)
        if is_a_guess and not self._has_all_columns and not is_vouched_for:
            raise InputError(
                f"{listing(finder.columns)} does not tell the rows of {self._source} apart. Give "
                f"{self.name} a column that does, or all of them."
            )
        for row in np.flatnonzero(is_labeled & (positions == ABSENT))[:1]:
            column = finder.differs_in[row]
            hint = f" (the row at its number differs in {column!r})" if column else ""
            raise InputError(
                f"Row {self.table.row_numbers[row]:,} of {self.name} names a row that "
                f"{self._source} does not have{hint}. If cells were changed, cut {self.name} down "
                "to an identifier and the labels; if the row was removed, remove it here too."
            )
        return positions


def content(table: Table, target: str | None) -> dict[str, Cells]:
    """The cells by which rows are known: all but the labels, and what semikernel added."""
    return content_of(table.plain(target))


def content_of(frame: Any) -> dict[str, Cells]:
    cells = named_columns(frame)
    added = {*added_columns(cells), SEARCHED_FOR}
    return {name: cells[name] for name in cells if name not in added}


def write_batch(
    path: Path, rows: Table, target: str, origin: Origin, hints: Mapping[str, Any]
) -> None:
    """Write chosen rows with a column for the labels, some `hints`, and their numbers."""
    blank = {} if target in rows.cells.column_names else {target: pa.nulls(len(rows), pa.string())}
    if origin == Origin.AUDIT:  # its labeler must not see an earlier run's guess either
        rows = _without(rows, added_columns(rows.cells.column_names))
    numbers = {AUDIT_ROW if origin == Origin.AUDIT else SOURCE_ROW: rows.row_numbers}
    write_table(path, rows, {**blank, **hints, **numbers})


def _without(table: Table, names: Collection[str]) -> Table:
    kept = [at for at, name in enumerate(table.cells.column_names) if name not in names]
    source = replace(table.source, header=[table.source.header[at] for at in kept])
    typed = None if table.typed_cells is None else table.typed_cells[:, kept]
    return replace(table, source=source, cells=table.cells.select(kept), typed_cells=typed)


def refuse_filled_batch(path: Path, target: str) -> None:
    """Stop before a new batch replaces labels that someone has entered."""
    if path.stat().st_size == 0:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            table = read_table(path)
        is_blank = tidy(table.cells[table.find(target)]).null_count == len(table)
    except InputError:
        is_blank = False
    if not is_blank:
        raise InputError(
            f"{path} exists and may hold your labels. Write to another name, or pass "
            "`overwrite=True`."
        )
