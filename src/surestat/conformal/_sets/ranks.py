"""Which order statistic a confidence level asks for, in arithmetic that cannot be off by one."""

import math
from fractions import Fraction

import numpy as np
from scipy.special import betaln

# The float 0.55 lies just above 55/100. A few units in its last place are rounding, not intent.
_ROUNDING = 1 - Fraction(1, 2**50)


def conformal_rank(level: float, scored: int) -> int:
    """Return k = ceil(level (scored + 1)).

    A candidate is in the set if its score is at most the k-th smallest of the `scored` training
    scores, that is, if at least ``scored + 1 - k`` of them are as large as its own.
    """
    return math.ceil(Fraction(level) * _ROUNDING * (scored + 1))


def rows_needed(level: float) -> int:
    """Return the fewest scored rows for which the set is not the whole line."""
    meant = Fraction(level) * _ROUNDING
    return math.ceil(meant / (1 - meant))


def coverage_range(level: float, scored: int, tested: int) -> tuple[float, float]:
    """Return roughly where the coverage of `tested` new rows falls, for 99 samples in 100.

    Both samples are random. The count is beta-binomial for split conformal sets; for full
    conformal ones that law is a guide only.
    """
    k, hits = min(conformal_rank(level, scored), scored), np.arange(tested + 1)
    misses = tested - hits
    logs = betaln(hits + k, misses + scored + 1 - k) - betaln(hits + 1, misses + 1)
    cumulative = np.exp(logs - logs.max()).cumsum()
    low, high = cumulative.searchsorted(cumulative[-1] * np.array([0.005, 0.995])) / tested
    return float(low), float(high)
