"""Simulated data for the kernel: a well that follows the rain, and a field that spreads."""

import numpy as np
import polars as pl

COMMANDS = (
    "learn-kernel simulated_rain.csv simulated_well.csv --input rain --target level "
    "--hold-out 0.2 --out kernel.csv --fitted well_fitted.csv",
    "learn-dynamics simulated_field.csv --position x --lags 12 --boundary periodic",
)


def tables() -> dict[str, pl.DataFrame]:
    """Return the tables by the names of their files."""
    rng = np.random.default_rng(0)
    rain, well = _rain_and_well(rng)
    return {
        "simulated_rain.csv": rain,
        "simulated_well.csv": well,
        "simulated_field.csv": _field(rng),
    }


def _rain_and_well(rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return ten years of daily rain, and weekly levels with slow noise and one error code."""
    days, lags = 3650, np.arange(120)
    rain = rng.exponential(5, days) * (rng.random(days) < 0.4)
    response = 0.001 * lags * np.exp(-lags / 12)
    noise = np.convolve(rng.normal(0, 0.005, days), 0.95**lags)[:days]
    level = 27 + np.convolve(rain, response)[:days] + noise
    level[1400] = -999
    dates = np.datetime64("2015-01-01") + np.arange(days)
    well = pl.DataFrame({"date": dates, "level": level.round(2)})
    return pl.DataFrame({"date": dates, "rain": rain.round(1)}), well[::7]


def _field(rng: np.random.Generator) -> pl.DataFrame:
    """Return 40 noisy snapshots of nonlocal diffusion on a ring, with a row for each value."""
    dx, dt, lags = 0.1, 0.05, np.arange(1, 13)
    kernel = np.exp(-(((lags * dx - 0.5) / 0.25) ** 2))
    times, points = np.indices((40, 100))
    rates = dx * (2 - 2 * np.cos(2 * np.pi * np.outer(np.fft.rfftfreq(100), lags))) @ kernel
    start = np.fft.rfft(np.repeat(rng.random(20), 5))
    field = np.fft.irfft(start * np.exp(-rates * dt * times[:, :1]))
    columns = {"time": dt * times, "x": dx * points, "u": rng.normal(field, 0.001)}
    return pl.DataFrame({name: values.ravel().round(4) for name, values in columns.items()})
