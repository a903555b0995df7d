"""Gaussian-process regression of the labels on one kernel."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from semikernel.auto.supervision import MAX_ANCHORS, Supervision, centered_targets
from semikernel.core.blocks import sum_blocks
from semikernel.core.linalg import inverse_definite, solve_regularized
from semikernel.core.ridge import KernelRidgePath
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows
from semikernel.kernels import Kernel

#: Noise variances, as shares of the kernel's mean diagonal.
NOISES = np.array([0.004, 0.02, 0.1, 0.4, 1.5])
NEWTON_STEPS = 4


class GaussianProcess:
    """A fit to the anchors' centered one-hot labels, averaged over the noise levels.

    One eigendecomposition gives every level's fit, evidence and leave-one-out scores. With hundreds
    of classes that would be slow, so the evidence is then that of some whole classes, and the fit
    takes the noise that they favor.
    """

    def __init__(self, kernel: Kernel, anchors: Rows, labels: Supervision) -> None:
        self._kernel, self._anchors, self._labels = kernel, anchors, labels
        self._is_whole = labels.n_anchors <= MAX_ANCHORS
        tried, targets = anchors, labels.targets
        if not self._is_whole:
            rows = labels.anchor_codes.argsort(kind="stable")[:MAX_ANCHORS]
            tried, targets = take(anchors, rows), targets[rows, : labels.anchor_codes[rows[-1]] + 1]
        self._path = KernelRidgePath(kernel.gram(tried, tried), targets)
        self._noises = NOISES * (self._path.values.mean() or 1)
        evidence = self._path.log_evidence(self._noises)
        self._posterior, self.log_evidence = softmax(evidence), float(logsumexp(evidence))
        self.noise = float(self._posterior @ self._noises)

    @cached_property
    def solution(self) -> "Solution":
        if self._is_whole:
            mean = self._noises, self._posterior
            return Solution(self._path.coefficients(*mean), self._path.held_out(*mean))
        return solve(self._kernel.gram(self._anchors, self._anchors), self._labels, self.noise)


class Solution(NamedTuple):
    coefficients: Array
    held_out: Array


def solve(gram: Array, labels: Supervision, noise: float) -> Solution:
    """The fit to the anchors at one noise level."""
    precision = inverse_definite(gram, noise)
    coefficients = precision @ labels.targets
    return Solution(coefficients, labels.targets - coefficients / precision.diagonal()[:, None])


def solve_logistic(gram: Array, labels: Supervision) -> Solution:
    """The same for two classes and a logistic likelihood, by Laplace's approximation.

    The coefficients give the second class's logit, less that of its share of the labels. Rows
    that are already right then hardly pull, so an exception with a label or two can be fitted.
    """
    is_second, share = labels.anchor_codes == 1, labels.anchor_codes.mean()
    logits = np.zeros(len(gram))
    for _ in range(NEWTON_STEPS):
        chances = expit(logits + logit(share)).clip(1e-6, 1 - 1e-6)
        noises = 1 / (chances * (1 - chances))
        responses = logits + (is_second - chances) * noises
        precision = inverse_definite(gram, noises)
        coefficients = precision @ responses
        logits = gram @ coefficients
    held_out = responses - coefficients / precision.diagonal()
    return Solution(coefficients[:, None], logistic_scores(held_out[:, None], share))


def logistic_scores(logits: Array, share: float) -> Array:
    return (expit(logits + logit(share)) - share) * np.array([-1, 1])


def fit_on_landmarks(
    kernel: Kernel, labeled: Rows, anchors: Rows, labels: Supervision, noise: float
) -> Array:
    """The anchors' coefficients that fit all labels, where those are more than the anchors."""

    def terms(rows: Rows, targets: Array) -> tuple[Array, Array]:
        block = kernel.block(rows, anchors)
        return block.T @ block, block.T @ targets

    targets = centered_targets(labels.codes, labels.n_classes)
    gram, cross = sum_blocks(terms, labeled, targets, width=labels.n_anchors)
    gram += noise * kernel.block(anchors, anchors)
    return solve_regularized(gram, cross, 1e-10 * gram.diagonal().mean() + 1e-300)
