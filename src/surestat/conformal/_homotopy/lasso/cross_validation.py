"""The penalty of the lasso or the elastic net, by K-fold cross-validation along a grid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Mask
from surestat.conformal._homotopy.centring import centred
from surestat.conformal._homotopy.lasso.fit import descend, small_gram

_FOLDS = 5
# The search stops once so many penalties in a row, half a decade, have failed to improve.
_PATIENCE = 4
# With so many columns for each row, the error is nearly flat among the fits that interpolate, and
# noise would often choose one. So at most this share of the rows may be matched by active columns.
_WIDE, _MOST_ACTIVE = 2.0, 0.8


class LassoChoice(NamedTuple):
    """A penalty, and the root mean square of the fitted rows' residuals at it (0 if unknown)."""

    alpha: float = np.inf
    residual_scale: float = 0.0


def lasso_alpha(X: Floats, y: Floats, l1_ratio: float, intercept: bool, n: int) -> LassoChoice:
    """Return the penalty with the least cross-validated error, rescaled to `n` rows."""
    if len(y) < 2:
        return LassoChoice()
    X, y, _ = centred(X[:, X.any(axis=0)], y, intercept)
    y = y - intercept * y.mean()
    if not np.any(y @ X):
        return LassoChoice()
    folds = np.arange(len(y)) % _FOLDS
    splits = [_Split.of(X, y, folds == fold, intercept) for fold in range(min(_FOLDS, len(y)))]
    wide = l1_ratio == 1 and X.shape[1] >= _WIDE * n
    most_active = _MOST_ACTIVE * len(splits[0].y) if wide else np.inf
    alphas, table = _lasso_grid(X, y, l1_ratio), np.empty((3, 0))
    for some in blocks(len(alphas), _PATIENCE if wide else 2 * _PATIENCE):
        means = np.mean([split.evaluate(alphas[some], l1_ratio) for split in splits], axis=0)
        errors, squares, active = table = np.hstack([table, means])
        # Crowded fits are the slow ones. Before that, a turn may only be the pause between columns
        # of different units.
        crowded = active[-1] >= min(0.9 * X.shape[1], len(y) / 8)
        if active[-1] > most_active or (crowded and len(errors) - errors.argmin() > _PATIENCE):
            break
    best = np.where(active > most_active, np.inf, errors).argmin()
    fitted_rows = len(y) if len(y) == n else len(y) * (1 - 1 / _FOLDS)
    # The best l1 penalty falls as n^(-1/2) on this scale, and the best l2 penalty as 1/n.
    alpha = alphas[best] * (fitted_rows / n) ** (1 - l1_ratio / 2)
    return LassoChoice(float(alpha), float(np.sqrt(squares[best])))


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

    def evaluate(self, alphas: Floats, l1_ratio: float) -> Floats:
        """Return the held-out squared error, the fitted mean square and the active columns."""
        coefs = descend(self.X, self.y, self.gram, alphas, l1_ratio, self.coef, 1e-4)
        self.coef = coefs[:, -1].copy()
        errors = np.square(self.y_out[:, None] - self.X_out @ coefs).sum(axis=0)
        squares = np.square(self.y[:, None] - self.X @ coefs).mean(axis=0)
        return np.array([errors, squares, np.count_nonzero(coefs, axis=0)])
