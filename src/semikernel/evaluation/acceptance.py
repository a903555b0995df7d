"""Accepting as many of a model's labels as an audit can vouch for.

The audit is read at a few sizes that are fixed before any of its labels is seen. Each such look has
its own share of the risk, and its own model, which is fitted on the other labels that came before
it and on no audit label. The shares add up to 1 − level, so all looks hold together, however often
one asks, whenever one stops, and however the model has changed between them.
"""

import math
from collections.abc import Mapping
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
    outside: Outside | None = None

    @property
    def n_accepted(self) -> int:
        return len(self.rows) + (self.outside.n_accepted if self.outside else 0)

    def __str__(self) -> str:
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
        if not self.n_audited:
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
    audit
        Numbers of the rows that were drawn at random, in the order drawn, labeled or not.
    first_draw
        How many of them were drawn before any was labeled. Leave it at 0 if you cannot tell.
    order
        The labeled rows, oldest first. By default all others came before the audit.
    exclude
        Numbers of rows that the audit could not draw, and that are never accepted.
    excerpt
        Where X stands in a larger table, from all of which the audit was drawn.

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
        audit: Any,
        first_draw: int = 0,
        order: Any = None,
        origins: Any = None,
        exclude: Any = (),
        excerpt: Excerpt | None = None,
    ) -> None:
        self.excerpt = None if excerpt is None or excerpt.is_whole else excerpt
        self.n_outside = excerpt.n_rows - len(excerpt.positions) if excerpt else 0
        self.estimator, self.origins, self.first_draw = estimator, origins, first_draw
        self.X, y = aligned(X, y)
        encoder = LabelEncoder(setting(estimator, "unlabeled", "auto")).fit(y)
        self.codes, self.classes = encoder.encode(y), encoder.classes_
        check_consistent_length(self.X, self.codes, origins)
        self.audit, self.is_labeled = np.asarray(audit), self.codes != UNLABELED
        if self.audit.dtype == bool or len(np.unique(self.audit)) < len(self.audit):
            raise InputError("`audit=` takes row numbers, each once and in the order drawn.")
        self.audit = self.audit.astype(int)
        self.is_excluded = np.isin(np.arange(len(self.codes)), exclude)
        if order is None:
            order = np.append(np.setdiff1d(np.flatnonzero(self.is_labeled), self.audit), self.audit)
        self.times = np.full(len(self.codes), np.inf)
        self.times[order] = np.arange(len(order))
        self.times[~self.is_labeled] = np.inf
        self._answers: dict[bytes, tuple[Array, Array, Outside | None]] = {}

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        """The most rows whose labels can be shown to err at most that often."""
        check_level(level)
        if not 0 < max_error < 1:
            raise InputError(f"`max_error=` lies between 0 and 1, such as 0.05; got {max_error}.")
        audit, (planned, every) = self.audit, looks(max_error, level, self.first_draw)
        # Rows that were labeled before there was a model to test are better spent on training.
        is_early = self.times[audit] < self._time_of_second_class()
        if is_early.sum() >= MIN_ANSWERED * every[0].size:
            audit, (planned, every) = audit[~is_early], looks(max_error, level, 0)
        taken = [look for look in every if self._time_of(audit, look) < np.inf]
        nothing = np.arange(0), self.classes[:0], 0.0, max_error, level, 0, 0, 0, 0
        result = Acceptance(*nothing, np.empty((0, len(self.classes))))
        # Each look may need a fit, and the planned and the latest one are the strongest.
        for look in sorted({*taken[-1:], *(look for look in taken if look == planned)}):
            found = self._take(audit, look, result)
            result = found if found.n_accepted >= result.n_accepted else result
        coming = [look for look in every if look not in taken and look.size >= planned.size]
        n_open = int(np.sum(~self.is_labeled & ~self.is_excluded)) + self.n_outside
        if not coming or result.n_accepted == n_open:
            return result
        is_done = self.is_labeled[audit[: coming[0].size]]
        n_more = min(coming[0].size - int(is_done.sum()), n_open)
        return replace(result, n_more=n_more, n_waiting=int(np.sum(~is_done)))

    def _time_of(self, audit: Array, look: Look) -> float:
        """When enough of a look's rows had their label."""
        if len(audit) < look.size:
            return np.inf
        return np.sort(self.times[audit[: look.size]])[math.ceil(MIN_ANSWERED * look.size) - 1]

    def _time_of_second_class(self) -> float:
        rows = np.setdiff1d(np.flatnonzero(self.is_labeled), self.audit)
        rows = rows[np.argsort(self.times[rows])]
        return self.times[rows[self.codes[rows] != self.codes[rows[:1]]]].min(initial=np.inf)

    def _take(self, audit: Array, look: Look, blank: Acceptance) -> Acceptance:
        is_other = self.is_labeled.copy()
        is_other[audit] = False
        shown = is_other & (self.times < self._time_of(audit, look))
        ranked, probabilities, outside = self._ranking(shown)
        predicted = probabilities.argmax(axis=1)
        is_audited, is_known = np.isin(ranked, audit[: look.size]), self.is_labeled[ranked]
        is_wrong = predicted != self.codes[ranked]
        n_found, is_open = np.cumsum(is_wrong & is_audited), ~is_known & ~is_audited

        bounds = error_bounds(len(ranked) + self.n_outside, look.size, blank.max_error, look.risk)
        most_errors = np.append(bounds, np.inf)[n_found.clip(max=len(bounds))]
        most_unseen = most_errors - np.cumsum(is_wrong & is_known)
        n_open = np.cumsum(is_open) + (outside.n_above[1:] if outside else 0)
        depth = np.flatnonzero(most_unseen <= blank.max_error * n_open).max(initial=-1) + 1
        accepted = np.flatnonzero(is_open[:depth])
        return replace(
            blank,
            rows=ranked[accepted],
            labels=self.classes[predicted[accepted]],
            share=int(np.append(0, n_open)[depth])
            / max(int(np.sum(~is_known)) + self.n_outside, 1),
            n_audited=look.size,
            n_unused=int(np.sum(is_other & ~shown)),
            probabilities=probabilities[accepted],
            outside=replace(outside, depth=depth) if outside and depth else None,
        )

    def _ranking(self, shown: Array) -> tuple[Array, Array, Outside | None]:
        """The rows that a model of the labels `shown` has not seen, surest first; its answers."""
        if (key := np.packbits(shown).tobytes()) not in self._answers:
            known, codes = np.unique(self.codes[shown], return_inverse=True)
            all_codes = np.full(len(shown), UNLABELED)
            all_codes[shown] = codes
            classes = self.classes[known]
            with step("Fitting without the audit"):
                model = self._fit(all_codes, classes, shown)
            # Ties fall at random, since a file's order may follow its classes.
            rows = np.random.default_rng(0).permutation(np.flatnonzero(~shown & ~self.is_excluded))
            probabilities = np.zeros((len(rows), len(self.classes)))
            if self.excerpt:
                probabilities[:, known] = model.predict_proba(take(self.X, rows))
            else:
                probabilities[:, known] = fitted_probabilities(model, self.X, rows)
            order = np.argsort(-probabilities.max(axis=1), kind="stable")
            ranked = probabilities[order]
            outside = Outside.of(self.excerpt, model, known, ranked) if self.excerpt else None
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
