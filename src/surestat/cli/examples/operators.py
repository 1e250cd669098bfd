"""Simulated data for the kernel: a well whose level follows the rain of the months before."""

import numpy as np
import polars as pl

COMMANDS = (
    "learn-kernel simulated_well.csv --input rain --target level --lags 120 --out kernel.csv",
)


def tables() -> dict[str, pl.DataFrame]:
    """Return ten years of daily rain, and a level with slow noise that is read once a week."""
    rng = np.random.default_rng(0)
    days, lags = 3650, np.arange(120)
    rain = rng.exponential(5, days) * (rng.random(days) < 0.4)
    response = 0.001 * lags * np.exp(-lags / 12)
    noise = np.convolve(rng.normal(0, 0.005, days), 0.95**lags)[:days]
    level = 27 + np.convolve(rain, response)[:days] + noise
    table = {
        "date": np.datetime64("2015-01-01") + np.arange(days),
        "rain": rain.round(1),
        "level": np.where(np.arange(days) % 7 == 0, level.round(2), np.nan),
    }
    return {"simulated_well.csv": pl.DataFrame(table).fill_nan(None)}
