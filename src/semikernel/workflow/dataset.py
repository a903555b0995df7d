"""A table file as the rows, labels and column types that a model takes."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.types import Array
from semikernel.encoding.leaks import without_leaks
from semikernel.io.tables import LabelReader, ReadOptions, Table, read_chunks
from semikernel.io.tables.batches import content
from semikernel.workflow.columns import column_kinds
from semikernel.workflow.embedding import (
    PATH,
    Pretrained,
    image_columns,
    image_paths,
    read_rows,
    unreadable_rows,
    with_embedders,
)
from semikernel.workflow.identity import Content
from semikernel.workflow.label_files import LabelFiles
from semikernel.workflow.outputs import File, is_image_folder, several
from semikernel.workflow.sample import Sample
from semikernel.workflow.vectors import OwnVectors


class Dataset:
    """Reads a table, or a folder of images, and the labels for it.

    Parameters
    ----------
    target
        The column of labels, or `None` for none.
    labels
        Files with more labels: filled-in batches, folders of them, and label stores.
    unlabeled, exact_labels
        Texts that mean unlabeled; whether "A" and "a" are different classes.
    same_order
        Believe the row numbers of a batch that has too few columns to check them.
    columns, ignore, use
        Types by column name; columns to leave out; the only columns to use.
    group
        A column, such as a patient or a day, whose rows are held out together in tests.
    embed, text_model, image_model
        Whether to read texts and images with pretrained models, and with which.
    text_prompt, tune, device
        The `prompt`, `tune` and `device` of those embedders.
    features
        A .npy matrix with a vector for each row.
    may_lack_target
        Whether a file without that column is simply unlabeled.
    max_bytes
        Keep only a random sample of a table that is larger; `chunks` then reads the file again.
    reading
        The fields of `ReadOptions`, such as `separator`, `decimal` and `sheet`.

    Attributes
    ----------
    table, X, columns
        The rows in memory: their cells, their frame of features, and the types that were settled.
    target, labels, row_numbers
        The target's name in the file. The `Labels` and number of every row of the file.
    groups
        The cells of the column `group`, or `None`.
    is_unreadable
        Which rows name an image that cannot be read. They count as unlabeled.
    inputs
        The files that were read.
    """

    def __init__(
        self,
        file: File,
        target: str | None = None,
        *,
        labels: File | Collection[File] = (),
        unlabeled: Any = (),
        exact_labels: bool = False,
        same_order: bool = False,
        columns: Mapping[str, Any] | None = None,
        ignore: Collection[str] = (),
        use: Collection[str] = (),
        group: str | None = None,
        embed: bool = False,
        features: File | None = None,
        may_lack_target: bool = False,
        max_bytes: float = np.inf,
        **reading: Any,
    ) -> None:
        pretrained = Pretrained.taken_from(reading, embed)
        self.file, self.options = Path(file), ReadOptions(target=target, **reading)
        if is_image_folder(self.file):
            target = target or "label"
        if labels and target is None:
            raise InputError("`labels=` needs `target=`, the name of the column of labels.")
        self.target = target or "label"
        vectors = OwnVectors(Path(features)) if features else None
        more = LabelFiles(labels, self.file, self.target, same_order)
        self.inputs = [self.file, *more.paths, *map(Path, several(features))]
        sample = Sample(np.inf if vectors or embed else max_bytes)  # vectors are in memory anyway
        self._group, self._groups = group, list[Array]()
        cells = self._scan(target, may_lack_target or bool(labels), more, sample, embed)

        self.reader = LabelReader(self.target, [*map(str, several(unlabeled))], exact_labels)
        self.labels = more.merge(cells, self.reader, self._contents)

        self.X = self.table.features(target and self.target)
        kinds = column_kinds(list(self.X), columns, ignore, use, target and self.target)
        kinds = dict.fromkeys(sample.counters, "ignore") | kinds
        y, origins = self.labels.y[sample.positions], self.labels.origins[sample.positions]
        kinds = without_leaks(self.X, pd.factorize(y)[0], kinds, origins)
        if vectors:
            vectors.require_rows(len(self.X))
            self.X = vectors.attach(self.X)
        self.columns = with_embedders(kinds, self.X, self.file, pretrained)
        self.is_unreadable = np.zeros(len(self), bool)
        if images := image_columns(self.columns):
            fitted = {name: clone(kind).fit(self.X[name]) for name, kind in images.items()}
            self.is_unreadable = unreadable_rows(self.X, self.file, fitted)
            self.labels = self.labels.without(self.is_unreadable)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def y(self) -> pd.Series:
        return pd.Series(self.labels.y, name=self.target, dtype=object)

    @property
    def groups(self) -> Array | None:
        return np.concatenate(self._groups) if self._groups else None

    @property
    def is_whole(self) -> bool:
        return len(self.table) == len(self)

    @property
    def image_paths(self) -> list[str] | None:
        """Where each row's image lies, if the rows have images."""
        return image_paths(self.X, self.columns)

    def chunks(self) -> Iterator[tuple[slice, Table]]:
        """All rows of the file, in pieces, each with its positions."""
        if not self.is_whole and not self.file.is_file() and not self.file.is_dir():
            raise InputError("A table this large is read more than once. Give a file, not a pipe.")
        start = 0
        for chunk in [self.table] if self.is_whole else read_chunks(self.file, self.options):
            span = slice(start, start := start + len(chunk))
            if not np.array_equal(chunk.row_numbers, self.row_numbers[span]):
                break
            yield span, chunk
        else:
            if start == len(self):
                return
        raise InputError(f"{self.file} changed while it was being read. Run the command again.")

    def require_unlabeled(self) -> None:
        """Where rows are to get labels and all have one, stop if some label may mean "none"."""
        if self.labels.is_labeled.all():
            self.reader.refuse_placeholder()

    def content(self, chunk: Table) -> Content:
        """What a store knows the rows of `chunk` by. An image's path starts at its folder."""
        cells = content(chunk, self.target)
        if chunk.source.format == "folder":
            inside = [Path(path).relative_to(self.file) for path in cells[PATH].to_pylist()]
            cells = {PATH: pa.array([path.as_posix() for path in inside])}
        return cells, chunk.row_numbers

    def _contents(self) -> Iterator[Content]:
        return (self.content(chunk) for _, chunk in self.chunks())

    def _scan(
        self, target: str | None, is_optional: bool, more: LabelFiles, sample: Sample, embed: bool
    ) -> pa.ChunkedArray:
        """Read the file once, and return the cells of the target."""
        cells: list[pa.Array] = []
        numbers = []
        chunks = read_rows(self.file, self.options, self.target, embed)
        for chunk in track(chunks, f"Reading {self.file}"):
            if target is not None and (not is_optional or chunk.has(target)):
                self.target = chunk.find(target)
                cells += chunk.cells[self.target].chunks
            more.search(chunk, self.target)
            if self._group is not None:
                self._groups.append(chunk.cells[chunk.find(self._group)].to_numpy())
            numbers.append(chunk.row_numbers)
            sample.add(chunk)
        self.table, self.row_numbers = Table.join(sample.chunks), np.concatenate(numbers)
        return pa.chunked_array(cells or [pa.nulls(len(self))])
