"""The neighborhood kernel."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from semikernel.core.estimators import any_rows, record_columns
from semikernel.core.linalg import pivoted_whitening
from semikernel.core.rows import n_rows, sample_rows, take
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.graph.affinity import neighbor_matrix
from semikernel.kernels.base import FeatureKernel, Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.kernels.rbf import RBF
from semikernel.kernels.search import KernelIndex

MAX_EXACT_NODES = 2000


class Neighborhood(FeatureKernel, tag="kernels.Neighborhood"):
    """The mean of the base kernel over all pairs of a neighbor of x and a neighbor of z.

    A row's neighbors are the fitted rows nearest to it under the base kernel, so a fitted row is
    one of its own. Its features are the mean of theirs.

    Parameters
    ----------
    kernel
        The base kernel; `RBF()` by default.
    n_neighbors
        Rows in a neighborhood.
    rank
        Above 2,000 rows, the base kernel is projected on this many landmarks.
    max_nodes
        With more rows than this, neighbors come from a sample.

    Attributes
    ----------
    is_exact_ : bool
        Whether neither landmarks nor a sample were needed.
    """

    _stored = ("kernel_", "index_", "features_", "is_exact_")

    def __init__(
        self,
        kernel: Kernel | None = None,
        n_neighbors: int = 10,
        rank: int = 300,
        max_nodes: int = 20_000,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.rank = rank
        self.max_nodes = max_nodes
        self.random_state = random_state

    @property
    def is_nonnegative(self) -> bool:
        return fresh_kernel(self.kernel, RBF()).is_nonnegative

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any = None) -> Self:
        for name in ("n_neighbors", "rank", "max_nodes"):
            check_scalar(getattr(self, name), name, (int, np.integer), min_val=1)
        X = record_columns(self, X)
        kernel = self.kernel_ = fresh_kernel(self.kernel, RBF()).fit(X)
        nodes = sample_rows(X, self.max_nodes, self.random_state)
        self.index_ = KernelIndex().fit(kernel, nodes)
        self.is_exact_ = n_rows(nodes) == n_rows(X)
        if hasattr(kernel, "transform"):
            self.features_ = kernel.transform(nodes).copy()  # they may be X itself
            return self
        count = MAX_EXACT_NODES if n_rows(nodes) <= MAX_EXACT_NODES else self.rank
        self.is_exact_ &= count >= n_rows(nodes)
        landmarks = kernel.embed(sample_rows(nodes, count, self.random_state))
        kept, whitening = pivoted_whitening(kernel.gram(landmarks, landmarks))
        self.features_ = kernel.dot(nodes, take(landmarks, kept), whitening)
        return self

    @np.errstate(under="ignore")
    def embed(self, X: Rows) -> Matrix:
        check_is_fitted(self)
        found = self.index_.query(self.kernel_, any_rows(X), self.n_neighbors)[1]
        shares = np.full(found.shape, 1 / found.shape[1])
        return neighbor_matrix(shares, np.sort(found), n_rows(self.features_)) @ self.features_

    def block(self, A: Matrix, B: Matrix, dtype: DTypeLike = np.float64) -> Array:
        values = super().block(A, B, dtype)
        # Where the base kernel is nearly 0, its features can multiply to just under that.
        return np.maximum(values, 0, out=values) if self.kernel_.is_nonnegative else values
