"""The labels of a table's rows, and how each row came to be labeled."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.labeling.log.entries import Draw, is_same


def _no_rows() -> Array:
    return np.arange(0)


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels at one moment. Later labels do not change it.

    Attributes
    ----------
    y : ndarray of objects
        Each row's label, or `None`.
    origins : ndarray of objects
        How each row was chosen: "given", "suggested", "audit" or "searched".
    order : ndarray
        The labeled rows, in the order in which they got a label.
    known : ndarray
        The same, with the rows that once had a label, were drawn, or are in a batch.
    offered : ndarray
        The rows that were handed out and have no label yet.
    annotators : dict
        Who labeled each row: a person's name, or that of a batch. The table's own labels have none.
    sought : dict
        For rows that came from a search or a queue, the class that was being looked for.
    kept : ndarray
        The rows whose label was kept after a review.
    rejected : dict
        For a row, the set of classes that someone has said it is not.
    queued : dict
        The rows of retired classes that wait for a new label, with their former class.
    draws : tuple
        The random draws, oldest first.
    version : int
        Grows whenever a label changes, or is kept or rejected.
    first_draw : int
        How many audit rows had been drawn when the first of them got its label.
    is_export : bool
        Whether they are the cells of a table that `label` or `export` wrote.
    """

    y: Array
    origins: Array
    order: Array
    known: Array
    offered: Array = field(default_factory=_no_rows)
    annotators: Mapping[int, str] = field(default_factory=dict)
    sought: Mapping[int, Any] = field(default_factory=dict)
    kept: Array = field(default_factory=_no_rows)
    rejected: Mapping[int, frozenset[Any]] = field(default_factory=dict)
    queued: Mapping[int, Any] = field(default_factory=dict)
    draws: tuple[Draw, ...] = ()
    version: int = 0
    first_draw: int = 0
    is_export: bool = False

    @classmethod
    def given(cls, y: Array) -> Self:
        origins, order = np.array([Origin.GIVEN.value], object), np.flatnonzero(pd.notna(y))
        return cls(y, origins.repeat(len(y)), order, order)

    def without(self, rows: Array) -> Self:
        """The same, with no label on these rows."""
        if not self.is_labeled[rows].any():
            return self
        y = self.y.copy()
        y[rows] = None
        return replace(self, y=y, order=self.order[pd.notna(y[self.order])])

    def at(self, positions: Array) -> Self:
        """For a model of the rows at ascending `positions`, which hold all that a log names."""
        place = positions.searchsorted
        return type(self)(
            self.y[positions],
            self.origins[positions],
            place(self.order),
            place(self.known),
            np.flatnonzero(np.isin(positions, self.offered)),
            rejected={int(place(row)): ruled for row, ruled in self.rejected.items()},
            draws=tuple(draw._replace(rows=tuple(place(draw.rows))) for draw in self.draws),
            version=self.version,
            first_draw=self.first_draw,
        )

    def rejected_from(self, label: Any) -> Array:
        """The rows that someone has said are not of this class."""
        rows = [r for r, ruled in self.rejected.items() if any(is_same(label, c) for c in ruled)]
        return np.array(sorted(rows), int)

    @cached_property
    def audit(self) -> Array:
        """The rows that were drawn at random, in the order drawn, with or without a label."""
        return pd.unique(np.array([row for draw in self.draws for row in draw.rows], int))

    @cached_property
    def awaiting_audit(self) -> Array:
        """Those of `audit` that have no label, or only one that was not given in the audit."""
        rows = self.audit
        return rows[~self.is_labeled[rows] | (self.origins[rows] != Origin.AUDIT)]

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
