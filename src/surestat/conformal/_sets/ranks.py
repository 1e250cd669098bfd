"""Which order statistic a confidence level asks for, in arithmetic that cannot be off by one."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from surestat._core.types import Floats

# The float 0.55 lies just above 55/100. A few units in its last place are rounding, not intent.
_ROUNDING = 1 - Fraction(1, 2**50)


def conformal_rank(level: float, scored: int) -> int:
    """Return k = ceil(level (scored + 1)).

    A candidate is in the set if its score is at most the k-th smallest of the `scored` training
    scores, that is, if at least ``scored + 1 - k`` of them are as large as its own.
    """
    return math.ceil(Fraction(level) * _ROUNDING * (scored + 1))


def conformal_pvalue(count: ArrayLike, scored: ArrayLike) -> Floats:
    """Return (count + 1) / (scored + 1), where `count` training scores reach the new row's.

    The result is lowered by about 1e-15, so that ``p > 1 - level`` agrees with `conformal_rank`
    in floating point, where 0.1 exceeds 1 - 0.9.
    """
    below = np.subtract(scored, count) / np.add(scored, 1)
    return np.maximum(1 - (below + 2.0**-50 * (below > 0)), 0.0)


def rows_needed(level: float) -> int:
    """Return the fewest scored rows for which the set is not the whole line."""
    meant = Fraction(level) * _ROUNDING
    return math.ceil(meant / (1 - meant))


def coverage_range(
    level: float, scored: int, tested: int, tail: float = 0.005
) -> tuple[float, float]:
    """Return roughly where the coverage of `tested` new rows falls, but for `tail` on each side.

    Both samples are random. The count is beta-binomial for split conformal sets; for full
    conformal ones that law is a guide only.
    """
    k, hits = min(conformal_rank(level, scored), scored), np.arange(tested + 1)
    misses = tested - hits
    logs = betaln(hits + k, misses + scored + 1 - k) - betaln(hits + 1, misses + 1)
    cumulative = np.exp(logs - logs.max()).cumsum()
    low, high = cumulative.searchsorted(cumulative[-1] * np.array([tail, 1 - tail])) / tested
    return float(low), float(high)
