"""The results of hypothesis tests and of checks of the fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats, Seed
from surestat.lifetest._inference import diagnostics, hypotheses
from surestat.lifetest._inference.hypotheses import ChiSquare, Hypothesis
from surestat.lifetest._report.wording import name_cell
from surestat.lifetest._results.guarantees import promise, under_the_model
from surestat.lifetest._selection.analysis import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest(Result):
    """A statistic that is chi-square with `df` degrees of freedom under the hypothesis.

    The Rao test also holds the restricted estimator, if it exists, in `params` and `stderr`.
    """

    method: str
    hypothesis: str
    statistic: float
    df: int
    guarantee: Guarantee
    params: dict[str, float] | None = None
    stderr: dict[str, float] | None = None

    _derived = ("pvalue",)

    @property
    def pvalue(self) -> float:
        """The chance of so large a statistic under the hypothesis."""
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.statistic))

    def summary(self) -> Summary:
        """Return the p-value, and the restricted estimates if there are any."""
        answer = (
            f"The {self.method} test of {self.hypothesis} gives p = {self.pvalue:.3g} "
            f"(chi-square {format_number(self.statistic)}, {self.df} df)."
        )
        params, stderr = self.params or {}, self.stderr or {}
        rows = [(name, params[name], stderr[name]) for name in params]
        table = Table("Under the hypothesis", ("parameter", "estimate", "std. error"), rows)
        return Summary(f"{self.method} test", answer, self.guarantee, [table])

    def plot(self) -> "Figure":
        """Draw the statistic on the tail of its null distribution."""
        from surestat.lifetest._report.plots import plot_test

        return plot_test(f"{self.method} test of {self.hypothesis}", self.statistic, self.df)


@dataclass(frozen=True, eq=False, repr=False)
class LackOfFit(Result):
    """The deviance and Pearson's statistic at the maximum-likelihood fit.

    `pvalue` is the deviance's. Where `method` is ``"link"``, the deviance is measured from a wider
    model and not from the cells, and there is no Pearson statistic. Where it is ``"none"``, the
    model is saturated and both p-values are NaN.
    """

    deviance: float
    pearson: float
    df: int
    pvalue: float
    pearson_pvalue: float
    method: diagnostics.FitMethod
    residuals: Floats
    guarantee: Guarantee

    def summary(self) -> Summary:
        """Return the statistics and their p-values."""
        answer = (
            f"Lack of fit: deviance {format_number(self.deviance)} and Pearson "
            f"{format_number(self.pearson)} on {self.df:,} df, p = {self.pvalue:.3g} and "
            f"{self.pearson_pvalue:.3g} by {self.method}."
        )
        if self.method == "link":
            answer = (
                f"Lack of fit: a more flexible curve lowers the deviance by "
                f"{format_number(self.deviance)} on {self.df} df, p = {self.pvalue:.3g}."
            )
        if not self.df:
            answer = "Lack of fit cannot be tested: the model has as many parameters as cells."
        return Summary("Lack of fit", answer, self.guarantee)

    def plot(self) -> "Figure":
        """Draw each cell's deviance residual."""
        from surestat.lifetest._report.plots import plot_by_cell

        return plot_by_cell(self.residuals, "deviance residual", (-2, 2))


@dataclass(frozen=True, eq=False, repr=False)
class BadCellTest(Result):
    """The fall in deviance when each cell is left out, against a Bonferroni `threshold`.

    Without binomial cells, the statistic is the squared normal score of the chance that a device
    fails so early or lasts so long. `flagged` is the position of the worst cell if it is above
    the threshold, else None. With very many cells only the worst fitted are tried, and the other
    `statistics` are NaN.
    """

    statistics: Floats
    threshold: float
    flagged: int | None
    description: str
    statistic_name: str
    guarantee: Guarantee

    def summary(self) -> Summary:
        """Name the flagged cell, if there is one."""
        largest = np.nanmax(self.statistics)
        evidence = f"{self.statistic_name} {largest:.3g}, threshold {self.threshold:.3g}"
        answer = f"No cell is at odds with the others (largest {evidence})."
        if self.flagged is not None:
            answer = f"The cell at {self.description} is at odds with the others ({evidence})."
        return Summary("Bad-cell test", answer, self.guarantee)

    def plot(self) -> "Figure":
        """Draw each cell's statistic against the threshold."""
        from surestat.lifetest._report.plots import plot_by_cell

        return plot_by_cell(self.statistics, self.statistic_name, (self.threshold,))


def hypothesis_test(analysis: Analysis, method: str, hypothesis: Hypothesis) -> HypothesisTest:
    """Run the ``"Wald"`` or the ``"Rao"`` test."""
    if analysis.no_failures:
        analysis.fitted.require_information()
    if method == "Wald":
        outcome = hypotheses.wald_test(analysis.fitted, hypothesis)
    else:
        profiles = analysis.profiles(analysis.best, with_duds=analysis.reports_duds)
        outcome = hypotheses.profiled_rao_test(analysis.fitted, hypothesis, profiles)
    return _reported(analysis, method, _in_words(hypothesis), outcome)


def constant_shape_test(analysis: Analysis) -> HypothesisTest:
    """Run the Rao test that the shape is the same at all stresses."""
    fitted = analysis.fitted
    if fitted.model.fixed_shape or fitted.model.n_scale == 1:
        raise NoEstimateError("A constant shape can be tested only with a stress and a free shape.")
    if fitted.model.shape == "varying":
        family, gamma, duds = analysis.best.name, fitted.gamma, fitted.model.duds
        fitted = analysis.changed(shape="constant", family=family, gamma=gamma, duds=duds).fitted
    return _reported(analysis, "Rao", "a constant shape", diagnostics.constant_shape_test(fitted))


def lack_of_fit(analysis: Analysis, n_resamples: int | None, rng: Seed) -> LackOfFit:
    """Test the maximum-likelihood fit against the cells."""
    test = diagnostics.lack_of_fit(analysis.likelihood_fit, n_resamples, rng)
    if test.method == "none":
        return LackOfFit(*test, Guarantee("none", "No test was made."))
    return LackOfFit(*test, under_the_model("The test keeps its level"))


def bad_cell_test(analysis: Analysis) -> BadCellTest:
    """Test each cell against the maximum-likelihood fit of the others."""
    test, cells = diagnostics.bad_cell_test(analysis.likelihood_fit), analysis.cells
    description = "" if test.flagged is None else name_cell(cells, test.flagged)
    statistic = "fall in deviance" if cells.binomial else "squared normal score"
    claim = f"False alarms come in at most {diagnostics.FALSE_ALARMS:.0%} of tests"
    return BadCellTest(*test, description, statistic, under_the_model(claim))


def _reported(analysis: Analysis, method: str, hypothesis: str, test: ChiSquare) -> HypothesisTest:
    guarantee = promise(analysis, "The test keeps its level")
    return HypothesisTest(
        method, hypothesis, test.statistic, test.df, guarantee, test.params, test.stderr
    )


def _in_words(hypothesis: Hypothesis) -> str:
    """Write a hypothesis for a sentence."""
    if isinstance(hypothesis, Mapping):
        return " and ".join(f"{name} = {float(value):g}" for name, value in hypothesis.items())
    return "the given function = 0"
