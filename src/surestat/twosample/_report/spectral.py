"""What the spectral test returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class SpectralResult(Result):
    """The outcome of `spectral_test`. The attributes not listed here repeat its options.

    Attributes
    ----------
    pvalue, rejected
        The p-value, adjusted for the choice among candidates, and whether it is at most the
        `significance_level`.
    statistic, null_distribution
        The statistic and its permuted values. Under the shared calibration of several candidates
        it is their fused evidence; otherwise the paper's statistic, for the strongest candidate.
    bandwidth, regularization
        The strongest candidate.
    bandwidths, regularizations
        The two grids.
    candidate_statistics, candidate_pvalues
        Each candidate's statistic and unadjusted p-value, of shape (bandwidths, regularizations).
    rows
        The sizes of the samples, with the rows set aside.
    """

    pvalue: float
    statistic: float
    null_distribution: Floats
    guarantee: Guarantee
    significance_level: float
    bandwidth: float
    regularization: float
    bandwidths: Floats
    regularizations: Floats
    candidate_statistics: Floats
    candidate_pvalues: Floats
    kernel: str
    filter: str
    calibration: str
    n_features: int | None
    rows: tuple[int, int]
    set_aside: int

    _derived = ("rejected",)

    @property
    def rejected(self) -> bool:
        """Whether the test finds a difference at its significance level."""
        return self.pvalue <= self.significance_level

    def summary(self) -> Summary:
        """Return the decision, the settings and the guarantee."""
        verdict = "The samples differ" if self.rejected else "No difference was found"
        answer = (
            f"{verdict} at level {self.significance_level:g} (p = {format_number(self.pvalue)})."
        )
        form = "exact" if self.n_features is None else f"{self.n_features:,} random frequencies"
        h, lam = format_number(self.bandwidth), format_number(self.regularization)
        settings = [
            (
                "rows",
                "{:,} and {:,}, with {:,} of each set aside".format(*self.rows, self.set_aside),
            ),
            ("kernel", f"{self.kernel}, {form}"),
            ("filter", self.filter),
            ("candidates", f"{self.candidate_pvalues.size:,}"),
            ("strongest", f"bandwidth {h}, regularization {lam}"),
            ("calibration", f"{self.calibration}, {len(self.null_distribution):,} permutations"),
            ("statistic", format_number(self.statistic)),
        ]
        notes = ["The statistic can be negative; only its rank among the permutations counts."]
        title = "Spectral two-sample test"
        return Summary(
            title, answer, self.guarantee, [Table(title, ("item", "value"), settings)], notes
        )

    def plot(self) -> "Figure":
        """Draw the statistic among its permuted values, and the candidates' p-values."""
        from surestat.twosample._report.spectral_plot import plot_spectral

        grids = self.bandwidths, self.regularizations
        return plot_spectral(
            self.statistic, self.null_distribution, self.pvalue, self.candidate_pvalues, grids
        )
