"""Narrowing a table down to the candidates for some rows, which record linkage calls blocking.

The table may not fit in memory, so each class is shown its chunks in turn.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.cells import Cells, to_numbers, to_text
from semikernel.core.sources import within
from semikernel.core.types import Array
from semikernel.labeling.matching.comparison import CellCodes

#: Fewer whole numbers may follow each other by chance.
_MIN_COUNTED = 3


class RowSearch:
    """Collects the table's rows that agree with one of `n` wanted rows in all `columns`."""

    def __init__(
        self, wanted: Mapping[str, Cells], columns: Mapping[str, CellCodes], n: int
    ) -> None:
        # Columns that rule out most rows go first; dates, which are slow to read, go last.
        self.columns = sorted(columns.items(), key=lambda c: (bool(c[1].dates), -c[1].n_codes))
        # Wanted rows that agree so far form a group, which each column splits further.
        self.splits: list[pd.Index] = []
        self.groups = np.zeros(n, np.int64)
        for _, column in self.columns:
            self.groups, pairs = pd.factorize(self.groups * n + column.codes)
            self.splits.append(pd.Index(pairs))
        self.spellings = self._spellings(wanted, np.arange(n))
        self._found: list[pd.DataFrame] = []

    def visit(self, start: int, cells: Mapping[str, Cells], numbers: Array) -> None:
        rows, groups = np.arange(len(numbers)), np.zeros(len(numbers), np.int64)
        for (name, column), pairs in zip(self.columns, self.splits, strict=True):
            codes = column.codes_of(cells[name].take(rows))
            groups = pairs.get_indexer(np.where(codes < 0, -1, groups * len(self.groups) + codes))
            rows, groups = rows[groups >= 0], groups[groups >= 0]
        found = {"position": start + rows, "group": groups}
        self._found.append(pd.DataFrame(found | {"spelling": self._spellings(cells, rows)}))

    def candidates(self, by_spelling: bool = True) -> list[Array]:
        """For each wanted row, the rows that are spelled like it, or else those that mean it."""
        found = pd.concat(self._found, ignore_index=True)
        alike = found.groupby("group").indices
        same = found.groupby(["group", "spelling"]).indices if by_spelling else {}
        keys = list(zip(self.groups.tolist(), self.spellings.tolist(), strict=True))
        position = found["position"].to_numpy()
        copies = {key: position[same.get(key, alike.get(key[0], []))] for key in set(keys)}
        return [copies[key] for key in keys]

    def _spellings(self, cells: Mapping[str, Cells], rows: Array) -> Array:
        """A hash of the rows' exact text, which tells 007 from 7 until a program respells it."""
        hashes = np.zeros(len(rows), np.uint64)
        for name, column in self.columns:
            if not (column.dates and column.dates.is_unordered):
                text = to_text(cells[name].take(rows)).fill_null("").to_numpy(zero_copy_only=False)
                hashes = hashes * np.uint64(31) + pd.util.hash_array(text, categorize=False)
        return hashes.view(np.int64)


class ColumnSurvey:
    """Learns which wanted cells occur in the table, and which of its columns count its rows."""

    def __init__(self, columns: Mapping[str, CellCodes]) -> None:
        self.columns = columns
        self.is_present = {name: np.zeros(len(c.codes), bool) for name, c in columns.items()}
        self._numbers: dict[str, list[Array]] = {name: [] for name in columns}

    def visit(self, _: int, cells: Mapping[str, Cells], __: Array) -> None:
        for name, column in self.columns.items():
            self.is_present[name] |= np.isin(column.codes, column.codes_of(cells[name]))
            if name in self._numbers and (numbers := _distinct_integers(cells[name])) is not None:
                self._numbers[name].append(np.array([numbers.min(), numbers.max(), len(numbers)]))
            else:
                self._numbers.pop(name, None)

    def counts_rows(self, name: str) -> bool:
        if name not in self._numbers:
            return False
        lowest, highest, counts = np.transpose(self._numbers[name])
        return bool(highest.max() - lowest.min() + 1 == counts.sum())


class HeldRows:
    """Collects the cells of the table's rows at some positions."""

    def __init__(self, positions: Array, names: Collection[str]) -> None:
        self.positions = np.unique(positions[positions >= 0])
        self._parts: dict[str, list[str | None]] = {name: [] for name in names}

    def visit(self, start: int, cells: Mapping[str, Cells], numbers: Array) -> None:
        rows = within(self.positions, start, len(numbers))[1]
        for name, texts in self._parts.items():
            texts += to_text(cells[name].take(rows)).to_pylist()

    def at(self, name: str, positions: Array) -> Cells:
        cells = pa.array(self._parts[name], pa.large_string())
        return cells.take(self.positions.searchsorted(positions))


def is_row_counter(cells: Cells) -> bool:
    """Whether the cells number their rows without gaps, in any order."""
    numbers = _distinct_integers(cells)
    return numbers is not None and np.ptp(numbers) + 1 == len(numbers) >= _MIN_COUNTED


def _distinct_integers(cells: Cells) -> Array | None:
    if not (to_numbers(to_text(cells[:1])) % 1 == 0).all():  # spares prose the parsing
        return None
    numbers = to_numbers(to_text(cells))
    return numbers if (numbers % 1 == 0).all() and pd.Index(numbers).is_unique else None
