"""Choosing the bandwidth and the number of clusters of KSC."""

import numpy as np

from semikernel.core.threads import thread_map
from semikernel.kernels import Kernel
from semikernel.spectral.clusterer import assign, make_codebook
from semikernel.spectral.primal import Primal
from semikernel.spectral.survey import Survey

MAX_CLUSTERS = 15


def tune_clusters(survey: Survey, n_clusters: int | None) -> tuple[Kernel, int]:
    if not survey.has_bandwidths and n_clusters is not None:
        return survey.kernel, n_clusters

    def best(kernel: Kernel) -> tuple[float, Kernel, int]:
        system = Primal.from_rows(survey.features(kernel), survey.sample.rows)
        values, (weights, bias) = system.directions(max(n_clusters or 0, MAX_CLUSTERS))
        count = n_clusters or 2 + int(np.argmax(-np.diff(values, append=values[-1])))
        scores = (system.features.basis(survey.sample.rows) @ weights + bias)[
            :, : max(count - 1, 1)
        ]
        groups = assign(make_codebook(scores, count, "kmeans", survey.seed, 1), "kmeans", scores)
        return survey.cut(groups), kernel, count

    return min(thread_map(best, survey.kernels()), key=lambda trial: trial[0])[1:]
