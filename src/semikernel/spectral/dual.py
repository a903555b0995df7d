"""KSC and MSS-KSC on the whole kernel matrix."""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from semikernel.core.labels import UNLABELED, sign_codes
from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.types import Array, Rows
from semikernel.features import Reduced
from semikernel.kernels import Kernel
from semikernel.spectral.sums import positive
from semikernel.spectral.system import Expansion, System


class Dual(System):
    """Every training row is a basis function, and the weights are the dual variables α."""

    features: Reduced

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self.features = Reduced(rank=2**62).approximate(kernel, X)
        self._gram = kernel.gram(self.features.anchors_, self.features.anchors_)
        self._weights = 1 / positive(self._gram.sum(axis=1))

    def directions(self, count: int) -> tuple[Array, Expansion]:
        """From the symmetric V^½MΩMᵀV^½, where M removes the mean under the weights V."""
        roots = np.sqrt(self._weights)
        shares = self._weights / self._weights.sum()
        means = self._gram @ shares
        centered = self._gram - means
        centered -= (means - means @ shares)[:, None]
        centered *= roots
        centered *= roots[:, None]
        values, vectors = leading_eigenpairs(centered, count)
        # αᵀΩα is the eigenvalue. A direction with none is only rounding, and is left out.
        lengths = np.sqrt(np.where(values > 1e-10, values, np.inf))
        alphas = roots[:, None] * vectors / lengths
        return values, Expansion(alphas, -means @ alphas)

    def fit(
        self, X: Rows, codes: Array, n_classes: int, gamma1: float, gamma2: float, intercept: bool
    ) -> Expansion:
        n, codes = len(self._gram), np.asarray(codes)
        ratios = gamma1 * self._weights - gamma2 * (codes != UNLABELED)
        matrix = np.zeros((n + 1, n + 1), order="F")
        np.multiply(self._gram.T, -ratios[:, None], out=matrix[:n, :n])
        matrix[np.diag_indices(n)] += 1
        if intercept:
            matrix[:n, n], matrix[n, :n] = -ratios, 1
        else:
            matrix[n, n] = 1
        self._factors, self._gamma2 = lu_factor(matrix, overwrite_a=True), gamma2
        return self._respond_to(sign_codes(codes, n_classes))

    def leverage(self, rows: Rows, numbers: Array) -> Array:
        alphas, bias = self._respond_to(np.arange(len(self._gram))[:, None] == numbers)
        return np.einsum("ij,ji->i", self._gram[numbers], alphas) + bias

    def _respond_to(self, targets: Array) -> Expansion:
        solution = lu_solve(self._factors, np.pad(self._gamma2 * targets, ((0, 1), (0, 0))))
        return Expansion(solution[:-1], solution[-1])
