"""Clustering that a few labels guide."""

from itertools import product
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from semikernel.core.labels import one_hot
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.spectral.base import SemiSupervisedSpectralModel
from semikernel.spectral.ksc import (
    Assignment,
    SpectralClusterer,
    assign,
    choose_count,
    choose_kernel,
    make_codebook,
    partition_cost,
)
from semikernel.spectral.solvers import Expansion, PrimalSolver, SpectralSolver
from semikernel.spectral.sums import label_sums
from semikernel.spectral.tuning import TuningPool, TuningSet

#: The values to try. The first of each serves while the bandwidth is chosen.
_GAMMA1S, _GAMMA2S = (0.9, 0.5, 0.99), (10.0, 1.0, 100.0)
#: The spread of a class's scores, against that of a KSC direction.
_CLASS_EMPHASIS = 2


class MSSKSCClustering(
    SpectralClusterer, SemiSupervisedSpectralModel, tag="spectral.MSSKSCClustering"
):
    """Clusters that respect a few labels, and may be more than the labeled classes.

    A row's scores are those of `MSSKSC`, which part the labeled classes, followed by those of
    `KSC`, which part the rest. Cluster i is the one that holds the labeled rows of `classes_[i]`.

    Parameters
    ----------
    n_clusters
        None chooses it: from the number of classes up to 15.
    assignment
        As in `KSC`.
    kernel, gamma1, gamma2, approximation, rank, landmarks, device, unlabeled
        As in `MSSKSC`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
    n_clusters_ : int
    classes_ : ndarray of shape (Q,)
    codebook_ : ndarray of shape (k, Q + k − 1)
    kernel_, gamma1_, gamma2_, approximation_, basis_, weights_, bias_
        As in `MSSKSC`.

    Examples
    --------
    >>> X = [[0.0], [0.1], [5.0], [5.1], [9.0], [9.1]]
    >>> MSSKSCClustering(3).fit(X, ["b", None, None, None, "a", None]).labels_.tolist()
    [1, 1, 2, 2, 0, 0]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        kernel: Kernel | None = None,
        *,
        gamma1: float | None = None,
        gamma2: float | None = None,
        assignment: Assignment = "kmeans",
        approximation: Approximation = "auto",
        rank: int = 500,
        landmarks: str | Rows = "uniform",
        device: Any = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.gamma1 = gamma1
        self.gamma2 = gamma2
        self.assignment = assignment
        self.approximation = approximation
        self.rank = rank
        self.landmarks = landmarks
        self.device = device
        self.unlabeled = unlabeled
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any) -> Self:
        """Cluster the rows of X, guided by those labels that `y` has."""
        self._check_clustering()
        X, codes = self._start_with_labels(X, y, needs_degrees=True)
        n_classes = len(self.classes_)
        tuning, pool = self._tuning_set(X, codes, n_classes)
        with self._threads(pool):
            count = self.n_clusters or choose_count(tuning, at_least=n_classes)
            kernel, self.gamma1_, self.gamma2_ = self._tune(tuning, count)
            solver = self._solver(kernel, X, pool)
            guided = solver.fit(X, codes, n_classes, self.gamma1_, self.gamma2_, intercept=False)
            self._keep(solver, _join(tuning, solver, guided, count))
            scores = self._decision.read(pool.rows)
            codebook = make_codebook(scores, count, self.assignment, self.random_state)
        self._set_codebook(self._classes_first(codebook, scores, pool), X, count)
        return self

    def fit_predict(self, X: Rows, y: Any) -> Array:
        """`fit`, then `labels_`."""
        return self.fit(X, y).labels_

    def _tune(self, tuning: TuningSet, count: int) -> tuple[Kernel, float, float]:
        """First the bandwidth, then γ₁ and γ₂ on that kernel's sums."""
        gamma1s = _GAMMA1S if self.gamma1 is None else (self.gamma1,)
        gamma2s = _GAMMA2S if self.gamma2 is None else (self.gamma2,)
        pairs, (rows, codes, *_) = list(product(gamma1s, gamma2s)), tuning.sample

        def take_labels(solver: PrimalSolver) -> PrimalSolver:
            solver.set_label_sums(label_sums(solver.features, rows, codes, tuning.n_classes))
            return solver

        def embed(solver: PrimalSolver, pair: tuple[float, float]) -> Expansion:
            return _join(tuning, solver, solver.solve(*pair, intercept=False), count)

        kernel = choose_kernel(tuning, count, lambda solver: embed(take_labels(solver), pairs[0]))
        if len(pairs) == 1:
            return kernel, *pairs[0]
        solver = take_labels(tuning.solver(kernel))
        costs = [
            partition_cost(tuning, tuning.scores(solver, embed(solver, p)), count) for p in pairs
        ]
        return kernel, *pairs[np.argmin(costs)]

    def _classes_first(self, codebook: Array, scores: Array, pool: TuningPool) -> Array:
        """Reorder the clusters so that the i-th holds as many labels of class i as can be."""
        clusters = assign(codebook, self.assignment, scores[pool.labeled])
        labels = one_hot(pool.codes[pool.labeled], len(self.classes_))
        _, matched = linear_sum_assignment(labels.T @ one_hot(clusters, len(codebook)), True)
        return codebook[np.r_[matched, np.setdiff1d(np.arange(len(codebook)), matched)]]


def _join(tuning: TuningSet, solver: SpectralSolver, guided: Expansion, count: int) -> Expansion:
    """The class scores beside KSC's, each group scaled by its spread on the tuning set."""
    free = solver.directions(max(count - 1, 1))[1]
    joined = Expansion(np.hstack([guided.weights, free.weights]), np.r_[guided.bias, free.bias])
    variances = np.square(tuning.scores(solver, joined)).mean(axis=0)
    is_guided = np.arange(len(variances)) < len(guided.bias)
    spreads = np.where(is_guided, variances[is_guided].mean(), variances[~is_guided].mean()) ** 0.5
    scales = np.where(is_guided, _CLASS_EMPHASIS, 1) / np.where(spreads > 0, spreads, 1)
    return Expansion(joined.weights * scales, joined.bias * scales)
