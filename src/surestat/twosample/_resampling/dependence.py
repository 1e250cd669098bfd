"""How much the rows of a sample depend on their neighbours, by the method of batch means.

The sum of L independent rows has L times the variance of one. The variance ratio V(L) is the
variance of the sums of L consecutive rows divided by that. It is 1 for independent rows, grows
with L for as long as rows remember each other, and ends at the design effect: the factor by which
dependence inflates the variance of a mean. Here it is estimated from overlapping windows of folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._input.scan import BUCKETS, FOLDS

_FROM_MIDDLE = np.append(np.arange(BUCKETS - 1) - (BUCKETS - 2) / 2, 0)
# For each bucket, scores that follow a column's level, its spread and its gaps.
SCORES = np.column_stack([_FROM_MIDDLE, np.abs(_FROM_MIDDLE), np.eye(BUCKETS)[-1]])
# For each bucket, whether it is at most the first, the second, and so on.
CUMULATIVE = np.triu(np.ones((BUCKETS, BUCKETS)))[:, :-1]

_WINDOWS = (1, 2, 4, 8, 16, 32)  # in folds
_MOVEMENT_WINDOW = 8
_FEWEST_ROWS = 20
# Over all windows and scores, under one independent table in a hundred passes this z-score.
_DETECTION_Z = 3.6
PLAIN_Z = 6.0  # Evidence that is beyond doubt.
# Blocks that are too long cost little, so weaker evidence is enough to lengthen them.
_MEMORY_Z = 2.5
_LARGEST_CORRELATION = 0.8
# Noise makes the largest of a column's variances up to this many times their mean.
_LARGEST_BY_CHANCE = 1.4


@dataclass(frozen=True)
class FoldSums:
    """Scores of each column, summed over each fold.

    Attributes
    ----------
    residuals : (folds, columns, scores)
        The sums about their mean, in units of a row's standard deviation.
    weights : (folds,)
        The variance of each sum if rows are independent.
    rows
        The number of rows.
    variance, skewness : (columns, scores)
        Those of a row's score.
    """

    residuals: Floats
    weights: Floats
    rows: int
    variance: Floats
    skewness: Floats

    @classmethod
    def of(cls, counts: Integers, scores: Floats = SCORES) -> "FoldSums":
        """Score the (columns, folds, buckets) counts of one sample."""
        sizes = counts[0].sum(axis=1)
        shares = counts.sum(axis=1) / sizes.sum()
        mean = shares @ scores
        centred = scores - mean[:, None]
        variance = (shares[..., None] * centred**2).sum(axis=1)
        deviation = np.where(variance > 1e-12, np.sqrt(variance), np.inf)
        skewness = (shares[..., None] * centred**2 * centred).sum(axis=1) / deviation**3
        residuals = (counts @ (centred / deviation[:, None])).transpose(1, 0, 2)
        return cls(residuals, sizes.astype(float), int(sizes.sum()), variance, skewness)

    def minus(self, other: "FoldSums") -> "FoldSums":
        """Return each fold's contribution to the difference of the two samples' means."""
        x, y = (s.residuals * (np.sqrt(s.variance) / s.rows) for s in (self, other))
        share = other.rows / (self.rows + other.rows)
        variance = share * self.variance + (1 - share) * other.variance
        return FoldSums(
            (x - y) / np.where(variance > 1e-12, np.sqrt(variance), np.inf),
            self.weights / self.rows**2 + other.weights / other.rows**2,
            min(self.rows, other.rows),
            variance,
            np.maximum(np.abs(self.skewness), np.abs(other.skewness)),
        )

    def only(self, columns: Mask) -> "FoldSums":
        """Return the sums with all but the given `columns` made constant."""
        kept = columns[:, None]
        return replace(self, residuals=self.residuals * kept, variance=self.variance * kept)

    def shared_movement(self, other: "FoldSums") -> float:
        """Correlate the levels of all columns in the two samples, over windows at one place."""
        a, b = (sums.window_sums(_MOVEMENT_WINDOW)[..., 0] for sums in (self, other))
        return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))

    def without_one_change(self) -> tuple["FoldSums", float]:
        """Centre the sums apart in the stretch that stands out most, and give its z-score too."""
        evidence = _excess_z(self)[:, 1:].max(axis=0)
        running = self._running.reshape(FOLDS + 1, -1)[:, evidence.argmax()]
        before = np.append(0, self.weights.cumsum()) / self.weights.sum()
        share = np.triu(before - before[:, None])
        z2 = np.triu(running - running[:, None]) ** 2 / np.maximum(share * (1 - share), 1e-9)
        start, stop = np.unravel_index(z2.argmax(), z2.shape)
        # The change may begin and end inside a fold, so the folds at its ends are parts too.
        part = np.digitize(np.arange(FOLDS), np.unique(np.add.outer([start, stop], [-1, 0, 1])))
        residuals = self.residuals.copy()
        for own in (part == k for k in np.unique(part)):
            weights = self.weights[own] / max(self.weights[own].sum(), 1e-300)
            residuals[own] -= weights[:, None, None] * residuals[own].sum(axis=0)
        return replace(self, residuals=residuals), float(np.sqrt(z2.max() / self.weights.sum()))

    @cached_property
    def varies(self) -> Mask:
        """Which scores of which columns are not constant."""
        return self.variance > 1e-12

    def window_sums(self, window: int) -> Floats:
        """Return the residuals summed over every run of `window` folds."""
        return self._running[window:] - self._running[:-window]

    def variance_ratio(self, window: int) -> Floats:
        """Return V for windows of so many folds, as (columns, scores)."""
        sums, weights = (
            self.window_sums(window),
            np.convolve(self.weights, np.ones(window), "valid"),
        )
        expected = weights @ (1 - weights / self.weights.sum())
        ratio = np.einsum("ijk,ijk->jk", sums, sums) / max(expected, 1e-300)
        return np.where(self.varies, ratio, 1.0)

    def neighbour_correlation(self, window: int) -> Floats:
        """Return the correlation of the sums of two adjacent windows, as (columns, scores)."""
        short, long = (self.variance_ratio(k) + 1e-9 for k in (window, 2 * window))
        return np.minimum(long / short - 1, 1)

    @cached_property
    def effective_columns(self) -> Floats:
        """For each score, the number of independent columns that would tell as much as these."""
        lengths = np.sqrt(np.square(self.residuals).sum(axis=0))
        unit = (self.residuals / np.maximum(lengths, 1e-300)).transpose(2, 1, 0).copy()
        gram = unit @ unit.mT if unit.shape[1] < FOLDS else unit.mT @ unit
        return np.maximum(self.varies.sum(axis=0) ** 2 / np.square(gram).sum((1, 2)).clip(1), 1)

    def pooled(self, values: Floats) -> Floats:
        """Average (columns, scores) values over the columns that vary."""
        return (values * self.varies).sum(axis=0) / np.maximum(self.varies.sum(axis=0), 1)

    @cached_property
    def _running(self) -> Floats:
        running = np.zeros((FOLDS + 1, *self.residuals.shape[1:]))
        np.cumsum(self.residuals, axis=0, out=running[1:])
        return running


def is_dependent(samples: Sequence[FoldSums], threshold: float = _DETECTION_Z) -> bool:
    """Whether V exceeds 1 beyond chance: in one column or over all, in one sample or in both."""
    samples = [sums for sums in samples if sums.rows >= _FEWEST_ROWS]
    if not samples:
        return False
    z = np.array([_excess_z(sums) for sums in samples])
    z = np.maximum(z.max(axis=0), z.sum(axis=0) / np.sqrt(len(z))).max(axis=(0, 2))
    return bool(z[0] > threshold or z[1:].max() > _among(len(z) - 1, threshold))


def memory(sums: FoldSums) -> float:
    """Return the rows in the longest window whose sum is clearly correlated with the next one's."""
    rows = float(sums.variance_ratio(1).max())
    for window in _WINDOWS[:-1]:
        z = sums.neighbour_correlation(window) * np.sqrt(min(FOLDS / window, sums.rows))
        pooled = sums.pooled(z) * np.sqrt(sums.effective_columns)
        if pooled.max() > _MEMORY_Z or z.max() > _among(z.size, _MEMORY_Z):
            rows = max(rows, window * sums.rows / FOLDS)
    return rows


def design_effects(samples: Sequence[FoldSums], windows: Sequence[int], *, serial: bool) -> Floats:
    """Return for each column the variance of its `CUMULATIVE` shares, over the largest possible.

    The largest possible variance of an indicator is 1/4 a row, which is what the confidence
    bounds for independent rows allow for. `serial` adds the correlation between the windows.
    """

    def pooled(factor: int) -> Floats:
        own = zip(samples, windows, strict=True)
        variances = np.mean([s.variance * s.variance_ratio(factor * k) for s, k in own], axis=0)
        plain = np.mean([sums.variance for sums in samples], axis=0)
        # The mean over the thresholds is precise. The largest guards against dependence at one.
        mean = variances.sum(axis=1) * plain.max(axis=1) / np.maximum(plain.sum(axis=1), 1e-300)
        return 4 * np.maximum(mean, variances.max(axis=1) / _LARGEST_BY_CHANCE)

    effects = pooled(1)
    if not serial:
        return effects
    correlation = (pooled(2) / np.maximum(effects, 1e-300) - 1).clip(0, _LARGEST_CORRELATION)
    return effects * (1 + correlation) / (1 - correlation)


def _excess_z(sums: FoldSums) -> Floats:
    """Return z-scores of V - 1 as (windows, 1 + columns, scores). The first is of their mean."""
    excess = np.array([sums.variance_ratio(window) - 1 for window in _WINDOWS])
    excess = np.concatenate([[[sums.pooled(own)] for own in excess], excess], axis=1)
    rows = np.array(_WINDOWS) * sums.rows / FOLDS
    steps = np.minimum(_WINDOWS, rows)
    variance = (4 / 3 + 2 / (3 * steps**2) - 2 / rows) / (FOLDS / np.array(_WINDOWS) - 1)
    variance = np.where(rows >= 1.5, variance, 1e9)[:, None, None]
    variance = variance / np.vstack([sums.effective_columns, np.ones_like(sums.variance)])
    # V has about a gamma distribution. Rare values, which may meet by chance, lengthen its tail.
    rarity = 2 * sums.skewness**2 / sums.rows
    scale = variance + np.vstack([sums.pooled(rarity) / sums.effective_columns, rarity])
    t = np.maximum(excess * scale / variance, -0.99)
    return np.sign(t) * np.sqrt(2 * variance * np.maximum(t - np.log1p(t), 0)) / scale


def _among(count: int, z: float) -> float:
    """Raise a threshold for one z-score to about the same chance for the largest of `count`."""
    return float(np.sqrt(z**2 + 2 * np.log(count)))
