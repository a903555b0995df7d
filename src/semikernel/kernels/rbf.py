"""The Gaussian kernel."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from semikernel.core.devices import namespace, to_host
from semikernel.core.errors import check_positive
from semikernel.core.linalg import inner_products, squared_norms, total_variance
from semikernel.core.rows import check_rows, dense, sample_rows
from semikernel.core.types import Array, Rows
from semikernel.kernels.exponential import Exponential, without_outliers

#: Beyond this γ‖z‖², a matrix product leaves the exponent with too few digits.
_MAX_REACH = {np.dtype(np.float32): 100.0, np.dtype(np.float64): 1e5}


class RBF(Exponential, tag="kernels.RBF"):
    """k(x, z) = exp(−γ‖x − z‖²).

    Parameters
    ----------
    gamma
        By default, 1 over the mean squared distance of the fitted rows from their mean. A
        far outlier, such as a single 9999, is clipped first.

    Attributes
    ----------
    gamma_ : float
    """

    _stored = ("center_",)

    def fit(self, X: Rows, y: Any = None) -> Self:
        check_positive("gamma", self.gamma)
        X = check_rows(self, sample_rows(X, 10_000), reset=True, dtype=np.float64)
        self.gamma_ = float(self.gamma or 1 / (total_variance(without_outliers(X)) or 1))
        self.center_ = None if sp.issparse(X) else np.median(sample_rows(X, 500), axis=0)
        return self

    def embed(self, X: Rows) -> Rows:
        """Rows, centered if dense, and their squared norms."""
        if self.gamma is None:
            check_is_fitted(self)
        center = getattr(self, "center_", None)
        if center is None:
            X = super().embed(X)
            return X, squared_norms(X)
        # The full check holds the GIL for a good part of a block's time, so plain blocks skip it.
        if type(X) is np.ndarray and X.dtype.char in "fd" and X.shape[1:] == center.shape:
            norms = squared_norms(rows := X - center)
            if len(X) and np.isfinite(norms).all() and not hasattr(self, "feature_names_in_"):
                return rows, norms
        rows = dense(super().embed(X)) - center
        return rows, squared_norms(rows)

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        exponents = self._exponents(A, B, np.dtype(dtype))
        return namespace(exponents).exp(exponents, out=exponents)

    def _exponents(self, A: Rows, B: Rows, dtype: np.dtype) -> Array:
        (a, a_norms), (b, b_norms) = A, B
        gamma = self._gamma
        if sp.issparse(a) or sp.issparse(b):
            distances = a_norms[:, None] + b_norms - 2 * inner_products(a, b)
            return (-gamma * np.maximum(distances, 0)).astype(dtype, copy=False)
        xp = namespace(a)
        # Digits cancel only where a is near b, so b alone tells which columns need more care.
        far = xp.nonzero(gamma * b_norms > _MAX_REACH[dtype])[0]
        target = getattr(xp, dtype.name)
        if 2 * len(far) > len(b):
            return xp.asarray(self._careful_exponents(A, B, dtype), dtype=target)
        # One product of augmented rows gives 2γ·aᵀb − γ‖a‖² − γ‖b‖².
        left, right = (
            xp.empty((len(rows), rows.shape[1] + 2), dtype=target, device=a.device)
            for rows in (a, b)
        )
        scale = (2 * gamma) ** 0.5
        with np.errstate(over="ignore", invalid="ignore"):
            left[:, :-2], left[:, -2], left[:, -1] = scale * a, -gamma * a_norms, 1
            right[:, :-2], right[:, -2], right[:, -1] = scale * b, 1, -gamma * b_norms
            exponents = left @ right.T
        if len(far):
            careful = self._careful_exponents(A, (b[far], b_norms[far]), dtype)
            exponents[:, far] = xp.asarray(careful, dtype=target)
        return exponents

    def _careful_exponents(self, A: Rows, B: Rows, dtype: np.dtype) -> Array:
        """With more digits than a product in `dtype` leaves."""
        if dtype == np.float32:
            return self._exponents(A, B, np.dtype(np.float64)).clip(-1e3)
        distances = cdist(to_host(A[0]), to_host(B[0]), "sqeuclidean")
        return namespace(A[0]).asarray(-self._gamma * distances, device=A[0].device)
