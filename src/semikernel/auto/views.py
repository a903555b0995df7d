"""Views: rescaled, narrow copies of the rows, on which kernels are built."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.extmath import randomized_svd

from semikernel.core.blocks import map_blocks
from semikernel.core.rows import dense, sample_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix


class View(TransformerMixin, Storable):
    """Standardized columns, cut to 50 principal components."""

    _stored = ("center_", "projection_")

    def fit(self, X: Matrix, y: Any = None) -> Self:
        X = dense(sample_rows(X, 3000)).astype(np.float64)
        self.center_ = X.mean(axis=0)
        spread = X.std(axis=0)
        spread = spread + 0.1 * spread.mean() + 1e-300
        axes = randomized_svd((X - self.center_) / spread, 50, random_state=0)[2]
        self.projection_ = axes.T / spread[:, None]
        self.projection_ /= np.sqrt(self.transform(X).var(axis=0).sum()) or 1
        return self

    def transform(self, X: Matrix) -> Array:
        return map_blocks(lambda b: (dense(b) - self.center_) @ self.projection_, X, width=1000)
