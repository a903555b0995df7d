"""Choosing the bandwidth, γ₁ and γ₂ of MSS-KSC."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import squared_norms
from semikernel.core.labels import sign_codes
from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.rows import take
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows
from semikernel.kernels import Kernel
from semikernel.spectral.primal import Primal
from semikernel.spectral.survey import Survey

#: Most of the gain from unlabeled rows lies close to 1.
GAMMA1S: Sequence[float] = (0.5, 0.9, 0.99, 0.999)
#: γ₂ times the mean of ‖φ(x)‖².
STRENGTHS = np.logspace(0, 6, 7)
#: With more labels than this, they alone choose the bandwidth, and γ₁ is chosen afterwards.
_MANY_LABELS = 300
#: What a cut at chance level costs, and a nat between class shares, in left-out errors.
_CUT_COST, _IMBALANCE_COST = 8, 2


class Trial(NamedTuple):
    risk: float
    kernel: Kernel
    gamma1: float
    gamma2: float


_risk = attrgetter("risk")


def tune(survey: Survey, gamma1: float | None, gamma2: float | None) -> tuple[Kernel, float, float]:
    """The kernel, γ₁ and γ₂: as given, or else those of least risk on the survey's sample."""
    if not survey.has_bandwidths and gamma1 is not None and gamma2 is not None:
        return survey.kernel, gamma1, gamma2
    kernels, gamma1s = survey.kernels, GAMMA1S if gamma1 is None else (gamma1,)
    if len(survey.sample.labeled) > _MANY_LABELS and len(kernels) > 1:
        kernels, gamma1s = [_descend(survey, gamma2)], gamma1s[::2]
    best = min(thread_map(partial(_best_trial, survey, gamma1s, gamma2), kernels), key=_risk)
    # More labels than the sample holds bear a closer fit.
    surplus = min(survey.n_labeled / len(survey.sample.labeled), 10)
    return best.kernel, best.gamma1, gamma2 or surplus * best.gamma2


def leave_one_out(scores: Array, targets: Array, leverage: Array) -> Array:
    """Each labeled row's scores had it been unlabeled. They are linear in the targets."""
    return targets - (targets - scores) / np.maximum(1 - leverage, 1e-12)[..., None]


def _descend(survey: Survey, gamma2: float | None) -> Kernel:
    """Walk downhill among the bandwidths at γ₁ = 0. With many labels their risk is smooth."""
    kernels = survey.kernels
    risks: dict[int, float] = {}
    places = [len(kernels) // 3, 2 * len(kernels) // 3]
    while places:
        trials = thread_map(
            partial(_best_trial, survey, (0,), gamma2), [kernels[i] for i in places]
        )
        risks.update(zip(places, map(_risk, trials), strict=True))
        best = min(risks, key=risks.__getitem__)
        places = [i for i in (best - 1, best + 1) if 0 <= i < len(kernels) and i not in risks]
    return kernels[best]


def _best_trial(
    survey: Survey, gamma1s: Sequence[float], gamma2: float | None, kernel: Kernel
) -> Trial:
    """One kernel's best γ₁ and γ₂. Its sums serve every γ₁, and one decomposition serves every γ₂.

    Without the bias, MSS-KSC is ridge regression on the features Ψ·(1 − γ₁λ)^(−½).
    """
    sample, features = survey.sample, survey.features(kernel)
    if any(gamma1s):
        eigenvalues, rotation = Primal.from_rows(features, sample.rows).spectrum()
    else:
        eigenvalues, rotation = np.zeros(features.rank_), features.whiten(np.eye(features.rank_))
    coordinates = features.unwhitened().dot(take(sample.rows, sample.labeled), rotation)
    targets = sign_codes(sample.codes[sample.labeled], survey.n_classes)
    unit = squared_norms(coordinates).mean() or 1.0
    gamma2s = STRENGTHS / unit if gamma2 is None else np.array([gamma2])

    def solve(gamma1: float) -> tuple[Array, Array]:
        gains = (1 - gamma1 * eigenvalues) ** -0.5
        design = coordinates * gains if gamma1 else coordinates
        weights, left_out = _ridge_path(design, targets, gamma2s)
        return rotation @ (gains[:, None] * weights), _losses(left_out, targets)

    weights, losses = map(np.hstack, zip(*thread_map(solve, gamma1s), strict=True))

    def predict(rows: Rows) -> Array:
        return (features.basis(rows) @ weights).reshape(-1, len(losses), survey.n_classes).argmax(2)

    predictions = map_blocks(predict, sample.rows, width=max(weights.shape))
    risks = losses + [_implausibility(survey, predicted) for predicted in predictions.T]
    row, column = divmod(risks.argmin(), len(gamma2s))
    return Trial(risks.min(), kernel, gamma1s[row], float(gamma2s[column]))


def _ridge_path(design: Array, targets: Array, gamma2s: Array) -> tuple[Array, Array]:
    """The weights side by side, and the leave-one-out scores stacked, for each γ₂."""
    if len(design) <= design.shape[1]:
        values, left = leading_eigenpairs(design @ design.T)
        values = values.clip(0)
    else:
        values, right = leading_eigenpairs(design.T @ design)
        values = values.clip(1e-14 * values[0] or 1)
        left = design @ (right / np.sqrt(values))
    inverses = 1 / (values + 1 / gamma2s[:, None])
    weights = design.T @ (left @ np.hstack([*inverses[:, :, None] * (left.T @ targets)]))
    fitted = np.stack(np.hsplit(design @ weights, len(gamma2s)))
    leverage = (values * inverses) @ np.square(left, out=left).T
    return weights, leave_one_out(fitted, targets, leverage)


def _losses(left_out: Array, targets: Array) -> Array:
    """For each γ₂: the mean of the left-out error count and the smoother squared error."""
    codes = targets.argmax(axis=1)
    is_testable = np.bincount(codes)[codes] > 1  # nothing predicts the only label of a class
    errors = left_out.argmax(axis=2) != codes
    squared_errors = np.square(left_out.clip(-1, 1) - targets).mean(axis=2) / 2
    return (errors + squared_errors) @ is_testable / 2


def _implausibility(survey: Survey, predicted: Array) -> float:
    """Evidence from the unlabeled rows: classes should not cut neighbors apart, nor vanish."""
    sample, n_classes = survey.sample, survey.n_classes
    given = np.bincount(sample.codes[sample.labeled], minlength=n_classes)
    found = np.bincount(predicted, minlength=n_classes) + 1
    imbalance = rel_entr(given / given.sum(), found / found.sum()).sum()
    return float(_CUT_COST * survey.cut(predicted) + _IMBALANCE_COST * imbalance)
