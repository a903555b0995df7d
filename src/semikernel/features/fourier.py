"""Random Fourier features."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.utils import check_random_state, check_scalar

from semikernel.core.devices import namespace, to_device
from semikernel.core.errors import InputError
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.base import FeatureMap
from semikernel.kernels import RBF, Kernel


class RandomFourier(FeatureMap, tag="features.RandomFourier"):
    """φ(x) = √(2/m)·cos(Ξx + u), with Ξ normal of variance 2γ and u uniform on [0, 2π].

    Parameters
    ----------
    kernel
        An `RBF` kernel, whose spectrum is known; `RBF()` by default.
    rank
        Number of features, m.

    Examples
    --------
    >>> features = RandomFourier(RBF(gamma=1), rank=50_000).fit_transform([[0.0], [1.0]])
    >>> (features @ features.T).round(1)
    array([[1. , 0.4],
           [0.4, 1. ]])
    """

    _stored = ("frequencies_", "phases_")

    def __init__(
        self, kernel: Kernel | None = None, rank: int = 1000, random_state: Seed = 0
    ) -> None:
        self.kernel = kernel
        self.rank = rank
        self.random_state = random_state

    def approximate(self, kernel: Kernel, X: Rows, y: Any = None) -> Self:
        if not isinstance(kernel, RBF):
            raise InputError(f"The spectrum of {kernel!r} is unknown; use Nyström features.")
        check_scalar(self.rank, "rank", (int, np.integer), min_val=1)
        random = check_random_state(self.random_state)
        shape = (kernel.n_features_in_, self.rank)
        self.frequencies_ = random.normal(0, (2 * kernel.gamma_) ** 0.5, shape)
        self.phases_ = random.uniform(0, 2 * np.pi, self.rank)
        self.kernel_, self.rank_, self.whitening_ = kernel, self.rank, None
        return self

    def block(self, embedded: Rows, dtype: DTypeLike = np.float64, device: Any = None) -> Array:
        rows, squared_norms = embedded
        # A float32 product is good to four digits for angles of a few hundred.
        is_near = squared_norms.max() * np.square(self.frequencies_[0]).mean() < 1e5
        working = dtype if is_near and not sp.issparse(rows) else np.float64
        parts = (part.astype(working, copy=False) for part in (rows, self.frequencies_))
        rows, frequencies, phases = to_device((*parts, self.phases_.astype(working)), device)
        angles = rows @ frequencies
        angles += phases
        xp = namespace(angles)
        features = xp.cos(angles, out=angles)
        features *= (2 / self.rank_) ** 0.5
        return xp.asarray(features, dtype=getattr(xp, np.dtype(dtype).name))
