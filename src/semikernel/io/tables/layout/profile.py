"""What the columns of a sheet usually hold, and how well one row agrees with that."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Literal

from semikernel.cells import MISSING, looks_like_date
from semikernel.io.tables.table import Row

#: The layout is read from this many rows.
HEAD_ROWS = 100
#: And from this many columns that have cells: enough to tell, and quick on wide tables.
PROFILED_COLUMNS = 32
#: The share of its cells that makes something usual in a column. It leaves room for a subtotal
#: after every second row.
_USUAL = 0.6
#: The share of the rows that headings leave to the data.
_MOSTLY = 0.8
#: In a column that is less full than this, gaps are a habit and mark no heading.
_NEARLY_ALL = 0.9
#: The rare values that a column of few categories may have, as from its own units.
_STRAYS = 2
#: Cells with this many words are prose, which can look like anything.
_PROSE_WORDS = 4

#: How a footnote begins.
NOTE = re.compile(r"(?i)(sources?|notes?):|generated|exported|printed|[*#©]")

CellKind = Literal["empty", "gap", "number", "date", "word"]
#: A unit, such as [1] or (1000 EUR).
_UNIT = re.compile(r"(?i)\[[^,]*\]|\(.*[a-z]{2}.*\)")
#: Digits in any style, perhaps with a sign, a currency or a short unit.
_NUMBER = re.compile(
    r"(?i)(\W{0,3}|[a-z]{3} |R\$ ?)\d[\d.,:'’\s]*(e[+-]?\d+)?([^\d\s/-]{0,4}|-)|-?inf"
)
#: No number or date is longer, so longer cells are not searched.
_MAX_VALUE_LENGTH = 50


def kind_of(cell: str) -> CellKind:
    """A rough sorting, which needs no decimal mark or order of dates."""
    if not cell:
        return "empty"
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return "number"
    if len(cell) >= _MAX_VALUE_LENGTH:
        return "word"
    if cell.lower() in MISSING:
        return "gap"
    if looks_like_date(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) and not _UNIT.fullmatch(cell) else "word"


def _shape(cell: str) -> str:
    """Firm 12-B has the shape a 9-a."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell[:100]))


def _whole_digits(number: str) -> int:
    return len(re.sub(r"[.,](\d\d?|\d{4,})\D*$|(?<=^\d)\.\d+$|\D", "", number))


class ColumnProfile:
    """The usual contents of one column."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.counts = Counter(filter(None, cells))
        kinds = Counter[CellKind]()
        for cell, count in self.counts.items():
            kinds[kind_of(cell)] += count
        self.is_full = kinds.total() >= _USUAL * len(cells)
        del kinds["gap"]
        values: list[CellKind] = ["number", "date"]
        self.kind: CellKind = next((k for k in values if kinds[k] > _USUAL * kinds.total()), "word")
        levels = {cell for cell, count in self.counts.items() if count > 1}
        repeats = sum(self.counts[level] for level in levels) > _USUAL * self.counts.total()
        #: The values that recur, if this is a column of categories.
        self.levels = levels if repeats and self.kind == "word" else set()
        #: Whether hardly any value is rare, so that a new one is a surprise.
        self.is_closed = bool(self.levels) and len(self.counts) - len(levels) <= _STRAYS

    @cached_property
    def _shapes(self) -> Counter[str]:
        return Counter(map(_shape, self.counts.elements()))

    @cached_property
    def is_prose(self) -> bool:
        n_long = sum(n for cell, n in self.counts.items() if len(cell.split()) >= _PROSE_WORDS)
        return n_long > self.counts.total() / 4

    def resembles(self, word: str) -> bool:
        """Whether `word` looks like others in this column of names, codes or prose."""
        return not self.is_closed and (self.is_prose or self._shapes[_shape(word)] > 1)

    def is_long(self, number: str) -> bool:
        """Whether `number` has more whole digits than most in this column."""
        return _whole_digits(number) > statistics.median(map(_whole_digits, self.counts.elements()))


@dataclass
class RowAgreement:
    """The cells of one row, sorted by how they agree with their columns."""

    #: Numbers among numbers.
    numbers: list[str] = field(default_factory=list)
    #: Dates among dates, and the usual levels of categories.
    typical: list[str] = field(default_factory=list)
    #: Words among numbers or dates.
    misfits: list[str] = field(default_factory=list)
    #: Other words that resemble the rest of their column.
    familiar: list[str] = field(default_factory=list)
    #: All cells but numbers, dates and gaps.
    words: list[str] = field(default_factory=list)
    #: The kinds of the usually full columns in which the row is empty.
    lacking: list[CellKind] = field(default_factory=list)
    #: Whether those are at least half of such columns.
    is_sparse: bool = False
    #: Whether, besides, hardly any other row is empty in one of them.
    lacks_required: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether the row lacks the words or dates that describe others, but for one name."""
        return bool(set(self.lacking) - {"number"}) and len({*self.words, *self.typical}) <= 1


class SheetProfile:
    """The usual contents of the first columns of `rows`."""

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if any(map(str.strip, row))]
        # A few rows of one cell may be headings, which must not make each other look usual.
        others = [row for row in rows if sum(map(bool, row)) > 1]
        rows = others if len(others) > _MOSTLY * len(rows) else rows
        self.columns: dict[int, ColumnProfile] = {}
        for position, written in enumerate(zip_longest(*rows, fillvalue="")):
            if any(cells := [*map(str.strip, written)]):
                self.columns[position] = ColumnProfile(cells)
            if len(self.columns) == PROFILED_COLUMNS:
                break
        self._others = others

    @cached_property
    def _required(self) -> list[int]:
        """The columns that nearly all rows of several cells fill."""
        n_filled = {at: sum(bool(cell_at(row, at)) for row in self._others) for at in self.columns}
        return [at for at, n in n_filled.items() if n >= _NEARLY_ALL * len(self._others)]

    def compare(self, row: Row) -> RowAgreement:
        found = RowAgreement()
        for position, column in self.columns.items():
            kind = kind_of(cell := cell_at(row, position))
            if kind == "word":
                found.words.append(cell)
            if kind in ("empty", "gap"):
                found.lacking += [column.kind] * (kind == "empty" and column.is_full)
            elif kind == column.kind == "number":
                found.numbers.append(cell)
            elif kind == column.kind == "date" or cell in column.levels:
                found.typical.append(cell)
            elif column.kind == "word":
                found.familiar += [cell] * column.resembles(cell)
            elif kind != "number":  # a spreadsheet may show a date as a number
                found.misfits.append(cell)
        n_full = sum(column.is_full for column in self.columns.values())
        found.is_sparse = len(found.lacking) >= max(n_full / 2, 1)
        if found.is_sparse:
            found.lacks_required = not all(cell_at(row, position) for position in self._required)
        return found


def cell_at(row: Row, position: int) -> str:
    return row[position].strip() if position < len(row) else ""
