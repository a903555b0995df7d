"""The ways to choose rows. Each answers at once, from what the model has worked out before."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.workflow.desk.guesses import Guesses
from semikernel.workflow.desk.hands import Hand
from semikernel.workflow.desk.verdict import Suspect
from semikernel.workflow.labels import Labels
from semikernel.workflow.loop import LabelingLoop

#: The origin that each way gives to a row's first label.
ORIGINS = {
    "informative": Origin.SUGGESTED,
    "audit": Origin.AUDIT,
    **dict.fromkeys(["class", "wrong", "chosen", "grid"], Origin.SEARCHED),
}
#: A draw is written to the store, so several rows are drawn at a time.
_AUDIT_DRAW = 10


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
        if hand.way not in ("audit", "chosen"):
            is_open[drawn] = False  # they are kept for the audit
        match hand.way:
            case "informative":
                rows = np.append(self._informative(guesses, is_open, n), drawn)
            case "class":
                rows = _of_class(guesses, hand.wanted, is_open, n)
            case "grid":
                rows = self._grid(guesses, hand.wanted, is_open, n)
            case "audit":
                rows = drawn if len(drawn) >= n else np.append(drawn, self._draw(labels, held))
            case _:
                rows = _among(chosen, is_open)
        return [*ready, *rows[:n].tolist()]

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

    def _draw(self, labels: Labels, held: Sequence[int]) -> Array:
        """More rows for the audit, but none that is on a screen with its guess."""
        drawn = self.loop.suggest(_AUDIT_DRAW, audit=True, exclude=[*labels.audit, *held])
        self.loop.release(drawn)  # the store has noted the draw, and the hands do the rest
        return drawn


def origin_of(way: str) -> Origin:
    if way not in ORIGINS:
        raise InputError(f"{way!r} is no way to choose rows.")
    return ORIGINS[way]


def _of_class(guesses: Guesses, label: Any, is_open: Array, n: int) -> Array:
    """By the search for the class, or until that is done, by the model's guesses."""
    rows = _among(guesses.found.get(label, np.arange(0)), is_open)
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
