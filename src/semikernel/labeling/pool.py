"""The rows that a loop labels, of which some or all are in memory."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.auto.out_of_core import is_out_of_core, subsample_of
from semikernel.core.alignment import aligned
from semikernel.core.errors import InputError
from semikernel.core.sources import is_partitioned
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows
from semikernel.encoding import TableEncoder
from semikernel.encoding.frames import is_table, named_columns
from semikernel.io.sources import TableSource
from semikernel.io.tables import Table
from semikernel.io.tables.table import TableFile
from semikernel.labeling import arguments
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.log import LabelLog
from semikernel.labeling.log.row_identity import RowsByContent, content_of_rows
from semikernel.labeling.options import DatasetOptions, TableOptions
from semikernel.labeling.schema import LabeledRows, Schema, prepare


class Pool(ABC):
    """All rows and their labels. Of a large table, the labeled rows and a sample are in memory.

    The `log` names a row by its position among all. Everything else here is for the rows in
    memory, which stand at `subsample.positions`.

    Attributes
    ----------
    X, table, row_numbers
        The rows as a model takes them, as cells, and by the number that a person knows them by.
    schema
        The roles of the columns.
    groups
        For each row, its patient, day or the like; or `None`.
    is_unreadable
        Which rows name an image that cannot be read.
    chunks
        The cells of all rows, a chunk at a time.
    file, inputs, options
        The table, all files that were read, and how they were read.
    """

    log: LabelLog
    subsample: Subsample
    #: The name of the labels, if they have one, and the value among them that means unlabeled.
    name: str | None
    marker: Any = None
    X: Any
    table: Table
    row_numbers: Array
    schema: Schema
    groups: Array | None
    is_unreadable: Array
    chunks: TableSource
    file: Path
    inputs: Sequence[Path] = ()
    options = DatasetOptions()
    #: How many given labels the schema was prepared with. More may show a column to be a leak.
    _n_given: int | None = None

    def __len__(self) -> int:
        return len(self.subsample.positions)

    @abstractmethod
    def rows_for_store(self) -> RowsByContent:
        """All rows, as a store knows them."""

    @abstractmethod
    def _hold(self, subsample: Subsample) -> None:
        """Bring these rows into memory, in place of those that are."""

    @property
    def is_out_of_core(self) -> bool:
        """Whether results for all rows have to be worked out a chunk at a time."""
        return not self.subsample.is_whole

    @property
    def target(self) -> str:
        return self.name or "label"

    @property
    def labels(self) -> Labels:
        """The labels now, but for those of unreadable rows."""
        return self.readable(self.log.labels)

    @property
    def columns(self) -> dict[str, Any]:
        return dict(self.schema.roles)

    @property
    def image_paths(self) -> list[str] | None:
        """Where each row's image lies, if the rows have images."""
        return None

    @property
    def unreadable(self) -> Array:
        """The positions, among all, of the rows that cannot be read."""
        return self.subsample.positions[self.is_unreadable]

    def readable(self, labels: Labels) -> Labels:
        """Those of the `labels` of all rows that a model of the rows in memory learns from."""
        return labels.without(self.unreadable).at(self.subsample.positions)

    def prepared_for(self, labels: Labels, wanted: Sequence[int] = ()) -> Self:
        """This pool, or a copy that holds the rows of these labels and those `wanted`.

        The copy may also have set aside a column that the labels show to be a leak.
        """
        pool, needed = self, np.append(labels.needed, np.array(wanted, int))
        if not self.subsample.holds(needed):
            pool = copy(self)
            pool._hold(self.subsample.with_rows(needed))
        labels = pool.readable(labels)
        if labels.n_given != pool._n_given:
            rows = LabeledRows(pool.X, labels, subsample=pool.subsample)
            if (schema := prepare([rows], TableOptions(columns=pool.columns))) != pool.schema:
                pool = copy(pool)
                pool.schema = schema
            pool._n_given = labels.n_given
        return pool

    def shown_cells(self, encoder: TableEncoder | None) -> pd.DataFrame | None:
        """The columns in use that a person can read, for a report."""
        if encoder is None:
            return None
        cells = named_columns(self.X)
        used = [name for name, kind in encoder.kinds_.items() if kind != "vector"] or [*cells][:1]
        arrays = {name: pd.arrays.ArrowExtensionArray(cells[name]) for name in used}
        return pd.DataFrame(arrays, index=self.row_numbers)


class ArrayPool(Pool):
    """Rows from Python: an array, a matrix or a frame, which may be mapped or Dask's."""

    file = Path("rows")

    def __init__(
        self,
        X: Rows,
        y: Any,
        unlabeled: Any,
        columns: Mapping[str, Any] | None,
        groups: Any,
        seed: int,
    ) -> None:
        self.all_rows, y = aligned(X, y)
        y, self._groups = (_computed(values) for values in (y, aligned(X, groups)[1]))
        self.name = name if isinstance(name := getattr(y, "name", None), str) else None
        self.schema = Schema(dict(columns or {}))
        start, self.marker = None, None if unlabeled == "auto" else unlabeled
        if y is not None:
            start, self.marker = arguments.first_labels(y, unlabeled)
        labeled = np.arange(0) if start is None else start.known
        subsample = subsample_of(self.all_rows, labeled, seed)
        if start and start.n_rows != subsample.n_rows:
            raise InputError(f"X has {subsample.n_rows:,} rows, but y has {start.n_rows:,}.")
        self.log = LabelLog(start or Labels(subsample.n_rows, {}, labeled))
        self._hold(subsample)

    @property
    def is_out_of_core(self) -> bool:
        return is_out_of_core(self.all_rows)

    @cached_property
    def target(self) -> str:
        """Labels without a name must not take the place of a feature."""
        taken = {str(name).casefold() for name in getattr(self.X, "columns", ())}
        names = chain(["label"], (f"label_{n}" for n in count(2)))
        return self.name or next(name for name in names if name not in taken)

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        """A frame's columns, or a matrix's row numbers, beside the labels that came with them."""
        cells = named_columns(self.X) if is_table(self.X) else {"row": pa.array(self.row_numbers)}
        cells = cells | {self.target: cells.get(self.target, pa.array(self.log.start.y))}
        return Table(TableFile("X", "parquet", list(cells)), pa.table(cells), self.row_numbers)

    @cached_property
    def chunks(self) -> TableSource:  # type: ignore[override]
        return TableSource(lambda: [self.table])

    def rows_for_store(self) -> RowsByContent:
        if is_partitioned(self.all_rows):
            raise InputError(
                "A store needs rows that it can read at any time, unlike Dask's. Save `loop.labels."
                "y` yourself, or label the file with suggest and its batches."
            )
        return RowsByContent.in_memory(content_of_rows(self.all_rows), self.log.start.by_row)

    def _hold(self, subsample: Subsample) -> None:
        self.subsample, self.row_numbers = subsample, subsample.positions
        self.X, self.groups = self.all_rows, self._groups
        if self.is_out_of_core:
            self.X = subsample.source.take(subsample.positions)
            self.groups = None if self.groups is None else np.asarray(self.groups)[self.row_numbers]
        self.is_unreadable = np.zeros(len(self), bool)


def _computed(values: Any) -> Any:
    return values.compute() if is_partitioned(values) else values
