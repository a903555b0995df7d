"""Choosing the bandwidth and the number of clusters, by how cleanly trial clusters part."""

from collections.abc import Callable
from itertools import chain

import numpy as np
from scipy.stats import entropy

from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.kernels import Kernel
from semikernel.spectral.clusterer import assign, make_codebook
from semikernel.spectral.primal import Primal
from semikernel.spectral.survey import Survey
from semikernel.spectral.system import Expansion

MAX_CLUSTERS = 15
#: What equal cluster sizes are worth, against a cut of 1.
_BALANCE_GAIN = 0.25
#: When counts compete: the worth of a nat of cluster entropy, and of a full eigenvalue gap.
_DETAIL_GAIN, _GAP_GAIN = 0.08, 0.1


def choose_count(survey: Survey, at_least: int = 2) -> int:
    """The number of clusters that, at some bandwidth, tell the most while cutting the least."""
    # Neighbors mean nothing in clusters of a few rows.
    most = max(min(MAX_CLUSTERS, len(survey.sample.codes) // 10), at_least)

    def costs(kernel: Kernel) -> list[tuple[float, int]]:
        system = survey.system(kernel)
        values, directions = system.directions(most)
        values, scores = np.pad(values, (0, most)), survey.scores(system, directions)
        found = []
        for count in range(at_least, most + 1):
            cut, detail = _judge(survey, scores[:, : count - 1], count)
            gap = (values[count - 2] - values[count - 1]) / (1.001 - values[count - 1])
            found.append((cut**0.5 - _DETAIL_GAIN * detail - _GAP_GAIN * gap, count))
        return found

    return min(chain.from_iterable(thread_map(costs, survey.kernels)))[1]


def choose_kernel(survey: Survey, count: int, embed: Callable[[Primal], Expansion]) -> Kernel:
    """The kernel whose scores, by `embed`, give the best clusters."""
    if not survey.has_bandwidths:
        return survey.kernel

    def cost(kernel: Kernel) -> float:
        system = survey.system(kernel)
        return partition_cost(survey, survey.scores(system, embed(system)), count)

    return survey.kernels[np.argmin(list(thread_map(cost, survey.kernels)))]


def partition_cost(survey: Survey, scores: Array, count: int) -> float:
    """Low where clusters keep neighbors together, and are not just a few outliers."""
    cut, detail = _judge(survey, scores, count)
    return float(cut - _BALANCE_GAIN * detail / np.log(max(count, 2)))


def _judge(survey: Survey, scores: Array, count: int) -> tuple[float, float]:
    """The cut and the entropy of the k-means clusters of these scores."""
    codebook = make_codebook(scores, count, "kmeans", survey.seed, n_starts=1)
    clusters = assign(codebook, "kmeans", scores)
    return survey.cut(clusters), entropy(np.bincount(clusters))
