"""Accepting as many of a model's labels as an audit can vouch for.

The audit is read at a few sizes that are fixed before any of its labels is seen. Each such interim
analysis has its own share of the risk, and its own model, which is fitted on the other labels that
came before it and on no audit label. The shares add up to 1 − level, so all analyses hold together,
however often one asks, whenever one stops, and however the model has changed between them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length

from semikernel.auto import RowIndex
from semikernel.auto.out_of_core import for_pieces
from semikernel.core.alignment import aligned
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED
from semikernel.core.origins import Origin
from semikernel.core.progress import step
from semikernel.core.rows import take
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows
from semikernel.evaluation.class_predictions import ClassPredictions
from semikernel.evaluation.cross_validation import (
    Refitter,
    encode_labels,
    refitter_for,
    setting,
    split,
)
from semikernel.evaluation.risk_control.acceptance import Acceptance, rounded_up
from semikernel.evaluation.risk_control.audits import (
    Audit,
    AuditDraw,
    InterimAnalysis,
    audits_of,
    checked_draws,
    interim_analyses,
    usual_size,
)
from semikernel.evaluation.risk_control.error_bound import error_bounds
from semikernel.evaluation.risk_control.forecast import NO_MODEL_YET, AuditForecast, simulate
from semikernel.evaluation.risk_control.peeling import (
    PeeledRanking,
    RowsBeyondMemory,
    StageModel,
    counts_below,
)

#: An analysis is made once this share of its rows have a label. The others count as errors.
MIN_ANSWERED = 0.9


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
        n_found, n_open = self.sample.n_lost + np.arange(len(self.cutoffs)), self.counts.sum(axis=1)
        most_unseen = (bounds[n_found] - self.n_known_wrong).clip(min=1)
        return most_unseen / n_open.clip(min=1)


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
        self.codes, self.classes = encode_labels(y, setting(estimator, "unlabeled", "auto"))
        check_consistent_length(self.X, self.codes, origins)
        n = len(self.codes)
        self.subsample = None if subsample is None or subsample.is_whole else subsample
        self.positions = subsample.positions if subsample else np.arange(n)
        self.n_rows = subsample.n_rows if subsample else n
        self.is_labeled, self.is_excluded = self.codes != UNLABELED, np.isin(np.arange(n), exclude)
        self.closed = self.positions[self.is_labeled | self.is_excluded]
        self.n_open = self.n_rows - len(self.closed)

        if audit is not None and len(draws):
            raise InputError("Pass `draws=` or `audit=`, not both.")
        if audit is not None:
            (draw,) = checked_draws([AuditDraw(audit, np.ones(n, bool))], n)
            draws = [AuditDraw(self.positions[draw.rows], np.ones(self.n_rows, bool))]
        draws = checked_draws(draws, self.n_rows)
        drawn = self._held(np.concatenate([np.arange(0), *(draw.rows for draw in draws)]))
        others = np.setdiff1d(np.flatnonzero(self.is_labeled), drawn)
        self.times = self._label_times(np.append(others, drawn) if order is None else order)
        if audit is not None:
            draws = [self._without_closed_rows(draws[0])]

        tests = self._without_training_rows(draws, others)
        if sum(len(draw.rows) for draw in tests) < len(drawn):
            first_draw = 0
        if not first_draw and tests and audit is None:
            first_draw = tests[0].size
        self.audits = audits_of(tests, first_draw, self.positions[self.is_labeled])
        self._results: dict[tuple[Audit, int], InterimResult] = {}

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        """The most rows whose labels can be shown to err at most that often."""
        _, n_more, n_waiting = self._next_analysis(max_error, level)
        nothing = np.arange(0), self.classes[:0], np.empty((0, len(self.classes)))
        result = Acceptance(max_error, level, *nothing, dict.fromkeys(self.classes.tolist(), 0))
        if tested := self._tested(level):
            results = [self._accept(*each, result) for each in tested]
            result = max(reversed(results), key=lambda found: found.n_accepted)
            if (lowest := rounded_up(min(float(errors.min()) for _, errors in tested))) < 1:
                share = max(self._accept(*each, result, lowest).share for each in tested)
                result = replace(result, lowest_error=lowest, share_at_lowest=share)
        if result.n_accepted == self.n_open:
            return result
        return replace(result, n_more=n_more, n_waiting=n_waiting)

    def forecast(
        self, max_error: float = 0.05, level: float = 0.9, n: int | None = None
    ) -> AuditForecast:
        """How many more audit rows `accept` takes, and what it will probably accept then.

        `n` is the size of a first draw that you have in mind. It takes a few fits.
        """
        analysis, n_more, _ = self._next_analysis(max_error, level, n)
        blank = AuditForecast(max_error, level, n_more)
        shown, n_rows = self.is_labeled.copy(), self.n_open
        if audit := self._running():
            shown[self._held(audit.rows)] = False
            n_rows = audit.draws[0].n_population
        if len(np.unique(self.codes[shown])) < 2:
            return replace(blank, warning=NO_MODEL_YET)
        if analysis is None:
            return replace(
                blank, warning="This audit has been read for the last time. More rows add none."
            )
        if n_more >= self.n_open:
            warning = f"An audit would take all {self.n_open:,} unlabeled rows, and accept none."
            return replace(blank, warning=warning)
        refitter, codes, known = self._refitter(self.X, np.where(shown, self.codes, UNLABELED))
        with step("Forecasting the audit"):
            refitter, sample = split(refitter, codes, self.classes[known], self.origins, None, 0)
            unlabeled = np.flatnonzero(~sample.is_labeled)
            found = simulate(
                ClassPredictions.decode(refitter.out_of_fold(sample)),
                sample.codes[sample.is_tested],
                ClassPredictions.decode(refitter.fit_predict(sample, sample.is_labeled, unlabeled)),
                analysis,
                n_rows,
                max_error,
            )
        return replace(blank, **found)

    def _held(self, rows: Array) -> Array:
        """Where rows of the table stand in X."""
        found = self.positions.searchsorted(rows).clip(max=len(self.positions) - 1)
        if np.any(self.positions[found] != rows):
            raise InputError("X must hold all rows that were drawn for an audit.")
        return found

    def _label_times(self, order: Any) -> Array:
        """For each row, its place in the `order` of labeling; infinite if it has no label."""
        times = np.full(len(self.codes), np.inf)
        times[order] = np.arange(len(order))
        times[~self.is_labeled] = np.inf
        return times

    def _without_closed_rows(self, draw: AuditDraw) -> AuditDraw:
        """A draw "from all rows" passed over those that were excluded or had a label already."""
        start = self.times[self._held(draw.rows)].min(initial=np.inf)
        closed = self.positions[self.is_excluded | (self.times < start)]
        return draw.without(np.setdiff1d(closed, draw.rows))

    def _without_training_rows(self, draws: Sequence[AuditDraw], known: Array) -> list[AuditDraw]:
        """Rows that were labeled before there was a model to test train the first one."""
        tests, start = [], np.inf
        for draw in draws:
            if start == np.inf:
                known = known[np.argsort(self.times[known])]
                is_other_class = self.codes[known] != self.codes[known[:1]]
                start = self.times[known[is_other_class]].min(initial=np.inf)
            is_early = self.times[rows := self._held(draw.rows)] < start
            known = np.append(known, rows[is_early])
            if start < np.inf and draw.size > is_early.sum():
                tests.append(draw.without(draw.rows[is_early]))
        return tests

    def _time_of(self, audit: Audit, size: int) -> float:
        """When enough of the first `size` rows had their label."""
        if audit.size < size:
            return np.inf
        times = np.sort(self.times[self._held(audit.first(size).rows)])
        return times[math.ceil(MIN_ANSWERED * len(times)) - 1] if len(times) else np.inf

    def _n_uncovered(self, draw: AuditDraw) -> int:
        return self.n_open - int(np.count_nonzero(draw.among) - draw.among[self.closed].sum())

    def _running(self) -> Audit | None:
        """The audit that the next draw would add to."""
        if not self.audits:
            return None
        audit, is_open = self.audits[-1], np.ones(self.n_rows, bool)
        is_open[self.closed] = False
        coming = AuditDraw(np.arange(0), is_open)
        is_waiting = self._time_of(audit, audit.planned) == np.inf and audit.size >= audit.planned
        is_over = audit.is_outdated_by(coming, self.positions[self.is_labeled])
        return audit if is_waiting or not is_over else None

    def _next_analysis(
        self, max_error: float, level: float, n: int | None = None
    ) -> tuple[InterimAnalysis | None, int, int]:
        """The next analysis that is large enough, the labels that it lacks, and the rows drawn."""
        usual, audit = usual_size(max_error, level), self._running()
        if audit is None:
            planned = [
                analysis for analysis in interim_analyses(n or usual, level) if analysis.is_planned
            ]
            analysis = next(
                (analysis for analysis in planned if analysis.size >= usual / 2), planned[-1]
            )
            return analysis, min(analysis.size, self.n_open), 0
        for analysis in interim_analyses(audit.first_draw, level):
            # A planned analysis has most of the risk, so it gets by with fewer rows.
            if analysis.size < (usual / 2 if analysis.is_planned else max(audit.planned, usual)):
                continue
            if self._time_of(audit, analysis.size) == np.inf:
                sample = audit.first(analysis.size)
                n_waiting = int(np.sum(~self.is_labeled[self._held(sample.rows)]))
                return (
                    analysis,
                    min(analysis.size - sample.size + n_waiting, self.n_open),
                    n_waiting,
                )
        return None, 0, 0

    def _tested(self, level: float) -> list[tuple[InterimResult, Array]]:
        """The analyses of the latest audit that has had one, with their bounds on the error."""
        for audit in reversed(self.audits):
            every = interim_analyses(audit.first_draw, level)
            if taken := [
                analysis for analysis in every if self._time_of(audit, analysis.size) < np.inf
            ]:
                # Each takes fits, and the planned and the latest analysis are the strongest.
                strongest = [
                    analysis for analysis in taken if analysis.is_planned or analysis == taken[-1]
                ]
                for size, *_ in strongest:
                    if (audit, size) not in self._results:
                        with step("Testing the model on the audit"):
                            self._results[audit, size] = self._analyze(audit, size)
                found = [(self._results[audit, size], risk) for size, risk, _ in strongest]
                return [(result, result.errors(risk)) for result, risk in found]
        return []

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
            labels=self.classes[ClassPredictions.decode(found.probabilities[:n]).predicted],
            probabilities=found.probabilities[:n],
            counts=dict(zip(self.classes.tolist(), counts.tolist(), strict=True)),
            share=int(counts.sum()) / max(self.n_open, 1),
            n_audited=found.sample.size,
            n_unused=found.n_unused,
            n_lost=found.sample.n_lost,
            n_uncovered=self._n_uncovered(found.sample),
            outside=outside,
        )

    def _analyze(self, audit: Audit, size: int) -> InterimResult:
        sample, time = audit.first(size), self._time_of(audit, size)
        every_row = np.arange(len(self.codes))
        is_other = self.is_labeled & ~np.isin(every_row, self._held(audit.rows))
        is_audited = np.isin(every_row, self._held(sample.rows))
        shown = is_other & (self.times < time)
        rows = np.flatnonzero(sample.among[self.positions] & ~shown & ~self.is_excluded)
        sample = sample.with_lost(self.positions[is_audited & self.is_excluded])
        is_audited, is_known = is_audited[rows], self.is_labeled[rows]
        # Answers that come after the analysis change no ranking, or it would be another test.
        ranking, keys, probabilities = PeeledRanking.fit(
            lambda is_peeled, is_asked: self._fit(shown, rows[is_peeled], rows[is_asked]),
            self.positions[rows],
            is_audited & (self.times[rows] <= time),
            self.subsample.is_drawn[rows] if self.subsample else np.ones(len(rows), bool),
        )
        is_wrong = ClassPredictions.decode(probabilities).is_wrong(self.codes[rows])
        cutoffs = np.append(np.sort(keys[is_wrong & is_audited]), np.inf)
        n_known_wrong = np.sort(keys[is_wrong & is_known]).searchsorted(cutoffs)
        order = np.argsort(keys)
        order = order[(~is_known & ~is_audited)[order]]
        counts, outside = counts_below(cutoffs, keys[order], probabilities[order]), None
        if self.subsample:
            is_outside = sample.among.copy()
            is_outside[self.positions] = False
            outside = RowsBeyondMemory(ranking, is_outside)
            counts += outside.counts(self.subsample, cutoffs)
        ranked = rows[order], keys[order], probabilities[order]
        n_unused = int(np.sum(is_other & ~shown))
        return InterimResult(sample, *ranked, outside, cutoffs, counts, n_known_wrong, n_unused)

    def _fit(self, shown: Array, peeled: Array, asked: Array) -> tuple[StageModel, Array]:
        """A model of the labels `shown` and those of the rows `peeled`, and its answers."""
        origins = np.full(len(shown), Origin.GIVEN.value, object)
        if self.origins is not None:
            origins[shown] = np.asarray(self.origins, object)[shown]
        origins[peeled] = Origin.SUGGESTED.value  # they are the hard rows
        codes = np.where(shown, self.codes, UNLABELED)
        codes[peeled] = self.codes[peeled]
        X = self.X
        if self.subsample:
            # Audit rows are in memory for their labels. The model must know them no better than
            # it knows the rows beyond memory.
            rows = np.flatnonzero(self.subsample.is_drawn | (codes != UNLABELED))
            X, codes, origins = take(X, rows), codes[rows], origins[rows]
        refitter, codes, known = self._refitter(X, codes)
        model = refitter.fit(codes, self.classes[known], origins)
        if self.subsample:
            stage = StageModel(for_pieces(model), known, len(self.classes))
            return stage, stage.predict(take(self.X, asked))
        stage = StageModel(model, known, len(self.classes))
        return stage, stage.widened(refitter.probabilities(model, asked))

    def _refitter(self, X: Rows | RowIndex, codes: Array) -> tuple[Refitter, Array, Array]:
        """For just the classes in `codes`: a refitter, the codes among them, and those classes."""
        known = np.unique(codes[codes != UNLABELED])
        estimator = _for_classes(self.estimator, self.classes[known].tolist())
        codes = np.where(codes == UNLABELED, UNLABELED, known.searchsorted(codes))
        return refitter_for(estimator, X), codes, known


def _for_classes(estimator: Any, classes: list[Any]) -> Any:
    """A clone without weights and shares for classes that only the audit has found."""
    narrowed = {
        name: {label: number for label, number in value.items() if label in classes}
        for name, value in estimator.get_params().items()
        if name.endswith(("class_weight", "class_shares")) and isinstance(value, Mapping)
    }
    return clone(estimator).set_params(**narrowed)
