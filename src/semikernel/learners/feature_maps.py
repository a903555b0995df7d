"""The feature map on which a learner builds its scores: explicit, empirical or approximate."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.utils import check_scalar

from semikernel.core.blocks import map_blocks
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import dense, n_rows, take
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features import Nystrom, Reduced
from semikernel.features.approximation import make_feature_map, resolve_approximation
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel


class ExplicitFeatures(FeatureMap, tag="learners.OwnFeatures"):
    """A kernel's finite feature map. Sparse features stay sparse.

    Dense ones are measured from a typical row, so that their products lose no digits.
    """

    _stored = ("origin_",)

    kernel_: Any

    def approximate(self, kernel: Any, X: Rows, y: Any = None) -> Self:
        sample = kernel.transform(take(X, slice(32)))
        self.origin_ = None if sp.issparse(sample) else sample.mean(axis=0)
        self.kernel_, self.rank_, self.whitening_ = kernel, sample.shape[1], None
        return self

    def basis(self, X: Rows, dtype: DTypeLike = np.float64, device: Any = None) -> Matrix:
        features = self.kernel_.transform(X)
        return features if self.origin_ is None else dense(features) - self.origin_

    def transform(self, X: Rows) -> Matrix:
        if self.origin_ is None:
            return self.basis(X)
        return map_blocks(self.basis, X, width=self.rank_)

    def dot(self, X: Rows, weights: Array) -> Array:
        if self.origin_ is None:
            return self.basis(X) @ weights
        scores = map_blocks(
            lambda rows: self.kernel_.transform(rows) @ weights, X, width=self.rank_, scale=4
        )
        return scores - self.origin_ @ weights


class EmpiricalKernelMap(Reduced, tag="learners.KernelColumns"):
    """k(x, z) for every fitted row z, in which dual solutions are written."""

    def approximate(self, kernel: Kernel, X: Rows, y: Any = None) -> Self:
        self.kernel_, self.anchors_ = kernel, deepcopy(kernel.embed(X))  # it may be X itself
        self.rank_, self.whitening_ = n_rows(X), None
        return self

    def gram(self) -> Array:
        return self.kernel_.gram(self.anchors_, self.anchors_)


def squared_lengths(basis: FeatureMap, X: Rows) -> Array:
    """‖φ(x)‖² in the space of `basis`, with the part that its landmarks miss."""
    if isinstance(basis, Nystrom):
        return basis.kernel_.diag(X)
    return squared_norms(basis.basis(X))


def fit_basis(
    kernel: Kernel, X: Rows, approximation: str, rank: int, random_state: Seed, *, dual: bool
) -> tuple[FeatureMap, str]:
    """A basis for the rows X under a fitted kernel, and what `approximation` resolved to.

    An exact basis is the kernel's own features if it has any. Otherwise it is `EmpiricalKernelMap`
    for a learner that has a `dual` form, and Nyström features on every row for the others.
    """
    check_scalar(rank, "rank", (int, np.integer), min_val=1)
    n = n_rows(X)
    if approximation in ("auto", "exact") and hasattr(kernel, "transform"):
        return ExplicitFeatures().approximate(kernel, X), "exact"
    resolved = resolve_approximation(approximation, n, exact_up_to=2 * rank)
    if resolved != "exact":
        basis = make_feature_map(resolved, None, rank, random_state=random_state)
    else:
        basis = EmpiricalKernelMap() if dual else make_feature_map("nystrom", None, n)
    return basis.approximate(kernel, X), resolved
