"""Files of labels, such as a filled-in batch of suggested rows, and what a batch records."""

import re
import warnings
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from semikernel.cells import Cells, tidy, to_numbers, to_text
from semikernel.core.errors import InputError
from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.encoding.frames import listing, named_columns
from semikernel.encoding.kinds import (
    AUDIT_ROW,
    BATCH_RECORD,
    SOURCE_ROW,
    added_columns,
    predicted_targets,
)
from semikernel.io.tables.reading import read_chunks, read_table
from semikernel.io.tables.table import Table
from semikernel.io.tables.writing import write_table
from semikernel.labeling.matching import paired_columns
from semikernel.labeling.matching.matcher import Match

#: The class that a batch's rows were picked for.
SEARCHED_FOR = "searched_for"
_RECORD = re.compile(
    r"after (\d+)(?: draw (\d+) of (\d+) from (\d+) sum ([0-9a-f]{16}) id ([0-9a-f]{8}))?"
)


class BatchRecord(NamedTuple):
    """What each row of a batch says of it, in words that a spreadsheet leaves alone.

    Attributes
    ----------
    after
        How many rows had been labeled or handed out before the batch: its place in the order.
    rank, size
        For an audit, the row's place in the draw, from 1, and the number of rows drawn.
    n_rows, checksum
        For an audit, the rows of the table, and the sum of their digests.
    draw_id
        Tells an audit from another of the same size that was drawn beside it.
    """

    after: int
    rank: int = 0
    size: int = 0
    n_rows: int = 0
    checksum: int = 0
    draw_id: int = 0

    def __str__(self) -> str:
        draw = f" draw {self.rank} of {self.size} from {self.n_rows} sum {self.checksum:016x}"
        return f"after {self.after}" + f"{draw} id {self.draw_id:08x}" * bool(self.size)

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        if not (found := _RECORD.fullmatch((text or "").strip().lower())):
            return None
        *counts, checksum, draw_id = found.groups("0")
        return cls._make([*map(int, counts), int(checksum, 16), int(draw_id, 16)])


class Batch:
    """A table of labels for rows of another table, which it knows by the columns that both have.

    Attributes
    ----------
    origins, numbers
        How each row was chosen, and where it stood in the table. Rows that do not say so keep
        their own numbers, which are right for a copy of the table.
    records
        Each row's `BatchRecord`, or None.
    """

    def __init__(self, table: Table, target: str) -> None:
        self.table, self.name, self.target = table, table.source.name, table.find(target)
        self.records = [*map(BatchRecord.parse, texts_of(table, BATCH_RECORD))]
        self.numbers = table.row_numbers.astype(float)
        self.origins = np.full(len(table), Origin.GIVEN.value, object)
        for name, origin in [(SOURCE_ROW, Origin.SUGGESTED), (AUDIT_ROW, Origin.AUDIT)]:
            if table.has(name):
                numbers = to_numbers(table.cells[table.find(name)])
                is_given = ~np.isnan(numbers)
                self.numbers[is_given], self.origins[is_given] = numbers[is_given], origin.value
        is_searched = np.array([bool(text) for text in texts_of(table, SEARCHED_FOR)], bool)
        self.origins[is_searched & (self.origins == Origin.SUGGESTED)] = Origin.SEARCHED.value
        is_drawn = np.array([bool(record and record.size) for record in self.records], bool)
        self.origins[is_drawn] = Origin.AUDIT.value

    @cached_property
    def after(self) -> int | None:
        """The place in the order of the newest batch that the file holds rows of."""
        return max((record.after for record in self.records if record), default=None)

    def shared_cells(
        self, own: Mapping[str, Cells], table: Mapping[str, Cells], source: str, same_order: bool
    ) -> dict[str, Cells]:
        """Those of its `own` columns that the table `source` has too, by their names there."""
        shared = {name: own[old] for old, name in paired_columns(own, table).items()}
        if not shared and (self.origins == Origin.GIVEN).all():
            raise InputError(
                f"{self.name} does not say which rows it labels. It needs an identifier from "
                f"{source}, or all of its columns."
            )
        if not shared and not same_order:
            raise InputError(
                f"{self.name} has only row numbers, which do not show whether {source} was "
                "sorted or changed since. Keep the columns that suggest wrote or, if no row has "
                "moved, pass `same_order=True`."
            )
        return shared

    def require_found(
        self, match: Match, is_labeled: Array, shared: Collection[str], source: str
    ) -> None:
        """Stop if a row with a label was not found for certain."""
        if (match.is_ambiguous & is_labeled).any() and shared:
            raise InputError(
                f"{listing(shared)} does not tell the rows of {source} apart. Give {self.name} a "
                "column that does, or all of them."
            )
        if not len(rows := np.flatnonzero(is_labeled & [not len(c) for c in match.copies])):
            return
        others = f", as do {len(rows) - 1:,} more" if len(rows) > 1 else ""
        column = match.differs_in[rows[0]]
        hint = f" (the likeliest differs in {column!r})" if column else ""
        raise InputError(
            f"Row {self.table.row_numbers[rows[0]]:,} of {self.name} names a row that {source} "
            f"does not have{hint}{others}. If cells were changed, make the two files agree; if "
            "the row was removed, remove it here too."
        )


def texts_of(table: Table, name: str) -> list[str | None]:
    """The cells of a column that the table may lack."""
    if not table.has(name):
        return [None] * len(table)
    return to_text(table.cells[table.find(name)]).to_pylist()


def content(table: Table, target: str | None) -> dict[str, Cells]:
    """The cells by which rows are known: all but the labels, and what semikernel added."""
    return content_of(table.plain(target))


def content_of(frame: Any) -> dict[str, Cells]:
    cells = named_columns(frame)
    added = {*added_columns(cells), SEARCHED_FOR}
    if SEARCHED_FOR in cells:
        added |= {name for name in cells if "_probability_" in name}
    return {name: cells[name] for name in cells if name not in added}


def write_batch(
    path: Path,
    rows: Table,
    target: str,
    origin: Origin,
    hints: Mapping[str, Any],
    records: Collection[BatchRecord],
) -> None:
    """Write chosen rows with an empty column for the labels, some `hints`, and their records."""
    blank = pa.nulls(len(rows), pa.string())
    added = {} if target in rows.cells.column_names else {target: blank}
    if origin == Origin.AUDIT:  # its labeler must not see an earlier run's guess either
        rows = _without(rows, added_columns(rows.cells.column_names))
    numbers = {AUDIT_ROW if origin == Origin.AUDIT else SOURCE_ROW: rows.row_numbers}
    write_table(path, rows, {**added, **hints, BATCH_RECORD: [*map(str, records)], **numbers})


def _without(table: Table, names: Collection[str]) -> Table:
    kept = [at for at, name in enumerate(table.cells.column_names) if name not in names]
    source = replace(table.source, header=[table.source.header[at] for at in kept])
    typed = None if table.typed_cells is None else table.typed_cells[:, kept]
    return replace(table, source=source, cells=table.cells.select(kept), typed_cells=typed)


def refuse_filled_batch(path: Path, target: str | None = None) -> None:
    """Stop before an output replaces labels that someone has entered in a batch.

    With the `target` of a new batch, any file is refused that is not a blank one.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        with warnings.catch_warnings(action="ignore"), closing(read_chunks(path)) as chunks:
            if not target and not _is_batch(next(chunks)):
                return
            table = read_table(path)
        labels = [table.find(target)] if target else _label_columns(table)
        is_blank = any(tidy(table.cells[name]).null_count == len(table) for name in labels)
    except InputError:
        is_blank = not target
    if not is_blank:
        raise InputError(
            f"{path} exists and may hold your labels. Write to another name, or pass "
            "`overwrite=True`."
        )


def _is_batch(table: Table) -> bool:
    """One without records has its row numbers last. In a result of `label`, predictions follow."""
    names = table.cells.column_names
    marks = [at for at, name in enumerate(names) if name in (SOURCE_ROW, AUDIT_ROW)]
    return BATCH_RECORD in names or (bool(marks) and not predicted_targets(names[marks[-1] :]))


def _label_columns(table: Table) -> list[str]:
    """The column of labels, if a batch shows which it is."""
    names = table.cells.column_names
    return [name for name in predicted_targets(names)[-1:] if name in names]
