"""Opening a table file of any format, which its first bytes tell."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.io.tables import parquet
from semikernel.io.tables.chunks import in_batches, joined, with_asides
from semikernel.io.tables.delimited import read_delimited
from semikernel.io.tables.formats import WHAT_IS_READ, refuse_other_formats
from semikernel.io.tables.grid import longest_cell
from semikernel.io.tables.json_lines import is_json_lines, read_json_lines
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, ReadOptions, Table
from semikernel.io.tables.text import HEAD_BYTES, open_text
from semikernel.io.tables.workbook import read_workbook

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
    """The rows of data in pieces that fit in memory, none of them empty.

    Parameters
    ----------
    batch_size
        The most rows in a piece. From a pipe, a piece comes as soon as they have arrived. The
        pieces before a bad row come before its error.
    finished_only
        With `batch_size`, leave out a last row without its line end: it may be half written.
    """
    name = "standard input" if str(path) == "-" else str(path)
    errors: list[InputError] = []
    is_empty = True
    with ExitStack() as stack:
        read = _read(path, name, options, batch_size, finished_only)
        chunks = _checked(stack.enter_context(closing(read)), name)
        if batch_size:
            chunks = _until_error(chunks, errors)
        is_live = bool(batch_size) and not _is_stored(path)
        pieces = ((chunk, False) for chunk in chunks) if is_live else joined(chunks)
        chunks = with_asides(pieces, options.all_rows)
        for chunk in in_batches(chunks, batch_size, is_live) if batch_size else chunks:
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


def _is_stored(path: str | os.PathLike[str]) -> bool:
    """Whether all of it is there already, unlike what comes through a pipe."""
    return str(path) != "-" and (Path(path).is_file() or Path(path).is_dir())


def _read(
    path: str | os.PathLike[str],
    name: str,
    options: ReadOptions,
    batch_size: int | None,
    finished_only: bool,
) -> Generator[Table, None, None]:
    if str(path) != "-" and parquet.is_table_folder(path):
        yield from parquet.read_parquet_folder(Path(path))
        return
    with ExitStack() as stack:
        file = _open(path, stack)
        start = file.peek(HEAD_BYTES)
        if start.startswith(parquet.MAGIC):
            yield from parquet.read_parquet(
                file if _is_stored(path) else io.BytesIO(file.read()), name
            )
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield read_workbook(file, name, options)
        else:
            refuse_other_formats(start, name)
            with open_text(file, name, options, _is_stored(path), finished_only) as text:
                if is_json_lines(text.head) and not options.separator:
                    size = None if text.can_rewind else batch_size
                    yield from read_json_lines(text, name, options.target, size)
                else:
                    yield from read_delimited(text, name, options, batch_size)


def _open(path: str | os.PathLike[str], stack: ExitStack) -> io.BufferedReader:
    if str(path) == "-":
        raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    elif Path(path).is_dir():
        raise InputError(f"{path} is a folder without Parquet files. {WHAT_IS_READ}")
    elif not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    else:
        raw = io.FileIO(path)
    file: Any = stack.enter_context(io.BufferedReader(raw, HEAD_BYTES))
    if file.peek().startswith(b"\x1f\x8b"):
        return stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), HEAD_BYTES))
    return file
