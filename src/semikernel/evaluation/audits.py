"""Random draws of rows, and the audits that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.types import Array

#: A draw begins a new audit if more than this share of the rows have come or gone since the last.
MAX_CHANGE = 0.1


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


def checked(draws: Sequence[AuditDraw], n_rows: int) -> list[AuditDraw]:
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


@dataclass(frozen=True)
class Audit:
    """Draws of which each goes on with the first, and holds only rows that the first could."""

    draws: tuple[AuditDraw, ...]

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
        return type(self)((*self.draws, draw._replace(rows=rows)))

    def is_outdated_by(self, draw: AuditDraw, labeled: Array, full_size: int) -> bool:
        """Whether the draw is from other rows. A few new ones end only an audit that is full."""
        start = self.draws[0]
        is_gone = start.among & ~draw.among
        is_gone[labeled] = is_gone[self.rows] = False
        n_gone = np.count_nonzero(is_gone) + max(start.n_deleted - draw.n_deleted, 0)
        n_new = np.count_nonzero(draw.among & ~start.among)
        is_changed = n_gone + n_new > MAX_CHANGE * start.n_population
        return bool(is_changed or (n_new and self.size >= full_size))


def audits_of(draws: Sequence[AuditDraw], labeled: Array, full_size: int) -> list[Audit]:
    """The audits, oldest first. Which draws belong together does not depend on their labels."""
    audits: list[Audit] = []
    for draw in draws:
        if audits and not audits[-1].is_outdated_by(draw, labeled, full_size):
            audits[-1] = audits[-1].extended(draw)
        else:
            audits.append(Audit((draw,)))
    return audits
