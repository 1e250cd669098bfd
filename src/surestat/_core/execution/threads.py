"""Blocks of work on several cores. Results keep their order, so `workers` never changes one."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import RLock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from surestat._core.checks import check_count

T = TypeVar("T")
R = TypeVar("R")


def count_workers(workers: int | None, argument: str = "workers") -> int:
    """Return the number of threads: -1 is every core, and None as many as BLAS may use.

    The default thus obeys ``OMP_NUM_THREADS``, threadpoolctl, and the limits of joblib and Dask.
    """
    if workers is None:
        return _BLAS_LIMIT.threads_allowed()
    return (os.cpu_count() or 1) if workers == -1 else check_count(argument, workers)


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def serial_blas(when: bool = True) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, where its products are thin or our own threads need the cores.

    After each product BLAS's threads spin for a tenth of a second, which starves the next pass.
    """
    return _BLAS_LIMIT if when else nullcontext()


def thread_map(function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Yield ``function(item)`` in order, with only a few results held at a time."""
    _keep_freed_memory()
    if workers == 1 or len(items) < 2:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    with serial_blas(), ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _SharedBlasLimit:
    """The limit on BLAS belongs to the process, so the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._before = RLock(), 0, 1

    def threads_allowed(self) -> int:
        with self._lock:
            if self._holders:
                return self._before
            return min((pool["num_threads"] for pool in _blas().info()), default=1)

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._before, self._limit = self.threads_allowed(), _blas().limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _SharedBlasLimit()


@cache
def _keep_freed_memory() -> None:
    """Raise glibc's threshold for returning memory to the system, by freeing one large block.

    Otherwise every item faults its temporary arrays in afresh, which doubles the time of a pass.
    """
    bytes(2**24)


@cache
def _blas() -> ThreadpoolController:
    import numpy  # noqa: F401  (it loads the BLAS that the controller looks for)

    return ThreadpoolController().select(user_api="blas")
