"""Simulated records with a known kernel."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from surestat._core.types import Floats
from surestat.operators import Operator

KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "two bumps": lambda s: (
        np.exp(-(((s - 0.4) / 0.15) ** 2)) - np.exp(-(((s - 0.7) / 0.1) ** 2)) / 2
    ),
    "sine with steps": lambda s: np.sin(2 * np.pi * s) * (s <= 0.8) + 0.8 * (s <= 0.3),
    "singular": lambda s: 0.05 * (s + 0.02) ** -1.5,
    "damped wave": lambda s: np.exp(-5 * s) * np.sin(8 * np.pi * s),
    "box": lambda s: 1.0 * ((s > 0.2) & (s <= 0.55)),
    "cone": lambda s: np.maximum(1 - s / 0.6, 0),
    "truncated power law": lambda s: (s + 0.05) ** -0.75 * (s <= 0.5),
    "delayed pulse": lambda s: np.maximum(s - 0.25, 0) * np.exp(-(s - 0.25) / 0.08) * 30,
    "two exponentials": lambda s: np.exp(-s / 0.05) + 0.3 * np.exp(-s / 0.5),
    "sine cubed": lambda s: np.sin(3 * np.pi * s) ** 3,
    "random walk": lambda s: np.interp(s, np.linspace(0, 1, 4097), _WALK),
    "two spikes": lambda s: (
        1.0 * (np.abs(s - 0.25) < 1 / 128) - 0.6 * (np.abs(s - 0.625) < 1 / 128)
    ),
}
_WALK = np.random.default_rng(0).normal(size=4097).cumsum() / 64


def gaussian_inputs(
    rng: np.random.Generator, shape: tuple[int, int], dx: float, decay: float, band: float = np.inf
) -> Floats:
    """Draw stationary records with the amplitude spectrum (1 + w^2)^(-decay/2), for w <= `band`."""
    size = 2 * shape[1]
    frequency = np.fft.rfftfreq(size, dx)
    amplitude = (1 + frequency**2) ** (-decay / 2) * (frequency <= band)
    records = np.fft.irfft(np.fft.rfft(rng.normal(size=(shape[0], size))) * amplitude, size)
    return records[:, : shape[1]] / records.std()


def response(u: Floats, operator: Operator, kernel: Floats) -> Floats:
    """Apply the operator by explicit rows."""
    return np.array([operator.features(record) @ kernel * operator.dx for record in u])


def with_noise(rng: np.random.Generator, f: Floats, level: float, memory: float = 0.0) -> Floats:
    """Add AR(1) noise whose standard deviation is `level` times that of `f`."""
    shocks = rng.normal(size=(len(f), f.shape[1] + 100))
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)[:, 100:]
    return f + level * np.nanstd(f) * noise
