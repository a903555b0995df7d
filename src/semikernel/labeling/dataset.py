"""A table file as the rows, labels and column types that a model takes."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.options import File, several, with_option_keywords
from semikernel.core.progress import track
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array
from semikernel.io.sources import (
    FileStamp,
    FrameSource,
    TableSource,
    WorkerSource,
    cells_per_row,
    enlarged,
    read_again,
)
from semikernel.io.tables import LabelReader, Table
from semikernel.labeling.batches import content
from semikernel.labeling.log.files import LabelFiles
from semikernel.labeling.log.label_columns import exported_labels
from semikernel.labeling.log.log import LabelLog
from semikernel.labeling.log.row_identity import RowsByContent
from semikernel.labeling.matching.matcher import Content
from semikernel.labeling.options import DatasetOptions, TableOptions
from semikernel.labeling.outputs import is_image_folder
from semikernel.labeling.pool import Pool
from semikernel.labeling.pretrained import PATH, OwnVectors, read_rows
from semikernel.labeling.sampling import RowFilter, TableSampler
from semikernel.labeling.schema import LabeledRows, prepare


class Dataset(Pool):
    """Reads a table, or a folder of images, and the labels for it.

    Parameters
    ----------
    target
        The column of labels, or `None` for none.
    may_lack_target
        Whether a file without that column is simply unlabeled.
    awaits_store
        As for `LabelLog`.
    sample_seed
        With a seed, a large table is not held whole, but only its labeled rows and a sample.
    workers
        The same file on a Dask cluster, which then goes through its rows.
    options
        The fields of `DatasetOptions`, each as a keyword.

    Attributes
    ----------
    table, X, columns
        The rows in memory: their cells, their frame of features, and the types that were settled.
    target, labels, row_numbers
        The target's name in the file. The `Labels` and number of each row in memory.
    subsample, chunks
        Where those rows stand among all; and all rows, a chunk at a time.
    log
        The `LabelLog` of the table and its files, which names rows by their position among all.
    groups
        The cells of the column `group`, or `None`.
    is_unreadable
        Which rows name an image that cannot be read. `labels` leaves theirs out; `log` has them.
    inputs
        The files that were read.
    """

    @with_option_keywords
    def __init__(
        self,
        file: File,
        target: str | None = None,
        *,
        may_lack_target: bool = False,
        awaits_store: bool = False,
        sample_seed: int | None = None,
        workers: WorkerSource | None = None,
        options: DatasetOptions,
    ) -> None:
        self.file, self.options = Path(file), replace(options, target=target)
        if is_image_folder(self.file):
            target = target or "label"
        has_label_files = bool(options.labels or options.corrections)
        if has_label_files and target is None:
            raise InputError("`labels=` needs `target=`, the name of the column of labels.")
        self.name, self._has_target = target or "label", target is not None
        self._may_lack_target = may_lack_target or has_label_files
        vectors = OwnVectors(Path(options.features)) if options.features else None
        # Vectors are in memory anyway, and a pipe cannot be read twice.
        is_stored = self.file.is_file() or self.file.is_dir()
        is_sampled = is_stored and not (vectors or options.embed)
        files, own = self._read(sample_seed if is_sampled else None, workers)
        self._open_log(files, own, awaits_store)
        self.inputs = [self.file, *files.paths, *map(Path, several(options.features))]

        labels = self.log.labels.at(self.subsample.positions)
        rows = LabeledRows(self.X, labels, self.file, self.subsample)
        self.schema = prepare([rows], options, target and self.target)
        if vectors:
            vectors.require_rows(len(self.X))
            self.X = vectors.attach(self.X)
        self.is_unreadable = self.schema.unreadable_rows(self.X, self.file)
        self._n_given = self.labels.n_given

    @property
    def y(self) -> pd.Series:
        return pd.Series(self.labels.y, name=self.target, dtype=object)

    @property
    def image_paths(self) -> list[str] | None:
        return self.schema.image_paths(self.X)

    def rows_at(self, positions: Array) -> Table:
        """The rows at these positions in the whole file, in that order."""
        if self.subsample.holds(positions):
            return self.table.take(self.subsample.positions.searchsorted(positions))
        wanted, order = np.unique(positions, return_inverse=True)
        return self.chunks.take(wanted).take(order)

    def require_unlabeled(self) -> None:
        """Where rows are to get labels and all have one, stop if some label may mean "none"."""
        if self.labels.is_labeled.all():
            self.reader.refuse_placeholder()

    def note_missing_target(self) -> None:
        """Point out a file without its column of labels, whose name may be misspelt."""
        if not self.table.has(self.target):
            close = get_close_matches(self.target, self.table.cells.column_names, 1, 0.8)
            hint = "If the labels are in another one, name it with `target=`."
            hint = f"Did you mean {close[0]!r}?" if close else hint
            note = f"{self.file} has no column {self.target!r} yet, so no row is labeled."
            warnings.warn(f"{note} {hint}", stacklevel=3)

    def rows_by_content(self) -> RowsByContent:
        """All rows, as a log knows them."""
        if self.subsample.is_whole:
            return RowsByContent.in_memory(self._content(self.table), self._own.by_row)
        return RowsByContent(lambda: map(self._content, self.chunks.read()), self._own.by_row)

    def rows_for_store(self) -> RowsByContent:
        if not self.subsample.is_whole:
            raise InputError("This loop holds a sample of its file. Pass `store=` to `from_file`.")
        return self.rows_by_content()

    def _hold(self, subsample: Subsample) -> None:
        if not np.array_equal(subsample.positions, self.subsample.positions):
            self.table = self.rows_at(subsample.positions)
        self.subsample, self.row_numbers = subsample, self.table.row_numbers
        self.X = self.table.features(self.target if self._has_target else None)
        group = self.options.group
        self.groups = None if group is None else self.table.cells[self.table.find(group)].to_numpy()
        self.is_unreadable = np.zeros(len(self), bool)

    def _read(
        self, seed: int | None, workers: WorkerSource | None, classes: frozenset[str] = frozenset()
    ) -> tuple[LabelFiles, Array]:
        """Settle the rows in memory. Returns the files of labels, and the table's own labels.

        `classes` are cells that an earlier pass took for a mark of unlabeled rows.
        """
        stamp = None if seed is None else FileStamp(self.file)
        files = LabelFiles(self.file, self.target, self.options)
        self.reader = label_reader(self.target, self.options)
        target = self.target if self._has_target else None
        row_filter = RowFilter(target, label_reader(self.target, self.options), seed or 0)
        sampler = TableSampler(replace(row_filter, classes=classes), is_bounded=seed is not None)
        self._scan(sampler, workers)
        held = sampler.held()
        self.table = held.table
        has_column = self._has_target and self.table.has(self.target)
        cells = self.table.cells[self.target] if has_column else pa.nulls(len(self.table))
        own = files.read(self.table, cells, self.target, self.reader)
        if len(held.positions) < sampler.n_rows and (classes := held.doubted - self.reader.gaps):
            return self._read(seed, workers, classes)

        share, cached = sampler.row_filter.share, sampler.cached
        if workers:
            self.chunks = workers
        elif share == 1 or stamp is None:
            self.chunks = TableSource(partial(list, [held.table]))
        elif cached:
            self.chunks = TableSource(partial(enlarged, cached))
        else:
            self.chunks = TableSource(partial(read_again, stamp, self.options))
        frames = FrameSource(self.chunks, sampler.n_rows)
        self.subsample = Subsample(frames, sampler.n_rows, held.positions, held.hashes < share)
        return files, own

    def _scan(self, sampler: TableSampler, workers: WorkerSource | None) -> None:
        """Read the file once."""
        options = self.options
        chunks: Iterable[Table] = (
            workers.read() if workers else read_rows(self.file, options, self.target, options.embed)
        )
        for chunk in track(chunks, f"Reading {self.file}"):
            target = sampler.row_filter.target
            if target is not None and (not self._may_lack_target or chunk.has(target)):
                self.name = chunk.find(target)
            if workers:  # the first chunk has shown that the target is there
                sampler.add_all(workers, cells_per_row(chunk))
                return
            sampler.add(chunk)

    def _open_log(self, files: LabelFiles, own: Array, awaits_store: bool) -> None:
        """Place the entries of the `files`, and hold the rows that they or `own` labels are on."""
        subsample = self.subsample
        own_labels = exported_labels(self.table, self.target, own)
        self._own = own_labels.among(subsample.n_rows, subsample.positions)
        sources = files.sources(self.rows_by_content(), self._content) if files.paths else []
        named = [e.row for source in sources for e in source.entries if e.row is not None]
        self._hold(subsample.with_rows(np.append(self._own.known, np.array(named, int))))
        numbers = pd.Series(self.row_numbers, self.subsample.positions)
        self.log = LabelLog(self._own, sources, numbers, awaits_store)

    def _content(self, chunk: Table) -> Content:
        """What the rows of a chunk or batch are known by. An image's path starts at its folder."""
        cells = content(chunk, chunk.find(self.target) if chunk.has(self.target) else None)
        if is_image_folder(self.file) and PATH in cells:
            paths = [Path(path or "") for path in cells[PATH].to_pylist()]
            inside = [p.relative_to(self.file) if p.is_relative_to(self.file) else p for p in paths]
            cells = {PATH: pa.array([path.as_posix() for path in inside])}
        return cells, chunk.row_numbers


def label_reader(target: str, options: TableOptions, classes: Iterable[object] = ()) -> LabelReader:
    """What reads the column `target`. `classes` are those that a model knows already."""
    unlabeled = [*map(str, options.unlabeled)]
    return LabelReader(target, unlabeled, options.exact_labels, list(classes))
