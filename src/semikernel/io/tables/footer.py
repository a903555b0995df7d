"""Totals and footnotes under a table, which are written back but are not data."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from semikernel.core.types import Array
from semikernel.encoding.cells import distinct, in_one_piece, matches, tidy, to_numbers, to_text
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
    columns = [in_one_piece(to_text(column)).cast(pa.string()) for column in tail.columns]
    cells = tidy(pa.concat_arrays(columns))

    def grid(values: Array) -> Array:
        return values.reshape(len(columns), -1).T

    is_filled = grid(cells.is_valid().to_numpy(zero_copy_only=False))
    is_number = grid(~np.isnan(to_numbers(cells)))
    is_word, n_filled = is_filled & ~is_number, is_filled.sum(axis=1, keepdims=True)
    is_only_word = is_word & (is_word.sum(axis=1, keepdims=True) == 1)
    is_among_numbers = is_word & (is_number.mean(axis=0) > 0.8)
    has_odd_gap = (~is_filled & (is_filled.mean(axis=0) > 0.8)).any(axis=1, keepdims=True)
    is_odd = is_among_numbers | has_odd_gap

    # "Total" and "Average" can be ordinary values, so the row around them must look the part.
    is_total = grid(matches(cells, _TOTAL)) & (is_only_word | is_odd)
    is_total |= grid(matches(cells, _LIKE_TOTAL)) & is_only_word & is_odd
    values = grid(distinct(cells)[1])
    for row, column in np.argwhere(is_total):
        is_total[row, column] = (values[:, column] == values[row, column]).sum() == 1
    is_note = (grid(matches(cells, _NOTE)) | is_among_numbers) & (np.median(n_filled) >= 3)
    is_footer = np.where(n_filled > 1, is_total, is_note).any(axis=1)
    count = int(is_footer[::-1].argmin())
    return count if count <= MAX_FOOTER_ROWS else 0
