"""The result of the default test."""

from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats, Integers
from surestat.twosample._input.overlap import Overlap
from surestat.twosample._omnibus.findings.columns import ColumnChange
from surestat.twosample._omnibus.findings.faults import Faults, Segment, Suspect
from surestat.twosample._omnibus.findings.findings import Findings
from surestat.twosample._omnibus.findings.pairs import PairChange
from surestat.twosample._report.design import Design, Permuted
from surestat.twosample._report.summary import Facts, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Whether two samples differ, where, and by how much.

    Attributes
    ----------
    pvalue
        The permutation p-value of "both samples come from one distribution".
    statistic, null_distribution
        The fused statistic of the samples, and of each permutation. It is on a logarithmic scale
        and is usually negative where the samples do not differ; only its rank has a meaning.
    significance_level
        The level at which changes are named, and one minus the confidence of the bounds: 0.05, or
        its share for one of several batches.
    permuted
        "rows", "blocks" of rows in time order, "groups", or the halves of "pairs".
    row_pvalue, block_pvalue
        The p-values by permuting rows and by permuting blocks, or None for a test that was not
        run. `pvalue` is at least the larger.
    names
        What the summary and the plot call the samples.
    rows, rows_used
        The rows of (x, y), and how many of them took part in the test.
    warnings
        What was said about identifiers, the order of the rows and groups left out.
    guarantee
        What holds for this call.
    """

    pvalue: float
    statistic: float
    null_distribution: Floats
    significance_level: float
    permuted: Permuted
    row_pvalue: float | None
    block_pvalue: float | None
    names: tuple[str, str]
    rows: tuple[int, int]
    rows_used: tuple[int, int]
    warnings: tuple[str, ...]
    guarantee: Guarantee
    _design: Design
    _overlap: Overlap
    _faults: Faults
    _findings: Findings

    _derived = (
        "changed_share",
        "shared_rows",
        "column_pvalues",
        "pair_pvalues",
        "columns",
        "changed_columns",
        "changed_pairs",
        "suspect_rows",
        "suspects",
        "segments",
    )

    @property
    def changed_share(self) -> float:
        """A lower confidence bound on the total variation distance, or 0 if none is shown.

        At least this share of one population's rows would have to change to give the other.
        """
        return self._findings.changed_share

    @property
    def shared_rows(self) -> int:
        """The number of rows of y that equal a row of x in every column."""
        return self._overlap.rows

    @property
    def columns(self) -> dict[Hashable, ColumnChange]:
        """For each column, how it changed and by how much."""
        return {column.name: column for column in self._findings.columns}

    @property
    def column_pvalues(self) -> dict[Hashable, float]:
        """For each column, the Holm-adjusted p-value of "its own distribution is unchanged"."""
        return {column.name: column.pvalue for column in self._findings.columns}

    @property
    def pair_pvalues(self) -> dict[tuple[Hashable, Hashable], float]:
        """For each pair of columns, the Holm-adjusted p-value of "their dependence is the same"."""
        return {pair.columns: pair.pvalue for pair in self._findings.pairs}

    @property
    def changed_columns(self) -> list[ColumnChange]:
        """The columns whose change is significant, the largest distance first."""
        changed = (column for column in self._findings.columns if column.how)
        return sorted(changed, key=lambda column: -column.distance)

    @property
    def changed_pairs(self) -> list[PairChange]:
        """The pairs whose change of dependence is significant, the clearest first."""
        if self.pvalue > self.significance_level:
            return []
        changed = (pair for pair in self._findings.pairs if pair.pvalue <= self.significance_level)
        return sorted(changed, key=lambda pair: pair.pvalue)

    @property
    def suspect_rows(self) -> tuple[Integers, Integers]:
        """The positions of the suspect rows in x and in y, the most suspect first."""
        return self._faults.rows

    @property
    def suspects(self) -> list[Suspect]:
        """The suspect rows, each with its odd cell and the value expected there."""
        return self._faults.suspects

    @property
    def segments(self) -> list[Segment]:
        """The rules that pick out what changed, such as "carrier = WN: distance".

        A wrong column makes those that it predicts look wrong too, so changed columns come first.
        """
        return sorted(self._faults.segments, key=lambda own: not self.columns[own.column].how)

    def summary(self) -> Summary:
        """Return the verdict, the changed columns and pairs, and the guarantee."""
        return summarise(self._facts())

    def plot(self) -> "Figure":
        """Draw each changed column of the two samples side by side."""
        from surestat.twosample._report.plot import plot_comparison

        shown = self._facts().shown_columns()
        return plot_comparison(shown, self.changed_pairs, self.names)

    @property
    def _only_rows_differ(self) -> bool:
        if self.row_pvalue is None or self.block_pvalue is None:
            return False
        return self.row_pvalue <= self.significance_level < self.block_pvalue

    def _facts(self) -> Facts:
        own = {
            "design": self._design,
            "only_rows_differ": self._only_rows_differ,
            "faults": replace(self._faults, segments=self.segments),
            "n_resamples": len(self.null_distribution),
            "leaked_rows": self._overlap.rows * self._overlap.is_leak,
        }
        same = {f.name: getattr(self, f.name) for f in fields(Facts) if f.name not in own}
        return Facts(**same, **own)  # type: ignore[arg-type]
