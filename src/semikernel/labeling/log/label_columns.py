"""The labels in an export: how they are written into its table, and read from it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import is_text, to_text
from semikernel.core.labels import Origin
from semikernel.core.sources import spread
from semikernel.core.types import Array
from semikernel.io.tables import Table
from semikernel.io.tables.output import NewCells
from semikernel.labeling.batches import texts_of
from semikernel.labeling.entries import HANDING_OUT, Entry, Source, is_same
from semikernel.labeling.labels import Labels


@dataclass(frozen=True)
class LabelColumns:
    """Puts the current labels into the target column of each chunk, and says where they are from.

    The arrays are for the rows at `positions`. `kind` is the type that the column is to have.
    """

    target: str
    kind: pa.DataType
    positions: Array
    y: Array
    is_changed: Array
    origins: Array
    annotators: Array
    replaces_cells: bool

    @classmethod
    def of(
        cls, table: Table, target: str, positions: Array, own: Array, labels: Labels
    ) -> Self | None:
        """For the rows of `table`, which had the labels `own`. None if there is nothing to add."""
        is_changed = np.zeros(len(own), bool)
        rows = np.flatnonzero(pd.notna(own) | labels.is_labeled)
        is_changed[rows] = [
            not is_same(a, b) for a, b in zip(own[rows], labels.y[rows], strict=True)
        ]
        has_origins = labels.n_given < len(labels.by_row)
        if not (is_changed.any() or has_origins or labels.annotators or _is_export(table, target)):
            return None
        annotators = np.full(len(own), None, object)
        annotators[[*labels.annotators]] = [*labels.annotators.values()]
        kind, replaces_cells = pa.array(labels.classes).type, False
        if target in table.cells.column_names:
            cells = table.cells[target]
            kind = _kind(cells, labels.classes)
            replaces_cells = any(_filled(cells.filter(is_changed)).to_pylist())
        arrays = labels.y, is_changed, labels.origins, annotators
        return cls(target, kind, positions, *arrays, replaces_cells)

    def added_to(self, start: int, chunk: Table, predictions: dict[str, Any]) -> dict[str, Any]:
        """The new target column, the `predictions`, and the columns that go with the labels."""
        y, origins, annotators = (
            spread(values, self.positions, start, len(chunk), None)
            for values in (self.y, self.origins, self.annotators)
        )
        is_changed = spread(self.is_changed, self.positions, start, len(chunk), False)
        labels = self._cells(y)
        has_column = self.target in chunk.cells.column_names
        columns = {self.target: NewCells(labels, is_changed, y) if has_column else labels}
        is_predicted = pc.is_valid(predictions[f"{self.target}_predicted"]).to_numpy(False)
        sources = np.where(pd.notna(y), origins, np.where(is_predicted, "model", None))  # type: ignore[call-overload]
        beside = {
            "source": pa.array(sources, pa.string()),
            "annotator": pa.array(annotators, pa.string()),
        }
        if self.replaces_cells:
            beside["original"] = pc.if_else(is_changed, _filled(chunk.cells[self.target]), None)
        return columns | predictions | {f"{self.target}_{n}": v for n, v in beside.items()}

    def _cells(self, y: Array) -> pa.Array:
        """The labels in the column's type. In a column of lists, each is a list of one."""
        kind = self.kind.value_type if _is_list(self.kind) else self.kind
        if kind in (pa.string(), pa.large_string()):
            y = np.array([label if label is None else str(label) for label in y], object)
        if _is_list(self.kind):
            return pa.array([[] if label is None else [label] for label in y], self.kind)
        return pa.array(y).cast(kind)


def exported_labels(table: Table, target: str, y: Array) -> Labels:
    """The labels `y` of a table, with their origins and annotators if it is an export."""
    if not _is_export(table, target):
        return Labels.given(y)
    sources = np.array(texts_of(table, f"{target}_source"), object)
    rows = np.flatnonzero(pd.Series(sources).isin([*Origin]))
    cells, repeated, names = (
        texts_of(table.take(rows), f"{target}{ending}")
        for ending in ("", "_predicted", "_annotator")
    )
    y, origins, annotators = y.copy(), {}, {}
    for row, cell, label, name in zip(rows.tolist(), cells, repeated, names, strict=True):
        if y[row] is None and cell and cell == label:
            y[row] = cell  # a class such as "?", which would be a gap in any other table
        if y[row] is not None:
            if sources[row] != Origin.GIVEN:
                origins[row] = sources[row]
            if name and (cell == label or is_same(y[row], label)):  # not typed over since
                annotators[row] = name
    return replace(Labels.given(y), origin_by_row=origins, annotators=annotators, is_export=True)


def before_export(labels: Labels, sources: Sequence[Source]) -> Labels:
    """The table's `labels`, without the changes that an export has copied from the `sources`.

    Such a copy is no second opinion: its source may have corrected, renamed or undone it since.
    The row starts from the label that its first source saw.
    """
    if not labels.is_export:
        return labels
    copied, seen = set[int](), dict[int, Any]()
    for entry in (entry for source in reversed(sources) for entry in source.entries):
        if (row := entry.row) is not None and entry.action not in HANDING_OUT:
            seen[row] = entry.file_label
            if _has_written(entry, labels.by_row.get(row), labels.annotators.get(row)):
                copied.add(row)
    earlier = {**labels.by_row, **{row: seen[row] for row in copied}}
    y = {row: label for row, label in earlier.items() if label is not None}
    return Labels(
        labels.n_rows,
        y,
        np.array(sorted(y), int),
        {row: origin for row, origin in labels.origin_by_row.items() if row in y},
        annotators={row: name for row, name in labels.annotators.items() if row in y},
    )


def _has_written(entry: Entry, label: Any, annotator: str | None) -> bool:
    """Whether an entry explains a cell of an export. One that was typed over has no annotator."""
    if label is None:
        return entry.action in ("retire", "reject") or (
            entry.action == "label" and entry.label is None
        )
    is_own = entry.action == "label" and entry.annotator == annotator
    is_renamed = entry.action in ("rename", "merge")
    return annotator is not None and (is_own or is_renamed) and is_same(entry.label, label)


def _is_export(table: Table, target: str) -> bool:
    return all(table.has(f"{target}_{ending}") for ending in ("predicted", "source"))


def _filled(cells: Any) -> Any:
    """As text, with null for the empty ones."""
    text = to_text(cells).cast(pa.string())
    is_empty = pc.is_nan(cells) if pa.types.is_floating(cells.type) else pc.equal(text, "")
    if _is_list(cells.type):
        is_empty = pc.equal(pc.list_value_length(cells), 0)
    return pc.if_else(is_empty, None, text)


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _kind(cells: Any, classes: list[Any]) -> pa.DataType:
    """The column's type if it holds all of the classes, or else theirs or text."""
    new = pa.array(classes)
    if pa.types.is_null(cells.type):
        return new.type
    if _is_list(cells.type):
        items = pc.list_flatten(cells)
        return cells.type if _kind(items, classes) == items.type else pa.string()
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    if is_number and pa.types.is_integer(new.type):
        is_held = new.cast(cells.type, safe=False).to_pylist() == classes
        return cells.type if is_held else pa.string()
    return cells.type if is_text(cells) or cells.type == new.type else pa.string()
