"""What a few labels say about the clusters."""

from typing import Any

import numpy as np

from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.index import SAMPLE_ROWS, RowIndex
from semikernel.auto.new_classes import NewClasses
from semikernel.core.labels import UNLABELED, one_hot

#: The weight of the class probabilities beside spectral features of length 1.
LABEL_WEIGHT = 2.0


class Guidance:
    """Features that draw the rows of a class together, from a `model` fitted on `index` and `y`.

    Attributes
    ----------
    features : ndarray of shape (sample, Q)
        Class probabilities, which fade to 0 for rows that no label reaches.
    view, coordinates
        The model's metric, in which rows of a class are neighbors, and the sample in it.
    labeled, codes : ndarray
        The labeled rows of the index, and their class numbers.
    """

    def __init__(self, model: SemiKernelClassifier, index: RowIndex, y: Any) -> None:
        codes, sample = model.label_encoder_.encode(y), index.order[:SAMPLE_ROWS]
        self.labeled = np.flatnonzero(codes != UNLABELED)
        self.codes, self.view = codes[self.labeled], model.predictor_.view
        self.coordinates = self.view(index.sample)
        is_reached = 1 - NewClasses(model, index, y).scores_of(index.sample)
        guesses = model.label_distributions_[sample] * is_reached[:, None]
        given = one_hot(codes[sample], len(model.classes_))
        self.features = LABEL_WEIGHT * np.where(given.any(axis=1, keepdims=True), given, guesses)
