"""The functions of a row from which a learner builds its scores."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_scalar

from semikernel.core.distances import squared_norms
from semikernel.core.rows import dense, n_rows, sample_rows
from semikernel.core.types import Array, Rows, Seed
from semikernel.features import Nystrom, Reduced
from semikernel.features.approximation import make_feature_map, resolve_approximation
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel

#: A kernel's own features are used if they are fewer than the rows, within these bounds.
FEW_FEATURES, MANY_FEATURES = 300, 2000


class OwnFeatures(FeatureMap):
    """The finite feature map of a kernel, measured from a typical row so that no digits cancel."""

    _stored = ("origin_",)

    def approximate(self, kernel: Any, X: Rows, y: Any = None) -> Self:
        self.origin_ = dense(kernel.transform(sample_rows(X, 200))).mean(axis=0)
        self.kernel_, self.rank_, self.whitening_ = kernel, len(self.origin_), None
        return self

    def basis(self, X: Rows, dtype: DTypeLike = np.float64, device: Any = None) -> Array:
        features = self.kernel_.transform(X)  # type: ignore[attr-defined]
        return (dense(features) - self.origin_).astype(dtype, copy=False)


class KernelColumns(Reduced):
    """k(x, z) for every fitted row z, in which dual solutions are written."""

    def approximate(self, kernel: Kernel, X: Rows, y: Any = None) -> Self:
        self.kernel_, self.anchors_ = kernel, kernel.embed(X)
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

    An exact basis is the kernel's own features if it has few. Otherwise it is `KernelColumns`
    for a learner that has a `dual` form, and Nyström features on every row for the others.
    """
    check_scalar(rank, "rank", (int, np.integer), min_val=1)
    n = n_rows(X)
    if approximation in ("auto", "exact") and hasattr(kernel, "transform"):
        width = kernel.transform(sample_rows(X, 1)).shape[1]
        if width <= np.clip(n, FEW_FEATURES, MANY_FEATURES):
            return OwnFeatures().approximate(kernel, X), "exact"
    resolved = resolve_approximation(approximation, n, exact_up_to=2 * rank)
    if resolved != "exact":
        basis = make_feature_map(resolved, None, rank, random_state=random_state)
    else:
        basis = KernelColumns() if dual else make_feature_map("nystrom", None, n)
    return basis.approximate(kernel, X), resolved
