"""Tables for the tests of the default two-sample test."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def customers(rng, n):
    """Numbers on three scales, counts, text, booleans, dates and gaps."""
    level = rng.normal(size=n)
    return pd.DataFrame(
        {
            "income": np.exp(10.5 + 0.6 * rng.normal(size=n) + 0.3 * level),
            "rate": 0.05 + 0.01 * rng.normal(size=n),
            "score": np.where(rng.random(n) < 0.1, np.nan, level),
            "visits": rng.poisson(3, n),
            "region": rng.choice(["north", "south", "east", None], n, p=[0.5, 0.3, 0.15, 0.05]),
            "member": rng.random(n) < 0.3,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )


def series(rng, rows, rho, columns=4):
    """Stationary AR(1) columns of variance 1."""
    noise = rng.normal(size=(rows, columns))
    noise[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=0)


def subjects(rng, sizes, first=0):
    """Rows of subjects who differ from one another as much as their rows do, and their labels."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = rng.normal(size=(len(sizes), 2))[labels] + rng.normal(size=(len(labels), 2))
    return rows, first + labels
