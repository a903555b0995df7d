"""Methods side by side on the user's own labels, as more and more of them are shown."""

import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state

from semikernel.auto import SemiKernelClassifier
from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.rows import sample_rows
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.accuracy import LEVEL, is_uneven
from semikernel.evaluation.baselines import (
    ENOUGH_TESTED,
    LARGEST_CLASS,
    N_ASKED,
    supervised_baselines,
)
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.held_out import MIN_TESTED, hold_out_task, without_model
from semikernel.evaluation.inference import Answers, Inference, Interval
from semikernel.evaluation.task import Task, with_audit
from semikernel.evaluation.weighting import inference_or_reason
from semikernel.kernels import Linear, Spectral
from semikernel.learners import LSSVM, SelfTraining
from semikernel.spectral import MSSKSC

#: The curve ends here, or at all labels but one fold's.
MAX_SHOWN = 5_000
#: Short of its end, a point on the curve is the mean of at most this many fits.
MAX_REPEATS = 2
#: From this many labels on, it matters little which they are, and one fit can make a point.
STEADY_LABELS = 500
#: MSS-KSC gets a landmark for every two labels, within these limits. Its tuning would
#: otherwise take longer than all other methods together.
MIN_LANDMARKS, MAX_LANDMARKS = 250, 1_000


@dataclass(frozen=True)
class _Outcome:
    """What a method said of hidden and of unlabeled rows, in all fits of one point."""

    tested: Answers
    unlabeled: Answers
    seconds: float


@aligns_labels
def compare(
    X: Rows,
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
        columns=columns, class_weight=class_weight, unlabeled=unlabeled, random_state=random_state
    )
    origins = with_audit(origins, audit, y)
    task = Task.of(default, X, y, origins, groups, random_state, is_indexed=estimators is None)
    if task.is_tested.sum() < MIN_TESTED:
        raise InputError(
            f"Too few labels to compare methods. It takes {MIN_TESTED} in classes that have two "
            "or more. Label more rows first."
        )
    default.set_params(unlabeled=None)
    inference = _inference(next(iter((estimators or {"": default}).values())), task, random_state)
    counts = task.label_counts + inference.shares(LEVEL)[0] * inference.held_out.n_unlabeled
    if estimators is None:
        entrants = _standard_entrants(default, task, task.classes[counts.argmax()])
    else:
        entrants = {name: (estimator, task) for name, estimator in estimators.items()}
    metrics = {"": None, "balanced_": "balanced"}
    metrics |= (
        {} if class_weight is None or isinstance(class_weight, str) else {"weighted_": class_weight}
    )

    trials = [(name, shown) for shown in _points(task, n_points, random_state) for name in entrants]
    records = []
    with warnings.catch_warnings(action="ignore"):  # about convergence and small classes
        outcomes = thread_map(lambda trial: _run(*entrants[trial[0]], trial[1]), trials)
        outcomes = track(outcomes, "Comparing methods", len(trials))
        for (name, showings), outcome in zip(trials, outcomes, strict=True):
            record = {"method": name, "labels": max(map(len, showings))}
            for prefix, weights in metrics.items():
                score = _score(outcome, inference, weights)
                record |= {
                    f"{prefix}{end}": x
                    for end, x in zip(("accuracy", "low", "high"), score, strict=True)
                }
            records.append(record | {"seconds": outcome.seconds})
    curves = pd.DataFrame(records)
    curves.attrs["uneven"] = is_uneven(counts)
    return curves


def _inference(reference: Any, task: Task, random_state: Seed) -> Inference:
    """One model's probabilities carry all figures over to the unlabeled rows, if there are any."""
    has_target = np.sum(~task.is_labeled) >= MIN_TARGET_ROWS
    held_out = hold_out_task(reference, task) if has_target else without_model(task)
    if isinstance(inference := inference_or_reason(held_out, random_state), str):
        raise InputError(inference)
    return inference


def _standard_entrants(
    default: SemiKernelClassifier, task: Task, largest_class: Any
) -> dict[str, tuple[Any, Task]]:
    """Each method, with the rows as it takes them. What needs no labels is computed only once."""
    seed = default.random_state
    scaled = replace(task, X=task.features)
    spectral = replace(task, X=Spectral(random_state=seed).fit_transform(scaled.X))
    baselines = supervised_baselines(default.class_weight, seed)
    baselines[LARGEST_CLASS] = DummyClassifier(strategy="constant", constant=[largest_class])
    rank = int(np.clip(task.is_labeled.sum() // 2, MIN_LANDMARKS, MAX_LANDMARKS))
    return {
        "default": (default, task),
        "MSS-KSC": (MSSKSC(rank=rank, unlabeled=None, random_state=seed), scaled),
        "LS-SVM on a spectral kernel": (LSSVM(Linear(), unlabeled=None), spectral),
        "self-training": (SelfTraining(LogisticRegression(), unlabeled=None), scaled),
    } | {name: (baseline, scaled) for name, baseline in baselines.items()}


def _points(task: Task, n_points: int, random_state: Seed) -> Iterator[list[Array]]:
    """For each point of the curve, from left to right, the rows whose labels each fit is shown."""
    random = check_random_state(random_state)
    orders = [_showing_order(task, fold, random) for fold in range(task.n_folds)]
    most = min(max(map(len, orders)), MAX_SHOWN)
    counts = np.geomspace(most, min(2 * len(task.classes), most), n_points).round().astype(int)
    for count in np.unique(counts):
        n_hidden = task.is_labeled.sum() - count
        repeats = -(-ENOUGH_TESTED // n_hidden) + (count < STEADY_LABELS)
        yield [
            order[:count]
            for order in orders[: repeats if count == most else min(repeats, MAX_REPEATS)]
        ]


def _showing_order(task: Task, fold: int, random: np.random.RandomState) -> Array:
    """The labeled rows outside `fold`: one of each class, then all classes in proportion."""
    rows = random.permutation(np.flatnonzero(task.is_labeled & (task.folds != fold)))
    by_class = pd.Series(rows).groupby(task.codes[rows])
    progress = (by_class.cumcount() / by_class.transform("size")).to_numpy()
    return rows[np.argsort(progress, kind="stable")]


def _run(estimator: Any, task: Task, showings: list[Array]) -> _Outcome:
    tested, others = np.flatnonzero(task.is_tested), np.flatnonzero(~task.is_labeled)
    asked = sample_rows(np.arange(len(others)), N_ASKED)
    answers: list[tuple[Array, ...]] = []
    start = time.perf_counter()
    for rows in showings:
        shown = np.isin(np.arange(len(task.rows)), rows)
        hidden = np.flatnonzero(~np.isin(task.units[tested], task.units[rows]))
        share = asked[len(answers) :: len(showings)]  # each fit answers its part
        wanted = np.concatenate([tested[hidden], others[share]])
        predicted = task.probabilities(estimator, shown, wanted).argmax(axis=1)
        answers.append((hidden, predicted[: len(hidden)], share, predicted[len(hidden) :]))
    seconds = (time.perf_counter() - start) / len(showings)
    columns = [np.concatenate(column) for column in zip(*answers, strict=True)]
    return _Outcome(Answers(*columns[:2]), Answers(*columns[2:]), seconds)


def _score(outcome: _Outcome, inference: Inference, class_weight: Any) -> Interval:
    answers = outcome.tested, outcome.unlabeled
    return inference.interval(lambda w: w.score(class_weight, w.found_by(*answers)), LEVEL)
