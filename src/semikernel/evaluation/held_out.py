"""One set of out-of-fold probabilities, which serves every judgment of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semikernel.core.progress import step
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.task import Task, class_probabilities, setting, with_settled_columns


@dataclass(frozen=True)
class HeldOut:
    """What `estimator` says of each tested row of `task` when refitted without that row's fold.

    A refit starts from nothing, so a label has no say in the choices that lead to its own answer.
    """

    estimator: Any
    task: Task
    probabilities: Array
    #: The estimator as it was given, which saves a fit if it is fitted.
    original: Any

    @property
    def rows(self) -> Array:
        return self.task.rows[self.task.is_tested]

    @property
    def codes(self) -> Array:
        return self.task.codes[self.task.is_tested]

    @cached_property
    def predicted(self) -> Array:
        return self.probabilities.argmax(axis=1)

    @cached_property
    def unlabeled_distributions(self) -> Array:
        """The class probabilities of the task's unlabeled rows, given all labels."""
        task, original = self.task, self.original
        others = np.flatnonzero(~task.is_labeled)
        if not len(others):
            return self.probabilities[:0]
        if not np.array_equal(getattr(original, "classes_", []), task.classes):
            return task.probabilities(self.estimator, task.is_labeled, take(task.X, others))
        if len(getattr(original, "label_distributions_", [])) > task.rows[-1]:
            return original.label_distributions_[task.rows[others]]
        return class_probabilities(original, take(task.X, others))


def hold_out(estimator: Any, X: Rows, y: Any, random_state: Seed) -> HeldOut:
    task = Task.of(X, y, setting(estimator, "unlabeled", "auto"), random_state)
    fresh = with_settled_columns(estimator, X)
    with step("Testing on held-out labels"):
        probabilities = _out_of_fold(fresh, task)[task.is_tested[task.is_labeled]]
    return HeldOut(fresh, task, probabilities, estimator)


def _out_of_fold(estimator: Any, task: Task) -> Array:
    """A row of probabilities for each labeled row."""
    labeled = task.is_labeled
    if task.n_folds and hasattr(estimator, "cross_fit"):
        return estimator.cross_fit(task.X, task.labels(labeled), task.folds[labeled])
    probabilities = np.zeros((len(labeled), len(task.classes)))
    for fold in range(task.n_folds):
        hidden = np.flatnonzero(task.folds == fold)
        shown = labeled & (task.folds != fold)
        probabilities[hidden] = task.probabilities(estimator, shown, take(task.X, hidden))
    return probabilities[labeled]
