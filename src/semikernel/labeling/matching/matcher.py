"""Finding rows in a table by their content, for stores, batches and label files alike.

A row is found if all its cells agree. It is found by fewer columns only if those tell it apart,
and every cell that differs is explained. Any other row is reported, and never placed by a guess.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from semikernel.cells import Cells
from semikernel.core.sources import within
from semikernel.core.types import Array
from semikernel.labeling.matching.blocking import ColumnSurvey, HeldRows, RowSearch, is_row_counter
from semikernel.labeling.matching.comparison import (
    CellCodes,
    cell_hashes,
    is_damaged,
    is_identifier,
    is_misread,
    is_prose,
    is_rewritten,
)

#: Some rows' cells by column, and their rising numbers.
Content = tuple[Mapping[str, Cells], Array]
#: Goes through a table from its start.
Chunks = Callable[[], Iterable[Content]]
#: Is shown each chunk of a pass: its first position, its cells and its numbers.
_Visitor = Callable[[int, Mapping[str, Cells], Array], None]

#: The position of a row that the table does not have.
ABSENT = -1
_NONE = np.arange(0)
#: Rows that agree with those at their numbers have not moved, if luck is less likely than this.
_CHANCE = 1e-3
#: What holds for this share of some rows, and for at least so many, is no coincidence.
_NEARLY_ALL, _MIN_ROWS = 0.9, 3
#: Columns that leave more candidates than this for a row do not tell it apart.
_MAX_CANDIDATES = 50


class Match(NamedTuple):
    """For each wanted row, where it may stand.

    Attributes
    ----------
    copies
        The positions of the row and its equal copies; none if it was not found for certain.
    numbers, at_number
        Where it stood once, or NaN; and the position of the row that has that number now.
    is_ambiguous
        Whether several different rows fit it.
    differs_in
        A column in which the likeliest row differs, or None.
    """

    copies: list[Array]
    numbers: Array
    at_number: Array
    is_ambiguous: Array
    differs_in: Array

    @property
    def is_unmoved(self) -> Array:
        return np.array([at in c for at, c in zip(self.at_number, self.copies, strict=True)], bool)


def match_rows(
    wanted: Sequence[tuple[Mapping[str, Cells], Array]], chunks: Chunks, same_order: bool = False
) -> list[Match]:
    """Look for several sets of rows, each with its numbers, in the same passes over a table.

    Their columns are named as in the table. With `same_order`, a row's number decides among the
    rows that fit it.
    """
    if not wanted:
        return []
    sample = next(iter(chunks()))[0]
    matchers = [_Matcher(cells, numbers, sample, same_order) for cells, numbers in wanted]
    for visitors in zip_longest(*(matcher.passes() for matcher in matchers), fillvalue=()):
        start = 0
        for cells, numbers in chunks():
            for visit in chain(*visitors):
                visit(start, cells, numbers)
            start += len(numbers)
    return [matcher.match for matcher in matchers]


def assign(matches: Sequence[Match], taken: Collection[int], may_share: bool) -> list[Array]:
    """A position for each row, or `ABSENT`. Equal rows get a copy each, while copies last.

    They avoid the positions that are `taken`. If none is left, they share one if they `may_share`.
    """
    holders: dict[int, float] = dict.fromkeys(taken, np.nan)
    found = [np.where(match.is_unmoved, match.at_number, ABSENT) for match in matches]
    for match, positions in zip(matches, found, strict=True):
        if not may_share:
            positions[np.isin(positions, [*holders])] = ABSENT
            positions[pd.Index(positions).duplicated()] = ABSENT
        is_placed = positions != ABSENT
        holders.update(zip(positions[is_placed].tolist(), match.numbers[is_placed], strict=True))
    for match, positions in zip(matches, found, strict=True):
        for row in np.flatnonzero(positions == ABSENT):
            number, copies = match.numbers[row], match.copies[row]
            free = (c for c in copies if c not in holders or (may_share and holders[c] == number))
            positions[row] = next(free, copies[0] if may_share and len(copies) else ABSENT)
            holders.setdefault(int(positions[row]), number)
    return found


def row_digests(cells: Mapping[str, Cells], n_rows: int, in_any_order: bool = False) -> Array:
    """64 bits for each row. The columns' order and the file's format play no part."""
    digests = np.zeros(n_rows, np.uint64)
    for name in sorted(cells, key=str.casefold):
        digests = pd.util.hash_array(digests + cell_hashes(cells[name], in_any_order))
    return digests


def _few_candidates(search: RowSearch) -> list[Array]:
    """For each wanted row, the rows that mean the same, unless they are too many."""
    candidates = search.candidates(by_spelling=False)
    return [rows if len(rows) <= _MAX_CANDIDATES else _NONE for rows in candidates]


class _Matcher:
    """Yields the visitors of each pass that it needs. After the last, `match` is complete."""

    def __init__(
        self,
        wanted: Mapping[str, Cells],
        numbers: Array,
        sample: Mapping[str, Cells],
        same_order: bool,
    ) -> None:
        self.wanted, self.sample, self.same_order = wanted, sample, same_order
        n, self.n_rows = len(numbers), 0
        self.columns = {name: CellCodes(wanted[name], sample[name]) for name in wanted}
        blank = np.full(n, ABSENT), np.zeros(n, bool), np.full(n, None, object)
        self.match = Match([_NONE] * n, numbers, *blank)
        #: Columns that were found to number the rows anew.
        self.renumbered: list[str] = []

    def passes(self) -> Iterator[Sequence[_Visitor]]:
        search = RowSearch(self.wanted, self.columns, len(self.match.numbers))
        yield search.visit, self._note_numbers
        self.match.copies[:] = search.candidates()
        n_absent = len(self.match.numbers) + 1
        # A column that is rounded in only some rows shows once the others are found.
        while self.wanted and 0 < len(self._absent) < n_absent:
            n_absent = len(self._absent)
            yield from self._explain_absent()
        yield from self._refuse_ambiguous()

    @property
    def _absent(self) -> Array:
        return np.flatnonzero([not len(copies) for copies in self.match.copies])

    def _note_numbers(self, start: int, _: Mapping[str, Cells], numbers: Array) -> None:
        at = np.searchsorted(numbers, self.match.numbers).clip(max=len(numbers) - 1)
        is_here = numbers[at] == self.match.numbers
        self.match.at_number[is_here] = start + at[is_here]
        self.n_rows = start + len(numbers)

    def _explain_absent(self) -> Iterator[Sequence[_Visitor]]:
        """Look for the absent rows by the columns that have kept their values."""
        absent, match = self._absent, self.match
        codes = {n: CellCodes(self.wanted[n], self.sample[n], ascii_only=True) for n in self.wanted}
        survey = ColumnSurvey(codes)
        yield (survey.visit,)
        steady = [name for name in codes if survey.is_present[name][absent].mean() > 0.5]
        counters = [n for n in codes if survey.counts_rows(n) or is_row_counter(self.wanted[n])]
        counters += [name for name in self._new_identifiers(steady) if name not in counters]
        attempts = [(steady, list[str]())] if steady else []
        # Where most rows were filtered out, no column looks steady, so all others are tried too.
        for names in dict.fromkeys([tuple(codes), tuple(steady)]) if counters else ():
            if others := [name for name in names if name not in counters]:
                attempts.append((others, counters))
        n = len(match.numbers)
        searches = [RowSearch(self.wanted, {k: codes[k] for k in keys}, n) for keys, _ in attempts]
        if searches:
            yield [search.visit for search in searches]
        found = [_few_candidates(search) for search in searches]
        held = HeldRows(np.concatenate([match.at_number[absent], *chain(*found)]), self.wanted)
        yield (held.visit,)
        for (keys, ignored), candidates in zip(attempts, found, strict=True):
            self._take_explained(candidates, keys, ignored, held, survey)
        self._take_damaged_in_place(held)

    def _new_identifiers(self, steady: Collection[str]) -> list[str]:
        """Texts that are found under other identifiers throughout are still the same texts."""
        is_throughout = len(self._absent) >= _NEARLY_ALL * len(self.match.numbers)
        if not is_throughout or not any(is_prose(self.wanted[name]) for name in steady):
            return []
        columns = {name: (cells, self.sample[name]) for name, cells in self.wanted.items()}
        return [name for name, both in columns.items() if all(map(is_identifier, both))]

    def _take_explained(
        self,
        candidates: list[Array],
        keys: list[str],
        counters: list[str],
        held: HeldRows,
        survey: ColumnSurvey,
    ) -> None:
        """Take the `candidates`, which agree in the `keys`, whose other cells are accounted for."""
        absent, match = self._absent, self.match
        rows = np.repeat(absent, [len(candidates[row]) for row in absent])
        positions = np.concatenate([_NONE, *(candidates[row] for row in absent)])
        for name in keys:
            is_same = self._agrees(name, rows, held.at(name, positions))
            rows, positions = rows[is_same], positions[is_same]
        if not len(rows):
            return
        is_single, is_left = np.bincount(rows)[rows] == 1, np.ones(len(rows), bool)
        needs_evidence = np.full(len(rows), bool(counters))
        for name in self.wanted.keys() - {*keys, *counters}:
            cells = held.at(name, positions)
            is_same = self._agrees(name, rows, cells)
            needs_evidence |= ~is_same
            is_same |= is_single & is_damaged(self.wanted[name].take(rows), cells)
            if len(pairs := np.flatnonzero(is_single & ~is_same)):
                own = self.wanted[name].take(rows[pairs])
                is_rule = is_rewritten(own, cells.take(pairs), self.sample[name])
                is_same[pairs] = is_rule & (is_rule.mean() >= _NEARLY_ALL)
            match.differs_in[rows[is_single & ~is_same]] = name
            is_left &= is_same
        found = np.unique(rows[is_left])
        is_evident = self._is_no_coincidence(found, keys, counters, held, survey)
        is_left &= is_evident | ~needs_evidence
        if counters and is_evident:
            self.renumbered = counters
            for row, copies in enumerate(match.copies):  # its number may agree by luck
                if len(copies) and len(candidates[row]) > len(copies):
                    match.copies[row] = np.append(copies, np.setdiff1d(candidates[row], copies))
        rows, positions = rows[is_left], positions[is_left]
        for row, pairs in pd.Series(rows).groupby(rows).indices.items():
            match.copies[row] = positions[pairs]

    def _is_no_coincidence(
        self,
        found: Array,
        keys: list[str],
        counters: list[str],
        held: HeldRows,
        survey: ColumnSurvey,
    ) -> bool:
        """Whether the absent rows that were `found` by the `keys` are more than look-alikes."""
        n_absent = len(self._absent)
        if len(found) >= max(_NEARLY_ALL * n_absent, _MIN_ROWS):
            return True
        by_luck = self._duplicate_share(keys) * n_absent
        # It takes twice as many as luck would find, and three standard deviations more.
        if len(found) <= 2 * by_luck + 3 * np.sqrt(by_luck):
            return False
        if not counters:
            return True
        # A row that was removed or edited may have a duplicate. Renumbering gives its number away,
        # or does the same to several rows.
        is_renumbered = any(
            len(found) >= _MIN_ROWS or survey.is_present[name][found].any()
            for name in counters
            if survey.counts_rows(name)
        )
        is_lone = len(found) == 1 and n_absent < len(self.match.numbers)
        return is_renumbered and not (is_lone and self._may_be_edited(found, counters, held))

    def _may_be_edited(self, row: Array, counters: list[str], held: HeldRows) -> bool:
        """Whether the row that now stands in the place of one `row` differs in a single cell."""
        if (place := self.match.at_number[row]) == ABSENT:
            return False
        names = self.wanted.keys() - counters
        return sum(not self._agrees(name, row, held.at(name, place)).item() for name in names) < 2

    def _take_damaged_in_place(self, held: HeldRows) -> None:
        """Where no row has moved, one is known at its number despite a spreadsheet's damage."""
        absent, match = self._absent, self.match
        is_in_place = np.delete(match.is_unmoved, absent).all()
        rows = absent[match.at_number[absent] != ABSENT]
        is_left, n_same = np.ones(len(rows), bool), np.zeros(len(rows), int)
        for name, wanted in self.wanted.items() if len(rows) else ():
            cells = held.at(name, match.at_number[rows])
            is_same = self._agrees(name, rows, cells)
            differs = ~is_same & ~is_damaged(wanted.take(rows), cells)
            match.differs_in[rows[differs & is_left & is_in_place]] = name
            is_left, n_same = is_left & ~differs, n_same + is_same
        for row in rows[is_left & is_in_place & (2 * n_same >= len(self.wanted))]:
            match.copies[row] = match.at_number[[row]]

    def _refuse_ambiguous(self) -> Iterator[Sequence[_Visitor]]:
        """Several candidates are fine if they are equal rows, or if none of the rows has moved."""
        match = self.match
        counts = np.array([len(copies) for copies in match.copies])
        if not len(several := np.flatnonzero(counts > 1)):
            return
        is_unmoved = match.is_unmoved
        luck = np.prod(counts[counts > 0] / self.n_rows)
        if is_unmoved[counts > 0].all() and (self.same_order or luck < _CHANCE):
            for row in several:
                match.copies[row] = match.at_number[[row]]
            return
        positions = np.unique(np.concatenate([match.copies[row] for row in several]))
        parts = []

        def digest(start: int, cells: Mapping[str, Cells], numbers: Array) -> None:
            rows = within(positions, start, len(numbers))[1]
            taken = {
                n: column.take(rows) for n, column in cells.items() if n not in self.renumbered
            }
            parts.append(row_digests(taken if len(rows) else {}, len(rows)))

        yield (digest,)
        digests = np.concatenate(parts)
        for row in several:
            own = digests[positions.searchsorted(match.copies[row])]
            if (own != own[0]).any():
                match.copies[row], match.is_ambiguous[row] = _NONE, True

    def _agrees(self, name: str, rows: Array, cells: Cells) -> Array:
        """Whether wanted `rows` have these `cells` in a column, in this or another code page."""
        column = self.columns[name]
        is_same = column.codes[rows] == column.codes_of(cells) if len(rows) else rows.astype(bool)
        if len(rest := np.flatnonzero(~is_same)):
            is_same[rest] = is_misread(self.wanted[name].take(rows[rest]), cells.take(rest))
        return is_same

    def _duplicate_share(self, names: Collection[str]) -> float:
        """About how likely a row is to have a look-alike in the table, by these columns."""
        n = len(next(iter(self.sample.values())))
        digests = row_digests({name: self.sample[name] for name in names}, n)
        return float(pd.Index(digests).duplicated(keep=False).mean() * self.n_rows / n)
