"""Blocks of work on several cores. Results keep their order, so `workers` never changes one."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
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
        return min((pool["num_threads"] for pool in _blas().info()), default=1)
    return (os.cpu_count() or 1) if workers == -1 else check_count(argument, workers)


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def thread_map(function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Yield ``function(item)`` in order, with only a few results held at a time."""
    if workers == 1 or len(items) < 2:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    # BLAS's own threads would compete with ours for the same cores.
    with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@cache
def _blas() -> ThreadpoolController:
    import numpy  # noqa: F401  (it loads the BLAS that the controller looks for)

    return ThreadpoolController().select(user_api="blas")
