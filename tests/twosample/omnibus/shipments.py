"""A table whose columns depend on one another, as those of real tables do."""

import numpy as np
import pandas as pd


def shipments(rng, rows):
    depot = rng.integers(0, 20, rows)
    distance = 80.0 + 45 * depot
    weight = np.exp(rng.normal(2, 0.7, rows)).round(2)
    hours = (distance / 60 * np.exp(rng.normal(0, 0.06, rows))).round(2)
    return pd.DataFrame(
        {
            "carrier": rng.choice(list("ABCDE"), rows),
            "depot": [f"d{k}" for k in depot],
            "zone": [f"z{k % 4}" for k in depot],
            "express": rng.random(rows) < 0.3,
            "distance": distance,
            "weight": weight,
            "hours": np.where(rng.random(rows) < 0.03, np.nan, hours),
            "price": (weight**0.8 * distance**0.5 * np.exp(rng.normal(0, 0.15, rows))).round(2),
        }
    )
