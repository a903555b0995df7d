"""KSC and MSS-KSC on a finite feature map: m×m systems, however many rows there are."""

from typing import Any

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from semikernel.core.labels import UNLABELED
from semikernel.core.linalg import above_rounding, leading_eigenpairs
from semikernel.core.rows import n_rows
from semikernel.core.types import Array, Rows
from semikernel.features import Nystrom
from semikernel.features.base import FeatureMap
from semikernel.spectral.precision import graph_precision, label_precision
from semikernel.spectral.sums import GraphSums, LabelSums, graph_sums, label_sums
from semikernel.spectral.system import Expansion, System


class Primal(System):
    """The systems in the coordinates Ψ = basis·rotation, where ΨᵀVΨ is diagonal.

    `graph` may cover only the leading basis functions; the others then count as unrelated to it.
    Without one, the model is the LS-SVM.

    Attributes
    ----------
    eigenvalues : ndarray of shape (m,)
        The diagonal of ΨᵀVΨ, descending.
    rotation : ndarray of shape (m, m)
    """

    def __init__(self, features: FeatureMap, graph: GraphSums | None, device: Any = None) -> None:
        self.features, self.device = features, device
        rank, whitening = features.rank_, features.whitening_
        self.rotation = np.eye(rank) if whitening is None else whitening.copy()
        self.eigenvalues, self._total, self._weight = np.zeros(rank), np.zeros(rank), 0.0
        if graph is None:
            return
        covered = len(graph.gram)
        leading = _leading(features, covered)
        values, vectors = leading_eigenpairs(leading.whiten(leading.whiten(graph.gram).T))
        self.rotation[:covered, :covered] = leading.fold(vectors)
        # A non-negative kernel has none above 1, and with one some γ₁ < 1 would be singular.
        # Its approximation has negative entries, so that bound must be restored.
        self.eigenvalues[:covered] = values.clip(0, 1)
        self._total[:covered] = leading.whiten(graph.total) @ vectors / np.sqrt(values.clip(1))
        self._weight = float(graph.weight)

    @classmethod
    def from_rows(cls, features: FeatureMap, X: Rows, device: Any = None) -> "Primal":
        dtype, covered = graph_precision(features, n_rows(X))
        return cls(features, graph_sums(_leading(features, covered), X, dtype, device), device)

    def directions(self, count: int) -> tuple[Array, Expansion]:
        rank = min(len(self.eigenvalues), 2 * count + 200)  # the rest hardly touch the leading
        total = self._total[:rank]
        centered = np.diag(self.eigenvalues[:rank]) - np.outer(total, total / self._weight)
        values, vectors = leading_eigenpairs(centered, count)
        return values, Expansion(self.rotation[:, :rank] @ vectors, -total @ vectors / self._weight)

    def fit(
        self, X: Rows, codes: Array, n_classes: int, gamma1: float, gamma2: float, intercept: bool
    ) -> Expansion:
        dtype = label_precision(self.features, int((codes != UNLABELED).sum()), gamma2)
        self.set_label_sums(label_sums(self.features, X, codes, n_classes, dtype, self.device))
        return self.solve(gamma1, gamma2, intercept)

    def set_label_sums(self, sums: LabelSums) -> None:
        rotation = self.rotation
        self._label_gram = _bordered(
            rotation.T @ above_rounding(sums.gram) @ rotation, sums.total @ rotation, sums.weight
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


def _leading(features: FeatureMap, rank: int) -> FeatureMap:
    return features.leading(rank) if isinstance(features, Nystrom) else features


def _bordered(matrix: Array, border: Array, corner: float | Array) -> Array:
    return np.block([[matrix, border[:, None]], [border, corner]])
