"""Choosing the bandwidth, γ₁ and γ₂ of MSS-KSC."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from semikernel.core.blocks import map_blocks
from semikernel.core.labels import sign_codes
from semikernel.core.linalg import squared_norms
from semikernel.core.ridge import KernelRidgePath, RidgePath
from semikernel.core.rows import take
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows
from semikernel.kernels import Kernel
from semikernel.spectral.primal import Primal
from semikernel.spectral.tuning_set import TuningSet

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


class Trial(NamedTuple):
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
) -> Trial:
    """One kernel's best γ₁ and γ₂. Its sums serve every γ₁, and one decomposition serves every γ₂.

    Without the bias, MSS-KSC is ridge regression on the features Ψ·(1 − γ₁λ)^(−½).
    """
    sample, features = tuning.sample, tuning.features(kernel)
    if any(gamma1s):
        eigenvalues, rotation = Primal.from_rows(features, sample.rows).spectrum()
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
    return Trial(risks.min(), kernel, gamma1s[row], float(gamma2s[column]))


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
