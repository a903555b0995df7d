"""What a log knows a table's rows by, and how it finds them again."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from semikernel.cells import Cells, DateOrder, is_text, to_days, to_text
from semikernel.core.errors import InputError
from semikernel.core.types import Array, Rows
from semikernel.encoding.frames import columns_like, is_table, listing
from semikernel.labeling.batches import content_of
from semikernel.labeling.entries import Draw, Entry, is_same
from semikernel.labeling.log.database import Population, StoredDraw, StoredRow
from semikernel.labeling.matching import is_row_counter, paired_columns
from semikernel.labeling.matching.matcher import (
    ABSENT,
    Chunks,
    Content,
    assign,
    match_rows,
    row_digests,
)

#: Looking up one cell costs about as much as copying this many.
_TAKEN_PER_LOOKUP = 1000
#: A date that may begin with the day or the month.
_OPEN_DATE = re.compile(r"(0?\d|1[0-2])[/-](0?\d|1[0-2])[/-]\d\d")


class RowsByPosition:
    """The rows of a log in memory, which ends with its table, so that positions will do."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows

    def stored(self, positions: Sequence[int]) -> list[StoredRow]:
        return [StoredRow(position, {}) for position in positions]

    def find(self, rows: list[StoredRow], *_: object) -> list[int]:
        return [row.number for row in rows]

    def population(self) -> Population:
        return Population([], np.zeros(0, np.uint64))

    def draw(self, stored: StoredDraw) -> Draw:
        among = np.unpackbits(stored.among, count=self.n_rows).astype(bool)
        return Draw(stored.size, among, is_exact=True)


class RowsByContent:
    """The rows of a table that `chunks` goes through, known by their cells.

    `own_labels` has the labels in the table itself, by position.
    """

    def __init__(self, chunks: Chunks, own_labels: Mapping[int, Any]) -> None:
        self.chunks, self.own_labels = chunks, own_labels
        self._digests: dict[tuple[str, ...], Array] = {}
        self._day_first: dict[str, bool | None] = {}

    @classmethod
    def in_memory(cls, content: Content, own_labels: Mapping[int, Any]) -> Self:
        return cls(partial(list, [content]), own_labels)

    @cached_property
    def first_chunk(self) -> Content:
        return next(iter(self.chunks()))

    def stored(self, positions: Sequence[int]) -> list[StoredRow]:
        """Rows of the first chunk, as a store keeps them."""
        cells, numbers = self.first_chunk
        texts = {
            name: [self._unambiguous(name, text) for text in _texts_at(column, positions)]
            for name, column in cells.items()
        }
        return [
            StoredRow(int(numbers[position]), {name: texts[name][at] for name in texts})
            for at, position in enumerate(positions)
        ]

    def find(
        self, rows: list[StoredRow], store: str, taken: Collection[int], last: list[Entry | None]
    ) -> list[int]:
        """The position of each of a store's `rows`, or `ABSENT`. None of them is `taken`.

        `last` has the latest decision on each.
        """
        numbers = self.first_chunk[1]
        unmoved = np.searchsorted(numbers, [r.number for r in rows]).clip(max=len(numbers) - 1)
        if self.stored(unmoved.tolist()) == rows and not set(unmoved) & set(taken):
            return unmoved.tolist()  # as is usual
        # Rows that were stored at different times may have different columns.
        parts: dict[tuple[str, ...], list[int]] = {}
        for at, row in enumerate(rows):
            parts.setdefault(tuple(row.cells), []).append(at)
        wanted, lost = [], []
        for columns, part in parts.items():
            cells = {
                name: pa.array([rows[at].cells[name] for at in part], pa.large_string())
                for name in columns
            }
            names = paired_columns(cells, self.first_chunk[0])
            lost.append([name for name in columns if name not in names])
            has_content = not all(is_row_counter(self.first_chunk[0][n]) for n in names.values())
            if lost[-1] and (len(lost[-1]) > len(names) or not has_content):
                _refuse_lost(store, lost[-1])
            own = {name: cells[old] for old, name in names.items()}
            wanted.append((own, np.array([rows[at].number for at in part], float)))
        matches = match_rows(wanted, self.chunks)
        for part, match in zip(parts.values(), matches, strict=True):
            match.copies[:] = map(self._likeliest, match.copies, (last[at] for at in part))
        positions = np.full(len(rows), ABSENT)
        found = assign(matches, taken, may_share=False)
        for part, match, placed, names_lost in zip(
            parts.values(), matches, found, lost, strict=True
        ):
            if names_lost and any(len(copies) > 1 for copies in match.copies):
                _refuse_lost(store, names_lost)
            positions[part] = placed
        return positions.tolist()

    def digests(self, columns: Collection[str] | None = None) -> Array:
        """For all rows, by these of the table's columns, or by all."""
        names = tuple(self.first_chunk[0] if columns is None else columns)
        if names not in self._digests:
            self._digests[names] = np.concatenate(
                [
                    row_digests(
                        {name: cells[name] for name in names}, len(numbers), in_any_order=True
                    )
                    for cells, numbers in self.chunks()
                ]
            )
        return self._digests[names]

    def population(self) -> Population:
        return Population(self._lasting_columns, self.digests(self._lasting_columns))

    @cached_property
    def _lasting_columns(self) -> list[str]:
        """A column that counts the rows may be written anew when they move."""
        cells = self.first_chunk[0]
        return [name for name in cells if not is_row_counter(cells[name])] or [*cells]

    def draw(self, stored: StoredDraw) -> Draw:
        """A stored draw, with the rows that it was drawn from as they stand now."""
        columns, then = stored.population
        was_among = np.unpackbits(stored.among, count=len(then)).astype(bool)
        now = self.digests([n for name in columns for n in columns_like(name, self.first_chunk[0])])
        among = was_among
        if not np.array_equal(then, now):
            places = pd.Index(_numbered_copies(then)).get_indexer(_numbered_copies(now))
            among = np.append(was_among, False)[places]
        doubt = "the table's rows have all changed since it was drawn" * (not among.any())
        return Draw(stored.size, among, int(was_among.sum()), True, doubt)

    def _likeliest(self, copies: Array, last: Entry | None) -> Array:
        """Among equal rows, those that have the label which the entry saw, or else which it gave.

        On another copy, a correction would leave the wrong label standing.
        """
        if len(copies) < 2 or last is None:
            return copies
        labels = [last.file_label] + [last.label] * (last.label is not None)
        fitting = [c for y in labels for c in copies if is_same(self.own_labels.get(c), y)]
        return np.array(fitting) if fitting else copies

    def _unambiguous(self, name: str, text: str | None) -> str | None:
        """04/03/2024 as its column reads it, since the stored rows alone may not show that."""
        if not text or not _OPEN_DATE.match(text):
            return text
        if name not in self._day_first:
            self._day_first[name] = DateOrder.of(self.first_chunk[0][name]).day_first
        if (day_first := self._day_first[name]) is None:
            return text
        (days,) = to_days(pa.array([text]), day_first)
        return text if np.isnan(days) else str(np.datetime64(round(days * 86_400), "s"))


def content_of_rows(X: Rows) -> Content:
    """A frame's cells, or a digest of each row of numbers that no layout or precision changes."""
    if is_table(X):
        return content_of(X), np.arange(len(X))
    if sp.issparse(X):
        matrix = sp.csr_array(X, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
        digests = [_digest(matrix.indices[span], matrix.data[span]) for span in spans]
    else:
        digests = [_digest(np.flatnonzero(row), row[row != 0]) for row in np.asarray(X)]
    return {"digest": pa.array(digests)}, np.arange(len(digests))


def unrecorded_draw(n_rows: int, drawn: Array, is_unmoved: bool) -> Draw:
    """What can be known of an audit that did not record its rows, from the positions `drawn`.

    While those stand where they stood, all rows above the last of them were there too.
    """
    among = np.arange(n_rows) <= (drawn.max(initial=ABSENT) if is_unmoved else ABSENT)
    doubt = "it does not record the rows that it was drawn from"
    return Draw(len(drawn), among, doubt=doubt + ", and they have moved" * (not is_unmoved))


def _refuse_lost(store: str, columns: Collection[str]) -> None:
    raise InputError(
        f"{store} knows its rows by {listing(columns)}, which this table lacks. Check that the "
        "two belong together, and that no column was renamed."
    )


def _numbered_copies(digests: Array) -> Array:
    """Different keys for equal rows, so that a copy that was added later is a new row."""
    return digests + pd.Series(digests).groupby(digests).cumcount().to_numpy(np.uint64)


def _texts_at(column: Cells, positions: Sequence[int]) -> list[str | None]:
    # Taking from a column in pieces first joins them, and one label should not pay for all rows.
    is_few = len(positions) * _TAKEN_PER_LOOKUP < len(column)
    if is_few and is_text(column):
        return [column[position].as_py() for position in positions]
    if is_few and isinstance(column, pa.ChunkedArray) and column.num_chunks > 1:
        return [to_text(column[position : position + 1])[0].as_py() for position in positions]
    return to_text(column.take(pa.array(positions, pa.int64()))).to_pylist()


def _digest(columns: Array, values: Array) -> str:
    content = columns.astype("<i4").tobytes() + values.astype("<f4").tobytes()
    return f"#{hashlib.sha256(content).hexdigest()[:32]}"
