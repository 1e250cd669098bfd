import io
import os
import subprocess
import sys
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from surestat import InputError
from surestat._core.data.partitions import Partitions, pair_partitions, to_partitions
from surestat._core.execution import progress
from surestat._core.execution.threads import blocks, count_workers, serial_blas, thread_map

TWO_THREADS = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}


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


def test_negative_workers_count_back_from_the_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert [count_workers(n) for n in (-1, -2, -20)] == [8, 7, 1]


def test_a_blas_that_loads_later_is_held_too():
    code = """
from threadpoolctl import threadpool_info
from surestat._core.execution.threads import serial_blas
threads = lambda: [pool["num_threads"] for pool in threadpool_info()]
with serial_blas():
    import scipy.linalg
    allowed = max(threads())
    with serial_blas():
        assert set(threads()) == {1}
assert set(threads()) == {allowed}
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | TWO_THREADS, check=True)


def test_threads_that_leave_out_of_turn_give_blas_its_threads_back():
    code = """
from concurrent.futures import ThreadPoolExecutor
from surestat._core.execution.threads import count_workers, serial_blas
before, first, second = count_workers(None), ThreadPoolExecutor(1), ThreadPoolExecutor(1)
for step in (serial_blas().__enter__, serial_blas().__exit__):
    first.submit(step).result(), second.submit(step).result()
assert count_workers(None) == before
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | TWO_THREADS, check=True)


def test_a_dask_task_keeps_to_one_thread():
    def task(_):
        used = set(thread_map(lambda _: threading.get_ident(), range(9), workers=4))
        return count_workers(4), count_workers(None), used == {threading.get_ident()}

    with threadpool_limits(2):
        assert to_partitions(da.ones(4, chunks=2)).map(task) == [(1, 1, True)] * 2
        assert count_workers(None) == 2


def merged(folder, **options):
    """A merge of two Parquet folders, in which x equals y in every row."""
    keys = np.arange(600)
    dd.from_pandas(pd.DataFrame({"k": keys, "x": keys, "z": "a"}), 6).to_parquet(folder / "a")
    dd.from_pandas(pd.DataFrame({"k": keys, "y": keys})[::-1], 5).to_parquet(folder / "b")
    return dd.read_parquet(folder / "a").merge(dd.read_parquet(folder / "b"), on="k", **options)


@pytest.mark.parametrize("shuffle_method", [None, "disk"])
@pytest.mark.parametrize("recut", [False, True])
def test_columns_of_a_merge_stay_paired(tmp_path, shuffle_method, recut):
    table = merged(tmp_path, shuffle_method=shuffle_method)
    y = table["y"].repartition(npartitions=4) if recut else table["y"]
    pairs = pair_partitions(table[["x"]], y).map(lambda p: p[0]["x"].values - np.hstack(p[1]))
    assert np.hstack(pairs).tolist() == [0] * 600


def test_a_merge_gives_its_rows_in_one_order_on_every_pass(tmp_path):
    partitions = to_partitions(merged(tmp_path))
    first, *later = (partitions.map(lambda piece: piece["k"].tolist()) for _ in range(4))
    assert later == [first] * 3


def test_values_in_memory_are_cut_as_the_partitions_are():
    pieces = Partitions([lambda n=n: np.zeros(n) for n in (2, 0, 3)])
    for table in (pieces, pieces.on_dask()):
        assert pair_partitions(table, [*"abcde"]).map(lambda p: p[1]) == [
            [["a", "b"]],
            [[]],
            [["c", "d", "e"]],
        ]
    with pytest.raises(InputError, match="y has 4 values and X has 5 rows"):
        pair_partitions(pieces, [*"abcd"])
