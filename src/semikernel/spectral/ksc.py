"""Kernel spectral clustering."""

from typing import Any, Self

import numpy as np

from semikernel.core.types import Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.spectral.cluster_tuning import choose_count, choose_kernel
from semikernel.spectral.clusterer import Assignment, SpectralClusterer, make_codebook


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
            system = self._system(kernel, X, pool)
            self.eigenvalues_, expansion = system.directions(n_directions)
            self._keep(system, expansion)
            scores = self._decision.read(pool.rows)
            codebook = make_codebook(scores, count, self.assignment, self.random_state)
        self._set_codebook(codebook, X, count)
        return self
