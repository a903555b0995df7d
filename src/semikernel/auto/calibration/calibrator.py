"""From the stack's scores to probabilities that match how often they are right."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from semikernel.auto.calibration.priors import ClassPriors
from semikernel.auto.calibration.selection import (
    N_POPULATION,
    SLOPE_SPREAD,
    OverlapTest,
    ScoredLabels,
    infer_selection,
)
from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import cluster_odds
from semikernel.auto.labeled_set import LabeledClasses, LabeledSet
from semikernel.auto.stacking import Stack
from semikernel.core.calibration import STRAY_LABELS
from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: Before any label is held out, scores times this and √Q are the best guess of logits.
INVERSE_TEMPERATURE = 3.3
#: However badly held-out labels fare, this much of it stays, so that classes keep their order.
MIN_SLOPE = 0.05
#: The prior chance that the columns say nothing about the class is this over Q. So with two or
#: three classes, no row is 90% sure until held-out labels or clear clusters show otherwise.
NO_SIGNAL = 0.48
#: The logits of a row of novelty v are scaled by 1 − NOVELTY_DAMPING·v³.
NOVELTY_DAMPING = 0.98


class Reliability(NamedTuple):
    """What the held-out labels say of a stack."""

    #: The factor from its scores to logits.
    inverse_temperature: float
    #: A last factor on the logits, which changes confidence and no class.
    caution: float
    #: The posterior chance that its scores say nothing.
    null_probability: float
    priors: ClassPriors


def reliability(index: RowIndex, stack: Stack, labels: LabeledClasses) -> Reliability:
    codes = labels.inducing_codes
    expected = INVERSE_TEMPERATURE * labels.n_outputs**0.5 / stack.gain
    # Nothing could predict the only label of a class, so it just counts toward the shares.
    held_out = expected * stack.held_out * labels.is_testable[:, None]
    scored = ScoredLabels(held_out[:, :, None], codes, labels.origins[: len(codes)])
    sample = index.in_views[index.main_name]
    overlap = OverlapTest(
        index.main_view(labels.rows.matrix[: len(codes)]),
        sample[~labels.is_labeled_node[: len(sample)]],
    )
    population = expected * stack.on_sample[:N_POPULATION, :, None]
    selection = infer_selection(scored, population, overlap, index.seed)
    # The slope is the inverse temperature, as a multiple of the expected one.
    slope, caution = max(selection.parameters[:, -1].mean(), MIN_SLOPE), 1.0
    if selection.is_by_columns and labels.is_testable.any():
        # Such rows can be easy, as a keyword's are. The prior slope then suits scores of their
        # size, and the weaker ones of other rows must not be blown up to it.
        weakness = _lead(population[:, :, 0]) / _lead(held_out[labels.is_testable])
        slope = min(slope, 1)
        caution = min(weakness / slope, 1)
    null_probability = _null_probability(held_out, slope, labels, cluster_odds(stack.candidates))
    priors = ClassPriors.shrunk(selection.shares, len(labels), index.has_categories, index.seed)
    return Reliability(expected * slope, caution, null_probability, priors)


def _null_probability(
    held_out: Array, slope: float, labels: LabeledClasses, cluster_odds: float
) -> float:
    """The posterior chance of a slope of 0. Clear clusters speak against it before any label."""
    offsets = np.log(labels.target.sizes(labels.codes) + 1)

    def log_likelihood(slope: float) -> float:
        logs = log_softmax(slope * held_out + offsets, axis=1)
        of_labels = logs[np.arange(len(logs)), labels.inducing_codes]
        return np.logaddexp(of_labels, np.log(STRAY_LABELS / labels.n_outputs)).sum()

    chance = NO_SIGNAL / labels.n_outputs
    odds = chance / (1 - chance) / cluster_odds
    evidence = log_likelihood(slope) - ((slope - 1) / SLOPE_SPREAD) ** 2 / 2 - log_likelihood(0)
    # Labels that fail lower the slope, and do not count twice: they may just lie far apart.
    return float(expit(np.log(odds) - max(evidence, 0)))


def _lead(scores: Array) -> float:
    return float(np.mean(scores.max(axis=1) - scores.mean(axis=1))) + 1e-12


class LogitCalibrator(Storable, tag="auto.Calibrator"):
    """Log probabilities from logits, drawn toward the class `priors` by `null_probability`.

    Rows that resemble no labeled row are drawn toward equal odds, by `novelty_damping`. Those of
    which less than `min_known` is known are drawn toward the priors, and reach them if nothing is.
    """

    def __init__(
        self,
        priors: Array,
        null_probability: float,
        novelty_damping: float = NOVELTY_DAMPING,
        min_known: float = 0,
    ) -> None:
        self.priors = priors
        self.null_probability = null_probability
        self.novelty_damping = novelty_damping
        self.min_known = min_known

    def __call__(self, logits: Array, novelty: Array, known: Array | float = 1) -> Array:
        logs = log_softmax(logits * (1 - self.novelty_damping * novelty[:, None] ** 3), axis=1)
        trust = (1 - self.null_probability) * np.reshape(self.support(known), (-1, 1))
        if trust.min(initial=1) > 1 - 1e-9:
            return logs
        return np.log(trust * np.exp(logs) + (1 - trust) * self.priors + 1e-300)

    def support(self, known: Array | float) -> Array:
        """From 0 for a row of which nothing is known, to 1 for one as full as the labeled ones."""
        return np.minimum((known + 1e-12) / (self.min_known + 1e-12), 1)


def least_known(labels: LabeledSet) -> float:
    """Half of what is known of the emptiest labeled rows. Such rows may well have a class."""
    return float(np.quantile(labels.rows.known, STRAY_LABELS, method="lower")) / 2
