"""Dask collections, as row partitions on which the block engine runs where they lie."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.rows import n_rows, take
from semikernel.core.subsample import within
from semikernel.core.types import Array, Rows

#: Partial sums that one task merges.
_FAN_IN = 8
#: Cells in a piece of rows that are not partitioned already.
_PIECE_CELLS = 2**22


def is_partitioned(rows: Rows) -> bool:
    """Whether `rows` is a Dask collection. Nobody holds one without having imported Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(rows)


def is_mapped(rows: Rows) -> bool:
    """Whether `rows` lies in a file. A copy of a mapped array keeps the type, but names none."""
    return isinstance(rows, np.memmap) and rows.filename is not None


class Partitions:
    """A Dask collection, whose frames stay frames, or any other rows, as pieces of known length."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.is_lazy = rows, is_partitioned(rows)
        self.width = max(rows.shape[1], 1) if rows.ndim > 1 else 1
        if not self.is_lazy:
            size = max(_PIECE_CELLS // self.width, 1)
            lengths = np.diff([*range(0, n_rows(rows), size), n_rows(rows)]).tolist()
            ends = np.cumsum(lengths).tolist()
            parts = [take(rows, slice(end - n, end)) for end, n in zip(ends, lengths, strict=True)]
        elif hasattr(rows, "chunks"):
            rows = as_partitions(rows)
            parts, lengths = list(_pieces(rows)), rows.chunks[0]
        else:
            parts = rows.to_delayed()
            lengths = self._computed(_tasks(len, parts))
        self.parts = [part for part, n in zip(parts, lengths, strict=True) if n]
        self.lengths = [n for n in lengths if n]
        *self.starts, self.n_rows = np.cumsum([0, *self.lengths]).tolist()
        if not self.n_rows:
            raise InputError("X has no rows.")

    def map_chunks(self, function: Callable[[int, Rows], Any]) -> list[Any]:
        """`function` of each piece's first position and its rows, run where the piece lies."""
        return self._computed(self._calls(function, range(len(self.parts))))

    def fetch(self, positions: Array) -> Rows:
        """The rows at these ascending positions, in memory. No others leave their workers."""

        def chosen(start: int, rows: Rows) -> Rows:
            return take(rows, within(positions, start, n_rows(rows))[1])

        needed = np.unique(np.searchsorted(self.starts, positions, "right") - 1)
        parts = self._computed(self._calls(chosen, needed.tolist()))
        if isinstance(parts[0], pd.DataFrame | pd.Series):
            return pd.concat(parts, ignore_index=True)
        return np.concatenate(parts)

    def stack(self, function: Callable[[int, Rows], Array], like: Array) -> Any:
        """The results for all pieces, whose rows are `like` those. For Dask they are lazy."""
        if not self.is_lazy:
            stacked = np.empty((self.n_rows, *like.shape[1:]), like.dtype)
            for start, n, part in zip(self.starts, self.lengths, self.parts, strict=True):
                stacked[start : start + n] = function(start, part)
            return stacked
        import dask.array as da

        calls = zip(self._calls(function, range(len(self.parts))), self.lengths, strict=True)
        return da.concatenate(
            [da.from_delayed(call, (n, *like.shape[1:]), like.dtype) for call, n in calls]
        )

    def _calls(self, function: Callable[[int, Rows], Any], numbers: Sequence[int]) -> list[Any]:
        if not self.is_lazy:
            return [function(self.starts[i], self.parts[i]) for i in numbers]
        from dask import delayed

        # As a task of its own, a function and its model travel to each worker just once.
        shared, call = delayed(_Shared(function), traverse=False), delayed(_Shared.__call__)
        return [call(shared, self.starts[i], self.parts[i]) for i in numbers]

    def _computed(self, calls: list[Any]) -> list[Any]:
        return list(sys.modules["dask"].compute(*calls)) if self.is_lazy else calls


class _Shared:
    def __init__(self, function: Callable[[int, Rows], Any]) -> None:
        self.function = function

    def __call__(self, start: int, rows: Rows) -> Any:
        return self.function(start, rows)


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
        return take(partition, within(numbers, start, n_rows(partition))[1])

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
