"""Checks of a fit: lack of fit, a cell at odds with the others, and a shape that varies.

The first two use maximum likelihood. Robust weights depend on the fitted probability and not on
the residual, so they cannot discount a wrong cell of middling probability; the bad-cell test can.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from surestat._core.checks import check_count
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Seed
from surestat.lifetest._inference import misfit
from surestat.lifetest._inference.hypotheses import ChiSquare
from surestat.lifetest._inference.settings import MAX_RESAMPLES
from surestat.lifetest._likelihood.base import BLOCK
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.restricted import Restricted
from surestat.lifetest._optimize.search import estimate

FitMethod = Literal["chi-square", "bootstrap", "link", "none"]

FALSE_ALARMS = 0.05
# Resamples for a p-value: the fewest that are worth making, and the default.
_FEWEST_RESAMPLES, _RESAMPLES = 199, 999
# A p-value above this from the fewest resamples is not worth refining.
_UNREMARKABLE = 0.15


class GoodnessOfFit(NamedTuple):
    """The fields of the public `LackOfFit`."""

    deviance: float
    pearson: float
    df: int
    pvalue: float
    pearson_pvalue: float
    method: FitMethod
    residuals: Floats


class CellStatistics(NamedTuple):
    """A statistic for each cell, their common threshold, and the worst cell if it is above that."""

    statistics: Floats
    threshold: float
    flagged: int | None


@np.errstate(all="ignore")
def lack_of_fit(fit: FittedModel, n_resamples: int | None, rng: Seed) -> GoodnessOfFit:
    """Test a maximum-likelihood fit against the saturated model, or else against a wider one."""
    from scipy.special import chdtrc

    model, cells, df = fit.model, fit.model.cells, misfit.residual_df(fit)
    if n_resamples is not None:
        n_resamples = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
    sparse = cells.binomial and not (n_resamples or misfit.is_well_filled(fit))
    if not cells.binomial or (sparse and _FEWEST_RESAMPLES * len(cells) > misfit.BUDGET):
        statistic, df, pvalue = misfit.link_test(fit)
        method: FitMethod = "link" if df else "none"
        return GoodnessOfFit(statistic, math.nan, df, pvalue, math.nan, method, _residuals(fit))
    if sparse:
        # Each refit of a varying shape has dozens of starts.
        most = _FEWEST_RESAMPLES if model.n_shape > 1 else _RESAMPLES
        n_resamples = min(most, misfit.BUDGET // len(cells))

    observed = misfit.statistics(model.binomial(0.0), fit.working)[:, 0]
    method, pvalues = "none", np.full(2, np.nan)
    if df and n_resamples:
        method = "bootstrap"
        generator = np.random.default_rng(rng)
        if sparse:
            pvalues = misfit.bootstrap_pvalues(fit, _FEWEST_RESAMPLES, generator)
        if not (sparse and (pvalues.min() > _UNREMARKABLE or n_resamples == _FEWEST_RESAMPLES)):
            pvalues = misfit.bootstrap_pvalues(fit, n_resamples, generator)
    elif df:
        method, pvalues = "chi-square", chdtrc(df, observed)
    (deviance, pearson), (pvalue, pearson_pvalue) = observed.tolist(), pvalues.tolist()
    return GoodnessOfFit(deviance, pearson, df, pvalue, pearson_pvalue, method, _residuals(fit))


@np.errstate(all="ignore")
def bad_cell_test(fit: FittedModel) -> CellStatistics:
    """Test each binomial cell against the others, or else each device's time against the fit."""
    from scipy.special import chdtri

    cells = fit.model.cells
    if cells.binomial:
        statistics, tests = _falls_in_deviance(fit), len(cells)
    else:
        statistics, tests = chdtri(1, _two_sided_tails(fit)), cells.devices
    worst, threshold = int(np.nanargmax(statistics)), float(chdtri(1, FALSE_ALARMS / tests))
    return CellStatistics(statistics, threshold, worst if statistics[worst] > threshold else None)


def constant_shape_test(constant: FittedModel) -> ChiSquare:
    """Return the Rao test of zero shape slopes, from the fit with a constant shape."""
    model = constant.model
    varying = Model(model.cells, model.family_name, "varying")
    varying, slopes = varying.varied(duds=model.duds, lot_sd=model.lot_sd), model.n_scale - 1
    theta = np.vstack([constant.working, np.zeros((slopes, 1))])
    FittedModel(varying, constant.gamma, theta).require_information()
    normals = np.eye(len(theta))[:, -slopes:]
    restricted = Restricted(varying.likelihood(constant.gamma), theta, math.nan, normals)
    return ChiSquare(restricted.rao(), slopes)


def _falls_in_deviance(fit: FittedModel) -> Floats:
    """Refit without each cell in turn, or without as many of the worst as the budget allows."""
    model, cells = fit.model, fit.model.cells
    deviances = misfit.cell_deviances(model.binomial(0.0), fit.working)[:, 0]
    tried = np.argsort(-deviances)[: max(misfit.BUDGET // len(cells), 1)]
    falls = np.full(len(cells), np.nan)
    for batch in blocks(len(tried), max(BLOCK // len(cells), 1)):
        counts = cells.counts[:, :, None] * np.not_equal.outer(np.arange(len(cells)), tried[batch])
        # Where the other cells have no estimate, the value is still their deviance's infimum.
        least = model.binomial(0.0, counts).saturated_losses().sum(axis=0)
        without = 2 * (estimate(model, 0.0, counts, fit.working).value - least)
        falls[tried[batch]] = np.maximum(deviances.sum() - without, 0.0)
    return falls


def _two_sided_tails(fit: FittedModel) -> Floats:
    """Return twice the chance that a device fails as early as a cell's did, or lasts as long."""
    failed, survived = fit.model.cells.counts > 0
    early = np.where(failed, fit.by_time[0], 1.0)
    late = np.where(survived, fit.by_time[1], fit.by_start[1])
    return np.clip(2 * np.minimum(early, late), 1e-300, 1.0)


def _residuals(fit: FittedModel) -> Floats:
    """Return deviance residuals: binomial ones, or those of the martingale residuals."""
    from scipy.special import xlogy

    cells = fit.model.cells
    failed, survived = cells.counts
    if cells.scheduled:
        expected = cells.tested * fit.in_cells
        deviances = 2 * xlogy(cells.counts, cells.counts / np.maximum(expected, 1e-300)).sum(axis=0)
        return np.sign(failed - expected[0]) * np.sqrt(np.maximum(deviances, 0.0))
    # A device that failed in an interval is given the hazard up to the interval's median.
    middle = np.maximum((fit.by_start[1] + fit.by_time[1]) / 2, 1e-300)
    hazard = -failed * np.log(middle) - survived * np.log(np.maximum(fit.by_time[1], 1e-300))
    deviances = 2 * (xlogy(failed, failed / np.maximum(hazard, 1e-300)) - failed + hazard)
    return np.sign(failed - hazard) * np.sqrt(np.maximum(deviances, 0.0))
