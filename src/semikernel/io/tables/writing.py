"""Writing rows back with added columns, in the format that the file name tells."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from semikernel.core.errors import InputError
from semikernel.io.atomic import atomic_path
from semikernel.io.tables.formats import (
    DEFAULT_FORMAT,
    FORMATS,
    GZIP_SUFFIX,
    format_by_name,
    usual_suffixes,
)
from semikernel.io.tables.formats.base import Format, Writer
from semikernel.io.tables.formats.parquet import PARQUET, is_table_folder
from semikernel.io.tables.output import Added, Write, with_new_cells
from semikernel.io.tables.table import Table, TableFile

#: Higher levels take several times as long, for a few percent.
_GZIP_LEVEL = 3


def write_table(path: str | os.PathLike[str], table: Table, added: Added) -> None:
    """Write the rows of `table` and the `added` columns; "-" is standard output."""
    with table_writer(path) as write:
        write(table, added)


@contextmanager
def table_writer(path: str | os.PathLike[str]) -> Iterator[Write]:
    """Yield `write(table, added)`, to be called for each chunk. The file appears at the end."""
    suffix = output_suffix(path)
    with _open_output(path, suffix) as file:
        writer = output_format(path).writer(file, suffix)

        def write(table: Table, added: Added) -> None:
            _refuse_converting_a_guess(path, table.source)
            writer.write(*with_new_cells(table, added, writer.escape))

        is_complete = False
        try:
            yield write
            is_complete = True
        finally:
            writer.close(is_complete)


def row_writer(file: BinaryIO, suffix: str = "", like: TableFile | None = None) -> Writer:
    """A writer of a format that goes line by line. `like` is what `file` holds already."""
    held = (f for f in FORMATS if like and f.name == like.format and f.is_line_by_line)
    return next(held, output_format(f"output{suffix}")).writer(file, suffix, like)


def check_output(path: str | os.PathLike[str], table: Table, n_rows: int | None = None) -> None:
    """Refuse, before the work, what `path` cannot hold. `table` may be a sample of `n_rows`."""
    _refuse_converting_a_guess(path, table.source)
    output_format(path).writer.check(table, len(table) if n_rows is None else n_rows)


def output_format(path: str | os.PathLike[str]) -> Format:
    """The format in which `path` is written."""
    output_suffix(path)
    return format_by_name(path) or DEFAULT_FORMAT


def output_suffix(path: str | os.PathLike[str]) -> str:
    """The ending that tells the format of `path`, or "" if it has none."""
    if named := format_by_name(path):
        packings = ("", GZIP_SUFFIX) if named.is_line_by_line else ("",)
        for suffix in (own + packing for own in named.suffixes for packing in packings):
            if str(path).lower().endswith(suffix):
                return suffix
    if Path(path).suffix:
        raise InputError(f"Cannot write {path}: end its name in {usual_suffixes()}.")
    return ""


def can_grow(path: str | os.PathLike[str]) -> bool:
    """Whether rows can be appended to the output `path`, and be read as soon as they are."""
    return output_format(path).is_line_by_line and not output_suffix(path).endswith(GZIP_SUFFIX)


def default_suffix(file: str | os.PathLike[str]) -> str:
    """The ending of an output in the format of the input `file`."""
    named = PARQUET if is_table_folder(file) else format_by_name(file)
    return (named if named and named.suffixes else DEFAULT_FORMAT).suffixes[0]


@contextmanager
def _open_output(path: str | os.PathLike[str], suffix: str) -> Iterator[BinaryIO]:
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    with ExitStack() as stack:
        temporary = stack.enter_context(atomic_path(path))
        file: BinaryIO = stack.enter_context(temporary.open("wb"))
        if suffix.endswith(GZIP_SUFFIX):
            packed = gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
            file = cast(BinaryIO, stack.enter_context(packed))
        yield file


def _refuse_converting_a_guess(path: str | os.PathLike[str], source: TableFile) -> None:
    if source.is_guessed and not output_format(path).keeps_encoding:
        raise InputError(
            f"{source.name} does not say how its letters are encoded, and a wrong guess would "
            f'change them in {path}. Pass the right one, such as `encoding="{source.encoding}"`, '
            f"or write a {DEFAULT_FORMAT.suffixes[0]} file."
        )
