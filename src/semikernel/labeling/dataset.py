"""A table file as the rows, labels and column types that a model takes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from semikernel.auto.out_of_core import without_counters
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.subsample import Subsample, within
from semikernel.core.types import Array, File
from semikernel.encoding.leaks import without_leaks
from semikernel.io.tables import LabelReader, ReadOptions, Table
from semikernel.labeling.batches import content
from semikernel.labeling.columns import column_kinds
from semikernel.labeling.embedding import (
    PATH,
    Pretrained,
    image_columns,
    image_paths,
    read_rows,
    unreadable_rows,
    with_embedders,
)
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.entries import Source
from semikernel.labeling.log.exports import exported_labels
from semikernel.labeling.log.files import LabelFiles
from semikernel.labeling.log.log import LabelLog
from semikernel.labeling.log.rows import OneChunk, RowsByContent
from semikernel.labeling.matching.matcher import Content
from semikernel.labeling.outputs import is_image_folder, several
from semikernel.labeling.pieces import (
    Chunks,
    Frames,
    LocalChunks,
    enlarged,
    read_again,
    stamp_of,
    width_of,
)
from semikernel.labeling.sample import Sample, Sieve
from semikernel.labeling.vectors import OwnVectors
from semikernel.labeling.workers import WorkerChunks


class Dataset:
    """Reads a table, or a folder of images, and the labels for it.

    Parameters
    ----------
    target
        The column of labels, or `None` for none.
    labels
        Files with more labels: filled-in batches, folders of them, and label stores.
    corrections
        More such files, whose labels replace all others.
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
    awaits_store
        As for `LabelLog`.
    sample_seed
        With a seed, a large table is not held whole, but only its labeled rows and a sample.
    workers
        The same file on a Dask cluster, which then goes through its rows.
    reading
        The fields of `ReadOptions`, such as `separator`, `decimal` and `sheet`.

    Attributes
    ----------
    table, X, columns
        The rows in memory: their cells, their frame of features, and the types that were settled.
    target, labels, row_numbers
        The target's name in the file. The `Labels` and number of each row in memory.
    log, own_labels
        The `LabelLog` of the table and its files; the labels in the table's own cells.
    subsample, chunks
        Where those rows stand among all; and all rows, a chunk at a time.
    groups
        The cells of the column `group`, or `None`.
    is_unreadable
        Which rows name an image that cannot be read. `labels` leaves theirs out; `log` has them.
    inputs
        The files that were read.
    """

    labels: Labels

    def __init__(
        self,
        file: File,
        target: str | None = None,
        *,
        labels: File | Collection[File] = (),
        corrections: File | Collection[File] = (),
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
        awaits_store: bool = False,
        sample_seed: int | None = None,
        workers: WorkerChunks | None = None,
        **reading: Any,
    ) -> None:
        pretrained = Pretrained.taken_from(reading, embed)
        self.file, self.options = Path(file), ReadOptions(target=target, **reading)
        if is_image_folder(self.file):
            target = target or "label"
        if (labels or corrections) and target is None:
            raise InputError("`labels=` needs `target=`, the name of the column of labels.")
        self.target = target or "label"
        vectors = OwnVectors(Path(features)) if features else None
        self.reader = LabelReader(self.target, [*map(str, several(unlabeled))], exact_labels)
        self._awaits_store = awaits_store
        self._may_lack_target = may_lack_target or bool(labels or corrections)
        # Vectors are in memory anyway, and a pipe cannot be read twice.
        is_stored = self.file.is_file() or self.file.is_dir()
        self._is_bounded = sample_seed is not None and is_stored and not (vectors or embed)
        self._stamp = stamp_of(self.file) if self._is_bounded else []
        more = partial(LabelFiles, labels, corrections, self.file, self.target, same_order)
        self._read(Sieve(target, deepcopy(self.reader), sample_seed or 0), more, embed, workers)
        self.inputs += map(Path, several(features))
        self.row_numbers = self.table.row_numbers
        self.groups = None if group is None else self.table.cells[self.table.find(group)].to_numpy()

        self.X = self.table.features(target and self.target)
        kinds = column_kinds(list(self.X), columns, ignore, use, target and self.target)
        kinds = without_counters(self.X, self.subsample, kinds)
        kinds = without_leaks(self.X, pd.factorize(self.labels.y)[0], kinds, self.labels.origins)
        if vectors:
            vectors.require_rows(len(self.X))
            self.X = vectors.attach(self.X)
        self.columns = with_embedders(kinds, self.X, self.file, pretrained)
        self.is_unreadable = np.zeros(len(self), bool)
        if images := image_columns(self.columns):
            fitted = {name: clone(kind).fit(self.X[name]) for name, kind in images.items()}
            self.is_unreadable = unreadable_rows(self.X, self.file, fitted)
            self.labels = self.labels.without(np.flatnonzero(self.is_unreadable))

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def y(self) -> pd.Series:
        return pd.Series(self.labels.y, name=self.target, dtype=object)

    @property
    def image_paths(self) -> list[str] | None:
        """Where each row's image lies, if the rows have images."""
        return image_paths(self.X, self.columns)

    def rows_at(self, positions: Array) -> Table:
        """The rows at these positions in the whole file, in that order."""
        if np.isin(positions, self.subsample.positions).all():
            return self.table.take(np.searchsorted(self.subsample.positions, positions))
        wanted, order = np.unique(positions, return_inverse=True)
        return Table.join(self.chunks.map(partial(_taken, wanted))).take(order)

    def require_unlabeled(self) -> None:
        """Where rows are to get labels and all have one, stop if some label may mean "none"."""
        if self.labels.is_labeled.all():
            self.reader.refuse_placeholder()

    def rows_by_content(self) -> RowsByContent:
        """All rows, as a log knows them."""
        if self.subsample.is_whole:
            return RowsByContent(OneChunk(self.content(self.table)), self._own_by_position)
        return RowsByContent(lambda: map(self.content, self._all_chunks()), self._own_by_position)

    def content(self, chunk: Table) -> Content:
        """What the rows of a chunk or batch are known by. An image's path starts at its folder."""
        cells = content(chunk, chunk.find(self.target) if chunk.has(self.target) else None)
        if self.table.source.format == "folder" and PATH in cells:
            paths = [Path(path or "") for path in cells[PATH].to_pylist()]
            inside = [p.relative_to(self.file) if p.is_relative_to(self.file) else p for p in paths]
            cells = {PATH: pa.array([path.as_posix() for path in inside])}
        return cells, chunk.row_numbers

    def _read(
        self,
        sieve: Sieve,
        files: Callable[[], LabelFiles],
        embed: bool,
        workers: WorkerChunks | None,
    ) -> None:
        """Settle the rows in memory, and their labels."""
        sample, more = Sample(sieve, self._is_bounded), files()
        self._scan(sample, embed, workers)
        self.table, positions, lots, _, doubted = sample.held()
        has_target = sieve.target is not None and self.table.has(sieve.target)
        cells = self.table.cells[self.target] if has_target else pa.nulls(len(self.table))
        own = more.read(self.table, cells, self.target, self.reader)
        if len(positions) < sample.n_rows and (classes := doubted - self.reader.gaps):
            self.reader = deepcopy(sieve.reader)
            return self._read(replace(sieve, classes=classes), files, embed, workers)

        self._cached = sample.cached
        self.chunks: Chunks = workers or LocalChunks(self._all_chunks)
        is_drawn = lots < sample.sieve.share
        self.subsample = Subsample(Frames(self.chunks), sample.n_rows, positions, is_drawn)
        is_labeled = pd.notna(own)
        self._own_by_position = dict(zip(positions[is_labeled], own[is_labeled], strict=True))
        sources = more.sources(self.rows_by_content(), self.content) if more.paths else []
        if sample.sieve.share < 1:
            named = [e.row for source in sources for e in source.entries if e.row is not None]
            wanted = np.union1d(positions[is_labeled | is_drawn], np.array(named, int))
            sources = [_among(source, wanted) for source in sources]
            self.table, own = self.rows_at(wanted), _at(own, positions, wanted)
            self.subsample = replace(
                self.subsample, positions=wanted, is_drawn=np.isin(wanted, positions[is_drawn])
            )
        self.inputs = [self.file, *more.paths]
        start = exported_labels(self.table, self.target, own)
        self.log = LabelLog(start, sources, self.table.row_numbers, self._awaits_store)
        self.own_labels, self.labels = start.y, self.log.labels
        return None

    def _scan(self, sample: Sample, embed: bool, workers: WorkerChunks | None) -> None:
        """Read the file once."""
        chunks: Iterable[Table] = read_rows(self.file, self.options, self.target, embed)
        if workers:
            chunks = (chunk for part in workers.parts for chunk in part.read())
        for chunk in track(chunks, f"Reading {self.file}"):
            target = sample.sieve.target
            if target is not None and (not self._may_lack_target or chunk.has(target)):
                self.target = chunk.find(target)
            if workers:  # the first chunk has shown that the target is there
                sample.add_all(workers, width_of(chunk))
                return
            sample.add(chunk)

    def _all_chunks(self) -> Iterable[Table]:
        if (
            self.subsample.is_whole and self.subsample.is_drawn.all()
        ):  # thinning drops titles and notes
            return [self.table]
        if self._cached:
            return enlarged(self._cached)
        if isinstance(self.chunks, WorkerChunks):
            return (chunk for part in self.chunks.parts for chunk in part.read())
        return read_again(self.file, self.options, self._stamp)


def _taken(positions: Array, start: int, chunk: Table) -> Table:
    return chunk.take(within(positions, start, len(chunk))[1])


def _among(source: Source, positions: Array) -> Source:
    """With each row named by its place among the ascending `positions`."""
    place = positions.searchsorted
    entries = [e if e.row is None else e._replace(row=int(place(e.row))) for e in source.entries]
    return source._replace(entries=entries)


def _at(labels: Array, positions: Array, wanted: Array) -> Array:
    """The labels of the rows `wanted`, with None for those that are not among `positions`."""
    return np.append(labels, np.array([None]))[pd.Index(positions).get_indexer(wanted)]
