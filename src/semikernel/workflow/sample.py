"""As much of a table as fits in memory."""

import numpy as np

from semikernel.core.types import Array
from semikernel.encoding.inference import counts_rows
from semikernel.io.tables import Table


class Sample:
    """All rows while they fit in `max_bytes`; then a random half, quarter and so on of them."""

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes = max_bytes
        self.chunks: list[Table] = []
        #: The columns that merely count the rows, which a sample no longer shows.
        self.counters: list[str] = []
        #: Where the rows that are kept stand among all.
        self.positions = np.arange(0)
        self._n_rows = 0
        self._bytes, self._share, self._random = 0.0, 1.0, np.random.default_rng(0)

    def add(self, chunk: Table) -> None:
        kept = self._some(len(chunk), self._share)
        self.chunks.append(chunk if self._share == 1 else chunk.take(kept))
        self.positions = np.append(self.positions, self._n_rows + kept)
        self._n_rows += len(chunk)
        self._bytes += self.chunks[-1].cells.nbytes
        if self._bytes > self.max_bytes:
            table = Table.join(self.chunks)
            if self._share == 1:
                self.counters = [n for n in table.cells.column_names if counts_rows(table.cells[n])]
            kept = self._some(len(table), 0.5)
            self.chunks, self.positions = [table.take(kept)], self.positions[kept]
            self._bytes, self._share = self._bytes / 2, self._share / 2

    def _some(self, n: int, share: float) -> Array:
        return np.flatnonzero(self._random.random(n) < share)
