"""The quantities that an engineer asks for, each on a scale psi that spans the whole line.

A target gives psi for any parameters, and the best fit among those with a given psi. Percentiles
and reliabilities both say that the curve at use passes through one point, and with the design
centred at that point their restricted fit is an ordinary one without an intercept.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.linalg import solve
from surestat.lifetest._likelihood.predictor import Predictor
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.eliminated import restrict_linear
from surestat.lifetest._optimize.newton import minimise
from surestat.lifetest._optimize.restricted import Restricted, restrict


class Held(NamedTuple):
    """A restricted fit, and its working parameters as the start of the next.

    `log_volume` is the log Jacobian from natural coordinates to those of the restricted fit.
    """

    restricted: Restricted
    working: Floats
    log_volume: float = 0.0


@dataclass(frozen=True)
class Target(ABC):
    """A quantity at the covariates `x`."""

    # Whether the quantity means the same in every family.
    comparable: ClassVar[bool] = True
    range: ClassVar[tuple[float, float]] = (0.0, math.inf)

    model: Model
    x: Floats

    @abstractmethod
    def psi(self, natural: Floats) -> Floats:
        """Return the quantity on its unbounded scale, with shape (1, batch)."""

    def answer(self, psi: float) -> float:
        """Return the quantity itself, which rises with psi."""
        return float(np.exp(psi))

    def psi_of(self, answer: float) -> float:
        """Return the inverse of `answer`."""
        return float(np.log(answer))

    def share_failed(self, answer: float) -> float:
        """Return the share of failures that the question is about, or 0 if it is about none."""
        return 0.0

    def under(self, model: Model) -> Self:
        """Return the same quantity under another model of the same cells."""
        return self if model is self.model else replace(self, model=model)

    def hold(self, psi: float, gamma: float, start: Floats, *, warm: bool = False) -> Held | None:
        """Fit with the quantity held at `psi`, from the working parameters `start`.

        A `warm` start nearly has that value already.
        """
        likelihood = self.model.likelihood(gamma).using(self.model.natural)
        fit = restrict(likelihood, lambda at: self.psi(at) - psi, self.model.to_natural(start))
        return fit and Held(fit, self.model.to_working(fit.theta))


@dataclass(frozen=True)
class Percentile(Target):
    """The time by which a share `p` of the devices has failed; psi is its logarithm."""

    p: float

    @cached_property
    def z(self) -> float:
        """The standardised log time at which that share has failed."""
        return self.model.marginal.quantile(self.p)

    def psi(self, natural: Floats) -> Floats:
        shape = self.model.shape_at(natural, self.x)
        return (self.model.log_scale(natural, self.x) + self.z / shape)[None]

    def share_failed(self, answer: float) -> float:
        return self.p

    def hold(self, psi: float, gamma: float, start: Floats, *, warm: bool = False) -> Held | None:
        held = _through(self.model, self.x, psi, self.z, gamma, start, warm)
        # Past the psi at which the fit is flat in time, the statistic falls again.
        return held if held and self.model.rises(held.working)[0] else None


@dataclass(frozen=True)
class Scale(Percentile):
    """The scale: the time at which z is 0. For a Weibull it is the characteristic life."""

    comparable: ClassVar[bool] = False

    p: float = 0.0

    @cached_property
    def z(self) -> float:
        """Zero."""
        return 0.0


@dataclass(frozen=True)
class Reliability(Target):
    """The share of devices that survive to a time; psi is -z."""

    range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    log_time: float

    def psi(self, natural: Floats) -> Floats:
        if math.isinf(self.log_time):
            return np.full((1, natural.shape[1]), -self.log_time)
        shape = self.model.shape_at(natural, self.x)
        return (shape * (self.model.log_scale(natural, self.x) - self.log_time))[None]

    def answer(self, psi: float) -> float:
        if math.isinf(psi):
            return (1 - self.model.duds) * (psi > 0)
        return float(self.model.marginal.reliability(-psi))

    def psi_of(self, answer: float) -> float:
        return -float(self.model.marginal.quantile(np.float64(1 - answer)))

    def share_failed(self, answer: float) -> float:
        return 1 - answer

    def hold(self, psi: float, gamma: float, start: Floats, *, warm: bool = False) -> Held | None:
        return _through(self.model, self.x, self.log_time, -psi, gamma, start, warm)


@dataclass(frozen=True)
class Shape(Target):
    """The shape beta; psi is its logarithm."""

    comparable: ClassVar[bool] = False

    def psi(self, natural: Floats) -> Floats:
        return np.log(self.model.shape_at(natural, self.x))[None]


@dataclass(frozen=True)
class _LinearInScale(Target):
    """With a constant shape, psi = weights'a + remainder(beta) for the scale's coefficients a."""

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """The weights of the natural coefficients of the scale."""

    @abstractmethod
    def remainder(self, beta: Any) -> Any:
        """Return the part of psi that does not depend on those."""

    def hold(self, psi: float, gamma: float, start: Floats, *, warm: bool = False) -> Held | None:
        model = self.model
        if model.n_shape > 1:
            return super().hold(psi, gamma, start)

        def required(last: Floats) -> Floats:
            beta = 0 * last + model.fixed_shape if model.fixed_shape else last
            return beta * (self.remainder(beta) - psi)

        weights = np.append(self.weights, [0.0] * model.n_shape)
        fit = restrict_linear(model.likelihood(gamma), weights, required, start, warm)
        if not (fit and model.rises(fit.theta)[0]):
            return None
        return Held(fit, fit.theta, _log_volume(model, fit.theta))


@dataclass(frozen=True)
class Mean(_LinearInScale):
    """The mean life; psi is its logarithm."""

    @property
    def weights(self) -> Floats:
        return self.x[:-1]

    def remainder(self, beta: Any) -> Any:
        return self.model.marginal.log_mean(beta) - self.x[-1]

    def psi(self, natural: Floats) -> Floats:
        ratio = self.model.marginal.log_mean(self.model.shape_at(natural, self.x))
        return (self.model.log_scale(natural, self.x) + ratio)[None]


@dataclass(frozen=True)
class Acceleration(_LinearInScale):
    """The `p` quantile at `x` over the same at `stressed`; psi is the logarithm."""

    stressed: Floats
    p: float

    @property
    def weights(self) -> Floats:
        return (self.x - self.stressed)[:-1]

    def remainder(self, beta: Any) -> Any:
        return self.stressed[-1] - self.x[-1]

    def psi(self, natural: Floats) -> Floats:
        model = self.model
        if model.n_shape <= 1:
            return (self.weights[1:] @ natural[1 : model.n_scale] + self.remainder(None))[None]
        at_use, at_test = (Percentile(model, x, self.p) for x in (self.x, self.stressed))
        return at_use.psi(natural) - at_test.psi(natural)


@dataclass(frozen=True)
class Slope(_LinearInScale):
    """The reported coefficient at `position` among those of the scale, times a `sign`."""

    range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    position: int
    sign: float

    @cached_property
    def unit(self) -> float:
        """The size of the reported coefficient when psi is 1."""
        return float(self.model.reporting[self.position, self.position])

    @property
    def weights(self) -> Floats:
        return self.sign * np.eye(self.model.n_scale)[self.position]

    def remainder(self, beta: Any) -> Any:
        return 0.0

    def psi(self, natural: Floats) -> Floats:
        return self.sign * natural[self.position, None]

    def answer(self, psi: float) -> float:
        return psi * self.unit

    def psi_of(self, answer: float) -> float:
        return answer / self.unit


def _log_volume(model: Model, working: Floats) -> float:
    """Return the log Jacobian from (a, log beta) to (c, beta) = (-beta a, beta)."""
    beta = model.fixed_shape or working[model.n_scale, 0]
    powers = model.n_scale + bool(model.n_shape)
    return powers * math.log(beta) if beta > 0 else math.nan


def _without_intercept(gradient: Floats, hessian: Floats) -> Floats:
    return hessian[1:, 1:, 0]


def _through(
    model: Model, x: Floats, log_time: float, z: float, gamma: float, start: Floats, warm: bool
) -> Held | None:
    """Fit with the curve at `x` passing through (`log_time`, `z`)."""
    origin = x[:, None].copy()
    origin[-1] += log_time
    point = model.working_at(origin, origin[: model.n_shape])
    centred, split = model.centred_at(origin), len(point.linear)
    likelihood = model.likelihood(gamma).using(centred)

    # In the centred coordinates, the intercept is z at the point.
    theta, (z_at_start, factor) = start.copy(), point.at(start)
    theta[:split] *= factor
    theta[0] = z_at_start[0]
    intercept = np.eye(len(theta), 1)
    if not warm:
        # Move it to z along the direction that raises the loss least.
        direction, _ = solve(likelihood.information(theta)[1], intercept, 0.0)
        moved = theta + direction / direction[0] * (z - theta[0])
        # Only a one-shot likelihood is defined where the shape is negative.
        theta = moved if model.cells.one_shot or model.rises(moved)[0] else theta
    theta[0] = z

    offset = centred.offset + z * centred.linear[0, :, None]
    end = minimise(
        likelihood.using(Predictor(offset, centred.linear[1:], centred.shape)), theta[1:]
    )
    if not end.found[0]:
        return None
    theta[1:] = end.theta
    working = theta.copy()
    working[:split] /= point.at(theta)[1]
    working[0] -= point.offset[0] + origin[1:split, 0] @ working[1:split]
    restricted = Restricted(likelihood, theta, end.value[0], intercept, _without_intercept)
    return Held(restricted, working, _log_volume(model, theta))
