"""Clustering that a few labels guide."""

from typing import Any, Self

import numpy as np

from semikernel.core.types import Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.spectral.cluster_tuning import tune_clusters
from semikernel.spectral.clusterer import Assignment, SpectralClusterer, make_codebook
from semikernel.spectral.semisupervised import SemiSupervised
from semikernel.spectral.system import Expansion
from semikernel.spectral.tuning import tune


class MSSKSCClustering(SpectralClusterer, SemiSupervised):
    """Clusters from the scores of MSS-KSC together with those of KSC."""

    def __init__(
        self,
        n_clusters: int | None = None,
        kernel: Kernel | None = None,
        *,
        gamma1: float | None = None,
        gamma2: float | None = None,
        assignment: Assignment = "kmeans",
        approximation: Approximation = "auto",
        rank: int = 1000,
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
        survey, pool = self._survey(X, codes, len(self.classes_))
        survey.kernel, count = tune_clusters(survey, self.n_clusters)
        count = self.n_clusters or max(count, len(self.classes_))
        kernel, self.gamma1_, self.gamma2_ = tune(survey, self.gamma1, self.gamma2)
        system = self._system(kernel, X, pool)
        parts = (
            system.fit(X, codes, len(self.classes_), self.gamma1_, self.gamma2_, False),
            system.directions(count)[1],
        )
        basis = system.features.basis(survey.sample.rows)
        scales = [np.linalg.norm(basis @ w + b) for w, b in parts]
        weights = np.hstack([w / s for (w, _), s in zip(parts, scales, strict=True)])
        bias = np.hstack([b / s for (_, b), s in zip(parts, scales, strict=True)])
        self._keep(system, Expansion(weights, bias))
        scores = self._scorer.read(pool.rows)
        codebook = make_codebook(scores, count, self.assignment, self.random_state)
        self._set_codebook(codebook, X, count)
        return self

    def fit_predict(self, X: Rows, y: Any) -> Any:
        """`fit`, then `labels_`."""
        return self.fit(X, y).labels_
