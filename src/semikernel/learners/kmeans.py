"""Kernel k-means."""

from typing import Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from semikernel.core.alignment import aligned
from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.estimators import any_rows, record_columns
from semikernel.core.labels import LabelEncoder
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import n_rows, sample_rows, take
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.features.base import fit_kernel
from semikernel.kernels import RBF, Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.learners.feature_maps import fit_basis, squared_lengths

#: The centers are fitted on as many rows as give this many feature values.
MAX_FEATURE_VALUES = 10_000_000


class KernelKMeans(ClusterMixin, Storable, tag="learners.KernelKMeans"):
    """Lloyd's iteration on the distance to a cluster's mean in the kernel's feature space.

    Parameters
    ----------
    kernel
        `RBF()` by default.
    n_clusters
    init
        "k-means++", "random" rows, or "labels": one cluster starts at the mean of each class of
        a partly labeled `y`, in sorted order. Otherwise `y` is ignored.
    n_init
        Number of starts; the one with the least objective is kept.
    max_iter
        Most steps from each start.
    approximation
        "auto" is exact up to 2·`rank` rows, and for a kernel with features of its own.
    rank
        Size of the approximation.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
    n_iter_ : int
    approximation_ : str
    is_sampled_ : bool
        Whether the centers come from a sample of the rows.
    """

    _stored = ("basis_", "weights_", "intercept_", "approximation_", "is_sampled_", "n_iter_")

    def __init__(
        self,
        kernel: Kernel | None = None,
        n_clusters: int = 8,
        *,
        init: Literal["k-means++", "random", "labels"] = "k-means++",
        n_init: int = 5,
        max_iter: int = 300,
        approximation: Approximation = "auto",
        rank: int = 300,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.approximation = approximation
        self.rank = rank
        self.random_state = random_state

    @property
    def kernel_(self) -> Kernel:
        return self.basis_.kernel_

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any = None) -> Self:
        """Cluster the rows of X."""
        check_scalar(self.n_clusters, "n_clusters", (int, np.integer), min_val=1)
        if self.init not in ("k-means++", "random", "labels"):
            raise InputError(f"init must be 'k-means++', 'random' or 'labels'; got {self.init!r}.")
        X, y = aligned(X, y)
        X = record_columns(self, X)
        codes = self._starting_codes(X, y) if self.init == "labels" else None
        kernel = fit_kernel(fresh_kernel(self.kernel, RBF()), X, codes)
        self.basis_, self.approximation_ = fit_basis(
            kernel, X, self.approximation, self.rank, self.random_state, dual=False
        )
        width = self._features(take(X, slice(10))).size / 10  # sparse: stored values only
        size = max(int(MAX_FEATURE_VALUES / max(width, 1)), 20 * self.n_clusters)
        self.is_sampled_ = n_rows(X) > size and self.approximation != "exact"
        features = self._features(
            sample_rows(X, size, self.random_state) if self.is_sampled_ else X
        )
        centers = self._lloyd(features, None if codes is None else self._class_means(X, codes))
        self.weights_, self.intercept_ = 2 * centers.T, -squared_norms(centers)
        self.labels_ = self.predict(X)
        return self

    def fit_predict(self, X: Rows, y: Any = None) -> Array:
        """`fit`, then `labels_`."""
        return self.fit(X, y).labels_

    def predict(self, X: Rows) -> Array:
        """The nearest cluster of each row; the first of equals."""
        check_is_fitted(self)
        return map_blocks(
            lambda rows: self._scores(rows).argmax(axis=1),
            any_rows(X),
            width=self.n_clusters,
            scale=4,
        )

    def score(self, X: Rows, y: Any = None) -> float:
        """Minus the k-means objective: the sum of squared kernel distances to the clusters."""
        check_is_fitted(self)
        basis = self.basis_

        def closeness(rows: Rows) -> Array:
            return self._scores(rows).max(axis=1) - squared_lengths(basis, rows)

        return float(map_blocks(closeness, any_rows(X), width=basis.rank_).sum())

    def _scores(self, X: Rows) -> Array:
        return self.basis_.dot(X, self.weights_) + self.intercept_

    def _features(self, X: Rows) -> Matrix:
        dtype = np.float64 if self.approximation_ == "exact" else np.float32
        return self.basis_.transform(X).astype(dtype, copy=False)

    def _lloyd(self, features: Matrix, start: Array | None) -> Array:
        init, n_init = (self.init, self.n_init) if start is None else (start, 1)
        kmeans = KMeans(self.n_clusters, init=init, n_init=n_init, max_iter=self.max_iter)
        kmeans.set_params(copy_x=sp.issparse(features), random_state=self.random_state)
        if self.approximation_ != "exact":  # `tol` counts in mean variances of a feature
            kmeans.set_params(tol=1e-5 * features.shape[1])
        # Equal rows get features that differ by rounding; other rows differ along any direction.
        along = features @ np.random.default_rng(0).standard_normal(features.shape[1])
        rounding = 1e-10 if features.dtype == np.float64 else 1e-6
        n_distinct = 1 + np.count_nonzero(np.diff(np.sort(along)) > rounding * np.abs(along).max())
        if n_distinct < self.n_clusters:
            raise InputError(
                f"Under this kernel only {n_distinct} of the {n_rows(features)} sample(s) are "
                f"distinct, which is too few for {self.n_clusters} clusters. Lower n_clusters."
            )
        self.n_iter_ = kmeans.fit(features).n_iter_
        return kmeans.cluster_centers_.astype(np.float64)

    def _starting_codes(self, X: Rows, y: Any) -> Array:
        encoder = LabelEncoder().fit(y)
        codes = encoder.encode(y)
        check_consistent_length(X, codes)
        if len(encoder.classes_) != self.n_clusters:
            raise InputError(
                f"init='labels' needs one class for each of the {self.n_clusters} clusters, but "
                f"y has {len(encoder.classes_)}. Set n_clusters to that."
            )
        return codes

    def _class_means(self, X: Rows, codes: Array) -> Array:
        members = (np.flatnonzero(codes == code) for code in range(self.n_clusters))
        return np.array(
            [np.ravel(self._features(take(X, sample_rows(m, 2000))).mean(0)) for m in members]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
