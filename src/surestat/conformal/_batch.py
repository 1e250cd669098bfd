"""New rows, worked on block by block, whether they are in memory, in files or on a cluster."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar

import numpy as np

from surestat._core.data.partitions import is_partitioned, to_partitions
from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks, count_workers, thread_map
from surestat._core.types import Floats
from surestat.conformal._encoding import Census, Encoding
from surestat.conformal._table import Schema, Table

R = TypeVar("R")


class Batch:
    """The rows of one call: `rows` in all, with gaps in the numeric columns `gapped`."""

    def __init__(self, schema: Schema, X: Any, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs
        # Rows in memory are read once; partitions, which may not all fit, on every pass.
        self._tables = (
            to_partitions(X).transformed(schema.read)
            if is_partitioned(X)
            else to_partitions(schema.read(X))
        )
        outlines = self._tables.map(_outline)
        self._ends = np.cumsum([length for length, _ in outlines])
        self.rows = int(self._ends[-1])
        self.gapped: frozenset[int] = frozenset().union(*(gapped for _, gapped in outlines))

    def census(self, columns: Collection[int]) -> Census:
        """Count the values in these `columns`, over all partitions."""
        return self._tables.sum(partial(Census.of, columns=columns))

    def map(
        self, function: Callable[..., R], encoding: Encoding, block_rows: int, *aligned: Floats
    ) -> list[R]:
        """Return ``function(design, *its part of each aligned array)`` for each block of rows."""
        work = partial(_map_blocks, function, encoding, block_rows, self._n_jobs)
        by_partition = self._tables.map(work, *(np.split(a, self._ends[:-1]) for a in aligned))
        return [result for results in by_partition for result in results]


def _outline(table: Table) -> tuple[int, frozenset[int]]:
    return len(table.values), table.gapped


def _map_blocks(
    function: Callable[..., R],
    encoding: Encoding,
    block_rows: int,
    n_jobs: int | None,
    table: Table,
    *aligned: Floats,
) -> list[R]:
    def work(rows: slice) -> R:
        return function(encoding(table.values[rows]), *(array[rows] for array in aligned))

    parts = blocks(len(table.values), block_rows)
    results = thread_map(work, parts, count_workers(n_jobs, "n_jobs") if len(parts) > 1 else 1)
    return list(track(results, "Predicting", len(parts)))
