"""How far a row lies outside everything that a model has seen."""

from typing import Self

import numpy as np
import scipy.sparse as sp

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import squared_norms
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix


class Familiarity(Storable, tag="core.Familiarity"):
    """1 / (1 + d²), where d is a row's distance from the box around the fitted rows.

    Models scale their logits by it, since squashed or projected columns hide how far off a row is.

    Parameters
    ----------
    columns
        The numbers of the columns that count; all by default.
    max_overshoot
        One column counts as at most this many times its range outside, so that a single wild cell
        does not erase what the others say.

    Attributes
    ----------
    low_, high_ : ndarray of shape (k,)
    units_ : ndarray of shape (k,)
        The length in each column that counts as 1. A row that lies half a range outside in every
        column has d = 1.
    """

    _stored = ("low_", "high_", "units_")

    def __init__(self, columns: Array | None = None, max_overshoot: float = 3) -> None:
        self.columns = columns
        self.max_overshoot = max_overshoot

    def fit(self, X: Matrix) -> Self:
        ends = (dense(end).reshape(1, -1) for end in (X.min(axis=0), X.max(axis=0)))
        self.low_, self.high_ = (self._chosen(end)[0].astype(float) for end in ends)
        ranges = self.high_ - self.low_
        self.units_ = np.where(ranges > 0, ranges * len(ranges) ** 0.5 / 2, np.inf)
        return self

    def __call__(self, X: Matrix) -> Array:
        """One value a row: 1 inside the box, falling toward 0 outside."""
        middle, half = (self.high_ + self.low_) / 2, (self.high_ - self.low_) / 2
        caps = self.max_overshoot * np.where(half > 0, 2 * half, 1)

        def overshoot(values: Array, columns: Array | slice = slice(None)) -> Array:
            outside = np.abs(values - middle[columns])
            outside -= half[columns]
            return outside.clip(0, caps[columns], out=outside) / self.units_[columns]

        if not sp.issparse(X):
            squares = map_blocks(
                lambda rows: squared_norms(overshoot(self._chosen(rows))), X, width=4 * len(middle)
            )
            return 1 / (1 + squares)
        # All zeros of a column lie equally far out, so only the stored entries need work.
        X, at_zero = sp.csr_array(self._chosen(X), copy=True), overshoot(0 * middle) ** 2
        X.sum_duplicates()
        X.data = overshoot(X.data, X.indices) ** 2 - at_zero[X.indices]
        return 1 / (1 + (at_zero.sum() + X.sum(axis=1)).clip(0))

    def _chosen(self, X: Matrix) -> Matrix:
        return X if self.columns is None else X[:, self.columns]
