"""The ways to choose rows. Each answers at once, from what the model has worked out before."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.workflow.desk.guesses import Guesses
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

    Attributes
    ----------
    skipped
        Rows that someone passed over. They come again only after a restart.
    checked
        Rows whose label was given again or changed on a second look, and so is no longer doubted.
    """

    def __init__(self, loop: LabelingLoop) -> None:
        self.loop = loop
        self.skipped: set[int] = set()
        self.checked: set[int] = set()
        self._shuffled = np.random.default_rng(loop.random_state).permutation(len(loop.labels.y))
        self._is_readable = True if loop.data is None else ~loop.data.is_unreadable

    def open_rows(self, labels: Labels, held: Sequence[int], way: str) -> Array:
        """A mask of the rows that may be dealt. Those drawn for the audit are kept for it."""
        is_open = ~labels.is_labeled & self._is_readable
        is_open[[*held, *self.skipped]] = False
        is_open[labels.offered] = False
        if way not in ("audit", "chosen"):
            is_open[labels.audit] = False
        return is_open

    def informative(self, guesses: Guesses, is_open: Array, n: int) -> Array:
        """The model's choice. Should that run out: the closest calls, or else any rows."""
        rows = _among(guesses.informative, is_open)
        if len(rows) >= n:
            return rows[:n]
        if guesses.classes:
            more = _best(guesses.probabilities[:, 1] - guesses.probabilities[:, 0], is_open, n)
        else:
            more = _among(self._shuffled, is_open)[:n]
        return np.append(rows, more[~np.isin(more, rows)])[:n]

    def of_class(self, guesses: Guesses, label: Any, is_open: Array, n: int) -> Array:
        rows = _among(guesses.found.get(label, np.arange(0)), is_open)
        if len(rows) or label not in guesses.classes:
            return rows[:n]
        return _best(guesses.probability_of(label), is_open, n)

    def grid(self, guesses: Guesses, label: Any, is_open: Array, n: int) -> Array:
        """A fair sample of the rows that the model puts in a class, surest first."""
        if label not in guesses.classes:
            return np.arange(0)
        is_guessed = guesses.places[:, 0] == guesses.classes.index(label)
        rows = _among(self._shuffled, is_open & is_guessed)[:n]
        return rows[np.argsort(-guesses.probabilities[rows, 0], kind="stable")]

    def audit(self, labels: Labels, is_open: Array, n: int) -> Array:
        """The rows of the audit in the order drawn, with more drawn when they run out."""
        rows = _among(labels.audit, is_open)
        if len(rows) < n:
            # Rows that others hold or skipped take part, or the draw would not be uniform.
            drawn = self.loop.suggest(_AUDIT_DRAW, audit=True, exclude=labels.audit)
            self.loop.release(drawn)
            if len(drawn):
                return self.audit(self.loop.labels, is_open, n)
        return rows[:n]

    def doubted(self, suspects: dict[int, str], labels: Labels) -> list[int]:
        """The suspects that still have the label that was doubted, and were not looked at again.

        Audit rows are left alone: mending only the labels that the model disputes would flatter it.
        """
        return [
            row
            for row, label in suspects.items()
            if str(labels.y[row]) == label
            and labels.origins[row] != Origin.AUDIT
            and row not in self.checked
            and row not in self.skipped
        ]


def origin_of(way: str) -> Origin:
    if way not in ORIGINS:
        raise InputError(f"{way!r} is no way to choose rows.")
    return ORIGINS[way]


def _among(rows: Array, is_open: Array) -> Array:
    return rows[is_open[rows]]


def _best(scores: Array, is_open: Array, n: int) -> Array:
    rows = np.flatnonzero(is_open)
    if len(rows) > n:
        rows = rows[np.argpartition(-scores[rows], n)[:n]]
    return rows[np.argsort(-scores[rows], kind="stable")]
