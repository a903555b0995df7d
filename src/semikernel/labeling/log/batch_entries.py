"""The entries of filled-in batches, in the order in which the batches were made.

People merge batches into one file, split an audit among several, and copy a row to correct it. So
a row belongs to the batch that its record names, whichever file it is in.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.io.tables import LabelReader
from semikernel.labeling.batches import SEARCHED_FOR, Batch, BatchRecord, texts_of
from semikernel.labeling.entries import Draw, Entry, Source
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.row_identity import RowsByContent, unrecorded_draw
from semikernel.labeling.matching.matcher import ABSENT


class PlacedFile(NamedTuple):
    """A file of labels, and where its rows stand in the table, by the `shared` columns."""

    path: Path
    batch: Batch
    labels: Labels
    positions: Array
    is_unmoved: Array
    shared: list[str]
    is_correction: bool


class _Part(NamedTuple):
    """The rows of a file that come from one batch, by their ranks. `record` has no rank."""

    file: PlacedFile
    record: BatchRecord | None
    is_audit: bool
    rows: list[int]


def batch_sources(
    files: Sequence[PlacedFile], named: Collection[Path], rows: RowsByContent, reader: LabelReader
) -> Iterator[Source]:
    """The files that are not `named` were found in a folder."""
    parts = _in_order([part for file in files for part in _parts(file)], named)
    drawn: set[BatchRecord] = set()
    for part in parts:
        file, record, entries = part.file, part.record, list[Entry]()
        if record and record.size and record not in drawn:
            drawn.add(record)
            entries = _recorded_draw([other for other in parts if other.record == record], rows)
        elif part.is_audit and file.batch.after is None:
            entries = _unrecorded_draw(part, rows)
        modified = file.path.stat().st_mtime if file.path.exists() else 0
        time = datetime.fromtimestamp(modified, UTC).isoformat()
        entries = [
            entry._replace(time=time, annotator=entry.annotator or file.path.name)
            for entry in [*entries, *_answers(part, reader)]
        ]
        kind = "corrections" if file.is_correction else "batch"
        after = record.after if record else file.batch.after
        yield Source(file.batch.name, kind, entries, after, file.batch.after)  # type: ignore[arg-type]


def _parts(file: PlacedFile) -> list[_Part]:
    records, parts = file.batch.records, dict[tuple[BatchRecord | None, bool], list[int]]()
    for row in np.argsort([record.rank if record else 0 for record in records], kind="stable"):
        record = records[row] and records[row]._replace(rank=0)
        parts.setdefault((record, file.batch.origins[row] == Origin.AUDIT), []).append(int(row))
    return [_Part(file, *key, rows) for key, rows in parts.items()]


def _in_order(parts: list[_Part], named: Collection[Path]) -> list[_Part]:
    """By their records. A file without any stays behind the one before it."""
    keys: list[tuple[float, ...]] = []
    after = 0
    for file, record, is_audit, _ in parts:
        if file.is_correction:
            keys.append((np.inf, 1))
        elif (newest := file.batch.after) is not None:
            # An audit tests the labels that were made beside it, but not rows added to it by hand.
            keys.append((record.after, is_audit, newest) if record else (newest, 2))
            after = newest
        elif is_audit and file.path not in named and not re.search(r"\d", file.path.stem):
            keys.append((np.inf, 0))  # nothing in its name says that it came first
        else:
            keys.append((after, 0, np.inf))
    return [parts[at] for at in sorted(range(len(parts)), key=keys.__getitem__)]


def _answers(part: _Part, reader: LabelReader) -> Iterator[Entry]:
    """The labels, and the blank rows that are still handed out."""
    file = part.file
    sought = texts_of(file.batch.table, SEARCHED_FOR)
    for row in part.rows:
        label, origin = file.labels.y[row], file.batch.origins[row]
        is_offered = origin != Origin.GIVEN and not file.is_correction
        if file.positions[row] == ABSENT or (label is None and not is_offered):
            continue
        origin = file.labels.origins[row] if origin == Origin.GIVEN else origin
        yield Entry(
            "offer" if label is None else "label",
            int(file.positions[row]),
            label,
            None if origin == Origin.GIVEN else origin,
            sought=reader.classes.get(reader.key(sought[row] or ""), sought[row]),
            annotator=file.labels.annotators.get(row),
        )


def _unrecorded_draw(part: _Part, rows: RowsByContent) -> list[Entry]:
    positions, n_rows = part.file.positions[part.rows], sum(len(n) for _, n in rows.chunks())
    is_unmoved = part.file.is_unmoved[part.rows][positions != ABSENT].all()
    return _draw_entries(unrecorded_draw(n_rows, positions, bool(is_unmoved)), positions)


def _recorded_draw(parts: list[_Part], rows: RowsByContent) -> list[Entry]:
    """The table of the draw is there if as many rows in a run have the recorded checksum."""
    record = parts[0].record
    assert record is not None
    ranked = sorted((p.file.batch.records[r], p.file.positions[r]) for p in parts for r in p.rows)
    positions, n_among = np.array([at for _, at in ranked]), record.n_rows - record.after
    for columns in (None, parts[0].file.shared):  # the table may have gained a column
        sums = np.append(np.uint64(0), rows.digests(columns)).cumsum()
        among = np.zeros(len(sums) - 1, bool)
        runs = sums[record.n_rows :] - sums[: -record.n_rows]
        for start in np.flatnonzero(runs == np.uint64(record.checksum))[:1]:
            among[start : start + record.n_rows] = True
            return _draw_entries(Draw(record.size, among, n_among), positions)
    doubt = (
        f"the {record.n_rows:,} rows that it was drawn from are no longer together in the table: "
        "some were changed or removed, or new ones were mixed in"
    )
    return _draw_entries(Draw(record.size, among, n_among, doubt=doubt), positions)


def _draw_entries(draw: Draw, positions: Array) -> list[Entry]:
    found = pd.unique(positions[positions != ABSENT]).tolist()
    return [Entry("audit", draw=draw), *(Entry("draw", at, origin="audit") for at in found)]
