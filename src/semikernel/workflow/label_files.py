"""Labels from outside the table: batches, folders of batches, and stores."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.encoding.added import AUDIT_ROW, SOURCE_ROW
from semikernel.encoding.cells import Cells
from semikernel.io.tables import LabelReader, Table, read_table
from semikernel.io.tables.batches import Batch, content
from semikernel.io.tables.matching import ABSENT
from semikernel.workflow.identity import Chunks, find_stored
from semikernel.workflow.labels import Labels, Ledger
from semikernel.workflow.logbook import Logbook
from semikernel.workflow.outputs import File, paths, several
from semikernel.workflow.store import Entry, LabelStore, is_store

_TABLE_NAME = re.compile(
    r"(?!\.|~\$).*\.(csv|tsv|tab|jsonl|ndjson|parquet|xls[xmb]?|ods)(\.gz)?", re.IGNORECASE
)


class LabelFiles:
    """The batches and stores among `files`, which label rows of the table `of`."""

    def __init__(
        self, files: File | Collection[File], of: Path, target: str, same_order: bool
    ) -> None:
        self.named = given = paths(*several(files))
        self.paths = [p for path in given for p in (_listed(path, of) if path.is_dir() else [path])]
        self.stores = [LabelStore(path, target) for path in self.paths if is_store(path)]
        self.batches: list[Batch] = []
        self.same_order = same_order
        self._unread = [path for path in self.paths if not is_store(path)]

    def search(self, chunk: Table, target: str) -> None:
        """Look for the batches' rows in the table's next chunk."""
        # A batch may be too short to show how the table spells numbers and letters.
        options = replace(chunk.source.batch_options, target=target, all_rows=True)
        options = replace(options, decimal="," if options.decimal == "," else None)
        while self._unread:
            table = read_table(path := self._unread.pop(0), options)
            if path in self.named or not _is_result(table, target):
                self.batches.append(Batch(table, target, self.same_order))
        cells = content(chunk, target) if self.batches else {}
        for batch in self.batches:
            batch.search(chunk, cells)

    def read(self, cells: Cells, reader: LabelReader) -> Array:
        """The labels in the table's own `cells`. Those of the batches are named along with them."""
        columns = [cells, *(batch.table.cells[batch.target] for batch in self.batches)]
        own, *self._labels = reader.read_all(columns)
        return own

    def locate(self, labeled: Array, chunks: Chunks) -> Array:
        """The positions of all rows that the files name. `labeled` has those with own labels."""
        # Among equal rows, one that has moved takes a copy that no other label has a claim to.
        taken = dict.fromkeys(labeled.tolist() if self.batches else [], np.nan)
        for batch in self.batches:
            taken |= batch.unmoved()
        pairs = zip(self.batches, self._labels, strict=True)
        self._in_batches = [batch.positions(pd.notna(labels), taken) for batch, labels in pairs]
        self._in_stores = []
        for store in self.stores:
            rows = store.read()[1]
            found = find_stored([*rows.values()], chunks, store.path.name) if rows else []
            self._in_stores.append(dict(zip(rows, found, strict=True)))
        named = np.concatenate([[], *self._in_batches, *([*f.values()] for f in self._in_stores)])
        return np.setdiff1d(named.astype(int), ABSENT)

    def merge(self, own: Array, positions: Array, reader: LabelReader, chunks: Chunks) -> Labels:
        """The table's `own` labels at `positions`, which hold all that were located, plus the rest.

        Batches have to agree with the table and each other. A store has the last word, since it
        also holds corrections.
        """

        def placed(found: Any) -> Array:
            return np.where(np.equal(found, ABSENT), ABSENT, np.searchsorted(positions, found))

        book = Logbook(Labels.given(own))
        for batch, found, labels in zip(self.batches, self._in_batches, self._labels, strict=True):
            _add_batch(book.ledger, batch, placed(found), labels)
        for store, rows in zip(self.stores, self._in_stores, strict=True):
            book.replay(
                store, chunks, dict(zip(rows, placed([*rows.values()]).tolist(), strict=True))
            )
        merged = book.labels()
        if self.stores:
            gaps = [label for label in merged.classes if reader.key(str(label)) in reader.gaps]
            merged = merged.without(pd.Series(merged.y).isin(gaps).to_numpy())
        return replace(merged, version=0)


def _add_batch(ledger: Ledger, batch: Batch, positions: Array, labels: Array) -> None:
    if batch.origin == Origin.AUDIT:
        ledger.first_draw = ledger.first_draw or int(np.sum(positions != ABSENT))
    for row in np.flatnonzero(positions != ABSENT):
        position, label = int(positions[row]), labels[row]
        known, origin = ledger.y[position], str(batch.origin)
        if label is not None and known not in (None, label):
            raise InputError(
                f"Row {batch.table.row_numbers[row]:,} of {batch.name} has the label {label!r}, "
                f"but that row is labeled {known!r} already. Make the two agree."
            )
        if origin == Origin.GIVEN or ledger.origins[position] == Origin.AUDIT:
            origin = ledger.origins[position]
        # A row that is blank here may have got its label in the table itself.
        label = known if label is None else label
        ledger.apply([Entry("offer" if label is None else "label", position, label, origin)])


def _listed(folder: Path, table: Path) -> list[Path]:
    """The tables in `folder`, with batch2 before batch10."""

    def natural(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    paths = [p for p in folder.iterdir() if _TABLE_NAME.fullmatch(p.name)]
    return sorted((p for p in paths if p.is_file() and p.resolve() != table.resolve()), key=natural)


def _is_result(table: Table, target: str) -> bool:
    is_numbered = table.has(SOURCE_ROW) or table.has(AUDIT_ROW)
    return table.has(f"{target}_predicted") and not is_numbered
