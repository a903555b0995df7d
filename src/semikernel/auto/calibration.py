"""From the mix's scores to probabilities that match how often they are right."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax

from semikernel.auto.mix import Mix
from semikernel.auto.supervision import Supervision
from semikernel.core.calibration import STRAY_LABELS, fit_temperature
from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: Before any label is held out, scores times SLOPE·Q^SLOPE_POWER are the best guess of logits,
#: give or take this much in the logarithm. Fitted to the slopes found on the benchmarks.
SLOPE, SLOPE_POWER, SLOPE_WIDTH, MAX_SLOPE = 3.0, 0.6, 0.45, 60
#: The prior chance that the columns say nothing about the class is this over Q. So with two or
#: three classes, no row is 90% sure until held-out labels or clear clusters show otherwise.
NO_SIGNAL = 0.48
#: The logits of a row of novelty v are scaled by 1 − NOVELTY_DAMPING·v³.
NOVELTY_DAMPING = 0.98


@dataclass(frozen=True)
class Reliability:
    """What the held-out labels say of a mix."""

    #: The factor from its scores to logits.
    slope: float
    #: The posterior chance that its scores say nothing.
    doubt: float


def reliability(mix: Mix, labels: Supervision) -> Reliability:
    n_classes, codes, prior = labels.n_classes, labels.anchor_codes, np.log(labels.counts + 1)
    expected = min(SLOPE * n_classes**SLOPE_POWER, MAX_SLOPE) / mix.gain
    slope = 1 / fit_temperature(mix.held_out, codes, 1 / expected, SLOPE_WIDTH, prior)

    def log_likelihood(slope: float) -> float:
        right = log_softmax(slope * mix.held_out + prior, axis=1)[np.arange(len(codes)), codes]
        return np.logaddexp(right, np.log(STRAY_LABELS / n_classes))[labels.is_testable].sum()

    chance = NO_SIGNAL / n_classes
    odds = chance / (1 - chance) / mix.vote.cluster_odds
    return Reliability(
        slope, float(expit(np.log(odds) + log_likelihood(0) - log_likelihood(slope)))
    )


class Calibrator(Storable):
    """Log probabilities from logits, drawn toward the class shares by `doubt`.

    Rows that resemble no labeled row are drawn toward equal odds, by `novelty_damping`.
    """

    def __init__(
        self, shares: Array, doubt: float, novelty_damping: float = NOVELTY_DAMPING
    ) -> None:
        self.shares = shares
        self.doubt = doubt
        self.novelty_damping = novelty_damping

    def __call__(self, logits: Array, novelty: Array) -> Array:
        logs = log_softmax(logits * (1 - self.novelty_damping * novelty[:, None] ** 3), axis=1)
        if self.doubt < 1e-9:
            return logs
        return np.log((1 - self.doubt) * np.exp(logs) + self.doubt * self.shares)
