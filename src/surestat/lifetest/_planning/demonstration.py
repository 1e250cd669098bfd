"""A reliability demonstration: what a test shows when at most a few devices fail.

If f of n devices fail, the exact upper bound on the chance of failure is a beta quantile (Clopper
and Pearson 1934). With a known shape beta, a test k times as long as the mission lies beta log k
further along the family's z scale. For a Weibull, that makes each device count like k^beta.
"""

import bisect
import math

import numpy as np

from surestat.lifetest._likelihood.families import Family

MAX_DEVICES = 10**15


def reliability_shown(
    family: Family, shift: float, devices: float, failures: int, level: float
) -> float:
    """Return the lower bound for one mission, from a test that lies `shift` further in z."""
    from scipy.special import betaincinv

    failing = betaincinv(failures + 1, devices - failures, level)
    with np.errstate(divide="ignore"):
        return float(family.reliability(family.quantile(failing) - shift) if shift else 1 - failing)


def devices_needed(
    family: Family, shift: float, reliability: float, failures: int, level: float
) -> int | None:
    """Return the fewest devices that show `reliability`, or None if they are past all reason."""

    def enough(devices: int) -> bool:
        shown = reliability_shown(family, shift, devices, failures, level)
        # A reliability that was itself computed from so many devices must not need one more.
        return 1 - shown <= (1 - reliability) * (1 + 1e-12) + math.ulp(1.0) / 4

    devices = bisect.bisect_left(range(MAX_DEVICES), True, lo=failures + 1, key=enough)
    return devices if devices < MAX_DEVICES else None
