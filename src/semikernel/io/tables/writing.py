"""Writing rows back with added columns, in the format that the file name tells."""

import gzip
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from semikernel.core.errors import InputError
from semikernel.core.threads import thread_map
from semikernel.encoding.added import added_for, predicted_targets
from semikernel.encoding.cells import Cells, in_one_piece, is_text, matches, to_numbers, to_text
from semikernel.io.atomic import atomic_path
from semikernel.io.tables.table import Source, Table

#: New columns by name, each with one value a row; None and NaN are empty cells.
Added = Mapping[str, Any]
Write = Callable[[Table, Added], None]

_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".csv.gz", ".tsv.gz", ".txt.gz", ".parquet", ".xlsx")
_BLOCK_CELLS = 2**20
_FORMULA = r"^\s*[=+@-]."


def write_table(path: str | os.PathLike[str], table: Table, added: Added) -> None:
    """Write the rows of `table` and the `added` columns; "-" is standard output."""
    with table_writer(path) as write:
        write(table, added)


@contextmanager
def table_writer(path: str | os.PathLike[str], verbatim: Collection[Any] = ()) -> Iterator[Write]:
    """Yield `write(table, added)`, to be called for each chunk. The file appears at the end.

    Added columns replace those of an earlier run. In a text file, text that a spreadsheet would
    take for a formula gets an apostrophe, unless it is an input cell of a text file or `verbatim`.
    """
    with ExitStack() as stack:
        write_rows = _open_writer(path, verbatim, stack)

        def write(table: Table, added: Added) -> None:
            write_rows(table, added)
            if footer := table.footer:
                blanks = {n: pa.nulls(len(footer), to_arrow(v).type) for n, v in added.items()}
                write_rows(footer, blanks)

        yield write


def _open_writer(
    path: str | os.PathLike[str], verbatim: Collection[Any], stack: ExitStack
) -> Write:
    suffix = output_suffix(path)
    if str(path) == "-":
        return TextWriter(sys.stdout.buffer, suffix, verbatim).write
    temporary = stack.enter_context(atomic_path(path))
    if suffix == ".parquet":
        return _ParquetWriter(temporary, stack).write
    if suffix == ".xlsx":
        from semikernel.io.tables.excel_writer import excel_writer

        return stack.enter_context(excel_writer(temporary))
    file = stack.enter_context(temporary.open("wb"))
    if suffix.endswith(".gz"):
        file = cast(Any, stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0)))
    return TextWriter(file, suffix, verbatim).write


def output_suffix(path: str | os.PathLike[str]) -> str:
    """The ending that tells the format of `path`, or "" if it has none."""
    known = [suffix for suffix in _SUFFIXES if str(path).lower().endswith(suffix)]
    if not known and Path(path).suffix:
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv, .parquet or .xlsx.")
    return known[0] if known else ""


def kept_columns(table: Table, added: Collection[str]) -> list[int]:
    """The positions of the columns that `added` does not replace."""
    names = table.cells.column_names
    stale = {old for target in predicted_targets(added) for old in added_for(target, names)}
    for name in added:
        if name in names and name not in stale and table.cells[name].null_count < len(table):
            raise InputError(
                f"{table.source.name} has a column {name!r} of its own, which the result would "
                "replace. Rename or remove it."
            )
    return [position for position, name in enumerate(names) if name not in {*stale, *added}]


def to_arrow(values: Any) -> Cells:
    return values if isinstance(values, Cells) else pa.array(pd.Series(values), from_pandas=True)


class TextWriter:
    """Delimited UTF-8 text in the style of the source. Each `write` is flushed."""

    def __init__(
        self, file: BinaryIO, suffix: str = "", verbatim: Collection[Any] = (), header: bool = True
    ) -> None:
        self.file = file
        self.suffix = suffix
        self.verbatim = [str(text) for text in verbatim]
        self.needs_header = header

    def write(self, table: Table, added: Added) -> None:
        source, kept = table.source, kept_columns(table, added)
        is_as_read = source.format == "text"
        if self.needs_header:
            names = [*(source.header[position] for position in kept), *added]
            texts = pa.array(names) if is_as_read else self._text(pa.array(names))
            header = [texts.slice(position, 1) for position in range(len(names))]
            # Without the mark, Excel would take the file for the system's code page.
            self.file.write(b"" if source.encoding == "utf-8" else "\ufeff".encode())
            self.file.write(self._lines(header, source))
            self.needs_header = False
        own = table.cells.select(kept).columns
        columns = own if is_as_read else [self._text(cells) for cells in own]
        columns += [self._text(to_arrow(values), source.decimal) for values in added.values()]
        size = max(_BLOCK_CELLS // len(columns), 4096)
        for lines in thread_map(
            lambda start: self._lines([cells.slice(start, size) for cells in columns], source),
            range(0, len(table), size),
        ):
            self.file.write(lines)
        self.file.flush()

    def _text(self, cells: Cells, decimal: str = ".") -> Cells:
        text = to_text(cells).cast(pa.string())
        if pa.types.is_floating(cells.type):
            return text if decimal == "." else pc.replace_substring(text, ".", decimal)
        if not (is_text(cells) or pa.types.is_dictionary(cells.type)):
            return text
        risky = text.filter(matches(text, _FORMULA)).unique()
        risky = risky.filter(np.isnan(to_numbers(risky)))
        risky = pa.array(set(risky.to_pylist()).difference(self.verbatim), pa.string())
        return pc.if_else(pc.is_in(text, risky), pc.binary_join_element_wise("'", text, ""), text)

    def _lines(self, columns: list[Cells], source: Source) -> pa.Buffer:
        separator = self._separator(source)
        quoted = [_quoted(cells, separator) for cells in columns]
        rows = pc.binary_join_element_wise(*quoted, separator, null_handling="replace")
        lines = pc.binary_join_element_wise(rows, source.newline, "")
        return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]

    def _separator(self, source: Source) -> str:
        if self.suffix.startswith((".tsv", ".tab")):
            return "\t"
        if self.suffix.startswith(".csv") and source.separator == "\t":
            return ","
        return source.separator


def _quoted(cells: Cells, separator: str) -> pa.Array:
    cells = in_one_piece(cells)
    specials = f'"\r\n{separator}'
    content = cells.buffers()[2].to_pybytes()  # one search of all bytes spares most columns
    if not any(special.encode() in content for special in specials):
        return cells
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(matches(cells, f"[{specials}]"), enclosed, cells)


class _ParquetWriter:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.stack = stack
        self.writer: pyarrow.parquet.ParquetWriter | None = None

    def write(self, table: Table, added: Added) -> None:
        cells = table.cells.select(kept_columns(table, added))
        for name, values in added.items():
            cells = cells.append_column(name, to_arrow(values))
        if self.writer is None:
            writer = pyarrow.parquet.ParquetWriter(self.path, cells.schema)
            self.writer = self.stack.enter_context(writer)
        self.writer.write_table(cells)
