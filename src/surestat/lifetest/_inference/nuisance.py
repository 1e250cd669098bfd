"""The profile over one parameter that a model holds fixed: the duds' share, or the lots' spread.

Both lie on a half-line and are often at its end, where Newton's method and normal limits fail. So
the model is fitted at a few fixed values. If the fit at a value has a deviance D above the least,
it is plausible at a critical value c while D < c^2, and its own bound at the critical value
sqrt(c^2 - D) is in the joint confidence region. The most cautious of those is the profile bound.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._optimize.newton import minimise

# A bound moves as the cosine of asin(sqrt(D) / c). With gaps in that angle up to this, the best of
# the fits gives nearly all of the margin of the exact profile: cos(0.175) is 98.5%.
_WIDEST_ANGLE = 0.35
_MOST_FITS = 40
# A fit that has not converged by now is on its way to a step function.
_EVALUATIONS = 30
# The critical value at which the least deviance is located to within about 0.2.
_SURVEY = 2.5
# Lots this far apart on the z scale hardly overlap.
MOST_LOT_SD = 30.0


class Member(NamedTuple):
    """The fit at one value of the parameter, and its deviance. None if it has no finite optimum."""

    fitted: FittedModel | None
    deviance: float


class Profile:
    """Fits like `base`, with `parameter` from 0 to `upper`. The upper end is tried if `closed`."""

    def __init__(
        self,
        base: FittedModel,
        parameter: Literal["duds", "lot_sd"],
        upper: float,
        deviance: Callable[[FittedModel], float],
        *,
        closed: bool = False,
    ) -> None:
        self.parameter, self.upper, self.deviance = parameter, upper, deviance
        self._model, self._closed = base.model, closed
        self._members = {0.0: Member(base, deviance(base)), 1.0: Member(None, math.inf)}
        if closed:
            self._members[1.0] = self._fit(1.0, base.working)

    @cached_property
    def least(self) -> float:
        """The least deviance, roughly."""
        return min(
            self._members[position].deviance for position in self._explore(_SURVEY, ends=False)
        )

    @cached_property
    def optimum(self) -> FittedModel:
        """The fit with the least deviance."""
        from scipy.optimize import minimize_scalar

        positions = self._explore(_SURVEY, ends=False)
        i = min(range(len(positions)), key=lambda i: self._members[positions[i]].deviance)
        best = self._members[positions[i]]
        assert best.fitted is not None
        start, around = best.fitted.working, (positions[max(i - 1, 0)], positions[i + 1])
        with np.errstate(all="ignore"):
            position = minimize_scalar(
                lambda position: min(self._fit(position, start).deviance, best.deviance + 1e3),
                bounds=around,
                options={"xatol": 1e-4 * (around[1] - around[0])},
            ).x
        other = self._fit(float(position), start)
        return other.fitted if other.fitted and other.deviance < best.deviance else best.fitted

    @cached_property
    def _least_exactly(self) -> float:
        return self.deviance(self.optimum)

    def plausible(self, critical: float) -> list[tuple[FittedModel, float]]:
        """Return the plausible fits, each with the critical value that is left for its bound."""
        members = [self._members[position] for position in self._explore(critical)]
        if not self._closed:
            members.append(Member(self.optimum, self._least_exactly))
        budget = min(member.deviance for member in members) + critical**2
        return [(f, math.sqrt(budget - d)) for f, d in members if f and d < budget]

    def with_uncertainty(self, fitted: FittedModel) -> FittedModel:
        """Add to the covariance how the estimates move per standard error of the parameter."""
        moves = [
            (other.natural - self.optimum.natural) / math.sqrt(excess)
            for other, left in self.plausible(_SURVEY)
            if 0.25 < (excess := _SURVEY**2 - left**2) < 4
        ]
        extra = sum(move @ move.T for move in moves) / max(len(moves), 1)
        return replace(fitted, extra_covariance=fitted.extra_covariance + extra)

    def _explore(self, critical: float, *, ends: bool = True) -> list[float]:
        """Halve the gaps between positions until the plausible ones are close enough together.

        Without `ends`, only the gaps beside the least deviance count. A position always has
        the same two parents, so no fit depends on earlier questions.
        """
        positions = [0.0, 1.0] if self._closed else [0.0, self._between(0.0, 1.0), 1.0]
        while len(positions) < _MOST_FITS:
            deviances = [self._members[position].deviance for position in positions]
            if math.isinf(least := min(deviances)):
                positions.insert(1, self._between(*positions[:2]))
                continue
            angles = [math.asin(min(math.sqrt(d - least) / critical, 1.0)) for d in deviances]
            gaps = [
                # The edge beyond which there are no finite fits need not be located closely.
                0.0
                if math.isinf(deviances[i + 1]) and left > 0.9 * right
                else abs(angles[i + 1] - angles[i])
                for i, (left, right) in enumerate(pairwise(positions))
            ]
            if not ends:
                best = deviances.index(least)
                gaps = [gap * (best - 1 <= i <= best) for i, gap in enumerate(gaps)]
            if (widest := max(gaps)) <= _WIDEST_ANGLE:
                break
            i = gaps.index(widest)
            positions.insert(i + 1, self._between(*positions[i : i + 2]))
        return positions

    def _between(self, left: float, right: float) -> float:
        middle = (left + right) / 2
        if middle not in self._members:
            parents = [f.working for p in (left, right) if (f := self._members[p].fitted)]
            base = self._members[0.0].fitted
            assert base is not None
            start = sum(parents) / len(parents) if parents else base.working
            self._members[middle] = self._fit(middle, np.asarray(start))
        return middle

    def _fit(self, position: float, start: Floats) -> Member:
        if self.parameter == "duds":
            model = self._model.varied(duds=position * self.upper)
        else:
            model = self._model.varied(lot_sd=math.expm1(position * math.log1p(self.upper)))
        end = minimise(model.likelihood(0.0), start, evaluations=_EVALUATIONS)
        if not (end.found[0] and model.rises(end.theta)[0]):
            return Member(None, math.inf)
        fitted = FittedModel(model, 0.0, end.theta)
        deviance = self.deviance(fitted)
        return Member(fitted, deviance) if math.isfinite(deviance) else Member(None, math.inf)


def deviance(fitted: FittedModel) -> float:
    """Return -2 log-likelihood. With lots it is restricted (REML), to allow for their mean."""
    return -2 * fitted.loglik + _restriction(fitted)


def deviance_after_zero(fitted: FittedModel) -> float:
    """Return the same without the inspections at time 0."""
    return -2 * fitted.loglik_after_zero + _restriction(fitted)


@np.errstate(all="ignore")
def _restriction(fitted: FittedModel) -> float:
    """Return the log determinant of the information on the scale's coefficients (Cox and Reid)."""
    if fitted.model.cells.lot is None:
        return 0.0
    size = fitted.model.n_scale
    information = fitted.likelihood.information(fitted.natural)[1][:size, :size, 0]
    sign, log_determinant = np.linalg.slogdet(information)
    return float(log_determinant) if sign > 0 else math.inf
