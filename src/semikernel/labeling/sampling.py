"""As much of a table as is held in memory: all of it, or its labeled rows and a sample."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from semikernel.cells import distinct
from semikernel.core.sources import spread
from semikernel.core.subsample import ContentSampler, draw, drawn_share
from semikernel.core.types import Array
from semikernel.encoding.frames import content_digests
from semikernel.io.sources import WorkerSource, cells_per_row
from semikernel.io.tables import LabelReader, Table
from semikernel.io.tables.labels import MAX_CLASSES, label_text

MAX_CACHED_BYTES = 2**28


class HeldTable(NamedTuple):
    """Some rows, their positions among all, their hashes, and which may have a label.

    `doubted` has the keys of the cells that were taken for a mark of unlabeled rows.
    """

    table: Table
    positions: Array
    hashes: Array
    may_be_labeled: Array
    doubted: frozenset[str] = frozenset()

    @classmethod
    def join(cls, parts: Collection[Self]) -> Self:
        tables, positions, hashes, masks, doubted = zip(*parts, strict=True)
        arrays = np.concatenate(positions), np.concatenate(hashes), np.concatenate(masks)
        return cls(Table.join(tables), *arrays, frozenset().union(*doubted))

    def take(self, rows: Array) -> Self:
        arrays = self.positions[rows], self.hashes[rows], self.may_be_labeled[rows]
        return type(self)(self.table.take(rows), *arrays, self.doubted)


@dataclass(frozen=True)
class RowFilter:
    """Keeps a chunk's labeled rows, and those whose hash is under `share`.

    Only all of the column `target` tells what marks unlabeled rows. Until then, whatever fills most
    of a chunk is taken to, unless it is one of the `classes`.
    """

    target: str | None
    reader: LabelReader
    seed: int
    share: float = 1.0
    classes: frozenset[str] = frozenset()

    def by_hash(self, sampler: ContentSampler, chunk: Table) -> HeldTable:
        """For the chunk that comes next in the table."""
        start, (may_be_labeled, doubted) = sampler.n_rows, self._labels(chunk)
        hashes = sampler.hashes(self._digests(start, chunk), may_be_labeled)
        positions = np.arange(start, sampler.n_rows)
        return self.thinned(HeldTable(chunk, positions, hashes, may_be_labeled, doubted))

    def keys(self, start: int, chunk: Table) -> tuple[Array, Array]:
        """What a sampler in another process needs to know of a chunk."""
        return self._digests(start, chunk), self._labels(chunk)[0]

    def by_position(self, drawn: Array, start: int, chunk: Table) -> HeldTable:
        """For any chunk, once that sampler has `drawn` its rows."""
        hashes = spread(np.zeros(len(drawn)), drawn, start, len(chunk), 1)
        positions = np.arange(start, start + len(chunk))
        return self.thinned(HeldTable(chunk, positions, hashes, *self._labels(chunk)))

    def thinned(self, held: HeldTable) -> HeldTable:
        if self.share == 1:
            return held
        return held.take(np.flatnonzero(held.may_be_labeled | (held.hashes < self.share)))

    def _digests(self, start: int, chunk: Table) -> Array:
        labels = [chunk.find(self.target)] if self.target and chunk.has(self.target) else []
        return content_digests(start, chunk.cells.drop_columns(labels))

    def _labels(self, chunk: Table) -> tuple[Array, frozenset[str]]:
        if self.target is None or not chunk.has(self.target):
            return np.zeros(len(chunk), bool), frozenset()
        cells = chunk.cells[chunk.find(self.target)]
        values, codes = distinct(label_text(cells))
        if len(values) > 10 * MAX_CLASSES:
            self.reader.read(cells)  # refuses them, before all rows are held for their labels
        keys = [self.reader.key(text or "") for text in values.to_pylist()]
        is_label = np.array([key not in self.reader.gaps for key in keys])
        counts = np.bincount(codes, minlength=len(keys))
        common = int(counts.argmax())
        if 2 * counts[common] <= len(chunk) or keys[common] in self.classes:
            return is_label[codes], frozenset()
        is_label[common] = False
        return is_label[codes], frozenset([keys[common]])


class TableSampler:
    """Takes a table's chunks in turn, and thins them once they are too many to hold."""

    def __init__(self, row_filter: RowFilter, is_bounded: bool) -> None:
        self.row_filter, self.is_bounded, self.n_rows = row_filter, is_bounded, 0
        self._chunks: list[Table] = []
        self._parts: list[HeldTable] = []
        self._sampler = ContentSampler(row_filter.seed)
        self._width, self._thinned_at, self._bytes = 0, 0, 0
        #: All chunks, while they are few enough to spare the next pass its reading.
        self.cached: list[Table] = []

    def add(self, chunk: Table) -> None:
        self._chunks.append(chunk)
        self._width = self._width or cells_per_row(chunk)
        self.n_rows, self._bytes = self.n_rows + len(chunk), self._bytes + chunk.cells.nbytes
        self.cached = [*self.cached, chunk] if self._bytes <= MAX_CACHED_BYTES else []
        if not self.is_bounded or (share := drawn_share(self.n_rows, self._width)) == 1:
            return
        self.row_filter = replace(self.row_filter, share=share)
        self._parts += [self.row_filter.by_hash(self._sampler, chunk) for chunk in self._chunks]
        self._chunks = []
        if self.n_rows > 2 * self._thinned_at:
            self._parts, self._thinned_at = [self.held()], self.n_rows

    def add_all(self, chunks: WorkerSource, width: int) -> None:
        """Let the workers thin all chunks, so that only the held rows come here."""
        self.n_rows = chunks.n_rows
        self.row_filter = replace(self.row_filter, share=drawn_share(self.n_rows, width))
        drawn = draw(
            chunks.map_chunks(self.row_filter.keys), self.row_filter.share, self.row_filter.seed
        )
        self._parts = list(chunks.map_chunks(partial(self.row_filter.by_position, drawn)))

    def held(self) -> HeldTable:
        if self._chunks:
            n = self.n_rows
            return HeldTable(Table.join(self._chunks), np.arange(n), np.zeros(n), np.ones(n, bool))
        return HeldTable.join([self.row_filter.thinned(part) for part in self._parts])
