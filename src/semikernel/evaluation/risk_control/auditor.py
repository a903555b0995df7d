"""Accepting as many of a model's labels as an audit can vouch for.

The audit is read at a few sizes that are fixed before any of its labels is seen. Each such interim
analysis has its own share of the risk, and its own model, which is fitted on the other labels that
came before it and on no audit label. The shares add up to 1 − level, so all analyses hold together,
however often one asks, whenever one stops, and however the model has changed between them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length

from semikernel.auto import RowIndex
from semikernel.auto.out_of_core import for_chunks
from semikernel.core.alignment import aligned
from semikernel.core.labels import Origin
from semikernel.core.progress import step
from semikernel.core.rows import take
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows
from semikernel.evaluation.cross_validation import Refitter, refitter_for, setting, split
from semikernel.evaluation.risk_control.acceptance import Acceptance, rounded_up
from semikernel.evaluation.risk_control.audits import Audit, AuditDraw
from semikernel.evaluation.risk_control.error_bound import error_bounds
from semikernel.evaluation.risk_control.forecast import NO_MODEL_YET, AuditForecast, simulate
from semikernel.evaluation.risk_control.peeling import (
    PeeledRanking,
    RowsBeyondMemory,
    StageModel,
    counts_below,
)
from semikernel.evaluation.risk_control.schedule import AuditSchedule
from semikernel.targets import ClassTarget


@dataclass(frozen=True)
class InterimResult:
    """What an interim analysis has found, whatever error is asked for.

    A depth that ends just before an error of the audit holds the most rows for the errors found.
    So only those depths, and that of all rows, are candidates.
    """

    sample: AuditDraw
    #: The unlabeled rows of X that it was drawn from, surest first, with their keys and answers.
    rows: Array
    keys: Array
    probabilities: Array
    outside: RowsBeyondMemory | None
    #: For each depth: its end, its unlabeled rows by class, and its labeled rows that are wrong.
    cutoffs: Array
    counts: Array
    n_known_wrong: Array
    n_unused: int

    def errors(self, risk: float) -> Array:
        """For each depth, the largest share of its unlabeled rows that can be wrong."""
        bounds = error_bounds(self.sample.n_population, self.sample.size, risk)
        n_found = self.sample.n_lost + np.arange(len(self.cutoffs))
        most_unseen = (bounds[n_found] - self.n_known_wrong).clip(min=1)
        return most_unseen / self.counts.sum(axis=1).clip(min=1)


class Auditor:
    """Some labels, of which some are an audit. It keeps its fits for other bounds.

    Parameters
    ----------
    estimator, X, y, origins
        As for `estimate_accuracy`. The estimator is fitted afresh, and needs probabilities.
    draws
        The `AuditDraw`s, oldest first. Draws from the same rows add up to one audit. A draw from
        other rows begins a new one, which takes over once enough of its rows have a label.
    audit
        In place of `draws`: the numbers of rows that were drawn at random from all rows, in the
        order drawn, labeled or not.
    first_draw
        How many of them were drawn before any was labeled. Leave it at 0 if you cannot tell, or
        if it is the first of `draws`.
    order
        The labeled rows, oldest first. By default all others came before the audit.
    exclude
        Numbers of rows that the audit could not draw, and that are never accepted.
    subsample
        Where X stands in a larger table. `draws` then refer to all of that table.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_blobs(2000, centers=[[0, 0], [9, 9]], random_state=0)
    >>> y[220:] = -1
    >>> Auditor(GaussianNB(), X, y, audit=range(20, 220)).accept(0.05).share
    1.0
    """

    def __init__(
        self,
        estimator: Any,
        X: Rows | RowIndex,
        y: Any,
        *,
        draws: Sequence[AuditDraw] = (),
        audit: Any = None,
        first_draw: int = 0,
        order: Any = None,
        origins: Any = None,
        exclude: Any = (),
        subsample: Subsample | None = None,
    ) -> None:
        self.estimator, self.origins = estimator, origins
        self.X, y = aligned(X, y)
        self.target, self.codes = ClassTarget.parse(y, setting(estimator, "unlabeled", "auto"))
        check_consistent_length(self.X, self.codes, origins)
        self.classes, n = self.target.classes, len(self.codes)
        self.subsample = None if subsample is None or subsample.is_whole else subsample
        self.schedule = AuditSchedule(
            self.target,
            self.codes,
            subsample.positions if subsample else np.arange(n),
            subsample.n_rows if subsample else n,
            draws=draws,
            audit=audit,
            first_draw=first_draw,
            order=order,
            exclude=exclude,
        )
        self._results: dict[tuple[Audit, int], InterimResult] = {}

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        """The most rows whose labels can be shown to err at most that often."""
        _, n_more, n_waiting = self.schedule.next_analysis(max_error, level)
        nothing = np.arange(0), self.classes[:0], np.empty((0, len(self.classes)))
        result = Acceptance(max_error, level, *nothing, dict.fromkeys(self.classes.tolist(), 0))
        if tested := self._tested(level):
            results = [self._accept(*each, result) for each in tested]
            result = max(reversed(results), key=lambda found: found.n_accepted)
            if (lowest := rounded_up(min(float(errors.min()) for _, errors in tested))) < 1:
                share = max(self._accept(*each, result, lowest).share for each in tested)
                result = replace(result, lowest_error=lowest, share_at_lowest=share)
        if result.n_accepted == self.schedule.n_open:
            return result
        return replace(result, n_more=n_more, n_waiting=n_waiting)

    def forecast(
        self, max_error: float = 0.05, level: float = 0.9, n: int | None = None
    ) -> AuditForecast:
        """How many more audit rows `accept` takes, and what it will probably accept then.

        `n` is the size of a first draw that you have in mind. It takes a few fits.
        """
        schedule = self.schedule
        analysis, n_more, _ = schedule.next_analysis(max_error, level, n)
        blank = AuditForecast(max_error, level, n_more)
        shown, n_rows = schedule.is_labeled.copy(), schedule.n_open
        if audit := schedule.running():
            shown[schedule.in_memory(audit.rows)] = False
            n_rows = audit.draws[0].n_population
        if len(np.unique(self.codes[shown])) < 2:
            return replace(blank, warning=NO_MODEL_YET)
        if analysis is None:
            return replace(blank, warning="This audit has its full size. More rows add nothing.")
        if n_more >= (n_open := schedule.n_open):
            warning = f"An audit would take all {n_open:,} unlabeled rows, and accept none."
            return replace(blank, warning=warning)
        refitter, target, codes = self._refitter(self.X, self.target.only(self.codes, shown))
        with step("Forecasting the audit"):
            refitter, sample = split(refitter, target, codes, self.origins, None, 0)
            unlabeled = np.flatnonzero(~sample.is_labeled)
            found = simulate(
                target,
                refitter.out_of_fold(sample),
                sample.codes[sample.is_tested],
                refitter.fit_predict(sample, sample.is_labeled, unlabeled),
                analysis,
                n_rows,
                max_error,
            )
        return replace(blank, **found)

    def _tested(self, level: float) -> list[tuple[InterimResult, Array]]:
        """The results of the analyses that are due, each with its bounds on the error."""
        if not (due := self.schedule.due(level)):
            return []
        audit, analyses = due
        tested = []
        for size, risk, _ in analyses:
            if (audit, size) not in self._results:
                with step("Testing the model on the audit"):
                    self._results[audit, size] = self._analyze(audit, size)
            result = self._results[audit, size]
            tested.append((result, result.errors(risk)))
        return tested

    def _accept(
        self, found: InterimResult, errors: Array, blank: Acceptance, max_error: float | None = None
    ) -> Acceptance:
        passed = np.flatnonzero(errors <= (max_error or blank.max_error))
        cutoff = found.cutoffs[passed].max(initial=-np.inf)
        counts = found.counts[passed].max(axis=0, initial=0)
        n = found.keys.searchsorted(cutoff)
        outside = replace(found.outside, cutoff=cutoff) if found.outside and any(counts) else None
        return replace(
            blank,
            rows=found.rows[:n],
            labels=self.classes[self.target.decode(found.probabilities[:n])],
            probabilities=found.probabilities[:n],
            counts=dict(zip(self.classes.tolist(), counts.tolist(), strict=True)),
            share=int(counts.sum()) / max(self.schedule.n_open, 1),
            n_audited=found.sample.size,
            n_unused=found.n_unused,
            n_lost=found.sample.n_lost,
            n_uncovered=self.schedule.n_uncovered(found.sample),
            outside=outside,
        )

    def _analyze(self, audit: Audit, size: int) -> InterimResult:
        schedule, positions = self.schedule, self.schedule.positions
        sample, time = audit.first(size), schedule.time_of(audit, size)
        is_other = schedule.is_labeled & ~np.isin(positions, audit.rows)
        is_audited = np.isin(positions, sample.rows)
        shown = is_other & (schedule.times < time)
        rows = np.flatnonzero(sample.among[positions] & ~shown & ~schedule.is_excluded)
        sample = sample.with_lost(positions[is_audited & schedule.is_excluded])
        is_audited, is_known = is_audited[rows], schedule.is_labeled[rows]
        # Answers that come after the analysis change no ranking, or it would be another test.
        ranking, keys, probabilities = PeeledRanking.fit(
            self.target,
            lambda is_peeled, is_asked: self._fit(shown, rows[is_peeled], rows[is_asked]),
            positions[rows],
            is_audited & (schedule.times[rows] <= time),
            self.subsample.is_drawn[rows] if self.subsample else np.ones(len(rows), bool),
        )
        is_wrong = self.target.loss(self.target.decode(probabilities), self.codes[rows])
        cutoffs = np.append(np.sort(keys[is_wrong & is_audited]), np.inf)
        n_known_wrong = np.sort(keys[is_wrong & is_known]).searchsorted(cutoffs)
        order = np.argsort(keys)
        order = order[(~is_known & ~is_audited)[order]]
        counts = counts_below(self.target, cutoffs, keys[order], probabilities[order])
        outside = None
        if self.subsample:
            is_outside = sample.among.copy()
            is_outside[positions] = False
            outside = RowsBeyondMemory(ranking, is_outside)
            counts += outside.counts(self.target, self.subsample, cutoffs)
        ranked = rows[order], keys[order], probabilities[order]
        n_unused = int(np.sum(is_other & ~shown))
        return InterimResult(sample, *ranked, outside, cutoffs, counts, n_known_wrong, n_unused)

    def _fit(self, shown: Array, peeled: Array, asked: Array) -> tuple[StageModel, Array]:
        """A model of the labels `shown` and those of the rows `peeled`, and its answers."""
        origins = np.full(len(shown), Origin.GIVEN.value, object)
        if self.origins is not None:
            origins[shown] = np.asarray(self.origins, object)[shown]
        origins[peeled] = Origin.SUGGESTED.value  # they are the hard rows
        shown = shown.copy()
        shown[peeled] = True
        X, codes = self.X, self.target.only(self.codes, shown)
        if self.subsample:
            # Audit rows are in memory for their labels. The model must know them no better than
            # it knows the rows beyond memory.
            rows = np.flatnonzero(self.subsample.is_drawn | self.target.is_labeled(codes))
            X, codes, origins = take(X, rows), codes[rows], origins[rows]
        refitter, target, codes = self._refitter(X, codes)
        model, known = refitter.fit(target, codes, origins), self.target.encode(target.classes)
        if self.subsample:
            stage = StageModel(for_chunks(model), known, self.target.n_outputs)
            return stage, stage.predict(take(self.X, asked))
        stage = StageModel(model, known, self.target.n_outputs)
        return stage, stage.widened(refitter.probabilities(model, asked))

    def _refitter(self, X: Rows | RowIndex, codes: Array) -> tuple[Refitter, ClassTarget, Array]:
        """For just the classes in `codes`: a refitter, their target, and the codes in that."""
        target, codes = self.target.subset(np.flatnonzero(self.target.sizes(codes)), codes)
        estimator = _for_classes(self.estimator, target.classes.tolist())
        return refitter_for(estimator, X), target, codes


def _for_classes(estimator: Any, classes: list[Any]) -> Any:
    """A clone without weights and shares for classes that only the audit has found."""
    narrowed = {
        name: {label: number for label, number in value.items() if label in classes}
        for name, value in estimator.get_params().items()
        if name.endswith(("class_weight", "class_shares")) and isinstance(value, Mapping)
    }
    return clone(estimator).set_params(**narrowed)
