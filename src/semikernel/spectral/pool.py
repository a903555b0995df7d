"""The few rows from which kernels, landmarks and hyperparameters are chosen."""

from typing import Any, NamedTuple

import numpy as np

from semikernel.core.blocks import sum_blocks
from semikernel.core.labels import UNLABELED
from semikernel.core.rows import draw_seed, n_rows, sample_indices
from semikernel.core.sources import collect, fetch_rows
from semikernel.core.types import Array, Rows, Seed

#: A class keeps about this many labeled rows, however rare it is.
_PER_CLASS = 10
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class TuningPool(NamedTuple):
    """Rows in memory, their class codes, and their positions in what they were drawn from."""

    rows: Rows
    codes: Array
    numbers: Array
    #: How many labeled rows there were to draw from.
    n_labeled: int = 0

    @property
    def labeled(self) -> Array:
        return np.flatnonzero(self.codes != UNLABELED)


def draw_pool(
    X: Rows, codes: Any, n_classes: int, size: int, n_labeled: int, random_state: Seed
) -> TuningPool:
    """`size` uniform rows and about `n_labeled` labeled ones, the same wherever X is kept."""
    seed = draw_seed(random_state)
    numbers = sample_indices(n_rows(X), size, seed)
    if codes is None:
        return TuningPool(fetch_rows(X, numbers), np.full(len(numbers), UNLABELED), numbers)
    (counts,) = sum_blocks(
        lambda codes: [np.bincount(codes + 1, minlength=n_classes + 1)[1:]],
        codes,
        width=1,
        scale=32,
    )
    numbers = np.union1d(numbers, _draw_labeled(codes, counts, n_labeled, seed))
    drawn_codes = np.asarray(fetch_rows(codes, numbers))
    return TuningPool(fetch_rows(X, numbers), drawn_codes, numbers, int(counts.sum()))


def _draw_labeled(codes: Any, counts: Array, size: int, seed: int) -> Array:
    """Thin each class by a function of the row number alone, which needs no talk between blocks."""
    rates = np.maximum(size / counts.sum(), _PER_CLASS / counts.clip(1))

    def drawn(start: int, partition: Rows) -> Array:
        codes = np.asarray(partition)
        labeled = np.flatnonzero(codes != UNLABELED)
        turns = (start + labeled + seed % 1000) * _GOLDEN_RATIO
        return start + labeled[turns - np.floor(turns) < rates[codes[labeled]]]

    return np.asarray(collect(drawn, codes))
