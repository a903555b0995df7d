"""The rows of a large table that are not in memory, ranked piece by piece."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from semikernel.core.subsample import Pieces
from semikernel.core.types import Array, Rows
from semikernel.evaluation.peeling import PeeledRanking


@dataclass(frozen=True)
class Outside:
    """The rows of a table that `is_open` marks. Those with keys below `cutoff` are accepted."""

    ranking: PeeledRanking
    is_open: Array
    cutoff: float = np.inf

    def accepted(self, start: int, rows: Rows) -> tuple[Array, Array]:
        """Which rows of a piece are accepted, and their probabilities."""
        keys, probabilities = self._rank(start, rows)
        accepted = np.flatnonzero(keys < self.cutoff)
        return accepted, probabilities[accepted]

    def counts(self, source: Pieces, cutoffs: Array) -> Array:
        """`counts_below` for all of these rows, in one pass."""
        return np.asarray(sum(source.map_chunks(partial(self._counts, cutoffs))))

    def wrapped(self, wrap: Callable[[Any], Any]) -> Self:
        """The same for pieces in another form, which `wrap` of a model can read."""
        return replace(self, ranking=self.ranking.wrapped(wrap))

    def _counts(self, cutoffs: Array, start: int, rows: Rows) -> Array:
        return counts_below(cutoffs, *self._rank(start, rows))

    def _rank(self, start: int, rows: Rows) -> tuple[Array, Array]:
        positions = np.arange(start, start + len(rows))
        keys, probabilities = self.ranking.rank(rows, positions)
        return np.where(self.is_open[positions], keys, np.inf), probabilities


def counts_below(cutoffs: Array, keys: Array, probabilities: Array) -> Array:
    """For each of the ascending cutoffs, the rows of each class whose keys are below it."""
    counts = np.zeros((len(cutoffs) + 1, probabilities.shape[1]), int)
    np.add.at(counts, (cutoffs.searchsorted(keys, "right"), probabilities.argmax(axis=1)), 1)
    return counts[:-1].cumsum(axis=0)
