"""Ridge regression for many ridges at the price of one eigendecomposition.

With the system's matrix M = V·diag(λ)·Vᵀ, the solution of (M + r·I)·A = B is V·diag(1/(λ + r))·VᵀB
for any ridge r. Methods take an array of R ridges and stack their answers along a first axis.
"""

import numpy as np

from semikernel.core.linalg import leading_eigenpairs, squared_norms
from semikernel.core.types import Array


class RidgePath:
    """Minimize ‖Φw − Y‖² + r·‖w‖², given `matrix` = ΦᵀΦ of shape (m, m) and `right` = ΦᵀY.

    Attributes
    ----------
    values : ndarray of shape (m,)
        The eigenvalues λ, descending.
    vectors : ndarray of shape (m, m)
    projected : ndarray of shape (m, Q)
        The right-hand side along each eigenvector.
    """

    def __init__(self, matrix: Array, right: Array) -> None:
        values, self.vectors = leading_eigenpairs(matrix)
        self.values = values.clip(0)
        self.projected = self.vectors.T @ right

    def truncate(self, rank: int) -> None:
        """Keep at most `rank` directions, and none whose eigenvalue is only rounding."""
        rank = min(rank, int(np.count_nonzero(self.values > 1e-12 * self.values[0])))
        self.values, self.vectors = self.values[:rank], self.vectors[:, :rank]
        self.projected = self.projected[:rank]

    def coefficients(self, ridges: Array, shares: Array | None = None) -> Array:
        """The solutions, of shape (R, m, Q); or their mean (m, Q), weighted by `shares`."""
        inverses = self._inverses(ridges) if shares is None else shares @ self._inverses(ridges)
        return self.vectors @ (inverses[..., None] * self.projected)

    def held_out_at(
        self, ridges: Array, features: Array, targets: Array, bias_leverage: float = 0
    ) -> Array:
        """Scores (R, n, Q) of some of the fitted rows, each had its own target been left out.

        If Φ and Y were centered on N rows, `bias_leverage` is 1/N.
        """
        inverses, rotated = self._inverses(ridges), features @ self.vectors
        scores = np.stack([rotated @ (inverse[:, None] * self.projected) for inverse in inverses])
        leverage = inverses @ np.square(rotated, out=rotated).T + bias_leverage
        return leave_one_out(scores, targets, leverage)

    def _inverses(self, ridges: Array) -> Array:
        return 1 / (self.values + ridges[:, None])


class KernelRidgePath(RidgePath):
    """The dual form (K + r·I)·α = Y, for a Gram matrix (n, n) and targets (n, Q).

    It is also Gaussian-process regression with noise variance r. A mean over the ridges costs
    one matrix product, however many they are.
    """

    def __init__(self, gram: Array, targets: Array) -> None:
        super().__init__(gram, targets)
        self.targets = targets

    def held_out(self, ridges: Array, shares: Array | None = None) -> Array:
        """Leave-one-out scores, of shape (R, n, Q); or their mean (n, Q), weighted by `shares`."""
        inverses = self._inverses(ridges)
        diagonals = inverses @ np.square(self.vectors).T  # of (K + r·I)⁻¹
        if shares is None:
            return self.targets - self.coefficients(ridges) / diagonals[..., None]
        gains = (shares[:, None] / diagonals).T @ inverses
        return self.targets - (self.vectors * gains) @ self.projected

    def log_evidence(self, ridges: Array) -> Array:
        """The log marginal likelihood per output, up to a constant, at the best amplitude."""
        inverses = self._inverses(ridges)
        misfit = inverses @ squared_norms(self.projected) + np.finfo(inverses.dtype).tiny
        return (np.log(inverses).sum(axis=1) - len(self.targets) * np.log(misfit)) / 2


def leave_one_out(scores: Array, targets: Array, leverage: Array) -> Array:
    """Each row's scores had its target been left out, for any fit that is linear in the targets."""
    return targets - (targets - scores) / np.maximum(1 - leverage, 1e-12)[..., None]
