"""Choosing rows to label, and writing them as a batch."""

import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from semikernel.auto.out_of_core import for_pieces
from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array, File
from semikernel.evaluation import AuditForecast
from semikernel.evaluation.forecast import NO_MODEL_YET
from semikernel.io.tables import check_output
from semikernel.labeling import arguments
from semikernel.labeling.batches import SEARCHED_FOR, BatchRecord, write_batch
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import LabelingLoop
from semikernel.labeling.outputs import check_outputs, paths
from semikernel.labeling.predictions import PredictionColumns

AUDIT_SEED = 2**32


@dataclass(frozen=True)
class Suggested:
    """`rows` are positions from 0; `row_numbers` is where they stand in the file."""

    data: Dataset
    rows: Array
    row_numbers: Array
    written: list[Path]
    forecast: AuditForecast | None = None


def suggest(
    file: File,
    target: str = "label",
    output: File | None = None,
    *,
    n: int = 20,
    find_class: Any = None,
    audit: bool = False,
    max_error: float = 0.05,
    overwrite: bool = False,
    random_state: int = 0,
    **settings: Any,
) -> Suggested:
    """Choose the rows to label next and write them to `output`, as `semikernel suggest` does.

    `settings` are those of `Dataset`, and the others are as for `LabelingLoop.suggest`. An audit
    comes with a forecast of what it will accept at `max_error`.
    """
    origin = arguments.origin_of(n, find_class, audit)
    check_outputs([output], [file], overwrite, target)
    # An audit has to come from all rows, and not from the sample that the model knows best.
    settings = {"sample_seed": random_state + audit * AUDIT_SEED} | settings
    loop = LabelingLoop.from_file(file, target, random_state=random_state, **settings)
    data = loop.data
    assert data is not None
    check_outputs([output], data.inputs, overwrite, data.target)
    if output:
        check_output(output, data.table, min(n, len(data)))
    data.require_unlabeled()
    if not settings.get("labels") and not data.table.has(target):
        close = "".join(f" Did you mean {n!r}?" for n in get_close_matches(target, data.X, 1, 0.8))
        note = f"{file} has no column {target!r} yet, so no row is labeled.{close}"
        warnings.warn(note, stacklevel=2)
    before = loop.labels
    forecast = loop.forecast(max_error, n=n) if audit else None
    if is_search := find_class is not None and loop.subsample is not None:  # of all rows
        positions = loop.find(find_class).rows
        positions = positions[~np.isin(positions, data.subsample.positions[before.offered])][:n]
    else:
        # An audit's record stands for all rows that came before it, also one that lost its label.
        known = np.setdiff1d(before.known, before.awaiting_audit) if audit else ()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", NO_MODEL_YET)  # the forecast says it
            rows = loop.suggest(n, find_class=find_class, audit=audit, exclude=known)
        positions = data.subsample.positions[rows]
    if not len(positions):
        raise InputError(
            f"Every row of {file} is labeled or in a batch: nothing is left to suggest."
        )
    table = data.rows_at(positions)
    if output:
        hints = {} if audit else guesses(loop, table.features() if is_search else rows)
        if origin == Origin.SEARCHED:
            hints[SEARCHED_FOR] = [arguments.find_class(find_class, loop.classes)] * len(table)
        records = [BatchRecord(len(before.known))] * len(table)
        if audit:
            records = _audit_records(data, before, rows)
        write_batch(Path(output), table, data.target, origin, hints, records)
    return Suggested(data, positions, table.row_numbers, paths(output), forecast)


def _audit_records(data: Dataset, before: Labels, rows: Array) -> list[BatchRecord]:
    """Rows that waited from a store's audit come first, and remain part of that draw."""
    after, n_waiting = len(before.known), int(np.isin(rows, before.audit).sum())
    digests, size = data.rows_by_content().digests(), len(rows) - n_waiting
    record = BatchRecord(after, 0, size, len(digests), int(digests.sum()), crc32(rows.tobytes()))
    return [*[BatchRecord(after)] * n_waiting, *(record._replace(rank=k + 1) for k in range(size))]


def guesses(loop: LabelingLoop, rows: Array | pd.DataFrame) -> dict[str, Any]:
    """The model's class and confidence as columns, for a frame or some rows of the loop."""
    if len(loop.classes) < 2:
        return {}
    columns = PredictionColumns(loop.target or "label", loop.model.classes_)
    if isinstance(rows, pd.DataFrame):
        return columns.of(for_pieces(loop.model).predict_proba(rows))
    return columns.of(loop.model.label_distributions_[rows])
