"""As much of a table as is held in memory: all of it, or its labeled rows and a sample."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from semikernel.core.excerpts import drawn_share, lots
from semikernel.core.types import Array
from semikernel.encoding.cells import distinct
from semikernel.io.tables import LabelReader, Table
from semikernel.io.tables.labels import MAX_CLASSES, label_text
from semikernel.workflow.pieces import width_of
from semikernel.workflow.workers import WorkerChunks

MAX_CACHED_BYTES = 2**28


class Held(NamedTuple):
    """Some rows, their positions among all, and which of them may have a label.

    `doubted` has the keys of the cells that were taken for a mark of unlabeled rows.
    """

    table: Table
    positions: Array
    may_be_labeled: Array
    doubted: frozenset[str] = frozenset()

    @classmethod
    def join(cls, parts: Collection[Self]) -> Self:
        tables, positions, masks, doubted = zip(*parts, strict=True)
        arrays = np.concatenate(positions), np.concatenate(masks)
        return cls(Table.join(tables), *arrays, frozenset().union(*doubted))

    def take(self, rows: Array) -> Self:
        positions, mask = self.positions[rows], self.may_be_labeled[rows]
        return self._replace(table=self.table.take(rows), positions=positions, may_be_labeled=mask)


@dataclass(frozen=True)
class Sieve:
    """Keeps a chunk's labeled rows, and those whose lot is under `share`.

    Only all of the column `target` tells what marks unlabeled rows. Until then, whatever fills most
    of a chunk is taken to, unless it is one of the `classes`.
    """

    target: str | None
    reader: LabelReader
    seed: int
    share: float = 1.0
    classes: frozenset[str] = frozenset()

    def __call__(self, start: int, chunk: Table) -> Held:
        return self.thinned(Held(chunk, np.arange(start, start + len(chunk)), *self._labels(chunk)))

    def thinned(self, held: Held) -> Held:
        if self.share == 1:
            return held
        return held.take(np.flatnonzero(held.may_be_labeled | self.draws(held.positions)))

    def draws(self, positions: Array) -> Array:
        return lots(positions, self.seed) < self.share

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


class Sample:
    """Takes a table's chunks in turn. Once they are too many to hold, it lets `sieve` thin them."""

    def __init__(self, sieve: Sieve, is_bounded: bool) -> None:
        self.sieve, self.is_bounded, self.n_rows = sieve, is_bounded, 0
        self._chunks: list[Table] = []
        self._parts: list[Held] = []
        self._width, self._thinned_at, self._bytes = 0, 0, 0
        #: All chunks, while they are few enough to spare the next pass its reading.
        self.cached: list[Table] = []

    def add(self, chunk: Table) -> None:
        self._chunks.append(chunk)
        self._width = self._width or width_of(chunk)
        self.n_rows, self._bytes = self.n_rows + len(chunk), self._bytes + chunk.cells.nbytes
        self.cached = [*self.cached, chunk] if self._bytes <= MAX_CACHED_BYTES else []
        if not self.is_bounded or (share := drawn_share(self.n_rows, self._width)) == 1:
            return
        self.sieve = replace(self.sieve, share=share)
        end = self.n_rows
        parts = [self.sieve(end := end - len(chunk), chunk) for chunk in self._chunks[::-1]]
        self._chunks, self._parts = [], self._parts + parts[::-1]
        if self.n_rows > 2 * self._thinned_at:
            self._parts, self._thinned_at = [self.held()], self.n_rows

    def add_all(self, chunks: WorkerChunks, width: int) -> None:
        """Let the workers thin all chunks, so that only the held rows come here."""
        self.n_rows = chunks.n_rows
        self.sieve = replace(self.sieve, share=drawn_share(self.n_rows, width))
        self._parts = list(chunks.map(self.sieve))

    def held(self) -> Held:
        if self._chunks:
            return Held(
                Table.join(self._chunks), np.arange(self.n_rows), np.ones(self.n_rows, bool)
            )
        return Held.join([self.sieve.thinned(part) for part in self._parts])
