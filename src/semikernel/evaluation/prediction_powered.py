"""Prediction-powered inference (Angelopoulos et al. 2023): from held-out labels to all other rows.

Every figure is made of means over the unlabeled rows. Each mean is estimated as

    what the model's probabilities expect there + the mean of (seen − expected) on held-out labels

The second term removes the model's bias, and its spread gives a normal interval. On audit rows
that is the textbook estimator. Other labels are first weighted to stand for the unlabeled rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr, ndtri

from semikernel.core.types import Array
from semikernel.evaluation.out_of_fold import OutOfFold

#: A normal interval has no width where no label has erred. So its variance allows for so many more
#: that did, as Agresti and Coull's does: then it ends where the exact one would.
UNSEEN_ERRORS = 2
#: The spread, in log odds, of the gap between the refits and the model that has all labels. With
#: it, 90% of the intervals hold on the yardstick's random labels.
REFIT_SPREAD = 0.15
#: Intervals are read from so many points of the normal distributions.
N_POINTS = 2000


class Interval(NamedTuple):
    """An estimate, and the ends of its interval."""

    value: float
    low: float
    high: float

    def in_percent(self, digits: int = 0, level: float | None = None, unit: str = "") -> str:
        """Such as "82% (59% to 97%)". Ends that read the same are left out."""
        value, low, high = (f"{share:.{digits}%}" for share in self)
        if low == high:
            return value + unit
        name = "" if level is None else f"{level:.0%} interval "
        return f"{value}{unit} ({name}{low} to {high})"


@dataclass(frozen=True)
class Estimate:
    """Some figures, with their errors to first order, so that they can be added and divided.

    Attributes
    ----------
    value : ndarray of shape (figures,)
    influence : ndarray of shape (labels, figures)
        What each held-out label adds to the error.
    step : ndarray of shape (figures,)
        What one more label could add.
    """

    value: Array
    influence: Array
    step: Array

    def __add__(self, other: "Estimate") -> "Estimate":
        step = np.maximum(self.step, other.step)
        return Estimate(self.value + other.value, self.influence + other.influence, step)

    def __sub__(self, other: "Estimate") -> "Estimate":
        step = np.maximum(self.step, other.step)
        return Estimate(self.value - other.value, self.influence - other.influence, step)

    def __truediv__(self, whole: "Estimate") -> "Estimate":
        """A part of a whole, which is taken to be no less than one label."""
        size = np.maximum(whole.value, whole.step / 2)
        ratio = np.clip(self.value / np.where(whole.value > 0, whole.value, size), 0, 1)
        return Estimate(ratio, (self.influence - ratio * whole.influence) / size, self.step / size)

    def dot(self, weights: Array) -> "Estimate":
        """One figure: the weighted sum of these."""
        step = np.sqrt(np.mean((self.step * weights)[weights > 0] ** 2, keepdims=True))
        return Estimate(self.value[None] @ weights, self.influence @ weights[:, None], step)


class BaselinePredictions(NamedTuple):
    """Another model's classes for some of the tested rows, and for some of the unlabeled ones.

    Positions count within each kind of row. They may repeat, if it was fitted several times.
    """

    tested_positions: Array
    tested: Array
    unlabeled_positions: Array
    unlabeled: Array


@dataclass(frozen=True)
class Weighting:
    """Estimates of shares of the unlabeled rows, from labels whose `weights` add up to 1.

    Attributes
    ----------
    class_weights : ndarray of shape (Q,)
        The weight that one more label of each class would have.
    shares : ndarray of shape (Q,) or None
        The classes' shares, if the weights rest on them. The labels cannot then tell them.
    unseen : float
        The share of rows in classes that have no label. Every model is wrong on those.
    """

    out_of_fold: OutOfFold
    weights: Array
    class_weights: Array
    shares: Array | None = None
    unseen: float = 0

    @cached_property
    def members(self) -> Estimate:
        """Of each class."""
        return self._share(lambda _, classes: classes)

    @cached_property
    def found(self) -> Estimate:
        """Of each class, and predicted as such."""
        return self._share(lambda predicted, classes: predicted * classes)

    @property
    def predicted(self) -> Estimate:
        """Predicted as each class."""
        return self._share(lambda predicted, _: predicted)

    @cached_property
    def recall(self) -> Estimate:
        """Labels that were picked by class tell it alone, however unsure the shares are."""
        if self.shares is None:
            return self.found / self.members
        out_of_fold, zeros = self.out_of_fold, np.zeros(len(self.shares))
        labels, is_right = out_of_fold.target.certain(out_of_fold.codes), ~out_of_fold.is_wrong
        found = _rectified(zeros, labels * is_right[:, None], self.weights, self.class_weights)
        return found / _rectified(zeros, labels, self.weights, self.class_weights)

    def confused(self, true: Array, named: Array) -> Estimate:
        """For each pair of the two: of the class `true`, and predicted as `named`."""
        return self._share(lambda predicted, classes: classes[:, true] * predicted[:, named], true)

    def score(self, class_weight: Any = None, found: Estimate | None = None) -> Estimate:
        """The accuracy, with classes weighted as by a classifier's `class_weight`."""
        if isinstance(class_weight, str):
            is_tested = self.out_of_fold.is_class_tested
            return (found / self.members if found else self.recall).dot(is_tested / is_tested.sum())
        found, costs = found or self.found, self.out_of_fold.target.by_class(class_weight, 1)
        return found.dot((1 - self.unseen) * costs) / self.members.dot(costs)

    def found_by(self, baseline: BaselinePredictions) -> Estimate:
        """`found` for another model, from where it disagrees on tested and on unlabeled rows."""
        out_of_fold, target = self.out_of_fold, self.out_of_fold.target

        def lead(theirs: Array, ours: Array) -> Array:
            return target.certain(theirs) - target.certain(ours)

        rows = baseline.tested_positions
        shape = len(self.weights), len(rows)
        answered = sp.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), shape)
        leads = lead(baseline.tested, out_of_fold.tested.predicted[rows])
        # A row that was answered twice is still one label.
        misses = answered @ (leads * self._misses[rows])
        counts = answered.sum(axis=1)
        weights = self.weights * (counts > 0) / max(self.weights @ (counts > 0), 1e-300)
        expected = np.zeros(target.n_outputs)
        if out_of_fold.has_population:
            asked, ours = baseline.unlabeled_positions, out_of_fold.unlabeled
            leads = lead(baseline.unlabeled, ours.predicted[asked])
            expected = np.mean(leads * ours.distributions[asked], axis=0)
        residuals = misses / counts.clip(1)[:, None]
        return self.found + _rectified(expected, residuals, weights, self.class_weights)

    @cached_property
    def _misses(self) -> Array:
        """Each label less its probabilities. Without unlabeled rows, those have no use."""
        out_of_fold = self.out_of_fold
        labels = out_of_fold.target.certain(out_of_fold.codes)
        return labels - out_of_fold.has_population * out_of_fold.tested.distributions

    def _share(self, cells: Callable[[Array, Array], Array], of: Any = slice(None)) -> Estimate:
        """The mean of `cells(predicted, true)`, whose arguments are one-hot. It is linear in the
        second, so probabilities in its place give what is expected."""
        out_of_fold, target = self.out_of_fold, self.out_of_fold.target
        tested, population = out_of_fold.tested, out_of_fold.population
        predicted = target.certain(tested.predicted)
        residuals = cells(predicted, target.certain(out_of_fold.codes))
        expected = np.zeros(residuals.shape[1])
        if out_of_fold.has_population:
            residuals = residuals - cells(predicted, tested.distributions)
            rows = cells(target.certain(population.predicted), population.distributions)
            expected = np.average(rows, axis=0, weights=out_of_fold.population_weights)
        return _rectified(expected, residuals, self.weights, self.class_weights[of])


def _rectified(expected: Array, residuals: Array, weights: Array, step: Array) -> Estimate:
    rectifier = weights @ residuals
    return Estimate(expected + rectifier, weights[:, None] * (residuals - rectifier), step)


@dataclass(frozen=True)
class Inference:
    """Intervals over `weightings` that are as likely each, such as one for each draw of shares.

    They reach `stretch` times as far out as their level asks for.
    """

    out_of_fold: OutOfFold
    weightings: list[Weighting]
    stretch: float = 1

    def interval(self, figure: Callable[[Weighting], Estimate], level: float) -> Interval:
        """Of one share from 0 to 1."""
        return Interval(*self.intervals(figure, level)[:, 0].clip(0, 1).tolist())

    def intervals(self, figure: Callable[[Weighting], Estimate], level: float) -> Array:
        """The values of some figures, and the two ends of their intervals, in three rows."""
        n_rows = self.out_of_fold.n_unlabeled if self.out_of_fold.has_population else np.inf
        return self._ends([(w, figure(w)) for w in self.weightings], n_rows, REFIT_SPREAD, level)

    def shares(self, level: float) -> Array:
        """`intervals` of the classes' shares of the unlabeled rows, however few those are."""

        def members(weighting: Weighting) -> Estimate:
            if (shares := weighting.shares) is None:
                return weighting.members
            return Estimate(shares, 0 * weighting.members.influence, 0 * shares)

        estimates = [(weighting, members(weighting)) for weighting in self.weightings]
        gap = 0 if self.out_of_fold.from_audit else REFIT_SPREAD
        return self._ends(estimates, max(self.out_of_fold.n_unlabeled, 1), gap, level).clip(0, 1)

    def _ends(
        self, estimates: list[tuple[Weighting, Estimate]], n_rows: float, gap: float, level: float
    ) -> Array:
        """For figures about `n_rows` rows, whose log odds may be off by a further `gap`."""
        units, n = self.out_of_fold.units, len(self.out_of_fold.units)
        by_unit = sp.csr_array((np.ones(n), (units, np.arange(n))))  # a unit's rows err together
        values, spreads = [], []
        for weighting, estimate in estimates:
            variance = np.sum((by_unit @ estimate.influence) ** 2, axis=0)
            variance += UNSEEN_ERRORS * estimate.step**2
            # The unlabeled rows are a sample too, and have their own luck.
            variance *= 1 + 1 / (weighting.weights @ weighting.weights) / n_rows
            share = np.abs(estimate.value).clip(0, 1)
            variance += (gap * share * (1 - share)) ** 2
            values.append(estimate.value)
            spreads.append(np.sqrt(variance))
        points = np.random.default_rng(0).permutation(ndtri((np.arange(N_POINTS) + 0.5) / N_POINTS))
        turns = np.arange(N_POINTS) % len(values)
        draws = np.array(values)[turns] + points[:, None] * np.array(spreads)[turns]
        tail = ndtr(self.stretch * ndtri((1 - level) / 2))
        return np.quantile(draws, [0.5, tail, 1 - tail], axis=0)
