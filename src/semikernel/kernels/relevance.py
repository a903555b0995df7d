"""Kernels that learn from the labels how much each column matters."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import check_rows, n_rows, sample_indices
from semikernel.core.types import Array, Rows
from semikernel.kernels.base import FeatureKernel, Kernel
from semikernel.kernels.basis import ColumnBasis
from semikernel.kernels.evidence import Prior, maximize_evidence

#: The weights are the mean of so many fits, each without one fold of the labels.
N_FOLDS = 4
#: Labeled rows from which the weights are learned. The cost grows with their cube.
MAX_LABELS = 400
#: The features are dense, and a few labels cannot weigh more columns than this.
MAX_COLUMNS = 3000


class ColumnKernel(Kernel):
    """A kernel on features of each column, which are weighted to explain the labels.

    The weights maximize the evidence of a Gaussian process on the one-hot labels, under a
    log-normal prior. Without labels, all columns weigh the same.

    Parameters
    ----------
    sources
        A name or number for each column of X. Columns with the same one, such as the levels of
        a category, tend to rise and fall together. `TableEncoder.sources_` fits here.
    unlabeled
        The value in `y` that marks an unlabeled row, besides None, NaN and "".

    Attributes
    ----------
    weights_ : ndarray of shape (columns,)
    """

    _stored = ("basis_", "weights_")
    _prior: ClassVar[Prior]

    def __init__(
        self, sources: Sequence[Any] | Array | None = None, unlabeled: Any = "auto"
    ) -> None:
        self.sources = sources
        self.unlabeled = unlabeled

    @property
    def learns_from_labels(self) -> bool:
        return True

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any = None) -> Self:
        """Learn the columns' scales from all rows of X, and their weights from the labels."""
        X = check_rows(self, X, reset=True)
        if X.shape[1] > MAX_COLUMNS:
            raise InputError(
                f"X has {X.shape[1]:,} columns, and {type(self).__name__} weighs at most "
                f"{MAX_COLUMNS:,}. Select some, or use Linear or RBF."
            )
        if self.sources is not None and len(self.sources) != X.shape[1]:
            raise InputError(f"`sources=` has {len(self.sources)} names for {X.shape[1]} columns.")
        self.basis_ = ColumnBasis().fit(X)
        codes = np.full(X.shape[0], UNLABELED)
        if y is not None:
            codes = LabelEncoder(self.unlabeled).fit(y).encode(y)
            check_consistent_length(X, codes)
        labeled = np.flatnonzero(codes != UNLABELED)
        labeled = labeled[sample_indices(len(labeled), MAX_LABELS, 0)]
        features = self.basis_(X[labeled])
        # Folds follow from the rows' values, so that their order changes nothing.
        folds = np.lexsort((features.sum(axis=1), codes[labeled])).argsort() % N_FOLDS
        fits = self.weigh(features, codes[labeled], folds)
        self.weights_ = np.mean([weights for weights, _ in fits], axis=0)
        return self

    def weigh(self, features: Array, codes: Array, folds: Array) -> list[tuple[Array, float]]:
        """For each fold, column weights and a noise variance that never saw its labels."""
        owners = self.basis_.owners_
        sources = np.arange(owners.max() + 1) if self.sources is None else self.sources
        sources = pd.factorize(np.asarray(sources, dtype=object))[0]
        used = (np.flatnonzero(folds[:MAX_LABELS] != fold) for fold in range(N_FOLDS))
        return [
            maximize_evidence(
                self.gram_and_slope, features[u], codes[u], owners, sources, self._prior
            )
            for u in used
        ]

    def embed(self, X: Rows) -> Array:
        check_is_fitted(self, "weights_")
        return self.weighted(self.basis_(check_rows(self, X, reset=False)), self.weights_)

    def weighted(self, features: Array, weights: Array) -> Array:
        return features * np.sqrt(weights)[self.basis_.owners_]

    def gram_and_slope(self, A: Array) -> tuple[Array, Array | None]:
        """The kernel among embedded rows, and minus its derivative by their squared distance.

        The derivative is None for a plain inner product.
        """
        raise NotImplementedError


class Weighted(ColumnKernel, tag="kernels.Weighted"):
    """k(x, z) = (1 + r)·exp(−r), with r² = 3·Σⱼ wⱼ·‖φⱼ(x) − φⱼ(z)‖².

    This is the Matérn 3/2 kernel with automatic relevance determination. It suits tables in which
    a few columns act together. φⱼ gives a few smooth functions of column j, and needs no scaling.
    `fit(X, y)` learns the weights w; see `ColumnKernel` for the parameters.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 5))
    >>> int(Weighted().fit(X, X[:, 3] > 0).weights_.argmax())
    3
    """

    _prior = Prior(total_weight=0.3, noise=0.6)

    @property
    def is_nonnegative(self) -> bool:
        return True

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        return self._matern(np.asarray(A, dtype), np.asarray(B, dtype))[0]

    def block_diag(self, A: Rows) -> Array:
        return np.ones(n_rows(A))

    def gram_and_slope(self, A: Array) -> tuple[Array, Array]:
        gram, decay = self._matern(A, A)
        return gram, 1.5 * decay

    @staticmethod
    def _matern(A: Array, B: Array) -> tuple[Array, Array]:
        radii = A @ (-6 * B.T)
        radii += 3 * squared_norms(A)[:, None]
        radii += 3 * squared_norms(B)
        np.sqrt(radii.clip(0, out=radii), out=radii)
        decay = np.exp(-radii)
        radii += 1
        return np.multiply(radii, decay, out=radii), decay


class Additive(ColumnKernel, FeatureKernel, tag="kernels.Additive"):
    """k(x, z) = Σⱼ wⱼ·φⱼ(x)ᵀφⱼ(z): a sum of one small kernel a column.

    A learner on it adds up one smooth curve for each number and one effect for each level. It
    suits tables in which many columns each say a little. `fit(X, y)` learns the weights w; see
    `ColumnKernel` for the parameters.
    """

    _prior = Prior(total_weight=0.5, noise=1.0)

    def gram_and_slope(self, A: Array) -> tuple[Array, None]:
        return A @ A.T, None
