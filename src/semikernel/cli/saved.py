"""A saved model, made ready for the rows of a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.types import Array
from semikernel.encoding.added import added_columns
from semikernel.encoding.columns import NumberColumn
from semikernel.encoding.frames import find_column
from semikernel.io.models import load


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
        numbers = np.column_stack(
            [NumberColumn(name).parse(pa.array(frame[name])) for name in used]
        )
        if (gaps := np.isnan(numbers).any(axis=0)).any():
            raise ValueError(
                f"Column {used[gaps.argmax()]!r} has empty cells, and this model was fitted on "
                "plain numbers. Fill them in."
            )
        return pd.DataFrame(numbers, columns=names) if is_named else numbers


def load_for_tables(path: Path) -> SavedModel:
    model = load(path)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which does not predict rows.")
    if hasattr(model, "n_clusters_") or not hasattr(model, "classes_"):
        return SavedModel(model, "cluster", np.array([]))
    name = getattr(getattr(model, "label_encoder_", None), "name_", None)
    return SavedModel(model, name or "label", model.classes_)
