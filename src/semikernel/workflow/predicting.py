"""Labeling the rows of a file with a saved model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from semikernel.core.progress import track
from semikernel.core.rows import take
from semikernel.evaluation.drift import Drift
from semikernel.io.tables import ReadOptions, table_writer
from semikernel.workflow.devices import move_to, note_unused
from semikernel.workflow.outputs import File, check_outputs, paths, table_output
from semikernel.workflow.predictions import PredictionColumns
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
    check_columns: bool = True,
    overwrite: bool = False,
    **reading: Any,
) -> Predicted:
    """Label new rows with a saved model, in chunks, as `semikernel predict` does."""
    output = table_output(output, file, "labeled", overwrite)
    check_outputs([output], [model, file, features], overwrite)
    saved = load_for_tables(Path(model))
    if not move_to(saved.model, device):
        note_unused(device)
    if encoder := getattr(saved.model, "encoder_", None):
        encoder.set_params(check_columns=check_columns)
    target = target or saved.target
    columns = PredictionColumns(target, saved.classes, min_confidence, probabilities, novelty)
    rows = NewRows(saved.model, Path(file), Path(features) if features else None, download=embed)
    n, drift = 0, Drift(saved.model)
    with table_writer(output) as write:
        chunks = rows.read(ReadOptions(**reading), target)
        for chunk, frame, is_unreadable in track(chunks, f"Labeling {file}"):
            X = saved.rows(frame, target)
            write(chunk, columns.of_model(saved.model, X, is_unreadable))
            drift.update(take(X, np.flatnonzero(~is_unreadable)) if is_unreadable.any() else X)
            n += len(chunk)
    return Predicted(n, columns, drift, paths(output))
