"""Choosing rows to label, and writing them as a batch."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from semikernel.auto.out_of_core import for_chunks
from semikernel.core.errors import InputError
from semikernel.core.labels import Origin
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.types import Array
from semikernel.evaluation import AuditForecast
from semikernel.evaluation.risk_control.forecast import NO_MODEL_YET
from semikernel.io.tables import Table, check_output
from semikernel.labeling import arguments
from semikernel.labeling.batches import SEARCHED_FOR, BatchRecord, write_batch
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import ClassOptions, DatasetOptions
from semikernel.labeling.outputs import check_outputs
from semikernel.labeling.predictions import PredictionColumns


@dataclass(frozen=True)
class Suggested:
    """`rows` are positions from 0; `row_numbers` is where they stand in the file."""

    data: Dataset
    rows: Array
    row_numbers: Array
    written: list[Path]
    forecast: AuditForecast | None = None


@with_option_keywords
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
    classes: ClassOptions,
    options: DatasetOptions,
) -> Suggested:
    """Choose the rows to label next and write them to `output`, as `semikernel suggest` does.

    The options are those of `DatasetOptions` and `LabelingLoop.suggest`. An audit comes with a
    forecast of what it will accept at `max_error`.
    """
    origin = arguments.origin_of(n, find_class, audit)
    check_outputs([output], [file], overwrite, target)
    data = Dataset(file, target, may_lack_target=True, sample_seed=random_state, options=options)
    loop = Loop(data, random_state, classes)
    check_outputs([output], data.inputs, overwrite, data.target)
    if output:
        check_output(output, data.table, min(n, len(data)))
    data.require_unlabeled()
    if not options.labels:
        data.note_missing_target()
    before = loop.labels
    forecast = loop.forecast(max_error, n=n) if audit else None
    # An audit's record stands for all rows that came before it, also one that lost its label.
    known = np.setdiff1d(before.known, before.awaiting_audit) if audit else ()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", NO_MODEL_YET)  # the forecast says it
        rows = loop.suggest(n, find_class=find_class, audit=audit, exclude=known)
    if not len(rows):
        raise InputError(
            f"Every row of {file} is labeled or in a batch: nothing is left to suggest."
        )
    table = data.rows_at(rows)
    if output:
        hints = {} if audit else _guesses(loop, rows, table)
        if origin == Origin.SEARCHED:
            hints[SEARCHED_FOR] = [arguments.find_class(find_class, loop.classes)] * len(table)
        records = [BatchRecord(len(before.known))] * len(table)
        if audit:
            records = _audit_records(data, before, rows)
        write_batch(Path(output), table, data.target, origin, hints, records)
    return Suggested(data, rows, table.row_numbers, paths(output), forecast)


def _audit_records(data: Dataset, before: Labels, rows: Array) -> list[BatchRecord]:
    """Rows that waited from a store's audit come first, and remain part of that draw."""
    after, n_waiting = len(before.known), int(np.isin(rows, before.audit).sum())
    digests, size = data.rows_by_content().digests(), len(rows) - n_waiting
    record = BatchRecord(after, 0, size, len(digests), int(digests.sum()), crc32(rows.tobytes()))
    return [*[BatchRecord(after)] * n_waiting, *(record._replace(rank=k + 1) for k in range(size))]


def _guesses(loop: Loop, rows: Array, table: Table) -> dict[str, Any]:
    """The model's class and confidence as columns, for the `table` of some `rows`."""
    if len(loop.classes) < 2:
        return {}
    fitted = loop.fit()
    columns, subsample = PredictionColumns(loop.pool.target, fitted.target), fitted.pool.subsample
    if subsample.holds(rows):
        return columns.of(fitted.probabilities()[subsample.positions.searchsorted(rows)])
    return columns.of(for_chunks(fitted.model).predict_proba(table.features()))
