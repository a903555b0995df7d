"""What the worker computes from its copy of the loop: guesses, an assessment, and groups.

Each result is small enough to be handed over to the server after every fit.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.labeling import rejections
from semikernel.labeling.audits import audit_draws
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import Loop
from semikernel.web.labeling.messages import (
    AcceptanceLevel,
    EstimatedValue,
    GroupInfo,
    RemainingRows,
)

#: The classes that are kept for each row: one for each number key.
N_GUESSES = 10
#: Rows to have ready, so that a few people do not run out during one fit.
N_READY = 30
#: The error rates at which the page offers to accept rows.
MAX_ERRORS = (0.02, 0.05, 0.1, 0.2)
#: The classes that are named for a group, and its rows that can be labeled one by one.
_N_CLASSES, _N_LISTED = 3, 100


class GuessRequest(NamedTuple):
    """What the guesses should answer to: the labels, the classes sought, and the rows to avoid."""

    version: int
    wanted: frozenset[Any]
    skipped: frozenset[int]


class ClassRanking(NamedTuple):
    """The unlabeled rows by their odds of a class, and how many of them are in it."""

    rows: Array
    left: RemainingRows


@dataclass(frozen=True)
class TopGuesses:
    """Each row's likeliest classes, as places in `classes`, with their probabilities.

    `version` is that of the labels that they rest on. `informative` are the rows to label next,
    and `rankings` ranks the rows for each class that is being looked for.
    """

    version: int = -1
    classes: list[Any] = field(default_factory=list)
    places: Array = field(default_factory=lambda: np.empty((0, 2), np.int16))
    probabilities: Array = field(default_factory=lambda: np.empty((0, 2), np.float32))
    informative: Array = field(default_factory=lambda: np.arange(0))
    rankings: dict[Any, ClassRanking] = field(default_factory=dict)

    def of(self, row: int) -> list[tuple[str, float]]:
        if not self.classes:
            return []
        pairs = zip(self.places[row].tolist(), self.probabilities[row].tolist(), strict=True)
        return [(str(self.classes[place]), probability) for place, probability in pairs]

    def probability_of(self, label: Any) -> Array:
        """For each row; 0 where the class is not among its likeliest."""
        return (self.probabilities * (self.places == self.classes.index(label))).sum(axis=1)


def guess(loop: Loop, request: GuessRequest) -> TopGuesses:
    """Fit, if there are two classes, and choose rows by that fit."""
    labels = loop.labels
    informative = loop.suggest(N_READY, exclude=list(request.skipped), remember=False)
    rankings = {label: _rank(loop, label) for label in request.wanted if label in labels.counts}
    if len(labels.classes) < 2 or loop.latest is None:
        return TopGuesses(labels.version, informative=informative, rankings=rankings)
    model, version = loop.latest.model, loop.latest.labels.version
    everything = rejections.allowed_probabilities(model, labels).astype(np.float32)
    # Where a person has ruled out the model's answer, it has most to learn.
    overruled = rejections.overruled_rows(loop.latest.from_labels, labels)
    informative = pd.unique(np.append(overruled, informative))
    kept = min(N_GUESSES, everything.shape[1])
    places = np.argpartition(-everything, kept - 1, axis=1)[:, :kept]
    order = np.argsort(-np.take_along_axis(everything, places, 1), axis=1, kind="stable")
    places = np.take_along_axis(places, order, 1).astype(np.int16)
    probabilities = np.take_along_axis(everything, places, 1)
    return TopGuesses(
        version, model.classes_.tolist(), places, probabilities, informative, rankings
    )


def _rank(loop: Loop, label: Any) -> ClassRanking:
    with suppress(InputError):  # no row is left
        finding = loop.find(label)
        # A caveat's later sentences name remedies for the command line.
        caveat = finding.caveat and finding.caveat.partition(". ")[0].rstrip(".") + "."
        return ClassRanking(finding.rows, RemainingRows(str(label), *finding.left, caveat))
    return ClassRanking(np.arange(0), RemainingRows(str(label), 0, 0, 0, None))


class SuspectLabel(NamedTuple):
    """A row's label, and the class that a fit without that label gave it."""

    label: str
    likely: str
    confidence: float


@dataclass(frozen=True)
class AssessmentSummary:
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
    accuracy: EstimatedValue | None = None
    measure: str = "accuracy"
    basis: str = "An estimate needs a few labels in each of two or more classes."
    needs_audit: bool = False
    counts: dict[str, EstimatedValue] = field(default_factory=dict)
    suspects: dict[int, SuspectLabel] = field(default_factory=dict)
    acceptance: list[AcceptanceLevel] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    n_audited: int = 0
    rests_on_spelling: bool = False


def summarize(loop: Loop, max_error: float) -> AssessmentSummary:
    if len(loop.classes) < 2:
        return AssessmentSummary(loop.labels.version)
    fitted = loop.fit()
    assessment = loop.assess_round(fitted)
    estimate, suspects = assessment.estimate, assessment.suspects.itertuples()
    measure, accuracy = next(iter(estimate.headlines().items()), ("accuracy", None))
    counts = estimate.classes[["count", "count_low", "count_high"]].dropna()
    lowest = loop.accept(max_error).lowest_error or max_error
    columns, encoder = list(loop.reasons(fitted).columns), fitted.model.encoder_
    return AssessmentSummary(
        version=fitted.labels.version,
        n_labels=len(fitted.labels.order),
        accuracy=EstimatedValue(*map(float, accuracy)) if accuracy else None,
        measure=measure,
        basis=str(estimate),
        needs_audit=estimate.needs_audit,
        counts={str(label): EstimatedValue(*count) for label, *count in counts.itertuples()},
        suspects={
            int(suspect.row): SuspectLabel(
                str(suspect.label), str(suspect.likely), suspect.confidence
            )
            for suspect in suspects
        },
        acceptance=[_acceptance(loop, error) for error in sorted({*MAX_ERRORS, max_error, lowest})],
        columns=columns,
        n_audited=len(fitted.all_labels.audit) - len(fitted.all_labels.awaiting_audit),
        rests_on_spelling=encoder is not None and encoder.kinds_[columns[0]] == "text",
    )


def _acceptance(loop: Loop, max_error: float) -> AcceptanceLevel:
    accepted = loop.accept(max_error)
    doubts = audit_draws(loop.labels)[1]
    return AcceptanceLevel(
        max_error=max_error,
        share=accepted.share,
        rows=len(accepted.rows),
        counts=[(str(label), count) for label, count in accepted.counts.items()],
        audited=accepted.n_audited,
        needed=accepted.n_more,
        lowest=accepted.lowest_error,
        text=" ".join([str(accepted), *doubts, accepted.advice() or ""]),
    )


@dataclass(frozen=True)
class FoundGroup:
    """Some or all of its `rows`, the most typical first. `is_new`: no label had reached them."""

    size: int
    rows: Array
    typical: list[int]
    traits: list[str]
    is_new: bool

    def with_labels(self, labels: Labels) -> GroupInfo:
        """For the page, with the labels as they are now."""
        is_labeled = labels.is_labeled[self.rows]
        counts = Counter(map(str, labels.y[self.rows[is_labeled]]))
        return GroupInfo(
            size=self.size,
            traits=self.traits,
            is_new=self.is_new,
            labels=counts.most_common(_N_CLASSES),
            typical=self.typical,
            unlabeled=self.rows[~is_labeled][:_N_LISTED].tolist(),
        )


def find_groups(loop: Loop) -> list[FoundGroup]:
    """The groups that may be new classes, and then the clusters of all rows."""
    unreached = loop.new_classes() if len(loop.classes) > 1 else []
    return [
        FoundGroup(
            int(group.size), group.rows, [*map(int, group.typical)], list(group.traits), is_new
        )
        for is_new, groups in [(True, unreached), (False, loop.clusters())]
        for group in groups
    ]
