"""What it means to predict one class a row: decoding, uncertainty, loss and costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from semikernel.core.types import Array


@dataclass(frozen=True)
class ClassPredictions:
    """For each of some rows, the code of a class and the probabilities of all classes."""

    predicted: Array
    probabilities: Array

    @classmethod
    def decode(cls, probabilities: Array) -> Self:
        """Each row gets its likeliest class."""
        return cls(probabilities.argmax(axis=1), probabilities)

    def __len__(self) -> int:
        return len(self.predicted)

    @cached_property
    def confidence(self) -> Array:
        return self.probabilities[np.arange(len(self)), self.predicted]

    @property
    def uncertainty(self) -> Array:
        return 1 - self.confidence

    def is_wrong(self, codes: Array) -> Array:
        """The zero-one loss of each row, given its true class."""
        return self.predicted != codes

    def without_costs(self, costs: Array) -> Self:
        """The same classes, with probabilities that are no longer multiplied by `costs`."""
        plain = self.probabilities / costs
        return replace(self, probabilities=plain / plain.sum(axis=1, keepdims=True))


def class_costs(class_weight: Any, classes: Array, counts: Array) -> Array:
    """What it costs to miss a row of each class, shaped like the classes' `counts`."""
    if isinstance(class_weight, str):
        return 1 / counts
    costs = {} if class_weight is None else dict(class_weight)
    return np.broadcast_to([costs.get(name, 1.0) for name in classes.tolist()], counts.shape)
