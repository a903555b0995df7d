"""Class shares among all rows, however the labeled ones were chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from semikernel.core.origins import Origin
from semikernel.core.types import Array

#: Dirichlet priors on the shares, from "one class may have nearly all" to "equal by design".
CONCENTRATIONS = np.array([0.5, 1, 4, 16, 1000])
#: The prior chance that someone labels exactly as many rows of each class.
EVEN_CHANCE = 0.25
#: The unlabeled rows tell the shares only as well as the model knows the classes, so they count
#: as this many rows for each label.
ROWS_PER_LABEL, MAX_EFFECTIVE_ROWS = 1.0, 1000
N_CHAINS, N_SWEEPS, EVIDENCE_ROWS = 64, 40, 1000
#: The variance of a model's own error in the logarithm of a class's predicted share.
MODEL_VARIANCE = 0.3
#: How firmly predictions are held to the shares at most, from 0 to 1.
ESTIMATED_FIRMNESS, KNOWN_FIRMNESS = 0.9, 0.99
SINKHORN_ROWS, SINKHORN_STEPS = 4000, 30


class SharePrior(NamedTuple):
    """What is believed of the shares, and of how labels were chosen, before any is seen."""

    #: The odds of the concentrations if the labels were drawn at random, and if they were picked
    #: by class. People pick by class when some classes are rare.
    random_odds: Array
    picked_odds: Array
    #: The chance that they were picked in roughly even numbers, and the concentration of those.
    uneven_chance: float
    evenness: float


#: Measurements, images and texts are often collected in equal numbers of each class.
COLLECTED = SharePrior(np.array([0.3, 1, 1, 1, 3]), np.array([2, 2, 1, 0.5, 1]), 0.05, 4)
#: Records with categories, such as customers, seldom are. There, even labels point to picking.
RECORDS = SharePrior(np.array([0.6, 1.5, 1, 0.4, 0.3]), np.array([2, 2, 0.7, 0.2, 0.2]), 0.2, 25)


@dataclass
class Shares:
    """Posterior `draws` of the class shares, and how firmly predictions follow their mean."""

    draws: Array
    max_firmness: float = ESTIMATED_FIRMNESS

    @cached_property
    def mean(self) -> Array:
        return self.draws.mean(axis=0)

    @cached_property
    def firmness(self) -> Array:
        """For each class, the weight of its share against the share that the scores predict."""
        variances = np.log(self.draws).var(axis=0)
        return np.minimum(MODEL_VARIANCE / (MODEL_VARIANCE + variances), self.max_firmness)

    def given(self, known: Array) -> "Shares":
        """With the `known` shares in place of the estimates, where they are not NaN."""
        is_open = np.isnan(known)
        if is_open.all():
            return self
        rest = self.draws[:, is_open] / self.draws[:, is_open].sum(axis=1, keepdims=True)
        draws = np.tile(known, (len(rest), 1))
        draws[:, is_open] = rest * (1 - np.nansum(known))
        return Shares(draws / draws.sum(axis=1, keepdims=True), KNOWN_FIRMNESS)

    def offsets(self, logits: Array) -> Array:
        """What to add to each class's logit, for its mean probability to be near its share."""
        prior = np.log(self.mean)
        some = logits[:: len(logits) // SINKHORN_ROWS + 1]
        return prior + sinkhorn_offsets(some + prior, self.mean, self.firmness)


def estimate_shares(
    logits: Array,
    held_out: Array,
    codes: Array,
    origins: Array,
    seed: int,
    prior: SharePrior = COLLECTED,
) -> Shares:
    """The shares, from the labels and from a model's `logits` for some random rows.

    The model is judged on `held_out` logits of the first labeled rows. Neither holds a prior.
    """
    n_classes = logits.shape[1]
    counts = np.bincount(codes[: len(held_out)], minlength=n_classes)
    among_labels = (counts + 1) / (counts + 1).sum()
    # Shifted so, the held-out logits give the labeled rows their own shares.
    bias = sinkhorn_offsets(held_out + np.log(among_labels), among_labels, ESTIMATED_FIRMNESS)
    likelihoods = softmax(logits[:EVIDENCE_ROWS] + bias, axis=1).astype(np.float32) + 1e-12
    given, audited = (
        np.bincount(codes[origins == origin], minlength=n_classes)
        for origin in (Origin.GIVEN, Origin.AUDIT)
    )
    n_effective = int(min(ROWS_PER_LABEL * len(codes), max(MAX_EFFECTIVE_ROWS, 3 * n_classes)))
    sampler = _Sampler(likelihoods, n_effective, given, audited, prior)
    # A row that was chosen by its columns tells its class without bias, whatever the shares are.
    by_columns = 1 - (given.sum() + audited.sum()) / len(codes)
    return Shares(sampler.draws(np.random.default_rng(seed), by_columns, among_labels))


class _Sampler:
    """Gibbs sampling of the shares, of some unlabeled rows' classes, and of how labels were chosen.

    Given labels that were drawn at random count toward the shares; those picked by class do not.
    """

    def __init__(
        self, likelihoods: Array, n_effective: int, given: Array, audited: Array, prior: SharePrior
    ) -> None:
        self.likelihoods, self.n_effective = likelihoods, n_effective
        extra = (given - 1).clip(0)  # each class has one label by necessity
        even = CONCENTRATIONS[:, None] * np.ones(len(given))
        # Picking evens the counts out but seldom reverses them, so they still center the prior.
        around_labels = even * (given + 1) / (given + 1).mean()
        self.priors = np.vstack([even + extra, around_labels]) + audited

        roughly_even = np.full(len(given), float(prior.evenness))
        picked = np.log(prior.uneven_chance) + _log_orderings(extra)
        picked += _log_beta(roughly_even + extra) - _log_beta(roughly_even)
        if given.min() == given.max():
            picked = np.logaddexp(picked, np.log(EVEN_CHANCE))
        at_random = np.log(1 - EVEN_CHANCE - prior.uneven_chance) + _log_orderings(extra)
        self.log_odds = np.concatenate(
            [
                at_random + np.log(prior.random_odds / prior.random_odds.sum()) - _log_beta(even),
                picked
                + np.log(prior.picked_odds / prior.picked_odds.sum())
                - _log_beta(around_labels),
            ]
        )

    def draws(self, random: np.random.Generator, by_columns: float, among_labels: Array) -> Array:
        counts, draws = np.zeros((N_CHAINS, self.priors.shape[1])), []
        for _ in range(N_SWEEPS):
            posteriors = self.priors + counts[:, None]
            log_odds = self.log_odds + _log_beta(posteriors)
            chosen = (log_odds + random.gumbel(size=log_odds.shape)).argmax(axis=1)
            shares = random.gamma(posteriors[np.arange(N_CHAINS), chosen]) + 1e-9
            draws.append(shares := shares / shares.sum(axis=1, keepdims=True))
            priors = shares ** (1 - by_columns) * among_labels**by_columns
            counts = random.multinomial(self.n_effective, self._predicted(priors))
        return np.vstack(draws[N_SWEEPS // 4 :: 4])

    def _predicted(self, priors: Array) -> Array:
        """The mean class probabilities of the unlabeled rows, under each of the priors."""
        totals = priors.astype(np.float32) @ self.likelihoods.T
        sums = priors * (1 / totals @ self.likelihoods)
        return sums / sums.sum(axis=1, keepdims=True)


def sinkhorn_offsets(logits: Array, shares: Array, firmness: Array | float) -> Array:
    """What to add to each class's logit to bring its mean probability toward its share.

    With a firmness under 1 large offsets are resisted, so that a clear gap between groups
    outweighs a mistaken share.
    """
    odds = softmax(logits, axis=1).astype(np.float32) + 1e-20
    offsets = np.zeros(len(shares))
    for _ in range(SINKHORN_STEPS):
        factors = np.exp(offsets - offsets.max()).astype(np.float32) + 1e-12
        means = factors * (1 / (odds @ factors) @ odds).astype(float) / len(odds)
        offsets = firmness * (offsets + np.log(shares / means))
    return offsets


def _log_beta(parameters: Array) -> Array:
    return gammaln(parameters).sum(axis=-1) - gammaln(parameters.sum(axis=-1))


def _log_orderings(counts: Array) -> float:
    """The logarithm of the multinomial coefficient."""
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())
