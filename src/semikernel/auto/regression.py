"""Gaussian-process regression of the labels on one kernel."""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from semikernel.auto.supervision import Supervision, centered_targets
from semikernel.core.blocks import sum_blocks
from semikernel.core.linalg import solve_regularized
from semikernel.core.ridge import KernelRidgePath
from semikernel.core.types import Array, Rows
from semikernel.kernels import Kernel

#: Noise variances, as shares of the kernel's mean diagonal.
NOISES = np.array([0.004, 0.02, 0.1, 0.4, 1.5])


class GaussianProcess:
    """A fit to the anchors' centered one-hot labels, averaged over the noise levels.

    One eigendecomposition gives every level's fit, evidence and leave-one-out scores.
    """

    def __init__(self, gram: Array, targets: Array) -> None:
        self._path = KernelRidgePath(gram, targets)
        self._noises = NOISES * (self._path.values.mean() or 1)
        evidence = self._path.log_evidence(self._noises)
        self._posterior, self.log_evidence = softmax(evidence), float(logsumexp(evidence))
        self.noise = float(self._posterior @ self._noises)

    @cached_property
    def held_out(self) -> Array:
        return self._path.held_out(self._noises, self._posterior)

    @cached_property
    def coefficients(self) -> Array:
        return self._path.coefficients(self._noises, self._posterior)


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
