"""The bytes of a table file as text."""

import codecs
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

import chardet

from semikernel.core.errors import InputError
from semikernel.encoding.frames import listing
from semikernel.io.tables.formats import WHAT_IS_READ
from semikernel.io.tables.table import ReadOptions

#: The layout is read from this many bytes, and so is the encoding.
HEAD_BYTES = 2**20
#: What Windows saves text in. Latin-1 takes any bytes, and so gives any back.
CODE_PAGES = [*(f"cp{n}" for n in (*range(1250, 1259), 874, 932, 949, 950)), "gb18030", "latin_1"]
_UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
#: How decoders complain of a file that ends inside a character.
_CUT_CHARACTER = ("unexpected end of data", "incomplete multibyte sequence", "truncated data")


@dataclass(frozen=True)
class Text:
    lines: TextIO
    #: How `lines` begins.
    head: str
    encoding: str
    is_guessed: bool
    can_rewind: bool
    #: Whether to end before a last line without its line end, which may still be being written.
    finished_only: bool

    def readline(self, limit: int = -1) -> str:
        try:
            line = self.lines.readline(limit)
        except UnicodeDecodeError as error:
            if self.finished_only and error.reason in _CUT_CHARACTER:
                return ""
            raise
        is_whole = line.endswith(("\n", "\r")) or len(line) == limit
        return line if is_whole or not self.finished_only else ""


@contextmanager
def open_text(
    file: io.BufferedReader, name: str, options: ReadOptions, can_rewind: bool, finished_only: bool
) -> Iterator[Text]:
    encoding = codecs.lookup(options.encoding or _find_encoding(file, options)).name
    start = file.peek(HEAD_BYTES)
    if encoding == "utf-8" and start.startswith(codecs.BOM_UTF8):
        encoding = "utf-8-sig"
    head = start.decode(encoding, "ignore")
    if "\0" in head.partition("\n")[0] or head.count("\0") > len(head) / 4:
        raise InputError(
            f"{name} is not a table in a known format or encoding. {WHAT_IS_READ} If it is one, "
            'pass its encoding, such as `encoding="utf-16-le"`.'
        )
    if len(start) == HEAD_BYTES:
        head = head[: head.rfind("\n") + 1] or head
    is_guessed = not options.encoding and not encoding.startswith("utf")
    if is_guessed and not options.code_page:
        words = dict.fromkeys(re.findall(r"[^\s,;|]{0,9}[^\0-\x7f][^\s,;|]{0,9}", head[:20_000]))
        such = f", with words such as {listing(list(words)[:3])}" if words else ""
        warnings.warn(
            f"{name} is read as {encoding}{such}. If letters look wrong, pass `encoding=`.",
            stacklevel=2,
        )
    lines = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield Text(lines, head, encoding, is_guessed, can_rewind, finished_only)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text throughout. Pass its encoding, such as "
            '`encoding="cp1252"`, or save it as UTF-8.'
        ) from error
    finally:
        lines.detach()


def _find_encoding(file: io.BufferedReader, options: ReadOptions) -> str:
    if not (sample := _first_foreign_block(file)):
        return "utf-8"
    pages = [options.code_page] if options.code_page else CODE_PAGES
    found = chardet.detect(
        sample,
        max_bytes=len(sample),
        include_encodings=[*_UNICODE, *pages],
        no_match_encoding=pages[-1],
        prefer_superset=True,
    )
    return found["encoding"] or "utf-8"


def _first_foreign_block(file: io.BufferedReader) -> bytes:
    """The first lines that are not UTF-8: anywhere in a plain file, or at the start of others."""
    is_plain = isinstance(file.raw, io.FileIO) and file.seekable()
    blocks = iter(lambda: file.read(HEAD_BYTES), b"")
    decoder = codecs.getincrementaldecoder("utf-8")()
    position = file.tell() if is_plain else 0
    try:
        for block in blocks if is_plain else [file.peek(HEAD_BYTES)]:
            if not block.isascii():
                decoder.decode(block)
    except UnicodeDecodeError as error:
        block += file.readline(HEAD_BYTES) if is_plain else b""
        end = block.rfind(b"\n") + 1  # so that no character is cut; in UTF-16 at an even byte
        return block[: end - end % 2] if end > error.start else block
    finally:
        if is_plain:
            file.seek(position)
    return b""
