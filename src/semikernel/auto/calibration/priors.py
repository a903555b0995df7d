"""Class priors, which are the classes' shares of all rows, and shrinking predictions to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from semikernel.auto.calibration.selection import N_POPULATION, log_dirichlet_multinomial
from semikernel.auto.stacking import dirichlet_draws
from semikernel.core.types import Array

#: Dirichlet priors on the shares, as likely each: from "any shares" to "equal by design". Tables
#: with categories are records as they came, so the last is not for them.
CONCENTRATIONS = (0.5, 4, 1000)
#: The variance of a model's own error in the logarithm of a class's predicted share.
MODEL_VARIANCE = 0.3
#: Under 1, so that Sinkhorn's iteration settles even where no scores can reach a share.
MAX_SHRINKAGE = 0.99
N_DRAWS = 400
#: A sample of so many rows a class has each share within about 3%.
ROWS_A_CLASS, SINKHORN_STEPS = 1000, 30


@dataclass
class ClassPriors:
    """Posterior `draws` of the class shares, toward whose mean the predictions are shrunk."""

    draws: Array

    @classmethod
    def shrunk(cls, estimates: Array, n_labels: int, is_table: bool, seed: int) -> Self:
        """Estimates are drawn toward equal shares, as far as so many labels leave room for that."""
        # Labels that were picked by class tell the shares as well as only a few random ones would.
        mean, variance = estimates.mean(axis=0), estimates.var(axis=0).sum() + 1e-12
        counts = min(n_labels, N_POPULATION, (1 - mean @ mean) / variance) * mean
        concentrations = CONCENTRATIONS[:2] if is_table else CONCENTRATIONS
        odds = softmax([log_dirichlet_multinomial(counts, each) for each in concentrations])
        random = np.random.default_rng(seed)
        shapes = counts + random.choice(concentrations, (N_DRAWS, 1), p=odds)
        return cls(dirichlet_draws(shapes, random))

    @cached_property
    def mean(self) -> Array:
        return self.draws.mean(axis=0)

    @cached_property
    def shrinkage(self) -> Array:
        """For each class, the weight of its share against the share that the scores predict."""
        variances = np.log(self.draws).var(axis=0)
        return np.minimum(MODEL_VARIANCE / (MODEL_VARIANCE + variances), MAX_SHRINKAGE)

    def given(self, known: Array) -> "ClassPriors":
        """With the `known` shares in place of the estimates, where they are not NaN."""
        is_open = np.isnan(known)
        if is_open.all():
            return self
        rest = self.draws[:, is_open] / self.draws[:, is_open].sum(axis=1, keepdims=True)
        draws = np.tile(known, (len(rest), 1))
        draws[:, is_open] = rest * (1 - np.nansum(known))
        return ClassPriors(draws / draws.sum(axis=1, keepdims=True))

    def offsets(self, logits: Array, n_labeled: int = 0) -> Array:
        """What to add to each class's logit, for its mean probability to be near its share.

        Labeled rows hardly give way, so the pull weakens where they outnumber the others.
        """
        prior = np.log(self.mean)
        some = logits[:: len(logits) // (ROWS_A_CLASS * len(prior)) or 1]
        pull = min((len(logits) - n_labeled) / max(n_labeled, 1), 1)
        return prior + pull * sinkhorn_offsets(some + prior, self.mean, self.shrinkage)


def sinkhorn_offsets(logits: Array, shares: Array, shrinkage: Array | float) -> Array:
    """What to add to each class's logit to bring its mean probability toward its share.

    With a shrinkage under 1 large offsets are resisted, so that a clear gap between groups
    outweighs a mistaken share.
    """
    odds = softmax(logits, axis=1).astype(np.float32) + 1e-20
    offsets = np.zeros(len(shares))
    for _ in range(SINKHORN_STEPS):
        factors = np.exp(offsets - offsets.max()).astype(np.float32) + 1e-12
        means = factors * (1 / (odds @ factors) @ odds).astype(float) / len(odds)
        offsets = shrinkage * (offsets + np.log(shares / means))
    return offsets
