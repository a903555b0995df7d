"""A stream's input, output and checkpoint, kept in step so that a stopped run can go on."""

import sys
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from semikernel.core.errors import InputError
from semikernel.io.models import load, save
from semikernel.io.tables import ReadOptions, Table, TextWriter, read_chunks
from semikernel.io.tables.writing import output_suffix

#: An output is recognized by this many bytes before the place that the checkpoint names.
TAIL_BYTES = 4096


class Journal:
    """Reads the rows that the checkpoint has not seen, and records what became of them.

    Attributes
    ----------
    model
        The checkpoint's, then the latest; None at the start of a new stream.
    position
        How far the input and the output have come. It is saved as the model's `position_`.
    """

    def __init__(
        self, file: Path, options: ReadOptions, output: Path, checkpoint: Path | None, every: float
    ) -> None:
        self.file, self.options, self.output = file, options, output
        self.checkpoint, self.every = checkpoint, every
        if output_suffix(output) not in ("", ".csv", ".tsv", ".txt", ".tab"):
            raise InputError(f"{output} cannot be written row by row. End its name in .csv.")
        self.model: Any = load(checkpoint) if checkpoint and checkpoint.exists() else None
        if self.model and not hasattr(self.model, "position_"):
            raise InputError(f"{checkpoint} is no checkpoint of stream. Give --model another name.")
        self.position: dict[str, Any] = dict(self.model.position_) if self.model else {}
        self.is_same_file = bool(self.model) and file.is_file() and self._begins_as_seen()
        if not self.is_same_file:
            self.position |= {"rows": 0, "rows_crc": 0}
        self.n_skipped: int = self.position["rows"]
        self.writer: TextWriter | None = None
        self.can_save, self.saved_at = False, -np.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()  # also after Ctrl-C or a bad row, unless that cut a batch short
        if self.writer and str(self.output) != "-":
            self.writer.file.close()

    def chunks(self, batch_size: int) -> Iterator[Table]:
        to_skip = self.n_skipped
        for chunk in read_chunks(self.file, self.options, batch_size):
            if to_skip < len(chunk):
                yield chunk.take(np.arange(to_skip, len(chunk))) if to_skip else chunk
            to_skip = max(to_skip - len(chunk), 0)

    @contextmanager
    def unfinished(self) -> Iterator[None]:
        """Enclose the work on one batch, during which the model must not be saved."""
        self.can_save = False
        yield
        self.can_save = True
        if time.monotonic() - self.saved_at >= self.every:
            self._save()

    def record(self, chunk: Table, added: dict[str, Any], model: Any) -> None:
        self.writer = self.writer or self._open([*chunk.cells.column_names, *added])
        self.writer.write(chunk, added)
        self.model = model
        if self.checkpoint:
            self.position["rows"] += len(chunk)
            self.position["rows_crc"] = _checksum(chunk, self.position["rows_crc"])

    def _begins_as_seen(self) -> bool:
        left, checksum = self.position["rows"], 0
        for chunk in read_chunks(self.file, self.options, 10_000):
            checksum = _checksum(chunk.take(np.arange(min(left, len(chunk)))), checksum)
            if (left := left - len(chunk)) <= 0:
                break
        if left > 0 or checksum != self.position["rows_crc"]:
            warnings.warn(
                f"{self.file} does not begin with the rows that the checkpoint saw last, so all "
                "its rows count as new.",
                stacklevel=2,
            )
            return False
        return True

    def _open(self, header: list[str]) -> TextWriter:
        """The checkpoint's own output is continued; any other starts anew."""
        if str(self.output) == "-":
            return TextWriter(sys.stdout.buffer)
        size, suffix = self.position.get("bytes"), output_suffix(self.output)
        if not (size and self.output.exists() and self._tail(size) == self.position["bytes_crc"]):
            if self.n_skipped and self.output.exists():
                raise InputError(
                    f"{self.output} is not the output that the checkpoint wrote, and would lose "
                    "its rows. Give -o another name."
                )
            self.position["header"] = header
            return TextWriter(self.output.open("wb"), suffix)
        if header != self.position["header"]:
            raise InputError(
                f"{self.output} has other columns than these rows. Give -o a new name."
            )
        file: BinaryIO = self.output.open("rb+")
        file.seek(size)
        # A file's rows after the checkpoint come again. A pipe's don't, so their answers stay.
        file.seek(size if self.is_same_file else size + file.read().rfind(b"\n") + 1)
        file.truncate()
        return TextWriter(file, suffix, header=False)

    def _tail(self, size: int) -> int:
        with self.output.open("rb") as file:
            file.seek(max(size - TAIL_BYTES, 0))
            return zlib.crc32(file.read(min(size, TAIL_BYTES)))

    def _save(self) -> None:
        if not (self.checkpoint and self.writer and self.can_save):
            return
        if str(self.output) != "-":
            size = self.writer.file.tell()
            self.position |= {"bytes": size, "bytes_crc": self._tail(size)}
        self.model.position_ = self.position
        save(self.model, self.checkpoint)
        self.can_save, self.saved_at = False, time.monotonic()


def _checksum(chunk: Table, checksum: int) -> int:
    """Continue a checksum of all rows so far, which does not depend on how they were cut."""
    rows = zip(*(column.to_pylist() for column in chunk.cells.columns), strict=True)
    return zlib.crc32("".join(map(repr, rows)).encode(), checksum)
