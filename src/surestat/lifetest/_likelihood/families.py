"""Lifetime families: F(t) = G(z) with z = shape * log(t / scale).

A family gives the logarithms of both outcomes' probabilities and of the hazard, with their first
two derivatives in z. Each is computed directly, never as 1 - F, so that the far tails keep their
precision. To add a family, subclass `Family` and list it in `FAMILIES`.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from surestat._core.types import Floats

_SIGNS = np.array([1.0, -1.0])[:, None, None]


class Outcomes(NamedTuple):
    """For z of shape (cells, batch), arrays of shape (2, cells, batch): failure, then survival."""

    probability: Floats
    log: Floats
    slope: Floats
    curvature: Floats


class Hazard(NamedTuple):
    """Log survival, the hazard g / (1 - G), its logarithm, and two derivatives of that."""

    log_survival: Floats
    rate: Floats
    log: Floats
    slope: Any
    curvature: Any


class Distribution(ABC):
    """A distribution G of standardised log life: all that percentiles and reliabilities need."""

    @abstractmethod
    def probabilities(self, z: Floats) -> Floats:
        """Return G and 1 - G, stacked on a new first axis, for z of shape (cells, batch)."""

    @abstractmethod
    def quantile(self, p: Any) -> Any:
        """Return the inverse of G."""

    @abstractmethod
    def log_mean(self, shape: Any) -> Any:
        """Return log(mean life / scale)."""

    def reliability(self, z: Any) -> Any:
        """Return 1 - G for z of any shape."""
        with np.errstate(all="ignore"):
            return self.probabilities(np.reshape(z, (-1, 1)))[1].reshape(np.shape(z))


class Family(Distribution):
    """A distribution with the derivatives that a likelihood needs."""

    title: str
    # The mean life is infinite unless the shape is above this.
    least_shape_for_mean = 0.0

    @abstractmethod
    def outcomes(self, z: Floats) -> Outcomes:
        """Return G and 1 - G, their logarithms, and the derivatives of those."""

    @abstractmethod
    def hazard(self, z: Floats) -> Hazard:
        """Return log(1 - G), and the hazard with its derivatives."""

    def probabilities(self, z: Floats) -> Floats:
        return self.outcomes(z).probability


class LogLogistic(Family):
    """G(z) = 1 / (1 + exp(-z))."""

    title = "log-logistic"
    least_shape_for_mean = 1.0

    def outcomes(self, z: Floats) -> Outcomes:
        log = np.minimum(_SIGNS * z, 0.0)
        log -= np.log1p(np.exp(-np.abs(z)))
        probability = np.exp(log)
        slope = _SIGNS * probability[::-1]
        return Outcomes(probability, log, slope, slope[0] * slope[1])

    def hazard(self, z: Floats) -> Hazard:
        (failure, survival), log, _, curvature = self.outcomes(z)
        return Hazard(log[1], failure, log[0], survival, curvature)

    def quantile(self, p: Any) -> Any:
        return np.log(p / (1 - p))

    def log_mean(self, shape: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.where(shape > 1, -np.log(np.sinc(1 / shape)), np.inf)


class Weibull(Family):
    """G(z) = 1 - exp(-exp(z))."""

    title = "Weibull"

    def outcomes(self, z: Floats) -> Outcomes:
        # Beyond these limits exp(z) underflows, or its square overflows.
        z = np.minimum(np.maximum(z, -700.0), 300.0)
        log_survival = -np.exp(z)
        log_failure = np.log(-np.expm1(log_survival))
        slope = np.exp(z + log_survival - log_failure)
        log = np.array([log_failure, log_survival])
        return Outcomes(
            np.exp(log),
            log,
            np.array([slope, log_survival]),
            np.array([slope * (1.0 + log_survival - slope), log_survival]),
        )

    def hazard(self, z: Floats) -> Hazard:
        rate = np.exp(np.minimum(z, 300.0))
        return Hazard(-rate, rate, z, 1.0, 0.0)

    def quantile(self, p: Any) -> Any:
        return np.log(-np.log1p(-p))

    def log_mean(self, shape: Any) -> Any:
        from scipy.special import gammaln

        return gammaln(1 + 1 / shape)


class Exponential(Weibull):
    """The Weibull family, whose shape the model then holds at 1."""

    title = "exponential"


class LogNormal(Family):
    """G is the standard normal distribution, and the shape is 1 / sigma."""

    title = "lognormal"

    def outcomes(self, z: Floats) -> Outcomes:
        from scipy.special import log_ndtr

        log = log_ndtr(_SIGNS * z)
        slope = _SIGNS / np.sqrt(2 * np.pi) * np.exp(-0.5 * z * z - log)
        return Outcomes(np.exp(log), log, slope, -slope * (z + slope))

    def hazard(self, z: Floats) -> Hazard:
        from scipy.special import log_ndtr

        log_survival = log_ndtr(-z)
        log = -0.5 * z * z - (log_survival + 0.5 * math.log(2 * math.pi))
        rate = np.exp(log)
        slope = rate - z
        return Hazard(log_survival, rate, log, slope, rate * slope - 1.0)

    def quantile(self, p: Any) -> Any:
        from scipy.special import ndtri

        return ndtri(p)

    def log_mean(self, shape: Any) -> Any:
        return 0.5 / shape**2


FAMILIES: dict[str, Family] = {
    "loglogistic": LogLogistic(),
    "weibull": Weibull(),
    "lognormal": LogNormal(),
    "exponential": Exponential(),
}
