"""Gaussian-process regression of the labels on one kernel."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from semikernel.auto.supervision import ANCHORS_PER_CLASS, MAX_ANCHORS, Supervision
from semikernel.core.blocks import sum_blocks
from semikernel.core.linalg import inverse_definite, solve_regularized
from semikernel.core.ridge import KernelRidgePath
from semikernel.core.rows import n_rows, take
from semikernel.core.types import Array, Rows
from semikernel.kernels import Kernel

#: Noise variances, as shares of the kernel's mean diagonal.
NOISES = np.array([0.004, 0.02, 0.1, 0.4, 1.5])
NEWTON_STEPS = 4


class Solution(NamedTuple):
    """Coefficients of the first labeled rows, and each anchor's scores without its own label."""

    coefficients: Array
    held_out: Array


class GaussianProcess:
    """A fit to the centered one-hot labels, whose noise is learned from the embedded `anchors`.

    One eigendecomposition gives the evidence of every noise level and, if the anchors are all the
    labels, the fit averaged over the levels. Else the fit takes the noise that they favor.
    """

    def __init__(self, kernel: Kernel, anchors: Rows, labels: Supervision) -> None:
        self._kernel, self._labels = kernel, labels
        # Of hundreds of classes, some whole ones say more than one label of each.
        n_classes = MAX_ANCHORS // ANCHORS_PER_CLASS
        rows = np.flatnonzero(labels.anchor_codes < n_classes)[:MAX_ANCHORS]
        self._is_whole, tried = len(rows) == len(labels), take(anchors, rows)
        self._path = KernelRidgePath(kernel.gram(tried, tried), labels.targets[rows, :n_classes])
        self._noises = NOISES * (self._path.values.mean() or 1)
        evidence = self._path.log_evidence(self._noises)
        self._posterior, self.log_evidence = softmax(evidence), float(logsumexp(evidence))

    def fit(self, labeled: Rows, n_landmarks: int = 0) -> Solution:
        """`labeled` has all labeled rows. The anchors are landmarks, and more if so asked."""
        if self._is_whole:
            mean = self._noises, self._posterior
            return Solution(self._path.coefficients(*mean), self._path.held_out(*mean))
        noise = self._posterior @ self._noises
        return solve(self._kernel, labeled, self._labels, noise, n_landmarks)


def solve(
    kernel: Kernel, labeled: Rows, labels: Supervision, noise: float, n_landmarks: int = 0
) -> Solution:
    """The fit to the first labeled rows, as many as are given, at one noise level.

    It is exact if they all are landmarks. The held-out scores rest on the landmarks alone.
    """
    n_landmarks, targets = max(n_landmarks, labels.n_anchors), labels.targets[: n_rows(labeled)]
    landmarks = take(labeled, slice(n_landmarks))
    gram = kernel.gram(landmarks, landmarks)
    precision = inverse_definite(gram, noise)
    coefficients = precision @ targets[:n_landmarks]
    held_out = targets[:n_landmarks] - coefficients / precision.diagonal()[:, None]

    def terms(rows: Rows, targets: Array) -> tuple[Array, Array]:
        block = kernel.block(rows, landmarks)
        return block.T @ block, block.T @ targets

    if len(targets) > n_landmarks:
        system, cross = sum_blocks(terms, labeled, targets, width=n_landmarks)
        system += noise * gram
        coefficients = solve_regularized(system, cross, 1e-10 * system.diagonal().mean() + 1e-300)
    return Solution(coefficients, held_out[: labels.n_anchors])


def solve_logistic(gram: Array, labels: Supervision) -> Solution:
    """The fit to two classes with a logistic likelihood, by Laplace's approximation.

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
