"""What a store knows a row by, and where its rows stand in a table."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from semikernel.core.errors import InputError
from semikernel.core.types import Array, Rows
from semikernel.encoding.cells import Cells, is_text, to_numbers, to_text
from semikernel.encoding.frames import columns_like, is_table, listing
from semikernel.io.tables.batches import content_of
from semikernel.io.tables.matching import ABSENT, RowFinder, share_present
from semikernel.workflow.store import StoredRow

#: Some rows' cells by column, and their rising numbers.
Content = tuple[Mapping[str, Cells], Array]
#: Goes through a table from its start.
Chunks = Callable[[], Iterable[Content]]
#: Looking up one cell costs about as much as copying this many.
_TAKEN_PER_LOOKUP = 1000
#: So many removed rows do not each find one look-alike by chance.
_MIN_REWRITTEN = 6


def content_of_rows(X: Rows) -> Content:
    """A frame's cells, or a digest of each row of numbers that no layout or precision changes."""
    if is_table(X):
        cells = content_of(X)
        return cells, np.arange(len(X))
    if sp.issparse(X):
        matrix = sp.csr_array(X, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
        digests = [_digest(matrix.indices[span], matrix.data[span]) for span in spans]
    else:
        digests = [_digest(np.flatnonzero(row), row[row != 0]) for row in np.asarray(X)]
    return {"digest": pa.array(digests)}, np.arange(len(digests))


def stored_rows(content: Content, positions: Sequence[int]) -> list[StoredRow]:
    cells, numbers = content
    texts = {name: _texts_at(column, positions) for name, column in cells.items()}
    return [
        StoredRow(int(numbers[position]), {name: texts[name][at] for name in texts})
        for at, position in enumerate(positions)
    ]


def find_stored(rows: list[StoredRow], chunks: Chunks, store: str) -> list[int]:
    """The position of each of `rows`, or `ABSENT`."""
    first = cells, numbers = next(rest := iter(chunks()))
    at_numbers = np.searchsorted(numbers, [row.number for row in rows]).clip(max=len(numbers) - 1)
    if stored_rows(first, at_numbers.tolist()) == rows:  # nothing has moved, as is usual
        return at_numbers.tolist()
    known = [name for name in rows[0].cells if all(name in row.cells for row in rows)]
    names = {name: like[0] for name in known if len(like := columns_like(name, cells)) == 1}
    positions, is_a_guess = _search(rows, names, chain([first], rest))
    if (lost := [n for n in known if n not in names]) and (is_a_guess or len(lost) > len(names)):
        raise InputError(
            f"{store} knows its rows by {listing(lost)}, which this table lacks. Check that the "
            "two belong together, and that no column was renamed."
        )
    if ABSENT not in positions:
        return positions.tolist()
    # A column that just counts the rows may have been written anew after they moved.
    steady = {name: own for name, own in names.items() if not _counts_up(cells[own])}
    if 0 < len(steady) < len(names):
        positions[positions == ABSENT] = _search_again(rows, positions, steady, chunks)
    if len(absent := np.flatnonzero(positions == ABSENT)) >= _MIN_REWRITTEN:
        # So may any other, as when it is rounded or recoded. Then nearly all rows turn up again.
        kept = {
            name: own
            for name, own in steady.items()
            if share_present(pa.array([rows[row].cells[name] for row in absent]), cells[own]) > 0.5
        }
        if len(steady) / 2 < len(kept) < len(steady):
            found = _search_again(rows, positions, kept, chunks)
            if np.mean(found != ABSENT) >= 0.9:
                positions[absent] = found
    return positions.tolist()


def _search_again(
    rows: list[StoredRow], positions: Array, names: Mapping[str, str], chunks: Chunks
) -> Array:
    """Where the absent rows stand by fewer columns, if those leave no doubt."""
    absent = [rows[row] for row in np.flatnonzero(positions == ABSENT)]
    found, is_a_guess = _search(absent, names, chunks())
    return np.where(np.isin(found, positions) | is_a_guess, ABSENT, found)


def _texts_at(column: Cells, positions: Sequence[int]) -> list[str | None]:
    # Taking from a column in pieces first joins them, and one label should not pay for all rows.
    is_few = len(positions) * _TAKEN_PER_LOOKUP < len(column)
    if is_few and is_text(column):
        return [column[position].as_py() for position in positions]
    if is_few and isinstance(column, pa.ChunkedArray) and column.num_chunks > 1:
        return [to_text(column[position : position + 1])[0].as_py() for position in positions]
    return to_text(column.take(pa.array(positions, pa.int64()))).to_pylist()


def _search(
    rows: list[StoredRow], names: Mapping[str, str], chunks: Iterable[Content]
) -> tuple[Array, bool]:
    """`names` has the table's name for each of the stored columns to compare."""
    wanted = {
        own: pa.array([row.cells[name] for row in rows], pa.large_string())
        for name, own in names.items()
    }
    finder = RowFinder(wanted, np.array([row.number for row in rows], float))
    for cells, numbers in chunks:
        finder.search(cells, numbers)
    return finder.positions({})


def _counts_up(cells: Cells) -> bool:
    return len(cells) > 1 and bool((np.diff(to_numbers(cells)) == 1).all())


def _digest(columns: Array, values: Array) -> str:
    content = columns.astype("<i4").tobytes() + values.astype("<f4").tobytes()
    return f"#{hashlib.sha256(content).hexdigest()[:32]}"
