"""From hits on held-out rows to an interval for the accuracy on other rows."""

import numpy as np
from scipy.special import expit, log_expit, logit, ndtri

from semikernel.core.types import Array

#: What a hit counts for beside an independent trial: refits share most of their labels, and none
#: of them is the final model.
HIT_WEIGHT = 0.55
#: Where the other rows differ from the tested ones, confidence shows only some of it. This is the
#: mean and spread of the rest, in log odds, for each unit by which the confidences differ.
UNSEEN_SHIFT, UNSEEN_SPREAD = 0.2, 0.45

_LOG_ODDS = np.linspace(-3, 6, 37)
_LEVELS = np.linspace(-8, 10, 721)[:, None, None]
_SLOPES = np.linspace(0, 2.4, 13)[:, None]
_NORMAL = ndtri((np.arange(9) + 0.5) / 9)


def accuracy_interval(
    hits: Array, confidence: Array, target_confidence: Array, level: float
) -> tuple[float, float, float]:
    """The median, low and high end of the accuracy on rows that have `target_confidence`.

    A row with confidence c is right with probability σ(a + b·logit c). The posterior of a and b
    is summed on a grid, under Jeffreys' prior for a and a normal one around 1 for b. Where all
    confidences are equal, this is Jeffreys' interval for a proportion.
    """
    right, wrong, target = map(_histogram, (confidence[hits], confidence[~hits], target_confidence))
    tested, n = right + wrong, len(target_confidence)
    centered = _LOG_ODDS - np.average(_LOG_ODDS, weights=tested)
    log_odds = _LEVELS + _SLOPES * centered
    chance = expit(log_odds)

    weight = 1 / (1 / HIT_WEIGHT + len(hits) / n)  # the n target rows have their own luck
    log_likelihood = weight * (log_expit(log_odds) @ right + log_expit(-log_odds) @ wrong)
    prior = np.sqrt((chance * (1 - chance)) @ tested) * np.exp(-2 * (_SLOPES.T - 1) ** 2)
    with np.errstate(under="ignore"):
        posterior = prior * np.exp(log_likelihood - log_likelihood.max())
    likely = posterior > 1e-6 * posterior.max()

    unseen = np.average(centered, weights=target) * (UNSEEN_SHIFT + UNSEEN_SPREAD * _NORMAL)
    accuracy = expit(logit(np.average(chance[likely], axis=1, weights=target))[:, None] + unseen)
    weights = np.broadcast_to(posterior[likely][:, None], accuracy.shape)
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    median, low, high = np.quantile(accuracy, shares, weights=weights, method="inverted_cdf")
    # An accuracy is a count of rows; rounding outward lets the interval reach 100%.
    return float(median), float(np.floor(low * n) / n), float(np.ceil(high * n) / n)


def _histogram(confidence: Array) -> Array:
    edges = (_LOG_ODDS[1:] + _LOG_ODDS[:-1]) / 2
    bins = np.searchsorted(edges, logit(confidence.clip(0, 1)))
    return np.bincount(bins, minlength=len(_LOG_ODDS))
