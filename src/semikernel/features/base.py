"""The interface of finite feature maps, through which solvers reach large data."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from semikernel.core.blocks import map_blocks, sum_blocks
from semikernel.core.estimators import any_rows, record_columns
from semikernel.core.labels import UNLABELED
from semikernel.core.linalg import above_rounding, times_triangular
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Rows
from semikernel.kernels.base import Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.kernels.rbf import RBF


def fit_kernel(kernel: Kernel, X: Rows, codes: Array | None) -> Kernel:
    """Fit `kernel` to the rows, and to their class codes if it learns from labels."""
    if codes is None or not kernel.learns_from_labels or (codes == UNLABELED).all():
        return kernel.fit(X)
    return kernel.fit(X, np.where(codes == UNLABELED, np.nan, codes))


class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Storable):
    """φ(x) = basis(x)·W, with φ(x)ᵀφ(z) close to a kernel.

    The whitening W costs as much a row as a whole fit, so solvers never apply it to rows:
    `moments` whitens the sums, and `dot` folds it into the weights.

    Attributes
    ----------
    kernel_ : Kernel
    rank_ : int
        Number of basis functions, and of features.
    whitening_ : ndarray of shape (rank_, rank_), or None for the identity
        Upper triangular.
    """

    _stored: ClassVar[tuple[str, ...]] = ("kernel_", "rank_", "whitening_")

    kernel: Kernel | None
    kernel_: Kernel
    rank_: int
    whitening_: Array | None

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Fit a copy of the kernel to X, and approximate it."""
        X = record_columns(self, X)
        kernel = fresh_kernel(self.kernel, RBF())
        return self.approximate(kernel.fit(X, y if kernel.learns_from_labels else None), X, y)

    def approximate(self, kernel: Kernel, X: Rows, y: Any = None) -> Self:
        """Fit to a kernel that is fitted already, in place of the parameter `kernel`."""
        raise NotImplementedError

    def block(self, embedded: Rows, dtype: DTypeLike = np.float64, device: Any = None) -> Array:
        """`basis` for rows that the kernel has embedded."""
        raise NotImplementedError

    def basis(self, X: Rows, dtype: DTypeLike = np.float64, device: Any = None) -> Array:
        """The basis functions at one block of rows, as a new array, or a tensor on `device`."""
        return self.block(self.kernel_.embed(X), dtype, device)

    def transform(self, X: Rows) -> Array:
        """The features of each row; in float32 if X is."""
        check_is_fitted(self)
        X = any_rows(X)
        is_single = getattr(X, "dtype", None) == np.float32
        dtype = np.dtype(np.float32 if is_single else np.float64)
        working = dtype if self._single_precision_suffices else np.dtype(np.float64)
        whitening = None if self.whitening_ is None else self.whitening_.astype(working)

        def features(rows: Rows) -> Array:
            basis = self.basis(rows, working)
            whitened = basis if whitening is None else times_triangular(basis, whitening)
            return whitened.astype(dtype, copy=False)

        return map_blocks(features, X, width=self.rank_)

    def dot(self, X: Rows, weights: Array) -> Array:
        """transform(X) @ weights, without forming the features."""
        folded = self.fold(weights)
        return map_blocks(lambda rows: self.basis(rows) @ folded, X, width=self.rank_)

    def moments(self, X: Rows, targets: Array) -> tuple[Array, Array, Array]:
        """ΦᵀΦ, Φᵀ1 and Φᵀ·targets for Φ = transform(X), in one pass."""

        def terms(rows: Rows, targets: Array) -> tuple[Array, Array, Array]:
            basis = self.basis(rows)
            return basis.T @ basis, basis.sum(axis=0), targets.T @ basis

        gram, total, cross = sum_blocks(terms, X, targets, width=self.rank_)
        gram = self.whiten(self.whiten(above_rounding(gram)).T)
        return gram, self.whiten(total), self.whiten(cross).T

    def unwhitened(self) -> Self:
        """The map to the basis itself, which is light enough to store or send."""
        basis = copy(self)
        basis.whitening_ = None
        return basis

    def whiten(self, basis: Array) -> Array:
        """Features from basis values, which lie along the last axis."""
        return basis if self.whitening_ is None else times_triangular(basis, self.whitening_)

    def fold(self, weights: Array) -> Array:
        """The weights on the basis that equal `weights` on the features."""
        return weights if self.whitening_ is None else self.whitening_ @ weights

    @property
    def _single_precision_suffices(self) -> bool:
        """Whether whitening leaves four digits of float32 basis values."""
        return self.whitening_ is None or bool(np.abs(self.whitening_).max() < 300)

    @property
    def _n_features_out(self) -> int:
        return self.rank_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
