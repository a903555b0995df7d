"""The format of CSV, TSV and their like, and its reader."""

import csv
import io
import itertools
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.csv

from semikernel.cells import find_decimal
from semikernel.core.errors import InputError
from semikernel.io.tables.formats.base import Format
from semikernel.io.tables.formats.csv_dialect import FORMAT_NAME, Dialect, find_dialect
from semikernel.io.tables.formats.csv_writer import TextWriter
from semikernel.io.tables.formats.unsupported import other_format
from semikernel.io.tables.input_file import InputFile
from semikernel.io.tables.layout.header import find_header, lacks_first_name
from semikernel.io.tables.layout.profile import NOTE
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, Row, Table, TableFile, to_cells

CHUNK_CHARACTERS = 2**23
MAX_LINE_CHARACTERS = 2**26


def read_delimited(file: InputFile) -> Iterator[Table]:
    """Yield large chunks, or batches of `batch_size` rows as soon as each has arrived."""
    name, options, batch_size = file.name, file.options, file.batch_size
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    dialect = find_dialect(file.head, options)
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
        FORMAT_NAME,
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


CSV = Format(
    FORMAT_NAME,
    recognizes=lambda file: file.encoding is not None and not other_format(file),
    read=read_delimited,
    writer=TextWriter,
    suffixes=(".csv", ".txt", ".tab"),
    is_line_by_line=True,
    keeps_encoding=True,
)
#: The same, but for the name of its outputs.
TSV = replace(CSV, suffixes=(".tsv",))
