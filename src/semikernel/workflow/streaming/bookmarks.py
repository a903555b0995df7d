"""How far a stream has read each of its files, which it knows by their rows."""

import math
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.io.tables import ReadOptions, Table, read_chunks

#: A stored file is read, encoded and written this many rows at a time, since each of those steps
#: has a cost per column that would outweigh the work on a small batch.
BLOCK_ROWS = 1000


@dataclass(frozen=True)
class Bookmark:
    """The first `rows` rows of data of an input have been labeled. Each `crc` is a checksum."""

    name: str = ""
    rows: int = 0
    rows_crc: int = 0
    first_crc: int | None = None
    #: The last row of the file that was written, whether data or not.
    row_number: int = 0
    #: Of the rows but the last, if that had no line end and so may still grow.
    finished_crc: int | None = None

    def advanced(self, chunk: Table, may_grow: bool) -> "Bookmark":
        """After `chunk`, which is a single row if it `may_grow`."""
        return replace(
            self,
            rows=self.rows + len(chunk),
            rows_crc=_checksum(chunk, self.rows_crc),
            first_crc=self.first_crc if self.rows else _checksum(_head(chunk, 1)),
            row_number=chunk.last_row_number,
            finished_crc=self.rows_crc if may_grow else None,
        )


class StreamInput:
    """The rows of a file or pipe that none of some `bookmarks` has seen.

    Attributes
    ----------
    start : Bookmark
        Where reading begins.
    found : Bookmark or None
        The given bookmark of this file. It is one row ahead of `start` if that row has grown.
    is_edited : bool
        Whether that bookmark's rows have changed otherwise, so that reading begins at the top.
    """

    def __init__(self, file: Path, options: ReadOptions, bookmarks: list[Bookmark]) -> None:
        self.file, self.options = file, options
        self.is_stored = str(file) != "-" and (file.is_file() or file.is_dir())
        self.start = Bookmark(str(file.resolve()) if self.is_stored else "")
        self.found: Bookmark | None = None
        self.is_edited = False
        if self.is_stored and bookmarks:
            self._find(bookmarks)

    def blocks(self, batch_size: int, warm_up: int, may_grow: bool) -> Iterator[tuple[Table, bool]]:
        """Whole batches, a few at a time, each block with whether it may still grow.

        The batches that hold the first `warm_up` rows come alone. If the file `may_grow`, so does
        a last line without its end, unless it looks cut short.
        """
        may_grow = may_grow and self.file.is_file()
        is_open = may_grow and not _ends_in_a_line_end(self.file)
        size = batch_size * (max(BLOCK_ROWS // batch_size, 1) if self.is_stored else 1)
        chunks = self._unseen(read_chunks(self.file, self.options, size, may_grow))
        if is_open and not any(self._readable(True)) and any(self._readable(False)):
            chunks = iter(())  # the open line is the only row, which is no empty file
        n_read = self.start.rows
        for chunk in _first_apart(chunks, math.ceil(warm_up / batch_size) * batch_size):
            n_read += len(chunk)
            yield chunk, False
        if is_open and (row := self._last_row(n_read)):
            yield row, True

    def _unseen(self, chunks: Iterator[Table]) -> Iterator[Table]:
        left = self.start.rows
        for chunk in chunks:
            if left < len(chunk) and self.start.rows:
                # Of the totals and notes between the old rows and the new, some may be written.
                old, new = np.r_[0, chunk.row_numbers][left : left + 2]
                yield chunk.after(np.clip(self.start.row_number, old, new - 1))
            elif left < len(chunk):
                yield chunk
            left = max(left - len(chunk), 0)

    def _readable(self, finished_only: bool) -> Iterator[Table]:
        """The rows, or some of them if one is bad, such as a last line that ends inside quotes."""
        with suppress(InputError):
            yield from read_chunks(self.file, self.options, BLOCK_ROWS, finished_only)

    def _last_row(self, n_read: int) -> Table | None:
        """The row after the first `n_read`, if it seems whole."""
        recent: list[Table] = []
        for chunk in self._readable(finished_only=False):
            recent, n_read = [*recent[-1:], chunk], n_read - len(chunk)
            if n_read < 0:
                rows = Table.join(recent)
                row = rows.take(np.array([len(rows) + n_read]))
                if not _looks_cut_short(row, _head(rows, len(rows) + n_read)):
                    return row
                break
        if n_read:
            warnings.warn(
                f"The last line of {self.file} is unfinished, and is left for the next run. If it "
                "is whole, end it with a line break.",
                stacklevel=2,
            )
        return None

    def _find(self, bookmarks: list[Bookmark]) -> None:
        first_crc = self._checksums(1)[1]
        for mark in reversed(bookmarks):
            if mark.first_crc not in (None, first_crc):
                continue
            before, whole = self._checksums(mark.rows)
            if whole == mark.rows_crc:
                self.found = mark
                self.start = replace(mark, name=self.start.name, first_crc=first_crc)
            elif before is not None and before == mark.finished_crc:
                self.found = mark
                self.start = Bookmark(self.start.name, mark.rows - 1, before, first_crc)
            elif mark.name == self.start.name:
                self.found, self.is_edited = mark, True
            if self.found:
                return
        warnings.warn(
            f"{self.file} does not begin with rows that the checkpoint has seen, so all its rows "
            "count as new.",
            stacklevel=2,
        )

    def _checksums(self, n: int, finished_only: bool = True) -> tuple[int | None, int | None]:
        """Of the first n − 1 and the first n rows; None where the file has fewer."""
        checksum, left = 0, n
        for chunk in self._readable(finished_only):
            if left <= len(chunk):
                before = _checksum(_head(chunk, left - 1), checksum)
                return before, _checksum(chunk.take(np.array([left - 1])), before)
            checksum, left = _checksum(chunk, checksum), left - len(chunk)
        if left > 1 or not finished_only:
            return None, None
        return checksum, self._checksums(n, finished_only=False)[1]


def _first_apart(chunks: Iterator[Table], n: int) -> Iterator[Table]:
    """The same rows, with the first `n` as one chunk."""
    first: list[Table] = []
    while sum(map(len, first)) < n and (chunk := next(chunks, None)):
        first.append(chunk)
    if first:
        rows = Table.join(first)
        yield from rows.split(rows.row_numbers[n] - 1) if len(rows) > n else [rows]
    yield from chunks


def _head(chunk: Table, n: int) -> Table:
    return chunk.take(np.arange(n))


def _checksum(chunk: Table, checksum: int = 0) -> int:
    """Continue a checksum of all rows so far, which does not depend on how they were cut."""
    rows: Iterator[Any] = zip(*(column.to_pylist() for column in chunk.cells.columns), strict=True)
    if chunk.source.omits_gaps:  # a later line may bring a key that the others lack
        rows = ([cell for cell in row if cell is not None] for row in rows)
    return zlib.crc32("".join(map(repr, rows)).encode(), checksum)


def _ends_in_a_line_end(file: Path) -> bool:
    with file.open("rb") as data:
        data.seek(max(file.stat().st_size - 1, 0))
        return data.read(1) == b"\n"


def _looks_cut_short(row: Table, others: Table) -> bool:
    """Whether some cell is only the start of what its column holds, as 49. is of 50.156."""
    for own, cells in zip(row.cells.columns, others.cells.columns, strict=True):
        shape, *shapes = (
            re.sub(r"\d", "0", "" if cell is None else str(cell))
            for cell in own.to_pylist() + cells.to_pylist()
        )
        if shape not in shapes and any(other.startswith(shape) for other in shapes):
            return True
    return False
