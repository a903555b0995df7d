"""Confidence that matches how often a prediction is right."""

import numpy as np
from scipy.special import log_softmax, softmax

from semikernel.core.types import Array

SLOPES = np.geomspace(0.5, 24, 30)
#: The spread of the prior on the slope's logarithm.
PRIOR_WIDTH = 0.45
#: The share of labels that may be wrong without flattening every probability.
STRAY_LABELS = 0.01
#: The second stage has no honest held-out scores, so it takes the first one's slope times this.
FINAL_GAIN = 1.5
FIRST_SHARE = 0.4


def fit_slope(held_out: Array, codes: Array) -> float:
    """The factor that turns scores of unit size into logits, from held-out scores and labels.

    It is a posterior mean, so a handful of labels leaves it near its prior.
    """
    n_classes = held_out.shape[1]
    counts = np.bincount(codes, minlength=n_classes)
    log_posterior = -((np.log(SLOPES / (1.35 * n_classes**0.65)) / PRIOR_WIDTH) ** 2) / 2
    rows = np.flatnonzero(counts[codes] > 1)  # a lone label cannot be held out
    for number, slope in enumerate(SLOPES):
        right = log_softmax(slope * held_out + np.log(counts + 1), axis=1)[rows, codes[rows]]
        log_posterior[number] += np.logaddexp(right, np.log(STRAY_LABELS / n_classes)).sum()
    return float(np.exp(softmax(log_posterior) @ np.log(SLOPES)))


def blend(final: Array, first: Array, seen: float, novelty: Array) -> Array:
    """Logits from those of the two stages; the first has `seen` that share of the labels.

    The second stage is right more often, but also sure of its errors, which the first tends to
    doubt. Rows that resemble no labeled row are drawn toward equal odds.
    """
    share = FIRST_SHARE * seen
    mixed = (1 - share) * softmax(FINAL_GAIN * final, axis=1) + share * softmax(first, axis=1)
    logits = np.log(mixed + 1e-6)
    return (logits - logits.mean(axis=1, keepdims=True)) * (1 - 0.98 * novelty[:, None] ** 3)
