"""Where the rows that are not in memory stand in a ranking of those that are."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from semikernel.core.excerpts import Excerpt, lots
from semikernel.core.types import Array, Rows

#: Ties fall by lots of their own, which have nothing to do with any sample.
_TIES_SEED = 2**40


@dataclass(frozen=True)
class Outside:
    """A table's other rows, ranked by `model` among the rows in memory.

    Attributes
    ----------
    known, n_classes
        The numbers of the model's classes among all.
    is_ranked : ndarray of bool
        For each row of the table, whether it is one of the others that the audit could draw.
    doubts : ndarray
        Minus the confidence of each ranked row in memory, ascending.
    n_above : ndarray
        How many of the other rows come before each of those, and at last their total.
    depth : int
        The ranked rows that an audit vouches for. So it does for the others before the next one.
    """

    model: Any
    known: Array
    n_classes: int
    is_ranked: Array
    doubts: Array
    n_above: Array
    depth: int = 0

    @classmethod
    def of(cls, excerpt: Excerpt, among: Array, model: Any, known: Array, ranked: Array) -> Self:
        """Go through all rows. `ranked` has the probabilities of those in memory, surest first."""
        doubts, is_ranked = -ranked.max(axis=1), among.copy()
        is_ranked[excerpt.positions] = False
        blank = cls(model, known, ranked.shape[1], is_ranked, doubts, np.arange(0))
        return replace(blank, n_above=np.cumsum(sum(excerpt.source.gather(blank._counts))))

    @property
    def n_accepted(self) -> int:
        return int(self.n_above[self.depth])

    def accepted(self, start: int, rows: Rows) -> tuple[Array, Array]:
        """Which rows of a piece are accepted, and their probabilities."""
        places, probabilities = self._places(start, rows)
        accepted = np.flatnonzero((places >= 0) & (places <= self.depth))
        return accepted, probabilities[accepted]

    def _counts(self, start: int, rows: Rows) -> Array:
        return np.bincount(self._places(start, rows)[0] + 1, minlength=len(self.doubts) + 2)[1:]

    def _places(self, start: int, rows: Rows) -> tuple[Array, Array]:
        """For each row, the ranked ones before it, or -1 if it has no rank; and its answer."""
        probabilities = np.zeros((len(rows), self.n_classes))
        probabilities[:, self.known] = self.model.predict_proba(rows)
        doubts = -probabilities.max(axis=1)
        first, last = (self.doubts.searchsorted(doubts, side) for side in ("left", "right"))
        luck = lots(np.arange(start, start + len(rows)), _TIES_SEED)
        places = first + (luck * (last - first + 1)).astype(int)
        places[~self.is_ranked[start : start + len(rows)]] = -1
        return places, probabilities
