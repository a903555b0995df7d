"""The interface of finite feature maps, through which solvers reach large data."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from semikernel.core.blocks import map_blocks, sum_blocks
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Rows


class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Storable):
    """φ(x) = basis(x)·W, with φ(x)ᵀφ(z) close to a kernel.

    The whitening W costs as much a row as a whole fit, so solvers never apply it to rows:
    `moments` whitens the sums, and `dot` folds it into the weights.

    Attributes
    ----------
    kernel_ : Kernel
    rank_ : int
        Number of basis functions.
    whitening_ : ndarray of shape (rank_, features), or None for the identity
    """

    _stored = ("kernel_", "rank_", "whitening_")

    rank_: int
    whitening_: Array | None

    def fit(self, X: Rows, y: Any = None) -> Self:
        raise NotImplementedError

    def basis(self, X: Rows, dtype: DTypeLike = np.float64) -> Array:
        """The basis functions at one block of rows, as a new array."""
        raise NotImplementedError

    def transform(self, X: Rows) -> Array:
        """The features of each row."""
        check_is_fitted(self)
        return map_blocks(lambda rows: self._whiten(self.basis(rows)), X, width=self.rank_)

    def dot(self, X: Rows, weights: Array, dtype: DTypeLike = np.float64) -> Array:
        """transform(X) @ weights, without forming the features."""
        folded = (weights if self.whitening_ is None else self.whitening_ @ weights).astype(dtype)
        return map_blocks(lambda rows: self.basis(rows, dtype) @ folded, X, width=self.rank_)

    def moments(self, X: Rows, targets: Array) -> tuple[Array, Array, Array]:
        """ΦᵀΦ, Φᵀ1 and Φᵀ·targets for Φ = transform(X), in one pass."""

        def terms(rows: Rows, targets: Array) -> tuple[Array, Array, Array]:
            basis = self.basis(rows)
            return basis.T @ basis, basis.sum(axis=0), targets.T @ basis

        gram, total, cross = map(self._whiten, sum_blocks(terms, X, targets, width=self.rank_))
        return self._whiten(gram.T), total, cross.T

    def _whiten(self, basis: Array) -> Array:
        return basis if self.whitening_ is None else basis @ self.whitening_

    @property
    def _n_features_out(self) -> int:
        return self.rank_ if self.whitening_ is None else self.whitening_.shape[1]
