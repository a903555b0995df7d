"""A stream's output and checkpoint, kept in step so that a stopped run can go on.

The checkpoint is the model with a `position_`: the bookmarks of its inputs, and how long the output
was. Before a run writes its first row, it marks the checkpoint as `running`. Only then can the
output hold rows that the checkpoint does not know, so only then is it ever cut back.
"""

import os
import sys
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from semikernel.core.errors import InputError
from semikernel.io.atomic import NO_SPACE
from semikernel.io.models import load, save
from semikernel.io.tables import (
    ReadOptions,
    Table,
    TextWriter,
    output_header,
    read_chunks,
    row_writer,
)
from semikernel.io.tables.table import TableFile
from semikernel.io.tables.writing import can_grow, output_format, output_suffix
from semikernel.workflow.streaming.bookmarks import Bookmark, StreamInput

#: An output is recognized by this many bytes before the place that the checkpoint names.
TAIL_BYTES = 4096
#: The files that a checkpoint remembers.
MAX_BOOKMARKS = 1000


class Journal:
    """Records what became of the rows of `file` that the checkpoint has not seen.

    It holds its locks and files until `stack` closes, and then saves the checkpoint.

    Attributes
    ----------
    model
        The checkpoint's, then the latest; None at the start of a new stream.
    input : StreamInput
    is_saveable : bool
        False while the model has learned rows that are not recorded yet.
    """

    def __init__(
        self,
        file: Path,
        options: ReadOptions,
        output: Path,
        checkpoint: Path | None,
        every: float,
        stack: ExitStack,
    ) -> None:
        self.output, self.checkpoint, self.every, self.stack = output, checkpoint, every, stack
        self.suffix, self.is_piped = output_suffix(output), str(output) == "-"
        if not can_grow(output):
            raise InputError(f"{output} cannot be written row by row. End its name in .csv.")
        for path in (None if self.is_piped else output, checkpoint):
            if path:
                stack.enter_context(_locked(path))
        stack.push(self._name_full_output)
        self.model: Any = load(checkpoint) if checkpoint and checkpoint.exists() else None
        if self.model and not hasattr(self.model, "position_"):
            raise InputError(
                f"{checkpoint} is no checkpoint of stream. Give `model=` another name."
            )
        self.position: dict[str, Any] = dict(self.model.position_) if self.model else {}
        self.bookmarks = _bookmarks(self.position)
        # A guess at the code page must not change as the file grows.
        self.options = ReadOptions(code_page=self.position.get("code_page"))
        options = replace(options, code_page=self.options.code_page)
        self.input = StreamInput(file, options, self.bookmarks)
        self.bookmark = self.input.start
        self.writer: Any = None
        self.is_saveable, self.saved_at = True, -float("inf")

    def record(self, chunk: Table, added: dict[str, Any], model: Any, may_grow: bool) -> None:
        """Write a batch that `model` has learned. If it `may_grow`, it can be taken back."""
        if self.writer is None:
            self.writer = self._open(output_header(chunk, added))
            self.stack.callback(self._close)
        size = None if self.is_piped else self.writer.file.tell()
        self.writer.write(chunk, added)
        self.model = model
        if self.checkpoint:
            self.bookmark = self.bookmark.advanced(chunk, may_grow)
            self.position["finished_bytes"] = size if may_grow else None
            if chunk.source.is_guessed:
                self.position["code_page"] = chunk.source.encoding
        self.is_saveable = True
        if time.monotonic() - self.saved_at >= self.every:
            self._save(self.model, is_running=True)

    def _close(self) -> None:
        if self.is_saveable:  # also after Ctrl-C or a bad row
            self._save(self.model, is_running=False)

    def _name_full_output(self, _: Any, error: BaseException | None, __: Any) -> None:
        if isinstance(error, OSError) and error.errno in NO_SPACE and not error.filename:
            error.filename = str(self.output)

    def _open(self, header: list[str]) -> Any:
        """With a checkpoint, an output that has rows is continued."""
        has_rows = not self.is_piped and self.output.exists() and self.output.stat().st_size
        if self.input.is_edited:
            change = f"Rows of {self.input.file} that were labeled already have changed since"
            if has_rows:
                raise InputError(f"{change}. To label it all again, give `output=` a new name.")
            warnings.warn(f"{change}, so all its rows count as new.", stacklevel=2)
        if self.is_piped:
            return row_writer(sys.stdout.buffer)
        file: BinaryIO
        if self.model and has_rows:
            like, size = self._style(header), self._size_to_keep()
            file = self.stack.enter_context(self.output.open("rb+"))
            file.truncate(size)
            file.seek(size - 1)
            if file.read(1) not in b"\r\n":
                file.write(like.newline.encode())
        else:
            like, file = None, self.stack.enter_context(self.output.open("wb"))
        self.writer = row_writer(file, self.suffix, like)
        if self.model and self.checkpoint:  # the model in memory is a batch ahead already
            self.position["finished_bytes"] = None
            self._save(load(self.checkpoint), is_running=True)
        return self.writer

    def _style(self, header: list[str]) -> TableFile:
        """How the output is written, which must be one of these columns."""
        like = None
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            like = next(read_chunks(self.output, self.options, 1, finished_only=True)).source
        if like is None or list(like.header) != header or like.encoding.startswith("utf-16"):
            raise InputError(
                f"{self.output} has other columns than these rows, or another encoding, and would "
                "lose its own if it were replaced. Give `output=` a new name."
            )
        return like

    def _size_to_keep(self) -> int:
        """The output's length without the rows that will come again, or that a kill tore."""
        rows, size = self.input, self.position.get("bytes", 0)
        is_latest = rows.found is not None and rows.found is self.bookmarks[-1]
        with self.output.open("rb") as file:
            is_intact = _tail(file, size) == self.position.get("bytes_crc")
            # Format 1 does not say whether its run ended in order.
            running = self.position.get("running", is_intact and ("file" if is_latest else "pipe"))
            if running and not is_intact:
                raise InputError(
                    f"{self.output} has changed since a run was killed, so it is unclear which "
                    "rows it lacks. Give `output=` a new name for the rest."
                )
            if running == "pipe":  # its rows do not come again, so their answers stay
                is_delimited = output_format(self.output).writer is TextWriter
                return size + _whole_rows(file.read(), has_quotes=is_delimited)
            surplus = file.read(1)
        if running and surplus and not is_latest and self.position.get("name") != rows.start.name:
            name = self.position["name"]
            warnings.warn(f"The run on {name} was killed. Run it again to finish it.", stacklevel=2)
        has_grown = is_latest and rows.found and rows.start.rows < rows.found.rows
        if is_intact and (running or not surplus):
            return (has_grown and self.position.get("finished_bytes")) or size
        return self.output.stat().st_size

    def _save(self, model: Any, *, is_running: bool) -> None:
        if not self.checkpoint:
            return
        if not self.is_piped:
            file = self.writer.file
            file.flush()
            os.fsync(file.fileno())  # no checkpoint may outlive its rows in a power cut
            with self.output.open("rb") as written:
                self.position |= {"bytes": file.tell(), "bytes_crc": _tail(written, file.tell())}
            self.position["running"] = is_running and ("file" if self.input.is_stored else "pipe")
        earlier = [vars(mark) for mark in self.bookmarks if mark is not self.input.found]
        own = self.bookmark if self.input.is_stored else Bookmark()
        model.position_ = self.position | asdict(own) | {"earlier": earlier[-MAX_BOOKMARKS:]}
        save(model, self.checkpoint)
        self.saved_at = time.monotonic()


def _bookmarks(position: dict[str, Any]) -> list[Bookmark]:
    """Oldest first. The latest one's fields stand in the position itself."""
    latest = {name: position[name] for name in vars(Bookmark()) if name in position}
    return [Bookmark(**mark) for mark in (*position.get("earlier", ()), latest) if mark.get("rows")]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = path.resolve().with_name(f".{path.resolve().name}.lock")
    try:
        held = filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another stream is writing {path}. Wait for it to end, or use another name."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release
                lock.unlink()


def _tail(file: BinaryIO, size: int) -> int:
    """The checksum of the bytes just before `size`, where it leaves the file."""
    file.seek(max(size - TAIL_BYTES, 0))
    return zlib.crc32(file.read(min(size, TAIL_BYTES)))


def _whole_rows(text: bytes, has_quotes: bool) -> int:
    """The length up to the last line end that is not inside quotes."""
    end = text.rfind(b"\n")
    while end >= 0 and has_quotes and text.count(b'"', 0, end) % 2:
        end = text.rfind(b"\n", 0, end)
    return end + 1
