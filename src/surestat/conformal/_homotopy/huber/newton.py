"""Newton's method for a convex loss with a ridge penalty.

It minimises sum loss(y - Z b) + alpha |b|^2 / 2 - c'b, where c is an optional `linear_term`.
"""

import copy
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, lapack, qr

from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats
from surestat.conformal._homotopy.centring import centred
from surestat.conformal._homotopy.huber.losses import HuberLoss, Loss

_MOST_STEPS = 2000  # A nearly absolute loss can take a step for each inlier that it gains.
# A step costs far less than a factorisation, so a smooth loss keeps its Hessian for as long as each
# step is at most this share of the one before.
_FAST = 0.4
_FLAT = 0.02  # A line search ends once the slope has fallen to this share of its first value.
_SINGULAR = 1e-13  # A squared pivot below this share of its diagonal entry is rounding.


class Design:
    """Training rows in coordinates where the penalty is |b|^2 / 2, but for a last, free intercept.

    With more columns than rows, they are rotated into the span of the rows. One further column,
    zero in training, then takes the length of what a new row has outside that span.
    """

    def __init__(self, X: Floats, y: Floats, alpha: float, intercept: bool) -> None:
        X, self.y, self.centre = centred(X, y, intercept)
        self.alpha, self.intercept, self._rotation = alpha, intercept, None
        if X.shape[1] > len(X):
            self._rotation, triangle = qr(X.T, mode="economic", overwrite_a=True)
            X = np.column_stack([triangle.T, np.zeros(len(X))])
        self.Z = self._scaled(X)
        self._lengths = np.sqrt(np.einsum("ij,ij->j", self.Z, self.Z))
        self.penalty = np.ones(self.Z.shape[1])
        self.penalty[-1] = not intercept

    def rows(self, X: Floats) -> Floats:
        """Return new rows in these coordinates."""
        X = X - self.centre.x
        if self._rotation is not None:
            inside = X @ self._rotation
            outside = np.einsum("ij,ij->i", X, X) - np.einsum("ij,ij->i", inside, inside)
            X = np.column_stack([inside, np.sqrt(outside.clip(0))])
        return self._scaled(X)

    def coefficients(self, b: Floats) -> tuple[Floats, float]:
        """Return the slopes and the intercept in the units of the data."""
        slopes = b[:-1] if self._rotation is None else self._rotation @ b[:-2]
        slopes = slopes / np.sqrt(self.alpha)
        return slopes, float(self.centre.y + b[-1] - self.centre.x @ slopes)

    def factor(self, weights: Floats, damping: float = 0.0) -> Floats:
        """Return the lower Cholesky factor of the Hessian with these curvatures.

        `damping` adds that share of its diagonal, which lets a search pass singular points.
        """
        weighted = self.Z[weights > 0]
        weighted *= np.sqrt(weights[weights > 0, None])
        hessian = weighted.T @ weighted + np.diag(self.penalty)
        # Without an inlier the intercept has no curvature. Any will do, as steps are searched.
        hessian[-1, -1] = hessian[-1, -1] if hessian[-1, -1] > 1e-8 else 1.0
        hessian[np.diag_indices_from(hessian)] *= 1 + damping
        lower, failed = lapack.dpotrf(hessian, lower=True)
        if failed or np.any(lower.diagonal() ** 2 < _SINGULAR * hessian.diagonal()):
            raise NoEstimateError(
                f"alpha is {self.alpha:g}, too small beside these columns to single out one fit. "
                "Raise it, leave it at 'auto', or use standardize=True."
            )
        return lower

    def minimise(self, loss: Loss, b: Floats | None = None, linear_term: Any = 0.0) -> Floats:
        """Return the minimiser, by Newton's method from `b` with a search along each step.

        For a piecewise quadratic loss the last step is exact.
        """
        b = np.zeros(len(self.penalty)) if b is None else b.copy()
        known, previous, stale = None, np.inf, True
        for _ in range(_MOST_STEPS):
            fitted = self.Z @ b
            residuals = self.y - fitted
            weights = loss.curvature(residuals)
            slopes, penalty_descent = loss.slope(residuals), linear_term - self.penalty * b
            descent = slopes @ self.Z + penalty_descent
            rounding = np.linalg.norm(100 * np.abs(slopes) + weights * np.abs(fitted))
            if np.all(np.abs(descent) <= 1e-16 * rounding * self._lengths):
                return b  # Where the loss is flat, steps stay long although nothing is to gain.
            if known is None or (stale and not np.array_equal(weights, known)):
                known, lower = weights, self.factor(weights, 2 * _SINGULAR)
            step = cho_solve((lower, True), descent)
            moves = self.Z @ step
            size = np.abs(moves).max()
            scale = self.centre.spread + np.abs(fitted).mean()
            if size <= 1e-12 * scale or (stale and previous / 2 < size <= 1e-9 * scale):
                return b + step
            stale = isinstance(loss, HuberLoss) or size > _FAST * previous
            line = penalty_descent @ step, self.penalty @ step**2
            b, previous = b + _line_search(loss, residuals, moves, *line) * step, size
        raise NoEstimateError("The fit did not converge. Use a larger alpha or delta.")

    def refit_count(self, loss: Loss, z: Floats, y: float, scored: int) -> int:
        """Refit with one more row, and count the last `scored` residuals as large as its own."""
        joined = copy.copy(self)
        joined.Z, joined.y = np.vstack([self.Z, z]), np.append(self.y, y)
        scores = np.abs(joined.y - joined.Z @ joined.minimise(loss))[-scored - 1 :]
        return int(np.count_nonzero(scores[:-1] + self.centre.tie >= scores[-1]))

    def _scaled(self, X: Floats) -> Floats:
        Z = np.full((len(X), X.shape[1] + 1), float(self.intercept))
        np.multiply(X, self.alpha**-0.5, out=Z[:, :-1])
        return Z


def _line_search(
    loss: Loss, residuals: Floats, moves: Floats, penalty_rate: float, penalty_curvature: float
) -> float:
    """Return a length at which the objective has nearly stopped falling along a step."""

    def descent(length: float) -> float:
        of_loss = loss.slope(residuals - length * moves) @ moves
        return float(of_loss + penalty_rate - length * penalty_curvature)

    short, long, length, flat = 0.0, np.inf, 1.0, _FLAT * descent(0.0)
    for _ in range(100 if flat > 0 else 0):
        slope = descent(length)
        if -1e-6 * flat <= slope <= flat or (length == 1 and abs(slope) <= flat):
            break
        short, long = (length, long) if slope > 0 else (short, length)
        length = 4 * length if long == np.inf else (short + long) / 2
    return length
