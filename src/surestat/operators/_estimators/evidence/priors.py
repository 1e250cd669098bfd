"""The smooth part of each candidate prior: a correlation between lags, times an envelope.

A prior is kept as a factor F, with covariance F F'. Its columns come from a Cholesky
factorisation that pivots only on some knots, which crowd near lag zero. That makes a
multiresolution basis whose size does not grow with the number of lags.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers

_PROFILES: dict[str, Callable[[Floats], Floats]] = {
    "exponential": lambda d: np.exp(-d),
    "matern": lambda d: (1 + np.sqrt(3) * d) * np.exp(-np.sqrt(3) * d),
    "gaussian": lambda d: np.exp(-(d**2) / 2),
}


class Correlation(NamedTuple):
    """A profile of distance / length, where the lags span 1 on a linear or a logarithmic scale."""

    profile: str
    length: float = 1.0
    logarithmic: bool = False


class Envelope(NamedTuple):
    """The prior's size at i steps from lag zero: exp(-rate i / reach) / (i + 1)**power."""

    rate: float = 0.0
    power: float = 0.0


CORRELATIONS = (
    Correlation("white"),
    Correlation("exponential"),
    *(Correlation("matern", length) for length in (0.15, 0.6)),
    *(Correlation("gaussian", length) for length in (0.04, 0.08, 0.16, 0.4)),
    Correlation("matern", 1.0, logarithmic=True),
    Correlation("gaussian", 0.4, logarithmic=True),
)
# Without a floor under the envelope, the band in the tail would shrink on no evidence.
_ENVELOPE_FLOOR = 1e-3
ENVELOPES = (
    *(Envelope(rate=rate) for rate in (0, 3, 7, 20)),
    *(Envelope(power=power) for power in (1, 2)),
)


def envelope_values(envelope: Envelope, lags: range) -> Floats:
    """Return the envelope at each lag; it is about 1 at the lag nearest zero."""
    steps = np.abs(_steps(lags))
    decay = np.exp(-envelope.rate * steps / (steps.max() + 1)) + _ENVELOPE_FLOOR
    return decay / (steps + 1.0) ** envelope.power


def correlation_factor(correlation: Correlation, lags: range, knots: int) -> tuple[Floats, Floats]:
    """Return C, (lags, at most `knots`), and the variance that C C' lacks between the knots.

    White noise cannot be interpolated, so it spans only the lags nearest zero.
    """
    if correlation.profile == "white":
        nearest = np.argsort(np.abs(_steps(lags)), kind="stable")[:knots]
        return np.equal.outer(np.arange(len(lags)), nearest).astype(float), np.full(len(lags), 1e-6)
    small = len(lags) * knots <= 2**17
    factor = (_cached_factor if small else _factor)(correlation, lags, knots)
    omitted = 1 - np.einsum("lk,lk->l", factor, factor)
    return factor, np.where(omitted > 1e-10, omitted, 0.0)


def _factor(correlation: Correlation, lags: range, knots: int) -> Floats:
    steps = _steps(lags)
    position = steps / len(lags)
    if correlation.logarithmic:
        position = np.sign(steps) * np.log1p(np.abs(steps)) / np.log(np.abs(steps).max() + 2)
    pivots = _knots(steps, knots)
    distances = np.abs(position[pivots, None] - position) / correlation.length
    covariances = _PROFILES[correlation.profile](distances)
    rows, left = np.empty_like(covariances), np.ones(len(pivots))
    for rank in range(len(pivots)):
        best = left.argmax()
        if left[best] < 1e-12:
            return rows[:rank].T
        row = covariances[best] - rows[:rank, pivots[best]] @ rows[:rank]
        rows[rank] = row / np.sqrt(left[best])
        left -= rows[rank, pivots] ** 2
    return rows.T


_cached_factor = lru_cache(maxsize=48)(_factor)


def _steps(lags: range) -> Integers:
    """Return each lag's signed position from the one nearest zero."""
    return np.arange(len(lags)) - np.abs(np.arange(lags.start, lags.stop, lags.step)).argmin()


def _knots(steps: Integers, count: int) -> Integers:
    """Spread `count` knots: a third evenly in the logarithm of the lag, and the rest evenly."""
    if count >= len(steps):
        return np.arange(len(steps))
    near = 1 / (np.abs(steps) + 3)
    density = np.minimum(count * (near / near.sum() + 2 / len(steps)) / 3, 1.0)
    marks = np.cumsum(density)
    return np.unique(np.searchsorted(marks, np.linspace(marks[0], marks[-1], count)))
