"""One model's confidence bound on a target: by inverting a test, by its variance, or resampled.

A test is inverted through its signed root, which is standard normal in the limit: the bound is the
nearest value of psi at which the root reaches the critical value.

With few failures the root r of the likelihood ratio is off centre, because the shape is
overestimated. The adjusted profile also takes r* = r + log(u / r) / r, with the u of DiCiccio and
Martin (1991) for a flat prior on the coefficients and log shape. For complete or failure-censored
samples that prior gives exact conditional bounds (Lawless 2003, chapter 5). For heavy censoring at
a fixed time r itself does better, once it is shrunk a little for the coefficients estimated.
A value is rejected only if both reject it.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from surestat.lifetest._inference.settings import BoundSettings
from surestat.lifetest._inference.targets import Held, Mean, Percentile, Shape, Target
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._optimize.restricted import jacobian
from surestat.lifetest._optimize.search import simulate

# A bound further than this from the estimate, a factor of 1e43 in time, is taken as infinite.
_HORIZON = 100.0
# Restricted fits that may fail before the search gives up on a side.
_MOST_FAILURES = 5
# A bound is found to this many standard errors. Interpolation may finish from a gap that is close.
_TOLERANCE, _CLOSE = 2e-7, 0.01
# Below this root, log(u / r) / r is mostly rounding error.
_LEAST_ROOT_TO_ADJUST = 0.1
# r* is a correction of small order. Where it would be larger than this, its expansion has failed.
_MOST_ADJUSTMENT = 1.0
# So near the pole of a log-logistic's mean, differences of it have no precision left.
_NEAR_POLE = 1e-3


class Limit(NamedTuple):
    """A bound on psi, with a remark if it is not an ordinary one."""

    psi: float
    remark: str = ""


class Inversion:
    """The bounds on one target under one fitted model. Use it with numpy's warnings off."""

    def __init__(self, fit: FittedModel, target: Target, settings: BoundSettings) -> None:
        self.fit, self.target, self.settings = fit, target.under(fit.model), settings
        self.psi = float(self.target.psi(fit.natural)[0, 0])
        # The adjustment is for a likelihood, which a robust loss is not.
        robust = fit.gamma and settings.method == "adjusted-profile"
        self.method = "rao" if robust else settings.method

    @cached_property
    def stderr(self) -> float:
        """The standard error of psi."""
        if math.isinf(self.psi):
            return 0.0
        return float(np.sqrt(self._gradient @ self.fit.covariance @ self._gradient))

    def limit(self, sign: int, critical: float) -> Limit:
        """Return the lower (`sign` -1) or upper (+1) bound at a normal quantile."""
        if isinstance(self.target, Mean) and (limit := self._near_pole(sign, critical)):
            return limit
        if math.isinf(self.psi):
            return Limit(self.psi)
        cause = "no value on that side was rejected"
        if self.method == "bootstrap":
            psi, cause = self._bootstrap(sign, critical), "too many resamples have no estimate"
        elif self.method == "wald" or not self.stderr * critical:
            psi = self.psi + sign * critical * self.stderr
        else:
            direction = sign if critical > 0 else -sign
            root = self._signed_root(direction, abs(critical))
            psi = self.psi + direction * _first_crossing(root, abs(critical), self.stderr)
        if math.isfinite(psi):
            return Limit(psi)
        side = "lower" if sign < 0 else "upper"
        return Limit(sign * math.inf, f"These data support no {side} bound: {cause}.")

    def rejects(self, answer: float, sign: int, critical: float) -> bool:
        """Whether one test shows that the bound on that side stops short of `answer`."""
        distance = sign * (self.target.psi_of(answer) - self.psi)
        inverts = self.method not in ("wald", "bootstrap") and critical > 0
        if not (inverts and 0 < distance < math.inf) or (
            isinstance(self.target, Mean) and sign > 0
        ):
            return False
        return self.stderr > 0 and self._signed_root(sign, critical)(distance) >= critical

    @cached_property
    def _gradient(self) -> np.ndarray:
        return jacobian(self.target.psi, self.fit.natural)[:, 0]

    @cached_property
    def _inflation(self) -> float:
        """The divergence is not a likelihood: its rise is chi-square only after this scaling."""
        if not self.fit.gamma:
            return 1.0
        return self.stderr**2 / (self._gradient @ self.fit.inverse_information @ self._gradient)

    @cached_property
    def _shrinkage(self) -> float:
        """The factor of r that charges one failure for each coefficient of the scale."""
        failures = self.fit.model.cells.counts[0].sum()
        return math.sqrt(failures / (failures + self.fit.model.n_scale))

    def _signed_root(self, direction: int, critical: float) -> Callable[[float], float]:
        """Return the root of the statistic as a function of the distance from the estimate."""
        fit, tried = self.fit, {0.0: (self.fit.working, 0.0)}

        def root(distance: float) -> float:
            nearest = sorted(tried, key=lambda other: abs(other - distance))[:3]
            start, earlier = tried[nearest[0]]
            # Close to earlier fits, the curve through them is nearly the solution.
            warm = abs(distance - nearest[0]) < distance / 2 and fit.model.n_shape <= 1
            if warm:
                weights = [
                    math.prod((distance - b) / (a - b) for b in nearest if b != a) for a in nearest
                ]
                start = np.array([tried[a][0] for a in nearest]).T.dot(weights).T
            held = self.target.hold(self.psi + direction * distance, fit.gamma, start, warm=warm)
            if held is None:
                return math.nan
            rise = float(2 * (held.restricted.value - fit.loss) / self._inflation)
            statistic = held.restricted.rao() if self.method == "rao" else rise
            if fit.model.shape == "varying" and statistic < critical**2 < (rise - earlier) / 2:
                return math.nan  # The step has leapt to a poor local minimum, where Rao is blind.
            tried[distance] = held.working, rise
            r = math.sqrt(max(statistic, 0.0))
            if self.method != "adjusted-profile":
                return r
            return min(r * self._shrinkage, r + self._adjustment(held, r))

        return root

    def _adjustment(self, held: Held, r: float) -> float:
        """Return r* - r where that is negative, and otherwise 0."""
        if r < _LEAST_ROOT_TO_ADJUST:
            return 0.0
        log_u = held.restricted.log_tail_factor() + held.log_volume - self.fit.log_root_curvature
        adjustment = (log_u - math.log(r)) / r
        return max(adjustment, -_MOST_ADJUSTMENT) if adjustment < 0 else 0.0

    def _bootstrap(self, sign: int, critical: float) -> float:
        fit, runs = self.fit, self.settings.n_resamples
        rng = np.random.default_rng(self.settings.rng)
        draws = np.concatenate(
            [
                np.where(end.found, self.target.psi(fit.model.to_natural(end.theta))[0], np.nan)
                for _, end in simulate(fit.model, fit.working, fit.gamma, runs, rng)
            ]
        )
        rank = min(max(int(NormalDist().cdf(-critical) * (runs + 1) + 1e-6), 1), runs)
        # A resample without an estimate might lie anywhere, so it counts against the bound.
        inward = np.sort(np.where(np.isnan(draws), -np.inf, -sign * draws))
        return -sign * float(inward[rank - 1])

    def _near_pole(self, sign: int, critical: float) -> Limit | None:
        """Return the bound on a mean that may be infinite, as a log-logistic's is at shape 1."""
        fit, x = self.fit, self.target.x
        if not (least := fit.model.family.least_shape_for_mean):
            return None
        shape = Inversion(fit, Shape(fit.model, x), self.settings)
        if shape.psi < math.log(least) + _NEAR_POLE:
            remark = (
                "A log-logistic has a finite mean only if its shape is above 1. The lower bound is "
                "that of the median, which the mean always exceeds."
            )
            median = Inversion(fit, Percentile(fit.model, x, 0.5), self.settings)
            return Limit(median.limit(sign, critical).psi if sign < 0 else math.inf, remark)
        if (
            sign < 0
            or self.method == "bootstrap"
            or shape.limit(-1, critical).psi > math.log(least)
        ):
            return None
        return Limit(
            math.inf, "The shape's bounds reach 1, where the mean of a log-logistic is infinite."
        )


def _first_crossing(statistic: Callable[[float], float], critical: float, stderr: float) -> float:
    """Return the least distance at which `statistic`, 0 at 0, reaches `critical`, or infinity.

    The statistic can level off, fall again, or be NaN where no restricted fit is found. So steps go
    outward with limited growth, and back off from a NaN, until they bracket the crossing.
    """
    inside, outside, stride = 0.0, math.inf, math.inf
    recent, failures = [(0.0, -critical)], 0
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
        if abs(gap) < _TOLERANCE or outside - inside < _TOLERANCE * stderr:
            return distance
        if inside > _HORIZON + 10 * stderr:
            break
        recent = [*recent[-3:], (distance, gap)]
        distance, error = _interpolate(recent)
        if error < _TOLERANCE * stderr and abs(gap) < _CLOSE and inside < distance < outside:
            return distance
        if math.isinf(outside):
            distance, stride = min(distance, 3 * inside, inside + stride), 1.5 * stride
        elif not inside < distance < outside:
            distance = (inside + outside) / 2
    return outside


def _interpolate(points: list[tuple[float, float]]) -> tuple[float, float]:
    """Return the distance at which the gap is 0, by Neville's inverse interpolation.

    The second value estimates its error, from how each earlier point has changed it.
    """
    distances, gaps = map(list, zip(*points[::-1], strict=True))
    if not (gaps[0] - gaps[1]) * (distances[0] - distances[1]) > 0:
        return math.inf, math.inf
    root, change, error = distances[0], math.inf, math.inf
    for order in range(1, len(points)):
        distances = [
            (gaps[i + order] * near - gaps[i] * far) / (gaps[i + order] - gaps[i] or math.nan)
            for i, (near, far) in enumerate(pairwise(distances))
        ]
        # A point that changes the root more than the one before it is too far away to help.
        if not (step := abs(distances[0] - root)) < change / 2:
            break
        root, change, error = (
            distances[0],
            step,
            step * (step / change) ** 0.5 if order > 1 else step,
        )
    return root, error
