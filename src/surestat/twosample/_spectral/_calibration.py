"""From the candidates' statistics under every labelling to one p-value.

A candidate is a bandwidth with a regularisation. Arrays have a row for each candidate and a column
for each labelling, the observed one first. Values within a row's `rounding` count as ties.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats, Integers

CalibrationName = Literal["shared", "published"]

_ASSUMPTION = "If the rows of both samples are independent draws from one distribution,"
_EXACT = Guarantee(
    "finite-sample",
    f"{_ASSUMPTION} the chance of a p-value at or below any level is at most that level.",
)
_FUSED_ROUNDING = 1e-6


@dataclass(frozen=True)
class Calibrated:
    """A p-value, the statistic that it judges under each labelling, and the strongest candidate."""

    pvalue: float
    values: Floats
    strongest: int
    guarantee: Guarantee


def count_reaching(values: Floats, rounding: Floats | float) -> Integers:
    """Count the labellings, the observed one too, whose value reaches the observed value."""
    return np.sum(values >= values[..., :1] - rounding, axis=-1)


def calibrate_shared(values: Floats, rounding: Floats) -> Calibrated:
    """Fuse the candidates into one statistic, and rank its observed value among the permuted.

    The fusion treats all labellings alike, so the p-value is exact for any number of them.
    """
    evidence = _evidence(values, rounding)
    if len(values) == 1:
        fused, reaching = values[0], count_reaching(values, rounding)[0]
    else:
        top = evidence.max(axis=0)
        fused = top + np.log(np.exp(evidence - top).mean(axis=0))
        reaching = count_reaching(fused, _FUSED_ROUNDING * (1 + abs(fused[0])))
    return Calibrated(float(reaching / len(fused)), fused, int(evidence[:, 0].argmax()), _EXACT)


def calibrate_published(values: Floats, rounding: Floats, level: float) -> Calibrated:
    """Reject if any of c candidates passes the 1 - w level / c quantile of its permuted values.

    The largest w that keeps the level makes this Bonferroni's rule. With fewer than c / level
    labellings no w does: the quantile is then the largest permuted value, whatever the level.
    """
    candidates, labellings = values.shape
    reaching = count_reaching(values, rounding)
    strongest = int(np.lexsort((-_evidence(values, rounding)[:, 0], reaching))[0])
    pvalue = min(1.0, float(candidates * reaching[strongest] / labellings))
    if candidates / labellings <= level:
        return Calibrated(pvalue, values[strongest], strongest, _EXACT)
    if reaching[strongest] == 1:
        pvalue = min(level, 1 / labellings)
    statement = (
        f"With {labellings - 1:,} permutations for {candidates:,} candidates, the published rule "
        f"does not hold the level {level:g}: it may reject up to "
        f"{min(1, candidates / labellings):.1%} of true nulls. Give n_resamples of at least "
        f'{math.ceil(candidates / level) - 1:,}, or calibration="shared".'
    )
    return Calibrated(pvalue, values[strongest], strongest, Guarantee("none", statement))


def _evidence(values: Floats, rounding: Floats) -> Floats:
    """Put the candidates on one scale: minus log p up to a constant, if the tail is exponential."""
    q80, q98 = np.quantile(values, [0.8, 0.98], axis=1, keepdims=True)
    spread = np.maximum(q98 - q80, rounding)
    return np.where(abs(values - q80) > rounding, math.log(10) * (values - q80) / spread, 0.0)
