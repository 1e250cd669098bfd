import io
import sys
import time

import dask
import dask.array as da
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from surestat import InputError
from surestat._core.data.partitions import Partitions, to_partitions
from surestat._core.execution import progress
from surestat._core.execution.threads import blocks, count_workers, serial_blas, thread_map


def test_threads_keep_the_order():
    def slower_first(i):
        time.sleep(0.01 * (i == 0))
        return i

    assert list(thread_map(slower_first, range(20), workers=3)) == list(range(20))


def test_workers_follow_the_limit_on_blas():
    with threadpool_limits(1):
        assert count_workers(None) == 1
    with pytest.raises(InputError, match="n_jobs is 0"):
        count_workers(0, "n_jobs")


def test_overlapping_holds_give_blas_its_threads_back():
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2):
        first, second = serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__()
        assert (threads(), count_workers(None)) == (1, 2)
        second.__exit__()
        assert threads() == 2


def test_blocks_cover_the_range():
    assert blocks(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]


def test_local_and_dask_partitions_agree():
    table = np.arange(20).reshape(10, 2)
    local = Partitions([lambda rows=rows: table[rows] for rows in blocks(10, 4)])
    for partitions in (local, local.on_dask(), to_partitions(da.from_array(table, (4, 1)))):
        with dask.config.set(scheduler="synchronous"):
            assert partitions.map(lambda p, tag: (p.shape, tag), "abc") == [
                ((4, 2), "a"),
                ((4, 2), "b"),
                ((2, 2), "c"),
            ]
            assert partitions.transformed(np.square).sum(np.sum) == np.sum(table**2)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", -1)
    assert list(progress.track(range(5), "Counting", 5)) == list(range(5))
    assert ("Counting" in screen.getvalue()) == is_terminal
