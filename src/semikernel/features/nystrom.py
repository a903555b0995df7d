"""Feature maps on landmarks."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from semikernel.core.landmarks import select_landmarks
from semikernel.core.linalg import whitening
from semikernel.core.rows import n_rows
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.base import FeatureMap
from semikernel.kernels import RBF
from semikernel.kernels.base import Kernel, fresh_kernel


class Reduced(FeatureMap):
    """φ(x) = k(x, landmarks).

    Parameters
    ----------
    kernel
        Any kernel; `RBF()` by default.
    rank
        Number of landmarks.
    landmarks
        A method of `select_landmarks`, or the rows to use.
    """

    _stored = ("anchors_",)

    def __init__(
        self,
        kernel: Kernel | None = None,
        rank: int = 1000,
        landmarks: str | Rows = "uniform",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.rank = rank
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, X: Rows, y: Any = None) -> Self:
        self.kernel_ = fresh_kernel(self.kernel, RBF()).fit(X)
        self.landmarks_ = self.landmarks
        if isinstance(self.landmarks, str):
            self.landmarks_ = select_landmarks(X, self.rank, self.landmarks, self.random_state)
        self.anchors_ = self.kernel_.embed(self.landmarks_)
        self.rank_ = n_rows(self.anchors_)
        self.whitening_ = None
        return self

    def basis(self, X: Rows, dtype: DTypeLike = np.float64) -> Array:
        return self.kernel_.block(self.kernel_.embed(X), self.anchors_, dtype)


class Nystrom(Reduced):
    """φ(x) = Λ^(−½)·Uᵀ·k(landmarks, x), where UΛUᵀ is the kernel among the landmarks.

    The parameters are those of `Reduced`.
    """

    def fit(self, X: Rows, y: Any = None) -> Self:
        super().fit(X, y)
        self.whitening_ = whitening(self.kernel_.gram(self.anchors_, self.anchors_))
        return self
