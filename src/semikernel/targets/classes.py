"""One class a row."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax

from semikernel.core.labels import UNLABELED, LabelEncoder, one_hot
from semikernel.core.types import Array
from semikernel.targets.base import Target


class ClassTarget(Target):
    """A code is a place among `classes`, or `UNLABELED`. A distribution has their probabilities.

    Examples
    --------
    >>> target, codes = ClassTarget.parse(["ham", None, "spam"])
    >>> codes.tolist()
    [0, -1, 1]
    >>> target.labels(target.decode(np.array([[0.2, 0.8]]))).tolist()
    ['spam']
    """

    def __init__(self, classes: Any) -> None:
        self.classes: Array = np.asarray(classes)

    @classmethod
    def parse(cls, y: Any, unlabeled: Any = "auto") -> tuple[Self, Array]:
        encoder = LabelEncoder(unlabeled).fit(y)
        return cls(encoder.classes_), encoder.encode(y)

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, labels: Any) -> Array:
        labels = np.asarray(labels, object)
        codes, is_labeled = np.full(len(labels), UNLABELED), pd.notna(labels)
        known = pd.Index(self.classes.tolist())
        codes[is_labeled] = known.get_indexer(labels[is_labeled].tolist())
        return codes

    def labels(self, codes: Array) -> Array:
        return np.array([*self.classes.tolist(), None], object)[codes]

    def is_labeled(self, codes: Array) -> Array:
        return codes != UNLABELED

    def only(self, codes: Array, is_shown: Array) -> Array:
        return np.where(is_shown, codes, UNLABELED)

    def strata(self, codes: Array) -> Array:
        return codes

    def regression_targets(self, codes: Array) -> Array:
        return self.certain(codes) - self.sizes(codes) / len(codes)

    def distributions(self, scores: Array) -> Array:
        return softmax(scores, axis=1)

    def certain(self, codes: Array) -> Array:
        return one_hot(codes, self.n_outputs)

    def decode(self, distributions: Array) -> Array:
        return distributions.argmax(axis=1)

    def confidence(self, distributions: Array, predicted: Array | None = None) -> Array:
        if predicted is None:
            return distributions.max(axis=1)
        return distributions[np.arange(len(predicted)), predicted]

    def uncertainty(self, distributions: Array) -> Array:
        """One minus the margin between the two likeliest classes."""
        second, best = np.partition(distributions, -2, axis=1)[:, -2:].T
        return 1 - best + second

    def loss(self, predicted: Array, codes: Array) -> Array:
        return predicted != codes

    def counts(self, codes: Array) -> Counter[Any]:
        return Counter(dict(zip(self.classes.tolist(), self.sizes(codes).tolist(), strict=True)))

    def cells(self, codes: Array, is_blank: Array) -> pa.Array:
        return pa.array(self.classes.tolist()).take(pa.array(codes, mask=is_blank))

    def columns(self, distributions: Array) -> dict[str, Array]:
        names = (f"probability_{name}" for name in self.classes.tolist())
        return dict(zip(names, distributions.T, strict=True))

    # What follows exists only for classes.

    def sizes(self, codes: Array) -> Array:
        """The number of labeled rows in each class."""
        return np.bincount(codes[self.is_labeled(codes)], minlength=self.n_outputs)

    def subset(self, kept: Array, codes: Array) -> tuple[Self, Array]:
        """The target of just the classes with the codes `kept`, in that order, and its `codes`."""
        renumbered = np.full(self.n_outputs + 1, UNLABELED)
        renumbered[kept] = np.arange(len(kept))
        return type(self)(self.classes[kept]), renumbered[codes]

    def by_class(self, numbers: Any, default: float) -> Array:
        """A number for each class, from a mapping of some of them, or from None."""
        given = {} if numbers is None else dict(numbers)
        return np.array([given.get(name, default) for name in self.classes.tolist()], float)

    def costs(self, class_weight: Any, shares: Array) -> Array:
        """What it costs to miss a row of each class, under a classifier's `class_weight`."""
        return 1 / shares if isinstance(class_weight, str) else self.by_class(class_weight, 1)
