"""Accepting as many of a model's labels as an audit can vouch for.

The audit is read at a few sizes that are fixed before any of its labels is seen. Each such look has
its own share of the risk, and its own model, which is fitted on the other labels that came before
it and on no audit label. The shares add up to 1 − level, so all looks hold together, however often
one asks, whenever one stops, and however the model has changed between them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length

from semikernel.auto.out_of_core import for_pieces
from semikernel.core.alignment import aligned
from semikernel.core.errors import InputError
from semikernel.core.excerpts import Excerpt
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.progress import step
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows
from semikernel.evaluation.accuracy import check_level
from semikernel.evaluation.audits import Audit, AuditDraw, audits_of, checked
from semikernel.evaluation.error_bound import error_bounds
from semikernel.evaluation.outside import Outside
from semikernel.evaluation.task import fit_on_some, fitted_probabilities, setting

#: The looks, as multiples of the audit's planned size, and their shares of the risk.
LOOKS = {0.5: 0.06, 1: 0.76, 1.5: 0.06, 2: 0.04, 3: 0.03, 4: 0.02, 6: 0.01, 10: 0.01, 20: 0.01}
#: By default an audit is planned to meet this many errors if the rows err at the very bound, at a
#: level of 90%. A first draw of at least half that size is taken as the plan instead.
PLANNED_ERRORS = 10
#: No look is larger than this, in the same unit: the bound is then within a tenth of the truth.
MAX_ERRORS = 256
#: A look is taken once this share of its rows have a label. The others count as errors.
MIN_ANSWERED = 0.9


@dataclass(frozen=True)
class Acceptance:
    """Labels of which, at confidence `level`, at most a share `max_error` are wrong.

    Attributes
    ----------
    rows, labels : ndarray
        The accepted rows, surest first, and their classes.
    share : float
        Their share of the unlabeled rows.
    n_audited : int
        The audit rows that show it.
    n_more : int
        How many more audit rows the next look takes; 0 if there is nothing to gain from one.
    n_waiting : int
        How many of those have been drawn already.
    n_unused : int
        Labels that came after the look, so that the model that it tested has not seen them.
    probabilities : ndarray
        That model's probabilities of all classes, for `rows`.
    n_lost : int
        Audit rows that can no longer be found, and count as errors.
    n_uncovered : int
        Unlabeled rows that the audit was not drawn from. None of them is accepted.
    outside : Outside or None
        The accepted rows of a large table that X does not hold.
    """

    rows: Array
    labels: Array
    share: float
    max_error: float
    level: float
    n_audited: int
    n_more: int
    n_waiting: int
    n_unused: int
    probabilities: Array
    n_lost: int = 0
    n_uncovered: int = 0
    outside: Outside | None = None

    @property
    def n_accepted(self) -> int:
        return len(self.rows) + (self.outside.n_accepted if self.outside else 0)

    def __str__(self) -> str:
        lost = f" {self.n_lost:,} audit rows are missing, and count as errors."
        uncovered = (
            f" The audit was not drawn from {self.n_uncovered:,} of the rows, so none of those is "
            "accepted until a new audit covers them."
        )
        return self._headline() + lost * bool(self.n_lost) + uncovered * bool(self.n_uncovered)

    def _headline(self) -> str:
        bound = f"{100 * self.max_error:g}%"
        if self.n_accepted:
            return (
                f"Accepted {self.n_accepted:,} unlabeled rows ({self.share:.0%}). At "
                f"{100 * self.level:g}% confidence at most {bound} of them are wrong, by "
                f"{self.n_audited:,} audit rows."
            )
        cause = (
            f"{self.n_audited:,} audit rows cannot" if self.n_audited else "too few audit rows to"
        )
        return f"No row is accepted: {cause} bound the error at {bound}."

    def advice(self) -> str | None:
        """What would let more rows be accepted."""
        if not self.n_more:
            return None
        waiting = f" ({self.n_waiting:,} are drawn and wait for a label)" * bool(self.n_waiting)
        more = f"{self.n_more:,} more audit rows{waiting}"
        if not self.n_audited or self.n_uncovered:
            return f"It takes {more}."
        if self.n_unused:
            return f"{self.n_unused:,} labels came after the audit. They count after {more}."
        return f"To accept more, label more suggested rows, and then {more}."

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. `rows` is their number."""
        scalars = {name: value for name, value in vars(self).items() if np.isscalar(value)}
        return {"rows": self.n_accepted} | scalars


class Look(NamedTuple):
    size: int
    risk: float


def looks(max_error: float, level: float, first_draw: int) -> tuple[Look, list[Look]]:
    """The planned look, and all of them."""
    usual = math.ceil(round(PLANNED_ERRORS * max(-math.log10(1 - level), 1) / max_error, 6))
    most = max(math.ceil(MAX_ERRORS / max_error), usual)
    planned = min(first_draw, most) if 2 * first_draw >= usual else usual
    every = {m: Look(math.ceil(m * planned), share * (1 - level)) for m, share in LOOKS.items()}
    return every[1], [look for look in every.values() if look.size <= most]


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
    excerpt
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
        X: Rows,
        y: Any,
        *,
        draws: Sequence[AuditDraw] = (),
        audit: Any = None,
        first_draw: int = 0,
        order: Any = None,
        origins: Any = None,
        exclude: Any = (),
        excerpt: Excerpt | None = None,
    ) -> None:
        self.excerpt = None if excerpt is None or excerpt.is_whole else excerpt
        self.estimator, self.origins, self.first_draw = estimator, origins, first_draw
        self.X, y = aligned(X, y)
        encoder = LabelEncoder(setting(estimator, "unlabeled", "auto")).fit(y)
        self.codes, self.classes = encoder.encode(y), encoder.classes_
        check_consistent_length(self.X, self.codes, origins)
        self.is_labeled = self.codes != UNLABELED
        self.is_excluded = np.isin(np.arange(len(self.codes)), exclude)
        self.positions = excerpt.positions if excerpt else np.arange(len(self.codes))
        self.n_rows = excerpt.n_rows if excerpt else len(self.codes)
        if audit is not None and len(draws):
            raise InputError("Pass `draws=` or `audit=`, not both.")
        if audit is not None:
            (draw,) = checked([AuditDraw(audit, np.ones(len(self.codes), bool))], len(self.codes))
            draws = [AuditDraw(self.positions[draw.rows], np.ones(self.n_rows, bool))]
        self.draws = checked(draws, self.n_rows)
        drawn = self._held(np.concatenate([np.arange(0), *(draw.rows for draw in self.draws)]))
        if order is None:
            order = np.append(np.setdiff1d(np.flatnonzero(self.is_labeled), drawn), drawn)
        self.times = np.full(len(self.codes), np.inf)
        self.times[order] = np.arange(len(order))
        self.times[~self.is_labeled] = np.inf
        if audit is not None:
            rows, among = self.draws[0][:2]
            is_closed = self.is_excluded | (self.times < self.times[drawn].min(initial=np.inf))
            among[np.setdiff1d(self.positions[is_closed], rows)] = False
            self.draws = [AuditDraw(part, among) for part in np.split(rows, [first_draw])]
        self._answers: dict[bytes, tuple[Array, Array, Outside | None]] = {}

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        """The most rows whose labels can be shown to err at most that often."""
        check_level(level)
        if not 0 < max_error < 1:
            raise InputError(f"`max_error=` lies between 0 and 1, such as 0.05; got {max_error}.")
        usual = looks(max_error, level, 0)[0].size
        n_open = self.n_rows - int(np.sum(self.is_labeled | self.is_excluded))
        nothing = np.arange(0), self.classes[:0], 0.0, max_error, level, 0, min(usual, n_open), 0, 0
        result = blank = Acceptance(*nothing, np.empty((0, len(self.classes))))
        plans = [
            self._plan(audit, 0 if number else self.first_draw, max_error, level)
            for number, audit in enumerate(
                audits_of(self.draws, self.positions[self.is_labeled], usual // 2)
            )
        ]
        for audit, planned, every in reversed(plans):
            if taken := [look for look in every if self._time_of(audit, look) < np.inf]:
                # Each look may need a fit, and the planned and the latest one are the strongest.
                for look in sorted({taken[-1], *(look for look in taken if look == planned)}):
                    found = self._take(audit, look, blank)
                    result = found if found.n_accepted >= result.n_accepted else result
                break
        if not plans:
            return result
        audit, planned, every = plans[-1]
        coming = [k for k in every if k.size >= planned.size and self._time_of(audit, k) == np.inf]
        if result.n_uncovered and planned not in coming:
            return result  # it takes a new audit
        if not coming or result.n_accepted == n_open:
            return replace(result, n_more=0)
        sample = audit.first(coming[0].size)
        n_waiting = int(np.sum(~self.is_labeled[self._held(sample.rows)]))
        n_more = min(coming[0].size - sample.size + n_waiting, n_open)
        return replace(result, n_more=n_more, n_waiting=n_waiting)

    def _held(self, rows: Array) -> Array:
        """Where rows of the table stand in X."""
        if not np.isin(rows, self.positions).all():
            raise InputError("X must hold all rows that were drawn for an audit.")
        return self.positions.searchsorted(rows)

    def _plan(
        self, audit: Audit, first_draw: int, max_error: float, level: float
    ) -> tuple[Audit, Look, list[Look]]:
        planned, every = looks(max_error, level, first_draw or audit.draws[0].size)
        # Rows that were labeled before there was a model to test are better spent on training.
        rows = self._held(audit.rows)
        early = self.positions[rows[self.times[rows] < self._time_of_second_class(rows)]]
        if len(early) < MIN_ANSWERED * every[0].size:
            return audit, planned, every
        is_late = np.ones(self.n_rows, bool)
        is_late[early] = False
        late = (
            draw._replace(rows=draw.rows[is_late[draw.rows]], among=draw.among & is_late)
            for draw in audit.draws
        )
        return Audit(tuple(late)), *looks(max_error, level, 0)

    def _time_of(self, audit: Audit, look: Look) -> float:
        """When enough of a look's rows had their label, or were lost."""
        if audit.size < look.size:
            return np.inf
        times = np.sort(self.times[self._held(audit.first(look.size).rows)])
        return times[math.ceil(MIN_ANSWERED * len(times)) - 1] if len(times) else np.inf

    def _time_of_second_class(self, audit_rows: Array) -> float:
        rows = np.setdiff1d(np.flatnonzero(self.is_labeled), audit_rows)
        rows = rows[np.argsort(self.times[rows])]
        return self.times[rows[self.codes[rows] != self.codes[rows[:1]]]].min(initial=np.inf)

    def _take(self, audit: Audit, look: Look, blank: Acceptance) -> Acceptance:
        sample = audit.first(look.size)
        is_other = self.is_labeled.copy()
        is_other[self._held(audit.rows)] = False
        shown = is_other & (self.times < self._time_of(audit, look))
        audited = self._held(sample.rows)
        ranked, probabilities, outside = self._ranking(shown, sample.among)
        predicted = probabilities.argmax(axis=1)
        is_audited, is_known = np.isin(ranked, audited), self.is_labeled[ranked]
        is_wrong = predicted != self.codes[ranked]
        n_lost = sample.n_lost + int(self.is_excluded[audited].sum())
        n_found, is_open = n_lost + np.cumsum(is_wrong & is_audited), ~is_known & ~is_audited

        bounds = error_bounds(sample.n_population, look.size, blank.max_error, look.risk)
        most_errors = np.append(bounds, np.inf)[n_found.clip(max=len(bounds))]
        most_unseen = most_errors - np.cumsum(is_wrong & is_known)
        n_open = np.cumsum(is_open) + (outside.n_above[1:] if outside else 0)
        depth = np.flatnonzero(most_unseen <= blank.max_error * n_open).max(initial=-1) + 1
        accepted = np.flatnonzero(is_open[:depth])
        is_uncovered = ~sample.among
        is_uncovered[self.positions[self.is_labeled | self.is_excluded]] = False
        n_unlabeled = self.n_rows - int(np.sum(self.is_labeled | self.is_excluded))
        return replace(
            blank,
            rows=ranked[accepted],
            labels=self.classes[predicted[accepted]],
            share=int(np.append(0, n_open)[depth]) / max(n_unlabeled, 1),
            n_audited=look.size,
            n_unused=int(np.sum(is_other & ~shown)),
            probabilities=probabilities[accepted],
            n_lost=n_lost,
            n_uncovered=int(np.count_nonzero(is_uncovered)),
            outside=replace(outside, depth=depth) if outside and depth else None,
        )

    def _ranking(self, shown: Array, among: Array) -> tuple[Array, Array, Outside | None]:
        """The rows `among` that a model of the labels `shown` has not seen, surest first."""
        if (key := np.packbits(np.append(shown, among)).tobytes()) not in self._answers:
            known, codes = np.unique(self.codes[shown], return_inverse=True)
            all_codes = np.full(len(shown), UNLABELED)
            all_codes[shown] = codes
            classes = self.classes[known]
            with step("Fitting without the audit"):
                model = self._fit(all_codes, classes, shown)
            # Ties fall at random, since a file's order may follow its classes.
            rows = np.random.default_rng(0).permutation(len(shown))
            rows = rows[(among[self.positions] & ~shown & ~self.is_excluded)[rows]]
            probabilities = np.zeros((len(rows), len(self.classes)))
            if self.excerpt:
                probabilities[:, known] = model.predict_proba(take(self.X, rows))
            else:
                probabilities[:, known] = fitted_probabilities(model, self.X, rows)
            order = np.argsort(-probabilities.max(axis=1), kind="stable")
            ranked = probabilities[order]
            outside = self.excerpt and Outside.of(self.excerpt, among, model, known, ranked)
            self._answers[key] = rows[order], ranked, outside
        return self._answers[key]

    def _fit(self, codes: Array, classes: Array, shown: Array) -> Any:
        estimator = _for_classes(self.estimator, classes.tolist())
        if self.excerpt is None:
            return fit_on_some(estimator, self.X, codes, classes, shown, self.origins)
        # Audit rows are in memory for their labels. The model must know them no better than others.
        rows = np.flatnonzero(self.excerpt.is_drawn | shown)
        origins = None if self.origins is None else np.asarray(self.origins)[rows]
        X = take(self.X, rows)
        return for_pieces(fit_on_some(estimator, X, codes[rows], classes, shown[rows], origins))


def _for_classes(estimator: Any, classes: list[Any]) -> Any:
    """A clone without weights and shares for classes that only the audit has found."""
    narrowed = {
        name: {label: number for label, number in value.items() if label in classes}
        for name, value in estimator.get_params().items()
        if name.endswith(("class_weight", "class_shares")) and isinstance(value, Mapping)
    }
    return clone(estimator).set_params(**narrowed)
