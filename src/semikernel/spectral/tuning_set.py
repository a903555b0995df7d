"""Small trial problems, on which bandwidths are compared."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.base import clone

from semikernel.core.rows import draw_seed, n_rows, sample_indices, take
from semikernel.core.types import Array, Seed
from semikernel.features import Nystrom
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel
from semikernel.kernels.exponential import Exponential
from semikernel.spectral.decision import DecisionFunction
from semikernel.spectral.pool import TuningPool, draw_pool
from semikernel.spectral.primal import Primal
from semikernel.spectral.system import Expansion, System

#: Trials for an exact model are exact too, on this many rows plus some labeled ones.
EXACT_ROWS = 500
N_BANDWIDTHS = 8
N_NEIGHBORS = 10
#: The widest kernel tried has this multiple of the default γ. The narrowest has decayed to
#: exp(−NARROWEST_DECAY) at a typical row's farthest neighbor.
WIDEST_FACTOR, NARROWEST_DECAY = 1 / 8, 6
#: Rows whose neighbors are looked up.
PROBE_ROWS = 1000


def is_formula(kernel: Kernel) -> bool:
    """Whether the kernel is exp(−γ·distance) on numbers, and so learns no more than γ."""
    return isinstance(kernel, Exponential)


class TuningSet:
    """A sample of the pool, the kernels to try on it, and its neighbor pairs to judge them by.

    `approximate` makes the feature map of a kernel; with None, trials are exact.
    """

    def __init__(
        self,
        kernel: Kernel,
        pool: TuningPool,
        n_classes: int,
        approximate: Callable[[Kernel], FeatureMap] | None,
        rank: int,
        random_state: Seed,
    ) -> None:
        self.kernel, self.n_classes, self.seed = kernel, n_classes, draw_seed(random_state)
        self._pool, self.n_labeled = pool, pool.n_labeled
        self._size = EXACT_ROWS if approximate is None else max(3 * rank, 2 * EXACT_ROWS)
        self.features = approximate or self._exact_features

    @cached_property
    def sample(self) -> TuningPool:
        rows, codes = self._pool.rows, self._pool.codes if self.n_classes else None
        return draw_pool(rows, codes, self.n_classes, self._size, 2 * self._size // 3, self.seed)

    @property
    def has_bandwidths(self) -> bool:
        return is_formula(self.kernel) and self.kernel.get_params()["gamma"] is None

    @cached_property
    def kernels(self) -> list[Kernel]:
        """From wider than the data to where a row hardly feels its tenth neighbor."""
        if not self.has_bandwidths:
            return [self.kernel]
        decays = -np.log(self._neighborhoods[2].min(axis=1).clip(1e-300))
        decays = decays[decays > 1e-9]  # repeated rows tell nothing about the scale
        narrowest = max(NARROWEST_DECAY / np.median(decays), 2) if len(decays) else 8
        factors = np.geomspace(WIDEST_FACTOR, narrowest, N_BANDWIDTHS)
        gammas = self.kernel.gamma_ * factors
        return [clone(self.kernel).set_params(gamma=float(g)).fit(self.sample.rows) for g in gammas]

    def system(self, kernel: Kernel) -> Primal:
        return Primal.from_rows(self.features(kernel), self.sample.rows)

    def scores(self, system: System, expansion: Expansion) -> Array:
        return DecisionFunction(system.features, *expansion).read(self.sample.rows)

    def cut(self, groups: Array) -> float:
        """How often neighbors get different groups, against how often any two rows do."""
        rows, neighbors, _ = self._neighborhoods
        chance = 1 - np.square(np.bincount(groups) / len(groups)).sum()
        apart = np.mean(groups[rows, None] != groups[neighbors])
        return float((apart + 1 / len(rows)) / (chance + 1 / len(rows)))

    @cached_property
    def _neighborhoods(self) -> tuple[Array, Array, Array]:
        """Some rows, their nearest other rows by the kernel, and the kernel values."""
        embedded = self.kernel.embed(self.sample.rows)
        rows = sample_indices(n_rows(embedded), PROBE_ROWS, self.seed)
        values = self.kernel.gram(take(embedded, rows), embedded)
        closeness = self.kernel.block_diag(embedded) / -2 + values
        closeness[np.arange(len(rows)), rows] = -np.inf
        count = max(min(N_NEIGHBORS, values.shape[1] // 10), 1)
        neighbors = np.argpartition(closeness, -count)[:, -count:]
        return rows, neighbors, np.take_along_axis(values, neighbors, axis=1)

    def _exact_features(self, kernel: Kernel) -> FeatureMap:
        return Nystrom(rank=len(self.sample.codes)).approximate(kernel, self.sample.rows)
