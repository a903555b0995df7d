"""One level of threads: workers over tasks, with single-threaded BLAS and OpenMP inside."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_this_thread = threading.local()
# The BLAS limit is global to the process, so one pool at a time may set and restore it.
_pool_lock = threading.Lock()


@cache
def _libraries(api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=api)


def n_workers() -> int:
    """As many threads as BLAS may use now, so `threadpool_limits` and OMP_NUM_THREADS apply."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    limits = (library.num_threads for library in _libraries("blas").lib_controllers)
    return min(limits, default=0) or cpu_count()


def thread_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield `function(task)` in order. Few results wait at a time, and Ctrl-C stops the rest."""
    function = np.errstate(under="ignore")(function)
    with _pool(len(tasks)) as (pool, workers):
        if pool is None:
            yield from map(function, tasks)
            return
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def serial_blas() -> Iterator[None]:
    """For short SciPy solves: its idle BLAS threads and NumPy's spin, and stall each other."""
    with _pool(2):
        yield


@contextmanager
def _pool(n_tasks: int) -> Iterator[tuple[ThreadPoolExecutor | None, int]]:
    workers = min(n_tasks, n_workers()) if n_tasks > 1 else 1
    if workers == 1 or not _pool_lock.acquire(blocking=False):
        yield None, 1
        return
    pool = ThreadPoolExecutor(workers, initializer=_become_worker)
    try:
        with _libraries("blas").limit(limits=1):
            yield pool, workers
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        _pool_lock.release()


def _become_worker() -> None:
    _this_thread.is_worker = True
    _libraries("openmp").limit(limits=1)  # this limit belongs to the thread and ends with it
