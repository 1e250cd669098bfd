"""Small frames with the usual mess: text, dates, gaps and rare levels."""

import numpy as np
import pandas as pd


def houses(n=40):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, n),
            "town": rng.choice(["Ely", "Wells", "<script>"], n),
            "garden": rng.random(n) < 0.5,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
        }
    )
    y = (3 * X["area"] + 50 * (X["town"] == "Ely") + rng.normal(0, 10, n)).to_numpy()
    X.loc[[2, n - 3], "area"] = np.nan
    X.loc[[5, n - 2], "town"] = [None, "Bath"]
    return X, y
