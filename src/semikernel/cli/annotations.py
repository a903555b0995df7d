"""Columns that only labeled rows have, such as a labeler's comments. They give the answer away."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.types import Array
from semikernel.encoding.frames import listing


def without_annotations(
    kinds: Mapping[str, Any], X: pd.DataFrame, is_labeled: Array
) -> dict[str, Any]:
    """The column types `kinds`, with the annotations that they do not name set to "ignore"."""
    unlabeled = np.flatnonzero(~is_labeled)

    def is_annotation(cells: pa.Array) -> bool:
        if not len(unlabeled) <= cells.null_count < len(cells):
            return False
        # Where few rows are unlabeled, any column with gaps may happen to miss them.
        chance = (cells.null_count / len(cells)) ** len(unlabeled)
        is_telling = chance < 0.001 or len(unlabeled) >= len(cells) / 2
        return is_telling and cells.take(unlabeled).null_count == len(unlabeled)

    names = [name for name in X if name not in kinds and is_annotation(pa.array(X[name]))]
    if names:
        warnings.warn(f"Only labeled rows have {listing(names)}: set aside.", stacklevel=2)
    return dict.fromkeys(names, "ignore") | dict(kinds)
