"""A solved fixed point, and the residuals and intervals that follow from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat._core.types import Floats
from surestat.conformal.theory._losses import EvenLoss, Pinball
from surestat.conformal.theory._population import Population
from surestat.conformal.theory._systems import positive_root

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Limit(Result):
    """What a fit and its intervals tend to as n and d grow with d / n = `ratio`.

    Attributes
    ----------
    c, error
        The fixed point. `error` is the length of (fitted b - true b).
    intercept
        The fitted intercept of quantile regression; the other models have none.
    naive_margin, naive_coverage
        The naive interval is ``x @ b`` plus or minus this quantile of the training rows' absolute
        residuals, and covers this share of new rows. For quantile regression the margin is the
        intercept, and the bound is one-sided.
    margin
        The mean of `margin_at` over the rows.
    width, naive_width
        Twice the margins; infinite for a one-sided bound.
    """

    model: str
    confidence_level: float
    c: float
    error: float
    guarantee: Guarantee
    _rows: Population
    _loss: EvenLoss | Pinball
    intercept: float = 0.0

    _derived = ("ratio", "naive_coverage", "naive_margin", "naive_width", "margin", "width")

    @property
    def ratio(self) -> float:
        """Columns per training row."""
        return self._rows.ratio

    @cached_property
    def naive_margin(self) -> float:
        """The distance from ``x @ b`` to the end of the naive interval."""
        if isinstance(self._loss, Pinball):
            return self.intercept
        share = (1 + self.confidence_level) / 2
        return positive_root(lambda q: self.residual_cdf(q, in_sample=True) - share)

    @property
    def naive_coverage(self) -> float:
        """The share of new rows that the naive interval covers."""
        if isinstance(self._loss, Pinball):
            return float(self.residual_cdf(0.0))
        return float(2 * self.residual_cdf(self.naive_margin) - 1)

    @property
    def margin(self) -> float:
        """The mean distance from ``x @ b`` to the end of the full conformal interval."""
        return self._rows.mean(self.margin_at(np.sqrt(self._rows.squared_scales)))

    @property
    def width(self) -> float:
        """The mean width of the full conformal interval."""
        return math.inf if isinstance(self._loss, Pinball) else 2 * self.margin

    @property
    def naive_width(self) -> float:
        """The width of the naive interval."""
        return math.inf if isinstance(self._loss, Pinball) else 2 * self.naive_margin

    def margin_at(self, scale: ArrayLike) -> Any:
        """Return the full conformal margin of a row of this scale: Q + scale^2 c loss'(Q).

        Q is the naive margin. For quantile regression it is the mean over the random dual.
        """
        if isinstance(self._loss, Pinball):
            slope = self.confidence_level - 0.5
        else:
            slope = self._loss.psi(np.array([self.naive_margin])).item()
        return self.naive_margin + np.square(scale) * self.c * slope

    def residual_cdf(self, residual: ArrayLike, *, in_sample: bool = False) -> Any:
        """Return the share of new rows, or of training rows, with a residual of at most this."""
        outside: Floats = np.asarray(residual, dtype=float)[..., None]
        if in_sample:
            outside = outside + self.c * self._rows.squared_scales * self._loss.psi(outside)
        standard = (outside + self.intercept) / self._rows.spreads(self.error)
        return ndtr(standard) @ self._rows.weights

    def summary(self) -> Summary:
        """Return the naive interval's coverage, and the numbers behind it."""
        kind = "bound" if isinstance(self._loss, Pinball) else "interval"
        answer = (
            f"With {self.ratio:g} columns per row, the naive {100 * self.confidence_level:g}% "
            f"{kind} of {self.model} covers {self.naive_coverage:.1%} of new rows."
        )
        numbers = [
            ("error of the coefficients", self.error),
            ("c", self.c),
            ("naive margin", self.naive_margin),
            ("full conformal margin, mean", self.margin),
        ]
        title = f"The limit of {self.model}"
        return Summary(
            title, answer, self.guarantee, [Table(title, ("quantity", "value"), numbers)]
        )

    def plot(self) -> "Figure":
        """Draw the two laws of residuals, and the two margins against a row's scale."""
        from surestat._core.reporting.plotting import new_figure

        figure, (laws, margins) = new_figure(2)
        reach = 3 * self._rows.mean(self._rows.spreads(self.error))
        residuals = np.linspace(-reach, reach, 601) - self.intercept
        laws.plot(residuals, self.residual_cdf(residuals), label="new rows")
        laws.plot(residuals, self.residual_cdf(residuals, in_sample=True), label="training rows")
        laws.set(xlabel="residual", ylabel="share at or below")
        scales = np.linspace(0, math.sqrt(self._rows.squared_scales.max()))
        margins.plot(scales, self.margin_at(scales), label="full conformal")
        margins.plot(scales, np.full_like(scales, self.naive_margin), label="naive")
        margins.set(xlabel="scale of the row", ylabel="margin")
        laws.legend()
        margins.legend()
        return figure
