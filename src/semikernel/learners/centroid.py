"""The nearest centroid in a kernel's feature space."""

import numpy as np

from semikernel.core.blocks import sum_blocks
from semikernel.core.types import Array, Rows
from semikernel.learners.base import LinearLearner
from semikernel.learners.feature_maps import EmpiricalKernelMap


class KernelCentroid(LinearLearner, tag="learners.KernelCentroid"):
    """The class C with the least k(x, x) − (2/|C|)·Σk(x, xⱼ) + (1/|C|²)·ΣΣk(xⱼ, xₖ).

    With multi-label targets, a row gets a label if it is nearer to the centroid of the rows that
    have it than to that of the rows that don't. The parameters are those of `LSSVM`, without
    `ridge`.

    Attributes
    ----------
    kernel_ : Kernel
    approximation_ : str
    """

    def _learn(self, X: Rows, targets: Array) -> None:
        self._fit_basis(X)
        if not self._is_multilabel:
            self.weights_, self.intercept_ = self._centroid_scores(X, targets)
            return
        weights, intercepts = self._centroid_scores(X, np.hstack([targets, 1 - targets]))
        is_constant = np.ptp(targets, axis=0) == 0  # one of the two centroids does not exist
        self.weights_ = np.subtract(*np.hsplit(weights, 2)) * ~is_constant
        differences = np.subtract(*np.hsplit(intercepts, 2))
        self.intercept_ = np.where(is_constant, 2 * targets[0] - 1, differences)

    def _centroid_scores(self, X: Rows, members: Array) -> tuple[Array, Array]:
        """Weights and intercepts of 2·φ(x)ᵀμ − ‖μ‖², which is largest for the nearest mean μ."""
        basis, shares = self.basis_, members / np.maximum(members.sum(axis=0), 1)
        (totals,) = sum_blocks(
            lambda rows, shares: [shares.T @ basis.basis(rows)], X, shares, width=basis.rank_
        )
        means = basis.whiten(totals).T
        weights = shares if isinstance(basis, EmpiricalKernelMap) else means
        return 2 * weights, -np.sum(weights * means, axis=0)
