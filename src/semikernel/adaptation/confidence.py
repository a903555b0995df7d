"""From class scores to probabilities."""

from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from semikernel.core.blocks import map_blocks
from semikernel.core.labels import break_ties
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Seed
from semikernel.features import Reduced
from semikernel.kernels import Kernel


class Confidence(Storable):
    """A softmax that is calibrated on left-out rows, and flattens away from all labeled rows."""

    _stored = ("sharpness_", "labeled_", "usual_similarity_")

    def __init__(self, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def fit(self, kernel: Kernel, X: Matrix, codes: Array, scores: Array, targets: Array) -> Self:
        """X and `codes` are labeled rows; `scores` are left-out answers to one-hot `targets`."""

        def loss(shift: float) -> float:
            return shift**2 - np.vdot(targets, log_softmax(5 * np.exp(shift) * scores, axis=1))

        self.sharpness_ = 5 * np.exp(minimize_scalar(loss, bounds=(-5, 3), method="bounded").x)
        self.labeled_ = Reduced(rank=300, random_state=self.random_state, stratify=True)
        anchors = self.labeled_.approximate(kernel, X, codes).anchors_
        similarities = kernel.gram(anchors, anchors)
        np.fill_diagonal(similarities, 0)
        self.usual_similarity_ = np.median(similarities.max(axis=1)) if kernel.is_nonnegative else 0
        return self

    def __call__(self, X: Matrix, scores: Array) -> Array:
        return break_ties(softmax(self.sharpness_ * self._familiarity(X) * scores, axis=1), scores)

    def _familiarity(self, X: Matrix) -> Array | float:
        """1 for a row at least half as like a labeled row as those are like each other."""
        if not self.usual_similarity_:
            return 1.0
        labeled = self.labeled_
        nearest = map_blocks(lambda rows: labeled.basis(rows).max(axis=1), X, width=labeled.rank_)
        return (2 * nearest / self.usual_similarity_).clip(1e-6, 1)[:, None]
