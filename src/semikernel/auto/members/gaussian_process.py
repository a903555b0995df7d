"""Gaussian-process regression of the labels on one kernel."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from semikernel.auto.labeled_set import LabeledSet
from semikernel.core.linalg import inverse_definite
from semikernel.core.ridge import KernelRidgePath
from semikernel.core.rows import n_rows, take
from semikernel.core.types import Array, Rows
from semikernel.features.nystrom import NystromRidge
from semikernel.kernels import Kernel

#: Noise variances, as shares of the kernel's mean diagonal.
NOISES = np.array([0.004, 0.02, 0.1, 0.4, 1.5])
NEWTON_STEPS = 4


class KernelFit(NamedTuple):
    """Coefficients of the first labeled rows, and the inducing points' leave-one-out scores."""

    coefficients: Array
    held_out: Array


class GaussianProcess:
    """A fit to the labels' targets, whose noise is learned from the embedded `inducing` points.

    One eigendecomposition gives the evidence of every noise level and, if those points are all the
    labels, the fit averaged over the levels. Else the fit takes the noise that they favor.
    """

    def __init__(self, kernel: Kernel, inducing: Rows, labels: LabeledSet) -> None:
        self._kernel, self._labels = kernel, labels
        rows, targets = labels.evidence_subset()
        self._is_whole, tried = len(rows) == len(labels), take(inducing, rows)
        self._path = KernelRidgePath(kernel.gram(tried, tried), targets)
        self._noises = NOISES * (self._path.values.mean() or 1)
        evidence = self._path.log_evidence(self._noises)
        self._posterior, self.log_evidence = softmax(evidence), float(logsumexp(evidence))

    def fit(self, embedded: Rows, n_landmarks: int = 0) -> KernelFit:
        """Fit all labeled rows. The inducing points are the landmarks, and more if so asked."""
        if self._is_whole:
            mean = self._noises, self._posterior
            return KernelFit(self._path.coefficients(*mean), self._path.held_out(*mean))
        noise = self._posterior @ self._noises
        return solve(self._kernel, embedded, self._labels, noise, n_landmarks)


def solve(
    kernel: Kernel, embedded: Rows, labels: LabeledSet, noise: float, n_landmarks: int = 0
) -> KernelFit:
    """The fit to the first labeled rows, as many as are given, at one noise level.

    It is exact if they all are landmarks. The held-out scores rest on the landmarks alone.
    """
    n_landmarks, targets = max(n_landmarks, labels.n_inducing), labels.targets[: n_rows(embedded)]
    regression = NystromRidge(kernel, take(embedded, slice(n_landmarks)), noise)
    precision = inverse_definite(regression.gram, noise)
    coefficients = precision @ targets[:n_landmarks]
    held_out = targets[:n_landmarks] - coefficients / precision.diagonal()[:, None]
    if len(targets) > n_landmarks:
        coefficients = regression.coefficients(embedded, targets)
    return KernelFit(coefficients, held_out[: labels.n_inducing])


def solve_logistic(gram: Array, labels: LabeledSet) -> KernelFit:
    """The fit to two classes with a logistic likelihood, by Laplace's approximation.

    The coefficients give the second class's logit, less that of its share of the labels. Rows
    that are already right then hardly pull, so an exception with a label or two can be fitted.
    """
    is_second, share = labels.inducing_codes == 1, labels.inducing_codes.mean()
    logits = np.zeros(len(gram))
    for _ in range(NEWTON_STEPS):
        chances = expit(logits + logit(share)).clip(1e-6, 1 - 1e-6)
        noises = 1 / (chances * (1 - chances))
        responses = logits + (is_second - chances) * noises
        precision = inverse_definite(gram, noises)
        coefficients = precision @ responses
        logits = gram @ coefficients
    held_out = responses - coefficients / precision.diagonal()
    return KernelFit(coefficients[:, None], logistic_scores(held_out[:, None], share))


def logistic_scores(logits: Array, share: float) -> Array:
    return (expit(logits + logit(share)) - share) * np.array([-1, 1])
