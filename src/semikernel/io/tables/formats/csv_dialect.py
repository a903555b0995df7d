"""The separator and the quoting of delimited text, and how they are told from its first rows."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from semikernel.io.options import ReadOptions
from semikernel.io.tables.layout.profile import HEAD_ROWS
from semikernel.io.tables.table import MAX_CELL_CHARACTERS, Row

#: What `TableFile.format` is for delimited text.
FORMAT_NAME = "csv"
_SEPARATORS = "\t;|,"
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
#: A cell in quotes, under any of those separators or a space.
_QUOTED = r'(?<![^\t;|, \r\n])"(?:[^"]++|"")*+"(?![^\t;|, \r\n])'
#: A line, with those that its quoted cells run on to.
_RECORD = re.compile(rf'(?:[^"\r\n]++|{_QUOTED}|")++')
#: All but the last, which may hold the names.
_COMMENTS = re.compile(r"(#[# ][^\r\n]*\r?\n(?=#)|#\r?\n(?=#))+")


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


def find_dialect(head: str, options: ReadOptions) -> Dialect:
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
