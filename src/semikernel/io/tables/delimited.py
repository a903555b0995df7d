"""Reading CSV, TSV and their like."""

import csv
import io
import itertools
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from semikernel.core.errors import InputError
from semikernel.io.tables.decimals import find_decimal
from semikernel.io.tables.dialect import Dialect, find_dialect
from semikernel.io.tables.grid import to_cells
from semikernel.io.tables.header import find_header, lacks_first_name
from semikernel.io.tables.profile import NOTE
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, ReadOptions, Row, Source, Table
from semikernel.io.tables.text import Text

CHUNK_CHARACTERS = 2**23
MAX_LINE_CHARACTERS = 2**26


def read_delimited(
    text: Text, name: str, options: ReadOptions, batch_size: int | None
) -> Iterator[Table]:
    """Yield large chunks, or batches of `batch_size` rows as soon as each has arrived."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    dialect = find_dialect(text.head, options)
    rows = dialect.head_rows(text.head)
    header_row, upper = find_header(rows, name, options)
    parser = _Parser(text, name, dialect)
    *title, header = list(itertools.islice(parser.rows(), header_row)) or [[]]
    if len(title) + 1 < header_row or not header:
        raise InputError(f"{name} has no header in row {header_row}. Check `header_row=`.")
    header = [own or above for own, above in itertools.zip_longest(header, upper, fillvalue="")]
    below = rows[header_row:]
    source = Source(
        name,
        "text",
        ["", *header] if lacks_first_name(header, below) else header,
        dialect.separator,
        newline="\r\n" if text.head.partition("\n")[0].endswith("\r") else "\n",
        encoding=text.encoding,
        is_guessed=text.is_guessed,
        has_blank_lines=[] in below,
    )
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

    def __init__(self, text: Text, name: str, dialect: Dialect) -> None:
        self.text = text
        self.name = name
        self.dialect = dialect
        self.n_rows = 0

    def rows(self, lines: Iterable[str] = ()) -> Iterator[Row]:
        """The rows of `lines`, and then those of the rest of the file."""
        lines = itertools.chain(lines, iter(self._line, ""))
        try:
            for row in self.dialect.rows(lines, strict=True):
                self.n_rows += 1
                yield row
        except csv.Error as error:
            if self.text.finished_only and "end of data" in str(error):
                return
            where = f"Row {self.n_rows + 1:,} of {self.name}"
            if "limit" in str(error):
                raise InputError(
                    f"{where} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters. "
                    "Shorten it, or close its quotes."
                ) from error
            raise InputError(
                f"{where} has a quote that does not close at the end of its cell. Mend it, or "
                "pass `quotes=False` if quotes are ordinary characters in this file."
            ) from error

    def batches(self, source: Source, size: int) -> Iterator[Table]:
        rows = self.rows()
        while batch := list(itertools.islice(rows, size)):
            yield self._from_rows(batch, source)

    def chunks(self, source: Source) -> Iterator[Table]:
        while block := self.text.lines.read(CHUNK_CHARACTERS) + self._line():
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
        line = self.text.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.name} has a line over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Check that it is a table."
            )
        return line

    def _parse_even(self, block: str, source: Source) -> pa.Table | None:
        if self.dialect.is_padded or not self.dialect.is_well_quoted(block):
            return None
        names = source.names
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**21),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quotes and '"',
                    newlines_in_values='"' in block,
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

    def _from_rows(self, rows: list[Row], source: Source) -> Table:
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

    def _numbered(self, cells: pa.Table, source: Source) -> Table:
        return Table(source, cells, np.arange(self.n_rows - len(cells), self.n_rows) + 1)
