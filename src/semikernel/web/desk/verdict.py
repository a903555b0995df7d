"""How good the labels are by now: accuracy, counts, suspects, and what can be accepted."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from semikernel.labeling.accepting import audit_draws
from semikernel.labeling.loop import LabelingLoop

#: The error rates at which the page offers to accept rows.
MAX_ERRORS = (0.02, 0.05, 0.1, 0.2)

#: A "value" with its interval from "low" to "high".
Estimate = dict[str, float]


class Suspect(NamedTuple):
    """A row's label, and the class that a fit without that label gave it."""

    label: str
    likely: str
    confidence: float


@dataclass(frozen=True)
class Verdict:
    """An assessment in plain values. Classes are named by their text.

    Attributes
    ----------
    version, n_labels
        Of the labels that were assessed.
    accuracy, measure, basis
        The leading estimate, if there is one; its name; what it rests on, or why there is none.
    needs_audit
        Whether only rows drawn at random can give an estimate.
    counts
        The rows of each class.
    suspects
        The rows whose label looks wrong, the most doubtful first.
    acceptance
        What can be accepted at each of `MAX_ERRORS`, the chosen error, and the lowest possible one.
    n_audited
        The audit rows that had their answer.
    rests_on_spelling
        Whether the weightiest column is a text that no pretrained encoder has read.
    columns
        The names of the columns that count, the weightiest first.
    """

    version: int = -1
    n_labels: int = 0
    accuracy: Estimate | None = None
    measure: str = "accuracy"
    basis: str = "An estimate needs a few labels in each of two or more classes."
    needs_audit: bool = False
    counts: dict[str, Estimate] = field(default_factory=dict)
    suspects: dict[int, Suspect] = field(default_factory=dict)
    acceptance: list[dict[str, Any]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    n_audited: int = 0
    rests_on_spelling: bool = False


def judge(loop: LabelingLoop, max_error: float) -> Verdict:
    if len(loop.classes) < 2:
        return Verdict(loop.labels.version)
    fitted = loop.fit()
    assessment = loop.assess_round(fitted)
    estimate, suspects = assessment.estimate, assessment.suspects.itertuples()
    measure, accuracy = next(iter(estimate.headlines().items()), ("accuracy", None))
    counts = estimate.classes[["count", "count_low", "count_high"]].dropna()
    lowest = loop.accept(max_error).lowest_error or max_error
    columns, encoder = list(loop.reasons(fitted).columns), fitted.model.encoder_
    return Verdict(
        fitted.labels.version,
        len(fitted.labels.order),
        accuracy and _estimate(*accuracy),
        measure,
        str(estimate),
        estimate.needs_audit,
        {str(label): _estimate(*count) for label, *count in counts.itertuples()},
        {int(s.row): Suspect(str(s.label), str(s.likely), s.confidence) for s in suspects},
        [_acceptance(loop, error) for error in sorted({*MAX_ERRORS, max_error, lowest})],
        columns,
        len(fitted.all_labels.audit) - len(fitted.all_labels.awaiting_audit),
        encoder is not None and encoder.kinds_[columns[0]] == "text",
    )


def _acceptance(loop: LabelingLoop, max_error: float) -> dict[str, Any]:
    accepted = loop.accept(max_error)
    doubts = audit_draws(loop.labels, loop.subsample)[1]
    return {
        "maxError": max_error,
        "share": accepted.share,
        "rows": len(accepted.rows),
        "counts": [(str(label), count) for label, count in accepted.counts.items()],
        "audited": accepted.n_audited,
        "lowest": accepted.lowest_error,
        "needed": accepted.n_more,
        "text": " ".join([str(accepted), *doubts, accepted.advice() or ""]),
    }


def _estimate(value: float, low: float, high: float) -> Estimate:
    return dict(zip(["value", "low", "high"], np.array([value, low, high]).tolist(), strict=True))
