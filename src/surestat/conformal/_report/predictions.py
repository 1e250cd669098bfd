"""Predictions with their intervals, as a result to read."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.groups import Groups
from surestat.conformal._report.coverage import (
    GroupCoverage,
    coverage_by_group,
    group_table,
    note_on_bands,
    note_on_chance,
    note_on_groups,
    withdrawal_for_misses,
    withdrawn,
)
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
    guarantee
        What holds for these rows. Its kind is ``"none"`` if they are plainly unlike the training
        rows.
    shifted_columns
        The columns in which they are, the plainest first.
    by, groups
        The name of the grouping column, and for each of its levels the number of ``rows``, their
        ``coverage`` and the median ``size`` of their intervals; or None.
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
    shifted_columns: tuple[Hashable, ...] = ()
    by: str | None = None
    groups: dict[str, GroupCoverage] | None = None
    _scored: int = 0
    _withdrawal: str | None = None
    _scored_by_group: dict[str, int] | None = None

    _derived = ("coverage", "median_width")

    @classmethod
    def of(
        cls,
        points: Floats,
        sets: Sets,
        observed: Floats | None,
        groups: Groups | None,
        **about: Any,
    ) -> "Predictions":
        """Make the result of these `sets`."""
        lower, upper = sets.hull().T
        known = None if observed is None or np.isnan(observed).all() else observed
        pieces = np.bincount(sets.rows, minlength=sets.count)
        result = cls(points, lower, upper, pieces, known, **about)
        if groups is not None:
            found = coverage_by_group(groups, result.known, result.covered, result._widths())
            result = replace(result, by=groups.name, groups=found)
        covered, level = result.covered[result.known], result.confidence_level
        if result.guarantee.kind != "none" and (
            sentence := withdrawal_for_misses(covered, level, result._scored)
        ):
            result = replace(result, guarantee=withdrawn(sentence), _withdrawal=sentence)
        return result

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
        return float(np.median(self._widths()))

    def summary(self) -> Summary:
        """Return the width and the coverage, the first rows and the guarantee."""
        notes = [
            f"{self.model} was fitted to {self.training_rows:,} rows of {listing(self.columns)}.",
            *self._notes_on_coverage(),
            *self._notes_on_shapes(),
        ]
        answer = " ".join(filter(None, [self._withdrawal, self._answer()]))
        tables = [self._first_rows()]
        if self.by is not None and self.groups:
            tables.append(group_table(self.by, self.groups, "median width"))
        return Summary("Predictions", answer, self.guarantee, tables, notes)

    def plot(self) -> "Figure":
        """Draw the intervals and, where true values are known, their coverage."""
        from surestat.conformal._report.plot import Intervals, plot_predictions

        return plot_predictions(
            Intervals(self.prediction, self.lower, self.upper, self.observed, self.covered),
            self.confidence_level,
            self._scored,
            self.target,
        )

    def _widths(self) -> Floats:
        return np.where(self.pieces > 0, self.upper - self.lower, 0)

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
        if self.coverage is None:
            return []
        covered, level, scored = self.covered[self.known], self.confidence_level, self._scored
        notes = [note_on_chance(covered, level, scored)]
        if self._withdrawal is None:
            notes += note_on_bands(self.prediction[self.known], covered, level, scored)
        if self.by is not None and self.groups:
            notes += note_on_groups(self.by, self.groups, level, scored, self._scored_by_group)
        return notes

    def _notes_on_shapes(self) -> list[str]:
        counts = {
            "Sets with a hole, which the interval spans": self.pieces > 1,
            "Empty sets": self.pieces == 0,
            "Unbounded sets": np.isinf(self.lower) | np.isinf(self.upper),
        }
        return [f"{what}: {rows.sum():,}." for what, rows in counts.items() if rows.any()]
