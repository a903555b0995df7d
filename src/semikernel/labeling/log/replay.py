"""The labels that follow from a table's own, and from the entries of its batches and stores."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling.entries import Entry, Source, is_same, undone_changes
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.label_columns import before_export

GIVEN = Origin.GIVEN.value
TABLE = Source("the table", "batch", [])


class Dispute(NamedTuple):
    """Two files that label a row differently, where nothing shows which label is the later."""

    row: int
    first: str
    first_label: Any
    second: str
    second_label: Any


class FileLabel(NamedTuple):
    """What the files before a store say of a row."""

    label: Any
    origin: str
    source: Source
    annotator: str | None

    @property
    def is_correction(self) -> bool:
        return self.source.kind == "corrections"

    def was_seen_by(self, entry: Entry) -> bool:
        """A correction may restore a label that the entry saw in the table, and replaced."""
        is_known = entry.saw_correction or not self.is_correction
        return is_known and is_same(self.label, entry.file_label)


class Replay:
    """Goes through the table's labels, its batches, its stores, and the corrections, in that order.

    A later source replaces a label only if it is known to come later: a batch by its record, and a
    store by having seen the label. Anything else is a dispute. The last store, `own`, can go on.

    Attributes
    ----------
    disputes
        By row.
    overruled
        The rows for which a store of format 1, which does not record what it saw, was believed.
    """

    def __init__(self, start: Labels, imported: Sequence[Source], own: Source) -> None:
        batches, stores, corrections = (
            [source for source in imported if source.kind == kind]
            for kind in ("batch", "store", "corrections")
        )
        start = before_export(start, [*batches, *stores, *corrections, own])
        self.start, self.version, self.first_draw = start, start.version, start.first_draw
        self.y, self.origins = dict(start.by_row), dict(start.origin_by_row)
        self.annotators, self.sought = dict(start.annotators), dict(start.sought)
        self.offered, self.kept = set(start.offered.tolist()), set[int]()
        self.rejected = dict(start.rejected)
        self.queued: dict[int, Any] = {}
        self.disputes: dict[int, Dispute] = {}
        self.overruled: set[int] = set()
        self.draws = [(draw, list(draw.rows)) for draw in start.draws]
        #: For each draw, the number of its batch, or else how many rows the stores had before it.
        self._draw_places: list[tuple[int | None, int]] = [(None, 0)] * len(self.draws)
        self.drawn = set(start.audit.tolist())
        self._sources: dict[int, Source] = {}
        #: Rows in the order in which they became known: for each batch, and for the stores.
        self._batches: list[tuple[int, dict[int, None]]] = []
        self._stored: dict[int, None] = {}
        self._placed: dict[int, dict[int, None]] = {}
        self._add_batches(batches)
        # A correction comes before the stores if one of them has seen it, and else after them.
        seen = {(e.row, str(e.file_label)) for s in stores for e in s.entries if e.saw_correction}
        self._add_corrections(corrections, lambda entry: (entry.row, str(entry.label)) in seen)
        for store in stores:
            self._add_store(store)
        self._add_corrections(corrections, lambda entry: (entry.row, str(entry.label)) not in seen)
        self._add_store(own)

    def outside(self, row: int) -> FileLabel:
        """What the files before the last source say of a row."""
        return self._outside.get(row) or FileLabel(
            self.y.get(row),
            self.origins.get(row, GIVEN),
            self._sources.get(row, TABLE),
            self.annotators.get(row),
        )

    def apply(self, entries: Iterable[Entry], undone: Iterable[int] = ()) -> None:
        """Go on with the last source. An entry takes the same time however large the table."""
        undone = set(undone)
        for entry in entries:
            if entry.change in undone:
                self.offered.discard(entry.row)
            elif entry.action == "audit":
                batch = len(self._batches) - 1 if self._source.kind == "batch" else None
                self.draws.append((entry.draw, []))
                self._draw_places.append((batch, len(self._stored)))
            elif entry.row is None:
                self._apply_to_class(entry)
            elif entry.action in ("offer", "draw", "release"):
                self._hand_out(entry, entry.row)
            else:
                self._decide(entry, entry.row)

    def labels(self) -> Labels:
        y, (known, n_stored) = dict(self.y), self._merged()
        if len({isinstance(label, str) for label in set(y.values())}) > 1:
            y = {row: str(label) for row, label in y.items()}  # 0, 1 and "unsure"
        places = [
            (n, 1) if batch is None else (n_stored[batch], 0) for batch, n in self._draw_places
        ]
        in_order = sorted(zip(places, self.draws, strict=True), key=lambda pair: pair[0])
        return Labels(
            self.start.n_rows,
            y,
            known,
            {row: origin for row, origin in self.origins.items() if origin != GIVEN},
            np.array(sorted(self.offered), int),
            dict(self.annotators),
            dict(self.sought),
            np.array(sorted(self.kept), int),
            dict(self.rejected),
            dict(self.queued),
            tuple(draw._replace(rows=tuple(rows)) for _, (draw, rows) in in_order),
            self.version,
            self.first_draw,
        )

    def _merged(self) -> tuple[Array, list[int]]:
        """All known rows in order, and for each batch how many of the stores' rows precede it.

        The table's labels come first. A batch follows as many rows as it says came before it.
        """
        known = self.start.known
        rows, stored = known[~np.isin(known, [*self._placed])].tolist(), [*self._stored]
        n_stored = [0]
        for after, batch in self._batches:
            before = stored[n_stored[-1] :][: max(after - len(rows), 0)]
            rows += [*before, *batch]
            n_stored.append(n_stored[-1] + len(before))
        return np.array(rows + stored[n_stored[-1] :], int), n_stored[1:]

    def _begin(self, source: Source, order: dict[int, None]) -> None:
        self._source, self._order = source, order
        self._outside: dict[int, FileLabel] = {}
        self._is_bulk = any(entry.row not in self.drawn for entry in source.entries)
        #: For each row, the latest entry of this source that decided on it.
        self._last: dict[int, Entry] = {}

    def _add_batches(self, batches: Sequence[Source]) -> None:
        latest: dict[int, tuple[Source, Any]] = {}
        for batch in batches:
            after = max(batch.after or 0, self._batches[-1][0] if self._batches else 0)
            self._batches.append((after, {}))
            self._begin(batch, self._batches[-1][1])
            for entry in batch.entries:
                if entry.action != "label" or (row := entry.row) is None:
                    continue
                earlier, label = latest.get(row, (None, entry.label))
                if earlier and _is_later(batch, earlier):
                    self.disputes.pop(row, None)
                elif earlier and not is_same(label, entry.label):
                    self.disputes[row] = Dispute(row, earlier.name, label, batch.name, entry.label)
                latest[row] = batch, entry.label
            self.apply(batch.entries)
        for row, (batch, label) in latest.items():
            if (own := self.start.by_row.get(row)) is not None and not is_same(own, label):
                self.disputes.setdefault(row, Dispute(row, TABLE.name, own, batch.name, label))

    def _add_corrections(self, sources: Sequence[Source], is_due: Callable[[Entry], bool]) -> None:
        for source in sources:
            offered = set(self.offered)
            self._begin(source, self._stored)
            self.apply(filter(is_due, source.entries), undone_changes(source.entries))
            self.offered &= offered
            for row in self._last:
                self.disputes.pop(row, None)

    def _add_store(self, store: Source) -> None:
        """The rows that it once handed out are free again."""
        offered = set(self.offered)
        self._begin(store, self._stored)
        self.apply(store.entries, undone_changes(store.entries))
        self.offered &= offered
        for row in self._last:
            if dispute := self._settle(row):
                self.disputes.setdefault(row, dispute)

    def _settle(self, row: int) -> Dispute | None:
        """Weigh the store's word on a row against a label that the other files have now."""
        outside, last, label = self._outside[row], self._last[row], self.y.get(row)
        if outside.label is None or is_same(outside.label, label) or outside.was_seen_by(last):
            return None
        if last.annotator is None and outside.source.kind == "batch":
            self.overruled.add(row)
        elif label is None or outside.is_correction:
            self._set(row, outside.label, outside.annotator)
            self.origins[row], self._sources[row] = outside.origin, outside.source
        else:
            return Dispute(row, outside.source.name, outside.label, self._source.name, label)
        return None

    def _hand_out(self, entry: Entry, row: int) -> None:
        if entry.action == "release":
            self.offered.discard(row)
            return
        if entry.action == "draw":
            self.draws[-1][1].append(row)
            self.drawn.add(row)
            self._place(row)
        if row not in self.y:
            self.offered.add(row)
            if row not in self.queued or entry.origin == Origin.AUDIT:
                self.origins[row] = entry.origin or GIVEN
                self._note_sought(row, entry.sought)
            if self._source.kind == "batch":
                self._place(row)
        elif (
            entry.action == "offer"
            and row in self.drawn
            and self.origins.get(row, GIVEN) != Origin.AUDIT
        ):
            self.offered.add(row)  # its label was not given in the audit
        elif row not in self._sources:  # it was labeled in the table itself
            self.origins[row] = entry.origin or GIVEN
            self._place(row)
            self._note_answer(row)

    def _decide(self, entry: Entry, row: int) -> None:
        self.version += 1
        if row not in self._outside:
            self._outside[row] = self.outside(row)
        elif self._source.kind == "store" and self._outside[row].was_seen_by(entry):
            self._settle(row)  # the entry was made on what came of that
        self._last[row] = entry
        has_label = is_same(self.y.get(row), entry.label)
        if entry.action == "label":
            self._label(entry, row)
        elif entry.action == "keep" and has_label:
            self.kept.add(row)
        elif entry.action == "reject":
            self.rejected[row] = self.rejected.get(row, frozenset()) | {entry.label}
            self.offered.discard(row)
            if has_label:
                self._set(row, None, None)
        elif entry.old_label is not None and is_same(self.y.get(row), entry.old_label):
            self._replace(entry, row)

    def _label(self, entry: Entry, row: int) -> None:
        is_copy = row not in self._sources and is_same(
            self.y.get(row), entry.label
        )  # as in an export
        is_answer = entry.origin == Origin.AUDIT and self.origins.get(row, GIVEN) != Origin.AUDIT
        is_first = row not in self.y and row not in self.queued
        if entry.label is not None and (is_first or is_copy or is_answer):
            self._place(row)
        self.origins[row] = self._origin(entry, row)
        self._set(row, entry.label, entry.annotator)
        self.offered.discard(row)
        self._note_sought(row, entry.sought)
        if entry.label is not None:
            self._note_answer(row)

    def _origin(self, entry: Entry, row: int) -> str:
        """A file that does not say how its rows were chosen leaves that as it was."""
        origin, outside = self.origins.get(row, GIVEN), self._outside[row]
        is_answered = row in self.drawn and outside.origin == Origin.AUDIT
        if is_answered and entry.label is not None and is_same(outside.label, entry.label):
            return outside.origin  # this only repeats the answer that the audit has in another file
        if origin != Origin.AUDIT or self._source.kind == "store":
            return entry.origin or origin
        if row in self.y:  # the audit has its answer, which this repeats or corrects
            return origin
        return entry.origin or (GIVEN if self._is_bulk else origin)

    def _set(self, row: int, label: Any, annotator: str | None) -> None:
        self._sources[row] = self._source
        self.kept.discard(row)
        self.annotators.pop(row, None)
        if label is None:
            self.y.pop(row, None)
            return
        self.y[row] = label
        self.queued.pop(row, None)
        if annotator:
            self.annotators[row] = annotator
        self._reject(row, (c for c in self.rejected.get(row, ()) if not is_same(c, label)))

    def _replace(self, entry: Entry, row: int) -> None:
        """Give a row of a class that is renamed its new name, or queue it if that is retired."""
        if entry.action == "retire":
            self.queued[row] = self.y.get(row)
            self._set(row, None, None)
        else:
            self.y[row], self._sources[row] = entry.label, self._source
            if entry.annotator:  # so an export shows that this is not the table's own label
                self.annotators.setdefault(row, entry.annotator)

    def _apply_to_class(self, entry: Entry) -> None:
        """Reach the store's own labels on rows that the table lacked at the time."""
        if entry.old_label is None:
            return
        self.version += 1
        if entry.action == "rename_all":
            for row in sorted(r for r, label in self.y.items() if is_same(label, entry.old_label)):
                self._decide(entry, row)
        for row in self._last:
            if self._sources.get(row) is self._source and is_same(self.y.get(row), entry.old_label):
                self._replace(entry, row)
        # What is not spam may well be ham, so only a plain rename carries that over.
        new = [entry.label] * (entry.action == "rename")
        for row, classes in list(self.rejected.items()):
            others = [c for c in classes if not is_same(c, entry.old_label)]
            self._reject(row, others + new * (len(others) < len(classes)))
        if entry.action != "retire":
            self.sought |= {r: entry.label for r, c in self.sought.items() if c == entry.old_label}

    def _reject(self, row: int, classes: Iterable[Any]) -> None:
        self.rejected[row] = frozenset(classes)
        if not self.rejected[row]:
            del self.rejected[row]

    def _place(self, row: int) -> None:
        """Put a row last in the order."""
        self._placed.get(row, {}).pop(row, None)
        self._placed[row], self._order[row] = self._order, None

    def _note_sought(self, row: int, sought: Any) -> None:
        if self.origins.get(row, GIVEN) != Origin.SEARCHED:
            self.sought.pop(row, None)
        elif sought is not None:
            self.sought[row] = sought

    def _note_answer(self, row: int) -> None:
        if (
            not self.first_draw
            and row in self.drawn
            and self.origins.get(row, GIVEN) == Origin.AUDIT
        ):
            self.first_draw = sum(draw.size for draw, _ in self.draws)


def _is_later(batch: Source, earlier: Source) -> bool:
    return batch.newest is not None and earlier.newest is not None and batch.newest > earlier.newest
