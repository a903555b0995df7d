"""Kernel spectral clustering: from scores to clusters, and the choice of their number.

The bandwidth and the number of clusters are chosen by how cleanly trial clusters part.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Literal, Self, TypeAlias, get_args

import numpy as np
from scipy.stats import entropy
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans
from sklearn.utils import check_scalar

from semikernel.core.errors import InputError
from semikernel.core.landmarks import nearest_center
from semikernel.core.linalg import unit_rows
from semikernel.core.rows import distinct_rows, draw_seed, sample_rows
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.spectral.base import SpectralModel
from semikernel.spectral.solvers import Expansion, PrimalSolver
from semikernel.spectral.tuning import TuningSet

Assignment: TypeAlias = Literal["kmeans", "sign"]

MAX_CLUSTERS = 15
#: What equal cluster sizes are worth, against a cut of 1.
_BALANCE_GAIN = 0.25
#: When counts compete: the worth of a nat of cluster entropy, and of a full eigenvalue gap.
_ENTROPY_GAIN, _GAP_GAIN = 0.08, 0.1


class SpectralClusterer(ClusterMixin, SpectralModel):
    """A model that gives a row the cluster whose entry in `codebook_` is nearest to its code."""

    _stored: ClassVar[tuple[str, ...]] = ("codebook_", "n_clusters_")

    n_clusters: int | None
    assignment: Assignment

    def predict(self, X: Rows) -> Array:
        """The cluster of each row."""
        return self._decision.read(
            self._new_rows(X), partial(assign, self.codebook_, self.assignment)
        )

    def project(self, X: Rows) -> Array:
        """The scores e(x), from which clusters are read."""
        return self._decision.read(self._new_rows(X))

    def _check_clustering(self) -> None:
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", (int, np.integer), min_val=1)
        if self.assignment not in get_args(Assignment):
            raise InputError(f"assignment must be 'kmeans' or 'sign'; got {self.assignment!r}.")

    def _set_codebook(self, codebook: Array, X: Rows, wanted: int) -> None:
        self.codebook_, self.n_clusters_ = codebook, len(codebook)
        if len(codebook) < wanted:
            warnings.warn(
                f"Only {len(codebook)} rows have distinct codes, so there are {len(codebook)} "
                f"clusters and not {wanted}.",
                stacklevel=3,
            )
        self.labels_ = self._decision.read(X, partial(assign, codebook, self.assignment))


def encode(scores: Array, assignment: Assignment) -> Array:
    """The sign pattern of each row's scores, or their direction."""
    return np.where(scores > 0, 1.0, -1.0) if assignment == "sign" else unit_rows(scores)


def assign(codebook: Array, assignment: Assignment, scores: Array) -> Array:
    return nearest_center(encode(scores, assignment), codebook)


def make_codebook(
    scores: Array, n_clusters: int, assignment: Assignment, random_state: Seed, n_starts: int = 5
) -> Array:
    """The most frequent sign patterns, or the k-means centers of the directions."""
    codes = encode(sample_rows(scores, max(3000, 50 * n_clusters)), assignment)
    first, inverse = distinct_rows(codes.round(6))
    if assignment == "sign" or len(first) <= n_clusters:
        return codes[first[np.argsort(-np.bincount(inverse), kind="stable")[:n_clusters]]]
    kmeans = KMeans(n_clusters, n_init=n_starts, random_state=draw_seed(random_state))
    return kmeans.fit(codes).cluster_centers_


class KSC(SpectralClusterer, tag="spectral.KSC"):
    """Clusters from the k − 1 leading solutions of VMΩα = λα, with a rule for new rows.

    Ω is the kernel matrix, V holds the inverse degrees, and M centers under the weights V. A row's
    scores are e(x) = Σαᵢk(xᵢ, x) + b. X may be anything that `MSSKSC` takes.

    Parameters
    ----------
    n_clusters
        None chooses it, from 2 to 15.
    assignment
        "kmeans" clusters the directions of the scores. "sign" takes their most frequent sign
        patterns, as in the paper, which is brittle where clusters overlap.
    kernel, approximation, rank, landmarks, device
        As in `MSSKSC`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
    n_clusters_ : int
    eigenvalues_ : ndarray of shape (k − 1,)
        Each that is near 1 stands for a clean cut.
    codebook_ : ndarray of shape (k, k − 1)
    kernel_, approximation_, basis_, weights_, bias_
        As in `MSSKSC`.

    Examples
    --------
    >>> model = KSC().fit([[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]])
    >>> model.n_clusters_
    2
    >>> bool(model.predict([[4.0]]) == model.labels_[-1])
    True
    """

    _stored = ("eigenvalues_",)

    def __init__(
        self,
        n_clusters: int | None = None,
        kernel: Kernel | None = None,
        *,
        assignment: Assignment = "kmeans",
        approximation: Approximation = "auto",
        rank: int = 500,
        landmarks: str | Rows = "uniform",
        device: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.assignment = assignment
        self.approximation = approximation
        self.rank = rank
        self.landmarks = landmarks
        self.device = device
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        self._check_clustering()
        X = self._start(X)
        tuning, pool = self._tuning_set(X)
        with self._threads(pool):
            count = self.n_clusters or choose_count(tuning)
            n_directions = max(count - 1, 1)
            kernel = choose_kernel(tuning, count, lambda trial: trial.directions(n_directions)[1])
            solver = self._solver(kernel, X, pool)
            self.eigenvalues_, expansion = solver.directions(n_directions)
            self._keep(solver, expansion)
            scores = self._decision.read(pool.rows)
            codebook = make_codebook(scores, count, self.assignment, self.random_state)
        self._set_codebook(codebook, X, count)
        return self


def choose_count(tuning: TuningSet, at_least: int = 2) -> int:
    """The number of clusters that, at some bandwidth, tell the most while cutting the least."""
    # Neighbors mean nothing in clusters of a few rows.
    most = max(min(MAX_CLUSTERS, len(tuning.sample.codes) // 10), at_least)

    def costs(kernel: Kernel) -> list[tuple[float, int]]:
        solver = tuning.solver(kernel)
        values, directions = solver.directions(most)
        values, scores = np.pad(values, (0, most)), tuning.scores(solver, directions)
        found = []
        for count in range(at_least, most + 1):
            cut, size_entropy = _cut_and_entropy(tuning, scores[:, : count - 1], count)
            gap = (values[count - 2] - values[count - 1]) / (1.001 - values[count - 1])
            found.append((cut**0.5 - _ENTROPY_GAIN * size_entropy - _GAP_GAIN * gap, count))
        return found

    return min(chain.from_iterable(thread_map(costs, tuning.kernels)))[1]


def choose_kernel(
    tuning: TuningSet, count: int, embed: Callable[[PrimalSolver], Expansion]
) -> Kernel:
    """The kernel whose scores, by `embed`, give the best clusters."""
    if not tuning.has_bandwidths:
        return tuning.kernel

    def cost(kernel: Kernel) -> float:
        solver = tuning.solver(kernel)
        return partition_cost(tuning, tuning.scores(solver, embed(solver)), count)

    return tuning.kernels[np.argmin(list(thread_map(cost, tuning.kernels)))]


def partition_cost(tuning: TuningSet, scores: Array, count: int) -> float:
    """Low where clusters keep neighbors together, and are not just a few outliers."""
    cut, size_entropy = _cut_and_entropy(tuning, scores, count)
    return float(cut - _BALANCE_GAIN * size_entropy / np.log(max(count, 2)))


def _cut_and_entropy(tuning: TuningSet, scores: Array, count: int) -> tuple[float, float]:
    """The cut and the entropy of the k-means clusters of these scores."""
    codebook = make_codebook(scores, count, "kmeans", tuning.seed, n_starts=1)
    clusters = assign(codebook, "kmeans", scores)
    return tuning.cut(clusters), entropy(np.bincount(clusters))
