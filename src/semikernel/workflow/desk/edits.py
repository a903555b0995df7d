"""Changes of labels by people who cannot see each other's screens."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.workflow import arguments
from semikernel.workflow.desk.classes import name_of
from semikernel.workflow.keeper import Change
from semikernel.workflow.loop import LabelingLoop

#: So many of the latest changes can be undone.
MAX_CHANGES = 1000


class Edits:
    """Each change is on disk when its method returns, and has a number. The caller holds a lock.

    Attributes
    ----------
    checked
        Rows whose label was given again or changed on a second look, and so is no longer doubted.
    """

    def __init__(self, loop: LabelingLoop) -> None:
        self.loop = loop
        self.checked: set[int] = set()
        #: For each change: what its rows had before, and the label that it gave them.
        self._changes: OrderedDict[int, tuple[Change, Any]] = OrderedDict()
        self._numbers = count(1)

    def label(
        self, rows: Array, label: Any, seen: Sequence[str | None], origin: Origin
    ) -> dict[str, Any]:
        """Label those rows that nobody has given another label since the person has `seen` them."""
        labels = self.loop.labels
        pairs = zip(labels.y[rows], arguments.one_a_row(seen, len(rows)), strict=True)
        rows = rows[np.array([name_of(now) in (then, name_of(label)) for now, then in pairs], bool)]
        # Only a draw makes an audit row, and a second look leaves the origin as it is.
        is_settled = labels.is_labeled[rows] | (labels.origins[rows] == Origin.AUDIT)
        origin = Origin.SEARCHED if origin == Origin.AUDIT else origin
        origins = np.where(is_settled, labels.origins[rows], origin.value)
        before = self.loop.add_labels(rows, label, origins)
        self.checked.update(rows[labels.is_labeled[rows]].tolist())
        return self._record(before, label)

    def rename(self, old: Any, new: Any) -> dict[str, Any]:
        return self._record(self.loop.rename_class(old, new), new)

    def undo(self, number: int) -> list[int]:
        """Reverse a change on those of its rows that nobody has changed since, and return them."""
        if number not in self._changes:
            return []
        before, label = self._changes[number]
        is_kept = [name_of(now) == name_of(label) for now in self.loop.labels.y[before.rows]]
        kept = Change(*(part[np.array(is_kept, bool)] for part in before))
        self.loop.undo(kept)
        del self._changes[number]
        self.checked.difference_update(kept.rows.tolist())
        return kept.rows.tolist()

    def _record(self, before: Change, label: Any) -> dict[str, Any]:
        self._changes[number := next(self._numbers)] = before, label
        if len(self._changes) > MAX_CHANGES:
            self._changes.popitem(last=False)
        return {"change": number, "name": name_of(label), "saved": len(before.rows)}
