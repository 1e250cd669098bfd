"""Permutations of the bins' labels, as contrasts under which a unit feature has variance 1.

A contrast has one entry for each bin: positive in x, negative in y, and summing to 0 in each
stratum. Its product with a centred feature of length 1 is that feature's z-score.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask

BATCH = 1024
_LARGEST_CORRELATION = 0.97
_JOINT_QUANTILE = 0.75  # A family's one factor leans to its slower features.


class ResamplingScheme(Protocol):
    """The labellings that are equally likely under the null hypothesis."""

    def centre(self, features: Floats, *, jointly: bool = False) -> Floats:
        """Remove from (bins, ...) features the part that no labelling can change.

        `jointly` keeps the linear relations among the features, for a family to be whitened.
        """

    def observed(self) -> Floats:
        """Return the contrast of the data as they are, with shape (bins, 1)."""

    def shuffled(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield `count` random contrasts, in batches of shape (bins, batch)."""

    def smallest_pvalue(self) -> float:
        """Return the p-value below which no statistic can fall."""


@dataclass(frozen=True)
class StratifiedPermutations:
    """The observed split of the bins into x and y, and its shuffles within strata."""

    in_x: Mask
    strata: Integers

    def centre(self, features: Floats, *, jointly: bool = False) -> Floats:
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

    def smallest_pvalue(self) -> float:
        """Return the share of the labellings that are the observed one, or its mirror image."""
        sizes, in_x = np.bincount(self.strata), np.bincount(self.strata, self.in_x).astype(int)
        mirrored = bool(np.all(2 * in_x == sizes))
        return (1 + mirrored) / math.prod(map(math.comb, sizes.tolist(), in_x.tolist()))

    def _contrasts(self, in_x: Mask) -> Floats:
        size = np.bincount(self.strata)[self.strata]
        share = np.bincount(self.strata, self.in_x)[self.strata] / size
        deviation = np.sqrt(share * (1 - share) * size / (size - 1))
        return ((in_x - share.astype(np.float32)) / deviation.astype(np.float32)).T


@dataclass(frozen=True)
class BlockPermutations:
    """Permutations of whole `blocks`, each made of `parts` consecutive bins in time order.

    Adjacent blocks stay correlated, so the observed difference varies more than the permuted ones.
    For each feature that excess is estimated within the samples, and the difference between them
    is shrunk by it. The effect is that of a t statistic with a long-run variance.
    """

    blocks: StratifiedPermutations
    parts: int

    def centre(self, features: Floats, *, jointly: bool = False) -> Floats:
        """Give each bin its block's centred mean, with the samples' difference shrunk."""
        by_block = features.reshape(len(self.blocks.in_x), self.parts, features[0].size)
        means = self.blocks.centre(by_block.mean(axis=1))
        contrast = self.blocks.observed().astype(float)
        difference = contrast * (contrast.T @ means / np.square(contrast).sum())
        inflation = self._inflation(by_block)
        # Unequal factors would put a difference along directions that hardly vary.
        if jointly and inflation.size:
            inflation = np.quantile(inflation, _JOINT_QUANTILE, keepdims=True)
        means -= difference * (1 - inflation**-0.5)
        # The factor restores the variance of a single bin.
        return (means * self.parts**0.5).repeat(self.parts, axis=0).reshape(features.shape)

    def observed(self) -> Floats:
        """Return the contrast of the data as they are, with shape (bins, 1)."""
        return self._for_bins(self.blocks.observed())

    def shuffled(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield `count` random contrasts, in batches of shape (bins, batch)."""
        return map(self._for_bins, self.blocks.shuffled(count, rng))

    def smallest_pvalue(self) -> float:
        """Return the p-value below which no statistic can fall."""
        return self.blocks.smallest_pvalue()

    def _for_bins(self, contrasts: Floats) -> Floats:
        return (contrasts / np.float32(self.parts**0.5)).repeat(self.parts, axis=0)

    def _inflation(self, by_block: Floats) -> Floats:
        """Return each feature's long-run variance over that of a block, and at least 1.

        It is the larger of two estimates: by an AR(1) model of the bins, which is precise, and by
        the correlation of adjacent blocks, which also sees a slow movement under fast noise.
        """
        x, y = by_block[self.blocks.in_x], by_block[~self.blocks.in_x]
        series = [x - y] if self.blocks.strata[-1] else [x, y]
        series = [s.reshape(len(s) * self.parts, -1) - s.mean(axis=(0, 1)) for s in series]
        rho = _autocorrelation(series, 1).clip(0, _LARGEST_CORRELATION)
        within_block = 1 + 2 * sum((1 - k / self.parts) * rho**k for k in range(1, self.parts))
        by_model = (1 + rho) / (1 - rho) / within_block
        by_blocks = 1 + 2 * _autocorrelation(series, self.parts)
        # A sample of one block has no neighbour to be correlated with.
        return 1 + (np.maximum(by_model, by_blocks) - 1) * (1 - 1 / min(len(x), len(y)))


def _autocorrelation(series: Sequence[Floats], window: int) -> Floats:
    """Correlate the sums of adjacent windows of centred (time, features) series."""
    products, squares, windows = np.zeros(series[0].shape[1]), np.zeros(series[0].shape[1]), 0.0
    for values in series:
        running = np.pad(values, [(1, 0), (0, 0)]).cumsum(axis=0)
        sums = running[window:] - running[:-window]
        before, after = sums[:-window], sums[window:]
        products += (before * after).sum(axis=0)
        squares += (before**2 + after**2).sum(axis=0) / 2
        windows += len(values) / window
    rho = products / np.maximum(squares, 1e-300)
    # Centring each series biases the estimate downward.
    return rho + (len(series) + 2 * rho) / windows
