"""Estimates for the unlabeled rows: accuracy, the figures of each class, and confusions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.types import Array
from semikernel.evaluation.out_of_fold import OutOfFold
from semikernel.evaluation.prediction_powered import Inference, Interval
from semikernel.evaluation.selection_bias import TOO_FEW

#: The share of cases in which an interval is meant to hold the truth, unless another is asked for.
LEVEL = 0.9
#: Classes are uneven if the largest has this many times the rows of the smallest.
UNEVEN = 4
#: From this many labels on, an interval is only a few points wide, so figures get a decimal.
PRECISE_LABELS = 500
#: Pairs of classes whose confusion is estimated.
MAX_PAIRS = 20
CONFUSION_COLUMNS = ["class", "mistaken_for", "rows", "rows_low", "rows_high", "seen"]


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


def is_uneven(counts: Array) -> bool:
    return bool(counts.max() >= UNEVEN * counts.min())


def accuracy_of(
    out_of_fold: OutOfFold, inference: Inference | str, level: float
) -> AccuracyEstimate:
    facts = level, int(out_of_fold.is_scored.sum()), out_of_fold.from_audit
    if isinstance(inference, str):
        classes = _class_table(out_of_fold, None, level)
        return AccuracyEstimate(None, None, None, *facts, classes, reason=inference)

    def score(class_weight: Any) -> Interval:
        return inference.interval(lambda weighting: weighting.score(class_weight), level)

    classes, class_weight = _class_table(out_of_fold, inference, level), out_of_fold.class_weight
    return AccuracyEstimate(
        *score(None),
        *facts,
        classes,
        balanced=score("balanced"),
        weighted=None if class_weight is None else score(class_weight),
        largest_class=_class_share(inference, int(classes["count"].argmax()), level),
    )


def _class_share(inference: Inference, code: int, level: float) -> Interval:
    """Among the unlabeled rows or, if those are too few, among new rows."""
    if inference.out_of_fold.has_population:
        return Interval(*inference.shares(level)[:, code].tolist())
    is_class = np.arange(inference.out_of_fold.target.n_outputs) == code
    return inference.interval(lambda weighting: weighting.members.dot(1.0 * is_class), level)


def _class_table(out_of_fold: OutOfFold, inference: Inference | None, level: float) -> pd.DataFrame:
    classes, n_classes = out_of_fold.target.classes, out_of_fold.target.n_outputs
    population = out_of_fold.population
    named = population if out_of_fold.has_population else out_of_fold.tested
    assigned = np.bincount(population.predicted, out_of_fold.population_weights, n_classes)
    n = out_of_fold.n_unlabeled if out_of_fold.has_population else np.nan
    columns = {"labels": out_of_fold.label_counts, "predicted_share": assigned / n}
    figures = dict.fromkeys(["precision", "recall", "count"], np.full((3, n_classes), np.nan))
    if inference:
        is_tested = out_of_fold.is_class_tested
        is_named = np.isin(range(n_classes), named.predicted)
        precision = inference.intervals(lambda w: w.found / w.predicted, level).clip(0, 1)
        recall = inference.intervals(lambda w: w.recall, level).clip(0, 1)
        figures["precision"] = np.where(is_tested & is_named, precision, np.nan)
        left = (inference.shares(level) * out_of_fold.n_unlabeled).round().astype(int)
        may_be_found = is_named | (left[0] > 0)
        figures["recall"] = np.where(is_tested & may_be_found, recall * is_named, np.nan)
        figures["count"] = out_of_fold.label_counts + left
    for name, ends in figures.items():
        columns |= dict(zip([name, f"{name}_low", f"{name}_high"], ends, strict=True))
    return pd.DataFrame(columns, pd.Index(classes, name="class"))


def confusions_of(inference: Inference, level: float) -> pd.DataFrame:
    """The pairs that cost the most `rows`, of those that were `seen` among the held-out labels."""
    out_of_fold, classes = inference.out_of_fold, inference.out_of_fold.target.classes
    is_error = out_of_fold.is_scored & out_of_fold.is_wrong
    errors = np.column_stack([out_of_fold.codes, out_of_fold.tested.predicted])[is_error]
    pairs, seen = np.unique(errors, axis=0, return_counts=True)
    if not len(pairs) or not out_of_fold.n_unlabeled:
        return pd.DataFrame(columns=CONFUSION_COLUMNS)
    commonest = np.argsort(-seen, kind="stable")[:MAX_PAIRS]
    true, named = pairs[commonest].T
    shares = inference.intervals(lambda weighting: weighting.confused(true, named), level)
    rows = (shares.clip(0, 1) * out_of_fold.n_unlabeled).round().astype(int)
    columns = classes[true], classes[named], *rows, seen[commonest]
    frame = pd.DataFrame(dict(zip(CONFUSION_COLUMNS, columns, strict=True))).query("rows > 0")
    return frame.sort_values("rows", ascending=False, kind="stable", ignore_index=True)
