"""Predictions with their intervals, as a result to read."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._sets.ranks import coverage_range
from surestat.conformal._sets.sets import Sets

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Result):
    """What an estimator's `assess` returns.

    Attributes
    ----------
    prediction, lower, upper
        For each new row, the point prediction and the ends of the interval around its set.
    pieces
        How many separate intervals make up each set; 0 if it is empty.
    observed
        The true values, with NaN where unknown, or None if none is known.
    coverage
        The share of the known values that lie in their intervals, or None.
    """

    prediction: Floats
    lower: Floats
    upper: Floats
    pieces: Integers
    observed: Floats | None
    confidence_level: float
    target: str | None
    model: str
    training_rows: int
    columns: tuple[Hashable, ...]
    guarantee: Guarantee

    _derived = ("coverage", "median_width")

    @classmethod
    def of(cls, points: Floats, sets: Sets, observed: Floats | None, **about: Any) -> "Predictions":
        """Make the result of these `sets`."""
        lower, upper = sets.hull().T
        known = None if observed is None or np.isnan(observed).all() else observed
        return cls(
            points, lower, upper, np.bincount(sets.rows, minlength=sets.count), known, **about
        )

    @property
    def covered(self) -> Mask:
        """Whether each row's value is known and lies in its interval."""
        observed = np.nan if self.observed is None else self.observed
        return (self.lower <= observed) & (observed <= self.upper)

    @property
    def known(self) -> Mask:
        """Whether each row's value is known."""
        return (
            np.zeros(len(self.lower), bool) if self.observed is None else ~np.isnan(self.observed)
        )

    @property
    def coverage(self) -> float | None:
        """The share of the known values that lie in their intervals."""
        return None if self.observed is None else float(self.covered[self.known].mean())

    @property
    def median_width(self) -> float:
        """The median width of the intervals. An empty one has width 0."""
        return float(np.median(np.where(self.pieces > 0, self.upper - self.lower, 0)))

    def summary(self) -> Summary:
        """Return the width and the coverage, the first rows and the guarantee."""
        notes = [
            f"{self.model} was fitted to {self.training_rows:,} rows of {listing(self.columns)}.",
            *self._notes_on_coverage(),
            *self._notes_on_shapes(),
        ]
        return Summary("Predictions", self._answer(), self.guarantee, [self._first_rows()], notes)

    def plot(self) -> "Figure":
        """Draw the intervals and, where true values are known, their coverage."""
        from surestat.conformal._report.plot import Intervals, plot_predictions

        return plot_predictions(
            Intervals(self.prediction, self.lower, self.upper, self.observed, self.covered),
            self.confidence_level,
            self.training_rows,
            self.target,
        )

    def _answer(self) -> str:
        rows, level = len(self.lower), f"{100 * self.confidence_level:.10g}%"
        width = self.median_width
        of = f" of {self.target!r}" if self.target else ""
        size = "unbounded" if np.isinf(width) else f"{format_number(width)} wide"
        answer = (
            f"The {level} interval{of} for the new row is {size}"
            if rows == 1
            else f"The {level} intervals{of} for {rows:,} new rows are typically {size}"
        )
        if self.coverage is None:
            return f"{answer}."
        return (
            f"{answer}, with {self.covered.sum():,} of {self.known.sum():,} true values inside "
            f"({self.coverage:.1%})."
        )

    def _first_rows(self) -> Table:
        columns = {"prediction": self.prediction, "lower": self.lower, "upper": self.upper}
        if self.observed is not None:
            columns["observed"] = self.observed
        rows = list(zip(*(column[:_ROWS_SHOWN] for column in columns.values()), strict=True))
        title = "Rows" if len(rows) == len(self.lower) else f"The first {len(rows)} rows"
        return Table(title, list(columns), rows)

    def _notes_on_coverage(self) -> list[str]:
        if self.coverage is None or self.guarantee.kind == "none":
            return []
        low, high = coverage_range(self.confidence_level, self.training_rows, int(self.known.sum()))
        note = (
            f"By chance alone, that coverage would usually lie from about {low:.1%} to {high:.1%}."
        )
        if self.coverage < low:
            note += " It is lower: check that the new rows are like the training rows."
        return [note]

    def _notes_on_shapes(self) -> list[str]:
        counts = {
            "Sets with a hole, which the interval spans": self.pieces > 1,
            "Empty sets": self.pieces == 0,
            "Unbounded sets": np.isinf(self.lower) | np.isinf(self.upper),
        }
        return [f"{what}: {rows.sum():,}." for what, rows in counts.items() if rows.any()]
