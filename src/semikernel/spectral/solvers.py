"""The exact and the approximate solver of KSC and MSS-KSC, and the scores of a solution.

The dual solver works on the whole kernel matrix. The primal one works on a finite feature map, with
m×m systems however many rows there are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, lu_factor, lu_solve

from semikernel.core.blocks import map_blocks
from semikernel.core.devices import namespace, to_device, to_host
from semikernel.core.labels import UNLABELED, sign_codes
from semikernel.core.linalg import above_rounding, leading_eigenpairs
from semikernel.core.rows import n_rows, take
from semikernel.core.types import Array, Rows
from semikernel.features import Nystrom, Reduced
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel
from semikernel.spectral.sums import (
    GraphSums,
    LabelSums,
    block_size,
    graph_precision,
    graph_sums,
    label_precision,
    label_sums,
    positive,
)

#: Rounding may lift an eigenvalue of ΦᵀVΦ this high; the largest γ₁ still leaves it regular.
_CEILING = 1.0002

#: A float32 score is off by less than this times the norms of the basis row and the weights.
_SINGLE_ERROR = 1e-5
#: With a larger error in the scores, most rows would be close calls.
_MAX_SINGLE_ERROR = 0.05


class Expansion(NamedTuple):
    """The scores basis(x)·weights + bias."""

    weights: Array
    bias: Array


class SpectralSolver:
    """The graph of a kernel on the training rows, ready for any γ₁ and γ₂."""

    features: FeatureMap

    def directions(self, count: int) -> tuple[Array, Expansion]:
        """The leading eigenvalues of KSC, and its scores, with weight vectors of length 1."""
        raise NotImplementedError

    def fit(
        self, X: Rows, codes: Array, n_classes: int, gamma1: float, gamma2: float, intercept: bool
    ) -> Expansion:
        """The scores of MSS-KSC, one column a class, given the class codes of the training rows."""
        raise NotImplementedError

    def leverage(self, rows: Rows, positions: Array) -> Array:
        """How much the last solution's score at these labeled rows follows their own code.

        `positions` are their places among the training rows.
        """
        raise NotImplementedError


class DualSolver(SpectralSolver):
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

    def leverage(self, rows: Rows, positions: Array) -> Array:
        alphas, bias = self._respond_to(np.arange(len(self._gram))[:, None] == positions)
        return np.einsum("ij,ji->i", self._gram[positions], alphas) + bias

    def _respond_to(self, targets: Array) -> Expansion:
        solution = lu_solve(self._factors, np.pad(self._gamma2 * targets, ((0, 1), (0, 0))))
        return Expansion(solution[:-1], solution[-1])


class PrimalSolver(SpectralSolver):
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
    def from_rows(cls, features: FeatureMap, X: Rows, device: Any = None) -> "PrimalSolver":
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

    def leverage(self, rows: Rows, positions: Array) -> Array:
        features = self.features.whiten(self.features.basis(rows))
        columns = np.vstack([features.T, np.ones(len(positions))])[: len(self._factors[1])]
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


@dataclass(frozen=True)
class DecisionFunction:
    """e(x) = basis(x)·weights + bias. This, and not the estimator, travels to Dask workers."""

    features: FeatureMap
    weights: Array
    bias: Array
    device: Any = None

    def over_blocks(self, function: Callable[..., Array], X: Rows, *aligned: Any) -> Array:
        return map_blocks(function, X, *aligned, **block_size(self.features, X, self.device))

    def read(self, X: Rows, function: Callable[[Array], Array] = np.asarray) -> Array:
        """`function` of the scores, for any number of rows."""
        return self.over_blocks(lambda rows: function(self.scores(rows)), X)

    def scores(self, rows: Rows) -> Array:
        basis = self.features.basis(rows, np.float64, self.device)
        return to_host(basis @ to_device(self.weights, self.device)) + self.bias

    def best(self, rows: Rows) -> Array:
        """The argmax of `scores`, at twice the speed: in float32, except for close calls."""
        error = _SINGLE_ERROR * np.linalg.norm(self.weights, axis=0).max()
        if error > _MAX_SINGLE_ERROR:
            return self.scores(rows).argmax(axis=1)
        basis = self.features.basis(rows, np.float32, self.device)
        # Leads over the first column decide as well, and with two classes they are one vector.
        leads = to_device(
            (self.weights[:, 1:] - self.weights[:, :1]).astype(np.float32), self.device
        )
        scores = np.repeat(self.bias[:, None], len(basis), axis=1)
        scores[1:] += to_host(basis @ leads).T
        margins = error * np.sqrt(to_host(namespace(basis).vecdot(basis, basis))) + 1e-30
        contenders = scores >= scores.max(axis=0) - margins
        best = contenders.argmax(axis=0)
        if len(close := np.flatnonzero(contenders.sum(axis=0) != 1)):
            best[close] = self.scores(take(rows, close)).argmax(axis=1)
        return best
