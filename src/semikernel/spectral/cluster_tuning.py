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
from semikernel.spectral.system import Expansion
from semikernel.spectral.tuning_set import TuningSet

MAX_CLUSTERS = 15
#: What equal cluster sizes are worth, against a cut of 1.
_BALANCE_GAIN = 0.25
#: When counts compete: the worth of a nat of cluster entropy, and of a full eigenvalue gap.
_DETAIL_GAIN, _GAP_GAIN = 0.08, 0.1


def choose_count(tuning: TuningSet, at_least: int = 2) -> int:
    """The number of clusters that, at some bandwidth, tell the most while cutting the least."""
    # Neighbors mean nothing in clusters of a few rows.
    most = max(min(MAX_CLUSTERS, len(tuning.sample.codes) // 10), at_least)

    def costs(kernel: Kernel) -> list[tuple[float, int]]:
        system = tuning.system(kernel)
        values, directions = system.directions(most)
        values, scores = np.pad(values, (0, most)), tuning.scores(system, directions)
        found = []
        for count in range(at_least, most + 1):
            cut, detail = _judge(tuning, scores[:, : count - 1], count)
            gap = (values[count - 2] - values[count - 1]) / (1.001 - values[count - 1])
            found.append((cut**0.5 - _DETAIL_GAIN * detail - _GAP_GAIN * gap, count))
        return found

    return min(chain.from_iterable(thread_map(costs, tuning.kernels)))[1]


def choose_kernel(tuning: TuningSet, count: int, embed: Callable[[Primal], Expansion]) -> Kernel:
    """The kernel whose scores, by `embed`, give the best clusters."""
    if not tuning.has_bandwidths:
        return tuning.kernel

    def cost(kernel: Kernel) -> float:
        system = tuning.system(kernel)
        return partition_cost(tuning, tuning.scores(system, embed(system)), count)

    return tuning.kernels[np.argmin(list(thread_map(cost, tuning.kernels)))]


def partition_cost(tuning: TuningSet, scores: Array, count: int) -> float:
    """Low where clusters keep neighbors together, and are not just a few outliers."""
    cut, detail = _judge(tuning, scores, count)
    return float(cut - _BALANCE_GAIN * detail / np.log(max(count, 2)))


def _judge(tuning: TuningSet, scores: Array, count: int) -> tuple[float, float]:
    """The cut and the entropy of the k-means clusters of these scores."""
    codebook = make_codebook(scores, count, "kmeans", tuning.seed, n_starts=1)
    clusters = assign(codebook, "kmeans", scores)
    return tuning.cut(clusters), entropy(np.bincount(clusters))
