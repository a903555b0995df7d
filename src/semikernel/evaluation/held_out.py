"""One set of out-of-fold probabilities, which serves every judgment of a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semikernel.auto import SemiKernelClassifier
from semikernel.core.labels import UNLABELED
from semikernel.core.origins import Origin
from semikernel.core.progress import step
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.task import (
    Task,
    fitted_probabilities,
    setting,
    some_labels,
    with_settled_columns,
)

MIN_TESTED = 10
#: The unlabeled rows that stand for all: about this many, and of each predicted class at least
#: this many, if it has them.
N_TARGET_ROWS, MIN_CLASS_ROWS = 3_000, 10


@dataclass(frozen=True)
class Guesses:
    """A model's classes for some rows, and its probabilities free of any class weights."""

    predicted: Array
    probabilities: Array

    def __len__(self) -> int:
        return len(self.predicted)

    @cached_property
    def confidence(self) -> Array:
        return self.probabilities[np.arange(len(self)), self.predicted]


@dataclass(frozen=True)
class HeldOut:
    """What a model says of each tested row of `task` when refitted without that row's fold.

    A refit starts from nothing, so a label has no say in the choices that lead to its own answer.
    """

    task: Task
    tested: Guesses
    #: What the model with all labels says of the task's unlabeled rows.
    unlabeled: Guesses
    #: The same for rows that stand for all unlabeled ones, and how many rows each stands for.
    target: Guesses
    target_weights: Array
    class_weight: Any
    #: The class shares that the probabilities assume; and those that the user gave, or NaN.
    shares: Array
    known_shares: Array

    @property
    def rows(self) -> Array:
        return self.task.rows[self.task.is_tested]

    @property
    def codes(self) -> Array:
        return self.task.codes[self.task.is_tested]

    @property
    def origins(self) -> Array:
        return self.task.origins[self.task.is_tested]

    @property
    def units(self) -> Array:
        return self.task.units[self.task.is_tested]

    @property
    def is_class_tested(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.task.classes)) > 0

    @property
    def n_unlabeled(self) -> float:
        return float(self.target_weights.sum())

    @property
    def has_target(self) -> bool:
        """Whether figures are about the unlabeled rows, and not new rows like the labeled ones."""
        return len(self.target) >= MIN_TARGET_ROWS

    def among(self, n_rows: int) -> "HeldOut":
        """The same for a table of `n_rows` rows, of whose unlabeled ones X has a uniform sample."""
        if n_rows == self.task.n_rows:
            return self
        growth = 1 + (n_rows - self.task.n_rows) / self.target_weights.sum()
        return replace(self, target_weights=growth * self.target_weights)

    @cached_property
    def from_audit(self) -> bool:
        return self.has_target and bool(np.sum(self.origins == Origin.AUDIT) >= MIN_TESTED)

    @cached_property
    def is_scored(self) -> Array:
        return self.counts_origin(self.origins)

    def counts_origin(self, origins: Array) -> Array:
        """Audit rows need no assumption on how they were chosen, so they count alone."""
        if not self.has_target:
            return np.ones(len(origins), bool)
        return origins == Origin.AUDIT if self.from_audit else origins != Origin.SEARCHED


def hold_out(
    estimator: Any, X: Rows, y: Any, origins: Any, groups: Any, random_state: Seed
) -> HeldOut:
    task = Task.of(estimator, X, y, origins, groups, random_state)
    return hold_out_task(estimator, task, with_settled_columns(estimator, X))


def hold_out_task(estimator: Any, task: Task, fresh: Any = None) -> HeldOut:
    """`fresh` is the clone to refit, if it differs from `estimator` in its settings."""
    fresh = estimator if fresh is None else fresh
    with step("Testing on held-out labels"):
        model = estimator if _is_fitted(estimator, task) else task.fit(fresh, task.is_labeled)
        tested = _out_of_fold(fresh, task, model)[task.is_tested[task.is_labeled]]
    return with_model(task, tested, model)


def with_model(task: Task, tested: Array, model: Any) -> HeldOut:
    """Join held-out probabilities with a model of all labels, fitted on all rows or the task's."""
    others = np.flatnonzero(~task.is_labeled)
    known = model.label_distributions_ if isinstance(model, SemiKernelClassifier) else np.empty(0)
    if len(known) == task.n_rows:
        sample = known[task.rows[others]]
        answered = np.delete(np.arange(task.n_rows), task.rows[task.is_labeled])
    else:
        known = sample = fitted_probabilities(model, task.X, others)
        answered = np.arange(len(others))
    chosen, weights = _stratified_sample(known.argmax(axis=1)[answered])
    n_unlabeled = task.n_rows - task.is_labeled.sum()
    class_weight = setting(model, "class_weight", None)
    shares = getattr(model, "class_shares_", task.label_counts / task.label_counts.sum())
    costs = class_costs(class_weight, task.classes, shares)
    given = dict(stated) if (stated := setting(model, "class_shares", None)) is not None else {}

    def guesses(probabilities: Array) -> Guesses:
        plain = probabilities / costs
        return Guesses(probabilities.argmax(axis=1), plain / plain.sum(axis=1, keepdims=True))

    return HeldOut(
        task,
        guesses(tested),
        guesses(sample),
        guesses(known[answered[chosen]]),
        weights * n_unlabeled / max(len(answered), 1),
        class_weight,
        shares,
        np.array([given.get(name, np.nan) for name in task.classes.tolist()]),
    )


def without_model(task: Task) -> HeldOut:
    """The tested rows alone, with guesses that are always wrong, to hold other models against."""
    n_classes, n = len(task.classes), task.is_tested.sum()
    tested, nothing = (
        Guesses(np.full(size, UNLABELED), np.zeros((size, n_classes))) for size in (n, 0)
    )
    shares, unknown = task.label_counts / task.label_counts.sum(), np.full(n_classes, np.nan)
    return HeldOut(task, tested, nothing, nothing, np.zeros(0), None, shares, unknown)


def class_costs(class_weight: Any, classes: Array, counts: Array) -> Array:
    """What it costs to miss a row of each class, shaped like the classes' `counts`."""
    if isinstance(class_weight, str):
        return 1 / counts
    costs = {} if class_weight is None else dict(class_weight)
    return np.broadcast_to([costs.get(name, 1.0) for name in classes.tolist()], counts.shape)


def _is_fitted(estimator: Any, task: Task) -> bool:
    """A default classifier that was loaded from a file has no answers for its rows."""
    if isinstance(estimator, SemiKernelClassifier):
        return len(
            getattr(estimator, "label_distributions_", [])
        ) == task.n_rows and np.array_equal(estimator.classes_, task.classes)
    return np.array_equal(getattr(estimator, "classes_", []), task.classes)


def _stratified_sample(strata: Array) -> tuple[Array, Array]:
    """Positions of a sample, and the number of rows that each stands for."""
    sizes = np.bincount(strata)
    quotas = (
        np.ceil(sizes * N_TARGET_ROWS / max(len(strata), 1)).clip(MIN_CLASS_ROWS).clip(max=sizes)
    )
    order = np.random.default_rng(0).permutation(len(strata))
    places = pd.Series(order).groupby(strata[order]).cumcount().to_numpy()
    chosen = order[places < quotas[strata[order]]]
    return chosen, sizes[strata[chosen]] / quotas[strata[chosen]]


def _out_of_fold(estimator: Any, task: Task, model: Any) -> Array:
    """A row of probabilities for each labeled row. `model` has all labels."""
    labeled = task.is_labeled
    if task.n_folds and isinstance(estimator, SemiKernelClassifier):
        labels = some_labels(task.codes, task.classes, labeled)
        # Refits that guessed other shares would err in other ways than the model does.
        return estimator.cross_fit(
            task.index or task.X, labels, task.folds[labeled], origins=task.origins, like=model
        )
    probabilities = np.zeros((len(labeled), len(task.classes)))
    for fold in range(task.n_folds):
        hidden = np.flatnonzero(task.folds == fold)
        probabilities[hidden] = task.probabilities(
            estimator, labeled & (task.folds != fold), hidden
        )
    return probabilities[labeled]
