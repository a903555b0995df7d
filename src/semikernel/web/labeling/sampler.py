"""Choosing the next rows by a strategy, and leasing them so that no two people get the same row.

Each choice is made at once, from what the model has worked out before.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import Loop
from semikernel.web.labeling.jobs import SuspectLabel, TopGuesses
from semikernel.web.labeling.messages import AuditCount, QuestionName, Strategy

#: A tab that is silent for this long has gone. A browser wakes a hidden one once a minute.
SILENCE_SECONDS = 180
#: The origin that each strategy gives to a row's first label.
ORIGINS: dict[Strategy, Origin] = {
    "informative": Origin.SUGGESTED,
    "class": Origin.SEARCHED,
    "grid": Origin.SEARCHED,
    "wrong": Origin.SEARCHED,
    "audit": Origin.AUDIT,
    "chosen": Origin.SEARCHED,
    "queue": Origin.SEARCHED,
}


@dataclass
class Lease:
    """The rows that one open tab holds."""

    last_seen: float
    #: How its rows were chosen, and the class that they were chosen for.
    strategy: Strategy = "informative"
    wanted: Any = None
    #: The rows on its screen, and those whose pictures it has loaded ahead.
    shown: list[int] = field(default_factory=list)
    upcoming: list[int] = field(default_factory=list)
    #: Its latest question of each kind.
    questions: dict[QuestionName, Future[Any]] = field(default_factory=dict)

    def turn_to(self, strategy: Strategy, wanted: Any) -> None:
        if (self.strategy, self.wanted) != (strategy, wanted):
            self.strategy, self.wanted, self.upcoming = strategy, wanted, []


class Leases:
    """The lease of each open tab. The caller holds a lock."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._leases: dict[str, Lease] = {}
        self._clock = clock

    def __len__(self) -> int:
        return len(self._leases)

    def renew(self, tab: str) -> Lease:
        """The lease of a tab that has just been heard from."""
        now = self._clock()
        lease = self._leases.setdefault(tab, Lease(now))
        lease.last_seen = now
        for name, other in list(self._leases.items()):
            if now - other.last_seen >= SILENCE_SECONDS:
                self.release(name)
        return lease

    def release(self, tab: str) -> None:
        self._leases.pop(tab, None)

    def held_by_others(self, own: Lease) -> list[int]:
        others = (lease for lease in self._leases.values() if lease is not own)
        return [row for lease in others for row in (*lease.shown, *lease.upcoming)]

    def wanted_classes(self) -> frozenset[Any]:
        """The classes of which someone is looking for more."""
        leases = self._leases.values()
        return frozenset(lease.wanted for lease in leases if lease.strategy == "class") - {None}


class StrategySampler:
    """Chooses among the rows that are not labeled, skipped or held. The caller holds a lock.

    `skipped` has, for each strategy, the rows that someone passed over there. One that was left
    out of a grid is likely a mistake of the model's, and so is well worth offering by another.
    """

    def __init__(self, loop: Loop) -> None:
        self.loop, n = loop, len(loop.labels.y)
        self.skipped: dict[Strategy, set[int]] = {strategy: set() for strategy in ORIGINS}
        self.is_readable = np.ones(n, bool) if loop.data is None else ~loop.data.is_unreadable
        self._shuffled = np.random.default_rng(loop.random_state).permutation(n)

    def choose(
        self, lease: Lease, held: Sequence[int], guesses: TopGuesses, chosen: Array, n: int
    ) -> list[int]:
        """Unlabeled rows by the lease's strategy; at least `n`, unless they run out."""
        labels = self.loop.labels
        is_open = ~labels.is_labeled & self.is_readable
        if lease.strategy == "audit":
            is_open[labels.awaiting_audit] = self.is_readable[labels.awaiting_audit]
        elif lease.strategy in ("class", "grid"):
            is_open[labels.rejected_from(lease.wanted)] = False
        is_open[[*held, *self.skipped[lease.strategy]]] = False
        is_open[labels.offered] = False
        ready = [row for row in lease.upcoming if is_open[row]]
        is_open[ready] = False
        drawn = _among(labels.audit, is_open)
        if lease.strategy not in ("audit", "chosen", "queue"):
            is_open[drawn] = False  # they are kept for the audit
        match lease.strategy:
            case "informative":
                rows = np.append(self._informative(guesses, is_open, n), drawn)
            case "class":
                rows = _of_class(guesses, lease.wanted, is_open, n)
            case "grid":
                rows = self._grid(guesses, lease.wanted, is_open, n)
            case "audit":
                rows = drawn
            case "queue":
                rows = _among(np.array([*labels.queued], int), is_open)
            case _:
                rows = _among(chosen, is_open)
        return [*ready, *rows[:n].tolist()]

    def still_due(self, lease: Lease, held: Sequence[int], rows: Array) -> list[int]:
        """Those of some rows that were on the screen before, and that may be shown again."""
        labels = self.loop.labels
        match lease.strategy:
            case "audit":
                rows = rows[np.isin(rows, labels.awaiting_audit)]
            case "queue":
                rows = rows[np.isin(rows, [*labels.queued])]
            case "grid":
                rows = rows[~labels.is_labeled[rows] & ~np.isin(rows, labels.audit)]
            case _:
                rows = rows[labels.is_labeled[rows] == (lease.strategy == "wrong")]
        return rows[~np.isin(rows, held)].tolist()

    def count_audit(self, labels: Labels) -> AuditCount:
        awaiting = labels.awaiting_audit
        is_here = ~np.isin(awaiting, labels.offered) & self.is_readable[awaiting]
        n_skipped = int(np.isin(awaiting[is_here], [*self.skipped["audit"]]).sum())
        n_drawn = len(labels.audit)
        return AuditCount(
            n_drawn, n_drawn - len(awaiting), int(is_here.sum()) - n_skipped, n_skipped
        )

    def open_suspects(self, suspects: dict[int, SuspectLabel], labels: Labels) -> list[int]:
        """The suspects that still have the label that was doubted, and were not looked at again.

        Audit rows are left alone: mending only the labels that the model disputes would flatter it.
        """
        done = {*labels.kept.tolist()} | self.skipped["wrong"]
        return [
            row
            for row, suspect in suspects.items()
            if str(labels.y[row]) == suspect.label
            and labels.origins[row] != Origin.AUDIT
            and row not in done
        ]

    def _informative(self, guesses: TopGuesses, is_open: Array, n: int) -> Array:
        """The model's choice. Should that run out: the closest calls, or else any rows."""
        rows = _among(guesses.informative, is_open)
        if len(rows) >= n:
            return rows
        if guesses.classes:
            more = _best(guesses.probabilities[:, 1] - guesses.probabilities[:, 0], is_open, n)
        else:
            more = _among(self._shuffled, is_open)[:n]
        return np.append(rows, more[~np.isin(more, rows)])

    def _grid(self, guesses: TopGuesses, label: Any, is_open: Array, n: int) -> Array:
        """A fair sample of the rows that the model puts in a class, surest first."""
        if label not in guesses.classes:
            return np.arange(0)
        is_guessed = guesses.places[:, 0] == guesses.classes.index(label)
        rows = _among(self._shuffled, is_open & is_guessed)[:n]
        return rows[np.argsort(-guesses.probabilities[rows, 0], kind="stable")]


def _of_class(guesses: TopGuesses, label: Any, is_open: Array, n: int) -> Array:
    """By the search for the class, or until that is done, by the model's guesses."""
    ranking = guesses.rankings.get(label)
    rows = _among(ranking.rows if ranking else np.arange(0), is_open)
    if len(rows) or label not in guesses.classes:
        return rows
    return _best(guesses.probability_of(label), is_open, n)


def _among(rows: Array, is_open: Array) -> Array:
    return rows[is_open[rows]]


def _best(scores: Array, is_open: Array, n: int) -> Array:
    rows = np.flatnonzero(is_open)
    if len(rows) > n:
        rows = rows[np.argpartition(-scores[rows], n)[:n]]
    return rows[np.argsort(-scores[rows], kind="stable")]
