"""The zero-failure demonstration: what a test shows when every device survives it.

If n devices all survive, a reliability below (1 - level)^(1/n) is ruled out exactly. For Weibull
life of known shape, a test k times as long as the mission counts like k^shape devices each.
"""

import math

from surestat._core.checks import check_count, check_positive, check_probability
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat.lifetest._results.demonstration import Demonstration


def demonstrate(
    *,
    devices: int | None = None,
    reliability: float | None = None,
    confidence_level: float = 0.95,
    missions: float = 1.0,
    shape: float | None = None,
) -> Demonstration:
    """Return the reliability that `devices` survivors show, or the devices that it takes.

    Parameters
    ----------
    devices, reliability
        Give one, and get the other.
    confidence_level
        The confidence of the bound.
    missions
        The test time, times its acceleration factor, over the mission time.
    shape
        The Weibull shape, needed unless `missions` is 1.

    Returns
    -------
    Demonstration
        With both `devices` and `reliability`.
    """
    if (devices is None) == (reliability is None):
        raise InputError("Give either the devices that survived, or the reliability to show.")
    log_risk = math.log1p(-check_probability("confidence_level", confidence_level))
    missions = check_positive("missions", missions)
    shape = None if shape is None else check_positive("shape", shape)
    assumption, worth = "", 1.0
    if missions != 1:
        if shape is None:
            raise InputError(
                f"missions is {missions:g}; give the Weibull shape, which relates that test to one "
                "mission."
            )
        if abs(shape * math.log(missions)) > 100:
            raise InputError(
                f"missions is {missions:g} and shape {shape:g}; bring them nearer to 1."
            )
        assumption, worth = f", and their life is Weibull with shape {shape:g}", missions**shape
    if devices is None:
        hazard = -math.log(check_probability("reliability", reliability))
        devices = max(math.ceil(-log_risk / (worth * hazard) - 1e-9), 1)
    devices = check_count("devices", devices)
    guarantee = Guarantee(
        "finite-sample",
        "The bound is exact at any size, if the number of devices was fixed in advance, they are "
        f"independent and like those in service{assumption}.",
    )
    bound = math.exp(log_risk / (devices * worth))
    return Demonstration(devices, bound, confidence_level, missions, shape, guarantee)
