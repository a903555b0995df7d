"""Rows of any size, wherever they lie: in memory, in a mapped file, or on a Dask cluster."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.rows import n_rows, take
from semikernel.core.types import Array, Rows

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

#: Cells in a chunk. Threads share the work within one, so it should not be small.
CHUNK_CELLS = 2**22
#: Partial sums that one Dask task merges.
_FAN_IN = 8


class RowSource(ABC, Generic[Chunk]):
    """Rows that can be gone through a chunk at a time. A row is named by its position among all.

    A subclass provides `map_chunks`. A small table in memory is the case of one chunk.
    """

    @abstractmethod
    def map_chunks(self, function: Callable[[int, Chunk], Result]) -> Iterable[Result]:
        """In order, `function` of each chunk's first position and its rows, run where they lie."""

    @cached_property
    def n_rows(self) -> int:
        return sum(self.map_chunks(_length))

    def take(self, positions: Array) -> Chunk:
        """The rows at these ascending positions, in memory."""
        return _joined(list(self.map_chunks(partial(_rows_within, positions))))

    def stack(self, function: Callable[[int, Chunk], Array], like: Array) -> Array:
        """The results of `function` for all chunks as one array, whose rows are `like` those."""
        stacked, start = np.empty((self.n_rows, *like.shape[1:]), like.dtype), 0
        for part in self.map_chunks(function):
            stacked[start : start + len(part)] = part
            start += len(part)
        return stacked


class ArraySource(RowSource[Rows]):
    """Rows that can be sliced: in memory, or in a mapped file."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.n_rows = rows, n_rows(rows)

    def map_chunks(self, function: Callable[[int, Rows], Result]) -> Iterable[Result]:
        size = max(CHUNK_CELLS // width_of(self.rows), 1)
        for start in range(0, self.n_rows, size):
            yield function(start, _in_memory(take(self.rows, slice(start, start + size))))

    def take(self, positions: Array) -> Rows:
        return _in_memory(take(self.rows, positions))


class DaskSource(RowSource[Rows]):
    """A Dask array or frame, whose partitions stay on their workers."""

    def __init__(self, rows: Any) -> None:
        if hasattr(rows, "chunks"):
            rows = as_partitions(rows)
            parts, lengths = list(_partitions(rows)), rows.chunks[0]
        else:
            parts = rows.to_delayed()
            lengths = _computed(_tasks(len, parts))
        self._parts = [part for part, n in zip(parts, lengths, strict=True) if n]
        self._lengths = [n for n in lengths if n]
        *self._starts, self.n_rows = np.cumsum([0, *self._lengths]).tolist()
        if not self.n_rows:
            raise InputError("X has no rows.")

    def map_chunks(self, function: Callable[[int, Rows], Result]) -> Iterable[Result]:
        return _computed(self._calls(function))

    def take(self, positions: Array) -> Rows:
        calls = self._calls(partial(_rows_within, positions))
        needed = np.unique(np.searchsorted(self._starts, positions, "right") - 1)
        return _joined(_computed([calls[number] for number in needed] or calls[:1]))

    def stack(self, function: Callable[[int, Rows], Array], like: Array) -> Any:
        """The result is a lazy array."""
        return _lazy_array(self._calls(function), self._lengths, like)

    def _calls(self, function: Callable[[int, Rows], Any]) -> list[Any]:
        from dask import delayed

        # As a task of its own, a function and its model travel to each worker just once.
        shared, call = delayed(_Shared(function), traverse=False), delayed(_Shared.__call__)
        return [call(shared, *chunk) for chunk in zip(self._starts, self._parts, strict=True)]


class _Shared:
    def __init__(self, function: Callable[[int, Rows], Any]) -> None:
        self.function = function

    def __call__(self, start: int, rows: Rows) -> Any:
        return self.function(start, rows)


def row_source(rows: Rows) -> RowSource[Rows]:
    return DaskSource(rows) if is_partitioned(rows) else ArraySource(rows)


def is_partitioned(rows: object) -> bool:
    """Whether `rows` is a Dask collection. Nobody holds one without having imported Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(rows)


def is_mapped(rows: object) -> bool:
    """Whether `rows` lies in a file. A copy of a mapped array keeps the type, but names none."""
    return isinstance(rows, np.memmap) and rows.filename is not None


def width_of(rows: Rows) -> int:
    shape: Sequence[int] = getattr(rows, "shape", ())
    return max(shape[1], 1) if len(shape) > 1 else 1


def within(positions: Array, start: int, n: int) -> tuple[slice, Array]:
    """Those of the ascending `positions` that lie in n rows from `start`, and where in them."""
    span = slice(*np.searchsorted(positions, [start, start + n]))
    return span, positions[span] - start


def spread(values: Array, positions: Array, start: int, n: int, fill: Any) -> Array:
    """For n rows from `start`: their `values`, if they are among `positions`, or else `fill`."""
    span, rows = within(positions, start, n)
    filled = np.full(n, fill, values.dtype)
    filled[rows] = values[span]
    return filled


def as_partitions(rows: Any, like: Any = None) -> Any:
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


def map_partitions(function: Callable[..., Array], *rows: Any) -> Any:
    """The lazy array that stacks `function(*partitions)` of some aligned Dask arrays."""
    first = function(*(member.blocks[0][:1].compute() for member in rows))
    return _lazy_array(_tasks(function, *map(_partitions, rows)), rows[0].chunks[0], first)


def reduce_partitions(
    function: Callable[..., Any], merge: Callable[[Sequence[Any]], Any], *rows: Any
) -> Any:
    """Merge `function(*partitions)` in a tree on the workers, and fetch only its root."""
    from dask import delayed

    tasks = _tasks(function, *map(_partitions, rows))
    while len(tasks) > 1:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [delayed(merge)(tasks[start : start + _FAN_IN]) for start in starts]
    return tasks[0].compute()


def _length(_: int, chunk: Any) -> int:
    return n_rows(chunk)


def _rows_within(positions: Array, start: int, rows: Any) -> Any:
    return take(rows, within(positions, start, n_rows(rows))[1])


def _in_memory(rows: Rows) -> Rows:
    return np.asarray(rows) if isinstance(rows, np.memmap) else rows


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    return np.concatenate(parts)


def _partitions(rows: Any) -> Sequence[Any]:
    return rows.to_delayed(optimize_graph=False).ravel()


def _tasks(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
    from dask import delayed

    return [delayed(function)(*members) for members in zip(*arguments, strict=True)]


def _computed(tasks: Sequence[Any]) -> list[Any]:
    return list(sys.modules["dask"].compute(*tasks))


def _lazy_array(tasks: Sequence[Any], lengths: Sequence[int], like: Array) -> Any:
    import dask.array as da

    shapes = [(n, *like.shape[1:]) for n in lengths]
    parts = zip(tasks, shapes, strict=True)
    return da.concatenate([da.from_delayed(task, shape, like.dtype) for task, shape in parts])
