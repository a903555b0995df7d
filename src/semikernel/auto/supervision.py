"""The labels of one fit, in the order in which its parts take them."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from semikernel.core.labels import UNLABELED, one_hot
from semikernel.core.origins import Origin
from semikernel.core.types import Array

if TYPE_CHECKING:
    from semikernel.auto.index import RowIndex

#: Labeled rows that enter a kernel matrix, unless it takes more to have a few of every class.
MAX_ANCHORS, ANCHORS_PER_CLASS = 800, 3


class Supervision:
    """The labeled rows of an index.

    Attributes
    ----------
    numbers, rows, codes, origins
        Each labeled row's number, content, class and origin, in a random order.
    classes
        The given code of each class. Here they are numbered by their rows, so that their names
        have no say in any random draw.
    n_anchors
        So many first ones enter kernel matrices, and get held-out scores. Every class is there.
    node_codes
        The class of each node of the index, or `UNLABELED`.
    """

    def __init__(
        self, index: "RowIndex", codes: Array, n_classes: int, origins: Array | None = None
    ) -> None:
        numbers = np.flatnonzero(codes != UNLABELED)
        self.classes = np.bincount(codes[numbers], index.turns[numbers] ** 0.5, n_classes).argsort()
        codes = np.append(self.classes.argsort(), UNLABELED)[codes]
        numbers = numbers[np.lexsort((codes[numbers], index.turns[numbers]))]
        place_in_class = pd.Series(numbers).groupby(codes[numbers]).cumcount().to_numpy()
        is_early = place_in_class < ANCHORS_PER_CLASS
        self.numbers = np.concatenate([numbers[is_early], numbers[~is_early]])
        self.n_anchors = int(min(max(MAX_ANCHORS, is_early.sum()), len(numbers)))
        self.rows, self.codes = index.rows[self.numbers], codes[self.numbers]
        self.origins = np.full(len(numbers), Origin.GIVEN.value, object)
        if origins is not None:
            self.origins[:] = np.asarray(origins)[self.numbers]
        self.n_classes, self.node_codes = n_classes, codes[index.nodes]
        self.counts = np.bincount(self.codes, minlength=n_classes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def anchor_codes(self) -> Array:
        return self.codes[: self.n_anchors]

    @cached_property
    def targets(self) -> Array:
        """The one-hot labels, centered."""
        return one_hot(self.codes, self.n_classes) - self.counts / len(self)

    @cached_property
    def is_testable(self) -> Array:
        """Which anchors can be held out: nothing else could predict the only label of a class."""
        return np.bincount(self.anchor_codes)[self.anchor_codes] > 1

    def folds(self, n_folds: int) -> Array:
        """A fold for each anchor, with every class spread over them."""
        return self.anchor_codes.argsort(kind="stable").argsort() % n_folds
