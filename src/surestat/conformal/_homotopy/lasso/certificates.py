"""Proofs that a lasso path holds no further members, so that it need not be followed to its end.

A candidate with score s is a member if m training residuals r(s) are as large as s. With
A = X'X + l2, H = x'A^-1 x and g = X A^-1 x, all of centred columns, three facts bound r(s):

1. Between any two points of the path, |change of r| <= |change of s| (sqrt(H) + |g|) / 2, as the
   subgradient of the l1 norm is monotone. H is infinite for a row outside the span of the
   training rows if l2 = 0, which is the rule when d >= n.
2. r(s) is within l1 sqrt(d) |X A^-1| of the residual of ridge regression, r_ridge - s g, as the
   subgradient lies in a cube. This rules out all large s.
3. For any u, while s |x + X'u|_inf <= l1, s u plus a shrunken r(0) is feasible in the dual, and
   the duality gap confines r(s) to a ball. This rules out most of the s that remain.

An intercept adds -s/n to every residual.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._homotopy.lasso.fit import Columns

_RANK_CUT = 1e-12  # Eigenvalues below this share of the largest are rounding.
_ROUNDS = 6  # of the search for a dual point; later ones seldom succeed
_MARGIN = 1.000001  # Keeps the bounds safe from rounding.
# Shares of the largest score at which the duality gap is checked
_GRID = 2.0 ** -np.arange(0, 10, 0.125)


class Certificates:
    """The spectrum of the scaled columns, and what follows from it for each new row."""

    def __init__(self, columns: Columns, y: Floats, b: Floats, intercept: bool) -> None:
        self._columns, self._b, self._shared = columns, b, intercept / len(y)
        # The ridge penalty is a multiple of the identity only in the data's own units. Without
        # one any units will do, and equal lengths round best.
        self._l2 = float(columns.ridge[0] * columns.lengths[0] ** 2)
        self._units = columns.lengths if self._l2 else np.ones(len(b))
        if columns.gram is None:
            X = columns.X * self._units if self._l2 else columns.X
            values, vectors = np.linalg.eigh(X @ X.T)
        else:
            values, vectors = np.linalg.eigh(columns.gram * np.outer(self._units, self._units))
        kept = values > _RANK_CUT * values[-1]
        self._values, self._vectors = values[kept], vectors[:, kept]
        shrunk = self._values + self._l2
        if columns.gram is None:
            whitened = self._vectors * np.sqrt(self._values / shrunk)
        else:
            whitened = columns.X @ (self._units[:, None] * self._vectors / np.sqrt(shrunk))
        self.leverages = np.einsum("ij,ij->i", whitened, whitened) + self._shared
        self._ridge_scores = np.sort(np.abs(y - whitened @ (y @ whitened)))[::-1]
        cube = np.linalg.norm((columns.limits * self._units)[columns.used])
        self._cube = cube * np.max(np.sqrt(self._values) / shrunk, initial=0.0)
        self._energy = np.square(y - columns.X @ b).sum() + columns.ridge @ b**2

    def gains(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the factor of fact 1, squared, and |g|, for scaled new rows."""
        x = x * self._units if self._l2 else x
        if self._columns.gram is None:
            products = (x * self._units if self._l2 else x) @ self._columns.X.T
            squares = (products @ self._vectors) ** 2 / self._values
        else:
            squares = (x @ self._vectors) ** 2
        total = np.einsum("ij,ij->i", x, x)
        outside = np.maximum(total - squares.sum(axis=1), 0.0)
        beyond = outside / self._l2 if self._l2 else np.where(outside > 1e-12 * total, np.inf, 0.0)
        shrunk = self._values + self._l2
        g = np.sqrt(squares @ (self._values / shrunk**2))
        return (np.sqrt(squares @ (1 / shrunk) + beyond) + g) ** 2 / 4 + self._shared, g

    def stops(self, x: Floats, gains: tuple[Floats, Floats], top: Floats) -> tuple[Floats, Floats]:
        """Return the count, (rows,), and the scores, (rows, 2 sides), at which a path may stop.

        `top` holds the m largest training scores. A count of -1 is never reached.
        """
        (speed, g), needed = gains, len(top)
        # Fact 1: too many rows would have to catch up with the new row's score.
        stop_count = needed - np.ceil(speed * _MARGIN).clip(1, needed + 1)
        # Fact 2: m residuals of size s have a length of s sqrt(m).
        lead = np.sqrt(needed) * (1 - self._shared) - g
        bound = _MARGIN * (np.linalg.norm(self._ridge_scores[:needed]) + self._cube)
        last = np.divide(bound, lead, out=np.full(len(x), np.inf), where=lead > 0)
        last = np.column_stack([last, last])
        hard = (stop_count < 0) & (last[:, 0] > 0) & (last[:, 0] < np.inf)
        if hard.any() and self._columns.limits.all():
            last[hard] = self._tighten(last[hard, :1], x if hard.all() else x[hard], top)
        return stop_count, last

    def _tighten(self, last: Floats, x: Floats, top: Floats) -> Floats:
        """Lower the `last` scores, (rows, 1), for each side by fact 3."""
        peak, offset, fitted = self._flatten(x, last[:, 0]).T[..., None]
        feasible = last * peak <= 1
        scores = last[feasible].max(initial=0.0) * _GRID
        required = np.linalg.norm((scores[:, None] * (1 - self._shared) - top).clip(0), axis=1)
        linear = peak * (self._columns.limits @ np.abs(self._b)) - fitted * [-1, 1]
        quadratic = (peak * np.sqrt(self._energy) + offset) ** 2 / 4
        ball = np.sqrt(linear.clip(0)[..., None] * scores + quadratic[..., None] * scores**2)
        allowed = _MARGIN * (ball + offset[..., None] * scores / 2)
        # Both sides grow with s, so a cell of the grid is clear if its ends are, crosswise.
        clear = (required[1:] > allowed[..., :-1]) | (scores[1:] >= last[..., None])
        lowest = scores[np.logical_and.accumulate(clear, axis=-1).sum(axis=-1)]
        return np.where(feasible, np.minimum(lowest, last), last)

    def _flatten(self, x: Floats, last: Floats) -> Floats:
        """Seek for each row a u with which fact 3 reaches its `last` score.

        With v = x + X'u, return three columns: |v|_inf in units of l1, |u| and v'b.
        """
        X, limits = self._columns.X, self._columns.limits
        found, rows, u = np.zeros((len(x), 3)), np.arange(len(x)), np.zeros((len(x), 1))
        for turn in range(_ROUNDS):
            if turn:
                aim = 0.9 * limits / last[rows, None]
                change = (x.clip(-aim, aim) - x) @ X.T
                u, x = u + change, x + change @ X
            peak = np.abs(x / limits).max(axis=1)
            found[rows] = np.column_stack([peak, np.linalg.norm(u, axis=1), x @ self._b])
            # Correcting a few entries works; a row with many that are too large is hopeless.
            again = (peak * last[rows] > 1) & (peak * last[rows] < 2.5)
            rows, u, x = rows[again], u[again], x[again]
        return found
