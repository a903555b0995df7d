"""A saved model and the rows of a file, made to fit each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.added import added_columns
from semikernel.encoding.columns import NumberColumn
from semikernel.encoding.frames import columns_like, find_column
from semikernel.encoding.vectors import EmbeddedColumn
from semikernel.io.models import load
from semikernel.io.tables import ReadOptions, Table
from semikernel.labeling.embedding import PATH, image_columns, read_rows, unreadable_rows
from semikernel.labeling.outputs import is_image_folder
from semikernel.labeling.pieces import enlarged
from semikernel.labeling.vectors import FEATURES, OwnVectors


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
        if chunk.source.format == "json":  # which may leave out the keys that have no value
            for name in getattr(self.encoder, "kinds_", ()):
                if not columns_like(name, frame.columns) and self.encoder.had_gaps(name):
                    frame[name] = None
        return frame, unreadable_rows(frame, self.file, self.embedders)
