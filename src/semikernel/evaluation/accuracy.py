"""Estimated accuracy on the unlabeled rows, overall and class by class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation.held_out import HeldOut, hold_out
from semikernel.evaluation.inference import Inference, Interval
from semikernel.evaluation.task import with_audit
from semikernel.evaluation.weighting import TOO_FEW, inference_or_reason

LEVEL = 0.9
#: Classes are uneven if the largest has this many times the rows of the smallest.
UNEVEN = 4
#: From this many labels on, an interval is only a few points wide, so figures get a decimal.
PRECISE_LABELS = 500


@dataclass(frozen=True)
class AccuracyEstimate:
    """How often the model is right on unlabeled rows. `str` gives it as a sentence.

    Attributes
    ----------
    accuracy, low, high : float or None
        The estimate and its interval; `None` if the labels cannot tell.
    level : float
        The share of cases in which an interval is meant to hold the truth.
    n_tested : int
        How many held-out labels it rests on.
    from_audit : bool
        Whether those are the audit rows alone.
    classes : DataFrame
        By class: the number of `labels`; the `predicted_share` of the unlabeled rows (NaN if they
        are under 50); its `count` among all rows; and `precision` and `recall` on the unlabeled
        rows (NaN if it was never predicted or tested). The last three have intervals, such as
        `recall_low` to `recall_high`.
    reason : str or None
        Why there is no estimate, and what would give one.
    balanced, weighted : Interval or None
        The mean recall of the classes; the accuracy under the model's `class_weight`, if any.
    largest_class : Interval or None
        The accuracy of always naming the largest class.
    """

    accuracy: float | None
    low: float | None
    high: float | None
    level: float
    n_tested: int
    from_audit: bool
    classes: pd.DataFrame
    reason: str | None = None
    balanced: Interval | None = None
    weighted: Interval | None = None
    largest_class: Interval | None = None

    @property
    def is_uneven(self) -> bool:
        """Whether plain accuracy says little about the small classes."""
        return is_uneven(self.classes["count"].to_numpy())

    @property
    def needs_audit(self) -> bool:
        """Whether there are labels enough, but they cannot speak for the other rows."""
        return self.reason is not None and not self.reason.startswith(TOO_FEW)

    def headlines(self) -> dict[str, Interval]:
        """The overall figures by name, the most telling first."""
        if self.accuracy is None or self.low is None or self.high is None:
            return {}
        # Balanced accuracy leaves out the classes with one label, and would flatter the model.
        is_telling = self.is_uneven and self.classes["labels"].min() > 1
        figures = {
            "class-weighted accuracy": self.weighted if self.weighted != self.balanced else None,
            "balanced accuracy": self.balanced if is_telling or self.weighted else None,
            "accuracy": Interval(self.accuracy, self.low, self.high),
        }
        return {name: figure for name, figure in figures.items() if figure}

    @property
    def basis(self) -> str:
        """What the figures rest on, in words."""
        return f"{self.n_tested:,} {'audit rows' if self.from_audit else 'held-out labels'}"

    @property
    def digits(self) -> int:
        """The decimals of a percentage that so many labels warrant."""
        return 1 if self.n_tested >= PRECISE_LABELS else 0

    def sentences(self) -> list[str]:
        """The most telling figure, and how it relates to the share of rows that are right."""
        if self.reason:
            return [self.reason]
        figures = self.headlines()
        name, first = next(iter(figures.items()))
        found = [
            f"Estimated {name} {first.in_percent(self.digits, self.level)}, from {self.basis}."
        ]
        if name != "accuracy":
            found.append(
                "That weighs the classes, and not the rows. Of the rows, about "
                f"{figures['accuracy'].in_percent(self.digits)} get the right class."
            )
        if self.is_uneven and self.largest_class:
            found.append(
                f"Always naming {self.classes['count'].idxmax()} would be right for "
                f"{self.largest_class.value:.{self.digits}%}."
            )
        return found

    def __str__(self) -> str:
        return " ".join(self.sentences())


@aligns_labels
def estimate_accuracy(
    estimator: Any,
    X: Rows,
    y: Any,
    *,
    audit: Any = None,
    origins: Any = None,
    groups: Any = None,
    level: float = LEVEL,
    random_state: Seed = 0,
) -> AccuracyEstimate:
    """Estimate the accuracy that `estimator`, fitted on X and y, has on the unlabeled rows.

    Each label is predicted by a refit that never saw it. What the model's probabilities miss
    there corrects what they expect of the unlabeled rows.

    Parameters
    ----------
    estimator
        Any classifier, ours or scikit-learn's, and left unchanged. If it has been fitted, then on
        this X and y.
    audit
        Numbers of rows that were drawn at random, as by `suggest(audit=True)`. If at least 10 of
        them are labeled, only they are scored, so the choice of the other labels brings no bias.
    origins
        For each row, how it came to be labeled: "given", "suggested", "audit" or "searched".
    groups
        For each row, its patient, day or the like. A group's labels are held out together.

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
    check_level(level)
    held_out = hold_out(estimator, X, y, with_audit(origins, audit, y), groups, random_state)
    return accuracy_of(held_out, inference_or_reason(held_out, random_state), level)


def is_uneven(counts: Array) -> bool:
    return bool(counts.max() >= UNEVEN * counts.min())


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"`level=` must lie between 0 and 1, such as 0.9; got {level}.")


def accuracy_of(held_out: HeldOut, inference: Inference | str, level: float) -> AccuracyEstimate:
    facts = level, int(held_out.is_scored.sum()), held_out.from_audit
    if isinstance(inference, str):
        classes = _class_table(held_out, None, level)
        return AccuracyEstimate(None, None, None, *facts, classes, reason=inference)

    def score(class_weight: Any) -> Interval:
        return inference.interval(lambda weighting: weighting.score(class_weight), level)

    classes, class_weight = _class_table(held_out, inference, level), held_out.class_weight
    is_largest = np.arange(len(classes)) == classes["count"].argmax()
    return AccuracyEstimate(
        *score(None),
        *facts,
        classes,
        balanced=score("balanced"),
        weighted=None if class_weight is None else score(class_weight),
        largest_class=Interval(*inference.shares(level)[:, is_largest].ravel().tolist())
        if held_out.has_target
        else inference.interval(lambda weighting: weighting.members.dot(1.0 * is_largest), level),
    )


def _class_table(held_out: HeldOut, inference: Inference | None, level: float) -> pd.DataFrame:
    task, n_classes = held_out.task, len(held_out.task.classes)
    named = held_out.target if held_out.has_target else held_out.tested
    assigned = np.bincount(held_out.target.predicted, held_out.target_weights, n_classes)
    n = held_out.n_unlabeled if held_out.has_target else np.nan
    columns = {"labels": task.label_counts, "predicted_share": assigned / n}
    figures = dict.fromkeys(["precision", "recall", "count"], np.full((3, n_classes), np.nan))
    if inference:
        is_tested, is_named = held_out.is_class_tested, np.isin(range(n_classes), named.predicted)
        precision = inference.intervals(lambda w: w.found / w.predicted, level).clip(0, 1)
        recall = inference.intervals(lambda w: w.recall, level).clip(0, 1)
        figures["precision"] = np.where(is_tested & is_named, precision, np.nan)
        left = (inference.shares(level) * held_out.n_unlabeled).round().astype(int)
        may_be_found = is_named | (left[0] > 0)
        figures["recall"] = np.where(is_tested & may_be_found, recall * is_named, np.nan)
        figures["count"] = task.label_counts + left
    for name, ends in figures.items():
        columns |= dict(zip([name, f"{name}_low", f"{name}_high"], ends, strict=True))
    return pd.DataFrame(columns, pd.Index(task.classes, name="class"))
