"""KSC and MSS-KSC on a finite feature map: m×m systems, however many rows there are."""

from typing import Any

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows
from semikernel.features import Nystrom, Reduced
from semikernel.features.base import FeatureMap
from semikernel.spectral.sums import GraphSums, LabelSums, graph_sums, label_sums
from semikernel.spectral.system import Expansion, System

#: The rounding error allowed in the whitened ΦᵀVΦ, whose eigenvalues lie between 0 and 1.
_ROUNDING_BUDGET = 0.01


class Primal(System):
    """The systems in the coordinates Ψ = basis·rotation, where ΨᵀVΨ is diagonal.

    `graph` may cover only the leading basis functions; the others then count as unrelated to it.

    Attributes
    ----------
    eigenvalues : ndarray of shape (m,)
        The diagonal of ΨᵀVΨ, descending.
    rotation : ndarray of shape (m, m)
    """

    def __init__(self, features: FeatureMap, graph: GraphSums, device: Any = None) -> None:
        self.features, self.device = features, device
        covered = len(graph.gram)
        leading = _leading(features, covered)
        values, vectors = leading_eigenpairs(leading.whiten(leading.whiten(graph.gram).T))
        whitening = features.whitening_
        self.rotation = np.eye(features.rank_) if whitening is None else whitening.copy()
        self.rotation[:covered, :covered] = leading.fold(vectors)
        # A non-negative kernel has none above 1, and with one some γ₁ < 1 would be singular.
        # Its approximation has negative entries, so that bound must be restored.
        padding = (0, features.rank_ - covered)
        self.eigenvalues = np.pad(values.clip(0, 1), padding)
        shrinkage = np.maximum(values, 1) ** -0.5
        self._total = np.pad(shrinkage * (leading.whiten(graph.total) @ vectors), padding)
        self._weight = float(graph.weight)

    @classmethod
    def from_rows(cls, features: FeatureMap, X: Rows, device: Any = None) -> "Primal":
        """Sum in float32, over as many leading features as that leaves enough digits."""
        leading = _leading(features, single_precision_rank(features))
        return cls(features, graph_sums(leading, X, np.float32, device), device)

    def directions(self, count: int) -> tuple[Array, Expansion]:
        rank = min(len(self.eigenvalues), 2 * count + 200)  # the rest hardly touch the leading
        total = self._total[:rank]
        centered = np.diag(self.eigenvalues[:rank]) - np.outer(total, total / self._weight)
        values, vectors = leading_eigenpairs(centered, count)
        return values, Expansion(self.rotation[:, :rank] @ vectors, -total @ vectors / self._weight)

    def set_labels(self, X: Rows, codes: Array, n_classes: int) -> None:
        is_safe = isinstance(self.features, Nystrom) and (
            single_precision_rank(self.features) == self.features.rank_
        )
        dtype = np.float32 if is_safe else np.float64
        self.set_label_sums(label_sums(self.features, X, codes, n_classes, dtype, self.device))

    def set_label_sums(self, sums: LabelSums) -> None:
        rotation = self.rotation
        self._label_gram = _bordered(
            rotation.T @ sums.gram @ rotation, sums.total @ rotation, sums.weight
        )
        self._cross = np.vstack([rotation.T @ sums.cross, sums.balance])

    def solve(self, gamma1: float, gamma2: float, intercept: bool) -> Expansion:
        rank = len(self.eigenvalues)
        prior = _bordered(
            np.diag(1 - gamma1 * self.eigenvalues), -gamma1 * self._total, -gamma1 * self._weight
        )
        kept = slice(rank + intercept)
        self._factors = lu_factor((prior / gamma2 + self._label_gram)[kept, kept])
        solution = np.zeros_like(self._cross)
        solution[kept] = lu_solve(self._factors, self._cross[kept])
        return Expansion(self.rotation @ solution[:rank], solution[rank])

    def leverage(self, rows: Rows, numbers: Array) -> Array:
        coordinates = self.features.basis(rows) @ self.rotation
        columns = np.vstack([coordinates.T, np.ones(len(numbers))])[: len(self._factors[1])]
        return np.sum(columns * lu_solve(self._factors, columns), axis=0)


def single_precision_rank(features: FeatureMap) -> int:
    """How many leading features float32 sums can serve.

    Each entry of a sum is off by about ε times the mean kernel value, and whitening multiplies
    that by the squared norm of W. Later features have less variance, and so larger columns of W.
    """
    if not isinstance(features, Reduced) or features.whitening_ is None:
        return features.rank_
    typical = features.kernel_.block(features.anchors_, take(features.anchors_, slice(50))).mean()
    errors = np.finfo(np.float32).eps * typical * np.square(features.whitening_).sum(0).cumsum()
    return max(int(np.searchsorted(errors, _ROUNDING_BUDGET)), 1)


def _leading(features: FeatureMap, rank: int) -> FeatureMap:
    return features.leading(rank) if isinstance(features, Nystrom) else features


def _bordered(matrix: Array, border: Array, corner: float | Array) -> Array:
    return np.block([[matrix, border[:, None]], [border, corner]])
