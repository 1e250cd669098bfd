"""Convex losses, known by their first two derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surestat._core.errors import InputError
from surestat._core.types import Floats


class Loss(Protocol):
    """A convex loss of the residual, smallest at zero."""

    def slope(self, r: Floats) -> Floats:
        """Return the first derivative."""

    def curvature(self, r: Floats) -> Floats:
        """Return the second derivative."""


@dataclass(frozen=True)
class HuberLoss:
    """r^2 / 2 between `low` and `high`, and linear beyond: Huber's loss, or a smoothed pinball."""

    low: float
    high: float

    def slope(self, r: Floats) -> Floats:
        """Return the residuals, clipped."""
        return r.clip(self.low, self.high)

    def curvature(self, r: Floats) -> Floats:
        """Return 1 for the inliers, and 0 for the rest."""
        return ((self.low <= r) & (r <= self.high)).astype(np.float64)


@dataclass(frozen=True)
class PseudoHuberLoss:
    """delta^2 (sqrt(1 + r^2 / delta^2) - 1)."""

    delta: float

    def slope(self, r: Floats) -> Floats:
        """Return r / sqrt(1 + r^2 / delta^2)."""
        work = np.square(r)  # This is the hot loop of smooth losses, so it works in place.
        work *= self.delta**-2
        work += 1
        return np.divide(r, np.sqrt(work, out=work), out=work)

    def curvature(self, r: Floats) -> Floats:
        """Return (1 + r^2 / delta^2)^(-3/2)."""
        return (1 + np.square(r / self.delta)) ** -1.5


@dataclass(frozen=True)
class UserLoss:
    """A user's loss, which applies to the residuals in units of `delta`."""

    first: Callable[[Floats], Floats]
    second: Callable[[Floats], Floats]
    delta: float

    def check(self) -> None:
        """Refuse derivatives that are plainly not those of a convex loss, smallest at zero."""
        r, step = np.arange(-12, 13) / 3.1, 1e-5
        slopes, curvatures = np.asarray(self.first(r)), np.asarray(self.second(r))
        differences = (self.first(r + step) - self.first(r - step)) / (2 * step)
        if not (
            slopes.shape == r.shape
            and abs(slopes[12]) < 1e-12
            and np.all(curvatures >= 0)
            and np.any(curvatures > 0)
            and np.allclose(differences, curvatures, rtol=1e-3, atol=1e-4)
        ):
            raise InputError(
                "smooth must hold the first and second derivative of one convex loss that is "
                "smallest at 0, as functions of an array. These two are not."
            )

    def slope(self, r: Floats) -> Floats:
        """Return delta loss'(r / delta)."""
        return self.delta * self.first(r / self.delta)

    def curvature(self, r: Floats) -> Floats:
        """Return loss''(r / delta)."""
        return self.second(r / self.delta) * np.ones_like(r)
