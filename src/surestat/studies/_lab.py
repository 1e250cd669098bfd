"""Replicates on several processes.

The random numbers of a replicate depend only on the study's seed, the name of its experiment and
its own number. So neither the number of workers nor the other experiments can change a figure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks

T = TypeVar("T")

# Enough for a smooth progress bar and an even load, and few enough to cost nothing.
_BATCHES_PER_WORKER = 16


@dataclass(frozen=True)
class Lab:
    """How large a study is, and where its replicates run."""

    quick: bool = False
    seed: int = 0
    workers: int = 1

    def size(self, *, quick: T, full: T) -> T:
        """Choose a count of replicates, a list of settings or anything else by the study's size."""
        return quick if self.quick else full

    def rng(self, name: str, replicate: int = 0) -> np.random.Generator:
        """Return the random numbers of one replicate of the experiment called `name`."""
        key = (replicate, *name.encode())
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def replicate(self, name: str, trial: Callable[[np.random.Generator], T], runs: int) -> list[T]:
        """Return `runs` outcomes of ``trial(rng)``. The progress bar shows `name`.

        Calls with the same name see the same random numbers.
        """
        batches = blocks(runs, -(-runs // (_BATCHES_PER_WORKER * self.workers)))
        jobs = (delayed(self._run_batch)(name, trial, batch) for batch in batches)
        # One BLAS thread here as in the workers, so that even the rounding is the same.
        with threadpool_limits(1):
            pool = Parallel(
                self.workers, backend="loky", return_as="generator", inner_max_num_threads=1
            )
            return [outcome for batch in track(pool(jobs), name, len(batches)) for outcome in batch]

    def _run_batch(
        self, name: str, trial: Callable[[np.random.Generator], T], batch: slice
    ) -> list[T]:
        return [trial(self.rng(name, replicate)) for replicate in range(batch.start, batch.stop)]
