"""A file that is open for reading: its bytes, and its text if it has any."""

import codecs
import gzip
import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import chardet

from semikernel.core.errors import InputError
from semikernel.encoding.frames import listing
from semikernel.io.options import ReadOptions

#: The encoding is told from this many bytes. Looking at them takes a few hundredths of a second.
START_BYTES = 2**24
#: The format and the layout are told from this many.
HEAD_BYTES = 2**20
#: What Windows saves text in. Latin-1 takes any bytes, and so gives any back.
CODE_PAGES = [*(f"cp{n}" for n in (*range(1250, 1259), 874, 932, 949, 950)), "gb18030", "latin_1"]
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
#: How decoders complain of a file that ends inside a character.
_CUT_CHARACTER = ("unexpected end of data", "incomplete multibyte sequence", "truncated data")
_GZIP = b"\x1f\x8b"


@dataclass
class InputFile:
    """What the reader of a format gets. A binary format reads `content`, any other `lines`."""

    #: The file's name in messages.
    name: str
    #: Its bytes, unpacked if it is gzipped.
    content: io.BufferedReader
    #: How `content` begins.
    start: bytes
    options: ReadOptions
    #: Whether all of it is there already and can be read twice, unlike what comes through a pipe.
    is_stored: bool
    #: If this is set, a reader that can should hand on so many rows as soon as they have arrived.
    batch_size: int | None
    #: Whether to end before a last line without its line end, which may still be being written.
    finished_only: bool

    @cached_property
    def encoding(self) -> str | None:
        """None if the file is not text."""
        pages = [self.options.code_page] if self.options.code_page else CODE_PAGES
        name = self.options.encoding or chardet.detect(
            self.start, max_bytes=START_BYTES, include_encodings=[*_UNICODE, *pages]
        ).get("encoding")
        if name is None:
            return None
        # Python's names, for the codecs that also take an accent further on or a byte order mark.
        name = codecs.lookup(name).name
        if name in ("ascii", "utf-8"):
            return "utf-8-sig" if self.start.startswith(codecs.BOM_UTF8) else "utf-8"
        return name

    @property
    def is_guessed(self) -> bool:
        """Whether the encoding is a guess, under which some letters may be others."""
        return not self.options.encoding and not str(self.encoding).startswith("utf")

    @cached_property
    def head(self) -> str:
        """The first lines, or "" if the file is not text."""
        if self.encoding is None:
            return ""
        head = self.start[:HEAD_BYTES].decode(self.encoding, "ignore")
        if len(self.start) < HEAD_BYTES:
            return head
        return head[: head.rfind("\n") + 1] or head

    @cached_property
    def lines(self) -> io.TextIOWrapper:
        """The text, with its line ends as they are."""
        if self.is_guessed and not self.options.code_page:
            self._note_guess()
        return io.TextIOWrapper(self.content, self.encoding, newline="")

    def readline(self, limit: int = -1) -> str:
        """The next of the `lines`, or "" at the end of those that are to be read."""
        try:
            line = self.lines.readline(limit)
        except UnicodeDecodeError as error:
            if self.finished_only and error.reason in _CUT_CHARACTER:
                return ""
            raise
        is_whole = line.endswith(("\n", "\r")) or len(line) == limit
        return line if is_whole or not self.finished_only else ""

    def _note_guess(self) -> None:
        """Show some words as a guessed encoding reads them, so that a person can check it."""
        words = re.findall(r"[^\s,;|]{0,9}[^\0-\x7f][^\s,;|]{0,9}", self.head[:20_000])
        such = f", with words such as {listing([*dict.fromkeys(words)][:3])}" if words else ""
        warnings.warn(
            f"{self.name} is read as {self.encoding}{such}. If letters look wrong, pass "
            "`encoding=`.",
            stacklevel=2,
        )


def input_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if str(path) == "-" else str(path)


def is_stored(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a file or a folder, and not a pipe."""
    return str(path) != "-" and (Path(path).is_file() or Path(path).is_dir())


@contextmanager
def open_input(
    path: str | os.PathLike[str], options: ReadOptions, batch_size: int | None, finished_only: bool
) -> Iterator[InputFile]:
    if str(path) == "-":
        raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    elif Path(path).exists():
        raw = io.FileIO(path)
    else:
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    with ExitStack() as stack:
        content: io.BufferedReader = stack.enter_context(io.BufferedReader(raw, START_BYTES))
        if (start := content.peek()).startswith(_GZIP):
            unpacked = gzip.GzipFile(fileobj=content)
            content = stack.enter_context(io.BufferedReader(unpacked, START_BYTES))
            start = content.peek()
        name = input_name(path)
        file = InputFile(name, content, start, options, is_stored(path), batch_size, finished_only)
        try:
            yield file
        except UnicodeError as error:
            raise InputError(
                f"{name} is not {file.encoding} text throughout. Pass its encoding, such as "
                '`encoding="cp1252"`, or save it as UTF-8.'
            ) from error
