"""Permutation p-values, and their adjustment for multiple testing.

The observed labelling counts as one of the permutations and ties count against it, so a p-value is
never 0 and is valid for any number of permutations (Phipson and Smyth, 2010).
"""

import numpy as np

from surestat._core.types import Floats, Integers, Mask

# The level at which changes are named, and one minus the confidence of the bounds.
LEVEL = 0.05
# Statistics that are equal in exact arithmetic differ by this share in single precision.
_SINGLE_PRECISION_TIE = 1e-4


def at_least(permuted: Floats, observed: Floats, rounding: Floats | float | None = None) -> Mask:
    """Say which permuted statistics exceed the observed one, or are within `rounding` of it."""
    if rounding is None:
        rounding = _SINGLE_PRECISION_TIE * (1 + np.abs(observed))
    return permuted >= observed - rounding


def count_at_least(values: Floats, rounding: Floats | float | None = None) -> Integers:
    """Count the (..., labellings) values at least as large as the first, the observed one."""
    return np.sum(at_least(values, values[..., :1], rounding), axis=-1)


def permutation_pvalue(values: Floats, rounding: Floats | float | None = None) -> float:
    """Return the p-value of a statistic, given its observed value and then its permuted ones."""
    return float(count_at_least(values, rounding) / len(values))


def holm(pvalues: Floats) -> Floats:
    """Adjust p-values by Holm's step-down rule, which controls the family-wise error rate."""
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)
