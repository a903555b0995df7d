"""Confidence that matches how often a prediction is right."""

import numpy as np
from scipy.special import log_softmax, softmax

from semikernel.core.types import Array

SLOPES = np.geomspace(0.08, 4, 30)
#: The spread of the prior on the slope's logarithm.
PRIOR_WIDTH = 0.5
#: The share of labels that may be wrong without flattening every probability.
STRAY_LABELS = 0.01


def calibrate(logits: Array, novelty: Array, held_out: Array, codes: Array) -> Array:
    """Scale `logits` by the slope that suits the held-out logits of rows with the labels `codes`.

    The slope is a posterior mean, so a handful of labels leaves it near its prior. Rows that
    resemble no labeled row are drawn toward equal odds.
    """
    n_classes = logits.shape[1]
    rows = np.flatnonzero(np.bincount(codes)[codes] > 1)  # a lone label cannot be held out
    right = (
        [
            log_softmax(slope * held_out[rows], axis=1)[np.arange(len(rows)), codes[rows]]
            for slope in SLOPES
        ]
        if len(rows)
        else np.zeros((len(SLOPES), 0))
    )
    likelihood = np.logaddexp(right, np.log(STRAY_LABELS / n_classes)).sum(axis=1)
    prior = -((np.log(SLOPES / (0.24 * n_classes**0.65)) / PRIOR_WIDTH) ** 2) / 2
    slope = 0.92 * np.exp(softmax(likelihood + prior) @ np.log(SLOPES))
    return slope * (1 - 0.99 * novelty[:, None] ** 4) * logits
