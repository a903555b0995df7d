"""From hits on held-out rows to an interval for the accuracy on other rows."""

import numpy as np
from scipy.special import expit, log_expit, logit

from semikernel.core.types import Array

#: Refits share most of their labels and none is the final model, so hits count for less than
#: independent trials would: each for this much, and all together for no more than MAX_EVIDENCE.
HIT_WEIGHT = 0.7
MAX_EVIDENCE = 5_000

_LOG_ODDS = np.linspace(-3, 6, 37)
_LEVELS = np.linspace(-8, 10, 721)[:, None, None]
_SLOPES = np.linspace(0, 2, 21)[:, None]


def accuracy_interval(
    hits: Array, confidence: Array, target_confidence: Array, level: float
) -> tuple[float, float, float]:
    """The median, low and high end of the accuracy on rows that have `target_confidence`.

    A row with confidence c is right with probability σ(a + b·logit c). The posterior of a and b
    is summed on a grid, under Jeffreys' prior for a and a normal one around 1 for b. Where all
    confidences are equal, this is Jeffreys' interval for a proportion.
    """
    right, wrong = _histogram(confidence[hits]), _histogram(confidence[~hits])
    tested = right + wrong
    log_odds = _LEVELS + _SLOPES * (_LOG_ODDS - np.average(_LOG_ODDS, weights=tested))
    chance = expit(log_odds)

    weight = 1 / (1 / HIT_WEIGHT + len(hits) / MAX_EVIDENCE)
    log_likelihood = weight * (log_expit(log_odds) @ right + log_expit(-log_odds) @ wrong)
    prior = np.sqrt((chance * (1 - chance)) @ tested) * np.exp(-2 * (_SLOPES.T - 1) ** 2)
    posterior = prior * np.exp(log_likelihood - log_likelihood.max())

    accuracy = np.average(chance, axis=2, weights=_histogram(target_confidence))
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    median, low, high = np.quantile(accuracy, shares, weights=posterior, method="inverted_cdf")
    return float(median), float(low), float(high)


def _histogram(confidence: Array) -> Array:
    edges = (_LOG_ODDS[1:] + _LOG_ODDS[:-1]) / 2
    bins = np.searchsorted(edges, logit(confidence.clip(0, 1)))
    return np.bincount(bins, minlength=len(_LOG_ODDS))
