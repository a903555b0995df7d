"""Telling the rows of data in a sheet from units, headings, totals and notes.

A row is data unless it shows what else it is: a caption, which has nothing typical of any column
and breaks their pattern, or a summary of the rows above it. A word such as "Total" never decides
alone.
"""

import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array
from semikernel.encoding.cells import Cells, is_opaque, is_text, matches, to_numbers, to_text
from semikernel.io.tables.decimals import with_decimal_point
from semikernel.io.tables.profile import HEAD_ROWS, MAX_COLUMNS, NOTE, Agreement, Profile
from semikernel.io.tables.sums import RunningSums
from semikernel.io.tables.table import Row, Table

_TOTAL = (
    r"(?i)\b((sub|grand)?tota(l|ls|le|al|ux)|sum|summ[ae]|suma|somme|(zwischen|gesamt)summe"
    r"|(ins)?gesamt|(gesamt)?ergebnis|razem|celkem|toplam)\b|итого|всего|[合小総总][計计]"
)
_STATISTIC = r"(?i)^(all|overall|average|avg|mean|median|count|(min|max)(imum)?|std|sd)\W*$"
#: A cell that names a summary is short: "Total", "North total", "Sum of all shops".
_MAX_NAME_WORDS = 4
#: Small numbers add up by chance, so a sum without a name must be of this many rows.
_MIN_UNNAMED_GROUP = 4
#: So many rows at each end are always looked at.
_EDGE_ROWS = 10
#: More odd rows than this in one chunk are the table's own pattern.
_MAX_SUSPECTS = 10_000
#: Sums are kept for this many columns, and through chunks of up to this many rows.
_SUMMED_COLUMNS, _SUMMED_ROWS = 4, 10_000


class RowSorter:
    """Moves the rows that are not data to the `asides` of their chunks, which come in order.

    Parameters
    ----------
    first
        The first chunk, whose rows show the pattern.
    all_rows
        Set aside only the empty rows.

    Attributes
    ----------
    set_aside
        The numbers of the rows so far that are neither data nor empty.
    """

    def __init__(self, first: Table, all_rows: bool) -> None:
        self.positions = [] if all_rows else _telling_columns(first.cells[:HEAD_ROWS])
        self.header = [first.source.header[position].strip() for position in self.positions]
        rows = _texts(first.cells.select(self.positions)[:HEAD_ROWS])
        self.profile = Profile([row for row in rows if not self._repeats_header(row)])
        self.columns = self.profile.columns
        numeric = [at for at, column in self.columns.items() if column.kind == "number"]
        self.summed = numeric[:_SUMMED_COLUMNS]
        self.sums = RunningSums(len(self.summed))
        self.has_data = False
        self.set_aside: list[int] = []

    def split(self, chunk: Table, is_last: bool) -> Table:
        is_aside = chunk.is_empty
        if self.columns:
            self._mark(chunk, is_aside, is_last)
        self.has_data |= not is_aside.all()
        if not is_aside.any():
            return chunk
        data, asides = (chunk.take(np.flatnonzero(mask)) for mask in (~is_aside, is_aside))
        return replace(data, asides=asides, title=chunk.title)

    def _mark(self, chunk: Table, is_aside: Array, is_last: bool) -> None:
        cells = chunk.cells.select(self.positions)
        suspects = self._suspects(cells, is_aside)
        numbers = cache(partial(self._numbers, cells, chunk.source.decimal))  # seldom needed
        n_summed = 0
        for index, row in zip(suspects, _texts(cells.take(suspects)), strict=True):
            found = self.profile.compare(row)
            is_first = not self.has_data and bool(is_aside[:index].all())
            number = int(chunk.row_numbers[index])
            follows_aside = self.set_aside[-1:] == [number - 1]
            if self._repeats_header(row) or _is_caption(found, is_first, follows_aside):
                is_aside[index] = True
            elif self._may_be_summary(found, row, is_last and index == suspects[-1]):
                self.sums.add(numbers()[n_summed:index][~is_aside[n_summed:index]])
                n_summed = index
                is_aside[index] = self._is_summary(found, numbers()[index])
                if is_aside[index]:
                    self.sums.close_group()
            if is_aside[index]:
                self.set_aside.append(number)
        if not is_last and (n_summed or len(chunk) <= _SUMMED_ROWS):
            self.sums.add(numbers()[n_summed:][~is_aside[n_summed:]])

    def _suspects(self, cells: pa.Table, is_empty: Array) -> Array:
        """The rows that are worth a closer look, found by a few passes over whole columns."""
        full = {at: column.kind for at, column in self.columns.items() if column.is_full}
        is_odd, n_lacking = np.zeros(len(cells), bool), np.zeros(len(cells), int)
        for at in full:
            if cells[at].null_count:
                n_lacking += cells[at].is_null().to_numpy()
        is_odd |= n_lacking >= max(len(full) / 3, 1)
        texts = [at for at in full if is_text(cells[at])]
        for at in [at for at in texts if full[at] != "word"][:2]:
            is_odd |= _holds(pc.greater_equal(cells[at], "A"))  # begins with a letter
        for at in [at for at in texts if full[at] == "word"][:2]:
            is_odd |= matches(cells[at], _TOTAL) | _holds(pc.equal(cells[at], self.header[at]))
        filled = np.flatnonzero(~is_empty)
        is_odd &= is_odd[filled].sum() <= _MAX_SUSPECTS
        is_odd[filled[:_EDGE_ROWS]] = is_odd[filled[-_EDGE_ROWS:]] = True
        return np.flatnonzero(is_odd & ~is_empty)

    def _repeats_header(self, row: Row) -> bool:
        is_same = [cell == name for cell, name in zip(row, self.header, strict=True) if cell]
        return len(is_same) > max(len(row) / 2, 1) and all(is_same)

    def _may_be_summary(self, found: Agreement, row: Row, is_last: bool) -> bool:
        if _name(found, _TOTAL) or _name(found, _STATISTIC) or found.is_bare:
            return True
        if not is_last:
            return False
        # A total under an unknown name stands last, and has more digits than the other rows.
        is_long = [self.columns[at].is_long(row[at]) for at in self.summed if row[at]]
        return sum(is_long) > len(is_long) / 2

    def _is_summary(self, found: Agreement, numbers: Array) -> bool:
        total, statistic = _name(found, _TOTAL), _name(found, _STATISTIC)
        is_sum = self.sums.is_sum(numbers, 2 if total else _MIN_UNNAMED_GROUP)
        is_label = found.is_bare and (total or statistic) not in found.familiar  # unlike a Max
        if (total or statistic) in found.misfits and (found.lacking or not found.typical):
            return True  # the name stands where a number or date belongs
        if total:
            lacks_much = is_label and len(found.lacking) > 1
            return is_sum or lacks_much or self.sums.is_dwarfed_by(numbers)
        if statistic and (is_label or (not found.typical and self.sums.is_mean(numbers))):
            return True
        return is_sum and (found.is_bare or len(found.numbers) > 1) and not found.typical

    def _numbers(self, cells: pa.Table, decimal: str) -> Array:
        columns = [cells[at] for at in self.summed]
        columns = columns if decimal == "." else [*map(with_decimal_point, columns)]
        return np.array([*map(to_numbers, columns)]).reshape(len(columns), len(cells)).T


def _is_caption(found: Agreement, is_first: bool, follows_aside: bool) -> bool:
    if found.numbers or found.typical:
        return False
    is_note = follows_aside or any(NOTE.match(cell) for cell in found.words)
    if found.misfits:
        signs = len(found.misfits) + is_first + is_note + found.is_sparse
        return signs - bool(found.familiar) >= 2
    is_alone = len(found.words) == 1 and not found.familiar and found.lacks_a_must
    return found.is_sparse and len(found.lacking) > 1 and (is_note or is_alone)


def _name(found: Agreement, pattern: str) -> str | None:
    """The cell that calls its row a summary, if any does."""
    short = (cell for cell in found.words if len(cell.split()) <= _MAX_NAME_WORDS)
    return next((cell for cell in short if re.search(pattern, cell)), None)


def _telling_columns(head: pa.Table) -> list[int]:
    positions = []
    for position in range(head.num_columns):
        if head[position].null_count < len(head) and not is_opaque(head[position]):
            positions.append(position)
        if len(positions) == MAX_COLUMNS:
            break
    return positions


def _texts(cells: pa.Table) -> list[Row]:
    columns = [to_text(column).to_pylist() for column in cells.columns]
    return [
        [(cell or "").strip().lstrip("\ufeff") for cell in row]
        for row in zip(*columns, strict=True)
    ]


def _holds(condition: Cells) -> Array:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
