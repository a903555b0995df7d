"""Estimated accuracy on the unlabeled rows, overall and class by class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.held_out import HeldOut, hold_out
from semikernel.evaluation.interval import accuracy_interval
from semikernel.evaluation.task import MAX_UNLABELED

MIN_TESTED = 10
#: With fewer unlabeled rows than this, the estimate is for new rows like the labeled ones.
MIN_TARGET_ROWS = 50


@dataclass(frozen=True)
class AccuracyEstimate:
    """How often the model is right on unlabeled rows. `str` gives it as a sentence.

    Attributes
    ----------
    accuracy, low, high : float or None
        The estimate and its interval; `None` if there are too few labels to tell.
    level : float
        The share of cases in which the interval is meant to hold the true accuracy.
    n_tested : int
        How many held-out labels it rests on.
    from_audit : bool
        Whether those are the audit rows alone.
    classes : DataFrame
        By class: the number of `labels`, `precision` and `recall` on the tested labels (NaN
        where none was predicted or tested), and the `predicted_share` of the unlabeled rows (NaN
        if they are under 50).
    """

    accuracy: float | None
    low: float | None
    high: float | None
    level: float
    n_tested: int
    from_audit: bool
    classes: pd.DataFrame

    def __str__(self) -> str:
        if self.accuracy is None:
            return (
                f"Too few labels to estimate accuracy. It takes {MIN_TESTED}, and two or more "
                "in most classes."
            )
        digits = 1 if self.n_tested >= 500 else 0
        accuracy, low, high = (f"{x:.{digits}%}" for x in (self.accuracy, self.low, self.high))
        source = "audit rows" if self.from_audit else "held-out labels"
        return (
            f"Estimated accuracy {accuracy} ({self.level:.0%} interval {low} to {high}), "
            f"from {self.n_tested:,} {source}."
        )


def estimate_accuracy(
    estimator: Any,
    X: Rows,
    y: Any,
    *,
    audit: Any = None,
    level: float = 0.9,
    random_state: Seed = 0,
) -> AccuracyEstimate:
    """Estimate the accuracy that `estimator`, fitted on X and y, has on the unlabeled rows.

    Each label is predicted by a refit that never saw it. The hit rate at each confidence is then
    carried over to the confidences of the unlabeled rows.

    Parameters
    ----------
    estimator
        Any classifier, ours or scikit-learn's, and left unchanged. If it has been fitted, then on
        this X and y.
    audit
        Numbers of rows that were drawn at random, as by `suggest(audit=True)`. If at least 10 of
        them are labeled, only they are scored, so the choice of the other labels brings no bias.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> y[1::2] = -1
    >>> estimate = estimate_accuracy(GaussianNB(), X, y)
    >>> estimate.low < 0.95 < estimate.high
    True
    """
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9; got {level}.")
    return accuracy_of(hold_out(estimator, X, y, random_state), audit, level)


def accuracy_of(held_out: HeldOut, audit: Any, level: float) -> AccuracyEstimate:
    is_audit = np.isin(held_out.rows, _row_numbers(audit))
    from_audit = bool(is_audit.sum() >= MIN_TESTED)
    scored = is_audit if from_audit else np.ones_like(is_audit)
    codes, predicted = held_out.codes[scored], held_out.predicted[scored]
    classes = _class_table(held_out, codes, predicted)
    if len(codes) < MIN_TESTED or (classes["labels"] > 1).mean() <= 0.5:
        return AccuracyEstimate(None, None, None, level, len(codes), from_audit, classes)
    confidence = held_out.probabilities[scored].max(axis=1)
    target = held_out.unlabeled_distributions.max(axis=1)
    if len(target) < MIN_TARGET_ROWS:
        target = np.resize(confidence, max(MAX_UNLABELED, len(confidence)))
    interval = accuracy_interval(predicted == codes, confidence, target, level)
    return AccuracyEstimate(*interval, level, len(codes), from_audit, classes)


def _row_numbers(audit: Any) -> Array:
    rows = np.asarray([] if audit is None else audit)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def _class_table(held_out: HeldOut, codes: Array, predicted: Array) -> pd.DataFrame:
    task = held_out.task

    def count(members: Array) -> pd.Series:
        counts = np.bincount(members, minlength=len(task.classes))
        return pd.Series(counts, pd.Index(task.classes, name="class"))

    right = count(codes[predicted == codes])
    assigned = count(held_out.unlabeled_distributions.argmax(axis=1))
    n = assigned.sum()
    columns = {
        "labels": count(task.codes[task.is_labeled]),
        "precision": right / count(predicted),
        "recall": right / count(codes),
        "predicted_share": assigned / (n if n >= MIN_TARGET_ROWS else np.nan),
    }
    return pd.DataFrame(columns)
