"""The pieces in which a table is handed on."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from semikernel.io.tables.records import RowSorter
from semikernel.io.tables.table import Table

#: Rows are sorted at least this many at a time, so that the cuts of a file do not matter.
_MIN_ROWS = 1000
_MAX_NAMED_ROWS = 8


def joined(chunks: Iterable[Table]) -> Iterator[tuple[Table, bool]]:
    """The same rows without short chunks, each with whether it is the last."""
    ready: list[Table] = []
    pending: list[Table] = []
    n_pending = 0
    for chunk in chunks:
        pending.append(chunk)
        if (n_pending := n_pending + len(chunk)) >= _MIN_ROWS:
            if ready:
                yield Table.join(ready), False
            ready, pending, n_pending = pending, [], 0
    if ready or pending:
        yield Table.join(ready + pending), True


def with_asides(chunks: Iterable[tuple[Table, bool]], all_rows: bool) -> Iterator[Table]:
    """Chunks of data, with all other rows as their asides. Empty rows at the end are dropped."""
    sorter = None
    waiting: list[Table] = []
    for chunk, is_last in chunks:
        sorter = sorter or RowSorter(chunk, all_rows)
        waiting.append(sorter.split(chunk, is_last))
        if len(waiting[-1]):
            table = Table.join(waiting)
            yield _without_empty_end(table) if is_last else table
            waiting = []
    if sorter is None or not sorter.has_data:
        return
    if waiting and (rest := Table.join(waiting).asides) and not rest.is_empty.all():
        # No data is left to carry these, and they must not be lost.
        yield rest.take(np.flatnonzero(~rest.is_empty))
        del sorter.set_aside[-int((~rest.is_empty).sum()) :]
    if numbers := sorter.set_aside:
        named = ", ".join(map(str, numbers[:_MAX_NAMED_ROWS]))
        more = f" and {n:,} more" if (n := len(numbers) - _MAX_NAMED_ROWS) > 0 else ""
        warnings.warn(
            f"{chunk.source.name} has units, totals or notes in row {named}{more}. Such rows stay "
            "in place, without a label. If they are data, pass `all_rows=True`.",
            stacklevel=2,
        )


def _without_empty_end(table: Table) -> Table:
    if not table.asides:
        return table
    last = table.asides.row_numbers[~table.asides.is_empty].max(initial=table.row_numbers[-1])
    return replace(table, asides=table.asides.split(last)[0])


def in_batches(chunks: Iterable[Table], size: int, is_live: bool) -> Iterator[Table]:
    """Batches of `size` rows of data. Those that arrive live do not wait to be filled."""
    rest: list[Table] = []
    for chunk in chunks:
        chunk = Table.join([*rest, chunk]) if rest else chunk
        while len(chunk) > size:
            batch, chunk = chunk.split(chunk.row_numbers[size] - 1)
            yield batch
        if is_live:
            yield chunk
        else:
            rest = [chunk]
    yield from rest
