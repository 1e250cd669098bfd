"""A test plan, and how it reads."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats
from surestat.lifetest._input.stress import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class PlannedCell:
    """A group of devices to hold at `stress` and inspect at `time`."""

    stress: dict[Any, Any]
    time: float
    devices: int
    probability: float


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """An allocation of devices, and what to expect from it if the planning values are true.

    Attributes
    ----------
    life
        The percentile at use that the planning values imply.
    precision
        The ratio of its estimate to its one-sided Rao lower bound if the counts are as expected,
        so about the median over real tests. It is infinite if those counts support no bound.
    no_estimate
        The share of the simulated tests in which maximum likelihood does not exist.
    spread
        The 5% and 95% points of the estimate over the other simulated tests.
    """

    cells: list[PlannedCell]
    devices: int
    quantity: str
    use: dict[Any, Any]
    life: float
    precision: float
    confidence_level: float
    no_estimate: float
    spread: tuple[float, float]
    n_resamples: int
    guarantee: Guarantee
    _estimates: Floats

    def summary(self) -> Summary:
        """Return the allocation, its precision and its risk."""
        bound = (
            f"{100 * self.confidence_level:g}% lower bound on the {self.quantity}"
            f"{describe(self.use, ' at ')}"
        )
        outcome = f"puts the {bound} a factor of {self.precision:.3g} below its estimate"
        if math.isinf(self.precision) or self.no_estimate > 0.5:
            outcome = f"is too small to give a {bound}"
        answer = (
            f"With {self.devices:,} devices in these {len(self.cells)} cells, a typical test "
            f"{outcome}. The chance that it gives no estimate is {self.no_estimate:.1%}."
        )
        header = (*map(str, self.use), "time", "devices", "chance of failure", "expected failures")
        rows = [
            (*c.stress.values(), c.time, c.devices, c.probability, c.devices * c.probability)
            for c in self.cells
        ]
        low, high = map(format_number, self.spread)
        note = f"The planning values put the {self.quantity} at {format_number(self.life)}. "
        if len(self._estimates):
            note += (
                f"In {self.n_resamples:,} simulated tests, 90% of its estimates lay from {low} to "
                f"{high}. "
            )
        note += (
            "A plan with few cells cannot reveal a wrong model; to check the model too, put some "
            "devices in every cell (least_per_cell=, --least-per-cell)."
        )
        return Summary(
            "Life test plan", answer, self.guarantee, [Table("Plan", header, rows)], [note]
        )

    def plot(self) -> "Figure":
        """Draw the allocation and the simulated estimates."""
        from surestat.lifetest._report.plots import plot_plan

        cells = [
            (describe(c.stress | {"time": c.time}), c.devices, c.probability) for c in self.cells
        ]
        return plot_plan(
            cells, self.quantity, self.life, self.spread, self._estimates, self.no_estimate
        )
