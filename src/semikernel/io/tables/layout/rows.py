"""Telling the rows of data in a sheet from units, headings, totals and notes.

A row is data unless it shows what else it is: a caption, which has nothing typical of any column
and breaks their pattern, or a summary of the rows above it. A word such as "Total" never decides
alone.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    Cells,
    is_among,
    is_opaque,
    is_text,
    matches,
    to_numbers,
    to_text,
    with_decimal_point,
)
from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.io.tables.layout.header import is_rearranged
from semikernel.io.tables.layout.profile import (
    HEAD_ROWS,
    NOTE,
    PROFILED_COLUMNS,
    RowAgreement,
    SheetProfile,
    kind_of,
)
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
#: Totals are often formed before the cells are rounded.
_TOLERANCE = 2e-3
#: A number this many times the largest of at least `_MANY_ROWS` rows is not one of them.
_DWARFING_FACTOR, _MANY_ROWS = 3, 10
_MAX_NAMED_ROWS = 8
#: Rows are searched in this many columns of each kind. More would find the same rows again.
_SEARCHED_COLUMNS = 2
#: No more than this share of the rows are headers of further tables.
_MAX_HEADER_SHARE = 0.1


def with_asides(chunks: Iterable[tuple[Table, bool]], all_rows: bool) -> Iterator[Table]:
    """Chunks of data, with all other rows as their asides. Empty rows at the end are dropped.

    Each of `chunks` comes with whether it is the last.
    """
    row_filter = None
    waiting: list[Table] = []
    for chunk, is_last in chunks:
        row_filter = row_filter or _RowFilter(chunk, all_rows)
        waiting.append(row_filter.split(chunk, is_last))
        if len(waiting[-1]):
            table = Table.join(waiting)
            yield _without_empty_end(table) if is_last else table
            waiting = []
    if row_filter is None or not row_filter.has_data:
        return
    if waiting and (rest := Table.join(waiting).asides) and not rest.is_empty.all():
        # No data is left to carry these, and they must not be lost.
        yield rest.take(np.flatnonzero(~rest.is_empty))
        del row_filter.set_aside[-int((~rest.is_empty).sum()) :]
    if numbers := row_filter.set_aside:
        named = ", ".join(map(str, numbers[:_MAX_NAMED_ROWS]))
        more = f" and {n:,} more" if (n := len(numbers) - _MAX_NAMED_ROWS) > 0 else ""
        warnings.warn(
            f"{chunk.source.name} has units, totals or notes in row {named}{more}. Such rows stay "
            "in place, without a label. If they are data, pass `all_rows=True`.",
            stacklevel=2,
        )


def _without_empty_end(table: Table) -> Table:
    if not table.asides:
        return table
    last = table.asides.row_numbers[~table.asides.is_empty].max(initial=table.row_numbers[-1])
    return replace(table, asides=table.asides.split(last)[0])


class _RowFilter:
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
        self.profile = SheetProfile([row for row in rows if not self._repeats_header(row)])
        self.columns = self.profile.columns
        numeric = [at for at, column in self.columns.items() if column.kind == "number"]
        self.summed = numeric[:_SUMMED_COLUMNS]
        self.sums = _RunningSums(len(self.summed))
        self.has_data = False
        self.set_aside: list[int] = []

    def split(self, chunk: Table, is_last: bool) -> Table:
        is_aside = chunk.is_empty
        if self.columns and chunk.source.is_sheet:
            self._refuse_second_table(chunk)
        if self.columns:
            self._mark(chunk, is_aside, is_last)
        self.has_data |= not is_aside.all()
        if not is_aside.any():
            return chunk
        data, asides = (chunk.take(np.flatnonzero(mask)) for mask in (~is_aside, is_aside))
        return replace(data, asides=asides, title=chunk.title)

    def _refuse_second_table(self, chunk: Table) -> None:
        """Its cells could be read by name, but then not be written back in their places."""
        header = chunk.source.header
        names = [name.strip() for name in header if kind_of(name.strip()) == "word"]
        spellings = [
            case(name) for name in names for case in (str, str.lower, str.upper, str.title)
        ]
        has_name = np.zeros(len(chunk), bool)
        # The first names may be years, or be spelled anew. The last is often that of the labels.
        for position in {*self.positions[:_SEARCHED_COLUMNS], len(header) - 1}:
            has_name |= _holds(is_among(chunk.cells[position], spellings))
        # Where many rows hold such words, as in answers A to D under these names, they are values.
        if not 0 < has_name.sum() <= max(_MAX_HEADER_SHARE * len(chunk), 1):
            return
        suspects = chunk.take(np.flatnonzero(has_name)[:HEAD_ROWS])
        for number, row in zip(suspects.row_numbers, _texts(suspects.cells), strict=True):
            if is_rearranged(row, header):
                raise InputError(
                    f"Row {number:,} of {chunk.source.name} begins a second table, with the "
                    "columns in another order. Put them in the same order, or move that table to "
                    "a file of its own. If the row is data, pass `all_rows=True`."
                )

    def _mark(self, chunk: Table, is_aside: Array, is_last: bool) -> None:
        cells = chunk.cells.select(self.positions)
        is_suspect = self._suspects(cells, is_aside)
        suspects = np.flatnonzero(is_suspect).tolist()
        numbers = cache(partial(self._numbers, cells, chunk.source.decimal))  # seldom needed
        n_summed = 0
        for index, row in zip(suspects, _texts(cells.filter(is_suspect)), strict=True):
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
        """Which rows are worth a closer look, found by a few passes over whole columns."""
        full = {at: column.kind for at, column in self.columns.items() if column.is_full}
        n_lacking = np.zeros(len(cells), int)
        for at in full:
            if cells[at].null_count:
                n_lacking += cells[at].is_null().to_numpy()
        is_odd = n_lacking >= max(len(full) / 3, 1)
        texts = [at for at in full if is_text(cells[at])]
        for at in [at for at in texts if full[at] != "word"][:_SEARCHED_COLUMNS]:
            is_odd |= _holds(pc.greater_equal(cells[at], "A"))  # begins with a letter
        for at in [at for at in texts if full[at] == "word"][:_SEARCHED_COLUMNS]:
            is_odd |= matches(cells[at], _TOTAL) | _holds(pc.equal(cells[at], self.header[at]))
        filled = np.flatnonzero(~is_empty)
        is_odd &= is_odd[filled].sum() <= _MAX_SUSPECTS
        is_odd[filled[:_EDGE_ROWS]] = is_odd[filled[-_EDGE_ROWS:]] = True
        return is_odd & ~is_empty

    def _repeats_header(self, row: Row) -> bool:
        pairs = zip(row, self.header, strict=True)
        is_same = [cell.casefold() == name.casefold() for cell, name in pairs if cell]
        return len(is_same) > max(len(row) / 2, 1) and all(is_same)

    def _may_be_summary(self, found: RowAgreement, row: Row, is_last: bool) -> bool:
        if _name(found, _TOTAL) or _name(found, _STATISTIC) or found.is_bare:
            return True
        if not is_last:
            return False
        # A total under an unknown name stands last, and has more digits than the other rows.
        is_long = [self.columns[at].is_long(row[at]) for at in self.summed if row[at]]
        return sum(is_long) > len(is_long) / 2

    def _is_summary(self, found: RowAgreement, numbers: Array) -> bool:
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


class _RunningSums:
    """Sums of some columns, since the first row and since each subtotal."""

    def __init__(self, n_columns: int) -> None:
        #: The sums and the counts of all rows so far.
        self.totals = np.zeros((2, n_columns))
        #: What they were where each group began.
        self.starts = self.totals[None].copy()
        self.largest = np.zeros(n_columns)

    def add(self, rows: Array) -> None:
        is_known = np.isfinite(rows)
        rows = np.where(is_known, rows, 0)
        self.totals += [rows.sum(axis=0), is_known.sum(axis=0)]
        self.largest = np.maximum(self.largest, np.abs(rows).max(axis=0, initial=0))

    def close_group(self) -> None:
        self.starts = np.concatenate([self.starts, [self.totals]])

    def is_sum(self, row: Array, min_rows: int) -> bool:
        """Whether most numbers are sums over one run of groups. Some may be means instead."""
        is_sum, is_mean = self._matches(row, min_rows)
        is_mostly = (is_sum | is_mean).sum(axis=1) > np.isfinite(row).sum() / 2
        return bool((is_mostly & is_sum.any(axis=1)).any())

    def is_mean(self, row: Array) -> bool:
        is_known = np.isfinite(row)
        return is_known.sum() > 1 and bool(self._matches(row, 2)[1][:, is_known].all(axis=1).any())

    def is_dwarfed_by(self, row: Array) -> bool:
        is_huge = (np.abs(row) > _DWARFING_FACTOR * self.largest) & (self.totals[1] >= _MANY_ROWS)
        return bool(is_huge.sum() > np.isfinite(row).sum() / 2)

    def _matches(self, row: Array, min_rows: int) -> tuple[Array, Array]:
        """For each start and column, whether `row` is the sum since then, and whether the mean."""
        sums, counts = (self.totals - self.starts).swapaxes(0, 1)
        margin = np.where(counts >= min_rows, _TOLERANCE * np.abs(row), 0)
        return np.abs(sums - row) < margin, np.abs(sums / np.maximum(counts, 1) - row) < margin


def _is_caption(found: RowAgreement, is_first: bool, follows_aside: bool) -> bool:
    if found.numbers or found.typical:
        return False
    is_note = follows_aside or any(NOTE.match(cell) for cell in found.words)
    if found.misfits:
        signs = len(found.misfits) + is_first + is_note + found.is_sparse
        return signs - bool(found.familiar) >= 2
    is_alone = len(found.words) == 1 and not found.familiar and found.lacks_required
    return found.is_sparse and len(found.lacking) > 1 and (is_note or is_alone)


def _name(found: RowAgreement, pattern: str) -> str | None:
    """The cell that calls its row a summary, if any does."""
    short = (cell for cell in found.words if len(cell.split()) <= _MAX_NAME_WORDS)
    return next((cell for cell in short if re.search(pattern, cell)), None)


def _telling_columns(head: pa.Table) -> list[int]:
    positions = []
    for position in range(head.num_columns):
        if head[position].null_count < len(head) and not is_opaque(head[position]):
            positions.append(position)
        if len(positions) == PROFILED_COLUMNS:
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
