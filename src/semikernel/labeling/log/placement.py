"""The entries of a store, placed on the rows of a table."""

import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from semikernel.labeling.entries import HANDING_OUT, Draw, Entry, undone_changes
from semikernel.labeling.log.database import Database, StoredDraw, StoredRow
from semikernel.labeling.log.row_identity import RowsByContent, RowsByPosition, unrecorded_draw
from semikernel.labeling.matching.matcher import ABSENT


class PlacedLog:
    """Reads and writes a `database` in terms of the positions of some `rows`."""

    def __init__(self, database: Database, rows: RowsByPosition | RowsByContent) -> None:
        self.database, self.rows = database, rows
        self.name = database.path.name if database.path else "the loop"
        #: The position of each of the database's rows, and its row for each position.
        self._positions: dict[int, int] = {}
        self._ids: dict[int, int] = {}

    def read(self) -> list[Entry]:
        """The entries that have not been read yet, but for those of rows that the table lacks."""
        entries, rows = self.database.read()
        if not entries:
            return []
        # Where several stored rows fit one row, those with a label go first, and then the newest.
        labeled = _labeled(entries)
        new = sorted(rows.keys() - self._positions.keys(), key=lambda i: (i not in labeled, -i))
        if new:
            last = {e.row: e for e in entries if e.action not in (*HANDING_OUT, "undo")}
            wanted, decisions = [rows[id_] for id_ in new], [last.get(id_) for id_ in new]
            found = self.rows.find(wanted, self.name, self._ids.keys(), decisions)
            self._positions |= dict(zip(new, found, strict=True))
            self._ids |= {at: id_ for at, id_ in zip(found, new, strict=True) if at != ABSENT}
            self._report_absent(labeled, rows)
        return list(self._placed(self._with_old_draws(entries, rows)))

    def append(self, entries: Sequence[Entry]) -> None:
        """Log all `entries` or none."""
        positions = {entry.row for entry in entries if entry.row is not None}
        new = sorted(positions - self._ids.keys())
        rows = dict(zip(new, self.rows.stored(new), strict=True))
        entries = [e._replace(draw=self._stored(e.draw)) if e.draw else e for e in entries]
        ids = self.database.append(entries, {p: rows.get(p) or self._ids[p] for p in positions})
        self._ids |= ids
        self._positions |= {id_: position for position, id_ in ids.items()}

    def _stored(self, draw: Draw) -> StoredDraw:
        return StoredDraw(draw.size, self.rows.population(), np.packbits(draw.among))

    def _placed(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if isinstance(entry.draw, StoredDraw):
                yield entry._replace(draw=self.rows.draw(entry.draw))
            elif entry.row is None:
                yield entry
            elif (position := self._positions[entry.row]) != ABSENT:
                yield entry._replace(row=position)

    def _with_old_draws(self, entries: list[Entry], rows: Mapping[int, StoredRow]) -> list[Entry]:
        """Format 1 shows its draws only by the origins of their rows."""
        firsts: dict[int, int] = {}
        for at, entry in enumerate(entries):
            if entry.annotator is None and entry.origin == "audit" and entry.row is not None:
                firsts.setdefault(entry.row, at)
        if not firsts or not isinstance(self.rows, RowsByContent):
            return entries
        numbers = np.concatenate([numbers for _, numbers in self.rows.chunks()])
        drawn = np.array([self._positions[id_] for id_ in firsts])
        is_unmoved = (numbers[drawn] == [rows[id_].number for id_ in firsts]) | (drawn == ABSENT)
        draw = unrecorded_draw(len(numbers), drawn, bool(is_unmoved.all()))
        steps: dict[int, list[int]] = {}
        for at in firsts.values():
            steps.setdefault(entries[at].change, []).append(at)
        completed = list(entries)
        for step in reversed(steps.values()):
            head = entries[step[0]]._replace(label=None)
            audit = head._replace(action="audit", row=None, draw=draw._replace(size=len(step)))
            draws = [head._replace(action="draw", row=entries[at].row) for at in step]
            completed[step[0] : step[0]] = [audit, *draws]
        return completed

    def _report_absent(self, labeled: set[int], rows: Mapping[int, StoredRow]) -> None:
        if absent := sorted(rows[i].number for i in labeled if self._positions[i] == ABSENT):
            warnings.warn(
                f"{len(absent):,} of the {len(labeled):,} labels in {self.name} are not used: "
                "their rows were removed or changed, or cannot be told from others. The first "
                f"was row {absent[0]:,}. They stay in the store.",
                stacklevel=2,
            )


def _labeled(entries: list[Entry]) -> set[int]:
    undone = undone_changes(entries)
    labels = {e.row: e.label for e in entries if e.action == "label" and e.change not in undone}
    return {row for row, label in labels.items() if row is not None and label is not None}
