"""The block engine: a function of row blocks, stacked or summed, without an n×m matrix."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from semikernel.core.progress import track
from semikernel.core.rows import n_rows, take
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: Entries in a block's widest matrix: it stays in cache, and BLAS still runs at full speed.
BLOCK_ENTRIES = 2**20
MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 64, 8192


def block_slices(n: int, width: int) -> list[slice]:
    """Cut `n` rows into blocks that suit work with `width` columns."""
    size = min(max(BLOCK_ENTRIES // max(width, 1), MIN_BLOCK_ROWS), MAX_BLOCK_ROWS)
    return [slice(start, min(start + size, n)) for start in range(0, max(n, 1), size)]


def map_blocks(function: Callable[..., Array], *rows: Rows, width: int) -> Array:
    """Stack `function(*blocks)` over aligned blocks of `rows`.

    `width` is the number of columns of the widest matrix that `function` makes.
    """
    n = n_rows(rows)
    for span, result in _results(function, rows, width):
        if span.stop - span.start == n:
            stacked = result
            continue
        if span.start == 0:
            stacked = np.empty((n, *result.shape[1:]), result.dtype)
        stacked[span] = result
    return stacked


def sum_blocks(function: Callable[..., Sequence[Any]], *rows: Rows, width: int) -> list[Array]:
    """Add up the terms of `function(*blocks)` in float64, in an order that threads don't change."""
    totals: list[Array] = []
    for _, terms in _results(function, rows, width):
        totals = totals or [np.zeros(np.shape(term)) for term in terms]
        for total, term in zip(totals, terms, strict=True):
            total += term
    return totals


def _results(function: Callable[..., Any], rows: Rows, width: int) -> Iterator[tuple[slice, Any]]:
    spans = block_slices(n_rows(rows), width)
    if len(spans) == 1:
        with np.errstate(under="ignore"):
            return iter([(spans[0], function(*rows))])
    results = thread_map(lambda span: (span, function(*take(rows, span))), spans)
    return track(results, "Working through the rows", len(spans))
