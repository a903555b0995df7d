"""A table file as a `RowSource`: read here, or by the workers of a Dask cluster."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError, needs_extra
from semikernel.core.options import File
from semikernel.core.progress import track
from semikernel.core.sources import CHUNK_CELLS, Result, RowSource, within
from semikernel.core.types import Array, Rows
from semikernel.io.atomic import atomic_folder
from semikernel.io.tables import ReadOptions, Table, read_chunks, table_writer, write_table
from semikernel.io.tables.formats.parquet import ParquetPart, parquet_files, parquet_parts
from semikernel.io.tables.output import Added

#: The files of a folder that workers have written.
PART_NAME = re.compile(r"part-\d{12}\.parquet")
_CONNECT_SECONDS = 10


class TableSource(RowSource[Table]):
    """The chunks of cells that `read` gives anew at each call, in this process."""

    def __init__(self, read: Callable[[], Iterable[Table]]) -> None:
        self.read = read

    def map_chunks(self, function: Callable[[int, Table], Result]) -> Iterator[Result]:
        start = 0
        for chunk in self.read():
            yield function(start, chunk)
            start += len(chunk)

    def take(self, positions: Array) -> Table:
        return Table.join(self.map_chunks(partial(_rows_within, positions)))

    def write(
        self, output: Path, extend: Callable[[int, Table], tuple[Added, Result]]
    ) -> Iterator[Result]:
        """Write all rows with the columns that `extend` adds, and yield what else it returns."""
        with table_writer(output) as write:

            def write_chunk(start: int, chunk: Table) -> Result:
                added, result = extend(start, chunk)
                write(chunk, added)
                return result

            yield from self.map_chunks(write_chunk)


class WorkerSource(TableSource):
    """Parquet files that Dask workers read and write in place. A lost worker's part is redone."""

    def __init__(self, client: Any, file: Path, target: str | None) -> None:
        self.client, self.file, self.stamp = client, file, FileStamp(file)
        self.parts = parquet_parts(file, target)
        super().__init__(lambda: (chunk for part in self.parts for chunk in part.read()))
        self.n_rows = sum(part.n_rows for part in self.parts)
        if not self.n_rows:
            raise InputError(f"{file} has no rows of data. Check that it is the right one.")

    def map_chunks(self, function: Callable[[int, Table], Result]) -> Iterator[Result]:
        from distributed import KilledWorker

        # Scattered data would be lost with its worker. The scheduler keeps a task, and reruns it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self.client.submit(partial(_itself, function), pure=False)
        futures = self.client.map(_map_part, self.parts, function=shared, pure=False)[::-1]
        try:
            for _ in track(self.parts, f"Waiting for the workers on {self.file}", len(self.parts)):
                yield from futures.pop().result()
        except KilledWorker as error:
            raise OSError(
                "The same rows have ended several workers. Give each more memory, or fewer threads."
            ) from error
        finally:
            self.client.cancel(futures)
        self.stamp.require_unchanged()

    def write(
        self, output: Path, extend: Callable[[int, Table], tuple[Added, Result]]
    ) -> Iterator[Result]:
        """`output` is a folder, which is hidden until its last file is written."""
        with atomic_folder(output) as folder:
            yield from self.map_chunks(partial(_write_part, folder, extend))
            for path in folder.iterdir():
                if not PART_NAME.fullmatch(path.name):  # what a lost worker had begun
                    path.unlink(missing_ok=True)


class FrameSource(RowSource[Rows]):
    """The chunks of a table as the data frames that a model takes."""

    def __init__(self, tables: TableSource, n_rows: int) -> None:
        self.tables, self.n_rows = tables, n_rows

    def map_chunks(self, function: Callable[[int, Rows], Result]) -> Iterator[Result]:
        return self.tables.map_chunks(lambda start, chunk: function(start, chunk.features()))


class FileStamp:
    """The size and time of a file, or of the Parquet files in a folder, when it was first read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._first = self._now()

    def require_unchanged(self) -> None:
        if self._now() != self._first:
            raise InputError(f"{self.path} changed while it was being read. Run the command again.")

    def _now(self) -> list[tuple[int, int]]:
        files = parquet_files(self.path) if self.path.is_dir() else [self.path]
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]


@contextmanager
def on_workers(
    address: str | None, file: File, target: str | None = None
) -> Iterator[WorkerSource | None]:
    """`address` is that of a scheduler, if any, whose workers see `file` under the same path."""
    if address is None:
        yield None
        return
    with needs_extra("dask"):
        import distributed
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "'dask scheduler' prints."
        ) from error
    with client:
        yield WorkerSource(client, Path(file), target)


def read_again(stamp: FileStamp, options: ReadOptions) -> Iterator[Table]:
    """The chunks of a file that has been read before, and must not have changed since."""
    yield from track(enlarged(read_chunks(stamp.path, options)), f"Going through {stamp.path}")
    stamp.require_unchanged()


def enlarged(chunks: Iterable[Table]) -> Iterator[Table]:
    """The same rows in chunks of at least about `CHUNK_CELLS`."""
    waiting: list[Table] = []
    size = 0
    for chunk in chunks:
        waiting.append(chunk)
        if (size := size + len(chunk) * cells_per_row(chunk)) >= CHUNK_CELLS * 0.9:
            yield Table.join(waiting)
            waiting, size = [], 0
    if waiting:
        yield Table.join(waiting)


def cells_per_row(chunk: Table) -> int:
    """Where texts are long, each 16 bytes count as a cell."""
    return max(chunk.cells.num_columns, chunk.cells.nbytes // (16 * max(len(chunk), 1)))


def _rows_within(positions: Array, start: int, chunk: Table) -> Table:
    return chunk.take(within(positions, start, len(chunk))[1])


def _itself(value: Result) -> Result:
    return value


def _map_part(part: ParquetPart, function: Callable[[int, Table], Result]) -> list[Result]:
    return [function(int(chunk.row_numbers[0]) - 1, chunk) for chunk in part.read()]


def _write_part(
    folder: Path, extend: Callable[[int, Table], tuple[Added, Result]], start: int, chunk: Table
) -> Result:
    added, result = extend(start, chunk)
    write_table(folder / f"part-{start:012}.parquet", chunk, added)
    return result
