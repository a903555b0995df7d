"""How much each member counts, by its held-out scores."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from semikernel.auto.shares import dirichlet_draws
from semikernel.core.types import Array

N_DRAWS = 2000
#: A member with less weight is not worth its time.
MIN_WEIGHT = 0.05


def mixing_weights(held_out: Sequence[Array], targets: Array, odds: Sequence[float]) -> Array:
    """The posterior mean weights of a mean of the members' scores.

    The prior is a Dirichlet around `odds`, and flat if they are equal. The likelihood is that of a
    regression of `targets` on the mixed `held_out` scores, so that a weighting costs only a small
    quadratic form.
    """
    prior = np.array(odds) / np.mean(odds)
    draws = dirichlet_draws(np.tile(prior, (N_DRAWS, 1)), np.random.default_rng(0))
    scores = np.array([member.ravel() for member in held_out])
    agreement = (draws @ (scores @ targets.ravel())).clip(0)
    sizes = np.sum(draws @ (scores @ scores.T) * draws, axis=1) * np.vdot(targets, targets)
    explained = np.minimum(agreement**2 / (sizes + 1e-300), 1 - 1e-6)
    weights = softmax(-len(targets) / 2 * np.log1p(-explained)) @ draws
    weights[1:][weights[1:] < MIN_WEIGHT] = 0  # the first always takes part
    return weights / weights.sum()
