"""One simulated figure, beside its Monte Carlo error and the value that it is held to."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

Source = Literal["paper", "theory", "ours"]
Relation = Literal["equal", "at most", "at least"]

_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Finding:
    """A figure, such as ``Finding.rate("level", rejected).against(0.05, "theory", "at most")``.

    Attributes
    ----------
    value, error
        The figure and its Monte Carlo standard error, which is 0 if nothing is random.
    reference, source
        What it is held to: a figure of the paper, a theoretical value, or another of our own.
    relation
        Whether the figure should equal the reference, or be at most or at least that.
    reference_error
        The reference's own standard error, if it was simulated or read from a plot.
    tolerance
        A stated allowance besides the errors, such as the rounding of a published figure.
    agrees
        Whether the figure is within three standard errors and the tolerance of its reference.
    """

    quantity: str
    value: float
    error: float = 0.0
    reference: float | None = None
    source: Source | None = None
    relation: Relation = "equal"
    reference_error: float = 0.0
    tolerance: float = 0.0
    agrees: bool | None = field(init=False)

    def __post_init__(self) -> None:
        # A field, so that the JSON holds it too.
        object.__setattr__(self, "agrees", self._judge())

    @classmethod
    def mean(cls, quantity: str, outcomes: ArrayLike) -> Self:
        """Average independent outcomes."""
        values = np.asarray(outcomes, dtype=float)
        return cls(quantity, float(values.mean()), float(values.std(ddof=1)) / len(values) ** 0.5)

    @classmethod
    def rate(cls, quantity: str, events: ArrayLike) -> Self:
        """Give the share of trials with an event. The error is Agresti and Coull's: never 0."""
        happened = np.asarray(events, dtype=bool)
        runs = len(happened) + 4
        centre = (int(happened.sum()) + 2) / runs
        return cls(quantity, float(happened.mean()), math.sqrt(centre * (1 - centre) / runs))

    @classmethod
    def quantile(cls, quantity: str, outcomes: ArrayLike, share: float = 0.5) -> Self:
        """Give a quantile, by default the median. The error comes from the ranks around it."""
        values = np.asarray(outcomes, dtype=float)
        rank_error = math.sqrt(share * (1 - share) / len(values))
        shares = np.clip([share - 2 * rank_error, share, share + 2 * rank_error], 0, 1)
        low, value, high = np.quantile(values, shares)
        return cls(quantity, float(value), float(rank_error * (high - low) / np.ptp(shares)))

    def against(
        self,
        reference: float,
        source: Source,
        relation: Relation = "equal",
        *,
        error: float = 0.0,
        tolerance: float = 0.0,
    ) -> Self:
        """Return the same figure beside a reference, whose own standard error is `error`."""
        return replace(
            self,
            reference=float(reference),
            source=source,
            relation=relation,
            reference_error=error,
            tolerance=tolerance,
        )

    def _judge(self) -> bool | None:
        if self.reference is None:
            return None
        gap = self.value - self.reference
        excess = {"equal": abs(gap), "at most": gap, "at least": -gap}[self.relation]
        allowed = _STANDARD_ERRORS * math.hypot(self.error, self.reference_error) + self.tolerance
        return bool(excess <= allowed)
