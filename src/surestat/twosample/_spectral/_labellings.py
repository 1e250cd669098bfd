"""The observed labelling of the tested rows, and its permutations, a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surestat._core.progress import track
from surestat._core.threads import blocks
from surestat._core.types import Floats

BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Labellings:
    """Pooled `rows`, of which the first `marked` are one sample, to be permuted `count` times."""

    rows: Floats
    marked: int
    count: int

    @classmethod
    def of(cls, x: Floats, y: Floats, count: int) -> "Labellings":
        """Mark the smaller sample: the other's sums come by subtraction, and so lose no digits."""
        smaller, larger = sorted((x, y), key=len)
        return cls(np.concatenate([smaller, larger]), len(smaller), count)

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of marked and of unmarked rows."""
        return self.marked, len(self.rows) - self.marked

    def deal(self, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """Yield blocks of rows with their 0/1 marks, of shape (rows, 1 + count), observed first.

        A block draws its share of the marks that are left, and shuffles them. That is a uniform
        permutation of all the rows, in memory that does not grow with them.
        """
        left = np.full(self.count, self.marked)
        spans = blocks(len(self.rows), BLOCK_ROWS)
        for span in track(spans, "Permuting", len(spans)):
            positions = np.arange(span.stop - span.start)
            dealt = rng.hypergeometric(left, len(self.rows) - span.start - left, len(positions))
            left = left - dealt
            marks = (positions < np.append(self.marked - span.start, dealt)[:, None]).astype(float)
            rng.permuted(marks[1:], axis=1, out=marks[1:])
            yield self.rows[span], marks.T
