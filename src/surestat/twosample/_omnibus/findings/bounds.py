"""Confidence bounds on the distance between a column's two distributions.

For numbers the distance is Kolmogorov-Smirnov's, with a gap counted as the largest value. For text
it is the total variation distance. All bounds hold at every sample size for independent rows.
Dependent rows count as fewer: `rows` is always the effective number in each sample, and
`error_rate` is the chance that the interval misses.
"""

import math
from functools import lru_cache

import numpy as np

from surestat._core.types import Floats, Integers

_BISECTIONS = 40


@lru_cache(maxsize=16)
def ks_margin(n: float, m: float, error_rate: float) -> float:
    """Return how far the difference of two empirical distribution functions can be from the truth.

    By the one-sided Dvoretzky-Kiefer-Wolfowitz inequality, a sample's largest error in one
    direction is at most a Rayleigh variable of scale 1 / (2 sqrt(n)). The margin is a quantile of
    the sum of two of them, which is a quarter less than the sum of their quantiles.
    """
    a, b = 1 / (4 * n), 1 / (4 * m)

    def tail(s: float) -> float:
        apart = a * math.exp(-s * s / (2 * a)) + b * math.exp(-s * s / (2 * b))
        together = math.sqrt(2 * math.pi * a * b / (a + b)) * s * math.exp(-s * s / (2 * (a + b)))
        inside = sum(math.erf(s * math.sqrt(r / (2 * (a + b)))) for r in (a / b, b / a)) / 2
        return (apart + together * inside) / (a + b)

    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if tail(middle) > error_rate / 2 else (low, middle)
    return high


def ks_interval(counts: Integers, rows: Floats, error_rate: float) -> tuple[float, float]:
    """Bound the distance, given the (2, cells) counts on the grid of a numeric column."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    below = shares.cumsum(axis=1)
    # In a cell between two edges, all of one sample's rows might precede the other's.
    shares[:, 1::2] = 0
    margin = ks_margin(*rows, error_rate)
    least = np.abs(below[0] - below[1]).max()
    most = (below - (below - shares)[::-1]).max()
    return max(float(least - margin), 0.0), min(float(most + margin), 1.0)


def tv_interval(
    counts: Integers, rows: Floats, error_rate: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Bound the distance, given the (2, levels) counts of all levels, in a fixed order.

    The plain estimate is too large on average, so McDiarmid's inequality gives the upper bound.
    For the lower one, each half of the rows chooses the levels that grew, and the other half
    measures their growth. The Kolmogorov-Smirnov bound is better where few levels moved.
    """
    difference = _difference(counts)
    variance = float((1 / rows).sum())
    high = np.abs(difference).sum() / 2 + math.sqrt(variance * math.log(2 / error_rate) / 2)
    half = np.array([rng.multivariate_hypergeometric(own, own.sum() // 2) for own in counts])
    first, second = _difference(half), _difference(counts - half)
    held_out = (first[second > 0].sum() + second[first > 0].sum()) / 2
    low = max(
        held_out - math.sqrt(variance * math.log(4 / error_rate)),
        np.abs(difference.cumsum()).max() - ks_margin(*rows, error_rate / 4),
    )
    return max(float(low), 0.0), min(float(high), 1.0)


def allow_for_estimation(effects: Floats, freedom: float, error_rate: float) -> Floats:
    """Raise estimated design effects as Student's t raises a normal quantile, to at least 1."""
    from scipy.special import ndtri, stdtrit

    ratio = stdtrit(max(freedom, 1), error_rate / 2) / ndtri(error_rate / 2)
    return np.maximum(effects * ratio**2, 1)


def effective_rows(used: Floats, rows: Floats, design_effect: float) -> Floats:
    """Return how many independent rows are worth `used` rows, drawn from so many dependent ones."""
    return 1 / (1 / used + (design_effect - 1) / rows)


def _difference(counts: Integers) -> Floats:
    return counts[1] / counts[1].sum() - counts[0] / counts[0].sum()
