"""The labeled rows of one fit, in the order in which its parts take them."""

from functools import cached_property

import numpy as np
import pandas as pd

from semikernel.auto.index import RowIndex
from semikernel.core.labels import UNLABELED, Origin, one_hot
from semikernel.core.types import Array
from semikernel.model_selection.strata import stratified_folds

#: Labeled rows that enter a kernel matrix, unless it takes more to have a few of every class.
MAX_INDUCING, INDUCING_PER_CLASS = 800, 3


class LabeledSet:
    """The labeled rows of an index, and what a regression on them needs.

    Attributes
    ----------
    numbers, rows, codes, origins
        Each labeled row's number, content, class and origin, in a random order.
    classes
        The given code of each class. Here they are numbered by their rows, so that their names
        have no say in any random draw.
    counts
        The labels of each class.
    n_inducing
        So many first rows are the inducing points: they enter kernel matrices, and get held-out
        scores. Every class is among them.
    node_codes
        The class of each node of the index, or `UNLABELED`.
    """

    def __init__(
        self, index: RowIndex, codes: Array, n_classes: int, origins: Array | None = None
    ) -> None:
        numbers = np.flatnonzero(codes != UNLABELED)
        self.classes = np.bincount(codes[numbers], index.turns[numbers] ** 0.5, n_classes).argsort()
        codes = np.append(self.classes.argsort(), UNLABELED)[codes]
        numbers = numbers[np.lexsort((codes[numbers], index.turns[numbers]))]
        self.numbers, self.n_inducing = _inducing_first(numbers, strata=codes[numbers])
        self.rows, self.codes = index.rows[self.numbers], codes[self.numbers]
        self.origins = np.full(len(numbers), Origin.GIVEN.value, object)
        if origins is not None:
            self.origins[:] = np.asarray(origins)[self.numbers]
        self.n_classes, self.node_codes = n_classes, codes[index.nodes]
        self.counts = np.bincount(self.codes, minlength=n_classes)

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def targets(self) -> Array:
        """What the members regress on, of shape (labels, outputs): the one-hot labels, centered."""
        return one_hot(self.codes, self.n_classes) - self.counts / len(self)

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @property
    def inducing_codes(self) -> Array:
        return self.codes[: self.n_inducing]

    @property
    def is_labeled_node(self) -> Array:
        return self.node_codes != UNLABELED

    @cached_property
    def is_testable(self) -> Array:
        """Which inducing points can be held out: nothing could predict a class's only label."""
        return np.bincount(self.inducing_codes)[self.inducing_codes] > 1

    def evidence_subset(self) -> tuple[Array, Array]:
        """The inducing points by which kernels are compared, and their targets.

        Of hundreds of classes, some whole ones say more than one label of each.
        """
        n_classes = MAX_INDUCING // INDUCING_PER_CLASS
        rows = np.flatnonzero(self.inducing_codes < n_classes)[:MAX_INDUCING]
        return rows, self.targets[rows, :n_classes]

    def folds(self, n_folds: int) -> Array:
        """A fold for each inducing point, with every class spread over them."""
        return stratified_folds(self.inducing_codes, n_folds)

    def random_folds(self, n_folds: int, n_rows: int, random: np.random.RandomState) -> Array:
        """Such folds for the first `n_rows`, dealt anew at each call."""
        # The order of the classes decides which folds get the odd rows out.
        strata = random.permutation(self.n_classes)[self.codes[:n_rows]]
        return stratified_folds(strata, n_folds, tie_breaks=random.rand(len(strata)))


def _inducing_first(numbers: Array, strata: Array) -> tuple[Array, int]:
    """The row numbers with a few of every stratum first, and how many are inducing points."""
    place_in_stratum = pd.Series(numbers).groupby(strata).cumcount().to_numpy()
    is_early = place_in_stratum < INDUCING_PER_CLASS
    n_inducing = min(max(MAX_INDUCING, int(is_early.sum())), len(numbers))
    return np.concatenate([numbers[is_early], numbers[~is_early]]), n_inducing
