"""KSC and MSS-KSC on a finite feature map: m×m systems, however many rows there are."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack, lu_factor, lu_solve

from semikernel.core.labels import UNLABELED
from semikernel.core.linalg import above_rounding, leading_eigenpairs
from semikernel.core.rows import n_rows
from semikernel.core.types import Array, Rows
from semikernel.features import Nystrom
from semikernel.features.base import FeatureMap
from semikernel.spectral.precision import graph_precision, label_precision
from semikernel.spectral.sums import GraphSums, LabelSums, graph_sums, label_sums
from semikernel.spectral.system import Expansion, System

#: Rounding may lift an eigenvalue of ΦᵀVΦ this high; the largest γ₁ still leaves it regular.
_CEILING = 1.0002


class Primal(System):
    """The systems on whitened sums, each bordered by a row and a column for the bias.

    `graph` may cover only the leading basis functions; the others then count as unrelated to it.
    Without one, the model is the LS-SVM.
    """

    def __init__(self, features: FeatureMap, graph: GraphSums | None, device: Any = None) -> None:
        self.features, self.device = features, device
        self._graph = np.zeros((features.rank_ + 1,) * 2)
        if graph is None:
            return
        kept = np.r_[: len(graph.gram), -1]
        self._graph[np.ix_(kept, kept)] = _whitened(_leading(features, len(graph.gram)), *graph)
        # A non-negative kernel has no eigenvalue above 1, and with one some γ₁ < 1 is singular.
        # Its approximation has negative entries, so that bound may have to be restored.
        if lapack.dpotrf(_CEILING * np.eye(features.rank_) - self._graph[:-1, :-1])[1]:
            values, vectors = self._eigenpairs
            excess = vectors[:, values > 1]
            shrinkage = 1 - values[values > 1] ** -0.5
            for side in (self._graph, self._graph.T):
                side[:-1] -= (excess * shrinkage) @ (excess.T @ side[:-1])

    @classmethod
    def from_rows(cls, features: FeatureMap, X: Rows, device: Any = None) -> "Primal":
        dtype, covered = graph_precision(features, n_rows(X))
        return cls(features, graph_sums(_leading(features, covered), X, dtype, device), device)

    def spectrum(self) -> tuple[Array, Array]:
        """λ and R, such that Ψ = basis·R are features with ΨᵀVΨ = diag(λ)."""
        values, vectors = self._eigenpairs
        return values.clip(0, 1), self.features.fold(vectors)

    def directions(self, count: int) -> tuple[Array, Expansion]:
        total = self._graph[-1, :-1]
        mean = total / self._graph[-1, -1]
        values, vectors = leading_eigenpairs(self._graph[:-1, :-1] - np.outer(total, mean), count)
        return values, Expansion(self.features.fold(vectors), -mean @ vectors)

    def fit(
        self, X: Rows, codes: Array, n_classes: int, gamma1: float, gamma2: float, intercept: bool
    ) -> Expansion:
        dtype = label_precision(self.features, int((codes != UNLABELED).sum()), gamma2)
        self.set_label_sums(label_sums(self.features, X, codes, n_classes, dtype, self.device))
        return self.solve(gamma1, gamma2, intercept)

    def set_label_sums(self, sums: LabelSums) -> None:
        self._labels = _whitened(self.features, above_rounding(sums.gram), sums.total, sums.weight)
        self._cross = np.vstack([self.features.whiten(sums.cross.T).T, sums.balance])

    def solve(self, gamma1: float, gamma2: float, intercept: bool) -> Expansion:
        rank = self.features.rank_
        matrix = self._labels - gamma1 / gamma2 * self._graph
        matrix[np.diag_indices(rank)] += 1 / gamma2
        kept = slice(rank + intercept)
        self._factors = lu_factor(matrix[kept, kept])
        solution = np.zeros_like(self._cross)
        solution[kept] = lu_solve(self._factors, self._cross[kept])
        return Expansion(self.features.fold(solution[:rank]), solution[rank])

    def leverage(self, rows: Rows, numbers: Array) -> Array:
        features = self.features.whiten(self.features.basis(rows))
        columns = np.vstack([features.T, np.ones(len(numbers))])[: len(self._factors[1])]
        return np.sum(columns * lu_solve(self._factors, columns), axis=0)

    @cached_property
    def _eigenpairs(self) -> tuple[Array, Array]:
        return leading_eigenpairs(self._graph[:-1, :-1])


def _leading(features: FeatureMap, rank: int) -> FeatureMap:
    return features.leading(rank) if isinstance(features, Nystrom) else features


def _whitened(features: FeatureMap, gram: Array, total: Array, weight: Array) -> Array:
    """The weighted Gram matrix of [Φ, 1], from the sums over the basis."""
    border = features.whiten(total)
    return np.block([[features.whiten(features.whiten(gram).T), border[:, None]], [border, weight]])
