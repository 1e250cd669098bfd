"""Losses, known by their derivative psi and by two means over a normal residual R.

The in-sample residual v is the proximal map of R: ``v + prox_step * psi(v) = R``. `moments` returns
E[1 - dv/dR] and E[psi(v)^2] for each kind of row, given its `prox_step` and the `spread` of R.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import gammainc, ndtr

from surestat._core.types import Floats
from surestat.conformal.theory._population import uniform_nodes

# The quadrature of a half-normal law. Beyond eight standard deviations lies 1e-15 of it.
_NORMAL_NODES, _NORMAL_REACH = 64, 8.0


class EvenLoss(Protocol):
    """A convex loss that is symmetric about zero."""

    def psi(self, residuals: Floats) -> Floats:
        """Return the derivative."""

    def moments(self, prox_step: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """Return E[1 - dv/dR] and E[psi(v)^2]."""


class Squared:
    """The loss r^2."""

    def psi(self, residuals: Floats) -> Floats:
        return 2 * residuals

    def moments(self, prox_step: Floats, spread: Floats) -> tuple[Floats, Floats]:
        return 2 * prox_step / (1 + 2 * prox_step), (2 * spread / (1 + 2 * prox_step)) ** 2


@dataclass(frozen=True)
class Huber:
    """The loss r^2 / 2 within `delta`, continued by straight lines."""

    delta: float

    def psi(self, residuals: Floats) -> Floats:
        return np.clip(residuals, -self.delta, self.delta)

    def moments(self, prox_step: Floats, spread: Floats) -> tuple[Floats, Floats]:
        inner = spread / (1 + prox_step)
        edge = self.delta / inner
        # P(|Z| < edge) and E[Z^2; |Z| < edge] are chi-square probabilities.
        inside, square = gammainc(0.5, edge**2 / 2), gammainc(1.5, edge**2 / 2)
        return prox_step / (1 + prox_step) * inside, inner**2 * square + self.delta**2 * 2 * ndtr(
            -edge
        )


@dataclass(frozen=True)
class ByDerivative:
    """Any even convex loss, by quadrature."""

    derivative: Callable[[Floats], Floats]

    def psi(self, residuals: Floats) -> Floats:
        return self.derivative(residuals)

    def moments(self, prox_step: Floats, spread: Floats) -> tuple[Floats, Floats]:
        z, weights = _half_normal_nodes()
        outside = spread[:, None] * z
        inside = find_root(
            lambda v, t, r: v + t * self.psi(v) - r,
            (0.0, outside),
            args=(prox_step[:, None], outside),
        ).x
        # Read off the equation, psi is right at a kink too; but only where R - v keeps its digits.
        implied = (outside - inside) / prox_step[:, None]
        psi = np.where(inside < outside / 2, implied, self.psi(inside))
        # Stein's identity gives the mean slope without a second derivative.
        return prox_step / spread * (psi @ (z * weights)), psi**2 @ weights


@dataclass(frozen=True)
class Pinball:
    """The loss of quantile regression at `level`."""

    level: float

    def psi(self, residuals: Floats) -> Floats:
        return self.level - (residuals < 0)

    def duals(
        self, prox_step: Floats, spread: Floats, centre: float
    ) -> tuple[Floats, Floats, Floats]:
        """Return P(v = 0), and the mean and mean square of the dual (R - v) / prox_step."""
        mean, sd = centre / prox_step, spread / prox_step
        low, high = self.level - 1, self.level
        a, b = (low - mean) / sd, (high - mean) / sd
        below, above, inside = ndtr(a), ndtr(-b), ndtr(b) - ndtr(a)
        first = mean * inside + sd * (density(a) - density(b))
        edges = (mean + low) * density(a) - (mean + high) * density(b)
        second = (mean**2 + sd**2) * inside + sd * edges
        # Where the step is tiny, these two are differences of huge terms.
        first, second = np.clip(first, low * inside, high * inside), np.clip(second, 0, inside)
        return inside, low * below + first + high * above, low**2 * below + second + high**2 * above


def pseudo_huber_derivative(residuals: Floats, delta: float) -> Floats:
    """Return the derivative of delta^2 (sqrt(1 + (r / delta)^2) - 1)."""
    return residuals / np.hypot(1, residuals / delta)


def density(z: Floats | float) -> Floats:
    """Return the standard normal density."""
    return np.exp(-np.square(z) / 2) / math.sqrt(2 * math.pi)


@cache
def _half_normal_nodes() -> tuple[Floats, Floats]:
    shares, weights = uniform_nodes(_NORMAL_NODES)
    z = _NORMAL_REACH * shares
    return z, 2 * _NORMAL_REACH * weights * density(z)
