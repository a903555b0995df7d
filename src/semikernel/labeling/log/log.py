"""The one record of all that was decided about a table's rows."""

import getpass
import os
import secrets
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling.entries import (
    HANDING_OUT,
    Action,
    Change,
    Draw,
    Entry,
    Source,
    Spellings,
    undone_changes,
)
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.database import Database
from semikernel.labeling.log.placement import PlacedLog
from semikernel.labeling.log.replay import Replay
from semikernel.labeling.log.row_identity import RowsByContent, RowsByPosition

#: A change's number is random, so that it names nothing in another store. JavaScript holds 53 bits.
_CHANGE_BITS = 52
#: The disputed rows that a message lists.
_N_LISTED = 5
_HISTORY = [
    "change",
    "time",
    "annotator",
    "action",
    "row",
    "label",
    "old_label",
    "origin",
    "sought",
]


class Lock:
    """A reentrant lock of which a pickled copy is a new one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, ()


class LabelLog:
    """An append-only log of labels in SQLite: in memory, or in a store once it is given one.

    A `LabelingLoop` has one as its `log`, and checks what goes into it. Rows are positions.

    Parameters
    ----------
    start
        The table's own labels.
    imported
        The entries of batches and of other stores. They are read anew each time, and not copied.
    numbers
        The number by which a message names each row, by position, if the two differ.
    awaits_store
        Whether `keep_in` comes next. Its store may explain labels that disagree without it.

    Attributes
    ----------
    annotator : str
        The name under which changes are recorded; by default the system's user name.
    path : Path or None
        The store.
    """

    _replay: Replay
    _labels: Labels | None

    def __init__(
        self,
        start: Labels,
        imported: Sequence[Source] = (),
        numbers: pd.Series | None = None,
        awaits_store: bool = False,
    ) -> None:
        self.start, self._numbers = start, numbers
        in_batches = (e.label for s in imported if s.kind == "batch" for e in s.entries)
        self._respelled = Spellings({*start.by_row.values(), *in_batches})
        self.imported = [s._replace(entries=self._respelled(s.entries)) for s in imported]
        self.annotator, self.lock = _user_name(), Lock()
        self._change: int | None = None
        self._open(PlacedLog(Database(None), RowsByPosition(start.n_rows)), [], not awaits_store)

    @property
    def database(self) -> Database:
        return self._own.database

    @property
    def path(self) -> Path | None:
        return self.database.path

    @property
    def labels(self) -> Labels:
        """The labels now, with those that others have added to the store."""
        with self.lock:
            self._refresh()
            self._labels = self._labels or self._replay.labels()
            return self._labels

    def history(self) -> pd.DataFrame:
        """All entries, oldest first in each `source`, and whether each is `undone`."""
        with self.lock:
            self._refresh()
            lines = []
            for source in [*self.imported, self._source]:
                undone = undone_changes(source.entries)
                lines += [
                    [
                        *(getattr(entry, name) for name in _HISTORY),
                        source.name,
                        entry.change in undone,
                    ]
                    for entry in source.entries
                ]
        frame = pd.DataFrame(lines, columns=[*_HISTORY, "source", "undone"], dtype=object)
        time = pd.to_datetime(frame["time"], format="ISO8601", utc=True)
        return frame.astype({"change": int, "row": "Int64", "undone": bool}).assign(time=time)

    def keep_in(
        self, path: str | os.PathLike[str], target: str | None, rows: RowsByContent
    ) -> None:
        """Take up what a store holds, add the entries so far to it, and log there from now on."""
        with self.lock:
            self._open(PlacedLog(Database(path, target), rows), self._source.entries)

    @contextmanager
    def one_change(self) -> Iterator[None]:
        """Within this block, all that is logged is one change, which one `undo` reverses."""
        with self.lock:
            outer, self._change = self._change, self._change or secrets.randbits(_CHANGE_BITS)
            try:
                yield
            finally:
                self._change = outer

    def append(self, entries: Sequence[Entry], annotator: str | None = None) -> Change:
        """Log entries as one change. If that fails, nothing has changed."""
        with self.lock:
            self._refresh()
            is_decision = not any(entry.action in HANDING_OUT for entry in entries)
            number = (is_decision and self._change) or secrets.randbits(_CHANGE_BITS)
            time = datetime.now(UTC).isoformat(timespec="microseconds")
            step: dict[str, Any] = {
                "change": number,
                "time": time,
                "annotator": annotator or self.annotator,
            }
            if entries:
                self._own.append([self._with_seen(e)._replace(**step) for e in entries])
                self._refresh()
        return Change(
            number, pd.unique(np.array([e.row for e in entries if e.row is not None], int))
        )

    def offer(self, rows: Array, origin: str, sought: Any = None) -> Array:
        """Hand out those of the rows that are free. New rows of an audit are recorded as a draw."""
        with self.lock:
            labels = self.labels
            is_free = ~labels.is_labeled[rows]
            if origin == Origin.AUDIT:
                is_free |= np.isin(rows, labels.awaiting_audit)
            rows = rows[is_free & ~np.isin(rows, labels.offered)]
            if origin == Origin.AUDIT:
                self.record_draw(rows, self._open_rows(labels))
            self.append(
                [Entry("offer", row, origin=origin, sought=sought) for row in rows.tolist()]
            )
        return rows

    def draw(self, n: int, closed: Array, seed: int, remember: bool) -> Array:
        """Draw rows for the audit. Those that wait from an earlier draw come first."""
        with self.lock:
            labels = self.labels
            waiting = labels.awaiting_audit
            waiting = waiting[~np.isin(waiting, np.append(closed, labels.offered))][:n]
            among = self._open_rows(labels)
            among[closed] = False
            random = np.random.default_rng([seed, len(labels.audit), among.sum()])
            fresh = random.choice(np.flatnonzero(among), min(n, among.sum()), replace=False)
            fresh = fresh[: n - len(waiting)]
            if remember:
                self.offer(waiting, Origin.AUDIT.value)
                self.record_draw(fresh, among)
            return np.append(waiting, fresh)

    def record_draw(self, rows: Array, among: Array | None = None) -> None:
        """Note that those `rows` that are new to the audit were drawn from the mask `among`."""
        with self.lock:
            labels = self.labels
            if len(rows := pd.unique(rows[~np.isin(rows, labels.audit)])):
                among = self._open_rows(labels) if among is None else among
                among[rows] = True
                drawn = [Entry("draw", row, origin=Origin.AUDIT.value) for row in rows.tolist()]
                self.append([Entry("audit", draw=Draw(len(rows), among)), *drawn])

    def replace_class(self, old: Any, new: Any, annotator: str | None = None) -> Change:
        """Rename or merge the labels that a class has now or, if `new` is None, retire them."""
        with self.lock:
            labels = self.labels
            is_merge = str(new) in {str(label) for label in labels.classes if label != old}
            action: Action = "retire" if new is None else "merge" if is_merge else "rename"
            rows = [*sorted(row for row, label in labels.by_row.items() if label == old), None]
            return self.append([Entry(action, row, new, old_label=old) for row in rows], annotator)

    def undo(self, number: int, annotator: str | None = None) -> Change:
        """Go on as if a change had not been made. Whatever came after it stands."""
        with self.lock:
            before, entries = self.labels, self._source.entries
            named = [e for e in entries if e.change == number and e.action not in HANDING_OUT]
            rows = [*dict.fromkeys(entry.row for entry in named if entry.row is not None)]
            if not named or number in undone_changes(entries):
                return self.append([])
            undoing = [Entry("undo", row, undoes=number) for row in [*rows, None]]
            change, after = self.append(undoing, annotator), self.labels
        then, now = _states(before, rows), _states(after, rows)
        return change._replace(rows=change.rows[np.array([then[r] != now[r] for r in rows], bool)])

    def _open(self, own: PlacedLog, earlier: list[Entry], is_final: bool = True) -> None:
        """Go on in this database, unless its labels are disputed. A failure changes nothing."""
        source = Source(own.name, "store", self._respelled(own.read()))
        replay = Replay(self.start, self.imported, source)
        if earlier:  # made without knowing the store, they now come after all that it holds
            own.append(earlier)
            source.entries.extend(self._respelled(own.read()))
            replay = Replay(self.start, self.imported, source)
            replay.offered |= self._replay.offered - replay.y.keys()
            replay.version = self._replay.version + (len(source.entries) > len(earlier))
        elif is_final:
            self._report(replay)
        self._own, self._source, self._replay = own, source, replay
        self._labels = None

    def _refresh(self) -> None:
        if not (entries := self._respelled(self._own.read())):
            return
        self._source.entries.extend(entries)
        self._labels, before = None, self._replay
        before.apply(entries)
        if any(entry.action == "undo" for entry in entries):
            self._replay = Replay(self.start, self.imported, self._source)
            self._replay.version = before.version + 1
            self._replay.offered |= before.offered - self._replay.y.keys()

    def _with_seen(self, entry: Entry) -> Entry:
        if entry.row is None or entry.action in HANDING_OUT:
            return entry
        seen = self._replay.outside(entry.row)
        return entry._replace(file_label=seen.label, saw_correction=seen.is_correction)

    def _open_rows(self, labels: Labels) -> Array:
        is_open = ~labels.is_labeled
        is_open[labels.offered] = is_open[labels.audit] = False
        return is_open

    def _report(self, replay: Replay) -> None:
        def number(row: int) -> str:
            return f"{row if self._numbers is None else self._numbers[row]:,}"

        if disputes := sorted(replay.disputes.values(), key=lambda dispute: dispute.row):
            listed = "; ".join(
                f"row {number(d.row)} is {d.first_label!r} in {d.first} and {d.second_label!r} in "
                f"{d.second}"
                for d in disputes[:_N_LISTED]
            )
            more = f"; and {len(disputes) - _N_LISTED:,} more rows" * (len(disputes) > _N_LISTED)
            raise InputError(
                f"Labels disagree, and nothing shows which is the later: {listed}{more}. Make "
                "them agree, or pass the file that is right as `corrections=`."
            )
        if rows := sorted(replay.overruled):
            warnings.warn(
                f"A store from an earlier semikernel replaces {len(rows):,} labels of the table or "
                f"its batches, first in row {number(rows[0])}. If those are the later ones, pass "
                "their file as `corrections=`.",
                stacklevel=2,
            )


def _states(labels: Labels, rows: list[int]) -> dict[int, tuple[Any, ...]]:
    kept = set(labels.kept.tolist())
    facts = labels.origin_by_row, labels.rejected
    return {r: (str(labels.by_row.get(r)), r in kept, *(f.get(r) for f in facts)) for r in rows}


def _user_name() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "unknown"
