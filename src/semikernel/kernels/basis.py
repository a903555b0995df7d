"""A few smooth functions of each column, on which kernels can weigh the columns."""

from typing import Self

import numpy as np

from semikernel.core.rows import sample_rows
from semikernel.core.scaling import summarize
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: Cosines of a number's rank. Their squared differences add up to about the difference of ranks,
#: so a kernel on them can follow a threshold.
N_COSINES, COSINE_SIZE = 4, 0.8
#: With more number columns than this, each keeps only its straight feature.
MAX_CURVED_COLUMNS = 100
#: Ranks are interpolated between so many quantiles, of so many rows.
N_KNOTS, FITTING_ROWS = 33, 4000
#: A rare level stands out: its feature grows by this power of 1 / variance, up to 2.7-fold.
RARITY_POWER, RARITY_FLOOR = 0.25, 0.02


class ColumnBasis(Storable, tag="kernels.ColumnBasis"):
    """Centered features: one for a two-valued column, and up to five for a number.

    A number's first feature is the mean of its rank and of its robustly scaled value.

    Attributes
    ----------
    owners_ : ndarray of shape (features,)
        The position in `columns` of the column behind each feature.
    """

    _stored = ("scale_", "numbers_", "knots_", "ranks_", "waves_", "center_", "gains_", "owners_")

    def __init__(self, columns: Array | None = None) -> None:
        self.columns = columns

    def fit(self, X: Matrix) -> Self:
        X = sample_rows(X, FITTING_ROWS)
        self.scale_ = summarize(X, self.columns).standardized()
        values = np.sort(self.scale_(X), axis=0)
        n_distinct = 1 + (np.diff(values, axis=0) > 0).sum(axis=0)
        numbers = np.flatnonzero(n_distinct > 2)
        self.numbers_ = numbers[: 0 if len(numbers) > MAX_CURVED_COLUMNS else None]
        self.knots_, self.ranks_ = np.zeros((2, len(self.numbers_), N_KNOTS))
        for knots, ranks, column in zip(self.knots_, self.ranks_, values.T[numbers], strict=False):
            knots[:] = column[np.linspace(0, len(column) - 1, N_KNOTS).round().astype(int)]
            ranks[:] = (column.searchsorted(knots) + column.searchsorted(knots, "right")) / 2
        self.ranks_ /= len(values)
        # Each wave is a position among the numbers, and its half-periods. One is the rank itself.
        self.waves_ = np.argwhere(np.arange(N_COSINES) < n_distinct[self.numbers_, None] - 2)
        self.waves_[:, 1] += 2
        self.owners_ = np.concatenate([np.arange(len(n_distinct)), numbers[self.waves_[:, 0]]])

        features = self._functions(X)
        self.center_ = features.mean(axis=0)
        straight = features[:, : len(n_distinct)].astype(np.float64)
        spreads, steps = straight.std(axis=0), np.ptp(straight, axis=0)
        spreads[n_distinct == 1] = steps[n_distinct == 1] = 1
        rarity = (4 * (spreads / steps) ** 2 + RARITY_FLOOR) ** -RARITY_POWER
        gains = np.where(n_distinct > 2, 0.5 / spreads, rarity / steps)
        self.gains_ = np.concatenate([gains, COSINE_SIZE / self.waves_[:, 1]], dtype=np.float32)
        return self

    def __call__(self, X: Matrix) -> Array:
        features = self._functions(X)
        features -= self.center_
        features *= self.gains_
        return features

    def _functions(self, X: Matrix) -> Array:
        values = self.scale_(X)
        ranks = np.empty((len(self.numbers_), len(values)), np.float32)
        for position, column in enumerate(values.T[self.numbers_]):
            ranks[position] = np.interp(column, self.knots_[position], self.ranks_[position])
        values[:, self.numbers_] += 12**0.5 * ranks.T  # uniform ranks then have a spread of 1
        angles = ranks[self.waves_[:, 0]] * (np.pi * self.waves_[:, 1:]).astype(np.float32)
        return np.hstack([values, np.cos(angles, out=angles).T])
