"""What is held of rows that do not fit in memory: the labeled ones, and a sample of all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from semikernel.core.types import Array, Rows

#: Up to so many rows and cells are held whole.
MAX_WHOLE_ROWS, MAX_WHOLE_CELLS = 200_000, 2**26
#: The rows in a sample, which leave the graph room for labeled ones; half as many erred a point
#: more. Wide rows fill so many cells instead, down to this many rows.
SAMPLE_ROWS, SAMPLE_CELLS, MIN_SAMPLE_ROWS = 90_000, 2**25, 5000


def drawn_share(n_rows: int, width: int) -> float:
    """The chance of each row to be held. It never rises with the number of rows."""
    if n_rows <= min(MAX_WHOLE_ROWS, MAX_WHOLE_CELLS // width):
        return 1.0
    return min(min(max(SAMPLE_CELLS // width, MIN_SAMPLE_ROWS), SAMPLE_ROWS) / n_rows, 1.0)


def lots(positions: Array, seed: int) -> Array:
    """A uniform number in [0, 1) for each position, by SplitMix64, however the rows are cut up.

    Lots from the rows' content would take all copies of a common row, or none.
    """
    state = positions.astype(np.uint64) + np.random.PCG64(seed).random_raw(1)
    state *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return (state >> np.uint64(11)) / 2.0**53


class Pieces(Protocol):
    """Rows that can be gone through a piece at a time, wherever they lie."""

    def gather(self, function: Callable[[int, Rows], Any]) -> Iterable[Any]:
        """In order, `function` of each piece's first position and its rows."""


@dataclass(frozen=True)
class Excerpt:
    """Some of the `n_rows` rows of `source`.

    Attributes
    ----------
    positions : ndarray
        Where they stand among all rows, ascending.
    is_drawn : ndarray of bool
        Which of them are the uniform sample. The others are held for their labels.
    """

    source: Pieces
    n_rows: int
    positions: Array
    is_drawn: Array

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == self.n_rows


def within(positions: Array, start: int, n: int) -> tuple[slice, Array]:
    """Those of the ascending `positions` that lie in n rows from `start`, and where in them."""
    span = slice(*np.searchsorted(positions, [start, start + n]))
    return span, positions[span] - start


def spread(values: Array, positions: Array, start: int, n: int, fill: Any) -> Array:
    """For n rows from `start`: their `values`, if they are among `positions`, or else `fill`."""
    span, rows = within(positions, start, n)
    filled = np.full(n, fill, values.dtype)
    filled[rows] = values[span]
    return filled
