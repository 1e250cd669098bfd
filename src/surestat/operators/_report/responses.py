"""What a kernel implies: its gain, step response, delay and frequency response.

The first two, and the complex frequency response, are linear in the kernel, so their intervals
follow from its posterior covariance. The delay is not, and takes its interval from posterior draws.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from surestat._core.checks import check_probability
from surestat._core.types import Floats, Integers

DelayKind = Literal["half", "onset", "peak"]

_DRAWS = 1000
# The share of its full size at which the step response counts as begun.
_ONSET = 0.05


@dataclass(frozen=True)
class Interval:
    """An estimate, and the ends of its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Curve:
    """An estimate at each of `lags`, and the ends of its pointwise band."""

    lags: Integers
    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class FrequencyResponse:
    """The response to a sine of each frequency, with pointwise intervals.

    Attributes
    ----------
    frequency
        In cycles per unit of `dx`: per step by default, and in hertz if `dx` is in seconds.
    response
        The complex ratio of output to input.
    value, low, high
        Its magnitude.
    phase, phase_low, phase_high
        Its unwrapped angle in radians, which falls with a delay. Where the magnitude could be
        zero, the interval is a full turn.
    """

    frequency: Floats
    response: NDArray[np.complexfloating[Any, Any]]
    value: Floats
    low: Floats
    high: Floats
    phase: Floats
    phase_low: Floats
    phase_high: Floats


@dataclass(frozen=True, eq=False)
class Response:
    """One input's impulse response, dx times its kernel, on all fitted lags.

    Its posterior has the mean `mean` and the covariance ``root root' + diag(rest)``.
    """

    lags: Integers
    mean: Floats
    root: Floats
    rest: Floats

    def total(self, confidence_level: float, start: int = 0) -> Interval:
        """Return the sum over the lags, from position `start` on."""
        value = float(self.mean[start:].sum())
        variance = np.square(self.root[start:].sum(axis=0)).sum() + self.rest[start:].sum()
        half_width = normal_quantile(confidence_level) * float(np.sqrt(variance))
        return Interval(value, value - half_width, value + half_width)

    def step(self, confidence_level: float, count: int) -> Curve:
        """Return the cumulative sums over the first `count` lags."""
        value = self.mean[:count].cumsum()
        variance = np.square(self.root[:count].cumsum(axis=0)).sum(axis=1)
        variance += self.rest[:count].cumsum()
        half_width = normal_quantile(confidence_level) * np.sqrt(variance)
        return Curve(self.lags[:count], value, value - half_width, value + half_width)

    def delay(self, confidence_level: float, kind: DelayKind) -> Interval:
        """Return the delay in lags, and its quantiles over draws from the posterior."""
        tail = (1 - check_probability("confidence_level", confidence_level)) / 2
        # A fixed seed makes this a quadrature rule: the same fit always prints the same.
        rng = np.random.default_rng(0)
        draws = rng.standard_normal((_DRAWS, self.root.shape[1])) @ self.root.T
        draws += rng.standard_normal(draws.shape) * np.sqrt(self.rest)
        value, *drawn = self.lags[_delays(np.vstack([self.mean, self.mean + draws]), kind)]
        low, high = np.quantile(drawn, [tail, 1 - tail], method="nearest")
        return Interval(int(value), int(min(low, value)), int(max(high, value)))

    def spectrum(self, confidence_level: float, frequency: Floats, dx: float) -> FrequencyResponse:
        """Return the Fourier transform, with intervals by the delta method."""
        waves = np.exp(-2j * np.pi * np.outer(frequency * dx, self.lags))
        response = (waves @ self.mean).astype(complex)
        value, phase = np.abs(response), np.unwrap(np.angle(response))
        # Turned onto the real axis, real errors change the magnitude and imaginary ones the phase.
        waves *= np.exp(-1j * phase)[:, None]
        along, across = (
            np.square(part @ self.root).sum(axis=1) + part**2 @ self.rest
            for part in (waves.real.copy(), waves.imag.copy())
        )
        z = normal_quantile(confidence_level)
        low, high = value - z * np.sqrt(along), value + z * np.sqrt(along)
        # The delta method fails near the origin. This is the chi-square bound in two dimensions.
        near_zero = (low <= 0) | (value**2 <= -np.log1p(-confidence_level) * (along + across))
        turn = np.arcsin(np.minimum(z * np.sqrt(across) / np.where(near_zero, 1, value), 1))
        turn[near_zero], low[near_zero] = np.pi, 0.0
        return FrequencyResponse(
            frequency, response, value, low, high, phase, phase - turn, phase + turn
        )


def normal_quantile(confidence_level: float) -> float:
    """Return the standard errors on each side of an interval at this level."""
    return NormalDist().inv_cdf((1 + check_probability("confidence_level", confidence_level)) / 2)


def _delays(kernels: Floats, kind: DelayKind) -> Integers:
    """Return the position of the delay in each row."""
    if kind == "peak":
        return np.abs(kernels).argmax(axis=1)
    steps = kernels.cumsum(axis=1)
    gains = steps[:, -1:]
    largest = np.take_along_axis(steps, np.abs(steps).argmax(axis=1, keepdims=True), axis=1)
    # A response that passes has next to no gain, and its largest excursion stands in.
    full = np.where(2 * np.abs(gains) >= np.abs(largest), gains, largest)
    steps /= np.where(full == 0, 1.0, full)
    half = (steps >= 1 / 2).argmax(axis=1)
    if kind == "half":
        return half
    # Going back from the rise keeps earlier noise from counting as the onset.
    positions = np.arange(steps.shape[1])
    at_rest = (steps < _ONSET) & (positions < half[:, None])
    return np.where(at_rest, positions + 1, 0).max(axis=1)
