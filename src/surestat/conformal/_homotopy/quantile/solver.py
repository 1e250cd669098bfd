"""Conformal quantile regression with the randomised dual (Gibbs and Candès, arXiv 2502.20579).

Fit the quantile q to all n + 1 rows. Their duals, the slopes of the loss at their residuals, lie in
[q - 1, q], and a free intercept makes them sum to zero. So by exchangeability the new row's has the
mean zero, and lies below an independent U ~ Uniform(q - 1, q) with probability exactly q. The dual
rises with y, so the candidates for which it does are those below one bound: the y whose dual is U.
"""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from surestat._core.errors import warn
from surestat._core.execution.threads import thread_map
from surestat._core.types import Floats
from surestat.conformal._homotopy.engine.tableau import PathQuery, block_rows
from surestat.conformal._homotopy.huber.losses import HuberLoss
from surestat.conformal._homotopy.huber.newton import Design
from surestat.conformal._homotopy.huber.solver import HuberFit
from surestat.conformal._homotopy.quantile.simplex import Span, Vertex
from surestat.conformal._input.hashing import row_uniforms
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Sets

Side = Literal["two-sided", "upper", "lower"]

# The levels, in thousandths, that a p-value is read from
_GRID = sorted((*range(10, 1000, 10), 975, 995, 998, 999))
_USUAL = (900, 950, 990, 800, 500)
_KEPT_FITS = 16  # Enough for eight two-sided levels


class QuantileFit(Protocol):
    """A training fit at one quantile."""

    @property
    def b(self) -> Floats:
        """The coefficients, in the coordinates of the design."""

    def bounds(self, X: Floats, new_duals: Floats) -> Floats:
        """Return the centred y at which each new row's dual has the given value."""


class SmoothedFit:
    """The pinball loss with a quadratic corner of width `smoothing`, and a ridge penalty."""

    def __init__(self, design: Design, quantile: float, smoothing: float) -> None:
        self._design, self._quantile, self._smoothing = design, quantile, smoothing
        loss = HuberLoss(smoothing * (quantile - 1), smoothing * quantile)
        # Few rows lie in the corner, so a start from a wider one saves Newton steps.
        b = design.minimise(HuberLoss(8 * loss.low, 8 * loss.high))
        self._fit = HuberFit(design, loss, 0, b)
        self.b = self._fit.b

    def bounds(self, X: Floats, new_duals: Floats) -> Floats:
        """Follow each row's path until its dual has the given value."""
        Z, sides, n = self._design.rows(X), np.copysign(1.0, new_duals), len(self._design.y)
        new, scores = self._fit.whiten(Z), self._smoothing * np.abs(new_duals)
        radius = scores * np.linalg.norm(new, axis=1) + 1e-9 * self._smoothing
        outcome = self._fit.follow(new, PathQuery(sides[:, None], radius, None, scores[:, None]))
        bounds = Z @ self._fit.b + sides * outcome.distance[:, 0]
        # The other duals must balance the new row's, or else the intercept is unbounded.
        bounded = (-n * self._quantile < new_duals) & (new_duals < n * (1 - self._quantile))
        bounded |= not self._design.intercept
        for row in np.flatnonzero(outcome.unfinished[:, 0] & bounded):
            loss_derivative = sides[row] * scores[row]
            bounds[row] = Z[row] @ self._fit.perturbed(Z[row], loss_derivative) + loss_derivative
        return np.where(bounded, bounds, sides * np.inf)


class QuantileSolver:
    """Fits each quantile when a level first asks for it. Point predictions are at `quantile`."""

    def __init__(
        self,
        design: Design | Span,
        smoothing: float,
        offset: Floats,
        side: Side,
        quantile: float,
        seed: int,
    ) -> None:
        """`design` holds the responses less what the slopes `offset` predict."""
        self._design, self._offset, self._side, self._seed = design, offset, side, seed
        self.alpha = design.alpha
        self.smoothing, self.scored = smoothing, len(design.y)
        self.block_rows = block_rows(self.scored)
        self._fits: dict[float, QuantileFit] = {}
        slopes, self.intercept = design.coefficients(self._solve(quantile).b)
        self.coef = offset + slopes

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the training fit."""
        return X @ self.coef + self.intercept

    def prepare(self, levels: Sequence[float], workers: int) -> None:
        """Fit the quantiles of these levels now, or else each thread and worker would."""
        wanted = [q for level in levels for q in self._quantiles(level) if q is not None]
        missing = [q for q in wanted[:_KEPT_FITS] if q not in self._fits]
        list(thread_map(self._fit, missing, workers))

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the values between the bounds; none where they cross."""
        uniforms = row_uniforms(X, self._seed)
        found = [Sets.from_intervals(*self._ends(X, uniforms, level)) for level in levels]
        infinite = 0 if self._side == "two-sided" else 1
        for sets in found:
            if np.any(np.isinf(sets.low) * 1 + np.isinf(sets.high) > infinite):
                warn(
                    "Some bounds are infinite: the training rows are too few to bound a new row "
                    "at this quantile. More rows, a lower level or a penalty make them finite."
                )
        return found

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return 1 less the highest level on a grid whose set lacks `y`, found by bisection.

        Quantiles can cross, and then no p-value agrees with the sets of all levels. It always
        agrees with those that the search tries, so the usual levels are tried first.
        """
        uniforms, pvalues = row_uniforms(X, self._seed), np.ones(len(y))
        bounded = [t for t in _GRID if conformal_rank(t / 1000, self.scored) <= self.scored]
        searches = [(np.arange(len(y)), bounded)]
        while searches:
            rows, grid = searches.pop()
            if not (len(rows) and grid):
                continue
            place = next((grid.index(t) for t in _USUAL if t in grid), len(grid) // 2)
            low, high = self._ends(X[rows], uniforms[rows], grid[place] / 1000)
            outside = (y[rows] < low) | (y[rows] > high)
            pvalues[rows[outside]] = conformal_pvalue(999 - grid[place], 999)
            searches += [(rows[~outside], grid[:place]), (rows[outside], grid[place + 1 :])]
        return pvalues

    def _ends(self, X: Floats, uniforms: Floats, level: float) -> tuple[Floats, Floats]:
        centre, (lower, upper) = self._design.centre, self._quantiles(level)
        low, high = np.full(len(X), -np.inf), np.full(len(X), np.inf)
        # Both sides share one number. Mirroring it instead makes the bounds cross far more often.
        if lower is not None:
            low = self._fit(lower).bounds(X, lower - 1 + uniforms) - centre.tie
        if upper is not None:
            high = self._fit(upper).bounds(X, upper - 1 + uniforms) + centre.tie
        empty = (low == np.inf) | (high == -np.inf)
        origin = centre.y + X @ self._offset
        return np.where(empty, np.inf, low + origin), np.where(empty, -np.inf, high + origin)

    def _quantiles(self, level: float) -> tuple[float | None, float | None]:
        miss = (1 - level) / 2 if self._side == "two-sided" else 1 - level
        return None if self._side == "upper" else miss, None if self._side == "lower" else 1 - miss

    def _fit(self, quantile: float) -> QuantileFit:
        fit = self._fits.get(quantile)
        if fit is None:
            fit = self._solve(quantile)
            self._fits = dict([*self._fits.items(), (quantile, fit)][-_KEPT_FITS:])
        return fit

    def _solve(self, quantile: float) -> QuantileFit:
        if isinstance(self._design, Span):
            return Vertex.optimal(self._design, quantile)
        return SmoothedFit(self._design, quantile, self.smoothing)
