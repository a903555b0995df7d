"""Dask collections, as row partitions on which the block engine runs where they lie."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.rows import n_rows, take
from semikernel.core.types import Array, Rows

#: Partial sums that one task merges.
_FAN_IN = 8


def is_partitioned(rows: Rows) -> bool:
    """Whether `rows` is a Dask collection. Nobody holds one without having imported Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(rows)


def as_partitions(rows: Rows, like: Any = None) -> Any:
    """A Dask array of whole rows in partitions of known length: those of `like`, if given."""
    import dask.array as da

    if not is_partitioned(rows):
        rows = da.from_array(np.asarray(rows))
    elif isinstance(rows, da.Array):
        rows = rows.copy().compute_chunk_sizes() if np.isnan(rows.shape).any() else rows
    else:
        rows = rows.to_dask_array(lengths=True)
    if like is not None and len(rows) != len(like):
        raise InputError(f"X has {len(like):,} rows, but y has {len(rows):,}.")
    lengths = tuple(filter(None, (rows if like is None else like).chunks[0]))
    if not lengths:
        raise InputError("X has no rows.")
    return rows.rechunk((lengths, *rows.shape[1:]))


def collect(function: Callable[[int, Rows], Rows], rows: Rows) -> Rows:
    """Join `function(start, partition)`, where `start` is the number of the partition's first row.

    Rows that are not partitioned count as one partition.
    """
    if not is_partitioned(rows):
        return function(0, rows)
    from dask import compute

    starts = np.cumsum([0, *rows.chunks[0][:-1]]).tolist()
    return np.concatenate(compute(*_tasks(function, starts, _pieces(rows))))


def fetch_rows(rows: Rows, numbers: Array) -> Rows:
    """The rows with these ascending numbers, in memory. No others leave their workers."""

    def chosen(start: int, partition: Rows) -> Rows:
        first, last = np.searchsorted(numbers, [start, start + n_rows(partition)])
        return take(partition, numbers[first:last] - start)

    return collect(chosen, rows)


def map_partitions(function: Callable[..., Array], *rows: Any) -> Any:
    """The lazy array that stacks `function(*partitions)`."""
    import dask.array as da

    first = function(*(member.blocks[0][:1].compute() for member in rows))
    width = first.shape[1:]
    parts = [
        da.from_delayed(task, (length, *width), first.dtype)
        for task, length in zip(
            _tasks(function, *map(_pieces, rows)), rows[0].chunks[0], strict=True
        )
    ]
    return da.concatenate(parts)


def reduce_partitions(
    function: Callable[..., Any], merge: Callable[[Sequence[Any]], Any], *rows: Any
) -> Any:
    """Merge `function(*partitions)` in a tree on the workers, and fetch only its root."""
    from dask import delayed

    tasks = _tasks(function, *map(_pieces, rows))
    while len(tasks) > 1:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [delayed(merge)(tasks[start : start + _FAN_IN]) for start in starts]
    return tasks[0].compute()


def _pieces(rows: Any) -> Sequence[Any]:
    return rows.to_delayed(optimize_graph=False).ravel()


def _tasks(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
    from dask import delayed

    return [delayed(function)(*members) for members in zip(*arguments, strict=True)]
