"""The result of a reliability demonstration."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._planning.demonstration import reliability_shown
from surestat.lifetest._report.wording import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Demonstration(Result):
    """The lower bound on `reliability` if at most `failures` of `devices` fail in `missions`."""

    devices: int
    failures: int
    reliability: float
    confidence_level: float
    missions: float
    shape: float | None
    family: str
    guarantee: Guarantee

    def summary(self) -> Summary:
        """Return the bound in a sentence."""
        test = "the mission" if self.missions == 1 else f"a test worth {self.missions:g} missions"
        level = f"{100 * self.confidence_level:g}%"
        outcome = f"all {self.devices:,} devices survive"
        if self.failures:
            outcome = f"all but {self.failures:,} of {self.devices:,} devices survive"
        answer = (
            f"If {outcome} {test}, the reliability over one mission is "
            f"at least {written(self.reliability)} with {level} confidence."
        )
        return Summary("Reliability demonstration", answer, self.guarantee)

    def plot(self) -> "Figure":
        """Draw the bound against the number of devices."""
        from surestat.lifetest._report.plots import plot_demonstration

        life, shift = FAMILIES[self.family], (self.shape or 1.0) * math.log(self.missions)
        sizes = np.linspace(max(self.devices / 4, self.failures + 1), 3 * self.devices, 200)
        shown = [
            reliability_shown(life, shift, n, self.failures, self.confidence_level) for n in sizes
        ]
        point = (self.devices, self.reliability)
        return plot_demonstration(sizes, shown, point, self.failures, self.confidence_level)
