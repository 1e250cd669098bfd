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
from surestat.lifetest._inference.bounds import MAX_RESAMPLES
from surestat.lifetest._inference.hypotheses import ChiSquare
from surestat.lifetest._likelihood.base import BLOCK
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.restricted import Restricted
from surestat.lifetest._optimize.search import estimate, simulate

FALSE_ALARMS = 0.05
# The usual least expected count for the chi-square limit.
_WELL_FILLED = 5
# The refits of one diagnostic visit at most this many cells in all.
_BUDGET = 500_000


class GoodnessOfFit(NamedTuple):
    """The fields of the public `LackOfFit`."""

    deviance: float
    pearson: float
    df: int
    pvalue: float
    pearson_pvalue: float
    method: Literal["chi-square", "bootstrap", "none"]
    residuals: Floats


class CellStatistics(NamedTuple):
    """A statistic for each cell, their common threshold, and the worst cell if it is above that."""

    statistics: Floats
    threshold: float
    flagged: int | None


@np.errstate(all="ignore")
def lack_of_fit(fit: FittedModel, n_resamples: int | None, rng: Seed) -> GoodnessOfFit:
    """Test a maximum-likelihood fit against the saturated model."""
    from scipy.special import chdtrc

    model, likelihood = fit.model, fit.model.likelihood(0.0)
    df = len(model.cells) - len(model.names)
    observed = _statistics(likelihood, fit.working)
    expected = model.cells.tested * likelihood.outcomes(fit.working).probability[..., 0]
    if n_resamples is not None:
        n_resamples = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
    elif expected.min() < _WELL_FILLED and 199 * len(model.cells) <= _BUDGET:
        # Each refit of a varying shape has dozens of starts.
        n_resamples = 199 if model.n_shape > 1 else min(999, _BUDGET // len(model.cells))

    method: Literal["chi-square", "bootstrap", "none"] = "none"
    pvalues = np.full(2, np.nan)
    if df and n_resamples:
        draws = simulate(model, fit.working, 0.0, n_resamples, np.random.default_rng(rng))
        null = np.hstack(
            [_statistics(model.likelihood(0.0, c), e.theta)[:, e.found] for c, e in draws]
        )
        method, pvalues = (
            "bootstrap",
            (1 + (null >= observed - 1e-7).sum(axis=1)) / (1 + null.shape[1]),
        )
    elif df and expected.min() >= _WELL_FILLED:
        method, pvalues = "chi-square", chdtrc(df, observed[:, 0])
    sign = np.sign(model.cells.counts[0] - expected[0])
    residuals = sign * np.sqrt(_deviances(likelihood, fit.working)[:, 0])
    (deviance, pearson), (pvalue, pearson_pvalue) = observed[:, 0].tolist(), pvalues.tolist()
    return GoodnessOfFit(deviance, pearson, df, pvalue, pearson_pvalue, method, residuals)


@np.errstate(all="ignore")
def bad_cell_test(fit: FittedModel) -> CellStatistics:
    """Refit by maximum likelihood without each cell in turn."""
    from scipy.special import chdtri

    model, cells = fit.model, fit.model.cells
    deviances = _deviances(model.likelihood(0.0), fit.working)[:, 0]
    tried = np.argsort(-deviances)[: max(_BUDGET // len(cells), 1)]
    statistics = np.full(len(cells), np.nan)
    for batch in blocks(len(tried), max(BLOCK // len(cells), 1)):
        counts = cells.counts[:, :, None] * np.not_equal.outer(np.arange(len(cells)), tried[batch])
        # Where the other cells have no estimate, the value is still their deviance's infimum.
        least = model.likelihood(0.0, counts).saturated_losses().sum(axis=0)
        without = 2 * (estimate(model, 0.0, counts).value - least)
        statistics[tried[batch]] = np.maximum(deviances.sum() - without, 0.0)

    worst, threshold = int(np.nanargmax(statistics)), float(chdtri(1, FALSE_ALARMS / len(cells)))
    return CellStatistics(statistics, threshold, worst if statistics[worst] > threshold else None)


def constant_shape_test(constant: FittedModel) -> ChiSquare:
    """Return the Rao test of zero shape slopes, from the fit with a constant shape."""
    model = constant.model
    varying, slopes = Model(model.cells, model.family_name, "varying"), model.n_scale - 1
    theta = np.vstack([constant.working, np.zeros((slopes, 1))])
    FittedModel(varying, constant.gamma, theta).require_information()
    normals = np.eye(len(theta))[:, -slopes:]
    restricted = Restricted(varying.likelihood(constant.gamma), theta, math.nan, normals)
    return ChiSquare(restricted.rao(), slopes)


def _deviances(likelihood: Binomial, theta: Floats) -> Floats:
    return np.maximum(2 * (likelihood.losses(theta) - likelihood.saturated_losses()), 0.0)


def _statistics(likelihood: Binomial, theta: Floats) -> Floats:
    """Return the deviance and Pearson's statistic, with shape (2, batch)."""
    expected = likelihood.counts.sum(axis=0) * likelihood.outcomes(theta).probability
    pearson = np.nansum((likelihood.counts - expected) ** 2 / expected, axis=(0, 1))
    return np.array([_deviances(likelihood, theta).sum(axis=0), pearson])
