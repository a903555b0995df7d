"""Methods side by side on the user's own labels, as more and more of them are shown."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state

from semikernel.auto import RowIndex, SemiKernelClassifier
from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.baselines import (
    ENOUGH_TESTED,
    LARGEST_CLASS,
    asked_rows,
    predict_in_fits,
    supervised_baselines,
)
from semikernel.evaluation.cross_validation import (
    Refitter,
    predict_out_of_fold,
    refitter_for,
    split,
    with_audit,
)
from semikernel.evaluation.estimates import LEVEL, is_uneven
from semikernel.evaluation.folds import FoldedSample
from semikernel.evaluation.out_of_fold import MIN_POPULATION, MIN_TESTED, OutOfFold
from semikernel.evaluation.prediction_powered import BaselinePredictions, Inference, Interval
from semikernel.evaluation.selection_bias import inference_or_reason
from semikernel.kernels import Linear, Spectral
from semikernel.learners import LSSVM, SelfTraining
from semikernel.spectral import MSSKSC
from semikernel.targets import ClassTarget, Target

#: The curve ends here, or at all labels but one fold's.
MAX_SHOWN = 5_000
#: Short of its end, a point on the curve is the mean of at most this many fits.
MAX_REPEATS = 2
#: From this many labels on, it matters little which they are, and one fit can make a point.
STEADY_LABELS = 500
#: MSS-KSC gets a landmark for every two labels, within these limits. Its tuning would
#: otherwise take longer than all other methods together.
MIN_LANDMARKS, MAX_LANDMARKS = 250, 1_000


@aligns_labels
def compare(
    X: Rows | RowIndex,
    y: Any,
    estimators: Mapping[str, Any] | None = None,
    *,
    n_points: int = 4,
    columns: Any = None,
    class_weight: Any = None,
    unlabeled: Any = "auto",
    audit: Any = None,
    origins: Any = None,
    groups: Any = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Learning curves: show each method some of the labels, and test it on the others.

    All methods get the same labels. Hidden labels count as unlabeled rows, so `y` may be complete.
    If it is not, the figures are carried over to the unlabeled rows, as by `estimate_accuracy`.

    Parameters
    ----------
    estimators
        Classifiers by name, which get X untouched. By default: ours, and supervised baselines.
        The first one's probabilities tell how the unlabeled rows differ from the labeled ones.
    n_points
        How many label counts to try, from two a class to 80% of the labels.
    columns, class_weight
        As in `SemiKernelClassifier`, for the default methods that take them.
    audit, origins, groups
        As in `estimate_accuracy`.

    Returns
    -------
    DataFrame
        A row for each `method` and number of `labels` shown, with its `accuracy` and a 90%
        interval from `low` to `high`; its `balanced_accuracy`, from `balanced_low` to
        `balanced_high`; with weights by class, its `weighted_accuracy` likewise; and the `seconds`
        of one fit. `attrs["uneven"]` says whether the classes differ much in size.
    """
    default = SemiKernelClassifier(
        columns=columns, class_weight=class_weight, unlabeled=None, random_state=random_state
    )
    (first_name, first), *others = (estimators or {"default": default}).items()
    target, codes = ClassTarget.parse(y, unlabeled)
    origins = with_audit(origins, audit, y)
    reference, sample = split(refitter_for(first, X), target, codes, origins, groups, random_state)
    if sample.is_tested.sum() < MIN_TESTED:
        raise InputError(
            f"Too few labels to compare methods. It takes {MIN_TESTED} in classes that have two "
            "or more. Label more rows first."
        )
    inference = _inference(reference, sample, random_state)
    counts = target.sizes(codes) + inference.shares(LEVEL)[0] * inference.out_of_fold.n_unlabeled

    methods = {first_name: reference}
    for name, other in others:
        methods[name] = refitter_for(other, X).restricted(sample.rows, sample.codes, sample.origins)
    if not estimators:
        largest = target.classes[counts.argmax()]
        methods |= _standard_methods(sample, largest, class_weight, random_state)

    points = _points(sample, n_points, random_state)
    trials = [(name, showings) for showings in points for name in methods]
    records = []
    with warnings.catch_warnings(action="ignore"):  # about convergence and small classes
        outcomes = thread_map(lambda trial: _run(methods[trial[0]], sample, trial[1]), trials)
        outcomes = track(outcomes, "Comparing methods", len(trials))
        for (name, showings), (predictions, seconds) in zip(trials, outcomes, strict=True):
            scores = _scores(predictions, inference, class_weight)
            n_shown = max(map(len, showings))
            records.append({"method": name, "labels": n_shown, **scores, "seconds": seconds})
    curves = pd.DataFrame(records)
    curves.attrs["uneven"] = is_uneven(counts)
    return curves


def _inference(
    reference: Refitter, sample: FoldedSample[ClassTarget], random_state: Seed
) -> Inference:
    """One model's probabilities carry all figures over to the unlabeled rows, if there are any."""
    if np.sum(~sample.is_labeled) >= MIN_POPULATION:
        out_of_fold = predict_out_of_fold(reference, sample)
    else:
        out_of_fold = OutOfFold.without_model(sample)
    if isinstance(inference := inference_or_reason(out_of_fold, random_state), str):
        raise InputError(inference)
    return inference


def _standard_methods(
    sample: FoldedSample[Target], largest_class: Any, class_weight: Any, seed: Seed
) -> dict[str, Refitter]:
    """What the default is compared with. What needs no labels is computed only once."""
    features = sample.features
    assert features is not None  # the default classifier has read these rows
    spectral = Spectral(random_state=seed).fit_transform(features)
    baselines = supervised_baselines(class_weight, seed)
    baselines[LARGEST_CLASS] = DummyClassifier(strategy="constant", constant=[largest_class])
    rank = int(np.clip(sample.is_labeled.sum() // 2, MIN_LANDMARKS, MAX_LANDMARKS))
    return {
        "MSS-KSC": refitter_for(MSSKSC(rank=rank, unlabeled=None, random_state=seed), features),
        "LS-SVM on a spectral kernel": refitter_for(LSSVM(Linear(), unlabeled=None), spectral),
        "self-training": refitter_for(SelfTraining(LogisticRegression(), unlabeled=None), features),
    } | {name: refitter_for(baseline, features) for name, baseline in baselines.items()}


def _points(
    sample: FoldedSample[Target], n_points: int, random_state: Seed
) -> Iterator[list[Array]]:
    """For each point of the curve, from left to right, the rows whose labels each fit is shown."""
    random = check_random_state(random_state)
    orders = [_showing_order(sample, fold, random) for fold in range(sample.n_folds)]
    most = min(max(map(len, orders)), MAX_SHOWN)
    least = min(2 * sample.target.n_outputs, most)
    counts = np.geomspace(most, least, n_points).round().astype(int)
    for count in np.unique(counts):
        n_hidden = sample.is_labeled.sum() - count
        n_fits = math.ceil(ENOUGH_TESTED / n_hidden) + (count < STEADY_LABELS)
        if count < most:
            n_fits = min(n_fits, MAX_REPEATS)
        yield [order[:count] for order in orders[:n_fits]]


def _showing_order(sample: FoldedSample[Target], fold: int, random: np.random.RandomState) -> Array:
    """The labeled rows outside `fold`: one of each stratum, then all strata in proportion."""
    rows = random.permutation(np.flatnonzero(sample.training(fold)))
    by_stratum = pd.Series(rows).groupby(sample.target.strata(sample.codes[rows]))
    progress = (by_stratum.cumcount() / by_stratum.transform("size")).to_numpy()
    return rows[np.argsort(progress, kind="stable")]


def _run(
    method: Refitter, sample: FoldedSample[Target], showings: list[Array]
) -> tuple[BaselinePredictions, float]:
    """What a method predicts in all fits of one point, and the seconds that one fit takes."""
    asked, units, fits = asked_rows(sample), sample.units[sample.is_tested], []
    for number, rows in enumerate(showings):
        shown = np.isin(np.arange(len(sample.rows)), rows)
        hidden = np.flatnonzero(~np.isin(units, sample.units[rows]))
        fits.append((shown, hidden, asked[number :: len(showings)]))  # each fit answers its part
    start = time.perf_counter()
    predictions = predict_in_fits(method, sample, fits)
    return predictions, (time.perf_counter() - start) / len(fits)


def _scores(
    predictions: BaselinePredictions, inference: Inference, class_weight: Any
) -> dict[str, float]:
    """Each kind of accuracy with its interval, named as the columns of `compare` are."""

    def score(weights: Any) -> Interval:
        return inference.interval(lambda w: w.score(weights, w.found_by(predictions)), LEVEL)

    intervals = {"": score(None), "balanced_": score("balanced")}
    if class_weight is not None and not isinstance(class_weight, str):
        intervals["weighted_"] = score(class_weight)
    return {
        prefix + name: figure
        for prefix, interval in intervals.items()
        for name, figure in zip(("accuracy", "low", "high"), interval, strict=True)
    }
