"""Penalties and scales chosen from data.

A choice that has seen the training rows but not the new row breaks their symmetry. So "auto"
chooses on a random share of the rows, and never ranks the new row among those. Given that share,
the choice is a constant, and the other rows are exchangeable with the new one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Mask
from surestat.conformal._paths.centring import centred
from surestat.conformal._paths.lasso_fit import descend, small_gram

_FEWEST_ROWS = 5
_MOST_ROWS = 2000
_FOLDS = 5
_PATIENCE = 4
_ROUNDS = 20


def shuffled(X: Floats, y: Floats, seed: int) -> tuple[Floats, Floats]:
    """Return the rows in a random order, so that the first ones are a random share."""
    order = np.random.default_rng(seed).permutation(len(y))
    return X[order], y[order]


def spare_rows(n: int, share: float, keep: int) -> int:
    """Return how many of `n` rows to tune on: about `share`, or none if `keep` would not remain."""
    rows = min(max(round(share * n), _FEWEST_ROWS), _MOST_ROWS, n - keep)
    return rows if rows >= _FEWEST_ROWS else 0


def tuning_rows(n: int, share: float) -> int:
    """Return how many of `n` rows to tune on, if a new row is to be ranked among the rest.

    One less than a multiple of 20 remain (or 9), so that the usual levels are met without excess.
    """
    wanted = n - min(share * n, _MOST_ROWS)
    nearest = 20 * max(1, round(wanted / 20)) - 1
    choices = (rest for rest in (nearest, nearest - 20, 9) if 9 <= rest <= n - _FEWEST_ROWS)
    return n - next(choices, n)


def lasso_alpha(
    X: Floats, y: Floats, l1_ratio: float, intercept: bool, n: int
) -> tuple[float, float]:
    """Return the penalty with the least cross-validated error, rescaled to `n` rows.

    The second number is the root mean square of that error, or 0 if the rows cannot show one.
    """
    if len(y) < 2:
        return np.inf, 0.0
    X, y, _ = centred(X[:, X.any(axis=0)], y, intercept)
    y = y - intercept * y.mean()
    if not np.any(y @ X):
        return np.inf, 0.0
    folds = np.arange(len(y)) % _FOLDS
    splits = [_Split.of(X, y, folds == fold, intercept) for fold in range(min(_FOLDS, len(y)))]
    alphas, errors = _lasso_grid(X, y, l1_ratio), np.empty(0)
    for some in blocks(len(alphas), 2 * _PATIENCE):
        errors = np.append(errors, sum(split.errors(alphas[some], l1_ratio) for split in splits))
        # Crowded fits are the slow ones. Before that, a turn may only be the pause between columns
        # of different units.
        crowded = np.count_nonzero(splits[0].coef) >= min(0.9 * X.shape[1], len(y) / 8)
        if crowded and len(errors) - errors.argmin() > _PATIENCE:
            break
    fitted_rows = len(y) if len(y) == n else len(y) * (1 - 1 / _FOLDS)
    # The best l1 penalty falls as n^(-1/2) on this scale, and the best l2 penalty as 1/n.
    alpha = alphas[np.argmin(errors)] * (fitted_rows / n) ** (1 - l1_ratio / 2)
    return float(alpha), float(np.sqrt(min(errors) / len(y)))


def _lasso_grid(X: Floats, y: Floats, l1_ratio: float) -> Floats:
    """Return falling penalties, from one that keeps nothing to one that spares every column."""
    variances = np.square(X).mean(axis=0)
    # The elastic net mixes units, so the top is where either of its penalties alone would do.
    top = 1 / (l1_ratio * len(y) / np.abs(y @ X).max() + (1 - l1_ratio) / (10 * variances.max()))
    units = np.log10(variances.max() / variances[variances > 0].min()) / 2
    return top * 10 ** -np.arange(-0.25, 4 + min(units, 10), 0.125)


@dataclass
class _Split:
    """One fold of cross-validation, and the coefficients at its last penalty."""

    X: Floats
    y: Floats
    gram: Floats | None
    X_out: Floats
    y_out: Floats
    coef: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, out: Mask, intercept: bool) -> "_Split":
        X, y = X - intercept * X[~out].mean(axis=0), y - intercept * y[~out].mean()
        fitted = np.asfortranarray(X[~out])
        return cls(fitted, y[~out], small_gram(fitted), X[out], y[out], np.zeros(X.shape[1]))

    def errors(self, alphas: Floats, l1_ratio: float) -> Floats:
        coefs = descend(self.X, self.y, self.gram, alphas, l1_ratio, self.coef, 1e-4)
        self.coef = coefs[:, -1].copy()
        return np.square(self.y_out[:, None] - self.X_out @ coefs).sum(axis=0)


class RidgeChoice(NamedTuple):
    """A ridge penalty, the typical size and leverage of a held-out row's error, and the slopes."""

    penalty: float = np.inf
    scale: float = 0.0  # 0 if the rows cannot show one
    leverage: float = 0.0
    coef: Floats | float = 0.0


def robust_ridge(X: Floats, y: Floats, intercept: bool) -> RidgeChoice:
    """Choose a ridge penalty by leave-one-out error. In sum form, the best one suits any n.

    Responses far from their leave-one-out predictions are pulled in, round by round, so that
    outliers do not sway the choice.
    """
    if len(y) < 2:
        return RidgeChoice()
    X, y, centre = centred(X, y, intercept)
    U, values = _spectrum(X)
    penalties = _penalties(values, saturated=len(values) >= len(y) - 1)
    kept_share = values[:, None] / (values[:, None] + penalties)
    remaining = (1 - intercept / len(y) - U**2 @ kept_share).clip(1e-12)
    target = y.clip(-10 * centre.spread, 10 * centre.spread)
    for _ in range(_ROUNDS):
        level = target - intercept * target.mean()
        errors = (level[:, None] - U @ (kept_share * (level @ U)[:, None])) / remaining
        best = np.square(errors).sum(axis=0).argmin()
        predictions = target - errors[:, best]
        scale = _scale(y - predictions)
        target, before = predictions + (y - predictions).clip(-3 * scale, 3 * scale), target
        if np.mean(np.square(target - before)) <= (0.05 * scale) ** 2:
            break
    leverage = np.median(1 / remaining[:, best]) - 1
    coef = U @ (level @ U / (values + penalties[best])) @ X
    scale = max(scale, 1e-6 * centre.spread)
    return RidgeChoice(float(penalties[best]), scale, float(leverage), coef)


def _spectrum(X: Floats) -> tuple[Floats, Floats]:
    """Return the left singular vectors, and the squared singular values in falling order."""
    square = X if len(X) >= X.shape[1] else qr(X.T, mode="r")[0][: len(X)].T
    U, singular, _ = np.linalg.svd(square, full_matrices=False)
    kept = singular > 1e-9 * singular[0]
    return U[:, kept], singular[kept] ** 2


def _penalties(values: Floats, saturated: bool) -> Floats:
    if not len(values):
        return np.array([np.inf])
    # Rows that can be interpolated say little about small penalties, which may hurt with more rows.
    least = 0.02 * np.median(values) if saturated else 1e-3 * values[-1]
    most = 1e3 * values[0]
    return np.geomspace(most, least, 2 + int(5 * np.log10(most / least)))


def _scale(errors: Floats) -> float:
    """Return the standard deviation of normal errors with the same median size, zeros aside."""
    sizes = np.abs(errors[errors != 0])
    return 1.4826 * float(np.median(sizes)) if len(sizes) else 0.0
