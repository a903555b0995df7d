"""Preparing a table: which of its columns a model may use, and as what."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from semikernel.auto.out_of_core import without_counters
from semikernel.core.errors import InputError
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array
from semikernel.embedding import ImageEmbedder
from semikernel.encoding.frames import columns_like, find_column
from semikernel.encoding.kinds import ColumnRole
from semikernel.encoding.leakage import without_leaks
from semikernel.labeling.labels import Labels
from semikernel.labeling.options import TableOptions
from semikernel.labeling.pretrained import image_columns, unreadable_rows, with_embedders


class LabeledRows(NamedTuple):
    """Rows in memory with their labels, the file that they came from, and where they stand."""

    X: Any
    labels: Labels
    file: Path | None = None
    subsample: Subsample | None = None


@dataclass(frozen=True)
class Schema:
    """The role of each column that needs one. An encoder infers the types of the others."""

    #: As the parameter `columns` of an estimator takes them.
    roles: Mapping[str, ColumnRole | str] = field(default_factory=dict)

    @property
    def images(self) -> dict[str, ImageEmbedder]:
        return image_columns(self.roles)

    def image_paths(self, X: pd.DataFrame) -> list[str] | None:
        """Where each row's image lies, by the first column of images."""
        for name, embedder in self.images.items():
            return [str(Path(embedder.root, cell.strip())) for cell in X[name].fillna("")]
        return None

    def unreadable_rows(self, X: pd.DataFrame, file: Path) -> Array:
        """Which rows of the frame from `file` name an image that cannot be read."""
        fitted = {name: clone(kind).fit(X[name]) for name, kind in self.images.items() if name in X}
        return unreadable_rows(X, file, fitted) if fitted else np.zeros(len(X), bool)


def prepare(
    tables: Sequence[LabeledRows], options: TableOptions, target: str | None = None
) -> Schema:
    """One schema for these tables: what the user says of a column, and else what its cells show.

    Columns that count the rows or give the label away are set aside. In a file, columns are named
    loosely, and texts and images get their pretrained models. `target` is not among the columns.
    """
    files = [(table.X, table.file) for table in tables if table.file]
    roles = dict(options.columns or {})
    if files:
        roles = _named_roles(
            [*dict.fromkeys(name for X, _ in files for name in X)], options, target
        )
    for X, labels, _, subsample in tables:
        if subsample:
            roles = without_counters(X, subsample, roles)
        roles = without_leaks(X, pd.factorize(labels.y)[0], roles, labels.origins)
    return Schema(with_embedders(roles, files, options) if files else roles)


def _named_roles(
    names: Collection[str], options: TableOptions, target: str | None
) -> dict[str, Any]:
    """What `columns`, `ignore` and `use` say, by the columns' own `names`."""

    def find(name: str, option: str) -> str:
        if target and not columns_like(name, names) and columns_like(name, [target]):
            raise InputError(
                f"{target!r} holds the labels, so it is never a feature. Drop it from `{option}=`."
            )
        return find_column(name, names)

    def fields(record: str) -> list[str]:
        return [] if record in names else [n for n in names if n.startswith(f"{record}.")]

    def listed(values: Collection[str], option: str) -> list[str]:
        parts = (p for v in values for p in ([v] if v in names else v.split(",")))
        return [name for part in parts for name in fields(part) or [find(part, option)]]

    typed = {find(name, "columns"): kind for name, kind in (options.columns or {}).items()}
    used = set(listed(options.use, "use") or names)
    unused = dict.fromkeys((name for name in names if name not in used), "ignore")
    return unused | typed | dict.fromkeys(listed(options.ignore, "ignore"), "ignore")
