"""Writing delimited text in the style of its source."""

import re
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from semikernel.cells import Cells, in_one_piece, is_text, matches, to_numbers, to_text
from semikernel.core.errors import InputError
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.io.tables.formats.base import Writer
from semikernel.io.tables.formats.csv_dialect import FORMAT_NAME
from semikernel.io.tables.output import Added, in_file_order, output_header
from semikernel.io.tables.table import Table, TableFile

_BLOCK_CELLS = 2**20
#: Text that a spreadsheet would not show as it is.
_FORMULA = r"^\s*[=+@-]."
#: The part of it that could also call a function or another program. A class such as -ve cannot.
_ACTIVE_FORMULA = r"(?s)^\s*(=.|[+@-].*([|!\[]|\pL[\pL\d._]*\s*\())"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


class TextWriter(Writer):
    """Writes rows as the source of the first had them. The suffix may overrule the separator."""

    def __init__(self, file: BinaryIO, suffix: str = "", like: TableFile | None = None) -> None:
        super().__init__(file, suffix, like)
        self.style = like
        self.needs_header = like is None

    def write(self, table: Table, added: Added) -> None:
        source = table.source
        style = self.style = self.style or replace(source, separator=self._separator(source))
        is_as_read = source.format == FORMAT_NAME
        if self.needs_header:
            self._write_top(table, added, style)
        rows, added_columns = in_file_order(table, added)
        own = rows.cells.columns
        columns = own if is_as_read else [_text(cells, _FORMULA) for cells in own]
        decimal = "," if "," in (style.decimal, source.decimal) else "."
        columns += [_text(cells, _ACTIVE_FORMULA, decimal) for cells in added_columns]
        is_blank = rows.is_empty if table.asides and source.has_blank_lines else None
        size = max(_BLOCK_CELLS // len(columns), 4096)

        def block(start: int) -> pa.Buffer:
            blanks = None if is_blank is None else is_blank[start : start + size]
            return _lines([cells.slice(start, size) for cells in columns], style, blanks)

        for lines in thread_map(block, range(0, len(rows), size)):
            self._send(lines, style)
        self.file.flush()

    @staticmethod
    def escape(cells: Cells, source: TableFile) -> Cells:
        """The own cells of a CSV file are written as they are, but a new one must be no formula."""
        if source.format != FORMAT_NAME:
            return cells
        return _text(cells, _ACTIVE_FORMULA).cast(cells.type)

    def _write_top(self, table: Table, added: Added, style: TableFile) -> None:
        if style.encoding != "utf-8" and not style.is_guessed and not self.file.isatty():
            self.file.write("\ufeff".encode())  # else Excel would assume the system's code page
        for row in [*table.title, output_header(table, added)]:
            cells = pa.array([*map(str, row)] or [""])
            cells = _text(cells, _FORMULA) if table.source.format != FORMAT_NAME else cells
            self._send(_lines([cells.slice(at, 1) for at in range(len(cells))], style), style)
        self.needs_header = False

    def _send(self, lines: pa.Buffer, style: TableFile) -> None:
        if self.file.isatty():  # a cell must not steer the terminal
            text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(lines, "utf-8"))
            self.file.write(text.encode())
        elif style.is_guessed:  # then each cell gets back its bytes, even if the guess is wrong
            self.file.write(_encoded(str(lines, "utf-8"), style))
        else:
            self.file.write(lines)

    def _separator(self, source: TableFile) -> str:
        if self.suffix.startswith((".tsv", ".tab")):
            return "\t"
        if self.suffix.startswith(".csv") and source.separator in "\t ":
            return ","
        return source.separator


def _encoded(text: str, style: TableFile) -> bytes:
    try:
        return text.encode(style.encoding)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{style.name} seems to be {style.encoding}, which has no {text[error.start]!r}. Name "
            "its encoding with `encoding=`; a new output is then UTF-8."
        ) from error


def _text(cells: Cells, formula: str, decimal: str = ".") -> Cells:
    """Cells as text, with an apostrophe before those that match `formula` and are no number."""
    text = to_text(cells).cast(pa.string())
    if pa.types.is_floating(cells.type):
        return text if decimal == "." else pc.replace_substring(text, ".", decimal)
    if not (is_text(cells) or pa.types.is_dictionary(cells.type)):
        return text
    risky = text.filter(matches(text, formula)).unique()
    risky = risky.filter(np.isnan(to_numbers(risky)))
    return pc.if_else(pc.is_in(text, risky), pc.binary_join_element_wise("'", text, ""), text)


def _lines(columns: list[Cells], style: TableFile, is_blank: Array | None = None) -> pa.Buffer:
    quoted = [_quoted(cells, style.separator) for cells in columns]
    rows = pc.binary_join_element_wise(*quoted, style.separator, null_handling="replace")
    rows = rows if is_blank is None else pc.if_else(is_blank, "", rows)
    lines = pc.binary_join_element_wise(rows, style.newline, "")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _quoted(cells: Cells, separator: str) -> pa.Array:
    cells = in_one_piece(cells)
    specials = f'"\r\n{separator}'
    content = cells.buffers()[2].to_pybytes()  # one search of all bytes spares most columns
    if not any(special.encode() in content for special in specials):
        return cells
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(matches(cells, f"[{specials}]"), enclosed, cells)
