"""Random Fourier features."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_random_state

from semikernel.core.rows import check_rows
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.base import FeatureMap
from semikernel.kernels import RBF
from semikernel.kernels.base import Kernel, fresh_kernel


class RandomFourier(FeatureMap):
    """φ(x) = √(2/m)·cos(Ξx + u), with Ξ drawn from the kernel's spectrum and u uniform.

    Parameters
    ----------
    kernel
        A kernel with a known spectrum; `RBF()` by default.
    rank
        Number of features, m.
    """

    _stored = ("frequencies_", "phases_")

    def __init__(
        self, kernel: Kernel | None = None, rank: int = 1000, random_state: Seed = 0
    ) -> None:
        self.kernel = kernel
        self.rank = rank
        self.random_state = random_state

    def fit(self, X: Rows, y: Any = None) -> Self:
        kernel = fresh_kernel(self.kernel, RBF())
        if not isinstance(kernel, RBF):
            raise ValueError(f"The spectrum of {kernel!r} is unknown; use Nyström features.")
        X = check_rows(self, X, reset=True)
        self.kernel_ = kernel.fit(X)
        random = check_random_state(self.random_state)
        self.frequencies_ = random.normal(0, (2 * kernel.gamma_) ** 0.5, (X.shape[1], self.rank))
        self.phases_ = random.uniform(0, 2 * np.pi, self.rank)
        self.rank_, self.whitening_ = self.rank, None
        return self

    def basis(self, X: Rows, dtype: DTypeLike = np.float64) -> Array:
        angles = (self.kernel_.embed(X)[0] @ self.frequencies_ + self.phases_).astype(dtype)
        return (2 / self.rank_) ** 0.5 * np.cos(angles)
