"""The labels of a table's rows, and how each row came to be labeled."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.workflow.store import Entry


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels at one moment. Later labels do not change it.

    Attributes
    ----------
    y : ndarray of objects
        Each row's label, or `None`.
    origins : ndarray of objects
        How each row was chosen: "given", "suggested", "audit" or "searched".
    audit : ndarray
        The rows that were drawn at random, in the order drawn, with or without a label.
    offered : ndarray
        The rows that were handed out and have no label yet.
    order : ndarray
        The labeled rows, in the order in which they got a label.
    version : int
        Grows whenever a label changes.
    first_draw : int
        How many audit rows had been drawn when the first of them got its label.
    """

    y: Array
    origins: Array
    audit: Array
    offered: Array
    order: Array
    version: int = 0
    first_draw: int = 0

    @classmethod
    def given(cls, y: Array) -> Self:
        origins = np.array([Origin.GIVEN.value], object).repeat(len(y))
        return cls(y, origins, np.arange(0), np.arange(0), np.flatnonzero(pd.notna(y)))

    def without(self, is_dropped: Array) -> Self:
        """The same, with no label on the rows of a mask."""
        y = self.y.copy()
        y[is_dropped] = None
        return replace(self, y=y, order=self.order[~is_dropped[self.order]])

    def at(self, positions: Array) -> Self:
        """Those of some rows, at ascending `positions`, which hold all labeled and audit rows."""
        offered = np.flatnonzero(np.isin(positions, self.offered))
        audit, order = positions.searchsorted(self.audit), positions.searchsorted(self.order)
        y, origins = self.y[positions], self.origins[positions]
        return replace(self, y=y, origins=origins, audit=audit, offered=offered, order=order)

    @cached_property
    def is_labeled(self) -> Array:
        return pd.notna(self.y)

    @cached_property
    def counts(self) -> dict[Any, int]:
        """The number of labels in each class."""
        return dict(sorted(Counter(self.y[self.is_labeled]).items()))

    @property
    def classes(self) -> list[Any]:
        return list(self.counts)


class Ledger:
    """Labels that follow a log. An entry takes the same time however many rows there are."""

    def __init__(self, start: Labels) -> None:
        self.y, self.origins = start.y.copy(), start.origins.copy()
        self.audit = dict.fromkeys(start.audit.tolist())  # an ordered set
        self.offered = set(start.offered.tolist())
        self.version, self.first_draw = start.version, start.first_draw
        self._first, self._later = start.order, list[int]()
        self._snapshot: Labels | None = start

    def apply(self, entries: Iterable[Entry]) -> None:
        for action, row, label, origin, old_label in entries:
            self._snapshot = None
            self.version += action in ("label", "rename")
            if row is None:
                labeled = np.flatnonzero(pd.notna(self.y))
                self.y[[r for r in labeled if str(self.y[r]) == str(old_label)]] = label
                continue
            self.offered.discard(row)
            if action == "label":
                self._note_order(row, origin)
                self.y[row] = label
            elif action == "release" or self.y[row] is not None:
                continue
            else:
                self.offered.add(row)
            self.origins[row] = origin
            if origin == Origin.AUDIT:
                self.audit.setdefault(row)
            else:
                self.audit.pop(row, None)

    def _note_order(self, row: int, origin: str | None) -> None:
        if origin == Origin.AUDIT:
            self.first_draw = self.first_draw or len(self.audit) + (row not in self.audit)
            if row not in self.audit and self.y[row] is not None:  # labeled in the table itself
                self._first = self._first[self._first != row]
                self._later.append(row)
        self._later += [row] if self.y[row] is None else []

    def snapshot(self) -> Labels:
        if self._snapshot is None:
            y, labeled = self.y.copy(), pd.notna(self.y)
            if len({isinstance(label, str) for label in set(y[labeled])}) > 1:
                y[labeled] = [str(label) for label in y[labeled]]  # 0, 1 and "unsure"
            audit, offered = (np.array(r, int) for r in (list(self.audit), sorted(self.offered)))
            order = pd.unique(np.append(self._first, np.array(self._later, int)))
            origins, order = self.origins.copy(), order[labeled[order]]
            self._snapshot = Labels(
                y, origins, audit, offered, order, self.version, self.first_draw
            )
        for array in (self._snapshot.y, self._snapshot.origins):
            array.flags.writeable = False
        return self._snapshot
