"""Finding the row that names the columns."""

import re
import statistics
from collections.abc import Sequence

import numpy as np

from semikernel.core.errors import InputError
from semikernel.encoding.frames import columns_like
from semikernel.io.options import ReadOptions
from semikernel.io.tables.layout.profile import SheetProfile, cell_at, kind_of
from semikernel.io.tables.table import Row

#: A row with this share of the cells of a full one is part of the table, and no title.
_FULL = 0.7


def find_header(rows: Sequence[Row], name: str, options: ReadOptions) -> tuple[int, Row]:
    """The number of the header row, and the names that a row above it has for its empty cells.

    The header is the row above the data with the most names.
    """
    filled = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
    if not filled:
        raise InputError(f"{name} is empty. It needs a header row and rows of data.")
    if options.header_row:
        return options.header_row, []
    if lacks_first_name(rows[0], rows[1:]):
        rows = [["", *rows[0]], *rows[1:]]
    top = _find_top(rows, filled, options.target)
    sheet = _Sheet(rows, top, options.target)
    candidates = sheet.rows_of_names(filled)
    if not candidates:
        raise InputError(
            f"{name} seems to have no header: row {top + 1} holds {', '.join(rows[top][:3])[:60]}. "
            f"Add a row of column names, or pass `header_row={top + 1}` if these are the names."
        )
    best = max(candidates, key=sheet.rank)
    # Of two tables with the same names, the first must not pass for a title.
    best = next((i for i in filled if top <= i < best and is_rearranged(rows[i], rows[best])), best)
    if best + 1 in candidates and sheet.names_the_rest(best + 1, best):
        return best + 2, rows[best]
    if best - 1 in candidates and sheet.names_the_rest(best - 1, best):
        return best + 1, rows[best - 1]
    return best + 1, []


def lacks_first_name(header: Row, rows: Sequence[Row]) -> bool:
    """Whether each row has one cell more than the header, as R writes its row names."""
    rows = [row for row in rows if row]
    if len(header) < 2 or {len(row) for row in rows} != {len(header) + 1}:
        return False
    # It could also be the last name that is missing, or that each row ends in a separator.
    is_filled = [bool(row[-1].strip()) for row in rows]
    is_numbered = [row[0] for row in rows] == [str(n + 1) for n in range(len(rows))]
    are_names = len({row[0] for row in rows}) == len(rows) > 1
    return are_names and (all(is_filled) or (is_numbered and any(is_filled)))


def is_rearranged(row: Row, header: Row) -> bool:
    """Whether `row` has most of the names in `header`, and some of them in other columns."""
    own, names = ([*map(_bare_name, cells)] for cells in (row, header))
    shared = set(own).intersection(names) - {""}
    if not any(kind_of(name) == "word" for name in shared):  # numbers alone may be data
        return False
    is_moved = any(own.index(name) != names.index(name) for name in shared)
    return is_moved and len(shared) > max(sum(map(bool, names)) / 2, 1)


def _bare_name(cell: str) -> str:
    """What "Unit price (EUR)" and "unit_price" share."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.casefold())


def _find_top(rows: Sequence[Row], filled: list[int], target: str | None) -> int:
    """The index of the first row that is part of the table, and no title."""
    sizes = {index: _count_cells(rows[index]) for index in filled}
    full = min(max(sizes.values()), statistics.mode(len(rows[i]) for i in reversed(filled)))
    top = next(index for index in filled if sizes[index] > _FULL * full)
    # A row of data can be the fullest, if a cell of it has spilled into columns that are otherwise
    # empty. A row above it, which is as full as most, then looks more like names.
    usual = statistics.median(sizes.values())
    above = [index for index in filled if index < top and sizes[index] > _FULL * usual]
    if not above:
        return top
    return max([top, *above], key=_Sheet(rows, above[0], target).likeness_to_names)


class _Sheet:
    """The first rows of a sheet, of which `top` is the first that is about full."""

    def __init__(self, rows: Sequence[Row], top: int, target: str | None) -> None:
        below = [row for row in rows[top + 1 :] if row != rows[top]]
        self.rows, self.top, self.target = rows, top, target
        self.profile = SheetProfile(below)

    def rows_of_names(self, indices: list[int]) -> list[int]:
        """Those of these rows that stand above the data and could name its columns."""
        found: list[int] = []
        n_data = 0
        for index in indices:
            for_data, against = self._votes(index)
            # Below the first full row, one odd cell is just an odd cell.
            are_names = against >= for_data if index <= self.top else against > 2 * for_data + 1
            # The target may be a column to come, whose name stands in the data as a mere value.
            may_be_names = against > for_data or self.top not in found
            is_first_titled = self._has_target(index) and not any(map(self._has_target, found))
            if are_names or (is_first_titled and may_be_names):
                found.append(index)
                n_data = 0
            elif index >= self.top and (n_data := n_data + 1) == 2:
                break
        if self.top not in found and found and not self._are_names(max(found, key=self.rank)):
            return []  # only a title stands above the data
        return found

    def rank(self, index: int) -> tuple[bool, int, int, int]:
        names = set(map(str.strip, self.rows[index])) - {""}
        n_breaks = sum(not any(map(str.strip, row)) for row in self.rows[:index])
        is_titled = self._has_target(index) and index >= self.top
        return is_titled, len(names), n_breaks if self._are_names(index) else -1, -index

    def likeness_to_names(self, index: int) -> tuple[bool, int]:
        for_data, against = self._votes(index)
        return self._has_target(index), against - for_data

    def names_the_rest(self, index: int, main: int) -> bool:
        """Whether one row names all columns that the `main` row leaves unnamed or in groups."""
        row, own = self.rows[index], self.rows[main]
        unnamed = [at for at in self.profile.columns if not cell_at(own, at)]
        if index < main:
            return bool(unnamed) and all(cell_at(row, at) for at in unnamed) and any(row[2:])
        # The column of row names often has no name, and its unit would be none.
        grouped = [at for at in range(1, len(own)) if cell_at(own, at) == cell_at(own, at - 1)]
        wanted = [at for at in {*unnamed, *grouped} if at in self.profile.columns and at > 0]
        merged = [cell_at(row, at) or cell_at(own, at) for at in range(len(own))]
        keeps_target = not self._has_target(main) or columns_like(self.target or "", merged)
        return bool(wanted and keeps_target) and all(cell_at(row, at) for at in wanted)

    def _has_target(self, index: int) -> bool:
        return bool(self.target and columns_like(self.target, self.rows[index]))

    def _are_names(self, index: int) -> bool:
        """Whether a row reaches across the table, as a title does not."""
        last = max(at for at, cell in enumerate(self.rows[index]) if cell.strip())
        return last >= max(self.profile.columns, default=0) * _FULL

    def _votes(self, index: int) -> tuple[int, int]:
        """How many cells speak for a row of data, and how many for a row of names."""
        numbers, for_data, against = [], 0, 0
        for at, column in self.profile.columns.items():
            if (kind := kind_of(cell := cell_at(self.rows[index], at))) in ("empty", "gap"):
                continue
            if column.kind == "word":
                is_seen = column.counts[cell] > (index > self.top)  # in another row
                # A column that is either empty or ticked may be ticked with its own name.
                for_data += is_seen and len(column.counts) > 1
                against += not is_seen and (
                    column.is_closed or (column.is_prose and cell.isalpha())
                )
            elif kind != column.kind:
                against += kind != "number"
            elif kind == "date":
                for_data += 1
            elif not cell[-1].isalpha() or column.resembles(cell):  # 2h can be a name
                numbers.append(cell)
        return for_data + (0 if _is_series(numbers) else len(numbers)), against


def _count_cells(row: Row) -> int:
    count = sum(map(bool, map(str.strip, row)))
    return count + (not row[0].strip() and count >= len(row) - 1)  # a column of row names


def _is_series(cells: list[str]) -> bool:
    """Columns may be named by numbers, such as years or wavelengths, but those run in order."""
    try:
        numbers = np.array([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        return False
    steps = np.diff(numbers)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    are_whole = (numbers == numbers.round()).all()
    if are_whole and (((numbers >= 1900) & (numbers <= 2100)).all() or set(steps) == {1}):
        return True
    return len(numbers) >= 8 or (len(numbers) >= 3 and (are_whole or np.allclose(steps, steps[0])))
