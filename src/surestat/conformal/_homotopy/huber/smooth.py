"""Conformal intervals for a smooth convex loss, by a fixed-point iteration.

The solution path is curved. An end of the set is a fit b and a score s that agree: b is optimal
when the new row's loss derivative is loss'(s), and |s| is the k-th smallest absolute residual of b.
All new rows iterate towards that together, with the training Hessian in place of their own (the
chord method). This finds one boundary on each side, and does not prove that there is no other.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._homotopy.huber.losses import Loss
from surestat.conformal._homotopy.huber.newton import Design
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Sets

_CELLS = 2**17
_MOST_ROUNDS = 60
_DOUBLINGS = 40


class SmoothSolver:
    """Minimises sum loss(r) + alpha |b|^2 / 2, and scores the last `scored` rows by |r|."""

    def __init__(self, design: Design, loss: Loss, delta: float, scored: int) -> None:
        self.alpha, self.delta, self.scored = design.alpha, delta, scored
        self.block_rows = max(32, _CELLS // len(design.y))
        self._design, self._loss, self._b = design, loss, design.minimise(loss)
        self.coef, self.intercept = design.coefficients(self._b)
        self._residuals = design.y - design.Z @ self._b
        lower = design.factor(loss.curvature(self._residuals))
        # In these coordinates the training Hessian is the identity.
        self._whiten = solve_triangular(lower, np.eye(len(lower)), lower=True).T
        self._W = design.Z @ self._whiten
        self._penalty = self._whiten.T * design.penalty @ self._whiten
        self._balance = loss.slope(self._residuals) @ self._W
        # Ends are found less closely than a path's, so they get more room for ties.
        self._tie = 100 * design.centre.tie

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the training fit."""
        return X @ self.coef + self.intercept

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the interval between one boundary on each side."""
        Z, found = self._design.rows(X), []
        for level in levels:
            rank = conformal_rank(level, self.scored)
            low, high = (self._ends(Z, side, rank) for side in (-1.0, 1.0))
            found.append(self._design.centre.restore(Sets.from_intervals(low, high)))
        return found

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Fit each row with its candidate, and count."""
        Z, y = self._design.rows(X), y - self._design.centre.y
        new, errors = Z @ self._whiten, y - Z @ self._b

        def own_residuals(rows: Integers, moves: Floats, _: Floats) -> Floats:
            return errors[rows] - np.einsum("ij,ij->i", new[rows], moves)

        moves, own, settled = self._settle(new, own_residuals, damped=True)
        scores = np.abs(self._residuals - moves @ self._W.T)[:, -self.scored :]
        counts = np.count_nonzero(scores + self._tie >= np.abs(own)[:, None], axis=1)
        for row in np.flatnonzero(~settled):
            counts[row] = self._design.refit_count(self._loss, Z[row], y[row], self.scored)
        return conformal_pvalue(counts, self.scored)

    def _ends(self, Z: Floats, side: float, rank: int) -> Floats:
        new = Z @ self._whiten
        moves, own, settled = self._settle(new, lambda _, __, r: side * self._ranked(r, rank))
        ends = Z @ self._b + np.einsum("ij,ij->i", new, moves) + own
        for row in np.flatnonzero(~settled):
            ends[row] = self._bracket(Z[row], side, rank)
        return ends

    def _ranked(self, residuals: Floats, rank: int) -> Floats:
        scores = np.abs(residuals[..., -self.scored :])
        scores.partition(rank - 1, axis=-1)
        return scores[..., rank - 1] + self._tie

    def _settle(
        self,
        new: Floats,
        own_residuals: Callable[[Integers, Floats, Floats], Floats],
        damped: bool = False,
    ) -> tuple[Floats, Floats, Mask]:
        """Iterate the fit's moves; return them, the new rows' residuals and which converged.

        `damped` adds each new row's own curvature to the Hessian, for when its y is fixed.
        """
        moves, own = np.zeros_like(new), np.zeros(len(new))
        settled, rows = np.zeros(len(new), dtype=bool), np.arange(len(new))
        first = np.full(len(new), np.inf)
        for turn in range(_MOST_ROUNDS):
            w, moved = new[rows], moves[rows]
            residuals = self._residuals - moved @ self._W.T
            own[rows] = own_residuals(rows, moved, residuals)
            step = self._loss.slope(residuals) @ self._W - self._balance - moved @ self._penalty
            step += self._loss.slope(own[rows])[:, None] * w
            if damped:
                weight = self._loss.curvature(own[rows])
                weight /= 1 + weight * np.einsum("ij,ij->i", w, w)
                step -= (weight * np.einsum("ij,ij->i", w, step))[:, None] * w
            moves[rows] += step
            sizes = np.linalg.norm(step, axis=1)
            first = sizes if turn == 0 else first
            settled[rows] = sizes <= 1e-10 * first[rows]
            rows = rows[~settled[rows] & (sizes <= 2 * first[rows])]
            if not len(rows):
                break
        return moves, own, settled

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
