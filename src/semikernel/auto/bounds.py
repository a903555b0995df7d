"""How far a row lies outside everything that a model has seen."""

from typing import Self

import numpy as np

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import squared_norms
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: One column counts for at most this many times its range.
MAX_OVERSHOOT = 3


class Bounds(Storable):
    """The box around the fitted rows in some columns. Views hide how far off a row is."""

    _stored = ("low_", "high_")

    def __init__(self, columns: Array) -> None:
        self.columns = columns

    def fit(self, X: Matrix) -> Self:
        ends = X.min(axis=0), X.max(axis=0)
        self.low_, self.high_ = (dense(end).ravel()[self.columns].astype(float) for end in ends)
        return self

    def familiarity(self, X: Matrix) -> Array:
        """1 inside the box, falling toward 0 outside."""
        middle, ranges = (self.high_ + self.low_) / 2, self.high_ - self.low_
        inverse = np.divide(1, ranges, out=np.zeros(len(ranges)), where=ranges > 0)

        def overshoot(rows: Matrix) -> Array:
            excess = np.abs(dense(rows[:, self.columns]) - middle) * inverse - 0.5
            return squared_norms(excess.clip(0, MAX_OVERSHOOT)) / len(ranges)

        return 1 / (1 + 4 * map_blocks(overshoot, X, width=4 * len(ranges)))
