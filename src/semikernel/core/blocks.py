"""The block engine: a function of row blocks, stacked or summed, without an n×m matrix.

Rows in memory or in a mapped file go through threads. Dask arrays go through the same functions,
a partition at a time.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from semikernel.core.devices import device_memory
from semikernel.core.progress import track
from semikernel.core.rows import n_rows, take
from semikernel.core.sources import is_partitioned, map_partitions, reduce_partitions
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: Entries in a block's widest matrix: it stays in cache, and BLAS still runs at full speed.
BLOCK_ENTRIES = 2**20
MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 64, 8192


def block_slices(n: int, width: int, scale: int = 1) -> list[slice]:
    """Cut `n` rows into blocks that suit work with `width` columns, or `scale` times as long."""
    size = scale * min(max(BLOCK_ENTRIES // max(width, 1), MIN_BLOCK_ROWS), MAX_BLOCK_ROWS)
    return [slice(start, min(start + size, n)) for start in range(0, max(n, 1), size)]


@device_memory()
def map_blocks(function: Callable[..., Array], *rows: Rows, width: int, scale: int = 1) -> Array:
    """Stack `function(*blocks)` over aligned blocks of `rows`; lazily for Dask arrays.

    `width` is the number of columns of the widest matrix that `function` makes, and `scale`
    lengthens the blocks for work that has a high cost a block.
    """
    if is_partitioned(rows[0]):
        return map_partitions(partial(map_blocks, function, width=width, scale=scale), *rows)
    n = n_rows(rows)
    spans = block_slices(n, width, scale)
    if len(spans) == 1:
        with np.errstate(under="ignore"):
            return function(*rows)
    stacked: list[Array] = []
    first = threading.Lock()

    def fill(span: slice) -> None:  # in the workers, since touching new memory is slow too
        result = function(*take(rows, span))
        with first:
            if not stacked:
                stacked.append(np.empty((n, *result.shape[1:]), result.dtype))
        stacked[0][span] = result

    list(_over(fill, spans))
    return stacked[0]


def sum_blocks(
    function: Callable[..., Sequence[Any]],
    *rows: Rows,
    width: int,
    scale: int = 1,
    where: Array | None = None,
) -> list[Array]:
    """Add up the terms of `function(*blocks)` in float64, in an order that threads don't change.

    With the mask `where`, only those rows count; if there is none, the list is empty.
    """

    def sum_partition(mask: Array | None, *rows: Rows) -> list[Array]:
        blocks: Sequence[slice | Array] = block_slices(n_rows(rows), width, scale)
        if mask is not None:
            chosen = np.flatnonzero(mask)
            blocks = [chosen[s] for s in block_slices(len(chosen), width, scale) if s.stop]
        with device_memory():  # as a decorator of a local function, it could not be pickled
            return add_terms(_over(lambda block: function(*take(rows, block)), blocks))

    if not is_partitioned(rows[0]):
        return sum_partition(where, *rows)
    if where is None:
        return reduce_partitions(partial(sum_partition, None), add_terms, *rows)
    return reduce_partitions(sum_partition, add_terms, where, *rows)


def add_terms(parts: Iterable[Sequence[Any]]) -> list[Array]:
    """Merge partial sums term by term, in float64. A part without terms adds nothing."""
    totals: list[Array] = []
    for terms in filter(len, parts):
        totals = totals or [np.zeros(np.shape(term)) for term in terms]
        for total, term in zip(totals, terms, strict=True):
            total += term
    return totals


def _over(function: Callable[[Any], Any], blocks: Sequence[Any]) -> Iterator[Any]:
    results = thread_map(function, blocks)
    return track(results, "Working through the rows", len(blocks)) if len(blocks) > 1 else results
