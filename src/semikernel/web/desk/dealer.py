"""The ways to choose rows. Each answers at once, from what the model has worked out before."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import LabelingLoop
from semikernel.web.desk.guesses import Guesses
from semikernel.web.desk.hands import Hand
from semikernel.web.desk.verdict import Suspect

#: The origin that each way gives to a row's first label.
ORIGINS = {
    "informative": Origin.SUGGESTED,
    "audit": Origin.AUDIT,
    **dict.fromkeys(["class", "wrong", "chosen", "grid", "queue"], Origin.SEARCHED),
}


class AuditCount(NamedTuple):
    """The rows that were drawn for the audit. Those not counted further are out in a batch."""

    drawn: int = 0
    done: int = 0
    waiting: int = 0
    skipped: int = 0


class Dealer:
    """Chooses among the rows that are not labeled, skipped or held. The caller holds a lock.

    `skipped` has, for each way, the rows that someone passed over there. One that was left out of
    a grid is likely a mistake of the model's, and so is well worth offering in another way.
    """

    def __init__(self, loop: LabelingLoop) -> None:
        self.loop, n = loop, len(loop.labels.y)
        self.skipped: dict[str, set[int]] = {way: set() for way in ORIGINS}
        self.is_readable = np.ones(n, bool) if loop.data is None else ~loop.data.is_unreadable
        self._shuffled = np.random.default_rng(loop.random_state).permutation(n)

    def choose(
        self, hand: Hand, held: Sequence[int], guesses: Guesses, chosen: Array, n: int
    ) -> list[int]:
        """Unlabeled rows in the hand's way; at least `n`, unless they run out."""
        labels = self.loop.labels
        is_open = ~labels.is_labeled & self.is_readable
        if hand.way == "audit":
            is_open[labels.awaiting_audit] = self.is_readable[labels.awaiting_audit]
        elif hand.way in ("class", "grid"):
            is_open[labels.rejected_from(hand.wanted)] = False
        is_open[[*held, *self.skipped[hand.way]]] = is_open[labels.offered] = False
        ready = [row for row in hand.upcoming if is_open[row]]
        is_open[ready] = False
        drawn = _among(labels.audit, is_open)
        if hand.way not in ("audit", "chosen", "queue"):
            is_open[drawn] = False  # they are kept for the audit
        match hand.way:
            case "informative":
                rows = np.append(self._informative(guesses, is_open, n), drawn)
            case "class":
                rows = _of_class(guesses, hand.wanted, is_open, n)
            case "grid":
                rows = self._grid(guesses, hand.wanted, is_open, n)
            case "audit":
                rows = drawn
            case "queue":
                rows = _among(np.array([*labels.queued], int), is_open)
            case _:
                rows = _among(chosen, is_open)
        return [*ready, *rows[:n].tolist()]

    def still_due(self, hand: Hand, held: Sequence[int], rows: Array) -> list[int]:
        """Those of some rows that were on the screen before, and may be shown again in this way."""
        labels = self.loop.labels
        match hand.way:
            case "audit":
                rows = rows[np.isin(rows, labels.awaiting_audit)]
            case "queue":
                rows = rows[np.isin(rows, [*labels.queued])]
            case "grid":
                rows = rows[~labels.is_labeled[rows] & ~np.isin(rows, labels.audit)]
            case _:
                rows = rows[labels.is_labeled[rows] == (hand.way == "wrong")]
        return rows[~np.isin(rows, held)].tolist()

    def count_audit(self, labels: Labels) -> AuditCount:
        awaiting = labels.awaiting_audit
        is_here = ~np.isin(awaiting, labels.offered) & self.is_readable[awaiting]
        n_skipped = int(np.isin(awaiting[is_here], [*self.skipped["audit"]]).sum())
        n_drawn = len(labels.audit)
        return AuditCount(
            n_drawn, n_drawn - len(awaiting), int(is_here.sum()) - n_skipped, n_skipped
        )

    def doubted(self, suspects: dict[int, Suspect], labels: Labels) -> list[int]:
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

    def _informative(self, guesses: Guesses, is_open: Array, n: int) -> Array:
        """The model's choice. Should that run out: the closest calls, or else any rows."""
        rows = _among(guesses.informative, is_open)
        if len(rows) >= n:
            return rows
        if guesses.classes:
            more = _best(guesses.probabilities[:, 1] - guesses.probabilities[:, 0], is_open, n)
        else:
            more = _among(self._shuffled, is_open)[:n]
        return np.append(rows, more[~np.isin(more, rows)])

    def _grid(self, guesses: Guesses, label: Any, is_open: Array, n: int) -> Array:
        """A fair sample of the rows that the model puts in a class, surest first."""
        if label not in guesses.classes:
            return np.arange(0)
        is_guessed = guesses.places[:, 0] == guesses.classes.index(label)
        rows = _among(self._shuffled, is_open & is_guessed)[:n]
        return rows[np.argsort(-guesses.probabilities[rows, 0], kind="stable")]


def origin_of(way: str) -> Origin:
    if way not in ORIGINS:
        raise InputError(f"{way!r} is no way to choose rows.")
    return ORIGINS[way]


def _of_class(guesses: Guesses, label: Any, is_open: Array, n: int) -> Array:
    """By the search for the class, or until that is done, by the model's guesses."""
    rows = _among(guesses.found[label].rows if label in guesses.found else np.arange(0), is_open)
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
