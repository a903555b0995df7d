"""The labels of a table's rows, and how each row came to be labeled."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling.entries import Draw, is_same


def _no_rows() -> Array:
    return np.arange(0)


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels at one moment. Later labels do not change it.

    Only rows that something is known of take up memory, until `y` or `origins` is read.

    Attributes
    ----------
    n_rows : int
    by_row : dict
        The label of each row that has one.
    known : ndarray
        The rows that have or once had a label, were drawn, or are in a batch, oldest first.
    origin_by_row : dict
        How a row was chosen: "suggested", "audit" or "searched". Any other row is "given".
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

    n_rows: int
    by_row: Mapping[int, Any]
    known: Array
    origin_by_row: Mapping[int, str] = field(default_factory=dict)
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
        """From an array of objects with `None` for each unlabeled row."""
        rows = np.flatnonzero(pd.notna(y))
        return cls(len(y), dict(zip(rows.tolist(), y[rows], strict=True)), rows)

    @cached_property
    def y(self) -> Array:
        """Each row's label, or `None`."""
        return self._dense(self.by_row, None)

    @cached_property
    def origins(self) -> Array:
        """How each row was chosen: "given", "suggested", "audit" or "searched"."""
        return self._dense(self.origin_by_row, Origin.GIVEN.value)

    @cached_property
    def is_labeled(self) -> Array:
        is_labeled = np.zeros(self.n_rows, bool)
        is_labeled[_positions(self.by_row)] = True
        return is_labeled

    @cached_property
    def order(self) -> Array:
        """The labeled rows, in the order in which they got a label."""
        return self.known[self.is_labeled[self.known]]

    @cached_property
    def audit(self) -> Array:
        """The rows that were drawn at random, in the order drawn, with or without a label."""
        return pd.unique(_positions(row for draw in self.draws for row in draw.rows))

    @cached_property
    def awaiting_audit(self) -> Array:
        """Those of `audit` that have no label, or only one that was not given in the audit."""
        rows = self.audit
        return rows[~self.is_labeled[rows] | (self.origins_of(rows) != Origin.AUDIT)]

    @cached_property
    def counts(self) -> dict[Any, int]:
        """The number of labels in each class."""
        return dict(sorted(Counter(self.by_row.values()).items()))

    @property
    def classes(self) -> list[Any]:
        return list(self.counts)

    @cached_property
    def n_given(self) -> int:
        """The number of labels on rows that semikernel did not choose."""
        return len(self.by_row) - sum(row in self.by_row for row in self.origin_by_row)

    @property
    def needed(self) -> Array:
        """The rows that have to be in memory to learn from these labels."""
        return np.append(self.known, _positions(self.rejected))

    def origins_of(self, rows: Array) -> Array:
        origins = [self.origin_by_row.get(row, Origin.GIVEN.value) for row in rows.tolist()]
        return np.array(origins, object)

    def rejected_from(self, label: Any) -> Array:
        """The rows that someone has said are not of this class."""
        rows = [r for r, ruled in self.rejected.items() if any(is_same(label, c) for c in ruled)]
        return _positions(sorted(rows))

    def without(self, rows: Array) -> Self:
        """The same, with no label on these rows, which may be given as a mask."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if not (dropped := self.by_row.keys() & set(rows.tolist())):
            return self
        return replace(self, by_row={r: y for r, y in self.by_row.items() if r not in dropped})

    def at(self, positions: Array) -> Self:
        """For the rows at these ascending positions alone, numbered from 0."""
        if len(positions) == self.n_rows:
            return self
        return self._renumbered(len(positions), pd.Index(positions).get_indexer)

    def among(self, n_rows: int, positions: Array) -> Self:
        """The inverse of `at`: for a table of `n_rows`, in which these stand at `positions`."""
        return self if n_rows == self.n_rows else self._renumbered(n_rows, positions.take)

    def _renumbered(self, n_rows: int, number: Callable[[Array], Array]) -> Self:
        """`number` gives some rows' new numbers, and -1 for those to drop."""

        def rows(old: Iterable[int]) -> Array:
            new = number(_positions(old))
            return new[new >= 0]

        def values(old: Mapping[int, Any]) -> dict[int, Any]:
            new = number(_positions(old)).tolist()
            return {row: value for row, value in zip(new, old.values(), strict=True) if row >= 0}

        return replace(
            self,
            n_rows=n_rows,
            by_row=values(self.by_row),
            known=rows(self.known),
            origin_by_row=values(self.origin_by_row),
            offered=rows(self.offered),
            annotators=values(self.annotators),
            sought=values(self.sought),
            kept=rows(self.kept),
            rejected=values(self.rejected),
            queued=values(self.queued),
            draws=tuple(draw._replace(rows=tuple(rows(draw.rows))) for draw in self.draws),
        )

    def _dense(self, by_row: Mapping[int, Any], default: Any) -> Array:
        values = np.array([default], object).repeat(self.n_rows)
        values[_positions(by_row)] = np.fromiter(by_row.values(), object, len(by_row))
        values.flags.writeable = False
        return values


def _positions(rows: Iterable[int]) -> Array:
    return np.fromiter(rows, int)
