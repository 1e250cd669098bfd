"""From the candidates' statistics under every labelling to one p-value.

A candidate is a bandwidth with a regularisation. Arrays have a row for each candidate and a column
for each labelling, the observed one first. Values within a row's `rounding` count as ties.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.twosample._resampling.fusion import fuse, to_evidence
from surestat.twosample._resampling.pvalues import count_at_least, permutation_pvalue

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


def calibrate_shared(values: Floats, rounding: Floats) -> Calibrated:
    """Fuse the candidates into one statistic, and rank its observed value among the permuted.

    The fusion treats all labellings alike, so the p-value is exact for any number of them.
    """
    evidence = to_evidence(values, rounding, rounding)
    if len(values) == 1:
        fused, tolerance = values[0], rounding[0]
    else:
        fused = fuse(evidence)
        tolerance = _FUSED_ROUNDING * (1 + abs(fused[0]))
    pvalue = permutation_pvalue(fused, tolerance)
    return Calibrated(pvalue, fused, int(evidence[:, 0].argmax()), _EXACT)


def calibrate_published(values: Floats, rounding: Floats, level: float) -> Calibrated:
    """Reject if any of c candidates passes the 1 - w level / c quantile of its permuted values.

    The largest w that keeps the level makes this Bonferroni's rule. With fewer than c / level
    labellings no w does: the quantile is then the largest permuted value, whatever the level.
    """
    candidates, labellings = values.shape
    as_large = count_at_least(values, rounding)
    strongest = int(np.lexsort((-to_evidence(values, rounding, rounding)[:, 0], as_large))[0])
    pvalue = min(1.0, float(candidates * as_large[strongest] / labellings))
    if candidates / labellings <= level:
        return Calibrated(pvalue, values[strongest], strongest, _EXACT)
    if as_large[strongest] == 1:
        pvalue = min(level, 1 / labellings)
    statement = (
        f"With {labellings - 1:,} permutations for {candidates:,} candidates, the published rule "
        f"does not hold the level {level:g}: it may reject up to "
        f"{min(1, candidates / labellings):.1%} of true nulls. Give n_resamples of at least "
        f'{math.ceil(candidates / level) - 1:,}, or calibration="shared".'
    )
    return Calibrated(pvalue, values[strongest], strongest, Guarantee("none", statement))
