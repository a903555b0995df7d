"""Choosing hyperparameters on small trial problems.

A pool of rows is drawn once. A `TuningSet` is a sample of the pool, with the bandwidths to try on
it. `tune` chooses the bandwidth, γ₁ and γ₂ of MSS-KSC there, and the clusterers choose theirs.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr
from sklearn.base import clone

from semikernel.core.blocks import map_blocks
from semikernel.core.labels import UNLABELED, sign_codes
from semikernel.core.linalg import squared_norms
from semikernel.core.ridge import KernelRidgePath, RidgePath
from semikernel.core.rows import draw_seed, n_rows, sample_indices, take
from semikernel.core.sources import row_source
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows, Seed
from semikernel.features import Nystrom
from semikernel.features.base import FeatureMap
from semikernel.kernels import Kernel
from semikernel.kernels.exponential import Exponential
from semikernel.spectral.solvers import DecisionFunction, Expansion, PrimalSolver, SpectralSolver

#: A class keeps about this many labeled rows, however rare it is.
_PER_CLASS = 10
_GOLDEN_RATIO = (5**0.5 - 1) / 2

#: Trials for an exact model are exact too, on this many rows plus some labeled ones.
EXACT_ROWS = 500
N_BANDWIDTHS = 8
N_NEIGHBORS = 10
#: The widest kernel tried has this multiple of the default γ. The narrowest has decayed to
#: exp(−NARROWEST_DECAY) at a typical row's farthest neighbor.
WIDEST_FACTOR, NARROWEST_DECAY = 1 / 8, 6
#: Rows whose neighbors are looked up.
PROBE_ROWS = 1000

#: Most of the gain from unlabeled rows lies close to 1.
GAMMA1S: Sequence[float] = (0.5, 0.9, 0.99, 0.999)
#: γ₂ times the mean of ‖φ(x)‖².
STRENGTHS = np.logspace(0, 6, 7)
#: With more labels than this, they alone choose the bandwidth, and γ₁ is chosen afterwards.
_MANY_LABELS = 300
#: More labels than the sample holds bear a closer fit: γ₂ grows with them, up to this factor.
_MAX_SURPLUS = 10
#: Tuned costs, in leave-one-out errors: of classes that part neighbors as often as chance would,
#: and of one nat of divergence between the labeled and the predicted class shares.
_CUT_COST, _IMBALANCE_COST = 8, 2


class TuningPool(NamedTuple):
    """Rows in memory, their class codes, and their positions in what they were drawn from."""

    rows: Rows
    codes: Array
    positions: Array
    #: How many labeled rows there were to draw from.
    n_labeled: int = 0

    @property
    def labeled(self) -> Array:
        return np.flatnonzero(self.codes != UNLABELED)


def draw_pool(
    X: Rows, codes: Any, n_classes: int, size: int, n_labeled: int, random_state: Seed
) -> TuningPool:
    """`size` uniform rows and about `n_labeled` labeled ones, the same wherever X is kept."""
    seed, source = draw_seed(random_state), row_source(X)
    positions = sample_indices(source.n_rows, size, seed)
    if codes is None:
        return TuningPool(source.take(positions), np.full(len(positions), UNLABELED), positions)
    labels = row_source(codes)
    counts = np.sum(list(labels.map_chunks(partial(_class_counts, n_classes))), axis=0)
    rates = np.maximum(n_labeled / counts.sum(), _PER_CLASS / counts.clip(1))
    drawn = labels.map_chunks(partial(_draw_labeled, rates, seed))
    positions = np.union1d(positions, np.concatenate(list(drawn)))
    drawn_codes = np.asarray(labels.take(positions))
    return TuningPool(source.take(positions), drawn_codes, positions, int(counts.sum()))


def _class_counts(n_classes: int, _start: int, codes: Rows) -> Array:
    return np.bincount(np.asarray(codes) - UNLABELED, minlength=n_classes + 1)[1:]


def _draw_labeled(rates: Array, seed: int, start: int, chunk: Rows) -> Array:
    """Thin each class to its rate by a function of the position alone, which suits any chunks."""
    codes = np.asarray(chunk)
    labeled = np.flatnonzero(codes != UNLABELED)
    turns = (start + labeled + seed % 1000) * _GOLDEN_RATIO
    return start + labeled[turns - np.floor(turns) < rates[codes[labeled]]]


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

    def solver(self, kernel: Kernel) -> PrimalSolver:
        return PrimalSolver.from_rows(self.features(kernel), self.sample.rows)

    def scores(self, solver: SpectralSolver, expansion: Expansion) -> Array:
        return DecisionFunction(solver.features, *expansion).read(self.sample.rows)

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


class TuningTrial(NamedTuple):
    risk: float
    kernel: Kernel
    gamma1: float
    gamma2: float


_risk = attrgetter("risk")


def tune(
    tuning: TuningSet, gamma1: float | None, gamma2: float | None
) -> tuple[Kernel, float, float]:
    """The kernel, γ₁ and γ₂: as given, or else those of least risk on the tuning set."""
    if not tuning.has_bandwidths and gamma1 is not None and gamma2 is not None:
        return tuning.kernel, gamma1, gamma2
    kernels, gamma1s = tuning.kernels, GAMMA1S if gamma1 is None else (gamma1,)
    if len(tuning.sample.labeled) > _MANY_LABELS and len(kernels) > 1:
        kernels, gamma1s = [_descend(tuning, gamma2)], gamma1s[::2]
    best = min(thread_map(partial(_best_trial, tuning, gamma1s, gamma2), kernels), key=_risk)
    surplus = min(tuning.n_labeled / len(tuning.sample.labeled), _MAX_SURPLUS)
    return best.kernel, best.gamma1, gamma2 or surplus * best.gamma2


def _descend(tuning: TuningSet, gamma2: float | None) -> Kernel:
    """Walk downhill among the bandwidths at γ₁ = 0. With many labels their risk is smooth."""
    kernels = tuning.kernels
    risks: dict[int, float] = {}
    places = [len(kernels) // 3, 2 * len(kernels) // 3]
    while places:
        trials = thread_map(
            partial(_best_trial, tuning, (0,), gamma2), [kernels[i] for i in places]
        )
        risks.update(zip(places, map(_risk, trials), strict=True))
        best = min(risks, key=risks.__getitem__)
        places = [i for i in (best - 1, best + 1) if 0 <= i < len(kernels) and i not in risks]
    return kernels[best]


def _best_trial(
    tuning: TuningSet, gamma1s: Sequence[float], gamma2: float | None, kernel: Kernel
) -> TuningTrial:
    """One kernel's best γ₁ and γ₂. Its sums serve every γ₁, and one decomposition serves every γ₂.

    Without the bias, MSS-KSC is ridge regression on the features Ψ·(1 − γ₁λ)^(−½).
    """
    sample, features = tuning.sample, tuning.features(kernel)
    if any(gamma1s):
        eigenvalues, rotation = PrimalSolver.from_rows(features, sample.rows).spectrum()
    else:
        eigenvalues, rotation = np.zeros(features.rank_), features.whiten(np.eye(features.rank_))
    coordinates = features.unwhitened().dot(take(sample.rows, sample.labeled), rotation)
    targets = sign_codes(sample.codes[sample.labeled], tuning.n_classes)
    unit = squared_norms(coordinates).mean() or 1.0
    gamma2s = STRENGTHS / unit if gamma2 is None else np.array([gamma2])

    def solve(gamma1: float) -> tuple[Array, Array]:
        gains = (1 - gamma1 * eigenvalues) ** -0.5
        design = coordinates * gains if gamma1 else coordinates
        weights, left_out = _ridge_path(design, targets, gamma2s)
        return rotation @ (gains[:, None] * weights), _losses(left_out, targets)

    weights, losses = map(np.hstack, zip(*thread_map(solve, gamma1s), strict=True))

    def predict(rows: Rows) -> Array:
        return (features.basis(rows) @ weights).reshape(-1, len(losses), tuning.n_classes).argmax(2)

    predictions = map_blocks(predict, sample.rows, width=max(weights.shape))
    risks = losses + [_implausibility(tuning, predicted) for predicted in predictions.T]
    row, column = divmod(risks.argmin(), len(gamma2s))
    return TuningTrial(risks.min(), kernel, gamma1s[row], float(gamma2s[column]))


def _ridge_path(design: Array, targets: Array, gamma2s: Array) -> tuple[Array, Array]:
    """The weights side by side, and the leave-one-out scores stacked, by the smaller system."""
    ridges = 1 / gamma2s
    if len(design) <= design.shape[1]:
        dual = KernelRidgePath(design @ design.T, targets)
        return design.T @ np.hstack([*dual.coefficients(ridges)]), dual.held_out(ridges)
    primal = RidgePath(design.T @ design, design.T @ targets)
    return np.hstack([*primal.coefficients(ridges)]), primal.held_out_at(ridges, design, targets)


def _losses(left_out: Array, targets: Array) -> Array:
    """For each γ₂: the mean of the left-out error count and the smoother squared error."""
    codes = targets.argmax(axis=1)
    is_testable = np.bincount(codes)[codes] > 1  # nothing predicts the only label of a class
    errors = left_out.argmax(axis=2) != codes
    squared_errors = np.square(left_out.clip(-1, 1) - targets).mean(axis=2) / 2
    return (errors + squared_errors) @ is_testable / 2


def _implausibility(tuning: TuningSet, predicted: Array) -> float:
    """Evidence from the unlabeled rows: classes should not cut neighbors apart, nor vanish."""
    sample, n_classes = tuning.sample, tuning.n_classes
    given = np.bincount(sample.codes[sample.labeled], minlength=n_classes)
    found = np.bincount(predicted, minlength=n_classes) + 1
    imbalance = rel_entr(given / given.sum(), found / found.sum()).sum()
    return float(_CUT_COST * tuning.cut(predicted) + _IMBALANCE_COST * imbalance)
