"""Checks of a fit: lack of fit, a cell at odds with the others, and a shape that varies.

The first two use maximum likelihood. Robust weights depend on the fitted probability and not on
the residual, so they cannot discount a wrong cell of middling probability; the bad-cell test can.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from surestat._core.checks import check_count
from surestat._core.errors import NoEstimateError
from surestat._core.execution.threads import blocks
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, format_number
from surestat._core.types import Floats, Seed
from surestat.lifetest._bounds import MAX_RESAMPLES
from surestat.lifetest._hypotheses import HypothesisTest
from surestat.lifetest._model import Model
from surestat.lifetest._objective import BLOCK, Objective
from surestat.lifetest._restricted import Restricted
from surestat.lifetest._scenario import require_information
from surestat.lifetest._search import estimate, simulate
from surestat.lifetest._stress import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from surestat.lifetest._fit import Fit

_FALSE_ALARMS = 0.05
_WELL_FILLED = 5
# The refits of one diagnostic visit at most this many cells in all.
_BUDGET = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class LackOfFit(Result):
    """The deviance and Pearson's statistic at the maximum-likelihood fit.

    `pvalue` is the deviance's. Both p-values are NaN where `method` is ``"none"``: for a
    saturated model, or for very many sparse cells unless resamples are asked for.
    """

    deviance: float
    pearson: float
    df: int
    pvalue: float
    pearson_pvalue: float
    method: Literal["chi-square", "bootstrap", "none"]
    residuals: Floats
    guarantee: Guarantee

    def summary(self) -> Summary:
        """Return the statistics and their p-values."""
        verdict = f"p = {self.pvalue:.3g} and {self.pearson_pvalue:.3g} by {self.method}"
        if self.method == "none":
            verdict = "not tested, since the cells are many and sparse"
        answer = (
            f"Lack of fit: deviance {format_number(self.deviance)} and Pearson "
            f"{format_number(self.pearson)} on {self.df:,} df, {verdict}."
        )
        if not self.df:
            answer = "Lack of fit cannot be tested: the model has as many parameters as cells."
        return Summary("Lack of fit", answer, self.guarantee)

    def plot(self) -> "Figure":
        """Draw each cell's deviance residual."""
        from surestat.lifetest._plot import plot_by_cell

        return plot_by_cell(self.residuals, "deviance residual", (-2, 2))


@dataclass(frozen=True, eq=False, repr=False)
class BadCellTest(Result):
    """The fall in deviance when each cell is left out, against a Bonferroni `threshold`.

    `flagged` is the position of the worst cell if it is above the threshold, else None. With very
    many cells only the worst fitted are tried, and the other `statistics` are NaN.
    """

    statistics: Floats
    threshold: float
    flagged: int | None
    description: str
    guarantee: Guarantee

    def summary(self) -> Summary:
        """Name the flagged cell, if there is one."""
        evidence = f"{np.nanmax(self.statistics):.3g}, threshold {self.threshold:.3g}"
        answer = f"No cell is at odds with the others (largest fall in deviance {evidence})."
        if self.flagged is not None:
            answer = (
                f"The cell at {self.description} is at odds with the others (fall in deviance "
                f"{evidence})."
            )
        return Summary("Bad-cell test", answer, self.guarantee)

    def plot(self) -> "Figure":
        """Draw each cell's statistic against the threshold."""
        from surestat.lifetest._plot import plot_by_cell

        return plot_by_cell(self.statistics, "fall in deviance without it", (self.threshold,))


@np.errstate(all="ignore")
def lack_of_fit(fit: "Fit", n_resamples: int | None, rng: Seed) -> LackOfFit:
    """Test a maximum-likelihood fit against the saturated model."""
    from scipy.special import chdtrc

    model, objective = fit._model, fit._model.objective(0.0)
    df = len(model.cells) - len(model.names)
    observed = _statistics(objective, fit._working)
    expected = model.cells.tested * objective.outcomes(fit._working).probability[..., 0]
    if n_resamples is not None:
        n_resamples = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
    elif expected.min() < _WELL_FILLED and 199 * len(model.cells) <= _BUDGET:
        # Each refit of a varying shape has dozens of starts.
        n_resamples = 199 if model.n_shape > 1 else min(999, _BUDGET // len(model.cells))

    method: Literal["chi-square", "bootstrap", "none"] = "none"
    pvalues, guarantee = np.full(2, np.nan), Guarantee("none", "No test was made.")
    if df and n_resamples:
        draws = simulate(model, fit._working, 0.0, n_resamples, np.random.default_rng(rng))
        null = np.hstack(
            [_statistics(model.objective(0.0, c), e.theta)[:, e.found] for c, e in draws]
        )
        method, pvalues = (
            "bootstrap",
            (1 + (null >= observed - 1e-7).sum(axis=1)) / (1 + null.shape[1]),
        )
    elif df and expected.min() >= _WELL_FILLED:
        method, pvalues = "chi-square", chdtrc(df, observed[:, 0])
    if method != "none":
        guarantee = _holds_in_well_filled_cells("The test keeps its level")
    sign = np.sign(model.cells.counts[0] - expected[0])
    residuals = sign * np.sqrt(_deviances(objective, fit._working)[:, 0])
    (deviance, pearson), (pvalue, pearson_pvalue) = observed[:, 0].tolist(), pvalues.tolist()
    return LackOfFit(deviance, pearson, df, pvalue, pearson_pvalue, method, residuals, guarantee)


@np.errstate(all="ignore")
def bad_cell_test(fit: "Fit") -> BadCellTest:
    """Refit by maximum likelihood without each cell in turn."""
    from scipy.special import chdtri

    model, cells = fit._model, fit._model.cells
    deviances = _deviances(model.objective(0.0), fit._working)[:, 0]
    tried = np.argsort(-deviances)[: max(_BUDGET // len(cells), 1)]
    statistics = np.full(len(cells), np.nan)
    for batch in blocks(len(tried), max(BLOCK // len(cells), 1)):
        counts = cells.counts[:, :, None] * np.not_equal.outer(np.arange(len(cells)), tried[batch])
        # Where the other cells have no estimate, the value is still their deviance's infimum.
        least = model.objective(0.0, counts).losses(None).sum(axis=0)
        without = 2 * (estimate(model, 0.0, counts).value - least)
        statistics[tried[batch]] = np.maximum(deviances.sum() - without, 0.0)

    worst, threshold = int(np.nanargmax(statistics)), float(chdtri(1, _FALSE_ALARMS / len(cells)))
    guarantee = _holds_in_well_filled_cells(
        f"False alarms come in at most {_FALSE_ALARMS:.0%} of tests"
    )
    if statistics[worst] <= threshold:
        return BadCellTest(statistics, threshold, None, "", guarantee)
    description = (
        f"time {format_number(cells.time[worst], 6)}{describe(cells.condition(worst), ' and ')} "
        f"({cells.counts[0, worst]:,.0f} of {cells.tested[worst]:,.0f} failed)"
    )
    return BadCellTest(statistics, threshold, worst, description, guarantee)


def constant_shape_test(fit: "Fit") -> HypothesisTest:
    """Return the Rao test of zero shape slopes, which needs no fit with a varying shape."""
    if fit._model.fixed_shape or fit._model.n_scale == 1:
        raise NoEstimateError("A constant shape can be tested only with a stress and a free shape.")
    constant = fit if fit.shape == "constant" else fit.refit(shape="constant", gamma=fit.gamma)
    varying, slopes = Model(fit._model.cells, fit.family, "varying"), fit._model.n_scale - 1
    theta = np.vstack([constant._working, np.zeros((slopes, 1))])
    require_information(varying, fit.gamma, theta)
    normals = np.eye(len(theta))[:, -slopes:]
    statistic = Restricted(varying.objective(fit.gamma), theta, math.nan, normals).rao()
    guarantee = fit._promise("The test keeps its level")
    return HypothesisTest("Rao", "a constant shape", statistic, slopes, guarantee)


def _deviances(objective: Objective, theta: Floats) -> Floats:
    return np.maximum(2 * (objective.losses(theta) - objective.losses(None)), 0.0)


def _statistics(objective: Objective, theta: Floats) -> Floats:
    """Return the deviance and Pearson's statistic, with shape (2, batch)."""
    expected = objective.counts.sum(axis=0) * objective.outcomes(theta).probability
    pearson = np.nansum((objective.counts - expected) ** 2 / expected, axis=(0, 1))
    return np.array([_deviances(objective, theta).sum(axis=0), pearson])


def _holds_in_well_filled_cells(claim: str) -> Guarantee:
    return Guarantee(
        "asymptotic",
        f"{claim} in the limit of many devices a cell, if they are independent and the model is "
        "right.",
    )
