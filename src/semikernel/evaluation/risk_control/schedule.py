"""Which rows belong to which audit, and which of its interim analyses are due. It fits nothing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.evaluation.risk_control.audits import (
    Audit,
    AuditDraw,
    InterimAnalysis,
    audits_of,
    checked_draws,
    interim_analyses,
    usual_size,
)
from semikernel.targets import Target

#: An analysis is made once this share of its rows have a label. The others count as errors.
MIN_ANSWERED = 0.9


class NextAnalysis(NamedTuple):
    """An analysis if one is left, the labels that it lacks, and how many of those are drawn."""

    analysis: InterimAnalysis | None
    n_more: int = 0
    n_waiting: int = 0


class AuditSchedule:
    """The labels of X in the order in which they came, and the audits among them.

    X has the rows at `positions` of a table of `n_rows`, and their labels are `codes`. The other
    parameters are those of `Auditor`.

    Attributes
    ----------
    audits : list of Audit
        Oldest first, without the rows that trained the first model.
    times : ndarray
        For each row of X, its place in the order of labeling; infinite if it has no label.
    n_open : int
        The rows of the table that have no label, and are not excluded.
    """

    def __init__(
        self,
        target: Target,
        codes: Array,
        positions: Array,
        n_rows: int,
        *,
        draws: Sequence[AuditDraw],
        audit: Any,
        first_draw: int,
        order: Any,
        exclude: Any,
    ) -> None:
        n = len(codes)
        self.codes, self.positions, self.n_rows = codes, positions, n_rows
        self.is_labeled, self.is_excluded = target.is_labeled(codes), np.isin(np.arange(n), exclude)
        self.closed = positions[self.is_labeled | self.is_excluded]
        self.n_open = n_rows - len(self.closed)

        if audit is not None and len(draws):
            raise InputError("Pass `draws=` or `audit=`, not both.")
        if audit is not None:
            (draw,) = checked_draws([AuditDraw(audit, np.ones(n, bool))], n)
            draws = [AuditDraw(self.positions[draw.rows], np.ones(self.n_rows, bool))]
        draws = checked_draws(draws, self.n_rows)
        drawn = self.in_memory(np.concatenate([np.arange(0), *(draw.rows for draw in draws)]))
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

    def due(self, level: float) -> tuple[Audit, list[InterimAnalysis]] | None:
        """The latest audit that can be analyzed, and its analyses that are worth making."""
        for audit in reversed(self.audits):
            every = interim_analyses(audit.first_draw, level)
            if due := [each for each in every if self.time_of(audit, each.size) < np.inf]:
                # Each takes fits, and the planned and the latest analysis are the strongest.
                return audit, [each for each in due if each.is_planned or each == due[-1]]
        return None

    def next_analysis(self, max_error: float, level: float, n: int | None = None) -> NextAnalysis:
        """The next one that is large enough for this bound. `n` is the size of a first draw."""
        usual, audit = usual_size(max_error, level), self.running()
        if audit is None:
            planned = [each for each in interim_analyses(n or usual, level) if each.is_planned]
            analysis = next((each for each in planned if each.size >= usual / 2), planned[-1])
            return NextAnalysis(analysis, min(analysis.size, self.n_open))
        for analysis in interim_analyses(audit.first_draw, level):
            # A planned analysis has most of the risk, so it gets by with fewer rows.
            least = usual / 2 if analysis.is_planned else max(audit.planned, usual)
            if analysis.size >= least and self.time_of(audit, analysis.size) == np.inf:
                sample = audit.first(analysis.size)
                n_waiting = int(np.sum(~self.is_labeled[self.in_memory(sample.rows)]))
                n_more = min(analysis.size - sample.size + n_waiting, self.n_open)
                return NextAnalysis(analysis, n_more, n_waiting)
        return NextAnalysis(None)

    def time_of(self, audit: Audit, size: int) -> float:
        """When enough of the first `size` rows had their label."""
        if audit.size < size:
            return np.inf
        times = np.sort(self.times[self.in_memory(audit.first(size).rows)])
        return times[math.ceil(MIN_ANSWERED * len(times)) - 1] if len(times) else np.inf

    def n_uncovered(self, draw: AuditDraw) -> int:
        """The open rows that the draw could not reach."""
        return self.n_open - int(np.count_nonzero(draw.among) - draw.among[self.closed].sum())

    def running(self) -> Audit | None:
        """The audit that the next draw would add to."""
        if not self.audits:
            return None
        audit, is_open = self.audits[-1], np.ones(self.n_rows, bool)
        is_open[self.closed] = False
        coming = AuditDraw(np.arange(0), is_open)
        is_waiting = self.time_of(audit, audit.planned) == np.inf and audit.size >= audit.planned
        is_over = audit.is_outdated_by(coming, self.positions[self.is_labeled])
        return audit if is_waiting or not is_over else None

    def in_memory(self, rows: Array) -> Array:
        """Where rows of the table stand in X."""
        found = self.positions.searchsorted(rows).clip(max=len(self.positions) - 1)
        if np.any(self.positions[found] != rows):
            raise InputError("X must hold all rows that were drawn for an audit.")
        return found

    def _label_times(self, order: Any) -> Array:
        times = np.full(len(self.codes), np.inf)
        times[order] = np.arange(len(order))
        times[~self.is_labeled] = np.inf
        return times

    def _without_closed_rows(self, draw: AuditDraw) -> AuditDraw:
        """A draw "from all rows" passed over those that were excluded or had a label already."""
        start = self.times[self.in_memory(draw.rows)].min(initial=np.inf)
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
            is_early = self.times[rows := self.in_memory(draw.rows)] < start
            known = np.append(known, rows[is_early])
            if start < np.inf and draw.size > is_early.sum():
                tests.append(draw.without(draw.rows[is_early]))
        return tests
