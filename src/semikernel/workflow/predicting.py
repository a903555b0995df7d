"""Labeling the rows of a file with a saved model."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.rows import take
from semikernel.core.types import File
from semikernel.encoding.drift import Drift
from semikernel.io.tables import ReadOptions, Table
from semikernel.io.tables.output import Added
from semikernel.labeling.devices import move_to, note_unused
from semikernel.labeling.outputs import check_outputs, paths, table_output
from semikernel.labeling.pieces import LocalChunks
from semikernel.labeling.predictions import PredictionColumns
from semikernel.labeling.workers import folder_output, on_workers
from semikernel.workflow.saved import NewRows, load_for_tables


@dataclass(frozen=True)
class Predicted:
    """`predictions` counts the rows of each predicted class; `drift` says how they differ."""

    n_rows: int
    predictions: PredictionColumns
    drift: Drift
    written: list[Path]


def predict(
    model: File,
    file: File,
    output: File | None = None,
    *,
    target: str | None = None,
    min_confidence: float = 0.0,
    probabilities: bool = False,
    novelty: bool = False,
    features: File | None = None,
    embed: bool = False,
    device: str | None = None,
    dask: str | None = None,
    check_columns: bool = True,
    overwrite: bool = False,
    **reading: Any,
) -> Predicted:
    """Label new rows with a saved model, in chunks, as `semikernel predict` does.

    With `dask`, the address of a scheduler, its workers read `file` and write the folder `output`,
    both of Parquet files.
    """
    if dask is None:
        output = table_output(output, file, "labeled", overwrite)
        check_outputs([output], [model, file, features], overwrite)
    elif features:
        raise InputError("`dask=` cannot take `features=`. Put the vectors in a Parquet column.")
    else:
        output = folder_output(output, file, overwrite)
    saved = load_for_tables(Path(model))
    if not move_to(saved.model, device):
        note_unused(device)
    if encoder := getattr(saved.model, "encoder_", None):
        encoder.set_params(check_columns=check_columns)
    target = target or saved.target
    columns = PredictionColumns(target, saved.classes, min_confidence, probabilities, novelty)
    rows = NewRows(saved.model, Path(file), Path(features) if features else None, download=embed)
    total = Drift(saved.model)

    def answer(start: int, chunk: Table) -> tuple[Added, tuple[int, PredictionColumns, Drift]]:
        frame, is_unreadable = rows.frame(start, chunk)
        X, counted = saved.rows(frame, target), columns.blank()
        added = counted.of_model(saved.model, X, is_unreadable)
        readable = take(X, np.flatnonzero(~is_unreadable)) if is_unreadable.any() else X
        return added, (len(chunk), counted, Drift(saved.model, readable))

    n, options = 0, ReadOptions(**reading)
    local = LocalChunks(lambda: track(rows.read(options, target), f"Labeling {file}"))
    with nullcontext(local) if dask is None else on_workers(dask, file) as chunks:
        for length, counted, drift in chunks.write(output, answer):
            n += length
            columns.add(counted)
            total.add(drift)
    return Predicted(n, columns, total, paths(output))
