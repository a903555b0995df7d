"""Class shares: estimating them, and shifting scores so that predictions follow them."""

import numpy as np
from scipy.special import gammaln, softmax

from semikernel.core.types import Array

#: Dirichlet priors on the shares, from "anything goes" to "equal by design", and their odds.
CONCENTRATIONS, ODDS = np.array([1.0, 4, 16, 1000]), np.array([1, 1, 1, 3])


def class_shares(label_counts: Array, logits: Array, held_out: Array, known: Array) -> Array:
    """The `known` shares, and estimates where those are NaN."""
    is_open = np.isnan(known)
    if not is_open.any():
        return known / known.sum()
    estimates = _estimate(label_counts, logits, held_out)
    return np.where(is_open, estimates / estimates[is_open].sum() * (1 - np.nansum(known)), known)


def _estimate(label_counts: Array, logits: Array, held_out: Array) -> Array:
    """Posterior mean shares, given the labels and what the logits say of all rows.

    Each class has one label by necessity, so only its further ones are evidence. The logits are
    first shifted so that, `held_out`, they give the labeled rows their own shares.
    """
    labeled = (label_counts + 1) / (label_counts + 1).sum()
    offsets = np.log(labeled) + share_offsets(held_out + np.log(labeled), labeled, 0.9)
    predicted = softmax(logits + offsets, axis=1).mean(axis=0)
    counts = (label_counts - 1).clip(0) + 0.7 * label_counts.sum() * predicted
    prior = CONCENTRATIONS[:, None] * np.ones(len(counts))
    evidence = _log_beta(prior + counts) - _log_beta(prior)
    means = (prior + counts) / (prior + counts).sum(axis=1, keepdims=True)
    return softmax(evidence + np.log(ODDS)) @ means


def share_offsets(logits: Array, shares: Array, firmness: float) -> Array:
    """What to add to each class's logit to bring its mean probability toward its share.

    This is Sinkhorn's iteration. With a firmness under 1 large offsets are resisted, so that a
    clear gap between groups outweighs a mistaken share.
    """
    odds = softmax(logits[:: len(logits) // 4000 + 1], axis=1) + 1e-30
    offsets = np.zeros(len(shares))
    for _ in range(30):
        factors = np.exp(offsets)
        means = factors * (1 / (odds @ factors) @ odds) / len(odds)
        offsets = firmness * (offsets + np.log(shares / means))
    return offsets


def _log_beta(parameters: Array) -> Array:
    return gammaln(parameters).sum(axis=1) - gammaln(parameters.sum(axis=1))
