"""Labellings of the bins, as contrasts under which every unit feature has variance 1."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask

_BATCH = 1024
# Statistics that are equal in exact arithmetic differ by this much in single precision.
_TIE = 1e-4


@dataclass(frozen=True)
class Labellings:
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
        for batch in blocks(count, _BATCH):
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


def reaches(shuffled: Floats, observed: Floats) -> Mask:
    """Say which shuffled statistics exceed the observed one, or tie with it."""
    return shuffled >= observed - _TIE * (1 + np.abs(observed))
