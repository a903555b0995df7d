"""Which held-out labels can speak for the unlabeled rows, and with what weights."""

from dataclasses import replace

import numpy as np

from semikernel.auto.calibration.priors import ClassPriors
from semikernel.auto.calibration.selection import (
    N_COMPARED,
    N_POPULATION,
    OverlapTest,
    ScoredLabels,
    Selection,
    infer_selection,
)
from semikernel.core.labels import Origin
from semikernel.core.rows import draw_seed, sample_rows
from semikernel.core.types import Array, Seed
from semikernel.evaluation.out_of_fold import MIN_TESTED, OutOfFold, Predictions
from semikernel.evaluation.prediction_powered import Inference, Weighting

#: No model is believed beyond this chance of being wrong.
FLOOR = 1e-3
#: Labels count as the hard rows if the model is less sure of them by so many standard deviations.
#: On the yardstick, this parts all rows chosen by margin or suggestion from all other ways.
HARDER = 0.4
#: Weights never quite undo a choice of rows. Intervals this much wider hold on the yardstick.
STRETCH = 1.4

TOO_FEW = (
    f"Too few labels to estimate accuracy. It takes {MIN_TESTED}, and two or more in most classes."
)
TIED = "Equal rows, and those of one group, count as one."
NEEDS_AUDIT = "Accuracy cannot be estimated. {} It takes audit rows, drawn from all rows."


def inference_or_reason(out_of_fold: OutOfFold, random_state: Seed) -> Inference | str:
    """What all figures come from, or why the labels cannot give any."""
    sample, is_scored = out_of_fold.sample, out_of_fold.is_scored
    if len(out_of_fold.codes) < MIN_TESTED or out_of_fold.is_class_tested.mean() <= 0.5:
        counts = out_of_fold.label_counts
        is_tied = counts[counts > 1].sum() > len(out_of_fold.codes)
        return f"{TOO_FEW} {TIED}" if is_tied else TOO_FEW
    if out_of_fold.from_audit or not out_of_fold.has_population:
        return Inference(out_of_fold, _with_unseen([_weighting(out_of_fold, 1.0 * is_scored)]))
    are_searched = is_scored.sum() < MIN_TESTED or len(set(out_of_fold.codes[is_scored])) < 2
    if are_searched or (selection := _selection(out_of_fold, draw_seed(random_state))).is_queue:
        return NEEDS_AUDIT.format("The labeled rows were searched for, so they are not typical.")
    are_harder = _are_harder(out_of_fold)
    # Between hard rows the model is sure for good reasons. Beyond other labels, nothing tests it.
    if selection.is_by_columns and not are_harder:
        return NEEDS_AUDIT.format("The labeled rows are unlike the others.")
    draws, is_by_class = selection.shares, selection.is_by_class
    are_given = np.all(sample.origins == Origin.GIVEN)
    is_random = are_given and not are_harder and is_by_class.mean() < 0.5
    if not np.isnan(out_of_fold.known_shares).all():
        draws, is_by_class = _with_known(draws, out_of_fold), np.ones_like(is_by_class)
    plain = _weighting(out_of_fold, 1.0 * is_scored)
    weightings = [plain]
    if is_by_class.any():
        pairs = zip(draws, is_by_class, strict=True)
        weightings = [_by_class(out_of_fold, shares) if by else plain for shares, by in pairs]
    return Inference(out_of_fold, _with_unseen(weightings), 1 if is_random else STRETCH)


def _with_unseen(weightings: list[Weighting]) -> list[Weighting]:
    """Classes without a label have about as many rows as those with one label have (Good 1953).

    Or else they have none, since someone gave each class a label. Both are taken to be as likely.
    """
    out_of_fold = weightings[0].out_of_fold
    sample = out_of_fold.sample
    is_lone = out_of_fold.label_counts[sample.codes[sample.is_labeled]] == 1
    n_lone = np.sum(is_lone & out_of_fold.counts_origin(sample.origins[sample.is_labeled]))
    unseen = n_lone / (n_lone + out_of_fold.is_scored.sum())
    return weightings + [replace(weighting, unseen=unseen) for weighting in weightings if unseen]


def _selection(out_of_fold: OutOfFold, seed: int) -> Selection:
    """Of all labels. One that is never held out has no scores, and just counts for its class."""
    sample = out_of_fold.sample

    def scores(predictions: Predictions) -> Array:
        return np.log(predictions.distributions / out_of_fold.shares + FLOOR)[:, :, None]

    labeled = np.zeros((sample.is_labeled.sum(), sample.target.n_outputs, 1))
    labeled[sample.is_tested[sample.is_labeled]] = scores(out_of_fold.tested)
    points = np.zeros((len(sample.codes), 1)) if sample.features is None else sample.features
    others = sample_rows(np.flatnonzero(~sample.is_labeled), N_COMPARED)
    return infer_selection(
        ScoredLabels(labeled, sample.codes[sample.is_labeled], sample.origins[sample.is_labeled]),
        sample_rows(scores(out_of_fold.unlabeled), N_POPULATION),
        OverlapTest(points[sample.is_labeled], points[others], sample.units[sample.is_labeled]),
        seed,
    )


def _with_known(draws: Array, out_of_fold: OutOfFold) -> Array:
    counts, n = out_of_fold.label_counts, out_of_fold.n_unlabeled
    rest = (
        ClassPriors(draws).given(out_of_fold.known_shares).draws * (n + counts.sum()) - counts
    ).clip(0)
    return rest / rest.sum(axis=1, keepdims=True)


def _are_harder(out_of_fold: OutOfFold) -> bool:
    target, tested, unlabeled = out_of_fold.target, out_of_fold.tested, out_of_fold.unlabeled
    own = target.confidence(tested.distributions, tested.predicted)[out_of_fold.is_scored]
    others = target.confidence(unlabeled.distributions, unlabeled.predicted)
    return bool(own.mean() < others.mean() - HARDER * others.std())


def _by_class(out_of_fold: OutOfFold, shares: Array) -> Weighting:
    """The given labels of each class weigh as much together as its share."""
    is_given = out_of_fold.origins == Origin.GIVEN
    counts = out_of_fold.target.sizes(out_of_fold.codes[is_given])
    factors = (shares + 1e-9) * counts.sum() / counts.clip(1)
    weights = out_of_fold.is_scored * np.where(is_given, factors[out_of_fold.codes], 1)
    return _weighting(out_of_fold, weights, shares)


def _weighting(out_of_fold: OutOfFold, weights: Array, shares: Array | None = None) -> Weighting:
    weights, n_classes = weights / weights.sum(), out_of_fold.target.n_outputs
    squares, sums = (np.bincount(out_of_fold.codes, w, n_classes) for w in (weights**2, weights))
    typical = np.where(sums > 0, squares / sums.clip(1e-300), squares.sum())
    return Weighting(out_of_fold, weights, typical, shares)
