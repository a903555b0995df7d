"""From class scores to probabilities."""

from typing import Self

import numpy as np

from semikernel.core.blocks import map_blocks
from semikernel.core.calibration import fit_temperature, probabilities
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Seed
from semikernel.features import Reduced
from semikernel.kernels import Kernel

#: For scores on the scale of 0/1 codes: a full lead is then worth odds of about 150.
PRIOR_TEMPERATURE = 0.2
#: Labeled rows that are kept to compare new rows with.
KEPT_ROWS = 300


class Calibrator(Storable, tag="adaptation.Calibrator"):
    """A softmax that is calibrated on left-out rows, and flattens away from all labeled rows."""

    _stored = ("temperature_", "labeled_", "usual_similarity_")

    def __init__(self, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def fit(self, kernel: Kernel, X: Matrix, codes: Array, scores: Array, targets: Array) -> Self:
        """X and `codes` are labeled rows; `scores` are left-out answers to one-hot `targets`."""
        self.temperature_ = fit_temperature(
            scores, targets.argmax(axis=1), PRIOR_TEMPERATURE, stray=0
        )
        self.labeled_ = Reduced(rank=KEPT_ROWS, random_state=self.random_state, stratify=True)
        anchors = self.labeled_.approximate(kernel, X, codes).anchors_
        similarities = kernel.gram(anchors, anchors)
        np.fill_diagonal(similarities, 0)
        self.usual_similarity_ = np.median(similarities.max(axis=1)) if kernel.is_nonnegative else 0
        return self

    def __call__(self, X: Matrix, scores: Array) -> Array:
        return probabilities(scores, self.temperature_, self._familiarity(X))

    def _familiarity(self, X: Matrix) -> Array | float:
        """1 for a row at least half as like a labeled row as those are like each other."""
        if not self.usual_similarity_:
            return 1.0
        labeled = self.labeled_
        nearest = map_blocks(lambda rows: labeled.basis(rows).max(axis=1), X, width=labeled.rank_)
        return (2 * nearest / self.usual_similarity_).clip(1e-6, 1)
