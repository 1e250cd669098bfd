"""How large the error is likely to be at a row, learned from held-out absolute residuals.

A penalised gamma regression with a log link comes first. Its inputs are the design and three signs
of difficulty: the prediction itself, the learners' disagreement, and the Gaussian process's
variance. On larger tables boosted trees then model what is left. Held-out predictions decide how
much of each to believe, so the spread is nearly constant where nothing predicts the error.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from surestat._core.types import Floats
from surestat.conformal._learners.boosting import Boosting, fit_boosting
from surestat.conformal._learners.features import Inputs

_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # of the spline of the prediction, as quantiles
_SIGN_PENALTY = 20.0
_DESIGN_PENALTIES = (30.0, 150.0, 1000.0, 1e5)
_MOST_COLUMNS = 150
_SCORING_STEPS = 6
_LARGEST_RATIO = 5.0  # One error can pull on a fit as if it were at most so many times the typical.
_BOOSTING_ROWS = 500
_BOOSTING = {
    "num_leaves": 8,
    "min_data_in_leaf": 20,
    "learning_rate": 0.12,
    "extra_trees": True,
    "max_bin": 31,
}
# The exponents of the two parts have a prior mean, worth so many rows, and are then tempered,
# because a spread that is too small costs more than one that is too large.
_PRIOR_EXPONENT, _PRIOR_ROWS, _TEMPERING = 0.8, 3.0, 0.9


@dataclass(frozen=True)
class GammaRegression:
    """A linear model of the logarithm of a positive response's mean."""

    coefficients: Floats
    intercept: float

    @classmethod
    def fit(
        cls, X: Floats, sizes: Floats, penalties: list[Floats]
    ) -> tuple["GammaRegression", Floats]:
        """Return the model at the best of the `penalties`, and its leave-one-out predictions.

        With this link Fisher scoring has constant weights, so each step is a ridge fit with the
        same matrix, and the last one's leverages give the held-out values.
        """
        mean = X.mean(axis=0)
        X = X - mean
        gram, fits = X.T @ X, []
        for penalty in penalties:
            solution = X @ np.linalg.inv(gram + np.diag(penalty))
            fitted = np.full(len(X), np.log(sizes.mean()))
            for _ in range(_SCORING_STEPS):
                working = fitted + _excess(sizes, fitted)
                coefficients = working @ solution
                fitted = working.mean() + X @ coefficients
            leverage = 1 / len(X) + np.einsum("ij,ij->i", solution, X)
            held_out = working - (working - fitted) / (1 - leverage)
            fits.append((cls(coefficients, working.mean() - mean @ coefficients), held_out))
        return min(fits, key=lambda fit: _profile_loss(sizes, fit[1]))

    def __call__(self, X: Floats) -> Floats:
        """Return the logarithms of the means."""
        return X @ self.coefficients + self.intercept


class Spread:
    """A positive multiple of the expected absolute error. Make it with `fit`."""

    _linear: GammaRegression
    _boosting: Boosting | None
    _exponents: Floats

    def __init__(self, signs: Floats, design: Floats, sizes: Floats) -> None:
        self._typical = signs[:, 1].mean() + 1e-12
        logs = self._logs(signs)
        self._mean, self._deviation = logs.mean(axis=0), logs.std(axis=0) + 1e-9
        self._knots = spline_knots(self._standardised(signs)[:, 0])
        self._columns = np.sort(np.argsort(-np.abs((sizes - 1) @ design))[:_MOST_COLUMNS])

    @classmethod
    def fit(cls, inputs: Inputs, signs: Floats, residuals: Floats) -> tuple["Spread", Floats]:
        """Return the model, and held-out spreads of these rows.

        `signs` is (n, 3): the held-out prediction, disagreement and variance of each row.
        """
        n, sizes = len(residuals), _relative_sizes(residuals)
        self = cls(signs, inputs.design, sizes)
        signs = self._standardised(signs)
        fixed = np.full(signs.shape[1] + len(_KNOTS), _SIGN_PENALTY)
        penalties = [np.append(fixed, np.full(len(self._columns), p)) for p in _DESIGN_PENALTIES]
        self._linear, linear = GammaRegression.fit(self._basis(inputs, signs), sizes, penalties)
        self._boosting, parts = None, linear[:, None]
        if n >= _BOOSTING_ROWS and (
            boosted := fit_boosting(
                _trees(inputs, signs), _excess(sizes, linear), n, 1, **_BOOSTING
            )
        ):
            self._boosting, parts = boosted[0], np.hstack([parts, boosted[1]])
        self._exponents = _TEMPERING * _exponents(sizes, parts)
        return self, np.exp(parts @ self._exponents)

    def __call__(self, inputs: Inputs, signs: Floats) -> Floats:
        """Return the spreads of new rows, (m,)."""
        signs = self._standardised(signs)
        boosted = [self._boosting(_trees(inputs, signs))] if self._boosting else []
        parts = np.column_stack([self._linear(self._basis(inputs, signs)), *boosted])
        return np.exp(parts @ self._exponents)

    def _logs(self, signs: Floats) -> Floats:
        centre, disagreement, variance = signs.T
        return np.column_stack(
            [centre, np.log(disagreement / self._typical + 0.3), np.log1p(variance)]
        )

    def _standardised(self, signs: Floats) -> Floats:
        return np.clip((self._logs(signs) - self._mean) / self._deviation, -4, 4)

    def _basis(self, inputs: Inputs, signs: Floats) -> Floats:
        spline = np.abs(signs[:, :1] - self._knots)
        return np.hstack([signs, spline, inputs.design[:, self._columns]])


def spline_knots(predictions: Floats) -> Floats:
    """Return the knots of a linear spline of the prediction."""
    return np.quantile(predictions, _KNOTS)


def _relative_sizes(residuals: Floats) -> Floats:
    """Return the distances from the median, scaled to a mean of about 1 and kept above 0."""
    distances = np.abs(residuals - np.median(residuals))
    return distances / (distances.mean() or 1.0) + 1e-3


def spread_by_prediction(predictions: Floats, residuals: Floats) -> Floats:
    """Return a quick held-out spread that depends on the prediction alone."""
    x = np.clip((predictions - predictions.mean()) / (predictions.std() + 1e-9), -3, 3)
    X, penalty = np.column_stack([x, np.abs(x)]), np.full(2, _SIGN_PENALTY)
    return np.exp(GammaRegression.fit(X, _relative_sizes(residuals), [penalty])[1])


def _trees(inputs: Inputs, signs: Floats) -> NDArray[np.float32]:
    return np.concatenate([inputs.trees[: len(signs)], signs], axis=1, dtype=np.float32)


def _excess(sizes: Floats, logs: Floats) -> Floats:
    """Return the gamma model's working residuals."""
    return np.minimum(sizes * np.exp(-logs), _LARGEST_RATIO) - 1


def _profile_loss(sizes: Floats, logs: Floats) -> float:
    """Return the gamma model's negative log likelihood a row, at the best common factor."""
    return float(np.log(np.mean(sizes * np.exp(-logs))) + logs.mean())


def _exponents(sizes: Floats, parts: Floats) -> Floats:
    def loss(exponents: Floats) -> float:
        prior = _PRIOR_ROWS / len(sizes) * np.sum((exponents - _PRIOR_EXPONENT) ** 2)
        return _profile_loss(sizes, parts @ exponents) + prior

    count = parts.shape[1]
    return minimize(loss, np.full(count, _PRIOR_EXPONENT), bounds=[(0, 1.5)] * count).x
