"""The result of the default test."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats
from surestat.twosample._omnibus.findings.columns import ColumnChange
from surestat.twosample._omnibus.findings.findings import Findings
from surestat.twosample._omnibus.findings.pairs import PairChange
from surestat.twosample._report.summary import Facts, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Whether two samples differ, and where.

    Attributes
    ----------
    pvalue
        The permutation p-value of "both samples come from one distribution".
    statistic, null_distribution
        The fused statistic of the samples, and of each permutation.
    rows, rows_used
        The rows of (x, y), and how many of them took part in the tests.
    warnings
        What was said about identifiers, serial dependence and groups left out.
    """

    pvalue: float
    statistic: float
    null_distribution: Floats
    rows: tuple[int, int]
    rows_used: tuple[int, int]
    warnings: tuple[str, ...]
    guarantee: Guarantee
    _findings: Findings

    _derived = ("column_pvalues", "pair_pvalues", "columns", "changed_pairs")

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
        """For each pair of columns, the Holm-adjusted p-value of "equal rank correlation"."""
        return {pair.columns: pair.pvalue for pair in self._findings.pairs}

    @property
    def changed_columns(self) -> list[ColumnChange]:
        """The columns with an adjusted p-value of at most 0.05, the clearest change first."""
        changed = (column for column in self._findings.columns if column.how)
        return sorted(changed, key=lambda column: (column.pvalue, -column.distance))

    @property
    def changed_pairs(self) -> list[PairChange]:
        """The pairs with an adjusted p-value of at most 0.05, the clearest change first."""
        changed = (pair for pair in self._findings.pairs if pair.pvalue <= 0.05)
        return sorted(changed, key=lambda pair: pair.pvalue)

    def summary(self) -> Summary:
        """Return the verdict, the changed columns and pairs, and the guarantee."""
        return summarise(self._facts())

    def plot(self) -> "Figure":
        """Draw the changed columns of the two samples side by side, and the permutation test."""
        from surestat.twosample._report.plot import plot_comparison

        return plot_comparison(self._facts())

    def _facts(self) -> Facts:
        return Facts(*(getattr(self, field.name) for field in fields(Facts)))
