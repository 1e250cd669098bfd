"""Blocks of work on several cores. Results keep their order, so `workers` never changes one."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache
from numbers import Integral
from threading import RLock, get_ident
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from surestat._core.checks import check_count

T = TypeVar("T")
R = TypeVar("R")

_is_single_threaded = ContextVar("is_single_threaded", default=False)


def count_workers(workers: int | None, argument: str = "workers") -> int:
    """Return the number of threads. As in joblib, -1 is every core and -2 all but one.

    None is as many as BLAS may use, and so obeys ``OMP_NUM_THREADS``, threadpoolctl and joblib.
    """
    if workers is None:
        count = _BLAS_LIMIT.threads_allowed()
    elif isinstance(workers, Integral) and workers < 0:
        from joblib import cpu_count

        count = max(cpu_count() + 1 + int(workers), 1)
    else:
        count = check_count(argument, workers)
    return 1 if _is_single_threaded.get() else count


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def serial_blas(when: bool = True) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, where its products are thin or our own threads need the cores.

    After each product BLAS's threads spin for a tenth of a second, which starves the next pass.
    """
    return _BLAS_LIMIT if when else nullcontext()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep the work in this block on one core, whatever number of workers it was given."""
    token = _is_single_threaded.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _is_single_threaded.reset(token)


def thread_map(function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Yield ``function(item)`` in order, with only a few results held at a time."""
    _keep_freed_memory()
    if workers == 1 or len(items) < 2 or _is_single_threaded.get():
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
    """The limit on BLAS is the process's, and threadpoolctl lets only its setter lift it.

    So the first thread to enter owns the limit until it leaves, and the others change nothing.
    """

    def __init__(self) -> None:
        self._lock, self._holders, self._before = RLock(), 0, 1
        self._owner, self._limits = 0, ExitStack()
        self._limited: ThreadpoolController | None = None

    def threads_allowed(self) -> int:
        with self._lock:
            if self._holders:
                return self._before
            return min((pool["num_threads"] for pool in _blas().info()), default=1)

    def __enter__(self) -> None:
        with self._lock:
            if self._holders and self._owner != get_ident():
                return
            self._before, self._owner = self.threads_allowed(), get_ident()
            if (libraries := _blas()) is not self._limited:
                self._limits.enter_context(libraries.limit(limits=1))
                self._limited = libraries
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if not self._holders or self._owner != get_ident():
                return
            self._holders -= 1
            if not self._holders:
                self._limits.close()
                self._limited = None


_BLAS_LIMIT = _SharedBlasLimit()


@cache
def _keep_freed_memory() -> None:
    """Raise glibc's threshold for returning memory to the system, by freeing one large block.

    Otherwise every item faults its temporary arrays in afresh, which doubles the time of a pass.
    """
    bytes(2**24)


def _blas() -> ThreadpoolController:
    """Return the BLAS libraries that are loaded. Scipy brings its own, often after numpy's."""
    import numpy  # noqa: F401

    return _find_blas(len(sys.modules))


@lru_cache(maxsize=1)
def _find_blas(modules_imported: int) -> ThreadpoolController:
    """Search the process's libraries, which is slow, again only after an import."""
    return ThreadpoolController().select(user_api="blas")
