"""What is held of rows that do not fit in memory: the labeled ones, and a sample of all."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from semikernel.core.sources import RowSource
from semikernel.core.types import Array, Rows

#: Up to so many rows and cells are held whole.
MAX_WHOLE_ROWS, MAX_WHOLE_CELLS = 200_000, 2**26
#: The rows in a sample, which leave the graph room for labeled ones; half as many erred a point
#: more. Wide rows fill so many cells instead, down to this many rows.
SAMPLE_ROWS, SAMPLE_CELLS, MIN_SAMPLE_ROWS = 90_000, 2**25, 5000
#: So many first rows are drawn by content, which takes 8 bytes for each. Any later ones are drawn
#: by position, so that memory stays bounded.
MAX_COUNTED_ROWS = 2**25


def drawn_share(n_rows: int, width: int) -> float:
    """The chance of each row to be held. It never rises with the number of rows."""
    if n_rows <= min(MAX_WHOLE_ROWS, MAX_WHOLE_CELLS // width):
        return 1.0
    return min(min(max(SAMPLE_CELLS // width, MIN_SAMPLE_ROWS), SAMPLE_ROWS) / n_rows, 1.0)


def uniform_hash(keys: Array, seed: int) -> Array:
    """A uniform number in [0, 1) for each whole number, by SplitMix64."""
    state = keys.astype(np.uint64) + np.random.PCG64(seed).random_raw(1)
    state *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return (state >> np.uint64(11)) / 2.0**53


class ContentSampler:
    """Gives the rows of a table, chunk by chunk, uniform hashes that do not depend on their order.

    A sample is the rows whose hashes lie below its share. A hash follows from the row's digest and
    from how many equal rows came before it. So the hashes of copies are independent, where the
    digest alone would draw all of them or none.
    """

    def __init__(self, seed: int) -> None:
        self.seed, self.n_rows = seed, 0
        #: The keys so far, in sorted runs of falling length.
        self._runs: list[Array] = []

    def hashes(self, digests: Array, is_labeled: Array) -> Array:
        """For the next rows, of which only the first `n_counted` have `digests`."""
        n, counted = len(is_labeled), len(digests)
        keys = np.arange(self.n_rows, self.n_rows + n, dtype=np.uint64)
        if counted:
            # Labeled copies are counted apart, or it would matter where among the others they lie.
            copies = self._count(digests + is_labeled[:counted])
            keys[:counted] = digests + copies.astype(np.uint64)
        self.n_rows += n
        return uniform_hash(keys, self.seed)

    def _count(self, keys: Array) -> Array:
        """How many times each key has come before."""
        order = keys.argsort(kind="stable")
        run, counts = keys[order], np.empty(len(keys), np.int64)
        earlier = sum(old.searchsorted(run, "right") - old.searchsorted(run) for old in self._runs)
        counts[order] = earlier + np.arange(len(run)) - run.searchsorted(run)
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.concatenate([self._runs.pop(), run])
        run.sort()
        self._runs.append(run)
        return counts


def n_counted(start: int, n: int) -> int:
    """How many of n rows from `start` are drawn by content."""
    return min(max(MAX_COUNTED_ROWS - start, 0), n)


def draw(chunks: Iterable[tuple[Array, Array]], share: float, seed: int) -> Array:
    """The positions of a sample. `chunks` has the arguments of `hashes` for all rows."""
    sampler = ContentSampler(seed)
    return np.concatenate(
        [sampler.n_rows + np.flatnonzero(sampler.hashes(*chunk) < share) for chunk in chunks]
    )


@dataclass(frozen=True)
class Subsample:
    """Which of the `n_rows` rows of `source` are in memory. Of a small table, all are.

    Attributes
    ----------
    positions : ndarray
        Where they stand among all rows, ascending.
    is_drawn : ndarray of bool
        Which of them are the uniform sample. The others are held for their labels.
    """

    source: RowSource[Rows]
    n_rows: int
    positions: Array
    is_drawn: Array

    @classmethod
    def of(cls, source: RowSource[Rows], drawn: Array) -> Self:
        return cls(source, source.n_rows, drawn, np.ones(len(drawn), bool))

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == self.n_rows

    def holds(self, positions: Array) -> bool:
        return self.is_whole or bool(np.isin(positions, self.positions).all())

    def with_rows(self, needed: Array) -> Self:
        """The same sample, with the rows `needed` beside it."""
        drawn = self.positions[self.is_drawn]
        positions = np.union1d(drawn, needed)
        return replace(self, positions=positions, is_drawn=np.isin(positions, drawn))
