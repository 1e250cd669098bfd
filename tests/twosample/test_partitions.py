"""The default test on data in pieces gives the answer that it gives in memory."""

import os
from functools import partial
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest

from surestat._core.data.partitions import Partitions
from surestat.twosample import compare
from tests.twosample.tables import customers, subjects


def assert_same(found, expected):
    assert found.pvalue == expected.pvalue
    assert found.column_pvalues == pytest.approx(expected.column_pvalues, rel=0.02)
    assert found.pair_pvalues == pytest.approx(expected.pair_pvalues)
    assert found.rows_used == expected.rows_used


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    x, y = customers(rng, 3000), customers(rng, 2000)
    return x.sort_values("region", ignore_index=True), y.sort_values("income", ignore_index=True)


def pieces(table, cuts=(0, 1, 1, 700, 1999, None)):
    return [table[start:stop] for start, stop in pairwise(cuts)]


def test_sorted_uneven_and_empty_partitions(tables):
    x, y = (Partitions([partial(lambda p: p, piece) for piece in pieces(t)]) for t in tables)
    assert_same(compare(x, y, rng=1), compare(*tables, rng=1))


def test_dask_arrays_chunked_both_ways_across_several_decks():
    x, y = np.random.default_rng(0).normal(size=(2, 140_000, 2))
    with dask.config.set(scheduler="synchronous"):
        found = compare(da.from_array(x, (50_000, 1)), da.from_array(y, (65_536, 2)), rng=1)
    assert_same(found, compare(x, y, rng=1))


def test_groups_that_span_partitions():
    rng = np.random.default_rng(0)
    samples = subjects(rng, [7] * 30), subjects(rng, [7] * 30, first=30)
    x, y = (np.column_stack(sample) for sample in samples)
    found = compare(da.from_array(x, 50), da.from_array(y, 64), groups=2, rng=1)
    assert_same(found, compare(x, y, groups=2, rng=1))


def test_a_worker_that_dies_changes_nothing(tables, client, tmp_path):
    def die_once(piece):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return piece
        os._exit(1)

    x, y = (dd.from_pandas(table, npartitions=4) for table in tables)
    found = compare(x, y.map_partitions(die_once, meta=y._meta), rng=1)
    assert (tmp_path / "died").exists()
    assert_same(found, compare(*tables, rng=1))
    client.wait_for_workers(2, timeout=60)
