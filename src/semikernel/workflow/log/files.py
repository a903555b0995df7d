"""Labels from outside the table, as entries: batches, folders of batches, and stores."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.encoding.added import AUDIT_ROW, SOURCE_ROW
from semikernel.encoding.cells import Cells
from semikernel.io.tables import LabelReader, Table, read_table
from semikernel.io.tables.batches import SEARCHED_FOR, Batch, BatchRecord, texts_of
from semikernel.io.tables.matching import ABSENT, Content, Match, assign, match_rows
from semikernel.workflow.log.database import Database, is_store
from semikernel.workflow.log.entries import Draw, Entry, Source
from semikernel.workflow.log.exports import exported_labels
from semikernel.workflow.log.rows import RowsByContent, unrecorded_draw
from semikernel.workflow.log.stores import PlacedLog
from semikernel.workflow.outputs import File, is_table_name, paths, several

#: What the rows of a table, or of one of its batches, are known by.
ContentOf = Callable[[Table], Content]


class LabelFiles:
    """The batches and stores among `files` and `corrections`, for the table `of`."""

    def __init__(
        self,
        files: File | Collection[File],
        corrections: File | Collection[File],
        of: Path,
        target: str,
        same_order: bool,
    ) -> None:
        self.named = paths(*several(files), *several(corrections))
        self._corrections = _unfolded(corrections, of)
        last = {path.resolve() for path in self._corrections}
        others = {path.resolve(): path for path in _unfolded(files, of)}
        self.paths = [*(p for real, p in others.items() if real not in last), *self._corrections]
        self.stores = {p: Database(p, target, writable=False) for p in self.paths if is_store(p)}
        self.batches: dict[Path, Batch] = {}
        self.same_order = same_order

    def read(self, table: Table, cells: Cells, target: str, reader: LabelReader) -> Array:
        """The labels in the `table`'s own `cells`. Those of the batches are named with them."""
        # A batch may be too short to show how the table spells numbers and letters.
        options = replace(table.source.batch_options, target=target, all_rows=True)
        options = replace(options, decimal="," if options.decimal == "," else None)
        for path in self.paths:
            if path not in self.stores:
                rows = read_table(path, options)
                if path in self.named or not _is_result(rows, target):
                    self.batches[path] = Batch(rows, target)
        columns = [cells, *(batch.table.cells[batch.target] for batch in self.batches.values())]
        own, *self._labels = reader.read_all(columns)
        self._reader, self._table_name = reader, table.source.name
        return own

    def sources(self, rows: RowsByContent, labeled: Array, content: ContentOf) -> list[Source]:
        """The entries, by positions in the whole table. Its own labels are at `labeled`."""
        found = self._locate(rows, labeled, content) if self.batches else []
        sources = {
            path: _source(path, batch, labels, *located, rows, self._reader)
            for (path, batch), labels, located in zip(
                self.batches.items(), self._labels, found, strict=True
            )
        }
        for path, database in self.stores.items():
            entries = PlacedLog(database, rows).read()
            if self._reader.is_told:
                entries = [self._without_gap(entry) for entry in entries]
            sources[path] = Source(str(path), "store", entries)
        for path in self._corrections:
            if path in sources:
                sources[path] = _as_corrections(sources[path])
        return _in_order(sources, self.named)

    def _locate(
        self, rows: RowsByContent, labeled: Array, content: ContentOf
    ) -> list[tuple[Match, Array, list[str]]]:
        batches, name = self.batches.values(), self._table_name
        shared = [
            b.shared_cells(content(b.table)[0], rows.first_chunk[0], name, self.same_order)
            for b in batches
        ]
        wanted = [(cells, batch.numbers) for cells, batch in zip(shared, batches, strict=True)]
        matches = match_rows(wanted, rows.chunks, self.same_order)
        for batch, match, labels, cells in zip(batches, matches, self._labels, shared, strict=True):
            batch.require_found(match, pd.notna(labels), cells, name)
        # Among equal rows, one that has moved takes a copy that no other label has a claim to.
        positions = assign(matches, labeled.tolist(), may_share=True)
        return list(zip(matches, positions, map(list, shared), strict=True))

    def _without_gap(self, entry: Entry) -> Entry:
        """Only `unlabeled=` makes a gap of a class that someone has given in a store."""
        is_gap = entry.label is not None and self._reader.key(str(entry.label)) in self._reader.gaps
        return entry._replace(label=None) if is_gap else entry


def _source(
    path: Path,
    batch: Batch,
    labels: Array,
    match: Match,
    positions: Array,
    shared: list[str],
    rows: RowsByContent,
    reader: LabelReader,
) -> Source:
    """A batch as entries. Its name stands for whoever filled it in."""
    own = exported_labels(batch.table, batch.target, labels)
    modified = datetime.fromtimestamp(path.stat().st_mtime if path.exists() else 0, UTC)
    blank = Entry("offer", time=modified.isoformat(), annotator=path.name)
    entries: list[Entry] = []
    if batch.origin == Origin.AUDIT:
        for draw, drawn in _draws(batch, match, positions, shared, rows):
            entries.append(blank._replace(action="audit", draw=draw))
            entries += [blank._replace(action="draw", row=at, origin="audit") for at in drawn]
    sought = texts_of(batch.table, SEARCHED_FOR)
    ranks = [record.rank if record else 0 for record in batch.records]
    for row in np.argsort(ranks, kind="stable"):
        if positions[row] == ABSENT or (own.y[row] is None and batch.origin == Origin.GIVEN):
            continue
        origin = own.origins[row] if batch.origin == Origin.GIVEN else batch.origin.value
        entries.append(
            blank._replace(
                action="offer" if own.y[row] is None else "label",
                row=int(positions[row]),
                label=own.y[row],
                origin=None if origin == Origin.GIVEN else origin,
                sought=reader.classes.get(reader.key(sought[row] or ""), sought[row]),
                annotator=own.annotators.get(row) or path.name,
            )
        )
    return Source(batch.name, "batch", entries, batch.after)


def _draws(
    batch: Batch, match: Match, positions: Array, shared: list[str], rows: RowsByContent
) -> list[tuple[Draw, list[int]]]:
    """The draws of an audit batch, each with the positions of its rows in the order drawn."""
    if batch.after is None:
        n_rows = sum(len(numbers) for _, numbers in rows.chunks())
        is_found = positions != ABSENT
        draw = unrecorded_draw(n_rows, positions, bool(match.is_unmoved[is_found].all()))
        return [(draw, pd.unique(positions[is_found]).tolist())]
    ranked: dict[BatchRecord, dict[int, int]] = {}
    for record, position in zip(batch.records, positions.tolist(), strict=True):
        if record and record.size:
            found = ranked.setdefault(record._replace(rank=0), {})
            if position != ABSENT:
                found[record.rank] = position
    return [
        (_recorded_draw(record, shared, rows), [*dict.fromkeys(found[k] for k in sorted(found))])
        for record, found in sorted(ranked.items())
    ]


def _recorded_draw(record: BatchRecord, shared: list[str], rows: RowsByContent) -> Draw:
    """The table of the draw is there if as many rows in a run have the recorded checksum."""
    n_among = record.n_rows - record.after
    for columns in (None, shared):  # the table may have gained a column
        sums = np.append(np.uint64(0), rows.digests(columns)).cumsum()
        among = np.zeros(len(sums) - 1, bool)
        runs = sums[record.n_rows :] - sums[: -record.n_rows]
        for start in np.flatnonzero(runs == np.uint64(record.checksum))[:1]:
            among[start : start + record.n_rows] = True
            return Draw(record.size, among, n_among)
    doubt = (
        f"the {record.n_rows:,} rows that it was drawn from are no longer together in the table: "
        "some were changed or removed, or new ones were mixed in"
    )
    return Draw(record.size, among, n_among, doubt=doubt)


def _as_corrections(source: Source) -> Source:
    if source.kind == "store":
        return source._replace(kind="corrections")
    decided = [entry for entry in source.entries if entry.action != "offer"]
    return source._replace(kind="corrections", entries=decided)


def _in_order(sources: dict[Path, Source], named: Collection[Path]) -> list[Source]:
    """Batches by their records. One without a record stays behind the file before it."""
    keys: dict[Path, tuple[Any, ...]] = {}
    after = 0
    for path, source in sources.items():
        is_audit = any(entry.action == "audit" for entry in source.entries[:1])
        if source.kind != "batch":
            keys[path] = np.inf, True
        elif source.after is not None:  # an audit tests the labels that were made beside it
            keys[path] = (after := source.after), is_audit
        elif is_audit and path not in named and not re.search(r"\d", path.stem):
            keys[path] = np.inf, False  # nothing in its name says that it came first
        else:
            keys[path] = after, False
    return [sources[path] for path in sorted(sources, key=keys.__getitem__)]


def _unfolded(files: File | Collection[File], table: Path) -> list[Path]:
    given = paths(*several(files))
    return [p for path in given for p in (_listed(path, table) if path.is_dir() else [path])]


def _listed(folder: Path, table: Path) -> list[Path]:
    """The tables in `folder`, with batch2 before batch10."""

    def natural(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    found = [p for p in folder.iterdir() if is_table_name(p) and not p.name.startswith((".", "~$"))]
    return sorted((p for p in found if p.is_file() and p.resolve() != table.resolve()), key=natural)


def _is_result(table: Table, target: str) -> bool:
    is_numbered = table.has(SOURCE_ROW) or table.has(AUDIT_ROW)
    return table.has(f"{target}_predicted") and not is_numbered
