"""Full conformal sets of Huber regression (Huber, 1964) with a ridge penalty.

The new row's loss derivative cannot exceed delta. Once it gets there the fit stops moving, so
every path has an end and the whole set is found.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from surestat._core.types import Floats, Integers
from surestat.conformal._homotopy.centring import warn_if_widened
from surestat.conformal._homotopy.engine.state import CENTRING, ENDED, FROZEN, Rules
from surestat.conformal._homotopy.engine.tableau import PathQuery, Tableau, block_rows
from surestat.conformal._homotopy.huber.losses import HuberLoss
from surestat.conformal._homotopy.huber.newton import Design
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Sets

# Limits on the flipped coordinates of a path, and on their columns of the tableau; see `capacity`.
_MOST_FLIPS = 600
_MOST_CELLS = 2**21


class HuberFit(Tableau):
    """A fit with a `HuberLoss`. Its coordinates are the residuals, the last `scored` ranked.

    With A the Hessian, the tableau is Z A^-1 Z', less 1 on an inlier's diagonal and plus 1 on an
    outlier's.
    """

    def __init__(
        self, design: Design, loss: HuberLoss, scored: int, b: Floats | None = None
    ) -> None:
        self.design, self.loss, self.b = design, loss, design.minimise(loss, b)
        residuals = design.y - design.Z @ self.b
        excess = residuals - loss.slope(residuals)
        zone = np.sign(excess)
        if design.intercept and zone.all():
            # The intercept may slide until a row becomes an inlier, which makes A invertible.
            nearest = np.abs(excess).argmin()
            self.b[-1] += excess[nearest]
            residuals -= excess[nearest]
            zone[nearest] = 0
        self._lower = design.factor(1.0 - np.abs(zone))
        self._whitened = self.whiten(design.Z)
        n = len(residuals)
        last_phase = ENDED if not scored else CENTRING if design.intercept else FROZEN
        super().__init__(
            residuals,
            np.repeat([[loss.low], [loss.high]], n, axis=1),
            zone,
            np.sqrt(np.einsum("ij,ij->i", self._whitened, self._whitened)),
            Rules(n, n - scored, 0, design.centre.tie, np.inf, last_phase, 20 * _MOST_FLIPS),
        )

    def whiten(self, Z: Floats) -> Floats:
        """Return rows whose products are those of `Z` under the inverse Hessian."""
        return solve_triangular(self._lower, Z.T, lower=True, check_finite=False).T

    def hat_rows(self, new: Floats, rows: Integers, working_set: Integers) -> tuple[Floats, Floats]:
        """Return g and h of some of the whitened `new` rows."""
        own = new[rows]
        return own @ self._among(working_set).T, np.einsum("ij,ij->i", own, own)

    def columns(self, wanted: Integers, working_set: Integers) -> Floats:
        """Return the tableau's entries for some training rows."""
        columns = self._whitened[wanted] @ self._among(working_set).T
        columns[np.arange(len(wanted)), working_set.searchsorted(wanted)] += (
            1 - 2 * self.inside[wanted]
        )
        return columns

    def capacity(self, working_set: int) -> int:
        """Beyond so many flips, Newton's method reaches the path's end sooner."""
        return int(np.clip(_MOST_CELLS // working_set, 64, _MOST_FLIPS))

    def perturbed(self, z: Floats, loss_derivative: float) -> Floats:
        """Return the coefficients at one point of a new row's path, by Newton's method."""
        return self.design.minimise(self.loss, self.b, loss_derivative * z)

    def _among(self, working_set: Integers) -> Floats:
        return (
            self._whitened
            if len(working_set) == len(self._whitened)
            else self._whitened[working_set]
        )


class HuberSolver:
    """Minimises sum huber(r) + alpha |b|^2 / 2, and scores the last `scored` rows by |r|."""

    def __init__(self, design: Design, delta: float, scored: int) -> None:
        self.alpha, self.delta, self.scored = design.alpha, delta, scored
        self._design, self._fit = design, HuberFit(design, HuberLoss(-delta, delta), scored)
        self.block_rows = block_rows(len(design.y))
        self.coef, self.intercept = design.coefficients(self._fit.b)

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the training fit."""
        return X @ self.coef + self.intercept

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Follow each row's path both ways, to its end."""
        Z = self._design.rows(X)
        new, points = self._fit.whiten(Z), Z @ self._fit.b
        sides, found = np.tile([-1.0, 1.0], (len(X), 1)), []
        radius = self.delta * (np.linalg.norm(new, axis=1) + 1e-9)
        for level in levels:
            rank = conformal_rank(level, self.scored)
            request = PathQuery(sides, radius, self.scored + 1 - rank, last_score=self.delta)
            outcome = self._fit.follow(new, request)
            warn_if_widened(outcome.unfinished)
            abandoned = zip(*np.nonzero(outcome.unfinished), strict=True)
            bounds = [self._farthest(Z[row], sides[row, side], rank) for row, side in abandoned]
            found.append(self._design.centre.restore(outcome.sets(points, np.array(bounds))))
        return found

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Follow each row's path as far as its candidate, and count there."""
        Z, y = self._design.rows(X), y - self._design.centre.y
        new, errors = self._fit.whiten(Z), (y - Z @ self._fit.b)[:, None]
        radius = self.delta * (np.linalg.norm(new, axis=1) + 1e-9)
        request = PathQuery(np.copysign(1.0, errors), radius, None, self.delta, np.abs(errors))
        outcome = self._fit.follow(new, request)
        counts = outcome.count[:, 0]
        for row in np.flatnonzero(outcome.unfinished):
            counts[row] = self._design.refit_count(self._fit.loss, Z[row], y[row], self.scored)
        return conformal_pvalue(counts, self.scored)

    def _farthest(self, z: Floats, side: float, rank: int) -> float:
        """Return a distance beyond which there is no member, from the fit at the path's end."""
        b = self._fit.perturbed(z, side * self.delta)
        residuals = self._design.y - self._design.Z @ b
        score = np.partition(np.abs(residuals[-self.scored :]), rank - 1)[rank - 1]
        # Without an inlier the intercept is not unique, and this covers all that it may be.
        room = 0.0
        if np.abs(residuals).min() >= self.delta * (1 - 1e-9) and self._design.intercept:
            gaps = np.diff(np.sort(residuals)) - 2 * self.delta
            room = 2 * gaps[(len(residuals) - 1) // 2 - 1 :][:3].max(initial=0.0)
        return float(side * z @ (b - self._fit.b) + max(score, self.delta) + room)
