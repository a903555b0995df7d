"""Draws of how the model's answers fare on the unlabeled rows. Every figure is read from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from semikernel.core.rows import draw_seed
from semikernel.core.types import Array, Seed
from semikernel.evaluation.evidence import Evidence
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.held_out import Guesses, HeldOut, class_costs
from semikernel.evaluation.recalibration import N_DRAWS, Recalibration, recalibrate

#: The number of imagined new rows that figures are about if hardly any row is unlabeled.
N_NEW_ROWS = 100_000


class Interval(NamedTuple):
    """An estimate, and the ends of its interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def places(level: float) -> list[float]:
        """The quantiles that they are."""
        return [0.5, (1 - level) / 2, (1 + level) / 2]

    @classmethod
    def of(cls, draws: Array, level: float) -> Self:
        return cls(*np.quantile(draws, cls.places(level)).tolist())


@dataclass(frozen=True)
class Population:
    """Numbers of rows by draw and class: `predicted` as it, `members` of it, and both (`found`)."""

    held_out: HeldOut
    evidence: Evidence
    recalibration: Recalibration
    predicted: Array
    members: Array
    found: Array
    #: Members among all rows, labeled or not.
    counts: Array
    random: np.random.Generator

    @classmethod
    def of(cls, held_out: HeldOut, random_state: Seed) -> Self:
        random = np.random.default_rng(draw_seed(random_state))
        evidence = Evidence.of(held_out)
        recalibration = recalibrate(held_out, evidence, random)
        n_answered = None if held_out.is_census else len(held_out.unlabeled)
        tally = _tally(recalibration, held_out.target, held_out.target_weights, n_answered, random)
        counts = tally[1] + held_out.task.label_counts
        if len(held_out.target) < MIN_TARGET_ROWS:
            weights = np.full(len(evidence.codes), N_NEW_ROWS / len(evidence.codes))
            tally = _tally(recalibration, evidence.guesses, weights, None, random)
        return cls(held_out, evidence, recalibration, *tally, counts, random)

    def worth(self, class_weight: Any) -> Array:
        """By draw and class: what a row that is labeled right adds to the weighted accuracy."""
        return worth_of(self.members, class_weight, self.held_out.task.classes)

    def score(self, class_weight: Any = None) -> Array:
        """Draws of the accuracy, with classes weighted as by a classifier's `class_weight`."""
        return np.sum(self.worth(class_weight) * self.found, axis=1)


def worth_of(members: Array, class_weight: Any, classes: Array) -> Array:
    """The weight of a row of each class, such that all `members` together weigh 1."""
    costs = class_costs(class_weight, classes, members.clip(1)) * (members > 0)
    return costs / np.sum(costs * members, axis=-1, keepdims=True)


def _tally(
    recalibration: Recalibration,
    guesses: Guesses,
    weights: Array,
    n_answered: int | None,
    random: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """Whole numbers of rows that are predicted, members and found, with their own luck.

    If only `n_answered` of the rows have a prediction, those of the others are drawn too.
    """
    found, missed = recalibration.expected_counts(guesses, weights)
    sizes = np.bincount(guesses.predicted, weights, found.shape[1])
    predicted = np.broadcast_to(sizes.round().astype(int), found.shape)
    if n_answered:
        shares = random.dirichlet(sizes * n_answered / sizes.sum() + 1e-9, N_DRAWS)
        predicted = random.multinomial(round(sizes.sum()), shares)
    found = random.binomial(predicted, (found / sizes.clip(1e-9)).clip(0, 1))
    n_wrong = (predicted - found).sum(axis=1)
    missed = random.multinomial(n_wrong, softmax(np.log(missed.clip(1e-30)), axis=1))
    return predicted, found + missed, found
