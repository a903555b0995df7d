"""Random draws of rows, the audits that they add up to, and the sizes at which those are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.types import Array

#: A draw begins a new audit if more than this share of the rows have come or gone since the last.
MAX_CHANGE = 0.1
#: An audit is planned at the size of its first draw. One under the least size may be a mere start,
#: so the audit is planned at the default size too. One under half of it is surely no more.
MIN_PLANNED, DEFAULT_PLANNED = 100, 200
#: The planned analyses share this much of the risk. Others, at these multiples, share the rest.
PLANNED_RISK, OTHER_SIZES = 0.86, (0.5, 1.5, 2, 3, 5, 10, 20)
#: An audit should meet this many errors if the rows err at the very bound, at a level of 90%.
USUAL_ERRORS = 10


class InterimAnalysis(NamedTuple):
    """The size at which an audit is read, and the share of the risk that this spends."""

    size: int
    risk: float
    is_planned: bool


def interim_analyses(first_draw: int, level: float) -> list[InterimAnalysis]:
    """All analyses of an audit, smallest first."""
    sizes, risk = _planned_sizes(first_draw), 1 - level
    planned_risk = risk * PLANNED_RISK / len(sizes)
    other_risk = risk * (1 - PLANNED_RISK) / len(OTHER_SIZES)
    planned = [InterimAnalysis(size, planned_risk, True) for size in sizes]
    others = [InterimAnalysis(math.ceil(m * sizes[-1]), other_risk, False) for m in OTHER_SIZES]
    return sorted(planned + others)


def _planned_sizes(first_draw: int) -> list[int]:
    if first_draw >= MIN_PLANNED:
        return [first_draw]
    return [first_draw, DEFAULT_PLANNED] if 2 * first_draw >= MIN_PLANNED else [DEFAULT_PLANNED]


def usual_size(max_error: float, level: float) -> int:
    """The audit rows to advise for a bound."""
    for name, value, example in ("max_error", max_error, 0.05), ("level", level, 0.9):
        if not 0 < value < 1:
            raise InputError(f"`{name}=` lies between 0 and 1, such as {example}; got {value}.")
    size = USUAL_ERRORS * max(-math.log10(1 - level), 1) / max_error
    return max(math.ceil(round(size, 6)), MIN_PLANNED)


class AuditDraw(NamedTuple):
    """One uniform draw of rows. For a table beyond memory, positions are those in all of it.

    Attributes
    ----------
    rows : ndarray of int
        The positions of the drawn rows that are still in the table, in the order drawn.
    among : ndarray of bool
        For each row of the table, whether it could have been drawn. It is false for rows that came
        later. It should be for those that had a label already, or fewer rows are accepted.
    n_lost : int
        The drawn rows that can no longer be found. They count as errors.
    n_deleted : int
        The other rows that could have been drawn, and have left the table since. They may have
        been the easy ones, so the rows that remain answer for all errors.
    """

    rows: Array
    among: Array
    n_lost: int = 0
    n_deleted: int = 0

    @property
    def size(self) -> int:
        return len(self.rows) + self.n_lost

    @property
    def n_population(self) -> int:
        """How many rows it was drawn from."""
        return int(np.count_nonzero(self.among)) + self.n_lost + self.n_deleted

    def without(self, rows: Array) -> Self:
        """As if these rows had never been in the table."""
        if not len(rows):
            return self
        among = self.among.copy()
        among[rows] = False
        return self._replace(rows=self.rows[among[self.rows]], among=among)

    def with_lost(self, rows: Array) -> Self:
        return self.without(rows)._replace(n_lost=self.n_lost + len(rows))


def checked_draws(draws: Sequence[AuditDraw], n_rows: int) -> list[AuditDraw]:
    """The draws as arrays, if they fit a table of `n_rows`."""
    found = []
    for draw in draws:
        rows, among = np.asarray(draw.rows), np.asarray(draw.among)
        if among.dtype != bool or among.shape != (n_rows,):
            raise InputError(f"A draw's `among` takes a boolean for each of the {n_rows:,} rows.")
        if rows.dtype == bool or not np.all((rows >= 0) & (rows < n_rows)):
            raise InputError(f"An audit takes row numbers from 0 to {n_rows - 1:,}.")
        if len(np.unique(rows)) < len(rows):
            raise InputError("An audit takes row numbers, each once and in the order drawn.")
        if not among[rows := rows.astype(int)].all():
            raise InputError("A draw's `among` must be true for the rows that it drew.")
        found.append(draw._replace(rows=rows, among=among))
    return found


@dataclass(frozen=True, eq=False)
class Audit:
    """Draws of which each goes on with the first, and holds only rows that the first could."""

    draws: tuple[AuditDraw, ...]
    #: The rows that were drawn before any was labeled, or 0 if that is not known.
    first_draw: int

    @property
    def planned(self) -> int:
        return _planned_sizes(self.first_draw)[-1]

    @property
    def size(self) -> int:
        return sum(draw.size for draw in self.draws)

    @property
    def rows(self) -> Array:
        return np.concatenate([draw.rows for draw in self.draws])

    def first(self, size: int) -> AuditDraw:
        """Its first `size` rows, as one draw from the rows that all of its parts could reach.

        A draw's lost rows are taken to have come first, which is the worst case. Rows that a later
        draw passed over count as deleted: that only raised the chance of the others.
        """
        start = self.draws[0]
        rows, among, n_lost = start.rows[:0], start.among.copy(), 0
        for draw in self.draws:
            if (n_left := size - len(rows) - n_lost) <= 0:
                break
            n_lost += min(draw.n_lost, n_left)
            rows = np.append(rows, draw.rows[: max(n_left - draw.n_lost, 0)])
            among &= draw.among
            among[rows] = True
        n_deleted = max(start.n_population - int(np.count_nonzero(among)) - n_lost, 0)
        return AuditDraw(rows, among, n_lost, n_deleted)

    def extended(self, draw: AuditDraw) -> Self:
        rows = draw.rows[self.draws[0].among[draw.rows] & ~np.isin(draw.rows, self.rows)]
        return replace(self, draws=(*self.draws, draw._replace(rows=rows)))

    def is_outdated_by(self, draw: AuditDraw, labeled: Array) -> bool:
        """Whether the draw is from other rows. A few new ones end only an audit that is full."""
        start = self.draws[0]
        is_gone = start.among & ~draw.among
        is_gone[labeled] = is_gone[self.rows] = False
        n_gone = np.count_nonzero(is_gone) + max(start.n_deleted - draw.n_deleted, 0)
        n_new = np.count_nonzero(draw.among & ~start.among)
        is_changed = n_gone + n_new > MAX_CHANGE * start.n_population
        return bool(is_changed or (n_new and self.size >= self.planned))


def audits_of(draws: Sequence[AuditDraw], first_draw: int, labeled: Array) -> list[Audit]:
    """The audits, oldest first. Which draws belong together does not depend on their labels."""
    audits: list[Audit] = []
    for draw in draws:
        if audits and not audits[-1].is_outdated_by(draw, labeled):
            audits[-1] = audits[-1].extended(draw)
        else:
            audits.append(Audit((draw,), draw.size if audits else first_draw))
    return audits
