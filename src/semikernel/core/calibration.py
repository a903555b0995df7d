"""Temperature scaling: from class scores to probabilities that match how often they are right."""

import numpy as np
from scipy.special import softmax

from semikernel.core.labels import break_ties
from semikernel.core.types import Array

#: The share of labels that may be wrong without flattening every probability.
STRAY_LABELS = 0.01
#: The search covers this many prior standard deviations to each side, with this many points a pass.
_SEARCH_WIDTH, _POINTS = 6, 11
#: Nats below the best point, from which the posterior has no mass to speak of.
_NEGLIGIBLE = 8


def fit_temperature(
    held_out: Array,
    codes: Array,
    prior: float,
    prior_width: float = 0.7,
    offsets: Array | float = 0,
    stray: float = STRAY_LABELS,
) -> float:
    """The T for which softmax(held_out / T + offsets) explains the labels.

    It is the posterior mean of log T under a normal prior, so a handful of labels leaves it near
    `prior`. The only label of a class is passed over, since nothing else could predict it.

    Parameters
    ----------
    held_out : ndarray of shape (n, Q)
        Each labeled row's scores from a fit that did not see its label.
    codes : ndarray of shape (n,)
        The class of each of these rows, from 0.
    prior, prior_width
        The prior's median, and its standard deviation in log T.
    offsets : ndarray of shape (Q,)
        Logits that the temperature does not scale, such as log class counts.
    stray
        The share of labels that may be wrong. With 0, every miss counts in full.
    """
    is_testable = np.bincount(codes)[codes] > 1
    own = np.arange(is_testable.sum()), codes[is_testable]
    scores = held_out[is_testable] / prior
    scores = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    offsets = np.asarray(offsets - np.max(offsets), np.float32)

    def log_posterior(shift: float) -> float:
        odds = scores * np.float32(np.exp(-shift))
        odds += offsets
        np.exp(odds.clip(-80, out=odds), out=odds)  # denormal numbers are slow
        right = odds[own] / odds.sum(axis=1) + stray / held_out.shape[1]
        return np.log(right, dtype=np.float64).sum() - (shift / prior_width) ** 2 / 2

    # A coarse pass finds where the mass lies, and a fine one integrates it.
    limit = _SEARCH_WIDTH * prior_width
    shifts, step = np.linspace(-limit, limit, _POINTS, retstep=True)
    logs = np.array([log_posterior(shift) for shift in shifts])
    likely = shifts[logs > logs.max() - _NEGLIGIBLE]
    shifts = np.linspace(likely[0] - step, likely[-1] + step, _POINTS + 2)[1:-1]
    return float(prior * np.exp(softmax([log_posterior(shift) for shift in shifts]) @ shifts))


def probabilities(scores: Array, temperature: float, in_range: Array | float = 1) -> Array:
    """softmax(scores / T), flattened for rows that are out of range. The best score keeps the lead.

    `in_range` has one value a row, from 0 for a row far from all fitted ones up to 1.
    """
    slopes = np.asarray(in_range / temperature)[..., None]
    odds = np.exp(slopes * (scores - scores.max(axis=1, keepdims=True)))
    return break_ties(odds / odds.sum(axis=1, keepdims=True), scores)
