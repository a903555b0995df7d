"""Writing rows back with added columns, in the format that the file name tells."""

import gzip
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet

from semikernel.core.errors import InputError
from semikernel.io.atomic import atomic_path
from semikernel.io.tables.json_lines import JsonLinesWriter
from semikernel.io.tables.output import Added, Write, in_file_order, output_header, with_new_cells
from semikernel.io.tables.parquet import is_table_folder
from semikernel.io.tables.table import Source, Table
from semikernel.io.tables.text_writer import TextWriter, guarded

_DELIMITED = (".csv", ".tsv", ".txt", ".tab")
_JSON_LINES = (".jsonl", ".ndjson")
_LINE_BY_LINE = (*_DELIMITED, *_JSON_LINES)
_SUFFIXES = (*_LINE_BY_LINE, *(f"{suffix}.gz" for suffix in _LINE_BY_LINE), ".parquet", ".xlsx")
#: The output for an input with each ending. Any other gives a CSV file.
_DEFAULT_SUFFIXES = {
    ".tsv": ".tsv",
    **dict.fromkeys((".parquet", ".parq", ".pq"), ".parquet"),
    **dict.fromkeys((*_JSON_LINES, ".json"), ".jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ".xlsx"),
}


def write_table(path: str | os.PathLike[str], table: Table, added: Added) -> None:
    """Write the rows of `table` and the `added` columns; "-" is standard output."""
    with table_writer(path) as write:
        write(table, added)


@contextmanager
def table_writer(path: str | os.PathLike[str]) -> Iterator[Write]:
    """Yield `write(table, added)`, to be called for each chunk. The file appears at the end."""
    with ExitStack() as stack:
        write_rows = _open_writer(path, stack)

        def write(table: Table, added: Added) -> None:
            _refuse_converting_a_guess(path, table.source)
            write_rows(*with_new_cells(table, added, guarded))

        yield write


def row_writer(
    file: BinaryIO, suffix: str = "", like: Source | None = None
) -> TextWriter | JsonLinesWriter:
    """A writer that flushes each chunk. `like` is the source of what `file` holds already."""
    if suffix.startswith(_JSON_LINES) or (like and like.format == "json"):
        return JsonLinesWriter(file)
    return TextWriter(file, suffix, like=like)


def check_output(path: str | os.PathLike[str], table: Table, n_rows: int | None = None) -> None:
    """Refuse, before the work, what `path` cannot hold. `table` may be a sample of `n_rows`."""
    _refuse_converting_a_guess(path, table.source)
    if output_suffix(path) == ".xlsx":
        from semikernel.io.tables.excel_writer import check_size

        check_size(table, len(table) if n_rows is None else n_rows)


def output_suffix(path: str | os.PathLike[str]) -> str:
    """The ending that tells the format of `path`, or "" if it has none."""
    known = [suffix for suffix in _SUFFIXES if str(path).lower().endswith(suffix)]
    if not known and Path(path).suffix:
        raise InputError(
            f"Cannot write {path}: end its name in .csv, .tsv, .jsonl, .parquet or .xlsx."
        )
    return known[0] if known else ""


def default_suffix(file: str | os.PathLike[str]) -> str:
    """The ending of an output in the format of the input `file`."""
    if is_table_folder(file):
        return ".parquet"
    return _DEFAULT_SUFFIXES.get(Path(str(file).lower().removesuffix(".gz")).suffix, ".csv")


def _open_writer(path: str | os.PathLike[str], stack: ExitStack) -> Write:
    suffix = output_suffix(path)
    if str(path) == "-":
        return row_writer(sys.stdout.buffer).write
    temporary = stack.enter_context(atomic_path(path))
    if suffix == ".parquet":
        return _ParquetWriter(temporary, stack).write
    if suffix == ".xlsx":
        from semikernel.io.tables.excel_writer import excel_writer

        return stack.enter_context(excel_writer(temporary))
    file = stack.enter_context(temporary.open("wb"))
    if suffix.endswith(".gz"):
        file = cast(Any, stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0)))
    return row_writer(file, suffix).write


def _refuse_converting_a_guess(path: str | os.PathLike[str], source: Source) -> None:
    """Only delimited text can take back the bytes of a file whose letters are in doubt."""
    suffix = output_suffix(path)
    if source.is_guessed and suffix and not suffix.startswith(_DELIMITED):
        raise InputError(
            f"{source.name} does not say how its letters are encoded, and a wrong guess would "
            f'change them in {path}. Pass the right one, such as `encoding="{source.encoding}"`, '
            "or write a .csv file."
        )


class _ParquetWriter:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.stack = stack
        self.writer: pyarrow.parquet.ParquetWriter | None = None

    def write(self, table: Table, added: Added) -> None:
        rows, columns = in_file_order(table, added, keeps_empty=False)
        columns = [*rows.cells.columns, *columns]
        if self.writer is None:
            names = Source("", "parquet", output_header(table, added)).names
            title = {"title": json.dumps(table.title_lines)} if table.title_lines else {}
            metadata = (table.cells.schema.metadata or {}) | title
            schema = pa.table(columns, names=names, metadata=metadata).schema
            # Trying a dictionary on fractions takes half the time of writing, and hardly ever pays.
            coded = [field.name for field in schema if not pa.types.is_floating(field.type)]
            writer = pyarrow.parquet.ParquetWriter(self.path, schema, use_dictionary=coded)
            self.writer = self.stack.enter_context(writer)
        self.writer.write_table(pa.table(columns, schema=self.writer.schema))
