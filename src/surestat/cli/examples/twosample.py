"""Patients of the diabetes study that scikit-learn bundles (Efron, Hastie, Johnstone, Tibshirani).

The patients are dealt in turn to two clinics, so the clinics differ only by chance. A third
table plants two faults in the second: a drifting blood-pressure meter and lost glucose readings.
The deliveries are simulated: half a year in time order, with delays that come in spells. In April
some of one carrier's distances are in kilometres, and from June parcels are heavier.
"""

import numpy as np
import polars as pl
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes

COMMANDS = (
    "compare clinic_a.csv clinic_b.csv",
    "compare clinic_a.csv clinic_b_faulty.csv --report compare.html",
    "compare deliveries.csv --by day:month --report deliveries.html",
    "compare deliveries_march.csv deliveries_april.csv",
)
_NAMES = (
    "age",
    "sex",
    "bmi",
    "pressure",
    "cholesterol",
    "ldl",
    "hdl",
    "ratio",
    "log_tg",
    "glucose",
)
_DELIVERIES = 9000
_MILES = {"Leeds": 190, "Bristol": 120, "Glasgow": 410, "Oxford": 60}


def tables() -> dict[str, pl.DataFrame]:
    """Return the two clinics, the second with its faults, and the deliveries."""
    rng = np.random.default_rng(0)
    patients = pl.DataFrame(load_diabetes(scaled=False).data, _NAMES, orient="row")
    a, b = patients[::2], patients[1::2]
    faulty = b.with_columns(
        (pl.col("pressure") + 8).round(2),
        pl.when(pl.Series(rng.random(len(b)) > 0.12)).then("glucose").alias("glucose"),
    )
    deliveries = _deliveries(np.random.default_rng(1))
    march, april = (deliveries.filter(pl.col("day").dt.month() == m).drop("day") for m in (3, 4))
    return {
        "clinic_a.csv": a,
        "clinic_b.csv": b,
        "clinic_b_faulty.csv": faulty,
        "deliveries.csv": deliveries,
        "deliveries_march.csv": march,
        "deliveries_april.csv": april,
    }


def _deliveries(rng: np.random.Generator) -> pl.DataFrame:
    n, month = _DELIVERIES, pl.col("day").dt.month()
    cities = rng.choice(list(_MILES), n)
    table = pl.DataFrame(
        {
            "day": np.datetime64("2025-01-01") + np.sort(rng.integers(181, size=n)),
            "carrier": rng.choice(["Arrow", "Swift", "Post"], n),
            "city": cities,
            "miles": np.array([_MILES[city] for city in cities]) * rng.normal(1, 0.04, n),
            "weight": rng.lognormal(0.5, 0.6, n),
            "delay": 10 * np.exp(0.25 * lfilter([1], [1, -0.9], rng.normal(size=n))),
        }
    )
    in_km = (month == 4) & (pl.col("carrier") == "Swift") & pl.Series(rng.random(n) < 0.12)
    return table.with_columns(
        (pl.col("miles") * pl.when(in_km).then(1.609).otherwise(1)).round(1),
        (pl.col("weight") * pl.when(month == 6).then(1.35).otherwise(1)).round(2),
        pl.col("delay").round(1),
    )
