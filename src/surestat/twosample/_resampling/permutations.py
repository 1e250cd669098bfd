"""Permutations of the bins' labels, as contrasts under which a unit feature has variance 1.

A contrast has one entry for each bin: positive in x, negative in y, and summing to 0 in each
stratum. Its product with a centred feature of length 1 is that feature's z-score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask

BATCH = 1024


class ResamplingScheme(Protocol):
    """The labellings that are equally likely under the null hypothesis."""

    def centre(self, features: Floats) -> Floats:
        """Remove from (bins, ...) features the part that no labelling can change."""

    def observed(self) -> Floats:
        """Return the contrast of the data as they are, with shape (bins, 1)."""

    def shuffled(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield `count` random contrasts, in batches of shape (bins, batch)."""


@dataclass(frozen=True)
class StratifiedPermutations:
    """The observed split of the bins into x and y, and its shuffles within strata."""

    in_x: Mask
    strata: Integers

    def centre(self, features: Floats) -> Floats:
        """Subtract the mean of each stratum from (bins, ...) features."""
        if self.strata[-1] == 0:
            return features - features.mean(axis=0)
        sizes = np.bincount(self.strata)
        totals = np.add.reduceat(features, sizes.cumsum() - sizes)
        return features - (totals.T / sizes).T[self.strata]

    def observed(self) -> Floats:
        """Return the contrast of the data as they are, with shape (bins, 1)."""
        return self._contrasts(self.in_x[None])

    def shuffled(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield `count` random contrasts, in batches of shape (bins, batch)."""
        sizes = np.bincount(self.strata)
        for batch in blocks(count, BATCH):
            keys = rng.integers(
                2**32, size=(batch.stop - batch.start, len(self.in_x)), dtype=np.uint32
            )
            in_x = np.empty(keys.shape, bool)
            for stop, size in zip(sizes.cumsum(), sizes, strict=True):
                stratum = slice(stop - size, stop)
                k = self.in_x[stratum].sum()
                in_x[:, stratum] = keys[:, stratum] < np.partition(keys[:, stratum], k)[:, [k]]
            yield self._contrasts(in_x)

    def _contrasts(self, in_x: Mask) -> Floats:
        size = np.bincount(self.strata)[self.strata]
        share = np.bincount(self.strata, self.in_x)[self.strata] / size
        deviation = np.sqrt(share * (1 - share) * size / (size - 1))
        return ((in_x - share.astype(np.float32)) / deviation.astype(np.float32)).T
