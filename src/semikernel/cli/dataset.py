"""A table file as the rows, labels and column types that a model takes."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from semikernel.cli.annotations import without_annotations
from semikernel.cli.embedding import (
    image_columns,
    read_rows,
    unreadable_rows,
    with_embedders,
)
from semikernel.cli.options import Columns, Embedding, Labels, Reading
from semikernel.cli.sample import Sample
from semikernel.cli.summary import Summary
from semikernel.cli.vectors import OwnVectors
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.types import Array
from semikernel.io.tables import ReadOptions, Table, read_chunks, read_table
from semikernel.io.tables.batches import Batch


class Dataset:
    """Reads `file` and the labels for it.

    Parameters
    ----------
    target
        The column of labels, or `None` for none.
    may_lack_target
        Whether a file without that column is simply unlabeled.
    max_bytes
        Keep only a random sample of a table that is larger; `chunks` then reads the file again.

    Attributes
    ----------
    table, X, columns
        The rows in memory: their cells, their frame of features, and the types that the user gave.
    target, y, row_numbers
        The target's name in the file. The label (or `None`) and number of every row of the file.
    own_labels
        The labels that stand in the file as plain text, and so can be written back unescaped.
    is_unreadable
        Which rows name an image that cannot be read. They count as unlabeled.
    audited, offered
        The positions of the rows in an audit batch, and of those not to suggest: in any batch, or
        unreadable.
    """

    def __init__(
        self,
        file: Path,
        target: str | None,
        reading: Reading,
        columns: Columns,
        labels: Labels,
        embedding: Embedding | None = None,
        *,
        may_lack_target: bool = False,
        max_bytes: float = np.inf,
    ) -> None:
        self.file = file
        self.options = reading.options
        if file.is_dir():
            if not (embedding and embedding.embed):
                images = ", or pass --embed for its images" if embedding else ""
                raise InputError(f"{file} is a folder. Give a table file{images}.")
            target = target or "label"
        vectors = OwnVectors(embedding.features) if embedding and embedding.features else None
        if vectors or (embedding and embedding.embed):
            max_bytes = np.inf  # their vectors are held in memory anyway
        if labels.files and target is None:
            raise InputError("--labels needs --target, the name of the column of labels.")
        self.target = target or "label"
        style = ReadOptions(decimal=self.options.decimal)  # a batch has the table's numbers
        self.batches = [Batch(read_table(path, style), self.target) for path in labels.files]
        cells = self._scan(target, may_lack_target or bool(self.batches), max_bytes)
        self.reader = labels.reader(self.target)
        self.y = self._labels(cells)
        self.X = self.table.features(target and self.target)
        self.columns = dict.fromkeys(self._counters, "ignore") | columns.kinds(list(self.X))
        if self.is_whole:
            self.columns = without_annotations(self.columns, self.X, self.is_labeled)
        if vectors:
            vectors.require_rows(len(self.X))
            self.X = vectors.attach(self.X)
        self.is_unreadable = np.zeros(len(self.y), bool)
        if embedding:
            self._embed(embedding)

    @property
    def is_whole(self) -> bool:
        return len(self.table) == len(self.y)

    @property
    def is_labeled(self) -> Array:
        return self.y.notna().to_numpy()

    @property
    def label_counts(self) -> dict[Any, int]:
        return dict(sorted(Counter(self.y[self.is_labeled]).items()))

    @property
    def audited(self) -> Array:
        return _positions([batch for batch in self.batches if batch.is_audit])

    @property
    def offered(self) -> Array:
        return np.union1d(_positions(self.batches), np.flatnonzero(self.is_unreadable))

    def chunks(self) -> Iterator[tuple[slice, Table]]:
        """All rows of the file, in pieces, each with its positions."""
        start = 0
        for chunk in [self.table] if self.is_whole else read_chunks(self.file, self.options):
            span = slice(start, start := start + len(chunk))
            if not np.array_equal(chunk.row_numbers, self.row_numbers[span]):
                break
            yield span, chunk
        else:
            if start == len(self.y):
                return
        raise InputError(f"{self.file} changed while it was being read. Run the command again.")

    def require_two_classes(self) -> None:
        if len(self.label_counts) < 2:
            found = [f"only the label {name!r}" for name in self.label_counts] or ["no labels"]
            raise InputError(
                f"Column {self.target!r} has {found[0]}. Label at least one row in each of two "
                "classes; semikernel suggest tells which."
            )

    def describe(self, summary: Summary) -> None:
        summary.add_rows(len(self.y), int(self.is_labeled.sum()))
        summary.add_counts("Labels", "labels", self.label_counts)

    def _embed(self, options: Embedding) -> None:
        self.columns = with_embedders(self.columns, self.X, self.file, options)
        if images := image_columns(self.columns):
            fitted = {name: clone(kind).fit(self.X[name]) for name, kind in images.items()}
            self.is_unreadable = unreadable_rows(self.X, self.file, fitted)
            self.y[self.is_unreadable] = None

    def _scan(self, target: str | None, is_optional: bool, max_bytes: float) -> pa.ChunkedArray:
        """Read the file once, and return the cells of the target."""
        sample = Sample(max_bytes)
        cells: list[pa.Array] = []
        numbers, n = [], 0
        for chunk in track(read_rows(self.file, self.options, self.target), f"Reading {self.file}"):
            if target is not None and (not is_optional or chunk.has(target)):
                self.target = chunk.find(target)
                cells += chunk.cells[self.target].chunks
            for batch in self.batches:
                batch.locate(chunk, n)
            numbers.append(chunk.row_numbers)
            sample.add(chunk)
            n += len(chunk)
        self.table, self.row_numbers = Table.join(sample.chunks), np.concatenate(numbers)
        self._counters = sample.counters
        return pa.chunked_array(cells or [pa.nulls(n)])

    def _labels(self, cells: pa.ChunkedArray) -> pd.Series:
        own, *others = self.reader.read_all(
            [cells, *(b.table.cells[b.target] for b in self.batches)]
        )
        self.own_labels = set(own) - {None} if self.table.source.format == "text" else set()
        for batch, labels in zip(self.batches, others, strict=True):
            batch.merge(labels, own)
        y = pd.Series(own, name=self.target, dtype=object)
        if len(self.reader.classes) > 2 and y.notna().all() and (y.isin([-1, "-1"])).mean() > 0.5:
            warnings.warn(
                "-1 is taken as a class. If it means unlabeled, pass --unlabeled=-1.", stacklevel=2
            )
        return y


def _positions(batches: list[Batch]) -> Array:
    positions = np.array([position for batch in batches for position in batch.positions], int)
    return np.unique(positions[positions >= 0])
