"""Totals and footnotes under a table, which are written back but are not data."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from semikernel.core.types import Array
from semikernel.encoding.cells import matches, tidy, to_numbers
from semikernel.io.tables.table import Table

#: A footer is told from the data by this many last rows.
TAIL_ROWS = 100
MAX_FOOTER_ROWS = 10
_TOTAL = r"^((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale):?$"
_LIKE_TOTAL = r"^(total \S+|average|mean|count):?$"
_NOTE = r"^((source|notes?):|generated|exported|printed|[*#©])"


def with_footer(chunks: Iterator[Table]) -> Iterator[Table]:
    """The same chunks, the last one with its totals and footnotes moved to its `footer`."""
    last = None
    for chunk in chunks:
        if last is None:
            last = chunk
        elif len(chunk) < TAIL_ROWS:
            last = Table.join([last, chunk])
        else:
            yield last
            last = chunk
    if last is not None:
        yield _split(last)


def _split(table: Table) -> Table:
    if table.source.format == "parquet":
        return table
    n_rows = len(table) - _count_footer_rows(table.cells[max(len(table) - TAIL_ROWS, 0) :])
    if n_rows == len(table):
        return table
    footer = table.take(np.arange(n_rows, len(table)))
    warnings.warn(
        f"From row {footer.row_numbers[0]:,} on, {table.source.name} holds totals or notes. They "
        "are not learned from or labeled.",
        stacklevel=2,
    )
    return replace(table.take(np.arange(n_rows)), footer=footer)


def _count_footer_rows(tail: pa.Table) -> int:
    """A footer row has one cell of text: a word for a total beside numbers, or a note alone."""
    cells = tidy(pa.chunked_array([piece for column in tail.columns for piece in column.chunks]))

    def grid(values: Array) -> Array:
        return values.reshape(tail.num_columns, -1).T

    is_filled, is_number = grid(cells.is_valid().to_numpy()), grid(~np.isnan(to_numbers(cells)))
    is_word = is_filled & ~is_number
    n_filled = is_filled.sum(axis=1, keepdims=True)
    texts = grid(cells.fill_null("").to_numpy())

    # "Average" is an ordinary value in a column that repeats it, or in a row that lacks nothing.
    is_out_of_place = is_number.mean(axis=0) > 0.8
    is_thin = (~is_filled & (is_filled.mean(axis=0) > 0.8)).any(axis=1, keepdims=True)
    is_total = grid(matches(cells, _LIKE_TOTAL)) & (is_out_of_place | is_thin)
    is_total = (is_total | grid(matches(cells, _TOTAL))) & (n_filled > 1)
    for row, column in np.argwhere(is_total):
        is_total[row, column] = (texts[:, column] == texts[row, column]).sum() == 1
    is_note = (grid(matches(cells, _NOTE)) | is_out_of_place) & (n_filled == 1)
    is_note &= np.median(n_filled) >= 3
    is_footer = (is_word.sum(axis=1) == 1) & (is_word & (is_total | is_note)).any(axis=1)
    count = int(is_footer[::-1].argmin())
    return count if count <= MAX_FOOTER_ROWS else 0
