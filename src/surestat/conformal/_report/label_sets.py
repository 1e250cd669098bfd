"""Predicted labels with their sets, as a result to read."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat._core.types import Integers, Mask
from surestat.conformal._input.groups import Groups
from surestat.conformal._report.coverage import (
    GroupCoverage,
    coverage_by_group,
    group_table,
    note_on_chance,
    note_on_groups,
    withdrawal_for_misses,
    withdrawn,
)
from surestat.conformal._sets.ranks import coverage_range

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN, _LABELS_SHOWN = 8, 4


@dataclass(frozen=True, eq=False, repr=False)
class LabelSets(Result):
    """What `ConformalClassifier.assess` returns.

    Attributes
    ----------
    prediction
        The most probable label of each new row.
    sets : ndarray of bool, of shape (m, classes)
        Which of the `classes` are in each row's set.
    observed
        The true labels, with None where unknown, or None if none is known.
    covered
        Whether each row's label is known and is in its set.
    coverage
        The share of the known labels that are in their sets, or None.
    mean_size
        The mean number of labels in a set.
    guarantee
        What holds for these rows. Its kind is ``"none"`` if they are plainly unlike the training
        rows.
    shifted_columns
        The columns in which they are, the plainest first.
    by, groups
        The name of the grouping column, and for each of its levels the number of ``rows``, their
        ``coverage`` and the mean ``size`` of their sets; or None.
    by_class
        The same for each true label, or None.
    """

    prediction: NDArray[Any]
    sets: Mask
    classes: NDArray[Any]
    observed: NDArray[Any] | None
    covered: Mask
    confidence_level: float
    target: str | None
    model: str
    training_rows: int
    columns: tuple[Hashable, ...]
    guarantee: Guarantee
    shifted_columns: tuple[Hashable, ...] = ()
    by: str | None = None
    groups: dict[str, GroupCoverage] | None = None
    by_class: dict[str, GroupCoverage] | None = None
    _scored: int = 0
    _withdrawal: str | None = None
    _scored_by_group: dict[str, int] | None = None

    _derived = ("coverage", "mean_size")

    @classmethod
    def of(
        cls,
        prediction: NDArray[Any],
        sets: Mask,
        classes: NDArray[Any],
        truth: tuple[NDArray[Any], Integers, Integers] | None,
        groups: Groups | None,
        **about: Any,
    ) -> "LabelSets":
        """Make the result of these `sets`.

        `truth` is the distinct true labels, each one's place among the `classes` (past their end if
        it has none), and each row's place among the labels (-1 where unknown).
        """
        covered, observed, by_class = np.zeros(len(sets), dtype=bool), None, None
        if truth is not None and len(truth[0]):
            labels, places, codes = truth
            known = codes >= 0
            covered[known] = np.pad(sets, [(0, 0), (0, 1)])[known, places[codes[known]]]
            observed = np.array([*labels.tolist(), None], dtype=object)[codes]
            rows = Groups("", tuple(map(str, labels.tolist())), codes[known])
            by_class = _by_group(rows, known[known], covered[known], sets[known])
        result = cls(prediction, sets, classes, observed, covered, by_class=by_class, **about)
        if groups is not None:
            found = _by_group(groups, result.known, covered, sets)
            result = replace(result, by=groups.name, groups=found)
        if result.guarantee.kind != "none" and (
            sentence := withdrawal_for_misses(
                covered[result.known], result.confidence_level, result._scored
            )
        ):
            result = replace(result, guarantee=withdrawn(sentence), _withdrawal=sentence)
        return result

    @property
    def known(self) -> Mask:
        """Whether each row's label is known."""
        if self.observed is None:
            return np.zeros(len(self.sets), dtype=bool)
        return np.array([label is not None for label in self.observed])

    @property
    def coverage(self) -> float | None:
        """The share of the known labels that are in their sets."""
        return None if self.observed is None else float(self.covered[self.known].mean())

    @property
    def sizes(self) -> Integers:
        """The number of labels in each set."""
        return self.sets.sum(axis=1)

    @property
    def mean_size(self) -> float:
        """The mean number of labels in a set."""
        return float(self.sizes.mean())

    def summary(self) -> Summary:
        """Return the size of the sets and their coverage, the first rows and the guarantee."""
        tables = [self._first_rows()]
        if self.by_class:
            tables.append(group_table(self.target or "label", self.by_class, "mean size"))
        if self.by is not None and self.groups:
            tables.append(group_table(self.by, self.groups, "mean size"))
        notes = [
            f"{self.model} was fitted to {self.training_rows:,} rows of {listing(self.columns)}, "
            f"in {len(self.classes):,} classes.",
            *self._notes_on_coverage(),
            *self._notes_on_empty_sets(),
        ]
        answer = " ".join(filter(None, [self._withdrawal, self._answer()]))
        return Summary("Predicted labels", answer, self.guarantee, tables, notes)

    def plot(self) -> "Figure":
        """Draw the sizes of the sets and, where true labels are known, each label's coverage."""
        from surestat.conformal._report.label_plot import plot_label_sets

        return plot_label_sets(self.sizes, self.by_class, self.confidence_level, self.target)

    def _answer(self) -> str:
        rows, level = len(self.sets), f"{100 * self.confidence_level:.10g}%"
        of = f" of {self.target!r}" if self.target else ""
        if rows == 1:
            labels = self.classes[self.sets[0]].tolist()
            answer = f"The {level} set{of} for the new row holds {listing(labels)}"
        else:
            answer = (
                f"The {level} sets{of} for {rows:,} new rows hold {self.mean_size:.2f} of "
                f"{len(self.classes):,} labels on average"
            )
        if self.coverage is None:
            return f"{answer}."
        return (
            f"{answer}, with {self.covered.sum():,} of {self.known.sum():,} true labels inside "
            f"({self.coverage:.1%})."
        )

    def _first_rows(self) -> Table:
        shown = slice(_ROWS_SHOWN)
        columns = {
            "prediction": list(map(str, self.prediction[shown].tolist())),
            "set": [_braced(self.classes[inside].tolist()) for inside in self.sets[shown]],
        }
        if self.observed is not None:
            columns["observed"] = ["" if x is None else str(x) for x in self.observed[shown]]
        rows = list(zip(*columns.values(), strict=True))
        title = "Rows" if len(rows) == len(self.sets) else f"The first {len(rows)} rows"
        return Table(title, list(columns), rows)

    def _notes_on_coverage(self) -> list[str]:
        if not self.by_class:
            return []
        level, scored = self.confidence_level, self._scored
        notes = [note_on_chance(self.covered[self.known], level, scored)]
        low = [
            name
            for name, rows in self.by_class.items()
            if rows.covered / rows.known < coverage_range(level, scored, rows.known)[0]
        ]
        if low:
            notes.append(
                f"Rows whose true label is {listing(low)} were covered less often than stated. "
                "Coverage is promised on average over all labels, not for each."
            )
        if self.by is not None and self.groups:
            notes += note_on_groups(self.by, self.groups, level, scored, self._scored_by_group)
        return notes

    def _notes_on_empty_sets(self) -> list[str]:
        if not (empty := np.count_nonzero(self.sizes == 0)):
            return []
        return [
            f"Empty sets: {empty:,}. No label is probable enough in these rows, so they take up "
            "the misses that the level allows. A higher level gives fewer of them."
        ]


def _by_group(groups: Groups, known: Mask, covered: Mask, sets: Mask) -> dict[str, GroupCoverage]:
    return coverage_by_group(groups, known, covered, sets.sum(axis=1), average=np.mean)


def _braced(labels: list[Any]) -> str:
    more = [f"{len(labels) - _LABELS_SHOWN:,} more"] if len(labels) > _LABELS_SHOWN else []
    return "{" + ", ".join([*map(str, labels[:_LABELS_SHOWN]), *more]) + "}"
