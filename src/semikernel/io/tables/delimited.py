"""Reading CSV, TSV and their like."""

import codecs
import csv
import io
import itertools
import re
import statistics
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TextIO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from semikernel.core.errors import InputError
from semikernel.io.tables.decimals import detect_decimal
from semikernel.io.tables.layout import HEAD_ROWS, Row, data_rows, find_header, to_cells
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, ReadOptions, Source, Table

#: The encoding and the layout are read from this many bytes.
HEAD_BYTES = 2**20
CHUNK_CHARACTERS = 2**23
MAX_LINE_CHARACTERS = 2**26
_SEPARATORS = "\t;|,"


def read_delimited(
    file: io.BufferedReader, name: str, options: ReadOptions, batch_size: int | None
) -> Iterator[Table]:
    """Yield large chunks, or batches of `batch_size` rows as soon as each has arrived."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    start = file.peek(HEAD_BYTES)
    encoding = options.encoding or _detect_encoding(start, name)
    head = start.decode(encoding, "ignore")
    separator = options.separator or max(_SEPARATORS, key=lambda s: _evenness(_head_rows(head, s)))
    if not options.separator and not _evenness(_head_rows(head, separator))[0]:
        separator = ","
    # Many programs write tab-separated cells as they are, so that a quote is just a character.
    quotes = options.quotes and (separator != "\t" or _quotes_are_paired(head, separator))
    rows = _head_rows(head, separator, quotes)
    header_row = find_header(rows, name, options)
    text = io.TextIOWrapper(file, encoding, newline="")
    parser = _Parser(text, name, separator, quotes)
    try:
        header = next(itertools.islice(parser.rows(), header_row - 1, None), None)
        if not header:
            raise InputError(f"{name} has no header in row {header_row}. Check --header-row.")
        decimal = options.decimal or detect_decimal(rows[header_row:], separator, name)
        newline = "\r\n" if head.partition("\n")[0].endswith("\r") else "\n"
        source = Source(name, "text", header, separator, decimal, newline, encoding)
        yield from parser.batches(source, batch_size) if batch_size else parser.chunks(source)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text throughout. Pass its encoding, such as "
            "--encoding cp1252, or save it as UTF-8."
        ) from error
    finally:
        text.detach()


class _Parser:
    """Arrow parses even, well-quoted text quickly. The csv module parses all else, strictly."""

    def __init__(self, text: TextIO, name: str, separator: str, quotes: bool) -> None:
        self.text = text
        self.name = name
        self.separator = separator
        self.quotes = quotes
        self.n_rows = 0

    def rows(self, lines: Iterable[str] = ()) -> Iterator[Row]:
        """The rows of `lines`, and then those of the rest of the file."""
        lines = itertools.chain(lines, iter(self._line, ""))
        try:
            for row in _reader(lines, self.separator, self.quotes, strict=True):
                self.n_rows += 1
                yield row
        except csv.Error as error:
            where = f"Row {self.n_rows + 1:,} of {self.name}"
            if "limit" in str(error):
                raise InputError(
                    f"{where} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters. "
                    "Shorten it, or close its quotes."
                ) from error
            raise InputError(
                f"{where} has a quote that does not close at the end of its cell. Mend it, or "
                "pass --no-quotes if quotes are ordinary characters in this file."
            ) from error

    def batches(self, source: Source, size: int) -> Iterator[Table]:
        rows = self.rows()
        while batch := list(itertools.islice(rows, size)):
            yield self._from_rows(batch, source)

    def chunks(self, source: Source) -> Iterator[Table]:
        while block := self.text.read(CHUNK_CHARACTERS) + self._line():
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
        if self.quotes and not _is_well_quoted(block, self.separator):
            return None
        names = source.names
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**21),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quotes and '"',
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
            # Leaving off the last cell, an empty label, is too common to mention.
            if len(row) < len(source.header) - 1 and any(cell.strip() for cell in row):
                warnings.warn(
                    f"Row {number:,} of {self.name} has only {len(row)} of {len(source.header)} "
                    "cells. Short rows are taken to end in empty cells.",
                    stacklevel=2,
                )
                break
        return self._numbered(to_cells(rows, source, first), source)

    def _numbered(self, cells: pa.Table, source: Source) -> Table:
        return data_rows(Table(source, cells, np.arange(self.n_rows - len(cells), self.n_rows) + 1))


def _detect_encoding(start: bytes, name: str) -> str:
    with suppress(UnicodeDecodeError):
        if start.count(0) <= len(start) // 100:  # UTF-16 has many
            codecs.getincrementaldecoder("utf-8")().decode(start)
            return "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else "utf-8"
    guesses = charset_normalizer.from_bytes(start)
    if (best := guesses.best()) is None or "\0" in str(best):
        raise InputError(
            f"{name} is not a table in a known format or encoding. Give a CSV, TSV, Parquet or "
            "Excel file, or pass --encoding."
        )
    # A few accents fit many code pages equally well, and the Western one is the most common.
    ties = [e for g in guesses if g.chaos <= best.chaos + 0.05 for e in g.could_be_from_charset]
    is_latin = "cp1252" in ties and sum(map(str.isascii, str(best))) > 0.9 * len(str(best))
    encoding = "cp1252" if is_latin else best.encoding
    if not best.bom:
        warnings.warn(
            f"{name} is read as {encoding}. If letters look wrong, pass --encoding.", stacklevel=2
        )
    return encoding


def _reader(lines: Iterable[str], separator: str, quotes: bool, **options: Any) -> Iterator[Row]:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, quoting=quoting, **options)


def _head_rows(head: str, separator: str, quotes: bool = True) -> list[Row]:
    lines = io.StringIO(head[:MAX_CELL_CHARACTERS], newline="")
    return list(itertools.islice(_reader(lines, separator, quotes), HEAD_ROWS))


def _evenness(rows: list[Row]) -> tuple[int, int]:
    """How well a separator fits: the rows that it splits, and those with the usual width."""
    widths = [len(row) for row in rows if row]
    split = [width for width in widths if width > 1]
    if len(split) < len(widths) / 2 or not split:
        return 0, 0
    return len(split), split.count(statistics.mode(split))


def _quotes_are_paired(head: str, separator: str) -> bool:
    try:
        list(_reader(io.StringIO(head, newline=""), separator, True, strict=True))
    except csv.Error as error:
        return "expected after" not in str(error)  # the head may well end within a cell
    return True


def _is_well_quoted(block: str, separator: str) -> bool:
    """Whether each cell that opens with a quote closes with it. Arrow would not complain."""
    if '"' not in block:
        return True
    ends = rf"{re.escape(separator)}\r\n"
    cell = rf'("([^"]|"")*"|[^"{ends}][^{ends}]*)?'
    return pc.match_substring_regex(block, rf"^{cell}([{ends}]{cell})*$").as_py()
