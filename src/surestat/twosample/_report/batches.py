"""The result for many batches."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee, GuaranteeKind
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat.twosample._report.comparison import Comparison
from surestat.twosample._report.measures import DISTANCE, round_down, round_up, two_digits
from surestat.twosample._report.summary import describe_briefly
from surestat.twosample._resampling.pvalues import LEVEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WEAKEST_FIRST: tuple[GuaranteeKind, ...] = ("none", "asymptotic", "finite-sample")
_MOST_NAMED = 3
_MOST_DRAWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class BatchComparison(Result):
    """Which batches of a table differ from their reference, in which columns, and by how much.

    Every attribute but `by` and `warnings` is a dict by the label of a batch.

    Attributes
    ----------
    by
        The column that gave the labels.
    references
        The label of the batch that each was compared with, or None for a reference table.
    pvalues
        The p-values, multiplied by the number of batches. A batch with problems has 0, and one
        that could not be tested has 1.
    comparisons
        Each batch's `Comparison`. Its own p-values are not adjusted over the batches, but it
        names changes and gives bounds at the batch's share of the 5% level. Its suspect rows
        are numbered as in the whole table.
    problems
        For each batch that has any, what is wrong with each column that could not be compared.
    skipped
        For each batch that could not be tested, the reason.
    rows
        The rows of each batch.
    warnings
        What was said about the table and its batches.
    """

    by: Hashable
    references: dict[Hashable, Hashable | None]
    pvalues: dict[Hashable, float]
    comparisons: dict[Hashable, Comparison]
    problems: dict[Hashable, dict[Hashable, str]]
    skipped: dict[Hashable, str]
    rows: dict[Hashable, int]
    warnings: tuple[str, ...]

    _derived = ("guarantee", "changed_batches")

    @property
    def changed_batches(self) -> list[Hashable]:
        """The labels of the batches with an adjusted p-value of at most 0.05, in order."""
        differ = {k for k, own in self.comparisons.items() if own.pvalue <= own.significance_level}
        return [label for label in self.pvalues if label in differ or label in self.problems]

    @property
    def guarantee(self) -> Guarantee:
        """The weakest of the batches' guarantees, extended to all of them at once."""
        own = [comparison.guarantee for comparison in self.comparisons.values()]
        if not own:
            return Guarantee("none", "No test was run, because no batch had columns to compare.")
        weakest = min(own, key=lambda guarantee: _WEAKEST_FIRST.index(guarantee.kind))
        if weakest.kind == "none":
            return Guarantee("none", f"For {listing(self._unguaranteed)}: {weakest.statement}")
        return Guarantee(
            weakest.kind,
            f"{weakest.statement} The level is divided among the batches, so the chance of any "
            "false finding among all batches and columns is at most 5%.",
        )

    def summary(self) -> Summary:
        """Return the verdict, one line for each batch, and the guarantee."""
        header = (str(self.by), "rows", "adjusted p", "changed share", "changes (distance)")
        table = Table("Batches", header, [self._line(label) for label in self.pvalues])
        notes = list(self._notes())
        title = f"Comparison by {self.by}"
        return Summary(title, self._answer(), self.guarantee, [table], notes, self.warnings)

    def plot(self) -> "Figure":
        """Draw a heat map of each column's distance in each batch."""
        from surestat.twosample._report.heat_map import plot_heat_map

        cells = {
            (name, label): column
            for label, own in self.comparisons.items()
            for name, column in own.columns.items()
        }
        broken = {(name, label) for label, own in self.problems.items() for name in own}
        largest: dict[Hashable, float] = {name: 2.0 for name, _ in broken}
        for (name, _), column in cells.items():
            largest[name] = max(largest.get(name, 0), column.distance + bool(column.how))
        names = sorted(largest, key=lambda name: (-largest[name], str(name)))[:_MOST_DRAWN]
        grid = [[(name, label) for label in self.pvalues] for name in names]
        return plot_heat_map(
            np.array([[cells[k].distance if k in cells else np.nan for k in row] for row in grid]),
            np.array([[k in cells and bool(cells[k].how) for k in row] for row in grid]),
            np.array([[k in broken for k in row] for row in grid]),
            (names, list(self.pvalues)),
            (f"Distance from {self._reference()}", str(self.by)),
        )

    @property
    def _unguaranteed(self) -> list[Hashable]:
        return [label for label, own in self.comparisons.items() if own.guarantee.kind == "none"]

    def _reference(self) -> str:
        first, *others = dict.fromkeys(self.references.values())
        if others:
            return "the batch before"
        return "the reference" if first is None else f"{self.by} {first!r}"

    def _answer(self) -> str:
        changed, count = self.changed_batches, len(self.pvalues)
        tested = count - len(self.skipped.keys() - self.problems.keys())
        if changed:
            by_size = sorted(changed, key=self._size, reverse=True)
            verdict = (
                f"{len(changed):,} of {count:,} batch{'es' * (count > 1)} "
                f"differ{'s' * (len(changed) == 1)} from {self._reference()}: "
                f"{listing(by_size, _MOST_NAMED)}{', the largest first' * (len(changed) > 1)}."
            )
        else:
            verdict = (
                f"No batch was found to differ from {self._reference()} ({tested:,} tested; "
                f"smallest adjusted p = {min(self.pvalues.values()):.3g})."
            )
        if drifting := self._unguaranteed:
            return (
                f"No guarantee holds for {listing(drifting, _MOST_NAMED)}, where columns drift "
                f"within the batch or its reference. At face value: {verdict}"
            )
        return verdict

    def _size(self, label: Hashable) -> tuple[float, float]:
        if label in self.problems:
            return 1.0, 1.0
        own = self.comparisons[label]
        return max((c.distance for c in own.changed_columns), default=0), own.changed_share

    def _line(self, label: Hashable) -> tuple[object, ...]:
        changes = [f"{name} {problem}" for name, problem in self.problems.get(label, {}).items()]
        own, share = self.comparisons.get(label), None
        if own is None:
            changes.append("not tested")
        else:
            share = round_down(own.changed_share)
            changes += [f"{c.name} ({c.distance:.2g})" for c in own.changed_columns]
            changes = changes or [describe_briefly(own._facts())]
        if len(changes) > _MOST_NAMED + 1:
            changes[_MOST_NAMED:] = [f"{len(changes) - _MOST_NAMED:,} more"]
        pvalue = two_digits(self.pvalues[label])
        return str(label), self.rows[label], pvalue, share, ", ".join(changes)

    def _notes(self) -> Iterator[str]:
        others = [c for own in self.comparisons.values() for c in own.columns.values() if not c.how]
        most = max((column.distance_interval[1] for column in others), default=1)
        bound = f" No column that is not named moved by more than {round_up(most):g}." * (most < 1)
        claim = (
            f"With {1 - LEVEL:.0%} confidence for all batches at once, at least the changed share "
            f"of a batch's rows changed.{bound} "
        )
        yield claim * (self.guarantee.kind != "none") + DISTANCE
        if disputed := [k for k, own in self.comparisons.items() if own._only_rows_differ]:
            yield (
                f"The p-values allow for the rows' time order. Taken as independent rows, "
                f"{listing(disputed)} would differ too."
            )
        for cause in dict.fromkeys(self.skipped.values()):
            labels = (label for label, own in self.skipped.items() if own == cause)
            yield f"Not tested: {listing(labels)}. {cause}"
