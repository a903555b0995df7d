"""CSV, TSV and their like: finding the dialect, reading, and writing in the same style."""

import csv
import io
import itertools
import re
import statistics
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from semikernel.cells import (
    Cells,
    find_decimal,
    in_one_piece,
    is_text,
    matches,
    to_numbers,
    to_text,
)
from semikernel.core.errors import InputError
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.io.options import ReadOptions
from semikernel.io.tables.formats.base import Format, Writer
from semikernel.io.tables.formats.unsupported import other_format
from semikernel.io.tables.input_file import InputFile
from semikernel.io.tables.layout.header import find_header, lacks_first_name
from semikernel.io.tables.layout.profile import HEAD_ROWS, NOTE
from semikernel.io.tables.output import Added, in_file_order, output_header
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, Row, Table, TableFile, to_cells

CHUNK_CHARACTERS = 2**23
MAX_LINE_CHARACTERS = 2**26
_SEPARATORS = "\t;|,"
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
#: A cell in quotes, under any of those separators or a space.
_QUOTED = r'(?<![^\t;|, \r\n])"(?:[^"]++|"")*+"(?![^\t;|, \r\n])'
#: A line, with those that its quoted cells run on to.
_RECORD = re.compile(rf'(?:[^"\r\n]++|{_QUOTED}|")++')
#: All but the last, which may hold the names.
_COMMENTS = re.compile(r"(#[# ][^\r\n]*\r?\n(?=#)|#\r?\n(?=#))+")
_BLOCK_CELLS = 2**20
#: Text that a spreadsheet would not show as it is.
_FORMULA = r"^\s*[=+@-]."
#: The part of it that could also call a function or another program. A class such as -ve cannot.
_ACTIVE_FORMULA = r"(?s)^\s*(=.|[+@-].*([|!\[]|\pL[\pL\d._]*\s*\())"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool = True
    #: Whether spaces after a separator belong to it.
    is_padded: bool = False

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[Row]:
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=quoting,
            skipinitialspace=self.is_padded,
            strict=strict,
        )

    def head_rows(self, head: str) -> list[Row]:
        """The first rows. Comments, of which there may be many, count as empty."""
        comments = _COMMENTS.match(head)
        start = comments.end() if comments else 0
        lines = (line[0] for line in _LINE.finditer(head, start, MAX_CELL_CHARACTERS))
        return [*[[]] * head.count("\n", 0, start), *itertools.islice(self.rows(lines), HEAD_ROWS)]

    def is_well_quoted(self, block: pa.StringScalar) -> bool:
        """Whether each cell that opens with a quote closes with it. Arrow would not complain."""
        ends = rf"{re.escape(self.separator)}\r\n"
        cell = rf'("([^"]|"")*"|[^"{ends}][^{ends}]*)?'
        return pc.match_substring_regex(block, rf"^{cell}([{ends}]{cell})*$").as_py()

    def has_quoted_cell(self, text: str) -> bool:
        ends = rf"{re.escape(self.separator)}\r\n"
        return bool(re.search(rf'(?<![^{ends}])"([^"]++|"")*+"(?![^{ends}])', text))

    def split_loosely(self, line: str) -> Row | None:
        """The cells of a line in which only a quote before a separator closes a cell.

        Some programs put quotes around a cell, but do not double those within it.
        """
        separator, line = re.escape(self.separator), line.rstrip("\r\n") + self.separator
        cell = re.compile(rf'"(.*?)"{separator}|(?!")(.*?){separator}')
        row, end = [], 0
        while end < len(line):
            if not (found := cell.match(line, end)):
                return None
            row.append(found[1] or found[2] or "")
            end = found.end()
        return row


def _find_dialect(head: str, options: ReadOptions) -> Dialect:
    separator = options.separator or _find_separator(head)
    if separator == " " and not options.separator:
        return Dialect(" ", options.quotes, is_padded=not _is_spaced(head, is_padded=False))
    first = head.partition("\n")[0]
    if first.count(separator) == first.count(f"{separator} ") > 0 and f'{separator} "' in head:
        return Dialect(separator, options.quotes, is_padded=True)
    # Many programs write tab-separated cells as they are, so that a quote is just a character.
    return Dialect(separator, options.quotes and (separator != "\t" or _quotes_are_paired(head)))


def _find_separator(head: str) -> str:
    # Quoted cells are emptied first, so that all separators are tried on the same rows.
    comments = _COMMENTS.match(head)
    records = _RECORD.finditer(head, comments.end() if comments else 0, MAX_CELL_CHARACTERS)
    lines = [re.sub(_QUOTED, '""', record[0]) for record in itertools.islice(records, HEAD_ROWS)]
    best = max(_SEPARATORS, key=lambda separator: _evenness(lines, separator))
    n_split, n_even = _evenness(lines, best)
    if n_even < len(lines) and (_is_spaced(head, False) or _is_spaced(head, True)):
        return " "
    return best if n_split else ","


def _evenness(lines: list[str], separator: str) -> tuple[int, int]:
    """How well a separator fits: the rows that it splits, and those with the usual width."""
    widths = [line.count(separator) + 1 for line in lines]
    split = [width for width in widths if width > 1]
    is_lone = len(split) == 1 < len(widths) and widths[0] == 1  # a text below its one name
    if len(split) < len(widths) / 2 or not split or is_lone:
        return 0, 0
    return len(split), split.count(statistics.mode(split))


def _is_spaced(head: str, is_padded: bool) -> bool:
    """Whether spaces part cells and not words, as in R's `write.table`."""
    header, *rows = [row for row in Dialect(" ", True, is_padded).head_rows(head) if row] or [[]]
    if (
        len(header) < 2
        or "" in header[1:]
        or {len(row) for row in rows} not in ({len(header)}, {len(header) + 1})
    ):
        return False
    has_numbers = (any(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in row) for row in rows)
    return '" "' in head.partition("\n")[0] or all(has_numbers)


def _quotes_are_paired(head: str) -> bool:
    try:
        list(Dialect("\t").rows(io.StringIO(head, newline=""), strict=True))
    except csv.Error as error:
        return "expected after" not in str(error)  # the head may well end within a cell
    return True


def read_delimited(file: InputFile) -> Iterator[Table]:
    """Yield large chunks, or batches of `batch_size` rows as soon as each has arrived."""
    name, options, batch_size = file.name, file.options, file.batch_size
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    dialect = _find_dialect(file.head, options)
    rows = dialect.head_rows(file.head)
    header_row, upper = find_header(rows, name, options)
    parser = _Parser(file, dialect)
    *title, header = list(itertools.islice(parser.rows(), header_row)) or [[]]
    if len(title) + 1 < header_row or not header:
        raise InputError(f"{name} has no header in row {header_row}. Check `header_row=`.")
    header = [own or above for own, above in itertools.zip_longest(header, upper, fillvalue="")]
    below = rows[header_row:]
    source = TableFile(
        name,
        CSV.name,
        ["", *header] if lacks_first_name(header, below) else header,
        is_sheet=True,
        separator=dialect.separator,
        newline="\r\n" if file.head.partition("\n")[0].endswith("\r") else "\n",
        encoding=file.lines.encoding,
        is_guessed=file.is_guessed,
        has_blank_lines=[] in below,
    )
    parser.width = len(source.header)
    decimal = options.decimal
    if batch_size and not decimal:  # one batch may be too small to tell
        cells = pa.array(itertools.chain(*below), pa.string())
        decimal = find_decimal([cells], dialect.separator, name)
    for chunk in parser.batches(source, batch_size) if batch_size else parser.chunks(source):
        decimal = decimal or find_decimal(chunk.cells.columns, dialect.separator, name)
        yield replace(chunk, source=replace(source, decimal=decimal or "."), title=title)
        title = []


class _Parser:
    """Arrow parses even, well-quoted text quickly. The csv module parses all else, strictly."""

    def __init__(self, file: InputFile, dialect: Dialect) -> None:
        self.file = file
        self.name = file.name
        self.dialect = dialect
        self.n_rows = 0
        #: The number of columns, once the header is read.
        self.width = 0

    def rows(self, lines: Iterable[str] = ()) -> Iterator[Row]:
        """The rows of `lines`, and then those of the rest of the file."""
        row_lines: list[str] = []

        def remembered() -> Iterator[str]:
            for line in itertools.chain(lines, iter(self._line, "")):
                row_lines.append(line)
                yield line

        reader = self.dialect.rows(remembered(), strict=True)
        while True:
            try:
                row = next(reader, None)
            except csv.Error as error:
                row = self._misquoted_row(row_lines, error)
            if row is None:
                return
            row_lines.clear()
            self.n_rows += 1
            yield row

    def _misquoted_row(self, lines: list[str], error: csv.Error) -> Row | None:
        """The row that the csv module refuses, if its cells are clear. None ends the file."""
        if self.file.finished_only and "end of data" in str(error):
            return None
        where = f"Row {self.n_rows + 1:,} of {self.name}"
        if "limit" in str(error):
            raise InputError(
                f"{where} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters. "
                "Shorten it, or close its quotes."
            ) from error
        if self._uses_quotes and len(lines) == 1:
            row = self.dialect.split_loosely(lines[0])
            if row and len(row) == self.width:
                return row
        otherwise = " If quotes are ordinary characters in this file, pass `quotes=False`."
        raise InputError(
            f"{where} has a quote that does not close at the end of its cell. Put that cell in "
            'quotes and double those within it, as in "say ""hi"" now".'
            + ("" if self._uses_quotes else otherwise)
        ) from error

    @cached_property
    def _uses_quotes(self) -> bool:
        return self.dialect.has_quoted_cell(self.file.head)

    def batches(self, source: TableFile, size: int) -> Iterator[Table]:
        rows = self.rows()
        while batch := list(itertools.islice(rows, size)):
            yield self._from_rows(batch, source)

    def chunks(self, source: TableFile) -> Iterator[Table]:
        while block := self.file.lines.read(CHUNK_CHARACTERS) + self._line():
            if (cells := self._parse_even(block, source)) is not None:
                self.n_rows += len(cells)
                yield self._numbered(cells, source)
                continue
            lines, rows = io.StringIO(block, newline=""), []
            for row in self.rows(lines):
                rows.append(row)
                if lines.tell() == len(block):
                    break
            yield self._from_rows(rows, source)

    def _line(self) -> str:
        line = self.file.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.name} has a line over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Check that it is a table."
            )
        return line

    def _parse_even(self, block: str, source: TableFile) -> pa.Table | None:
        text, has_quotes = pa.scalar(block, pa.string()), self.dialect.quotes and '"' in block
        if self.dialect.is_padded or (has_quotes and not self.dialect.is_well_quoted(text)):
            return None
        names = source.names
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                text.as_buffer(),
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**21),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quotes and '"',
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        return None

    def _from_rows(self, rows: list[Row], source: TableFile) -> Table:
        first = self.n_rows - len(rows) + 1
        for number, row in enumerate(rows, first):
            # A note in one cell, or leaving off an empty label, is too common to mention.
            if 1 < len(row) < len(source.header) - 1 and any(cell.strip() for cell in row):
                warnings.warn(
                    f"Row {number:,} of {self.name} has only {len(row)} of {len(source.header)} "
                    "cells. Short rows are taken to end in empty cells.",
                    stacklevel=2,
                )
                break
        for at, row in enumerate(rows):
            # A footnote below a blank line, or below another, is prose: its commas part no cells.
            if any(row[len(source.header) :]) and NOTE.match(row[0]) and not any(rows[at - 1][1:]):
                rows[at] = [source.separator.join(row)]
        return self._numbered(to_cells(rows, source, first), source)

    def _numbered(self, cells: pa.Table, source: TableFile) -> Table:
        return Table(source, cells, np.arange(self.n_rows - len(cells), self.n_rows) + 1)


class TextWriter(Writer):
    """Writes rows as the source of the first had them. The suffix may overrule the separator."""

    def __init__(self, file: BinaryIO, suffix: str = "", like: TableFile | None = None) -> None:
        super().__init__(file, suffix, like)
        self.style = like
        self.needs_header = like is None

    def write(self, table: Table, added: Added) -> None:
        source = table.source
        style = self.style = self.style or replace(source, separator=self._separator(source))
        is_as_read = source.format == CSV.name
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
        if source.format != CSV.name:
            return cells
        return _text(cells, _ACTIVE_FORMULA).cast(cells.type)

    def _write_top(self, table: Table, added: Added, style: TableFile) -> None:
        if style.encoding != "utf-8" and not style.is_guessed and not self.file.isatty():
            self.file.write("\ufeff".encode())  # else Excel would assume the system's code page
        for row in [*table.title, output_header(table, added)]:
            cells = pa.array([*map(str, row)] or [""])
            cells = _text(cells, _FORMULA) if table.source.format != CSV.name else cells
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


CSV = Format(
    "csv",
    recognizes=lambda file: file.encoding is not None and not other_format(file),
    read=read_delimited,
    writer=TextWriter,
    suffixes=(".csv", ".txt", ".tab"),
    is_line_by_line=True,
    keeps_encoding=True,
)
#: The same, but for the name of its outputs.
TSV = replace(CSV, suffixes=(".tsv",))
