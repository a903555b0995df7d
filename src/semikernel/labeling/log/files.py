"""Labels from outside the table, as entries: batches, folders of batches, and stores."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from semikernel.cells import Cells
from semikernel.core.options import File, paths, several
from semikernel.core.types import Array
from semikernel.encoding.kinds import AUDIT_ROW, BATCH_RECORD, SOURCE_ROW
from semikernel.io.tables import LabelReader, Table, format_by_name, read_table
from semikernel.labeling.batches import Batch
from semikernel.labeling.entries import Entry, Source
from semikernel.labeling.log.batch_entries import PlacedFile, batch_sources
from semikernel.labeling.log.database import Database, is_store
from semikernel.labeling.log.label_columns import exported_labels
from semikernel.labeling.log.placement import PlacedLog
from semikernel.labeling.log.row_identity import RowsByContent
from semikernel.labeling.matching.matcher import Content, assign, match_rows
from semikernel.labeling.options import DatasetOptions

#: Files with these endings in a folder of batches are more often notes than tables.
_NOTES = (".txt", ".json")
#: What the rows of a table, or of one of its batches, are known by.
ContentOf = Callable[[Table], Content]


class LabelFiles:
    """The batches and stores that `options` names, for the table `of`."""

    def __init__(self, of: Path, target: str, options: DatasetOptions) -> None:
        files, corrections = options.labels, options.corrections
        self.named = paths(*several(files), *several(corrections))
        self._corrections = _unfolded(corrections, of)
        last = {path.resolve() for path in self._corrections}
        others = {path.resolve(): path for path in _unfolded(files, of)}
        self.paths = [*(p for real, p in others.items() if real not in last), *self._corrections]
        self.stores = {p: Database(p, target, writable=False) for p in self.paths if is_store(p)}
        self.batches: dict[Path, Batch] = {}
        self.same_order = options.same_order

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

    def sources(self, rows: RowsByContent, content: ContentOf) -> list[Source]:
        """The entries, by positions in the whole table."""
        placed = self._place(rows, content) if self.batches else []
        sources = list(batch_sources(placed, self.named, rows, self._reader))
        for path, database in self.stores.items():
            entries = PlacedLog(database, rows).read()
            if self._reader.is_told:
                entries = [self._without_gap(entry) for entry in entries]
            is_correction = path in self._corrections
            sources.append(Source(str(path), "corrections" if is_correction else "store", entries))
        names = [str(path) for path in self._corrections]  # the last of these has the last word
        return sorted(sources, key=lambda s: names.index(s.name) if s.name in names else -1)

    def _place(self, rows: RowsByContent, content: ContentOf) -> list[PlacedFile]:
        batches, name = self.batches.values(), self._table_name
        shared = [
            b.shared_cells(content(b.table)[0], rows.first_chunk[0], name, self.same_order)
            for b in batches
        ]
        wanted = [(cells, batch.numbers) for cells, batch in zip(shared, batches, strict=True)]
        matches = match_rows(wanted, rows.chunks, self.same_order)
        # Among equal rows, one that has moved takes a copy that no other label has a claim to.
        positions = assign(matches, rows.own_labels.keys(), may_share=True)
        placed = []
        for (path, batch), y, cells, match, at in zip(
            self.batches.items(), self._labels, shared, matches, positions, strict=True
        ):
            batch.require_found(match, pd.notna(y), cells, name)
            labels = exported_labels(batch.table, batch.target, y)
            is_last = path in self._corrections
            placed.append(PlacedFile(path, batch, labels, at, match.is_unmoved, [*cells], is_last))
        return placed

    def _without_gap(self, entry: Entry) -> Entry:
        """Only `unlabeled=` makes a gap of a class that someone has given in a store."""
        is_gap = entry.label is not None and self._reader.key(str(entry.label)) in self._reader.gaps
        return entry._replace(label=None) if is_gap else entry


def _unfolded(files: File | Collection[File], table: Path) -> list[Path]:
    given = paths(*several(files))
    return [p for path in given for p in (_listed(path, table) if path.is_dir() else [path])]


def _listed(folder: Path, table: Path) -> list[Path]:
    """The tables in `folder`, with batch2 before batch10."""

    def natural(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    def is_table(path: Path) -> bool:
        is_hidden = path.name.startswith((".", "~$"))
        return bool(format_by_name(path)) and not is_hidden and path.suffix.lower() not in _NOTES

    found = filter(is_table, folder.iterdir())
    return sorted((p for p in found if p.is_file() and p.resolve() != table.resolve()), key=natural)


def _is_result(table: Table, target: str) -> bool:
    is_batch = any(table.has(name) for name in (SOURCE_ROW, AUDIT_ROW, BATCH_RECORD))
    return table.has(f"{target}_predicted") and not is_batch
