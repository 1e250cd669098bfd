"""One statistic from many, by a rule that treats the observed labelling like every permutation.

Each candidate statistic is put on the scale of -log p by two of its own permutation quantiles, as
if its tail were exponential. The fused statistic is the log of the weighted mean of the
exponentials, as in MMD-FUSE (Biggs, Schrab and Gretton, 2023). Since the rule is symmetric in the
labellings, its permutation p-value is exact, with no union bound over the candidates.
"""

import numpy as np

from surestat._core.types import Floats

# The tail probabilities at these quantiles differ by a factor of ten.
_QUANTILES = (0.8, 0.98)


def to_evidence(
    values: Floats, smallest_span: Floats | float, rounding: Floats | float = 0.0
) -> Floats:
    """Put (candidates, labellings) statistics on the scale of -log p, up to a shared constant.

    `smallest_span` bounds the distance between the two quantiles from below, so that the noise of
    a candidate that hardly varies is not magnified. Differences within `rounding` count as none.
    """
    low, high = np.quantile(values, _QUANTILES, axis=1, keepdims=True)
    excess = np.where(np.abs(values - low) <= rounding, 0.0, values - low)
    return np.log(10) * excess / np.maximum(high - low, smallest_span)


def fuse(evidence: Floats, weights: Floats | None = None) -> Floats:
    """Return one statistic for each labelling, from (candidates, labellings) evidence."""
    largest = evidence.max(axis=0)
    fused = largest + np.log(np.average(np.exp(evidence - largest), axis=0, weights=weights))
    if not np.isfinite(fused).all():  # NaN compares false, and would give the smallest p-value.
        raise FloatingPointError("The test statistic is not finite.")
    return fused
