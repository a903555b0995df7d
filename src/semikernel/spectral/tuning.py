"""Choosing the bandwidth, γ₁ and γ₂ of MSS-KSC."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semikernel.core.labels import sign_codes
from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.kernels import Kernel
from semikernel.spectral.survey import Survey

#: Most of the gain from unlabeled rows lies close to 1.
GAMMA1S = (0.5, 0.9, 0.99, 0.999)
#: γ₂ times the mean of k(x, x).
STRENGTHS = tuple(10.0**power for power in range(-1, 6))


class Trial(NamedTuple):
    """Hyperparameters, and the scores that they give on the survey's sample."""

    kernel: Kernel
    gamma1: float
    gamma2: float
    scores: Array
    left_out: Array


def tune(survey: Survey, gamma1: float | None, gamma2: float | None) -> tuple[Kernel, float, float]:
    """The kernel, γ₁ and γ₂: as given, or else those that do best on the survey's sample."""
    if not survey.has_bandwidths and gamma1 is not None and gamma2 is not None:
        return survey.kernel, gamma1, gamma2
    gamma1s = GAMMA1S if gamma1 is None else [gamma1]

    def best(kernel: Kernel) -> tuple[float, Trial]:
        trials = run_trials(survey, kernel, gamma1s, gamma2)
        return min(((risk(survey, trial), trial) for trial in trials), key=lambda pair: pair[0])

    _, trial = min(thread_map(best, survey.kernels()), key=lambda pair: pair[0])
    return trial.kernel, trial.gamma1, trial.gamma2


def risk(survey: Survey, trial: Trial) -> float:
    codes = survey.sample.codes[survey.sample.labeled]
    is_testable = np.bincount(codes)[codes] > 1
    errors = (trial.left_out.argmax(axis=1) != codes)[is_testable]
    return float(errors.sum() + 20 * survey.cut(trial.scores.argmax(axis=1)))


def run_trials(
    survey: Survey, kernel: Kernel, gamma1s: Sequence[float], gamma2: float | None
) -> Iterator[Trial]:
    """One kernel's trials. Its sums serve every γ₁, and one decomposition serves every γ₂.

    Without the bias, MSS-KSC is ridge regression on the features Ψ·(1 − γ₁λ)^(−½).
    """
    system, labeled = survey.system(kernel), survey.sample.labeled
    basis = system.features.basis(survey.sample.rows)
    coordinates = basis[labeled] @ system.rotation
    targets = sign_codes(survey.sample.codes[labeled], survey.n_classes)
    unit = np.square(coordinates).sum(axis=1).mean() or 1.0
    gamma2s = np.array(STRENGTHS) / unit if gamma2 is None else np.array([gamma2])
    for gamma1 in gamma1s:
        gains = (1 - gamma1 * system.eigenvalues) ** -0.5
        weights, left_out = _ridge_path(coordinates * gains, targets, gamma2s)
        scores = basis @ (system.rotation @ (gains[:, None] * np.hstack(weights)))
        for trial in zip(gamma2s, np.hsplit(scores, len(gamma2s)), left_out, strict=True):
            yield Trial(kernel, gamma1, float(trial[0]), *trial[1:])


def leave_one_out(scores: Array, targets: Array, leverage: Array) -> Array:
    """Each labeled row's scores had it been unlabeled. They are linear in the targets."""
    return targets - (targets - scores) / np.maximum(1 - leverage, 1e-12)[:, None]


def _ridge_path(design: Array, targets: Array, gamma2s: Array) -> tuple[list[Array], list[Array]]:
    """The weights and the leave-one-out scores for each γ₂, from the smaller Gram matrix."""
    if len(design) <= design.shape[1]:
        values, left = leading_eigenpairs(design @ design.T)
        values = values.clip(0)
    else:
        values, right = leading_eigenpairs(design.T @ design)
        values = values.clip(1e-14 * values[0] or 1)
        left = design @ (right / np.sqrt(values))
    projected, squares = left.T @ targets, np.square(left)
    weights, left_out = [], []
    for inverse in 1 / (values + 1 / gamma2s[:, None]):
        weights.append(design.T @ (left @ (inverse[:, None] * projected)))
        left_out.append(leave_one_out(design @ weights[-1], targets, squares @ (values * inverse)))
    return weights, left_out
