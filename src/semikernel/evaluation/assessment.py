"""From an estimator and its labels to all figures, or to some, by one round of refits."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from semikernel.auto import RowIndex
from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.types import Rows, Seed
from semikernel.evaluation.baselines import BaselineComparison, against_baselines
from semikernel.evaluation.cross_validation import cross_validate, with_audit
from semikernel.evaluation.estimates import (
    CONFUSION_COLUMNS,
    LEVEL,
    AccuracyEstimate,
    accuracy_of,
    confusions_of,
)
from semikernel.evaluation.label_issues import label_issues
from semikernel.evaluation.prediction_powered import Interval
from semikernel.evaluation.selection_bias import inference_or_reason

#: A class is missed if its share of the predictions is below this part of its share of the rows.
MISSED_RATIO = 0.2
#: A long tail of smaller classes is expected to be missed.
NOTABLE_SHARE = 0.01


@dataclass(frozen=True)
class Assessment:
    """The results of `estimate_accuracy` and `suspect_labels`, and what else the refits show.

    Attributes
    ----------
    baseline
        `None` without an estimate, with more than 5,000 labels, or if X is neither numeric nor a
        frame.
    confusions
        The largest first: unlabeled `rows` of a `class` that are `mistaken_for` another, from
        `rows_low` to `rows_high`, and how often that was `seen` among the held-out labels.
    """

    estimate: AccuracyEstimate
    baseline: BaselineComparison | None
    suspects: pd.DataFrame
    confusions: pd.DataFrame

    def missed_classes(self) -> list[Any]:
        """The classes that are almost never predicted, although they are not very rare."""
        shares, predicted = self._shares(), self.estimate.classes["predicted_share"]
        is_missed = (predicted < MISSED_RATIO * shares) & (shares >= NOTABLE_SHARE)
        return shares.index[is_missed].tolist()

    def notices(self) -> list[str]:
        """A sentence for each class that is almost never predicted."""
        shares, whole = self._shares(), "labels" if self.estimate.reason else "rows"
        return [
            f"Class {name} has about {shares.loc[name]:.0%} of the {whole}, but is almost never "
            "predicted. To catch more of it, weigh the classes equally, or use the find command."
            for name in self.missed_classes()
        ]

    def _shares(self) -> pd.Series:
        """Of the rows or, without an estimate, of the labels."""
        counts = self.estimate.classes["count"].fillna(self.estimate.classes["labels"])
        return counts / counts.sum()

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        estimate = self.estimate
        more = {"classes": _records(estimate.classes.reset_index()), "uneven": estimate.is_uneven}
        return {
            "estimate": _fields(estimate) | more,
            "baseline": self.baseline and _fields(self.baseline),
            "suspects": _records(self.suspects),
            "confusions": _records(self.confusions),
        }


@aligns_labels
def assess(
    estimator: Any,
    X: Rows | RowIndex,
    y: Any,
    *,
    audit: Any = None,
    origins: Any = None,
    groups: Any = None,
    n_rows: int | None = None,
    random_state: Seed = 0,
) -> Assessment:
    """Estimate accuracy and counts, compare with baselines, find confusions and suspect labels.

    It takes the arguments of `estimate_accuracy`, and refits `estimator` no more often. If X is
    just the labeled rows and a uniform sample of a table, `n_rows` is the length of that table.
    """
    out_of_fold = cross_validate(
        estimator, X, y, with_audit(origins, audit, y), groups, random_state
    )
    out_of_fold = out_of_fold.among(n_rows or out_of_fold.sample.n_rows)
    inference = inference_or_reason(out_of_fold, random_state)
    estimate, suspects = accuracy_of(out_of_fold, inference, LEVEL), label_issues(out_of_fold)
    if isinstance(inference, str):
        return Assessment(estimate, None, suspects, pd.DataFrame(columns=CONFUSION_COLUMNS))
    baseline = against_baselines(inference, LEVEL, random_state)
    return Assessment(estimate, baseline, suspects, confusions_of(inference, LEVEL))


@aligns_labels
def estimate_accuracy(
    estimator: Any,
    X: Rows | RowIndex,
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
    if not 0 < level < 1:
        raise InputError(f"`level=` must lie between 0 and 1, such as 0.9; got {level}.")
    out_of_fold = cross_validate(
        estimator, X, y, with_audit(origins, audit, y), groups, random_state
    )
    return accuracy_of(out_of_fold, inference_or_reason(out_of_fold, random_state), level)


@aligns_labels
def suspect_labels(
    estimator: Any,
    X: Rows | RowIndex,
    y: Any,
    *,
    origins: Any = None,
    groups: Any = None,
    every_label: bool = False,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """The labels that a refit of `estimator`, which never saw them, contradicts.

    Parameters
    ----------
    every_label
        Rank all labels that can be held out, and not only the suspects.

    Returns
    -------
    DataFrame
        Most doubtful first: the `row` number, its given `label`, the `likely` class, and the
        refit's `confidence` in that class.
    """
    out_of_fold = cross_validate(estimator, X, y, origins, groups, random_state)
    return label_issues(out_of_fold, every_label)


def _fields(record: Any) -> dict[str, Any]:
    return {
        name: value._asdict() if isinstance(value, Interval) else value
        for name, value in vars(record).items()
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(frame.to_json(orient="records", double_precision=4))
