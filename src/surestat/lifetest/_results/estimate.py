"""An estimate of life or reliability, with its confidence bounds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat.lifetest._inference.bounds import METHODS, Method, Side
from surestat.lifetest._input.stress import describe
from surestat.lifetest._report.wording import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """A quantity at the condition `at`, between `low` and `high`.

    A side that was not asked for, or that the data cannot bound, is the end of the quantity's
    range: 0, infinity, or 1 for a reliability. `remark` then says why, if it is not the former.
    """

    quantity: str
    at: dict[Any, Any]
    value: float
    low: float
    high: float
    confidence_level: float
    side: Side
    method: Method
    remark: str
    guarantee: Guarantee

    def sentence(self) -> str:
        """Return the quantity, its estimate and its bounds as a sentence."""
        opening = f"At {describe(self.at)}, the" if self.at else "The"
        return f"{opening} {self.quantity} is {self.in_words()}."

    def in_words(self) -> str:
        """Return the estimate and its bounds."""
        if self.side == "lower" and self.low == 0 < self.value:
            return f"{written(self.value)}, but these data support no lower bound"
        low, high, value = map(written, (self.low, self.high, self.value))
        bounds = {"lower": f"at least {low}", "upper": f"at most {high}"}
        bounded = bounds.get(self.side, f"between {low} and {high}")
        return f"{value}, and with {100 * self.confidence_level:g}% confidence {bounded}"

    def summary(self) -> Summary:
        """Return the estimate, its bounds and their method."""
        notes = [f"The bounds come from {METHODS[self.method]}. {self.remark}".strip()]
        return Summary(f"The {self.quantity}", self.sentence(), self.guarantee, notes=notes)

    def plot(self) -> "Figure":
        """Draw the estimate and its bounds on a line."""
        from surestat.lifetest._report.plots import plot_estimate

        title = f"{self.quantity}{describe(self.at, ' at ')}"
        return plot_estimate(title, self.low, self.value, self.high, self.confidence_level)
