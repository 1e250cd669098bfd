"""Small data sets that make paths degenerate."""

import numpy as np

UNTIED = ["plain", "wide", "square", "duplicate columns", "far row", "categories", "heavy tails"]
TIED = ["integer y", "constant y", "duplicate rows", "binary", "wide binary"]
CASES = UNTIED + TIED


def make(case, n, seed=0):
    rng = np.random.default_rng(seed)
    d = {"wide": 2 * n, "wide binary": 2 * n, "square": n - 1}.get(case, 5)
    X = rng.normal(size=(n, d))
    if "binary" in case:
        X = 1.0 * (X > 0)
    if case == "categories":
        X = np.column_stack([X[:, :2], np.eye(6)[np.append(rng.integers(4, size=n - 1), 4)]])
    noise = rng.standard_cauchy(n) if case == "heavy tails" else rng.normal(size=n)
    y = 2 * X[:, 0] - X[:, 1] + noise
    if case == "duplicate columns":
        X = np.column_stack([X, X[:, 0], -X[:, 1], (X[:, 0] - X[:, 1]) / 2])
    if case == "far row":
        X[-1] *= 1000
    if case == "duplicate rows":
        X[n // 2 :], y[n // 2 :] = X[: n - n // 2], y[: n - n // 2]
    if case == "integer y" or "binary" in case:
        y = y.round()
    return X, np.full(n, 0.1) if case == "constant y" else y


def linear(n, d, new, seed=0, active=5):
    """Return training rows, their response and some new rows of a sparse linear model."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + new, d))
    return X[:n], X[:n, :active].sum(axis=1) + rng.normal(size=n), X[n:]
