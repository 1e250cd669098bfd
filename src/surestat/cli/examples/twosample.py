"""Patients of the diabetes study that scikit-learn bundles (Efron, Hastie, Johnstone, Tibshirani).

The patients are dealt in turn to two clinics, so the clinics differ only by chance. A third
table plants two faults in the second: a drifting blood-pressure meter and lost glucose readings.
"""

import numpy as np
import polars as pl
from sklearn.datasets import load_diabetes

COMMANDS = (
    "compare clinic_a.csv clinic_b.csv",
    "compare clinic_a.csv clinic_b_faulty.csv --report compare.html",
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


def tables() -> dict[str, pl.DataFrame]:
    """Return the two clinics, and the second with its faults."""
    rng = np.random.default_rng(0)
    patients = pl.DataFrame(load_diabetes(scaled=False).data, _NAMES, orient="row")
    a, b = patients[::2], patients[1::2]
    faulty = b.with_columns(
        (pl.col("pressure") + 8).round(2),
        pl.when(pl.Series(rng.random(len(b)) > 0.12)).then("glucose").alias("glucose"),
    )
    return {"clinic_a.csv": a, "clinic_b.csv": b, "clinic_b_faulty.csv": faulty}
