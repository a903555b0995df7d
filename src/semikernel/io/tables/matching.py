"""Finding rows in a table by their content, wherever they stand and however they were saved."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array
from semikernel.encoding.cells import DATE, Cells, distinct, matches, to_numbers, to_text

#: The position of a row that the table does not have.
ABSENT = -1
#: Rows that agree with those at their numbers have not moved, if luck is less likely than this.
_CHANCE = 1e-3
#: Programs keep at least six digits of a number, and whole numbers up to this size exactly.
_ROUNDING, _EXACT_WHOLE = 1e-5, 1e11
_FORMULA = r"^[=+@-]\D"
#: What another program may write for an empty cell.
_GAPS = pa.array(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"])


class RowFinder:
    """Looks for some rows in a table that comes in chunks, by the columns that both have.

    Parameters
    ----------
    wanted
        The cells of the rows, by column.
    numbers
        Where each stood once, or NaN. That decides among equal rows.
    """

    def __init__(self, wanted: Mapping[str, Cells], numbers: Array) -> None:
        columns = {name: _Values(cells) for name, cells in wanted.items()}
        self.columns = dict(sorted(columns.items(), key=lambda item: item[1].cost))
        self.numbers = numbers
        # Wanted rows that agree so far form a group, which each column splits further.
        self.splits: list[pd.Index] = []
        self.groups = np.zeros(len(numbers), np.int64)
        for values in self.columns.values():
            self.groups, pairs = pd.factorize(self.groups * len(numbers) + values.codes)
            self.splits.append(pd.Index(pairs))
        self.spellings = self._spellings(wanted, np.arange(len(numbers)))
        #: For each wanted row: the row at its number, and a column in which that one differs.
        self.at_number = np.full(len(numbers), ABSENT)
        self.differs_in = np.full(len(numbers), None, object)
        self.n_rows = 0
        self._found: list[pd.DataFrame] = []

    def search(self, chunk: Mapping[str, Cells], numbers: Array) -> None:
        """Go through the table's next rows, which have these `numbers`."""
        rows, groups = np.arange(len(numbers)), np.zeros(len(numbers), np.int64)
        for (name, values), pairs in zip(self.columns.items(), self.splits, strict=True):
            codes = values.codes_of(chunk[name].take(rows))
            groups = pairs.get_indexer(np.where(codes < 0, -1, groups * len(self.numbers) + codes))
            rows, groups = rows[groups >= 0], groups[groups >= 0]
        found = {"position": self.n_rows + rows, "number": numbers[rows], "group": groups}
        self._found.append(pd.DataFrame(found | {"spelling": self._spellings(chunk, rows)}))
        self._compare_at_numbers(chunk, numbers)
        self.n_rows += len(numbers)

    def unmoved(self) -> dict[int, float]:
        """The numbers of the rows that still stand there, by position, once all is searched."""
        rows = self._is_unmoved
        return dict(zip(self.at_number[rows].tolist(), self.numbers[rows], strict=True))

    def positions(self, taken: dict[int, float]) -> tuple[Array, bool]:
        """Each wanted row's position or `ABSENT`, and whether some were a pick among several.

        Rows with different numbers get different copies of an equal row, while copies last.
        `taken` has the number that each position went to, and is shared between finders.
        """
        taken |= self.unmoved()
        counts = np.array([len(copies) for copies in self._copies])
        positions = np.where(self._is_unmoved, self.at_number, ABSENT)
        for row in np.flatnonzero(~self._is_unmoved & (counts > 0)):
            number, copies = self.numbers[row], self._copies[row]
            free = (at for at in copies if at not in taken or taken[at] == number)
            positions[row] = next(free, copies[0])
            taken.setdefault(int(positions[row]), number)
        is_proven = self._is_unmoved.all() and np.prod(counts.clip(1) / self.n_rows) < _CHANCE
        return positions, bool((counts > 1).any() and not is_proven)

    @cached_property
    def _copies(self) -> list[Array]:
        """For each wanted row, the rows that are spelled like it, or else those that mean it."""
        found = pd.concat(self._found, ignore_index=True)
        alike, same = (found.groupby(by).indices for by in ("group", ["group", "spelling"]))
        keys = list(zip(self.groups.tolist(), self.spellings.tolist(), strict=True))
        position = found["position"].to_numpy()
        copies = {key: position[same.get(key, alike.get(key[0], []))] for key in set(keys)}
        return [copies[key] for key in keys]

    @cached_property
    def _is_unmoved(self) -> Array:
        rows = zip(self.at_number, self._copies, self.differs_in, strict=True)
        return np.array(
            [at in copies if len(copies) else at != ABSENT and not by for at, copies, by in rows]
        )

    def _compare_at_numbers(self, chunk: Mapping[str, Cells], numbers: Array) -> None:
        """A row is known at its number despite rewritten formulas or dates, and filled gaps."""
        mine = np.flatnonzero(np.isin(self.numbers, numbers))
        order = np.argsort(numbers, kind="stable")
        rows = order[np.searchsorted(numbers, self.numbers[mine], sorter=order)]
        self.at_number[mine] = self.n_rows + rows
        doubtful = ~np.isin(
            self.groups[mine] + len(self.numbers) * self.at_number[mine],
            self._found[-1]["group"] + len(self.numbers) * self._found[-1]["position"],
        )
        mine, rows = mine[doubtful], rows[doubtful]
        for rank, (name, values) in enumerate(self.columns.items()):
            if not len(mine):
                break
            own, other = _plain(values.cells.take(mine)), _plain(chunk[name].take(rows))
            differs = values.codes[mine] != values.codes_of(other)
            if rank:  # the most telling column has to agree
                differs &= matches(other, ".") & (matches(own, DATE) == matches(other, DATE))
                differs &= ~matches(own, _FORMULA) & ~matches(other, _FORMULA)
            self.differs_in[mine[differs]] = name
            mine, rows = mine[~differs], rows[~differs]

    def _spellings(self, cells: Mapping[str, Cells], rows: Array) -> Array:
        """A hash of the rows' exact text, which tells 007 from 7 until a program respells it."""
        hashes = np.zeros(len(rows), np.uint64)
        for name in self.columns:
            text = to_text(cells[name].take(rows)).fill_null("").to_numpy(zero_copy_only=False)
            hashes = hashes * np.uint64(31) + pd.util.hash_array(text, categorize=False)
        return hashes.view(np.int64)


def share_present(wanted: Cells, cells: Cells) -> float:
    """The share of the `wanted` cells that occur among `cells`, in any spelling."""
    values = _Values(wanted)
    return float(np.isin(values.codes, values.codes_of(cells)).mean())


class _Values:
    """One column of the wanted rows. Cells that mean the same have the same code."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        values, positions = distinct(_plain(cells))
        self.texts, numbers, days = values, _numbers(values), _days(values)
        meanings = [
            day or (text if np.isnan(number) else number)
            for text, number, day in zip(values.to_pylist(), numbers, days, strict=True)
        ]
        self.text_codes, meanings = pd.factorize(np.array(meanings, object))
        self.codes = self.text_codes[positions]
        self.days = dict(zip(days[days != ""], self.text_codes[days != ""], strict=True))
        self.numbers, first = np.unique(numbers[~np.isnan(numbers)], return_index=True)
        self.number_codes = self.text_codes[~np.isnan(numbers)][first]
        #: Columns that rule out most rows go first; dates, which are slow to read, go last.
        self.cost = (bool(self.days), bool(matches(values, _FORMULA).any()), -len(meanings))

    def codes_of(self, cells: Cells) -> Array:
        """The code of each of the table's cells, or -1 if no wanted cell is like it."""
        values, positions = distinct(_plain(cells))
        known = pc.index_in(values, self.texts).fill_null(-1).to_numpy()
        codes = np.where(known < 0, -1, self.text_codes[known])
        if len(self.numbers) and len(rest := np.flatnonzero(codes < 0)):
            numbers = _numbers(values.take(rest))
            nearest = np.searchsorted(self.numbers[:-1] / 2 + self.numbers[1:] / 2, numbers)
            is_same = _is_rounded(numbers, self.numbers[nearest])
            codes[rest[is_same]] = self.number_codes[nearest[is_same]]
        # Dates are slow to read, and where they are laid out alike their text has told all.
        if self.days and _layouts(values) != _layouts(self.texts):
            rest = np.flatnonzero(codes < 0)
            codes[rest] = [self.days.get(day, -1) for day in _days(values.take(rest))]
        return codes[positions]


def _plain(cells: Cells) -> Cells:
    """Text without what programs add or drop: case, outer spaces, line ends, a formula's guard."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(to_text(cells).cast(pa.large_string())))
    text = pc.replace_substring_regex(text.fill_null(""), r"^'|\r", "")
    return pc.if_else(pc.is_in(text, _GAPS), "", text)


def _numbers(values: Cells) -> Array:
    numbers = to_numbers(values)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _days(values: Cells) -> Array:
    """What all spellings of a date share, to the minute and in either order; "" for no date."""
    keys = np.full(len(values), "", object)
    if not (is_date := matches(values, DATE)).any():
        return keys
    text = pd.Series(values.filter(is_date).to_pylist(), dtype=object).str.upper()
    dates = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    keys[is_date] = [
        "" if pd.isna(d) else f"{d:%y} {sorted([d.month, d.day])} {d:%H:%M}" for d in dates
    ]
    return keys


def _layouts(values: Cells) -> set[str]:
    dates = values.filter(matches(values, DATE))
    return set(pc.replace_substring_regex(dates, r"\d", "0").unique().to_pylist())


def _is_rounded(first: Array, second: Array) -> Array:
    """Whether two numbers are one, of which a program has dropped some last digits."""
    is_same = first == second
    is_exact = (first % 1 == 0) & (second % 1 == 0) & (np.abs(first) < _EXACT_WHOLE)
    is_close = np.isclose(first, second, rtol=_ROUNDING, atol=1e-9) & ~is_same & ~is_exact
    for at in np.flatnonzero(is_close):
        pair = first[at], second[at]
        is_single = pair[0] % 1 != 0 and np.float32(pair[0]) == np.float32(pair[1])
        is_same[at] = is_single or abs(pair[0] - pair[1]) <= 0.51 * max(map(_last_place, pair))
    return is_same


def _last_place(number: float) -> float:
    mantissa, exponent = np.format_float_scientific(number, trim="-").split("e")
    return 10.0 ** (int(exponent) - len(mantissa.partition(".")[2]))
