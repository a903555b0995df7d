"""What scores say of a row's class, learned from labels that may have been picked by class.

    P(c | row) ∝ exp(offset[c] + slopes · scores(row, c))

A label has the likelihood P(c | row), whether its row was drawn at random or chosen by its columns.
If it was picked for its class, it has P(c | row) / share[c], where the share is the mean of
P(c | row) over all rows: the likelihood of choice-based sampling (Manski and Lerman 1977). The
prior is normal, and the posterior is Laplace's approximation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import log_softmax, softmax

from semikernel.core.labels import one_hot
from semikernel.core.types import Array

_MAX_STEPS, _TOLERANCE, _TINY = 20, 0.01, 1e-100


class NormalPrior(NamedTuple):
    """Independent priors on the offsets, and then on the slopes."""

    mean: Array
    spread: Array


@dataclass(frozen=True)
class LaplacePosterior:
    """A normal distribution of the offsets and slopes, and the log probability of the labels."""

    mode: Array
    #: The upper Cholesky factor of the precision.
    root: Array
    log_evidence: float

    def draws(self, n: int, random: np.random.Generator) -> Array:
        """Pairs of draws mirror each other, so that their mean is the mode."""
        steps = solve_triangular(self.root, random.standard_normal((len(self.mode), n // 2))).T
        return self.mode + np.stack([steps, -steps], axis=1).reshape(-1, len(self.mode))


def implied_shares(population: Array, draws: Array) -> Array:
    """For each draw, the mean of P(c | row) over scores of shape (rows, Q, slopes)."""
    scores = np.ascontiguousarray(population.T, np.float32)  # sums over few classes are slow inside
    offsets, slopes = np.split(draws.astype(np.float32), [scores.shape[1]], axis=1)
    pairs = zip(offsets[:, :, None], slopes, strict=True)
    means = [softmax(a + np.einsum("k,kcr->cr", b, scores), 0).mean(axis=1) for a, b in pairs]
    return np.array(means, float)


def logits_of(scores: Array, parameters: Array) -> Array:
    offsets, slopes = np.split(parameters, [scores.shape[1]])
    return np.einsum("rck,k->rc", scores, slopes) + offsets


def fit_posterior(
    held_out: Array,
    codes: Array,
    weights: Array,
    is_picked: Array,
    population: Array,
    prior: NormalPrior,
) -> LaplacePosterior:
    """Fisher scoring, from the prior's mean.

    Parameters
    ----------
    held_out, codes, weights, is_picked
        For each labeled row: its scores from a fit without its label, its class, what it counts
        for, and whether it was picked for that class.
    population
        The scores of a uniform sample of all rows.
    """
    n_classes, precision = population.shape[1], prior.spread**-2.0
    labels = weights[:, None] * one_hot(codes, n_classes)
    n_picked = labels[is_picked].sum(axis=0)
    population = population if is_picked.any() else population[:1]  # only picks need the shares

    def evaluate(parameters: Array) -> tuple[float, Array, Array]:
        logs = log_softmax(logits_of(held_out, parameters), axis=1)
        others = softmax(logits_of(population, parameters), axis=1) + _TINY
        fit = np.vdot(labels, logs) - n_picked @ np.log(others.mean(axis=0))
        return fit - precision @ (parameters - prior.mean) ** 2 / 2, np.exp(logs), others

    parameters = prior.mean
    value, own, others = evaluate(parameters)
    for _ in range(_MAX_STEPS):
        # The labels to expect: where the picked ones would lie, and the classes of the others.
        of_picks, information = _moments(population, others, n_picked * others / others.sum(axis=0))
        information -= of_picks.T / n_picked.clip(_TINY) @ of_picks
        expected = (weights[:, None] * own)[~is_picked]
        information += _moments(held_out[~is_picked], own[~is_picked], expected)[1]
        misses = labels - weights[:, None] * own
        gradient = np.append(misses.sum(axis=0), np.tensordot(misses, held_out, 2))
        gradient -= of_picks.sum(axis=0) + precision * (parameters - prior.mean)
        root = cholesky(information + np.diag(precision))
        step = cho_solve((root, False), gradient)
        if gradient @ step < _TOLERANCE:
            break
        while (trial := evaluate(parameters + step))[0] < value and gradient @ step > _TOLERANCE:
            step /= 2
        if trial[0] < value:
            break
        parameters, (value, own, others) = parameters + step, trial
    return LaplacePosterior(parameters, root, value - np.log(root.diagonal() * prior.spread).sum())


def _moments(scores: Array, probabilities: Array, counts: Array) -> tuple[Array, Array]:
    """Of the gradients of log P(c | row), each counted `counts[row, c]` times.

    The first result has their sum for each class, and the second is the sum of their squares.
    """
    centered = scores - np.einsum("rc,rck->rk", probabilities, scores)[:, None]
    counted, pulled = counts[:, :, None] * centered, counts.T @ probabilities
    sums = np.hstack([np.diag(counts.sum(axis=0)) - pulled, counted.sum(axis=0)])
    rest = np.hstack([counts - counts.sum(axis=1, keepdims=True) * probabilities, counted.sum(1)])
    of_offsets = sums - probabilities.T @ rest
    of_slopes = np.tensordot(counted, centered, ((0, 1), (0, 1)))
    return sums, np.vstack([of_offsets, np.hstack([of_offsets[:, len(sums) :].T, of_slopes])])
