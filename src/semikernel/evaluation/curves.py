"""Methods side by side on the user's own labels, as more and more of them are shown."""

import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state

from semikernel.auto import SemiKernelClassifier
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.rows import take
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.accuracy import MIN_TESTED
from semikernel.evaluation.baselines import ENOUGH_TESTED, scaled_features, supervised_baselines
from semikernel.evaluation.task import Task, with_settled_columns
from semikernel.kernels import Linear, Spectral
from semikernel.learners import LSSVM, SelfTraining
from semikernel.spectral import MSSKSC

#: The curve ends here, or at all labels but one fold's.
MAX_SHOWN = 5_000
#: Short of its end, a point on the curve is the mean of at most this many fits.
MAX_REPEATS = 2


def compare(
    X: Rows,
    y: Any,
    estimators: Mapping[str, Any] | None = None,
    *,
    n_points: int = 4,
    columns: Any = None,
    class_weight: Any = None,
    unlabeled: Any = "auto",
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Learning curves: show each method some of the labels, and test it on the others.

    All methods get the same labels. Hidden labels count as unlabeled rows, so `y` may be complete.

    Parameters
    ----------
    estimators
        Classifiers by name, which get X untouched. By default: ours, and supervised baselines.
    n_points
        How many label counts to try, from two a class to 80% of the labels.
    columns, class_weight
        As in `SemiKernelClassifier`, for the default methods that take them.

    Returns
    -------
    DataFrame
        A row for each `method` and number of `labels` shown, with its `accuracy`, a 90% interval
        from `low` to `high`, its `balanced_accuracy`, and the `seconds` of one fit.
    """
    task = Task.of(X, y, unlabeled, random_state)
    if task.is_tested.sum() < MIN_TESTED:
        raise InputError(
            f"Too few labels to compare methods. It takes {MIN_TESTED} in classes that have two "
            "or more. Label more rows first."
        )
    if estimators is None:
        default = SemiKernelClassifier(
            columns=columns, class_weight=class_weight, unlabeled=None, random_state=random_state
        )
        entrants = _standard_entrants(with_settled_columns(default, X), task)
    else:
        entrants = {name: (estimator, task) for name, estimator in estimators.items()}

    def measure(trial: tuple[str, list[Array]]) -> dict[str, Any]:
        name, showings = trial
        return {"method": name, **_measure(*entrants[name], showings)}

    trials = [(name, shown) for shown in _points(task, n_points, random_state) for name in entrants]
    with warnings.catch_warnings(action="ignore"):  # about convergence and small classes
        return pd.DataFrame(track(thread_map(measure, trials), "Comparing methods", len(trials)))


def _standard_entrants(default: SemiKernelClassifier, task: Task) -> dict[str, tuple[Any, Task]]:
    """Each method, with the rows as it takes them. What needs no labels is computed only once."""
    seed = default.random_state
    scaled = replace(task, X=scaled_features(task.X, default))
    spectral = replace(task, X=Spectral(random_state=seed).fit_transform(scaled.X))
    baselines = supervised_baselines(default.class_weight, seed)
    return {
        "default": (default, task),
        "MSS-KSC": (MSSKSC(unlabeled=None, random_state=seed), scaled),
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
        repeats = min(
            -(-ENOUGH_TESTED // n_hidden) + 1, MAX_REPEATS if count < most else len(orders)
        )
        yield [order[:count] for order in orders[:repeats]]


def _showing_order(task: Task, fold: int, random: np.random.RandomState) -> Array:
    """The labeled rows outside `fold`: one of each class, then all classes in proportion."""
    rows = random.permutation(np.flatnonzero(task.is_labeled & (task.folds != fold)))
    by_class = pd.Series(rows).groupby(task.codes[rows])
    progress = (by_class.cumcount() / by_class.transform("size")).to_numpy()
    return rows[np.argsort(progress, kind="stable")]


def _measure(estimator: Any, task: Task, showings: list[Array]) -> dict[str, float]:
    outcomes = []
    start = time.perf_counter()
    for rows in showings:
        shown = np.isin(np.arange(len(task.rows)), rows)
        hidden = np.flatnonzero(task.is_labeled & ~shown)
        predicted = task.probabilities(estimator, shown, take(task.X, hidden)).argmax(axis=1)
        outcomes.append(pd.Series(predicted == task.codes[hidden], hidden))
    seconds = (time.perf_counter() - start) / len(showings)
    hits = pd.concat(outcomes).groupby(level=0).mean()  # a row tested twice is still one row
    low, high = beta.interval(0.9, hits.sum() + 0.5, (1 - hits).sum() + 0.5)
    return {
        "labels": max(map(len, showings)),
        "accuracy": hits.mean(),
        "low": min(low, hits.mean()),
        "high": max(high, hits.mean()),
        "balanced_accuracy": hits.groupby(task.codes[hits.index]).mean().mean(),
        "seconds": seconds,
    }
