"""Confidence bounds on a target: by inverting a test, from its variance, or by the bootstrap."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from surestat._core.checks import check_choice, check_count, check_probability
from surestat._core.errors import InputError
from surestat._core.types import Seed
from surestat.lifetest._inference.targets import Percentile, Shape, Target
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._optimize.restricted import jacobian
from surestat.lifetest._optimize.search import simulate

Side = Literal["lower", "upper", "two-sided"]
Method = Literal["rao", "profile", "wald", "bootstrap"]

METHODS = {
    "rao": "inverting the Rao test",
    "profile": "the profile divergence",
    "wald": "the Wald method on the log scale",
    "bootstrap": "the parametric percentile bootstrap",
}
MAX_RESAMPLES = 10**7
# A bound further than this from the estimate, a factor of 1e43 in time, is taken as infinite.
_HORIZON = 100.0
# Restricted fits that may fail before the search gives up on a side.
_MOST_FAILURES = 5


class BoundOptions(TypedDict, total=False):
    """The keywords that every estimate takes. `BoundSettings` holds their defaults."""

    confidence_level: float
    side: Side
    method: Method
    n_resamples: int
    rng: Seed


class Limits(NamedTuple):
    """An estimate of psi and its bounds, with the reason if one that was asked for is infinite."""

    psi: float
    low: float
    high: float
    remark: str = ""


@dataclass(frozen=True)
class BoundSettings:
    """The checked options of a bound."""

    confidence_level: float = 0.95
    side: Side = "lower"
    method: Method = "rao"
    n_resamples: int = 1999
    rng: Seed = None

    def __post_init__(self) -> None:
        check_probability("confidence_level", self.confidence_level)
        check_choice("side", self.side, ("lower", "upper", "two-sided"))
        check_choice("method", self.method, METHODS)
        check_count("n_resamples", self.n_resamples, most=MAX_RESAMPLES)
        if self.method == "bootstrap" and self.rank < 1:
            raise InputError(
                f"n_resamples is {self.n_resamples}; a bootstrap bound at this level needs at "
                f"least {math.ceil(1 / self.tail - 1 - 1e-9):,}."
            )

    @property
    def tail(self) -> float:
        """The chance of a miss on each bounded side."""
        return (1 - self.confidence_level) / (2 if self.side == "two-sided" else 1)

    @property
    def rank(self) -> int:
        """The position of a bootstrap bound among the resamples, from its end."""
        return min(int(self.tail * (self.n_resamples + 1) + 1e-9), self.n_resamples)


@np.errstate(all="ignore")
def limits(fit: FittedModel, target: Target, settings: BoundSettings) -> Limits:
    """Return the estimate of psi and the bounds that were asked for."""
    psi = float(target.psi(fit.natural)[0, 0])
    if math.isinf(psi):
        return Limits(psi, psi, psi)
    if settings.method == "bootstrap":
        bound, cause = _bootstrap(fit, target, settings), "too many resamples have no estimate"
    else:
        bound, cause = _by_test(fit, target, settings, psi), "no value on that side was rejected"
    sides = {"lower": -1, "upper": 1}
    found = {
        name: bound(sign) for name, sign in sides.items() if settings.side in (name, "two-sided")
    }
    missing = " or ".join(name for name in found if math.isinf(found[name]))
    remark = missing and f"These data support no {missing} bound: {cause}."
    return Limits(psi, found.get("lower", -math.inf), found.get("upper", math.inf), remark)


@np.errstate(all="ignore")
def mean_limits(fit: FittedModel, mean: Target, settings: BoundSettings) -> Limits:
    """Return the `limits` of the mean, which for a log-logistic is infinite unless shape > 1."""
    if fit.model.family_name != "loglogistic":
        return limits(fit, mean, settings)
    shape = Shape(mean.model, mean.x)
    lower = replace(settings, side="lower", confidence_level=1 - settings.tail)
    # So near the pole, differences of the mean have no precision left.
    if shape.psi(fit.natural)[0, 0] < 1e-3:
        median = Percentile(mean.model, mean.x, 0.0)
        low = -math.inf if settings.side == "upper" else limits(fit, median, lower).low
        remark = (
            "A log-logistic has a finite mean only if its shape is above 1. The lower bound is "
            "that of the median, which the mean always exceeds."
        )
        return Limits(float(mean.psi(fit.natural)[0, 0]), low, math.inf, remark)
    if (
        settings.side == "lower"
        or settings.method == "bootstrap"
        or limits(fit, shape, lower).low > 0
    ):
        return limits(fit, mean, settings)
    psi, low, _, _ = limits(fit, mean, lower)
    remark = "The shape's bounds reach 1, where the mean of a log-logistic is infinite."
    return Limits(psi, -math.inf if settings.side == "upper" else low, math.inf, remark)


def _by_test(
    fit: FittedModel, target: Target, settings: BoundSettings, psi: float
) -> Callable[[int], float]:
    gradient = jacobian(target.psi, fit.natural)[:, 0]
    stderr = math.sqrt(gradient @ fit.covariance @ gradient)
    critical = -NormalDist().inv_cdf(settings.tail)
    if settings.method == "wald" or not stderr * critical:
        return lambda sign: psi + sign * critical * stderr
    least = fit.loss
    # The divergence is not a likelihood: its rise is chi-square only after this scaling.
    inflation = stderr**2 / (gradient @ fit.inverse_information @ gradient)

    def bound(sign: int) -> float:
        direction = sign if critical > 0 else -sign
        tried = {0.0: (fit.working, 0.0)}

        def root_statistic(distance: float) -> float:
            start, earlier = tried[min(tried, key=lambda other: abs(other - distance))]
            held = target.hold(psi + direction * distance, fit.gamma, start)
            if held is None:
                return math.nan
            restricted, working = held
            rise = 2 * (restricted.value - least) / inflation
            statistic = rise if settings.method == "profile" else restricted.rao()
            if fit.model.shape == "varying" and statistic < critical**2 < (rise - earlier) / 2:
                return math.nan  # The step has leapt to a poor local minimum, where Rao is blind.
            tried[distance] = working, float(rise)
            return math.sqrt(max(statistic, 0.0))

        return psi + direction * _first_crossing(root_statistic, abs(critical), stderr)

    return bound


def _first_crossing(statistic: Callable[[float], float], critical: float, stderr: float) -> float:
    """Return the least distance at which `statistic`, 0 at 0, reaches `critical`, or infinity.

    The statistic can level off, fall again, or be NaN where no restricted fit is found. So secant
    steps go outward with limited growth, and back off from a NaN, until they bracket the crossing.
    """
    inside, outside, stride = 0.0, math.inf, math.inf
    last, last_gap, failures = 0.0, -critical, 0
    distance = min(critical * stderr, 1.0)
    for _ in range(100):
        gap = statistic(distance) - critical
        if math.isnan(gap):
            stride, failures = (distance - inside) / 3, failures + 1
            if failures > _MOST_FAILURES:
                break
            distance = inside + stride
            continue
        inside, outside = (distance, outside) if gap < 0 else (inside, distance)
        if abs(gap) < 1e-7 or outside - inside < 1e-7 * stderr:
            return distance
        if inside > _HORIZON + 10 * stderr:
            break
        slope = (gap - last_gap) / (distance - last)
        last, last_gap = distance, gap
        distance = distance - gap / slope if slope > 0 else math.inf
        if math.isinf(outside):
            distance, stride = min(distance, 2 * inside, inside + stride), 1.5 * stride
        elif not inside < distance < outside:
            distance = (inside + outside) / 2
    return outside


def _bootstrap(fit: FittedModel, target: Target, settings: BoundSettings) -> Callable[[int], float]:
    model, rng = fit.model, np.random.default_rng(settings.rng)
    draws = np.concatenate(
        [
            np.where(end.found, target.psi(model.to_natural(end.theta))[0], np.nan)
            for _, end in simulate(model, fit.working, fit.gamma, settings.n_resamples, rng)
        ]
    )

    def bound(sign: int) -> float:
        # A resample without an estimate might lie anywhere, so it counts against the bound.
        inward = np.sort(np.where(np.isnan(draws), -np.inf, -sign * draws))
        return -sign * float(inward[settings.rank - 1])

    return bound
