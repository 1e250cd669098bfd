"""Simulated regressions, our intervals on them, and MAPIE's around any regressor."""

from typing import Any

import numpy as np

from surestat._core.types import Floats, Seed

PENALTIES = np.logspace(-2, 5, 30)

Problem = tuple[Floats, Floats, Floats, Floats]


def gaussian(
    n: int, d: int, new: int, *, signal: float = 2.0, uneven: bool = False, rng: Seed = 0
) -> Problem:
    """Return training rows, their target, new rows and theirs, with noise of variance 1.

    The coefficients have norm about `signal`. If `uneven`, each row is multiplied by a uniform
    number, as in the experiments of Gibbs and Candès.
    """
    rng = np.random.default_rng(rng)
    X = rng.normal(size=(n + new, d))
    if uneven:
        X *= rng.random((n + new, 1))
    y = X @ rng.normal(0, signal / np.sqrt(d), d) + rng.normal(size=n + new)
    return X[:n], y[:n], X[n:], y[n:]


def fit_and_predict(model: Any, X: Any, y: Floats, new: Any, level: Any = 0.9) -> None:
    """Do the job that is timed: fit one of our models, and find the new rows' intervals."""
    model.fit(X, y).predict_interval(new, level)


def cv_plus(regressor: Any, X: Floats, y: Floats, folds: int = 5) -> Any:
    """Fit CV+, or with ``folds=-1`` the jackknife+."""
    from mapie.regression import CrossConformalRegressor

    return CrossConformalRegressor(regressor, 0.9, cv=folds, random_state=0).fit_conformalize(X, y)


def split(regressor: Any, X: Floats, y: Floats) -> Any:
    """Fit on one half of the rows, and calibrate on the other."""
    from mapie.regression import SplitConformalRegressor

    half = len(y) // 2
    model = SplitConformalRegressor(regressor, 0.9, prefit=False)
    return model.fit(X[:half], y[:half]).conformalize(X[half:], y[half:])
