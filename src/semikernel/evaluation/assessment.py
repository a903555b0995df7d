"""Everything there is to say about a model's labels, from one round of refits."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from semikernel.core.alignment import aligns_labels
from semikernel.core.types import Rows, Seed
from semikernel.evaluation.accuracy import LEVEL, AccuracyEstimate, accuracy_of
from semikernel.evaluation.baselines import BaselineComparison, against_baselines
from semikernel.evaluation.confusions import COLUMNS, confusions_of
from semikernel.evaluation.held_out import hold_out
from semikernel.evaluation.inference import Interval
from semikernel.evaluation.suspects import suspects_of
from semikernel.evaluation.task import with_audit
from semikernel.evaluation.weighting import inference_or_reason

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
    X: Rows,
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
    held_out = hold_out(estimator, X, y, with_audit(origins, audit, y), groups, random_state)
    held_out = held_out.among(n_rows or held_out.task.n_rows)
    inference = inference_or_reason(held_out, random_state)
    estimate, suspects = accuracy_of(held_out, inference, LEVEL), suspects_of(held_out)
    if isinstance(inference, str):
        return Assessment(estimate, None, suspects, pd.DataFrame(columns=COLUMNS))
    baseline = against_baselines(inference, LEVEL, random_state)
    return Assessment(estimate, baseline, suspects, confusions_of(inference, LEVEL))


def _fields(record: Any) -> dict[str, Any]:
    return {
        name: value._asdict() if isinstance(value, Interval) else value
        for name, value in vars(record).items()
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(frame.to_json(orient="records", double_precision=4))
