"""The methods by which a labeling loop writes to its log. None of them waits for a fit."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling import arguments
from semikernel.labeling.entries import Change, Entry
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.log import LabelLog


class LabelEditing:
    """Checks what callers pass, and logs it. `marker` is a value that means no label.

    A method that returns a `Change` has put it on disk, if there is a store. Its `annotator` is
    the name of whoever made it, if that is not the loop's own.
    """

    def __init__(self, log: LabelLog, marker: Any = None) -> None:
        self.log, self._marker = log, marker
        #: The rows that `find` ranked first, and the class that it looked for.
        self._leads: tuple[Array, Any] = np.arange(0), None

    @property
    def labels(self) -> Labels:
        """The labels now, with those that others have added to the store."""
        return self.log.labels

    @property
    def classes(self) -> list[Any]:
        return self.labels.classes

    @property
    def store(self) -> LabelLog | None:
        """The log, once it is kept in a file."""
        return self.log if self.log.path else None

    def offer(self, rows: Any, origin: str, sought: Any = None) -> Array:
        """Hand out rows that were chosen in this way. Returns those that were still free."""
        (sought,) = arguments.labels(sought, 1, self._marker)
        return self.log.offer(self._positions(rows), arguments.origin(origin), sought)

    def release(self, rows: Any) -> None:
        """Let rows that were handed out, and got no label, be suggested again."""
        self.log.append([Entry("release", row) for row in self._positions(rows).tolist()])

    def add_labels(
        self,
        rows: Any,
        labels: Any,
        origin: Any = None,
        *,
        sought: Any = None,
        annotator: str | None = None,
    ) -> Change:
        """Label rows; `None` takes a label back.

        `labels` and `origin` are one value, or one a row. By default a row's origin is how it was
        handed out, "searched" if `find` ranked it high, or else "given". One label for many rows
        does not answer the audit for those among them that it drew, unless it drew them all.
        `sought` is the class that a search was for, and `annotator` who gave these labels. If the
        store cannot be written, this raises `OSError`, and nothing has changed.
        """
        rows, is_one_label = self._positions(rows), not pd.api.types.is_list_like(labels)
        labels = arguments.labels(labels, len(rows), self._marker)
        (sought,) = arguments.labels(sought, 1, self._marker)
        with self.log.lock:
            if origin is None:
                origins, is_lead = self._usual_origins(rows, is_one_label)
            else:
                origins = np.array([*map(arguments.origin, arguments.one_a_row(origin, len(rows)))])
                is_lead = np.zeros(len(rows), bool)
                self._record_own_draw(rows[origins == Origin.AUDIT])
            entries = [
                Entry("label", row, label, str(chosen), sought=self._leads[1] if lead else sought)
                for row, label, chosen, lead in zip(
                    rows.tolist(), labels, origins, is_lead, strict=True
                )
            ]
            return self.log.append(entries, annotator)

    def keep_labels(self, rows: Any, *, annotator: str | None = None) -> Change:
        """Record that the labels of these rows were looked at again, and stand.

        The rows are in `labels.kept` until their label changes.
        """
        with self.log.lock:
            rows, labels = self._positions(rows), self.labels
            if len(blank := rows[~labels.is_labeled[rows]]):
                raise InputError(f"Row {blank[0]} has no label to keep. Label it first.")
            entries = [Entry("keep", row, labels.by_row[row]) for row in rows.tolist()]
            return self.log.append(entries, annotator)

    def reject_class(self, rows: Any, label: Any, *, annotator: str | None = None) -> Change:
        """Record that these rows are not of a class. One that has this label loses it.

        They are in `labels.rejected`. A search for the class passes over them, and no export
        gives it to them.
        """
        with self.log.lock:
            label = arguments.find_class(label, self.classes)
            entries = [Entry("reject", row, label) for row in self._positions(rows).tolist()]
            return self.log.append(entries, annotator)

    def rename_class(self, old: Any, new: Any, *, annotator: str | None = None) -> Change:
        """Give the labels that a class has now another name. If that is a class, the two merge."""
        (new,) = arguments.labels(new, 1, self._marker)
        if new is None:
            raise InputError("A class needs a name. To take its labels back, use `retire_class`.")
        with self.log.lock:
            return self.log.replace_class(arguments.find_class(old, self.classes), new, annotator)

    def retire_class(self, label: Any, *, annotator: str | None = None) -> Change:
        """Take back all labels of a class, to give it up or to split it.

        Its rows wait in `labels.queued`, and `suggest` hands them out first.
        """
        with self.log.lock:
            return self.log.replace_class(
                arguments.find_class(label, self.classes), None, annotator
            )

    def undo(self, change: Change | int, *, annotator: str | None = None) -> Change:
        """Go on as if a change had not been made, given what its method returned or its `number`.

        Later changes stand. The result has the rows that this changed, and can be undone in turn.
        """
        number = change.number if isinstance(change, Change) else change
        if not isinstance(number, numbers.Integral):
            raise InputError("`undo` takes what a change returned, or its number.")
        return self.log.undo(int(number), annotator)

    def _usual_origins(self, rows: Array, is_one_label: bool) -> tuple[Array, Array]:
        """The rows' origins, and which of them come from the last call of `find`."""
        labels = self.labels
        origins, is_drawn = labels.origins_of(rows), np.isin(rows, labels.audit)
        is_lead = (
            np.isin(rows, self._leads[0]) & ~labels.is_labeled[rows] & (origins == Origin.GIVEN)
        )
        origins[is_lead] = Origin.SEARCHED.value
        is_waiting = np.isin(rows, labels.awaiting_audit)
        if is_one_label and not is_drawn.all():
            origins[is_waiting & (origins == Origin.AUDIT)] = Origin.GIVEN.value
        else:
            is_asked = ~labels.is_labeled[rows] | np.isin(rows, labels.offered)
            origins[is_waiting & is_asked] = Origin.AUDIT.value
        return origins, is_lead

    def _record_own_draw(self, rows: Array) -> None:
        """Rows that the caller says were drawn at random, other than those of an export's audit."""
        if len(rows):
            self.log.record_draw(rows[self.labels.origins_of(rows) != Origin.AUDIT])

    def _positions(self, rows: Any) -> Array:
        return arguments.positions(rows, self.log.start.n_rows)
