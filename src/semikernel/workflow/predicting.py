"""Labeling the rows of a file with a saved model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.progress import track
from semikernel.core.rows import take
from semikernel.core.types import Array
from semikernel.encoding.columns import EmbeddedColumn, NumberColumn
from semikernel.encoding.drift import Drift
from semikernel.encoding.frames import columns_like, find_column
from semikernel.encoding.kinds import added_columns
from semikernel.io.models import load
from semikernel.io.sources import TableSource, enlarged, on_workers
from semikernel.io.tables import ReadOptions, Table
from semikernel.io.tables.output import Added
from semikernel.labeling.devices import move_to, note_unused
from semikernel.labeling.options import PredictionOptions
from semikernel.labeling.outputs import check_outputs, folder_output, is_image_folder, table_output
from semikernel.labeling.predictions import PredictionColumns
from semikernel.labeling.pretrained import (
    FEATURES,
    PATH,
    OwnVectors,
    image_columns,
    read_rows,
    unreadable_rows,
)
from semikernel.targets import ClassTarget


@dataclass(frozen=True)
class Predicted:
    """`predictions` counts the rows of each predicted class; `drift` says how they differ."""

    n_rows: int
    predictions: PredictionColumns
    drift: Drift
    written: list[Path]


@with_option_keywords
def predict(
    model: File,
    file: File,
    output: File | None = None,
    *,
    target: str | None = None,
    features: File | None = None,
    embed: bool = False,
    device: str | None = None,
    dask: str | None = None,
    check_columns: bool = True,
    overwrite: bool = False,
    added: PredictionOptions,
    reading: ReadOptions,
) -> Predicted:
    """Label new rows with a saved model, in chunks, as `semikernel predict` does.

    With `dask`, the address of a scheduler, its workers read `file` and write the folder `output`,
    both of Parquet files. The other options are those of `PredictionOptions` and `ReadOptions`.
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
    columns = PredictionColumns(target, ClassTarget(saved.classes), added)
    rows = NewRows(saved.model, Path(file), Path(features) if features else None, download=embed)
    total = Drift(saved.model)

    def answer(start: int, chunk: Table) -> tuple[Added, tuple[int, PredictionColumns, Drift]]:
        frame, is_unreadable = rows.frame(start, chunk)
        X, counted = saved.rows(frame, target), columns.blank()
        new_columns = counted.of_model(saved.model, X, is_unreadable)
        readable = take(X, np.flatnonzero(~is_unreadable)) if is_unreadable.any() else X
        return new_columns, (len(chunk), counted, Drift(saved.model, readable))

    local = TableSource(lambda: track(rows.read(reading, target), f"Labeling {file}"))
    n = 0
    with on_workers(dask, file) as workers:
        for length, counted, drift in (workers or local).write(output, answer):
            n += length
            columns.add(counted)
            total.add(drift)
    return Predicted(n, columns, total, paths(output))


@dataclass(frozen=True)
class SavedModel:
    model: Any
    target: str
    classes: Array

    def rows(self, frame: pd.DataFrame, target: str) -> Any:
        """What the model takes. One that was fitted on plain numbers needs just those columns."""
        if getattr(self.model, "encoder_", None) is not None:
            return frame
        names = getattr(self.model, "feature_names_in_", None)
        if is_named := names is not None:
            used = [find_column(name, frame.columns) for name in names]
        else:
            others = {target, *added_columns(frame.columns)}
            used = [name for name in frame if name not in others]
        if len(used) != (width := getattr(self.model, "n_features_in_", len(used))):
            raise InputError(
                f"The model was fitted on {width:,} columns of numbers, but the table has "
                f"{len(used):,}. Give just those columns, in their order."
            )
        numbers = np.column_stack(
            [NumberColumn(name).parse(pa.array(frame[name])) for name in used]
        )
        if (gaps := ~np.isfinite(numbers).all(axis=0)).any():
            raise InputError(
                f"Column {used[gaps.argmax()]!r} has empty cells, and this model was fitted on "
                "plain numbers. Fill them in."
            )
        return pd.DataFrame(numbers, columns=names) if is_named else numbers


def load_for_tables(path: Path) -> SavedModel:
    model = load(path)
    if not hasattr(model, "predict"):
        raise InputError(f"{path} holds a {type(model).__name__}, which does not predict rows.")
    if hasattr(model, "n_clusters_") or not hasattr(model, "classes_"):
        return SavedModel(model, "cluster", np.array([]))
    name = getattr(getattr(model, "label_encoder_", None), "name_", None)
    return SavedModel(model, name or "label", model.classes_)


class NewRows:
    """The rows of `file`, with all that a saved model needs besides their cells."""

    def __init__(self, model: Any, file: Path, features: Path | None, download: bool) -> None:
        self.encoder: Any = getattr(model, "encoder_", None)
        columns = getattr(self.encoder, "encoders_", [])
        if any(column.name == FEATURES for column in columns) != bool(features):
            advice = "without `features=`. Omit it" if features else "with `features=`. Pass that"
            raise InputError(f"This model was fitted {advice} here too.")
        self.file = file
        self.vectors = OwnVectors(features) if features else None
        self.embedders = {c.name: c.embedder_ for c in columns if isinstance(c, EmbeddedColumn)}
        if is_image_folder(file) and not image_columns(self.embedders):
            raise InputError(f"{file} is a folder, but this model reads no images. Give a table.")
        for embedder in self.embedders.values() if download else ():
            embedder.download()

    def read(self, options: ReadOptions, target: str) -> Iterator[Table]:
        n, images = 0, next(iter(image_columns(self.embedders)), PATH)
        chunks = read_rows(self.file, options, target, True, images)
        for chunk in enlarged(chunks) if self.file.is_file() else chunks:
            yield chunk
            n += len(chunk)
        if self.vectors:
            self.vectors.require_rows(n)

    def frame(self, start: int, chunk: Table) -> tuple[pd.DataFrame, Array]:
        """The frame of a chunk, and which of its rows name an image that cannot be read."""
        frame = self.vectors.attach(chunk.features(), start) if self.vectors else chunk.features()
        if chunk.source.omits_gaps:
            for name in getattr(self.encoder, "kinds_", ()):
                if not columns_like(name, frame.columns) and self.encoder.had_gaps(name):
                    frame[name] = None
        return frame, unreadable_rows(frame, self.file, self.embedders)
