"""The questions that an analysis answers, each as an `Estimate` at a checked condition."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surestat._core.checks import check_probability
from surestat._core.types import Floats
from surestat.lifetest._inference import targets
from surestat.lifetest._inference.settings import BoundSettings
from surestat.lifetest._input.stress import LAWS, describe, show_condition
from surestat.lifetest._report.wording import age, either, name_model
from surestat.lifetest._results.estimate import Estimate
from surestat.lifetest._results.guarantees import objection, promise
from surestat.lifetest._selection.analysis import Analysis
from surestat.lifetest._selection.envelope import cautious_bound

_SCALE_NAMES = {"weibull": "characteristic life eta", "exponential": "characteristic life eta"}


def quantile(analysis: Analysis, p: float, at: Floats, settings: BoundSettings) -> Estimate:
    """Return the time by which a share `p` of the devices has failed."""
    model = analysis.fitted.model
    target = targets.Percentile(model, model.covariates_at(at), check_probability("p", p))
    return _life(analysis, f"B{100 * p:g} life", at, target, settings)


def most_cautious(analysis: Analysis, lives: Mapping[str, Estimate]) -> Estimate | None:
    """Return a percentile from the same one in each family, or None if that does not settle it."""
    if analysis.specification.family != "auto":
        return lives[analysis.best.name]
    best, retained = (
        lives[analysis.best.name],
        [lives.get(family.name) for family in analysis.retained],
    )
    if analysis.duds_shown or best.confidence_level <= 0.5 or None in retained:
        return None
    lowest = min(filter(None, retained), key=lambda life: life.numbers()["low"])
    highest = max(filter(None, retained), key=lambda life: life.numbers()["high"])
    setters = {side: {"low": lowest, "high": highest}[side] for side in best.set_by}
    return replace(
        best,
        _numbers=(best.numbers()["value"], lowest.numbers()["low"], highest.numbers()["high"]),
        remark=" ".join(dict.fromkeys(life.remark for life in setters.values() if life.remark)),
        set_by={side: life.set_by[side] for side, life in setters.items()},
        objection=objection(analysis),
        guarantee=promise(analysis, _claim(best.confidence_level), bound=True, share=True),
    )


def reliability(analysis: Analysis, time: float, at: Floats, settings: BoundSettings) -> Estimate:
    """Return the share of the devices that survive to `time`."""
    model = analysis.fitted.model
    log_time = math.log(time) if time else -math.inf
    target = targets.Reliability(model, model.covariates_at(at), log_time)
    name = f"reliability at time {age(time, analysis.cells.unit)}"
    estimate = _estimate(analysis, name, at, target, settings)
    return replace(estimate, extrapolation=_extrapolation(analysis, at, time))


def mean(analysis: Analysis, at: Floats, settings: BoundSettings) -> Estimate:
    """Return the mean life."""
    model = analysis.fitted.model
    return _life(analysis, "mean life", at, targets.Mean(model, model.covariates_at(at)), settings)


def acceleration_factor(
    analysis: Analysis, stressed: Floats, at: Floats, p: float, settings: BoundSettings
) -> Estimate:
    """Return the `p` quantile at `at` over that at `stressed`."""
    model = analysis.fitted.model
    at_use, at_test = model.covariates_at(at), model.covariates_at(stressed)
    target = targets.Acceleration(model, at_use, at_test, check_probability("p", p))
    against = describe(show_condition(model.cells.stresses, stressed), " against ")
    return _estimate(analysis, f"acceleration factor{against}", at, target, settings)


def physical_parameters(analysis: Analysis, at: Floats, settings: BoundSettings) -> list[Estimate]:
    """Return each stress's activation energy or exponent, then the shape and the scale at `at`."""
    model, estimates = analysis.fitted.model, []
    x = model.covariates_at(at)
    for stress in analysis.cells.stresses:
        law = LAWS[stress.law]
        for label in stress.labels:
            target = targets.Slope(model, x, model.names.index(f"scale:{label}"), law.sign)
            slope = _estimate(analysis, f"{law.parameter} ({label})", at, target, settings)
            estimates.append(replace(slope, at={}))
    if not model.fixed_shape:
        name = "shape beta" + (" = 1 / sigma" if model.family_name == "lognormal" else "")
        estimates.append(_estimate(analysis, name, at, targets.Shape(model, x), settings))
    name = _SCALE_NAMES.get(
        model.family_name,
        "scale eta (the median of wear-out)" if model.duds else "scale eta (the median)",
    )
    return [*estimates, _life(analysis, name, at, targets.Scale(model, x), settings)]


def _life(
    analysis: Analysis, quantity: str, at: Floats, target: targets.Target, settings: BoundSettings
) -> Estimate:
    estimate = _estimate(analysis, quantity, at, target, settings)
    time = estimate.low if analysis.no_failures else estimate.value
    return replace(
        estimate, unit=analysis.cells.unit, extrapolation=_extrapolation(analysis, at, time)
    )


@np.errstate(all="ignore")
def _estimate(
    analysis: Analysis, quantity: str, at: Floats, target: targets.Target, settings: BoundSettings
) -> Estimate:
    settings = settings.suited_to(analysis.cells)
    value = target.answer(float(target.psi(analysis.fitted.natural)[0, 0]))
    signs = {"lower": {"low": -1}, "upper": {"high": 1}}.get(settings.side, {"low": -1, "high": 1})
    bounds = {
        side: cautious_bound(analysis, target, sign, settings) for side, sign in signs.items()
    }
    low, high = target.range
    low, high = (
        bounds[s].answer if s in bounds else end for s, end in (("low", low), ("high", high))
    )
    if settings.critical > 0:
        # The fits of a profile lie around its optimum, and need not hold that itself.
        low, high = min(low, value), max(high, value)
    about_share = target.share_failed(0.5) > 0
    return Estimate(
        quantity,
        show_condition(analysis.cells.stresses, at),
        (value, low, high),
        None,
        settings.confidence_level,
        settings.side,
        "exact" if analysis.no_failures else settings.method,
        " ".join(dict.fromkeys(bound.remark for bound in bounds.values() if bound.remark)),
        {side: name_model(bound.source) for side, bound in bounds.items()},
        "",
        objection(analysis),
        promise(
            analysis, _claim(settings.confidence_level), bound=target.comparable, share=about_share
        ),
    )


def _claim(level: float) -> str:
    return f"The {100 * level:g}% confidence holds"


def _extrapolation(analysis: Analysis, at: Floats, time: float) -> str:
    """Say how a `time` at the condition `at` lies beyond what was tested."""
    cells, beyond = analysis.cells, []
    if (oldest := cells.time.max()) < time < math.inf:
        beyond.append(f"the oldest age tested ({age(oldest, cells.unit)})")
    edges: dict[str, dict[Any, float]] = {}
    for stress, tested, value in zip(cells.stresses, cells.settings, at.tolist(), strict=False):
        if (nearest := float(min(max(value, tested.min()), tested.max()))) != value:
            slope = analysis.fitted.params.get(f"scale:{stress.name}", stress.slope or 0.0)
            edge, use = LAWS[stress.law].transform(np.array([nearest, value]))
            name = "mildest" if slope * (use - edge) >= 0 else "harshest"
            edges.setdefault(name, {})[stress.name] = nearest
    beyond += [f"the {name} stress tested ({describe(edge)})" for name, edge in edges.items()]
    return f"This is an extrapolation beyond {either(beyond, 'and')}." if beyond else ""
