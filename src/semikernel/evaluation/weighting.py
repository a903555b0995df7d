"""Which held-out labels can speak for the unlabeled rows, and with what weights."""

from dataclasses import replace

import numpy as np

from semikernel.auto.selection import (
    N_COMPARED,
    N_POPULATION,
    Overlap,
    Scored,
    Selection,
    infer_selection,
)
from semikernel.auto.shares import Shares
from semikernel.core.origins import Origin
from semikernel.core.rows import draw_seed, sample_rows
from semikernel.core.types import Array, Seed
from semikernel.evaluation.held_out import MIN_TESTED, Guesses, HeldOut
from semikernel.evaluation.inference import Inference, Weighting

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
NEEDS_AUDIT = "Accuracy cannot be estimated. {} It takes audit rows, drawn from all rows."


def inference_or_reason(held_out: HeldOut, random_state: Seed) -> Inference | str:
    """What all figures come from, or why the labels cannot give any."""
    task, is_scored = held_out.task, held_out.is_scored
    if len(held_out.codes) < MIN_TESTED or held_out.is_class_tested.mean() <= 0.5:
        is_tied = task.label_counts[task.label_counts > 1].sum() > len(held_out.codes)
        return TOO_FEW + " Equal rows, and those of one group, count as one." * bool(is_tied)
    if held_out.from_audit or not held_out.has_target:
        return Inference(held_out, _with_unseen([_weighting(held_out, 1.0 * is_scored)]))
    are_searched = is_scored.sum() < MIN_TESTED or len(set(held_out.codes[is_scored])) < 2
    if are_searched or (selection := _selection(held_out, draw_seed(random_state))).is_queue:
        return NEEDS_AUDIT.format("The labeled rows were searched for, so they are not typical.")
    are_harder = _are_harder(held_out)
    # Between hard rows the model is sure for good reasons. Beyond other labels, nothing tests it.
    if selection.is_by_columns and not are_harder:
        return NEEDS_AUDIT.format("The labeled rows are unlike the others.")
    draws, is_by_class = selection.shares, selection.is_by_class
    is_random = not are_harder and is_by_class.mean() < 0.5 and np.all(task.origins == Origin.GIVEN)
    if not np.isnan(held_out.known_shares).all():
        draws, is_by_class = _with_known(draws, held_out), is_by_class | True
    weightings = [_weighting(held_out, 1.0 * is_scored)]
    if is_by_class.any():
        pairs = zip(draws, is_by_class, strict=True)
        weightings = [_by_class(held_out, shares) if by else weightings[0] for shares, by in pairs]
    return Inference(held_out, _with_unseen(weightings), 1 if is_random else STRETCH)


def _with_unseen(weightings: list[Weighting]) -> list[Weighting]:
    """Classes without a label have about as many rows as those with one label have (Good 1953).

    Or else they have none, since someone gave each class a label. Both are taken to be as likely.
    """
    held_out = weightings[0].held_out
    task = held_out.task
    is_lone = task.label_counts[task.codes[task.is_labeled]] == 1
    n_lone = np.sum(is_lone & held_out.counts_origin(task.origins[task.is_labeled]))
    unseen = n_lone / (n_lone + held_out.is_scored.sum())
    return weightings + [replace(weighting, unseen=unseen) for weighting in weightings if unseen]


def _selection(held_out: HeldOut, seed: int) -> Selection:
    """Of all labels. One that is never held out has no scores, and just counts for its class."""
    task = held_out.task

    def scores(guesses: Guesses) -> Array:
        return np.log(guesses.probabilities / held_out.shares + FLOOR)[:, :, None]

    labeled = np.zeros((task.is_labeled.sum(), len(task.classes), 1))
    labeled[task.is_tested[task.is_labeled]] = scores(held_out.tested)
    points = np.zeros((len(task.codes), 1)) if task.features is None else task.features
    others = sample_rows(np.flatnonzero(~task.is_labeled), N_COMPARED)
    return infer_selection(
        Scored(labeled, task.codes[task.is_labeled], task.origins[task.is_labeled]),
        sample_rows(scores(held_out.unlabeled), N_POPULATION),
        Overlap(points[task.is_labeled], points[others], task.units[task.is_labeled]),
        seed,
    )


def _with_known(draws: Array, held_out: HeldOut) -> Array:
    counts, n = held_out.task.label_counts, held_out.n_unlabeled
    rest = (Shares(draws).given(held_out.known_shares).draws * (n + counts.sum()) - counts).clip(0)
    return rest / rest.sum(axis=1, keepdims=True)


def _are_harder(held_out: HeldOut) -> bool:
    own, others = held_out.tested.confidence[held_out.is_scored], held_out.unlabeled.confidence
    return bool(own.mean() < others.mean() - HARDER * others.std())


def _by_class(held_out: HeldOut, shares: Array) -> Weighting:
    """The given labels of each class weigh as much together as its share."""
    is_given = held_out.origins == Origin.GIVEN
    counts = np.bincount(held_out.codes[is_given], minlength=len(shares))
    factors = (shares + 1e-9) * counts.sum() / counts.clip(1)
    weights = held_out.is_scored * np.where(is_given, factors[held_out.codes], 1)
    return _weighting(held_out, weights, shares)


def _weighting(held_out: HeldOut, weights: Array, shares: Array | None = None) -> Weighting:
    weights, n_classes = weights / weights.sum(), len(held_out.task.classes)
    squares, sums = (np.bincount(held_out.codes, w, n_classes) for w in (weights**2, weights))
    typical = np.where(sums > 0, squares / sums.clip(1e-300), squares.sum())
    return Weighting(held_out, weights, typical, shares)
