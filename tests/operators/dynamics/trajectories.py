"""Solutions of the three equations on a periodic grid, from the plain designs of the oracles."""

import numpy as np
from scipy.integrate import solve_ivp

from surestat.operators import Aggregation, Nonlocal
from tests.operators.oracles import design

LAGS, POINTS = 16, 96
KERNEL = np.exp(-(((np.arange(1, LAGS + 1) / LAGS - 0.3) / 0.3) ** 2))
# The operator, the order in time, the kernel and the time between snapshots.
EQUATIONS = {
    "diffusion": (Nonlocal(LAGS, 1 / LAGS, "periodic"), 1, KERNEL, 0.05),
    "waves": (Nonlocal(LAGS, 1 / LAGS, "periodic"), 2, KERNEL, 0.25),
    "aggregation": (Aggregation(LAGS, 1 / LAGS, "periodic"), 1, -KERNEL, 0.01),
}


def solve(operator, order, kernel, dt, *, times=41, seed=0, modes=20):
    """Return the snapshots that follow from a random positive field at rest."""
    rng, waves = np.random.default_rng(seed), np.arange(1, modes + 1)
    angles = 2 * np.pi * (np.outer(waves, np.arange(POINTS) / POINTS) + rng.random((modes, 1)))
    start = rng.normal(size=modes) / waves @ np.cos(angles)
    start = 1.1 + start / np.abs(start).max()
    if isinstance(operator, Nonlocal):
        symbol = np.fft.rfft(design(operator, np.eye(POINTS)[0]) @ kernel).real.clip(None, 0)
        moments = dt * np.arange(times)[:, None]
        growth = np.exp(moments * symbol) if order == 1 else np.cos(moments * np.sqrt(-symbol))
        return np.fft.irfft(np.fft.rfft(start) * growth)
    moments = dt * np.arange(times)

    def rate(_, u):
        return operator.features(u) @ kernel * operator.dx

    return solve_ivp(rate, moments[[0, -1]], start, "DOP853", moments, rtol=1e-9, atol=1e-11).y.T


def stepped(operator, order, kernel, dt, steps):
    """Return 41 snapshots, with this many Euler or leapfrog steps between them."""
    path, speed = [solve(*EQUATIONS["diffusion"], times=1, modes=40)[0]], 0
    for _ in range(40 * steps):
        rate = operator.features(path[-1]) @ kernel * operator.dx
        speed = rate if order == 1 else speed + dt / steps * rate
        path.append(path[-1] + dt / steps * speed)
    return np.array(path[::steps])


def noisy(snapshots, level, seed=0):
    rng = np.random.default_rng(seed)
    return snapshots + level * np.std(snapshots) * rng.normal(size=np.shape(snapshots))
