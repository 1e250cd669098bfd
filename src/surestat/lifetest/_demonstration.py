"""The zero-failure demonstration: what a test shows when every device survives it.

If n devices all survive, a reliability below (1 - level)^(1/n) is ruled out exactly. For Weibull
life of known shape, a test k times as long as the mission counts like k^shape devices each.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from surestat._core.checks import check_count, check_positive, check_probability
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat.lifetest._estimate import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Demonstration(Result):
    """The lower bound on `reliability` if all `devices` survive a test of `missions` lifetimes."""

    devices: int
    reliability: float
    confidence_level: float
    missions: float
    shape: float | None
    guarantee: Guarantee

    def summary(self) -> Summary:
        """Return the bound in a sentence."""
        test = "the mission" if self.missions == 1 else f"a test worth {self.missions:g} missions"
        level = f"{100 * self.confidence_level:g}%"
        answer = (
            f"If all {self.devices:,} devices survive {test}, the reliability over one mission is "
            f"at least {written(self.reliability)} with {level} confidence."
        )
        return Summary("Zero-failure demonstration", answer, self.guarantee)

    def plot(self) -> "Figure":
        """Draw the bound against the number of devices."""
        from surestat.lifetest._plot import plot_demonstration

        return plot_demonstration(self)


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
    missions
        The test time, times its acceleration factor, over the mission time.
    shape
        The Weibull shape, needed unless `missions` is 1.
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
