"""Proofs that a lasso path holds no further members, so that it need not be followed to its end.

A candidate with score s is a member if m training residuals r(s) are as large as s. With
A = X'X + l2, H = x'A^-1 x and g = X A^-1 x, all of centred columns, three facts bound r(s):

1. Between any two points of the path, |change of r| <= |change of s| (sqrt(H) + |g|) / 2, as the
   subgradient of the l1 norm is monotone. H is infinite for a row outside the span of the
   training rows if l2 = 0, which is the rule when d >= n.
2. r(s) is within l1 sqrt(d) |X A^-1| of the residual of ridge regression, r_ridge - s g, as the
   subgradient lies in a cube. This rules out all large s.
3. While s |x|_inf <= l1, a shrunken r(0) is feasible in the dual, and the duality gap confines
   r(s) to a ball. This rules out most of the s that remain.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._paths.lasso_fit import Columns

_RANK_CUT = 1e-12
_GRID = 2.0 ** -np.arange(0, 10, 0.125)


class Certificates:
    """The spectrum of a training design, and what follows from it for each new row."""

    def __init__(self, columns: Columns, y: Floats, l1: float, l2: float, intercept: bool) -> None:
        self._columns, self._l1, self._shared = columns, l1, intercept / len(y)
        # With l2 = 0 any scaling of the columns is allowed, and equal lengths round best.
        self._scale = columns.lengths if l2 else np.ones(len(columns.lengths))
        if columns.gram is None:
            X = columns.X * self._scale if l2 else columns.X
            values, vectors = np.linalg.eigh(X @ X.T)
        else:
            values, vectors = np.linalg.eigh(columns.gram * np.outer(self._scale, self._scale))
        kept = values > _RANK_CUT * values[-1]
        self._values, self._vectors = values[kept], vectors[:, kept]
        self._l2 = l2
        shrunk = self._values + l2
        if columns.gram is None:
            self.leverages = np.ones(len(y))
            fitted = self._vectors @ (self._values / shrunk * (y @ self._vectors))
        else:
            whitened = columns.X @ (self._scale[:, None] * self._vectors / np.sqrt(shrunk))
            self.leverages = np.einsum("ij,ij->i", whitened, whitened) + self._shared
            fitted = whitened @ (y @ whitened)
        self._ridge_scores = np.sort(np.abs(y - fitted))[::-1]
        weights = (self._scale / columns.lengths)[columns.X.any(axis=0)]
        gain = np.max(np.sqrt(self._values) / shrunk, initial=0.0)
        self._cube = l1 * np.linalg.norm(weights) * gain if gain else 0.0

    def gains(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the factor of fact 1, squared, and |g|, for scaled new rows."""
        x = x * self._scale if self._l2 else x
        if self._columns.gram is None:
            products = (x * self._scale if self._l2 else x) @ self._columns.X.T
            squares = (products @ self._vectors) ** 2 / self._values
        else:
            squares = (x @ self._vectors) ** 2
        total = np.einsum("ij,ij->i", x, x)
        outside = np.maximum(total - squares.sum(axis=1), 0.0)
        beyond = outside / self._l2 if self._l2 else np.where(outside > 1e-12 * total, np.inf, 0.0)
        shrunk = self._values + self._l2
        g = np.sqrt(squares @ (self._values / shrunk**2))
        return (np.sqrt(squares @ (1 / shrunk) + beyond) + g) ** 2 / 4 + self._shared, g

    def last_scores(self, g: Floats, needed: int) -> Floats:
        """Return a score beyond which there is no member, by fact 2."""
        margin = np.sqrt(needed) * (1 - self._shared) - g
        bound = np.linalg.norm(self._ridge_scores[:needed]) + self._cube
        return np.divide(1.000001 * bound, margin, out=np.full(len(g), np.inf), where=margin > 0)

    def tighten(
        self, last: Floats, x: Floats, coef: Floats, residuals: Floats, largest: Floats
    ) -> Floats:
        """Lower the `last` scores of unscaled rows, (rows, 2 sides), by fact 3.

        `residuals` are those of all training rows, and `largest` the m largest scores.
        """
        peak = np.maximum(x.max(axis=1), -x.min(axis=1))
        ceiling = last[last * peak <= self._l1].max(initial=0.0)
        if not 0 < ceiling < np.inf:
            return np.column_stack([last, last])
        scores = ceiling * _GRID
        shortfalls = np.maximum(scores[:, None] * (1 - self._shared) - largest, 0.0)
        required = np.einsum("ij,ij->i", shortfalls, shortfalls)
        linear = (peak * np.abs(coef).sum())[:, None] - np.outer(x @ coef, [-1, 1])
        quadratic = (peak / self._l1) ** 2 * (residuals @ residuals + self._l2 * coef @ coef) / 4
        allowed = linear[..., None] * scores + quadratic[:, None, None] * scores**2
        # Both sides grow with s, so a cell of the grid is clear if its ends are, crosswise.
        clear = (required[1:] > 1.000001 * allowed[..., :-1]) | (scores[1:] >= last[:, None, None])
        lowest = scores[np.logical_and.accumulate(clear, axis=-1).sum(axis=-1)]
        feasible = (last * peak <= self._l1)[:, None]
        return np.where(feasible, np.minimum(lowest, last[:, None]), last[:, None])
