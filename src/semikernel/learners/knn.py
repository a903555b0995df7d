"""Nearest neighbors by kernel distance."""

from typing import Any, Literal

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.estimators import any_rows
from semikernel.core.rows import sample_indices, take
from semikernel.core.types import Array, Rows
from semikernel.kernels import Kernel
from semikernel.kernels.search import KernelIndex
from semikernel.learners.base import KernelLearner

NEIGHBOR_COUNTS = (1, 3, 5, 9, 15)
#: The gap of a typical pair of rows. Beyond it, even the nearest label tells little.
TYPICAL_GAP = 2.0


class KernelKNN(KernelLearner, tag="learners.KernelKNN"):
    """A vote of the labeled rows z with the least k(x, x) − 2·k(x, z) + k(z, z).

    A tie goes to the nearer neighbors. For a row far from every label, the probabilities fade
    to uniform without changing the winner.

    `RBF` and kernels with features use a neighbor index. Under any other kernel, each query is
    compared with every labeled row.

    Parameters
    ----------
    kernel
        `RBF()` by default.
    n_neighbors
        By default, the best of 1, 3, 5, 9 and 15 by leave-one-out.
    weights
        "uniform", or "similarity" to weigh each vote by the normalized kernel value. For a kernel
        with features, that is a Gaussian of the distance.
    unlabeled
        The value that marks unlabeled rows, besides `None` and NaN.

    Attributes
    ----------
    kernel_ : Kernel
    n_neighbors_ : int
    """

    _stored = ("index_", "targets_", "n_neighbors_")

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        n_neighbors: int | None = None,
        weights: Literal["uniform", "similarity"] = "uniform",
        unlabeled: Any = "auto",
    ) -> None:
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.unlabeled = unlabeled

    def predict_proba(self, X: Rows) -> Array:
        """Each class's share of the vote; with multi-label targets, the share for each label."""
        check_is_fitted(self)
        prior = 0.5 if self._is_multilabel else 1 / len(self.classes_)

        def probabilities(rows: Rows) -> Array:
            gaps, found = self.index_.query(self.kernel_, rows, self.n_neighbors_)
            # The sliver lets self-training take the nearer of two unanimous rows first.
            sliver = 1e-8 * (1 + gaps[:, :1].clip(max=TYPICAL_GAP))
            trust = np.exp(TYPICAL_GAP - gaps[:, :1]).clip(1e-4, 1 - sliver)
            return prior + trust * (self._vote(gaps, found) - prior)

        return map_blocks(probabilities, any_rows(X), width=self.targets_.shape[1])

    def _class_scores(self, X: Rows) -> Array:
        return self.predict_proba(X) - 0.5 * self._is_multilabel

    def _learn(self, X: Rows, targets: Array) -> None:
        if self.weights not in ("uniform", "similarity"):
            raise InputError(f"weights must be 'uniform' or 'similarity'; got {self.weights!r}.")
        if self.n_neighbors is not None:
            check_scalar(self.n_neighbors, "n_neighbors", (int, np.integer), min_val=1)
        self.index_, self.targets_ = KernelIndex().fit(self.kernel_, X), targets.astype(bool)
        self.n_neighbors_ = int(min(self.n_neighbors or self._best_count(X), len(targets)))

    def _best_count(self, X: Rows) -> int:
        """Among counts at which a typical class can still win; the smallest of equals."""
        n = len(self.targets_)
        limit = min(np.median(self.targets_.sum(axis=0)), n - 1)
        counts = [count for count in NEIGHBOR_COUNTS if count <= limit]
        if len(counts) < 2:
            return 1
        rows = sample_indices(n, 1000, 0)
        gaps, found = self.index_.query(self.kernel_, take(X, rows), counts[-1] + 1)
        self_last = np.argsort(found == rows[:, None], kind="stable")
        gaps, found = (np.take_along_axis(part, self_last, 1) for part in (gaps, found))

        def errors(count: int) -> int:
            votes = self._vote(gaps[:, :count], found[:, :count])
            bar = 0.5 if self._is_multilabel else votes.max(axis=1, keepdims=True)
            return int(np.count_nonzero((votes >= bar) != self.targets_[rows]))

        return min(counts, key=errors)

    def _vote(self, gaps: Array, found: Array) -> Array:
        weights = np.ones(gaps.shape)
        if self.weights == "similarity":
            weights = np.exp(gaps.min(axis=1, keepdims=True) - gaps)
        weights += 1e-8 * 0.5 ** np.arange(gaps.shape[1])  # breaks ties
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("ik,ikq->iq", weights, self.targets_[found])
