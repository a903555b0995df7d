"""The half of the labeling loop that never waits for a fit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.workflow import arguments
from semikernel.workflow.labels import Labels
from semikernel.workflow.logbook import Logbook
from semikernel.workflow.store import Entry, LabelStore


class Change(NamedTuple):
    """Some rows with the labels and origins that they had before, for `LabelingLoop.undo`."""

    rows: Array
    labels: Array
    origins: Array


class LabelKeeper:
    """Hands out rows and takes their labels. `marker` is a value that means no label."""

    def __init__(self, start: Labels, marker: Any = None) -> None:
        self._book, self._marker = Logbook(start), marker
        #: The rows that `find` ranked first.
        self._leads = np.arange(0)

    @property
    def labels(self) -> Labels:
        """The labels now, with those that others have added to the store."""
        return self._book.labels()

    @property
    def classes(self) -> list[Any]:
        return self.labels.classes

    @property
    def store(self) -> LabelStore | None:
        return self._book.store

    def offer(self, rows: Any, origin: str) -> Array:
        """Hand out rows that were chosen in this way. Returns those that were still free."""
        with self._book.lock:
            labels = self.labels
            rows = self._positions(rows)
            rows = rows[~labels.is_labeled[rows] & ~np.isin(rows, labels.offered)]
            origin = arguments.origin(origin)
            self._book.log([Entry("offer", row, origin=origin) for row in rows.tolist()])
        return rows

    def release(self, rows: Any) -> None:
        """Let rows that were handed out, and got no label, be suggested again."""
        rows = self._positions(rows)
        self._book.log([Entry("release", row) for row in rows.tolist()])

    def add_labels(self, rows: Any, labels: Any, origin: Any = None) -> Change:
        """Label rows; `None` takes a label back. With a store, they are on disk on return.

        `labels` and `origin` are one value, or one a row. By default a row's origin is how it was
        handed out, "searched" if `find` ranked it high, or else "given".
        """
        rows = self._positions(rows)
        labels = arguments.labels(labels, len(rows), self._marker)
        with self._book.lock:
            self._book.refresh()
            ledger = self._book.ledger
            before = Change(rows, ledger.y[rows], ledger.origins[rows])
            if origin is None:
                is_lead = np.isin(rows, self._leads) & pd.isna(before.labels)
                is_lead &= before.origins == Origin.GIVEN
                origin = np.where(is_lead, Origin.SEARCHED.value, before.origins)
            origins = arguments.one_a_row(origin, len(rows))
            entries = zip(rows.tolist(), labels, map(arguments.origin, origins), strict=True)
            self._book.log([Entry("label", *entry) for entry in entries])
        return before

    def rename_class(self, old: Any, new: Any) -> Change:
        """Give a class another name. If that is a class already, the two merge."""
        (new,) = arguments.labels(new, 1, self._marker)
        if new is None:
            raise InputError(
                "A class needs a name. To take labels back, add `None` for their rows."
            )
        with self._book.lock:
            labels = self.labels
            old = arguments.find_class(old, labels.classes)
            rows = np.flatnonzero(labels.y == old)
            self._book.log([Entry("rename", label=new, old_label=old)])
        return Change(rows, labels.y[rows], labels.origins[rows])

    def undo(self, change: Change) -> Change:
        """Reverse an `add_labels` or a `rename_class`, given what it returned."""
        return self.add_labels(*change)

    def _draw(self, n: int, closed: Array, seed: int) -> Array:
        """Rows of an earlier draw come first, so that an audit has no holes."""
        labels = self.labels
        is_open = ~labels.is_labeled
        is_open[closed] = is_open[labels.offered] = False
        unfinished = labels.audit[is_open[labels.audit]]
        is_open[unfinished] = False
        random = np.random.default_rng([seed, len(labels.audit), is_open.sum()])
        fresh = random.choice(np.flatnonzero(is_open), min(n, is_open.sum()), replace=False)
        return np.concatenate([unfinished, fresh])[:n]

    def _positions(self, rows: Any) -> Array:
        return arguments.positions(rows, len(self._book.ledger.y))
