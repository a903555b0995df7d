"""Opening a table file of any format, which its first bytes tell."""

import gzip
import os
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.io.options import ReadOptions
from semikernel.io.tables.formats import format_of, parquet, usual_suffixes
from semikernel.io.tables.input_file import input_name, is_stored, open_input
from semikernel.io.tables.layout.rows import with_asides
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, Table, longest_cell

#: Rows of data are told from others at least this many at a time, so that cuts do not matter.
_MIN_ROWS = 1000
_DETECT = ReadOptions()


def read_table(path: str | os.PathLike[str], options: ReadOptions = _DETECT) -> Table:
    """All rows of a table file, or of a folder of Parquet files; "-" is standard input."""
    return Table.join(track(read_chunks(path, options), f"Reading {path}"))


def read_chunks(
    path: str | os.PathLike[str],
    options: ReadOptions = _DETECT,
    batch_size: int | None = None,
    finished_only: bool = False,
) -> Generator[Table, None, None]:
    """The rows of data in chunks that fit in memory, none of them empty.

    Parameters
    ----------
    batch_size
        The most rows in a chunk. From a pipe, a chunk comes as soon as they have arrived. The
        chunks before a bad row come before its error.
    finished_only
        With `batch_size`, leave out a last row without its line end: it may be half written.
    """
    name = input_name(path)
    errors: list[InputError] = []
    is_empty = True
    with ExitStack() as stack:
        read = _read(path, options, batch_size, finished_only)
        chunks = _checked(stack.enter_context(closing(read)), name)
        if batch_size:
            chunks = _until_error(chunks, errors)
        is_live = bool(batch_size) and not is_stored(path)
        marked = ((chunk, False) for chunk in chunks) if is_live else _joined(chunks)
        chunks = with_asides(marked, options.all_rows)
        for chunk in _in_batches(chunks, batch_size, is_live) if batch_size else chunks:
            is_empty = False
            yield chunk
    if errors:
        raise errors[0]
    if is_empty:
        raise InputError(
            f"{name} has a header but no rows of data. Check that it is the right file."
        )


def _checked(chunks: Iterator[Table], name: str) -> Iterator[Table]:
    try:
        for chunk in filter(len, chunks):
            if where := longest_cell(chunk, MAX_CELL_CHARACTERS):
                raise InputError(
                    f"{where} over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it."
                )
            yield chunk
    except (EOFError, gzip.BadGzipFile, zlib.error, pa.ArrowException) as error:
        raise InputError(
            f"{name} is damaged or cut short ({error}). Get a whole copy of it."
        ) from error


def _until_error(chunks: Iterator[Table], errors: list[InputError]) -> Iterator[Table]:
    try:
        yield from chunks
    except InputError as error:
        errors.append(error)


def _read(
    path: str | os.PathLike[str], options: ReadOptions, batch_size: int | None, finished_only: bool
) -> Generator[Table, None, None]:
    if str(path) != "-" and Path(path).is_dir():
        if not parquet.is_table_folder(path):
            raise InputError(
                f"{path} is a folder without Parquet files. Give a {usual_suffixes()} file."
            )
        yield from parquet.read_parquet_folder(Path(path), options.target)
        return
    with open_input(path, options, batch_size, finished_only) as file:
        for chunk in format_of(file).read(file):
            yield chunk.with_field(options.target)


def _joined(chunks: Iterable[Table]) -> Iterator[tuple[Table, bool]]:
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


def _in_batches(chunks: Iterable[Table], size: int, is_live: bool) -> Iterator[Table]:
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
