"""The result of a reliability demonstration."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat.lifetest._report.wording import written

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
        from surestat.lifetest._report.plots import plot_demonstration

        return plot_demonstration(self.devices, self.reliability, self.confidence_level)
