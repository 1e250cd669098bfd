"""One statistic from many, by a rule that treats the observed labelling like every shuffle.

Each candidate is put on the scale of -log p by two of its own permutation quantiles, as if its
tail were exponential. The fused statistic is the log of the weighted mean of the exponentials.
Since the rule is symmetric in the labellings, its permutation p-value is exact, with no union
bound over the candidates.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from surestat._core.execution.progress import track
from surestat._core.types import Floats
from surestat.twosample._default.candidates import Candidate
from surestat.twosample._default.permutations import Labellings

# Keeps the rounding noise of a candidate that hardly varies from being magnified.
_SMALLEST_SPAN = 0.5


def fused_statistics(
    candidates: Sequence[Candidate],
    labellings: Labellings,
    n_resamples: int,
    rng: np.random.Generator,
) -> Floats:
    """Return the fused statistic of the observed labelling, then those of the shuffles."""
    shuffles = track(labellings.shuffled(n_resamples, rng), "Permuting", -(-n_resamples // 1024))
    batches = chain([labellings.observed()], shuffles)
    values = np.hstack([[c.statistic(batch) for c in candidates] for batch in batches], dtype=float)
    return fuse(values, np.array([candidate.weight for candidate in candidates], float))


def fuse(values: Floats, weights: Floats) -> Floats:
    """Fuse (candidates, labellings) statistics."""
    low, high = np.quantile(values, [0.8, 0.98], axis=1, keepdims=True)
    evidence = np.log(10) * (values - low) / np.maximum(high - low, _SMALLEST_SPAN)
    largest = evidence.max(axis=0)
    fused = largest + np.log(weights @ np.exp(evidence - largest) / weights.sum())
    if not np.isfinite(fused).all():  # NaN compares false, and would give the smallest p-value.
        raise FloatingPointError("The test statistic is not finite.")
    return fused
