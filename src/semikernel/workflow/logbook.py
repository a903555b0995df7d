"""Labels that are kept in step with a store, whose rows are found again by their content."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from semikernel.io.tables.matching import ABSENT
from semikernel.workflow.identity import Chunks, Content, find_stored, stored_rows
from semikernel.workflow.labels import Labels, Ledger
from semikernel.workflow.store import Entry, LabelStore, StoredRow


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


class Logbook:
    """The labels of some rows, with every change logged: in a store, once it has one."""

    def __init__(self, start: Labels) -> None:
        self.start, self.ledger = start, Ledger(start)
        self.store: LabelStore | None = None
        self.lock = Lock()
        self._unsaved: list[Entry] = []
        self._last_read = 0
        self._content: Content = {}, np.arange(0)
        #: The position of each of the store's rows, and a row of the store for a position.
        self._positions: dict[int, int] = {}
        self._ids: dict[int, int] = {}

    def attach(self, store: LabelStore, content: Content) -> None:
        """Take up what `store` holds, and log there from now on."""
        with self.lock:
            joined = Logbook(self.start)  # a failure leaves this one as it is
            joined._content = content
            joined.replay(store, lambda: [content])
            joined._append(store, self._unsaved)
            joined.store = store
            joined.refresh()
            vars(self).update(vars(joined), lock=self.lock)

    def replay(self, store: LabelStore, chunks: Chunks, found: Mapping[int, int] = {}) -> None:
        """Apply all of a store. Rows that it once handed out are free again.

        `found` has the positions of those of its rows that were looked for already.
        """
        entries, rows, last = store.read()
        self._positions, self._ids = dict(found), {}
        self._locate(store, {id_: rows[id_] for id_ in rows if id_ not in found}, chunks)
        labels = {entry.row: entry.label for entry in entries if entry.action == "label"}
        labeled = [row for row, label in labels.items() if label is not None]
        absent = sum(self._positions[row] == ABSENT for row in labeled if row is not None)
        if absent:
            warnings.warn(
                f"{absent:,} of the {len(labeled):,} labels in {store.path.name} are for rows that "
                "were removed or changed. They stay in the store.",
                stacklevel=2,
            )
        offered = set(self.ledger.offered)
        self.ledger.apply(self._placed(entries))
        self.ledger.offered &= offered
        self._last_read = last

    def labels(self) -> Labels:
        with self.lock:
            self.refresh()
            return self.ledger.snapshot()

    def refresh(self) -> None:
        """Take up what others have logged."""
        if self.store is None:
            return
        with self.lock:
            entries, rows, last = self.store.read(self._last_read)
            new = {id_: row for id_, row in rows.items() if id_ not in self._positions}
            self._locate(self.store, new, lambda: [self._content])
            self.ledger.apply(self._placed(entries))
            self._last_read = last

    def log(self, entries: Sequence[Entry]) -> None:
        """Record entries, whose rows are positions. If that fails, nothing has changed."""
        with self.lock:
            if self.store is None:
                self._unsaved += entries
                self.ledger.apply(entries)
            else:
                self._append(self.store, entries)
                self.refresh()

    def _append(self, store: LabelStore, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        positions = {entry.row for entry in entries if entry.row is not None}
        new = sorted(positions - self._ids.keys())
        rows = dict(zip(new, stored_rows(self._content, new), strict=True))
        ids = store.append(entries, {p: rows.get(p) or self._ids[p] for p in positions})
        self._ids |= ids
        self._positions |= {id_: position for position, id_ in ids.items()}

    def _placed(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if entry.row is None:
                yield entry
            elif (position := self._positions[entry.row]) != ABSENT:
                yield entry._replace(row=position)

    def _locate(self, store: LabelStore, rows: Mapping[int, StoredRow], chunks: Chunks) -> None:
        positions = find_stored(list(rows.values()), chunks, store.path.name) if rows else []
        self._positions |= dict(zip(rows, positions, strict=True))
        self._ids |= dict(zip(positions, rows, strict=True))
