"""One level of threads: workers over tasks, with single-threaded BLAS and OpenMP inside."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_SMALL_MATRIX = 1500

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
    # Apple's Accelerate cannot be asked. The OpenMP of scikit-learn heeds the same limits.
    libraries = _libraries("blas").lib_controllers or _libraries("openmp").lib_controllers
    limits = (library.num_threads for library in libraries)
    return max(min(limits, default=0) or cpu_count(), getattr(_this_thread, "spare", 1))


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
def serial_blas(size: int = 0) -> Iterator[None]:
    """Take the threads from BLAS, and keep them for `thread_map`, unless matrices are large.

    After each call BLAS threads spin for a while, and stall the workers and each other. That costs
    more than they gain on matrices of up to about `_SMALL_MATRIX` rows; `size` tells how many.
    """
    workers = n_workers()
    if size > _SMALL_MATRIX or workers == 1 or not _pool_lock.acquire(blocking=False):
        yield
        return
    try:
        _this_thread.spare = workers
        with _libraries("blas").limit(limits=1):
            yield
    finally:
        _this_thread.spare = 1
        _pool_lock.release()


@contextmanager
def _pool(n_tasks: int) -> Iterator[tuple[ThreadPoolExecutor | None, int]]:
    with serial_blas() if n_tasks > 1 else nullcontext():
        spare = getattr(_this_thread, "spare", 1)
        if (workers := min(n_tasks, spare)) <= 1:
            yield None, 1
            return
        pool = ThreadPoolExecutor(workers, initializer=_become_worker)
        # On Windows the workers' OpenMP limit holds for the whole process, and outlasts them.
        openmp = _libraries("openmp").limit(limits=None)
        try:
            _this_thread.spare = 1
            yield pool, workers
            pool.shutdown()  # the tasks are done, but a late worker may yet set that limit
        finally:
            _this_thread.spare = spare
            pool.shutdown(wait=False, cancel_futures=True)
            openmp.restore_original_limits()


def _become_worker() -> None:
    _this_thread.is_worker = True
    _libraries("openmp").limit(limits=1)
