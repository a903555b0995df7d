"""Everything there is to say about a model's labels, from one round of refits."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from semikernel.core.types import Rows, Seed
from semikernel.evaluation.accuracy import AccuracyEstimate, accuracy_of
from semikernel.evaluation.baselines import BaselineComparison, against_baselines
from semikernel.evaluation.held_out import hold_out
from semikernel.evaluation.suspects import suspects_of


@dataclass(frozen=True)
class Assessment:
    """The results of `estimate_accuracy` and `suspect_labels`, and a comparison with baselines.

    `baseline` is `None` with too few labels to tell, with more than 5,000, or if X is neither
    numeric nor a frame.
    """

    estimate: AccuracyEstimate
    baseline: BaselineComparison | None
    suspects: pd.DataFrame

    def notices(self) -> list[str]:
        """A sentence for each class that is almost never predicted."""
        classes = self.estimate.classes
        label_share = classes["labels"] / classes["labels"].sum()
        rare = classes["predicted_share"][classes["predicted_share"] < label_share / 10]
        return [
            f"Class {name} has {label_share[name]:.0%} of the labels but only {share:.1%} of the "
            "predictions. If it is not that rare, label more of it or weigh the classes equally."
            for name, share in rare.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        classes = _records(self.estimate.classes.reset_index())
        return {
            "estimate": vars(self.estimate) | {"classes": classes},
            "baseline": self.baseline and asdict(self.baseline),
            "suspects": _records(self.suspects),
        }


def assess(
    estimator: Any, X: Rows, y: Any, *, audit: Any = None, random_state: Seed = 0
) -> Assessment:
    """Estimate accuracy, compare with supervised baselines and find suspect labels.

    It takes the arguments of `estimate_accuracy`, and refits `estimator` no more often.
    """
    held_out = hold_out(estimator, X, y, random_state)
    estimate = accuracy_of(held_out, audit, level=0.9)
    baseline = None if estimate.accuracy is None else against_baselines(held_out, random_state)
    return Assessment(estimate, baseline, suspects_of(held_out))


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(frame.to_json(orient="records", double_precision=4))
