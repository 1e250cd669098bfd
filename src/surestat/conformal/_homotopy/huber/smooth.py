"""Conformal intervals for a smooth convex loss, by a fixed-point iteration.

The solution path is curved. An end of the set is a fit and a score s that agree: the fit is optimal
when the new row's loss derivative is eta = psi(s), and |s| is its k-th smallest absolute residual.

Let W be the training rows and w the new row, in coordinates where the training Hessian is the
identity, and g = W w. If the training residuals r fall by u, the optimality conditions are

    u = eta g + W W' N(u),    with N(u) = psi(r - u) - psi(r) + psi'(r) u.

The remainder N is of second order, so iterating this equation (the chord method) gains about two
digits a round. Each end is moved outward by a bound on the error that is left. This finds one
boundary on each side, and does not prove that there is no other.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from surestat._core.types import Floats, Integers
from surestat.conformal._homotopy.huber.losses import Loss
from surestat.conformal._homotopy.huber.newton import Design
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Sets

_CELLS = 2**18  # New rows times training rows in one block: 2 MB for each working array
_MOST_ROUNDS = 60  # A row that needs more is left to a root search.
_LINEAR_ROUNDS = 2  # They cost no matrix product, and leave the score as accurate as N is small.
# From this size of W, its products are most of the time. They are then in single precision, which
# keeps seven digits of a term that is itself about 1e-4 of the score, and fewer rounds are run.
_LARGE = 2**17
_TOLERANCE, _TOLERANCE_IF_LARGE = 1e-10, 1e-6  # on the error bound, as shares of the spread of y
_SINGLE_ROUNDING = 1e-8  # What single precision may add to that error
_SAFETY = 10  # The error bound is so many times the error that the rate of convergence predicts.
_DOUBLINGS = 40  # of the root search's bracket, before an end is taken as infinite

# From positions, the new rows' scores, their fitted changes and the training residuals: new scores
ScoreUpdate = Callable[[Integers, Floats, Floats, Floats], Floats]


class _Iterates(NamedTuple):
    """The state of the iteration, with one entry or one row for each new row."""

    rows: Integers
    g: Floats
    h: Floats
    score: Floats  # s
    eta: Floats
    moved: Floats  # How far the new row's fitted value is from the training fit's
    residuals: Floats  # r - u
    remainder: Floats  # N
    steps: Floats  # (rows, 3): the sizes of the last three steps, the latest last

    def error_bound(self) -> Floats:
        """Return how far the limit may be. Steps alternate in size, so the rate is over two."""
        rate = np.sqrt(self.steps[:, 2] / self.steps[:, 0].clip(1e-300))
        factor = np.divide(rate, 1 - rate, out=np.full_like(rate, 1e3), where=rate < 0.999)
        return _SAFETY * factor * self.steps[:, 2]


class _FixedPoints(NamedTuple):
    """What the iteration found. The `error` is infinite for a row that did not converge."""

    score: Floats
    moved: Floats
    residuals: Floats
    error: Floats


class SmoothSolver:
    """Minimises sum loss(r) + alpha |b|^2 / 2, and scores the last `scored` rows by |r|."""

    def __init__(self, design: Design, loss: Loss, delta: float, scored: int) -> None:
        self.alpha, self.delta, self.scored = design.alpha, delta, scored
        self.block_rows = max(32, _CELLS // len(design.y))
        self._design, self._loss, self._b = design, loss, design.minimise(loss)
        self.coef, self.intercept = design.coefficients(self._b)
        self._residuals = design.y - design.Z @ self._b
        self._slopes, self._curvatures = (f(self._residuals) for f in (loss.slope, loss.curvature))
        self._inverse_factor = lapack.dtrtri(design.factor(self._curvatures), lower=True)[0]
        self._W = self._whiten(design.Z)
        large = self._W.size >= _LARGE
        self._rough_W = self._W.astype(np.float32) if large else self._W
        self._tolerance = _TOLERANCE_IF_LARGE if large else _TOLERANCE
        self._unit = design.centre.spread or 1.0
        # Ends are found less closely than a path's, so they get more room for ties.
        self._tie = 100 * design.centre.tie + large * _SINGLE_ROUNDING * self._unit

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the training fit."""
        return X @ self.coef + self.intercept

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the interval between one boundary on each side."""
        Z, found = self._design.rows(X), []
        g, h = self._hat(Z)
        for level in levels:
            rank = conformal_rank(level, self.scored)
            low, high = (self._ends(Z, g, h, side, rank) for side in (-1.0, 1.0))
            found.append(self._design.centre.restore(Sets.from_intervals(low, high)))
        return found

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Fit each row with its candidate, and count."""
        Z, y = self._design.rows(X), y - self._design.centre.y
        (g, h), errors = self._hat(Z), y - Z @ self._b

        def newton_step(rows: Integers, score: Floats, moved: Floats, _: Floats) -> Floats:
            slope = 1 + h[rows] * self._loss.curvature(score)
            return score + (errors[rows] - moved - score) / slope

        found = self._iterate(g, h, np.zeros(len(y)), newton_step)
        scores = np.abs(found.residuals[:, -self.scored :])
        least = np.abs(found.score) - self._tie - found.error
        counts = np.count_nonzero(scores >= least[:, None], axis=1)
        for row in np.flatnonzero(np.isinf(found.error)):
            counts[row] = self._design.refit_count(self._loss, Z[row], y[row], self.scored)
        return conformal_pvalue(counts, self.scored)

    def _whiten(self, Z: Floats) -> Floats:
        return blas.dtrmm(1.0, self._inverse_factor, Z.T, lower=True).T

    def _hat(self, Z: Floats) -> tuple[Floats, Floats]:
        """Return the hat entries g, (m, n), and the leverages h, (m,), of new rows."""
        w = self._whiten(Z)
        return w @ self._W.T, np.einsum("ij,ij->i", w, w)

    def _ends(self, Z: Floats, g: Floats, h: Floats, side: float, rank: int) -> Floats:
        start = np.full(len(Z), side * self._ranked(self._residuals, rank))
        found = self._iterate(g, h, start, lambda *state: side * self._ranked(state[-1], rank))
        ends = Z @ self._b + found.moved + found.score + side * found.error
        for row in np.flatnonzero(np.isinf(found.error)):
            ends[row] = self._bracket(Z[row], side, rank)
        return ends

    def _ranked(self, residuals: Floats, rank: int) -> Floats:
        scores = np.abs(residuals[..., -self.scored :])
        scores.partition(rank - 1, axis=-1)
        return scores[..., rank - 1] + self._tie

    def _iterate(self, g: Floats, h: Floats, score: Floats, update: ScoreUpdate) -> _FixedPoints:
        """Iterate the optimality conditions for all new rows, with their scores set by `update`."""
        m, eta = len(g), self._loss.slope(score)
        found = _FixedPoints(score.copy(), np.zeros(m), np.zeros_like(g), np.full(m, np.inf))
        residuals, steps = self._residuals - eta[:, None] * g, np.zeros((m, 3))
        now = _Iterates(np.arange(m), g, h, score, eta, eta * h, residuals, np.zeros((m, 1)), steps)
        for _ in range(_LINEAR_ROUNDS):
            now = self._rescored(now, update)
        scale = np.abs(now.score) * (1 + h) + self._unit
        now = now._replace(steps=np.outer(scale, [0, 0, 1]))
        for _ in range(_MOST_ROUNDS):
            now = self._rescored(self._corrected(now), update)
            error = now.error_bound()
            done = error <= self._tolerance * self._unit
            state = now.score, now.moved, now.residuals, error
            for whole, part in zip(found, state, strict=True):
                whole[now.rows[done]] = part[done]
            going = ~done & (now.steps[:, 2] <= 2 * scale[now.rows])
            if not going.any():
                break
            now = now if going.all() else _Iterates._make(array[going] for array in now)
        return found

    def _corrected(self, now: _Iterates) -> _Iterates:
        """Begin a step: bring the term W W' N up to date. Only the change of N is multiplied."""
        remainder, W = self._remainder(now.residuals), self._rough_W
        change = remainder - now.remainder
        own = np.einsum("ij,ij->i", now.g, change)
        step = np.divide(change, self._unit, out=np.empty(change.shape, W.dtype)) @ W
        np.subtract(now.residuals, (step @ W.T) * np.float64(self._unit), out=now.residuals)
        size = np.abs(own) + np.linalg.norm(step, axis=1) * np.float64(self._unit / len(W) ** 0.5)
        steps = np.column_stack([now.steps[:, 1:], size])
        return now._replace(moved=now.moved + own, remainder=remainder, steps=steps)

    def _rescored(self, now: _Iterates, update: ScoreUpdate) -> _Iterates:
        """End a step: update the scores, and with them the term eta g."""
        score = update(now.rows, now.score, now.moved, now.residuals)
        rise = self._loss.slope(score) - now.eta
        np.subtract(now.residuals, rise[:, None] * now.g, out=now.residuals)
        now.steps[:, 2] += np.abs(score - now.score) + np.abs(rise) * now.h
        return now._replace(score=score, eta=now.eta + rise, moved=now.moved + rise * now.h)

    def _remainder(self, residuals: Floats) -> Floats:
        """Return N: what the tangent at the training fit misses of the loss derivative."""
        tangent = residuals - self._residuals
        tangent *= self._curvatures
        tangent += self._slopes
        return np.subtract(self._loss.slope(residuals), tangent, out=tangent)

    def _bracket(self, z: Floats, side: float, rank: int) -> float:
        """Find one row's end the safe way: a root search in its score, with a full fit at each."""
        from scipy.optimize import brentq

        design, b = self._design, self._b

        def margin(score: float) -> float:
            nonlocal b
            b = design.minimise(self._loss, b, self._loss.slope(np.array([side * score])) * z)
            return float(self._ranked(design.y - design.Z @ b, rank)) - score

        inside, outside = 0.0, margin(0.0) or design.centre.spread or 1.0
        for _ in range(_DOUBLINGS):
            if margin(outside) <= 0:
                score = brentq(margin, inside, outside, xtol=1e-13 * outside)
                return side * (score + margin(score)) + float(z @ b)
            inside, outside = outside, 2 * outside
        return side * np.inf
