"""The quantities that an engineer asks for, each on a scale psi that spans the whole line.

A target gives psi for any parameters, and the best fit among those with a given psi. Percentiles
and reliabilities both say that the curve at use passes through one point, and with the design
centred at that point their restricted fit is an ordinary one without an intercept.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.linalg import solve
from surestat.lifetest._likelihood.predictor import Predictor
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.newton import minimise
from surestat.lifetest._optimize.restricted import Restricted, restrict

# A restricted fit, and its working parameters as the start of the next.
Held = tuple[Restricted, Floats] | None


@dataclass(frozen=True)
class Target(ABC):
    """A quantity at the standardised covariates `x`."""

    model: Model
    x: Floats

    @abstractmethod
    def psi(self, natural: Floats) -> Floats:
        """Return the quantity on its unbounded scale, with shape (1, batch)."""

    def answer(self, psi: float) -> float:
        """Return the quantity itself, which rises with psi."""
        return float(np.exp(psi))

    def hold(self, psi: float, gamma: float, start: Floats) -> Held:
        """Fit with the quantity held at `psi`, from the working parameters `start`."""
        likelihood = self.model.likelihood(gamma).using(self.model.natural)
        fit = restrict(likelihood, lambda at: self.psi(at) - psi, self.model.to_natural(start))
        return fit and (fit, self.model.to_working(fit.theta))


@dataclass(frozen=True)
class Percentile(Target):
    """The time by which a share G(z) of the devices has failed; psi is its logarithm."""

    z: float

    def psi(self, natural: Floats) -> Floats:
        shape = self.model.shape_at(natural, self.x)
        return (self.model.log_scale(natural, self.x) + self.z / shape)[None]

    def hold(self, psi: float, gamma: float, start: Floats) -> Held:
        held = _through(self.model, self.x, psi, self.z, gamma, start)
        # Past the psi at which the fit is flat in time, the statistic falls again.
        return held if held and self.model.rises(held[1])[0] else None


@dataclass(frozen=True)
class Reliability(Target):
    """The share of devices that survive to a time; psi is -z."""

    log_time: float

    def psi(self, natural: Floats) -> Floats:
        shape = self.model.shape_at(natural, self.x)
        return (shape * (self.model.log_scale(natural, self.x) - self.log_time))[None]

    def answer(self, psi: float) -> float:
        return float(psi > 0 if np.isinf(psi) else self.model.family.reliability(-psi))

    def hold(self, psi: float, gamma: float, start: Floats) -> Held:
        return _through(self.model, self.x, self.log_time, -psi, gamma, start)


@dataclass(frozen=True)
class Mean(Target):
    """The mean life; psi is its logarithm."""

    def psi(self, natural: Floats) -> Floats:
        ratio = self.model.family.log_mean(self.model.shape_at(natural, self.x))
        return (self.model.log_scale(natural, self.x) + ratio)[None]


@dataclass(frozen=True)
class Shape(Target):
    """The shape beta; psi is its logarithm."""

    def psi(self, natural: Floats) -> Floats:
        return np.log(self.model.shape_at(natural, self.x))[None]


@dataclass(frozen=True)
class Acceleration(Target):
    """A percentile at `x` over the same percentile at `stressed`; psi is the logarithm."""

    stressed: Floats
    z: float

    def psi(self, natural: Floats) -> Floats:
        at_use, at_test = (Percentile(self.model, x, self.z) for x in (self.x, self.stressed))
        return at_use.psi(natural) - at_test.psi(natural)


def _through(
    model: Model, x: Floats, log_time: float, z: float, gamma: float, start: Floats
) -> Held:
    """Fit with the curve at `x` passing through (`log_time`, `z`)."""
    shift = np.append(x, log_time - model.time_centre)[:, None]
    point = model.working_at(shift.copy())
    shift[0] = 0.0
    centred, split = model.working_at(model.design - shift), len(point.linear)
    likelihood = model.likelihood(gamma).using(centred)

    # In the centred coordinates, the intercept is z at the point.
    theta, (z_at_start, factor) = start.copy(), point.at(start)
    theta[:split] *= factor
    theta[0] = z_at_start[0]
    intercept = np.eye(len(theta), 1)
    # Move it to z along the direction that raises the loss least.
    direction, _ = solve(likelihood.information(theta)[1], intercept, 0.0)
    theta += direction / direction[0] * (z - theta[0])

    pinned = Predictor(centred.offset + z, centred.linear[1:], centred.shape)
    end = minimise(likelihood.using(pinned), theta[1:])
    if not end.found[0]:
        return None
    theta[1:] = end.theta
    working = theta.copy()
    working[:split] /= point.at(theta)[1]
    working[0] -= point.offset[0] + shift[:split, 0] @ working[:split]
    return Restricted(likelihood, theta, end.value[0], intercept), working
