"""Labels that are kept in step with a store, whose rows are found again by their content."""

import hashlib
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from semikernel.core.errors import InputError
from semikernel.core.types import Array, Rows
from semikernel.encoding.cells import Cells, to_text
from semikernel.encoding.frames import columns_like, is_table, listing
from semikernel.io.tables.batches import content_of
from semikernel.io.tables.matching import ABSENT, RowFinder
from semikernel.workflow.labels import Labels, Ledger
from semikernel.workflow.store import Entry, LabelStore, StoredRow

#: Some rows' cells by column, and their numbers.
Content = tuple[Mapping[str, Cells], Array]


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
        self.ledger = Ledger(start)
        self.store: LabelStore | None = None
        self.lock = Lock()
        self._unsaved: list[Entry] = []
        self._last_read = 0
        #: The position of each of the store's rows, and a row of the store for a position.
        self._positions: dict[int, int] = {}
        self._ids: dict[int, int] = {}

    def attach(self, store: LabelStore, content: Content) -> None:
        """Take up what `store` holds, and log there from now on."""
        with self.lock:
            self._content = content
            self.replay(store, lambda: [content])
            self._append(store, self._unsaved)
            self.store, self._unsaved = store, []

    def replay(self, store: LabelStore, chunks: Callable[[], Iterable[Content]]) -> None:
        """Apply all of a store. Rows that it once handed out are free again."""
        entries, rows, last = store.read()
        self._positions, self._ids = {}, {}
        self._locate(store, rows, chunks)
        labels = {entry.row: entry.label for entry in entries if entry.action == "label"}
        labeled = [row for row, label in labels.items() if label is not None]
        absent = sum(self._positions[row] == ABSENT for row in labeled if row is not None)
        if absent and set(self._positions.values()) == {ABSENT}:
            raise InputError(
                f"None of the rows that {store.path.name} labels is in this table. Check that the "
                "two belong together, and that no column was recomputed or renumbered."
            )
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
        rows = dict(zip(new, self._stored(new), strict=True))
        ids = store.append(entries, {p: rows.get(p) or self._ids[p] for p in positions})
        self._ids |= ids
        self._positions |= {id_: position for position, id_ in ids.items()}

    def _stored(self, positions: list[int]) -> list[StoredRow]:
        cells, numbers = self._content
        rows = pa.array(positions, pa.int64())
        texts = {name: to_text(column.take(rows)).to_pylist() for name, column in cells.items()}
        return [
            StoredRow(int(numbers[position]), {name: texts[name][at] for name in texts})
            for at, position in enumerate(positions)
        ]

    def _placed(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if entry.row is None:
                yield entry
            elif (position := self._positions[entry.row]) != ABSENT:
                yield entry._replace(row=position)

    def _locate(
        self,
        store: LabelStore,
        rows: Mapping[int, StoredRow],
        chunks: Callable[[], Iterable[Content]],
    ) -> None:
        if not rows:
            return
        known = sorted(set.intersection(*(set(row.cells) for row in rows.values())))
        finder = None
        for cells, numbers in chunks():
            if finder is None:
                names = {n: like[0] for n in known if len(like := columns_like(n, cells)) == 1}
                wanted = {
                    own: pa.array([row.cells[name] for row in rows.values()], pa.large_string())
                    for name, own in names.items()
                }
                finder = RowFinder(wanted, np.array([row.number for row in rows.values()], float))
            finder.search(cells, numbers)
        assert finder is not None
        positions, is_a_guess = finder.positions({})
        if (lost := [n for n in known if n not in names]) and (
            is_a_guess or len(lost) > len(names)
        ):
            raise InputError(
                f"{store.path.name} knows its rows by {listing(lost)}, which this table lacks. "
                "Check that the two belong together, and that no column was renamed."
            )
        self._positions |= dict(zip(rows, positions.tolist(), strict=True))
        self._ids |= {self._positions[id_]: id_ for id_ in rows}


def content_of_rows(X: Rows) -> Content:
    """What a store knows the rows of X by: a frame's cells, or a digest of each row of numbers."""
    if is_table(X):
        cells = content_of(X)
        return cells, np.arange(len(X))
    if sp.issparse(X):
        matrix = sp.csr_array(X, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        bounds = zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)
        rows = ((matrix.indices[a:b], matrix.data[a:b]) for a, b in bounds)
    else:
        rows = ((np.flatnonzero(row), row[row != 0]) for row in np.asarray(X))
    digests = [
        "#"
        + hashlib.sha256(at.astype("<i4").tobytes() + v.astype("<f4").tobytes()).hexdigest()[:32]
        for at, v in rows
    ]
    return {"digest": pa.array(digests)}, np.arange(len(digests))
