"""The questions that an analysis answers, each as an `Estimate` at a checked condition."""

import math
from numbers import Real

import numpy as np

from surestat._core.checks import check_probability
from surestat._core.errors import InputError
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats
from surestat.lifetest._inference.analysis import Analysis
from surestat.lifetest._inference.bounds import BoundSettings, limits, mean_limits
from surestat.lifetest._inference.targets import Acceleration, Mean, Percentile, Reliability, Target
from surestat.lifetest._input.stress import describe, show_condition
from surestat.lifetest._results.estimate import Estimate
from surestat.lifetest._results.guarantees import promise


def quantile(analysis: Analysis, p: float, at: Floats, settings: BoundSettings) -> Estimate:
    """Return the time by which a share `p` of the devices has failed."""
    model = analysis.fitted.model
    z = model.family.quantile(check_probability("p", p))
    target = Percentile(model, model.covariates_at(at), z)
    return _estimate(analysis, f"B{100 * p:g} life", at, target, settings)


def reliability(analysis: Analysis, time: float, at: Floats, settings: BoundSettings) -> Estimate:
    """Return the share of the devices that survive to `time`."""
    if not isinstance(time, Real) or not time >= 0:
        raise InputError(f"The time is {time!r}; give one number of at least 0.")
    model = analysis.fitted.model
    target = Reliability(model, model.covariates_at(at), math.log(time) if time else -np.inf)
    return _estimate(
        analysis, f"reliability at time {format_number(time, 6)}", at, target, settings
    )


def mean(analysis: Analysis, at: Floats, settings: BoundSettings) -> Estimate:
    """Return the mean life."""
    model = analysis.fitted.model
    return _estimate(analysis, "mean life", at, Mean(model, model.covariates_at(at)), settings)


def acceleration_factor(
    analysis: Analysis, stressed: Floats, at: Floats, p: float, settings: BoundSettings
) -> Estimate:
    """Return the `p` quantile at `at` over that at `stressed`."""
    model = analysis.fitted.model
    z = model.family.quantile(check_probability("p", p))
    target = Acceleration(model, model.covariates_at(at), model.covariates_at(stressed), z)
    against = describe(show_condition(model.cells.stresses, stressed), " against ")
    return _estimate(analysis, f"acceleration factor{against}", at, target, settings)


def _estimate(
    analysis: Analysis, quantity: str, at: Floats, target: Target, settings: BoundSettings
) -> Estimate:
    bound = mean_limits if isinstance(target, Mean) else limits
    *psis, remark = bound(analysis.fitted, target, settings)
    with np.errstate(all="ignore"):
        value, low, high = map(target.answer, psis)
    claim = f"The {100 * settings.confidence_level:g}% confidence holds"
    return Estimate(
        quantity,
        show_condition(analysis.cells.stresses, at),
        value,
        low,
        high,
        settings.confidence_level,
        settings.side,
        settings.method,
        remark,
        promise(analysis, claim, extrapolates=True),
    )
