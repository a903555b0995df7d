"""Gaussian-process regression of the labels on candidate kernels, weighed by their evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import logsumexp, softmax

from semikernel.auto.candidates import Candidate
from semikernel.core.blocks import map_blocks, sum_blocks
from semikernel.core.labels import UNLABELED, one_hot
from semikernel.core.linalg import leading_eigenpairs, solve_regularized
from semikernel.core.rows import take
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: Noise variances, as shares of the kernel's mean diagonal.
NOISES = np.array([0.004, 0.02, 0.1, 0.4, 1.5])
#: The evidence is flattened by this power, since a mix errs less than its best-looking member.
TEMPERING = 0.4
MIN_WEIGHT = 0.04


@dataclass
class Regression:
    """A fit to centered one-hot labels, averaged over the noise levels."""

    log_evidence: float
    noise: float
    coefficients: Array
    held_out: Array


@dataclass
class Vote:
    """Class scores for all rows, leave-one-out scores for the anchors, and who had a say."""

    scores: Array
    held_out: Array
    weights: list[tuple[Candidate, float]]


def gaussian_process(gram: Array, targets: Array) -> Regression:
    """One eigendecomposition gives every noise level's fit, evidence and leave-one-out scores."""
    values, vectors = leading_eigenpairs(gram)
    noises = NOISES * (values.mean() or 1)
    variances = values.clip(0) + noises[:, None]
    rotated = vectors.T @ targets
    misfit = (rotated**2).sum(axis=1) @ (1 / variances).T
    # The log marginal likelihood for one output, with the amplitude profiled out.
    evidence = -(len(gram) * np.log(misfit + 1e-300) + np.log(variances).sum(axis=1)) / 2
    shares = softmax(evidence)
    coefficients = vectors @ (rotated / variances[:, :, None])
    misses = coefficients / (1 / variances @ (vectors**2).T)[:, :, None]
    return Regression(
        log_evidence=float(logsumexp(evidence)),
        noise=float(shares @ noises),
        coefficients=np.tensordot(shares, coefficients, 1),
        held_out=targets - np.tensordot(shares, misses, 1),
    )


def kernel_vote(
    candidates: Sequence[Candidate], codes: Array, anchors: Array, n_classes: int
) -> Vote:
    """Weigh the candidates on the `anchors`, and fit those that count to all labeled rows."""
    targets = centered_targets(codes[anchors], n_classes)
    fits = list(
        thread_map(lambda c: gaussian_process(c.gram(anchors, anchors), targets), candidates)
    )
    priors = np.log([candidate.prior for candidate in candidates])
    weights = softmax(priors + TEMPERING * np.array([fit.log_evidence for fit in fits]))
    weights[weights < MIN_WEIGHT * weights.max()] = 0
    weights /= weights.sum()
    chosen = [member for member in zip(candidates, fits, weights, strict=True) if member[2]]
    return Vote(
        scores=reduce(np.add, (w * _scores(c, fit, codes, anchors) for c, fit, w in chosen)),
        held_out=reduce(np.add, (w * fit.held_out for _, fit, w in chosen)),
        weights=[(candidate, float(weight)) for candidate, _, weight in chosen],
    )


def centered_targets(codes: Array, n_classes: int) -> Array:
    targets = one_hot(codes, n_classes)
    return targets - targets.mean(axis=0)


def _scores(candidate: Candidate, fit: Regression, codes: Array, anchors: Array) -> Array:
    kernel, basis = candidate.kernel, take(candidate.rows, anchors)
    coefficients = fit.coefficients
    labeled = np.flatnonzero(codes != UNLABELED)
    if len(labeled) > len(anchors):  # the anchors become landmarks for all the labels

        def terms(rows: Rows, targets: Array) -> tuple[Array, Array]:
            block = kernel.block(rows, basis)
            return block.T @ block, block.T @ targets

        targets = centered_targets(codes[labeled], coefficients.shape[1])
        gram, cross = sum_blocks(terms, take(candidate.rows, labeled), targets, width=len(anchors))
        gram += fit.noise * kernel.block(basis, basis)
        coefficients = solve_regularized(gram, cross, 1e-10 * gram.diagonal().mean() + 1e-300)
    return map_blocks(
        lambda rows: kernel.block(rows, basis) @ coefficients, candidate.rows, width=len(anchors)
    )
