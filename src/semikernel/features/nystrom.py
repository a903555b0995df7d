"""Feature maps on landmarks, and ridge regression in their span."""

from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from semikernel.core.blocks import sum_blocks
from semikernel.core.devices import to_device
from semikernel.core.landmarks import select_landmarks
from semikernel.core.linalg import pivoted_whitening, solve_regularized
from semikernel.core.rows import n_rows, take
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel

#: A sum of products of kernel values is good to this share of its mean diagonal.
_ROUNDING = 1e-10


class Reduced(FeatureMap, tag="features.Reduced"):
    """φ(x) = k(x, landmarks).

    Parameters
    ----------
    kernel
        Any kernel; `RBF()` by default.
    rank
        Number of landmarks, at most.
    landmarks
        "uniform", "kmeans" or "renyi", as in `select_landmarks`, or the rows to use.
    stratify
        Whether to take some landmarks from each class of the `y` given to `fit`.

    Attributes
    ----------
    landmarks_
        The rows that were selected or given.
    """

    _stored = ("anchors_",)

    def __init__(
        self,
        kernel: Kernel | None = None,
        rank: int = 1000,
        landmarks: str | Rows = "uniform",
        random_state: Seed = 0,
        stratify: bool = False,
    ) -> None:
        self.kernel = kernel
        self.rank = rank
        self.landmarks = landmarks
        self.random_state = random_state
        self.stratify = stratify

    def approximate(self, kernel: Kernel, X: Rows, y: Any = None) -> Self:
        landmarks = self.landmarks
        if isinstance(landmarks, str):
            y = y if self.stratify else None
            landmarks = select_landmarks(
                X, self.rank, landmarks, self.random_state, y=y, kernel=kernel
            )
        self.kernel_, self.landmarks_ = kernel, deepcopy(landmarks)  # they may be X itself
        self.anchors_ = kernel.embed(self.landmarks_)
        self.rank_, self.whitening_ = n_rows(self.anchors_), None
        return self

    def block(self, embedded: Rows, dtype: DTypeLike = np.float64, device: Any = None) -> Array:
        rows, anchors = to_device((embedded, self.anchors_), device)
        return self.kernel_.block(rows, anchors, dtype)


class Nystrom(Reduced, tag="features.Nystrom"):
    """φ(x) = k(x, landmarks)·W, where W whitens the kernel among the landmarks.

    So φ(x)ᵀφ(z) is the kernel after projection on the landmarks. W is an inverse Cholesky factor
    with pivoting: landmarks that the others explain to ten digits are dropped, and the first
    features carry the most. The parameters are those of `Reduced`.

    Examples
    --------
    >>> from semikernel.kernels import RBF
    >>> features = Nystrom(RBF(gamma=1)).fit_transform([[0.0], [1.0], [1.0]])
    >>> features.shape
    (3, 2)
    >>> (features @ features[0]).round(3)
    array([1.   , 0.368, 0.368])
    """

    def approximate(self, kernel: Kernel, X: Rows, y: Any = None) -> Self:
        super().approximate(kernel, X, y)
        with serial_blas(self.rank_):
            kept, self.whitening_ = pivoted_whitening(kernel.gram(self.anchors_, self.anchors_))
        self.anchors_, self.rank_ = take(self.anchors_, kept), len(kept)
        return self

    def leading(self, rank: int) -> Self:
        """The map to the first `rank` features, which need only the first `rank` landmarks."""
        assert self.whitening_ is not None
        leading = copy(self)
        leading.anchors_, leading.rank_ = take(self.anchors_, slice(rank)), rank
        leading.whitening_ = self.whitening_[:rank, :rank]
        return leading


class NystromRidge:
    """Kernel ridge regression with f(x) = k(x, landmarks)·α.

    With the basis B = k(X, landmarks) and K = k(landmarks, landmarks), α minimizes
    ‖Bα − Y‖² + ridge·αᵀKα, and so solves (BᵀB + ridge·K)·α = BᵀY. That is ridge regression on
    `Nystrom` features. For a single ridge, it takes one Cholesky factor and no whitening.

    Parameters
    ----------
    kernel
        A fitted kernel.
    landmarks
        Rows that the kernel has embedded.
    jitter
        Added to the system's diagonal, since landmarks may repeat each other. By default, just
        enough to outweigh rounding.

    Attributes
    ----------
    gram : ndarray of shape (m, m)
        The kernel among the landmarks, K.
    """

    def __init__(
        self, kernel: Kernel, landmarks: Rows, ridge: float, jitter: float | None = None
    ) -> None:
        self.kernel, self.landmarks = kernel, landmarks
        self.ridge, self.jitter = ridge, jitter
        self.gram = kernel.gram(landmarks, landmarks)
        self._products: Array | float = 0.0

    def coefficients(self, embedded: Rows, targets: Array) -> Array:
        """α, of shape (m, Q), for any number of embedded rows and their targets."""

        def terms(rows: Rows, targets: Array) -> tuple[Array, Array]:
            basis = self.kernel.block(rows, self.landmarks)
            return basis.T @ basis, basis.T @ targets

        products, cross = sum_blocks(terms, embedded, targets, width=len(self.gram))
        return self._with_products(products).solve(cross)

    def with_rows(self, basis: Array, weight: float = 1) -> Self:
        """The regression with more rows, of which the caller holds the basis already."""
        return self._with_products(weight * (basis.T @ basis))

    def solve(self, cross: Array) -> Array:
        """α for the rows so far, where `cross` is BᵀY with each row times its weight."""
        system = self._products + self.ridge * self.gram
        jitter = self.jitter or _ROUNDING * system.diagonal().mean() + np.finfo(float).tiny
        return solve_regularized(system, cross, jitter)

    def _with_products(self, products: Array) -> Self:
        extended = copy(self)
        extended._products = self._products + products
        return extended
