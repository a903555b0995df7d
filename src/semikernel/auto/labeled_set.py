"""The labeled rows of one fit, in the order in which its parts take them."""

from functools import cached_property

import numpy as np
import pandas as pd

from semikernel.auto.index import RowIndex
from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.model_selection.strata import stratified_folds
from semikernel.targets import ClassTarget, Target

#: Labeled rows that enter a kernel matrix, unless it takes more to have a few of every stratum.
MAX_INDUCING, INDUCING_PER_STRATUM = 800, 3


class LabeledSet:
    """The labeled rows of an index, and what a regression on them needs.

    Attributes
    ----------
    target : Target
        What the labels are.
    numbers, rows, codes, strata, origins
        Each labeled row's number, content, label, stratum and origin, in a random order.
    n_inducing
        So many first rows are the inducing points: they enter kernel matrices, and get held-out
        scores. Every stratum is among them.
    node_codes
        The code of each node of the index, labeled or not.
    """

    def __init__(
        self, index: RowIndex, target: Target, codes: Array, origins: Array | None = None
    ) -> None:
        numbers = np.flatnonzero(target.is_labeled(codes))
        strata = target.strata(codes[numbers])
        order = np.lexsort((strata, index.turns[numbers]))
        order, self.n_inducing = _inducing_first(order, strata[order])
        self.numbers, self.strata = numbers[order], strata[order]
        self.rows, self.codes = index.rows[self.numbers], codes[self.numbers]
        self.origins = np.full(len(numbers), Origin.GIVEN.value, object)
        if origins is not None:
            self.origins[:] = np.asarray(origins)[self.numbers]
        self.target, self.node_codes = target, codes[index.nodes]

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def targets(self) -> Array:
        """What the members regress on, of shape (labels, outputs)."""
        return self.target.regression_targets(self.codes)

    @property
    def n_outputs(self) -> int:
        return self.target.n_outputs

    @property
    def inducing_codes(self) -> Array:
        return self.codes[: self.n_inducing]

    @property
    def inducing_strata(self) -> Array:
        return self.strata[: self.n_inducing]

    @property
    def is_labeled_node(self) -> Array:
        return self.target.is_labeled(self.node_codes)

    @cached_property
    def is_testable(self) -> Array:
        """Which inducing points can be held out: nothing could predict a class's only label."""
        return np.bincount(self.inducing_strata)[self.inducing_strata] > 1

    def evidence_subset(self) -> tuple[Array, Array]:
        """The inducing points by which kernels are compared, and their targets.

        Of hundreds of classes, some whole ones say more than one label of each.
        """
        n_strata = MAX_INDUCING // INDUCING_PER_STRATUM
        rows = np.flatnonzero(self.inducing_strata < n_strata)[:MAX_INDUCING]
        return rows, self.targets[rows, :n_strata]

    def folds(self, n_folds: int) -> Array:
        """A fold for each inducing point, with every stratum spread over them."""
        return stratified_folds(self.inducing_strata, n_folds)


class LabeledClasses(LabeledSet):
    """Labeled rows that have one class each.

    The classes are numbered anew, by their rows, so that their names have no say in any random
    draw. `classes` has the given code of each.
    """

    target: ClassTarget

    def __init__(
        self, index: RowIndex, target: ClassTarget, codes: Array, origins: Array | None = None
    ) -> None:
        rows = np.flatnonzero(target.is_labeled(codes))
        keys = np.bincount(codes[rows], index.turns[rows] ** 0.5, target.n_outputs)
        self.classes = keys.argsort()
        super().__init__(index, *target.subset(self.classes, codes), origins)


def _inducing_first(numbers: Array, strata: Array) -> tuple[Array, int]:
    """The row numbers with a few of every stratum first, and how many are inducing points."""
    place_in_stratum = pd.Series(numbers).groupby(strata).cumcount().to_numpy()
    is_early = place_in_stratum < INDUCING_PER_STRATUM
    n_inducing = min(max(MAX_INDUCING, int(is_early.sum())), len(numbers))
    return np.concatenate([numbers[is_early], numbers[~is_early]]), n_inducing
