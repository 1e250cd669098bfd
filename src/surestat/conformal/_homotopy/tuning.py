"""Penalties and scales chosen from data.

A choice that has seen the training rows but not the new row breaks their symmetry. So "auto"
chooses on a random share of the rows, and never ranks the new row among those. Given that share,
the choice is a constant, and the other rows are exchangeable with the new one.
"""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Mask
from surestat.conformal._homotopy.centring import centred
from surestat.conformal._ridge.linear import decompose

_FEWEST_ROWS = 5  # Fewer cannot be cross-validated.
_MOST_ROWS = 2000  # More hardly improve the choice, and take time.
_MOST_ROUNDS = 20  # of winsorising; it usually settles in three.
_MOST_INFLATION = 1e8  # It leaves five digits in hand for more rows, and for fewer inliers.
_NORMAL_MAD = 1.4826  # The standard deviation of a normal law, in median absolute deviations


def shuffled(X: Floats, y: Floats, seed: int, unscored: int = 0) -> tuple[Floats, Floats]:
    """Return the `unscored` first rows, then the others in a random order."""
    order = np.arange(len(y))
    np.random.default_rng(seed).shuffle(order[unscored:])
    return X[order], y[order]


def held_out_rows(n: int, share: float, keep: int) -> int:
    """Return how many of `n` rows to tune on: about `share`, or none if `keep` would not remain."""
    rows = min(max(round(share * n), _FEWEST_ROWS), _MOST_ROWS, n - keep)
    return rows if rows >= _FEWEST_ROWS else 0


def tuning_rows(n: int, share: float, most: int = _MOST_ROWS) -> int:
    """Return how many of `n` rows to tune on, if a new row is to be ranked among the rest.

    One less than a multiple of 20 remain (or 9), so that the usual levels are met without excess.
    """
    wanted = n - min(share * n, most)
    nearest = 20 * max(1, round(wanted / 20)) - 1
    choices = (rest for rest in (nearest, nearest - 20, 9) if 9 <= rest <= n - _FEWEST_ROWS)
    return n - next(choices, n)


class RidgeChoice(NamedTuple):
    """A ridge penalty, the typical size and leverage of a held-out row's error, and the slopes."""

    penalty: float = np.inf
    scale: float = 0.0  # 0 if the rows cannot show one
    leverage: float = 0.0
    coef: Floats | float = 0.0


def robust_ridge(X: Floats, y: Floats, intercept: bool) -> RidgeChoice:
    """Choose a ridge penalty by leave-one-out error. In sum form, the best one suits any n.

    Responses far from their leave-one-out predictions are winsorised, round by round, so that
    outliers do not direct_effect the choice.
    """
    if len(y) < 2:
        return RidgeChoice()
    X, y, centre = centred(X, y, intercept)
    U, values, _ = decompose(X)
    # What centring leaves of a large offset is not a direction of the data.
    real = values > 1e-18 * values.max(initial=0.0)
    U, values = U[:, real], values[real]
    penalties = _penalties(values, saturated=len(values) >= len(y) - 1)
    penalties = penalties[_are_regular(X, U, values, penalties)]
    shrinkage = values[:, None] / (values[:, None] + penalties)
    one_minus_leverage = (1 - intercept / len(y) - U**2 @ shrinkage).clip(1e-12)
    target = y.clip(-10 * centre.spread, 10 * centre.spread)
    for _ in range(_MOST_ROUNDS):
        level = target - intercept * target.mean()
        errors = (level[:, None] - U @ (shrinkage * (level @ U)[:, None])) / one_minus_leverage
        best = np.square(errors).sum(axis=0).argmin()
        predictions = target - errors[:, best]
        scale = _scale(y - predictions)
        target, before = predictions + (y - predictions).clip(-3 * scale, 3 * scale), target
        if np.mean(np.square(target - before)) <= (0.05 * scale) ** 2:
            break
    leverage = np.median(1 / one_minus_leverage[:, best]) - 1
    coef = U @ (level @ U / (values + penalties[best])) @ X
    scale = max(scale, 1e-6 * centre.spread)
    return RidgeChoice(float(penalties[best]), scale, float(leverage), coef)


def _penalties(values: Floats, saturated: bool) -> Floats:
    if not len(values):
        return np.array([np.inf])
    # Rows that can be interpolated say little about small penalties, which may hurt with more rows.
    least = 0.02 * np.median(values) if saturated else 1e-3 * values.min()
    most = 1e3 * values.max()
    return np.geomspace(most, least, 2 + int(5 * np.log10(most / least)))


def _are_regular(X: Floats, U: Floats, values: Floats, penalties: Floats) -> Mask:
    """Whether each penalty keeps all variance inflation factors small enough to factorise.

    A column may be another one in other units, but for rounding. Leave-one-out error sees no harm
    in a penalty as small as that rounding.
    """
    loadings = np.square(X.T @ U) / values
    outside = (1 - loadings.sum(axis=1, keepdims=True)).clip(0)
    inverse_diagonal = loadings @ (1 / (values[:, None] + penalties)) + outside / penalties
    inflation = np.einsum("ij,ij->j", X, X)[:, None] * inverse_diagonal
    return inflation.max(axis=0) <= _MOST_INFLATION


def _scale(errors: Floats) -> float:
    """Return the standard deviation of normal errors with the same median size, zeros aside."""
    sizes = np.abs(errors[errors != 0])
    return _NORMAL_MAD * float(np.median(sizes)) if len(sizes) else 0.0
