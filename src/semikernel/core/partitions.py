"""Dask collections, as row partitions on which the block engine runs where they lie."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semikernel.core.rows import take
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
        raise ValueError(f"X has {len(like):,} rows, but y has {len(rows):,}.")
    lengths = tuple(filter(None, (rows if like is None else like).chunks[0]))
    if not lengths:
        raise ValueError("X has no rows.")
    return rows.rechunk((lengths, *rows.shape[1:]))


def row_numbers(rows: Any) -> Any:
    """0, 1, 2, …, in the partitions of `rows` if it has any."""
    if not is_partitioned(rows):
        return np.arange(len(rows))
    import dask.array as da

    return da.arange(len(rows), chunks=rows.chunks[:1])


def fetch_rows(numbers: Array, *rows: Rows) -> tuple[Rows, ...]:
    """These rows of each of `rows`, in memory."""
    if not is_partitioned(rows[0]):
        return take(rows, numbers)
    from dask import compute

    return compute(*(member[numbers] for member in rows))


def map_partitions(function: Callable[..., Array], *rows: Any) -> Any:
    """The lazy array that stacks `function(*partitions)`."""
    import dask.array as da

    first = function(*fetch_rows(np.arange(1), *rows))
    width = first.shape[1:]
    parts = [
        da.from_delayed(task, (length, *width), first.dtype)
        for task, length in zip(_tasks(function, rows), rows[0].chunks[0], strict=True)
    ]
    return da.concatenate(parts)


def reduce_partitions(
    function: Callable[..., Any], merge: Callable[[Sequence[Any]], Any], *rows: Any
) -> Any:
    """Merge `function(*partitions)` in a tree on the workers, and fetch only its root."""
    from dask import delayed

    tasks = _tasks(function, rows)
    while len(tasks) > 1:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [delayed(merge)(tasks[start : start + _FAN_IN]) for start in starts]
    return tasks[0].compute()


def _tasks(function: Callable[..., Any], rows: Sequence[Any]) -> list[Any]:
    from dask import delayed

    # As an argument, the function and the arrays that it holds travel once and not once a task.
    shared = delayed(function, traverse=False)
    partitions = zip(*(member.to_delayed().ravel() for member in rows), strict=True)
    return [delayed(_call)(shared, *members) for members in partitions]


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
