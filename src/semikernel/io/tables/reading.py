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

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.encoding.frames import without_views
from semikernel.io.tables.delimited import HEAD_BYTES, read_delimited
from semikernel.io.tables.footer import with_footer
from semikernel.io.tables.layout import check_cell_sizes
from semikernel.io.tables.table import ReadOptions, Source, Table
from semikernel.io.tables.workbook import read_workbook

_PARQUET_CHUNK_CELLS = 2**22
_DETECT = ReadOptions()


def read_table(path: str | os.PathLike[str], options: ReadOptions = _DETECT) -> Table:
    """All rows of a CSV, TSV (also gzipped), Parquet or Excel file; "-" is standard input."""
    return Table.join(track(read_chunks(path, options), f"Reading {path}"))


def read_chunks(
    path: str | os.PathLike[str], options: ReadOptions = _DETECT, batch_size: int | None = None
) -> Iterator[Table]:
    """The rows in pieces that fit in memory.

    With `batch_size`, a piece has at most that many rows and comes as soon as they have arrived.
    Without, totals and notes at the end are the last piece's `footer`.
    """
    name = "standard input" if str(path) == "-" else str(path)
    is_empty = True
    with ExitStack() as stack:
        try:
            read = _read(_open(path, stack), name, options, batch_size)
            stack.enter_context(closing(read))  # while its file is still open
            chunks = (check_cell_sizes(chunk) for chunk in read if len(chunk))
            for chunk in chunks if batch_size else with_footer(chunks):
                is_empty = False
                yield chunk
        except (EOFError, gzip.BadGzipFile, zlib.error, pa.ArrowException) as error:
            raise InputError(
                f"{name} is damaged or cut short ({error}). Get a whole copy of it."
            ) from error
    if is_empty:
        raise InputError(
            f"{name} has a header but no rows of data. Check that it is the right file."
        )


def _open(path: str | os.PathLike[str], stack: ExitStack) -> io.BufferedReader:
    if str(path) == "-":
        raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    elif Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give a CSV, TSV, Parquet or Excel file.")
    elif not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    else:
        raw = io.FileIO(path)
    file: Any = stack.enter_context(io.BufferedReader(raw, HEAD_BYTES))
    if file.peek().startswith(b"\x1f\x8b"):
        return stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), HEAD_BYTES))
    return file


def _read(
    file: io.BufferedReader, name: str, options: ReadOptions, batch_size: int | None
) -> Generator[Table, None, None]:
    start = file.peek()[:5]
    if start == b"PAR1\x15":
        yield from _read_parquet(file, name, batch_size)
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        table = read_workbook(file, name, options)
        size = batch_size or len(table) + 1
        for rows in np.split(np.arange(len(table)), range(size, len(table), size)):
            yield table.take(rows)
    else:
        yield from read_delimited(file, name, options, batch_size)


def _read_parquet(file: io.BufferedReader, name: str, batch_size: int | None) -> Iterator[Table]:
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=HEAD_BYTES, pre_buffer=False)
    source = Source(name, "parquet", parquet.schema_arrow.names)
    size = batch_size or _PARQUET_CHUNK_CELLS // len(source.header) + 1
    n_rows = 0
    for batch in parquet.iter_batches(size):
        cells = without_views(pa.Table.from_batches([batch]).rename_columns(source.names))
        cells = cells.replace_schema_metadata(parquet.schema_arrow.metadata)  # such as an index
        yield Table(source, cells, np.arange(n_rows, n_rows + len(cells)) + 1)
        n_rows += len(cells)
