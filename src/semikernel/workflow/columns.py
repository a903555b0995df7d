"""Which columns of a table a model may use, and as what."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, find_column, listing
from semikernel.workflow.outputs import several


def column_kinds(
    names: Collection[str],
    columns: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
    use: Collection[str] = (),
    target: str | None = None,
) -> dict[str, Any]:
    """The `columns` parameter of an estimator, for a frame with these `names` besides `target`."""

    def find(name: str, setting: str) -> str:
        if target and not columns_like(name, names) and columns_like(name, [target]):
            raise InputError(
                f"{target!r} holds the labels, so it is never a feature. Drop it from `{setting}=`."
            )
        return find_column(name, names)

    def listed(values: Collection[str], setting: str) -> list[str]:
        parts = (p for v in several(values) for p in ([v] if v in names else v.split(",")))
        return [find(part, setting) for part in parts]

    typed = {find(name, "columns"): kind for name, kind in (columns or {}).items()}
    used = set(listed(use, "use") or names)
    unused = dict.fromkeys((name for name in names if name not in used), "ignore")
    return unused | typed | dict.fromkeys(listed(ignore, "ignore"), "ignore")


def without_annotations(
    kinds: Mapping[str, Any], X: pd.DataFrame, is_labeled: Array
) -> dict[str, Any]:
    """The column types `kinds`, with the annotations that they do not name set to "ignore".

    An annotation, such as a labeler's comment, is filled in only on labeled rows and so gives
    the answer away.
    """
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
