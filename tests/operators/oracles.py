"""Plain, slow designs written straight from the definitions, and simulated records."""

import numpy as np
from scipy.signal import lfilter

from surestat.operators import Aggregation, Convolution, Nonlocal, RadialConvolution


def shifted(u, shift, boundary):
    """Return u(x + shift)."""
    shift = np.atleast_1d(shift)
    pad = int(np.abs(shift).max()) + 1
    if boundary == "periodic":
        padded = np.pad(u, pad, "wrap")
    else:
        padded = np.pad(u, pad, constant_values=0.0 if boundary == "zero" else np.nan)
    return padded[tuple(slice(pad + s, pad + s + n) for s, n in zip(shift, u.shape, strict=True))]


def design(operator, u):
    """Return X for one record, with NaN in the rows whose stencil is not observed."""

    def at(shift):
        return shifted(np.asarray(u, dtype=float), shift, operator.boundary)

    def slope(shift):
        return (at(shift + 1) - at(shift - 1)) / (2 * operator.dx)

    def ring(k):
        span = range(-operator.radius, operator.radius + 1)
        disc = [(i, j) for i in span for j in span if np.hypot(i, j) <= operator.radius]
        return sum(max(1 - abs(np.hypot(*s) - k), 0) * at(s) for s in disc).ravel() * operator.dx

    g = {
        Convolution: lambda s: at(-s),
        Nonlocal: lambda s: at(s) + at(-s) - 2 * at(0),
        Aggregation: lambda s: (slope(-s) - slope(s)) * at(0) + (at(-s) - at(s)) * slope(0),
        RadialConvolution: ring,
    }[type(operator)]
    return operator.dx * np.column_stack([g(s) for s in operator.lags])


def observed_rows(operator, inputs, outputs):
    """Return X and f over all records. `inputs` holds the records of each input."""
    x = np.hstack([np.vstack([design(operator, u) for u in records]) for records in inputs])
    f = np.concatenate([np.ravel(record) for record in outputs])
    keep = ~np.isnan(x).any(axis=1) & ~np.isnan(f)
    return x[keep], f[keep]


def coloured(rng, shape, memory):
    """Return stationary AR(1) records of unit variance."""
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 200))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)[..., 200:]


def simulate(operator, kernel, *, shape=(8, 400), noise=0.1, memory=0.0, seed=0):
    """Return inputs, and outputs with noise of the given share of their standard deviation."""
    rng = np.random.default_rng(seed)
    u = coloured(rng, shape, 0.8)
    f = np.reshape([operator.features(record) @ kernel for record in u], shape) * operator.dx
    return u, f + noise * np.nanstd(f) * coloured(rng, shape, memory)


def bump(lags):
    return np.exp(-(((np.arange(lags) / lags - 0.35) / 0.15) ** 2))
