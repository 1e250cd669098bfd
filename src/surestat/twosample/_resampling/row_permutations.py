"""The observed labelling of the tested rows, and its permutations, a block of rows at a time.

A labelling marks the rows of the smaller sample with 1. Each block draws its number of marks from
the hypergeometric distribution and shuffles them, which gives a uniform permutation of all the
rows without ever holding it whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks, thread_map
from surestat._core.types import Floats, Integers

T = TypeVar("T")
R = TypeVar("R")

BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Block:
    """Consecutive rows, with the number of them that each labelling marks."""

    rows: Floats
    counts: Integers
    seed: int

    def marks(self) -> Floats:
        """Return 0 or 1 for each row and labelling. The observed labelling is the first."""
        marks = (np.arange(len(self.rows)) < self.counts[:, None]).astype(float)
        np.random.default_rng(self.seed).permuted(marks[1:], axis=1, out=marks[1:])
        return marks.T


@dataclass(frozen=True)
class RowPermutations:
    """Pooled `rows` in `blocks`. The first of the two `sizes` is that of the marked sample."""

    rows: Floats
    sizes: tuple[int, int]
    blocks: Sequence[Block]
    workers: int

    @classmethod
    def of(
        cls, x: Floats, y: Floats, permutations: int, rng: np.random.Generator, workers: int = 1
    ) -> "RowPermutations":
        """Mark the smaller sample: the other's sums come by subtraction, and so lose no digits."""
        smaller, larger = sorted((x, y), key=len)
        rows, assigned = np.concatenate([smaller, larger]), []
        left = np.full(permutations, len(smaller))
        for span in blocks(len(rows), BLOCK_ROWS):
            size = span.stop - span.start
            shares = rng.hypergeometric(left, len(rows) - span.start - left, size)
            left -= shares
            counts = np.append(np.clip(len(smaller) - span.start, 0, size), shares)
            assigned.append(Block(rows[span], counts, int(rng.integers(2**63))))
        return cls(rows, (len(smaller), len(larger)), assigned, workers)

    def map(self, function: Callable[[T], R], parts: Sequence[T]) -> Iterator[R]:
        """Work on parts of the rows, in order, on the workers and with a progress bar."""
        return track(thread_map(function, parts, self.workers), "Permuting", len(parts))
