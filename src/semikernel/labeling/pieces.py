"""Going through a table file a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.types import Rows
from semikernel.io.tables import ReadOptions, Table, read_chunks, table_writer
from semikernel.io.tables.output import Added
from semikernel.io.tables.parquet import parquet_files

#: Smaller chunks are joined, since threads share the work within one.
MIN_CELLS = 2**22

Stamp = list[tuple[int, int]]
#: A function of a chunk's first position and the chunk.
Work = Callable[[int, Table], Any]
#: The same, which gives the columns to add to the chunk, and whatever it has counted.
Answer = Callable[[int, Table], tuple[Added, Any]]


class Chunks(Protocol):
    def map(self, work: Work) -> Iterator[Any]:
        """The results for all chunks, in order."""

    def write(self, output: Path, answer: Answer) -> Iterator[Any]:
        """Write all rows with their added columns, and yield what was counted."""


@dataclass(frozen=True)
class LocalChunks:
    """The chunks that `read` gives anew at each call."""

    read: Callable[[], Iterable[Table]]

    def map(self, work: Work) -> Iterator[Any]:
        start = 0
        for chunk in self.read():
            yield work(start, chunk)
            start += len(chunk)

    def write(self, output: Path, answer: Answer) -> Iterator[Any]:
        with table_writer(output) as write:
            for chunk, added, tally in self.map(lambda at, chunk: (chunk, *answer(at, chunk))):
                write(chunk, added)
                yield tally


@dataclass(frozen=True)
class Frames:
    """The chunks as the frames that a model takes."""

    chunks: Chunks

    def map_chunks(self, function: Callable[[int, Rows], Any]) -> Iterator[Any]:
        return self.chunks.map(lambda start, chunk: function(start, chunk.features()))


def read_again(file: Path, options: ReadOptions, stamp: Stamp) -> Iterator[Table]:
    """The chunks of a file, which must not have changed since it had this `stamp`."""
    yield from track(enlarged(read_chunks(file, options)), f"Going through {file}")
    require_unchanged(file, stamp)


def require_unchanged(file: Path, stamp: Stamp) -> None:
    if stamp_of(file) != stamp:
        raise InputError(f"{file} changed while it was being read. Run the command again.")


def stamp_of(path: Path) -> Stamp:
    """The size and time of a file, or of the Parquet files in a folder."""
    files = parquet_files(path) if path.is_dir() else [path]
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]


def enlarged(chunks: Iterable[Table]) -> Iterator[Table]:
    """The same rows in chunks of at least about `MIN_CELLS`, counting 16 bytes of text as one."""
    waiting: list[Table] = []
    size = 0
    for chunk in chunks:
        waiting.append(chunk)
        if (size := size + len(chunk) * width_of(chunk)) >= MIN_CELLS * 0.9:
            yield Table.join(waiting)
            waiting, size = [], 0
    if waiting:
        yield Table.join(waiting)


def width_of(chunk: Table) -> int:
    """The cells of a row, or as many as its long texts are worth."""
    return max(chunk.cells.num_columns, chunk.cells.nbytes // (16 * max(len(chunk), 1)))
