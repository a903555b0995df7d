"""Going through Parquet files on a Dask cluster, whose workers read and write them in place."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.extras import needs_extra
from semikernel.core.progress import track
from semikernel.core.types import File
from semikernel.io.atomic import atomic_folder
from semikernel.io.tables import Table, write_table
from semikernel.io.tables.parquet import ParquetPart, parquet_parts
from semikernel.labeling.pieces import Answer, Work, require_unchanged, stamp_of

_PART_NAME = re.compile(r"part-\d{12}\.parquet")
_CONNECT_SECONDS = 10


class WorkerChunks:
    """The chunks of a Parquet file or folder. Dask redoes the work of a worker that is lost."""

    def __init__(self, client: Any, file: Path) -> None:
        self.client, self.file, self.stamp = client, file, stamp_of(file)
        self.parts = parquet_parts(file)
        self.n_rows = sum(part.n_rows for part in self.parts)
        if not self.n_rows:
            raise InputError(f"{file} has no rows of data. Check that it is the right one.")

    def map(self, work: Work) -> Iterator[Any]:
        from distributed import KilledWorker

        # Scattered data would be lost with its worker. The scheduler keeps a task, and reruns it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self.client.submit(partial(_itself, work), pure=False)
        futures = self.client.map(_work_on, self.parts, work=shared, pure=False)[::-1]
        try:
            for _ in track(self.parts, f"Waiting for the workers on {self.file}", len(self.parts)):
                yield from futures.pop().result()
        except KilledWorker as error:
            raise OSError(
                "The same rows have ended several workers. Give each more memory, or fewer threads."
            ) from error
        finally:
            self.client.cancel(futures)
        require_unchanged(self.file, self.stamp)

    def write(self, output: Path, answer: Answer) -> Iterator[Any]:
        """The folder is hidden until its last file is written."""
        with atomic_folder(output) as folder:
            yield from self.map(partial(_write_part, folder, answer))
            for path in folder.iterdir():
                if not _PART_NAME.fullmatch(path.name):  # what a lost worker had begun
                    path.unlink(missing_ok=True)


@contextmanager
def on_workers(address: str, file: File) -> Iterator[WorkerChunks]:
    """`address` is that of a scheduler, whose workers see `file` under the same path."""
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
        yield WorkerChunks(client, Path(file))


def folder_output(output: File | None, file: File, overwrite: bool) -> Path:
    """The folder to write: `output`, or else a new one beside `file`, such as data_labeled."""
    file = Path(file).resolve()
    folder = Path(output or file.with_name(f"{file.name if file.is_dir() else file.stem}_labeled"))
    if str(folder) == "-" or folder.is_file() or folder.suffix not in ("", ".parquet"):
        raise InputError(f"With `dask=`, the output is a folder of Parquet files, not {folder}.")
    if not folder.resolve().parent.is_dir():
        raise InputError(f"Cannot write {folder}: create the folder {folder.parent} first.")
    if folder.resolve().is_relative_to(file) or file.is_relative_to(folder.resolve()):
        raise InputError(f"{folder} overlaps with the input. Write to another place.")
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    if not all(map(_PART_NAME.fullmatch, names)):
        raise InputError(f"{folder} holds other files, which would be lost. Name a new folder.")
    if names and not output and not overwrite:
        raise InputError(
            f"{folder} exists already. Name the output with `output=`, or pass `overwrite=True`."
        )
    return folder


def _itself(work: Work) -> Work:
    return work


def _work_on(part: ParquetPart, work: Work) -> list[Any]:
    return [work(int(chunk.row_numbers[0]) - 1, chunk) for chunk in part.read()]


def _write_part(folder: Path, answer: Answer, start: int, chunk: Table) -> Any:
    added, tally = answer(start, chunk)
    write_table(folder / f"part-{start:012}.parquet", chunk, added)
    return tally
