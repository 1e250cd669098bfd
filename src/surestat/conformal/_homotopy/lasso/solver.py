"""Full conformal sets of the lasso and the elastic net, by the homotopy of Lei (arXiv 1708.00427).

A set can resume after its first end, so each path goes on until a certificate rules out further
members, or to its own end. With many more columns than rows that can take thousands of steps.
A finite `delta` cuts them short: the loss becomes Huber's, so the path ends where the loss
derivative reaches delta. That is the lasso again, with one more column for each row, whose
penalty is delta.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.types import Floats
from surestat.conformal._homotopy.centring import centred, warn_if_widened
from surestat.conformal._homotopy.engine.state import ENDED, FROZEN, Rules
from surestat.conformal._homotopy.engine.tableau import PathQuery, block_rows
from surestat.conformal._homotopy.lasso.certificates import Certificates
from surestat.conformal._homotopy.lasso.fit import Columns, descend, polish, small_gram
from surestat.conformal._homotopy.lasso.tableau import LassoTableau
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Sets

_STEPS_PER_COLUMN = 50  # Far more than a path takes unless it cycles
_BLOCK_CELLS = 2**23  # New rows encoded at once: 64 MB
_HUGE = 1e150  # A penalty under which no column enters, and whose square still is finite
# Without an inlier a range of intercepts is optimal, and a path would stop at the end that is
# nearest to it. Moving both thresholds by this share of delta singles out one end for all rows.
_THRESHOLD_SHIFT = 1e-8


@dataclass(frozen=True)
class _NewRows:
    """New rows in the units of the scaled columns, and their centred predictions."""

    x: Floats
    points: Floats
    direct_effect: Floats  # (rows, 1): the largest entry
    sensitivity: Floats  # About how far the fit moves for a unit of the loss derivative


class LassoSolver:
    """Minimises |r|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2, and scores the last `scored` rows by |r|."""

    def __init__(
        self,
        X: Floats,
        y: Floats,
        alpha: float,
        l1_ratio: float,
        delta: float,
        intercept: bool,
        scored: int,
    ) -> None:
        (n, d), capped = X.shape, delta < np.inf
        self.alpha, self.delta, self.scored = alpha, delta, scored
        self.block_rows = min(block_rows(n), 16 + _BLOCK_CELLS // d)
        l1, l2 = (
            (n * alpha * l1_ratio, n * alpha * (1 - l1_ratio)) if alpha < np.inf else (_HUGE, 0)
        )
        extra = n * capped
        check_memory(f"A lasso with delta on {n:,} rows", 48 * extra**2, "Leave delta out.")
        X, y, self._centre = centred(np.hstack([X, np.eye(n)]) if capped else X, y, intercept)
        self._offset = intercept * y.mean()
        y -= self._offset
        rough, gram = np.zeros(d + extra), small_gram(X)
        if 0 < alpha < np.inf:
            rough[:d] = descend(X[:, :d], y, gram, np.array([alpha]), l1_ratio)[:, 0]
        columns = Columns.of(X, gram, *np.repeat([[l1, delta], [l2, 0]], [d, extra], axis=1))
        self._lengths = columns.lengths
        self._shift = _THRESHOLD_SHIFT * delta if capped and intercept else 0.0
        linear_term = np.repeat([0.0, self._shift], [d, extra]) / columns.lengths
        self._b, correlations = polish(columns, y, rough * columns.lengths, linear_term)
        self.coef = (self._b / columns.lengths)[:d]
        shift = self._centre.x @ (self._b / columns.lengths)
        self.intercept = self._centre.y + self._offset - shift

        rows = X[n - scored :]
        if capped:  # A score is the whole residual, without the part that the row's column takes.
            rows = rows.copy()
            rows[:, d:] = -self._centre.x[d:] / columns.lengths[d:]
        residuals = y[n - scored :] - rows @ self._b
        self._scores = np.sort(np.abs(residuals))
        self._certificates = None if capped else Certificates(columns, y, self._b, intercept)
        leverages = self._certificates.leverages if self._certificates else np.full(n, np.inf)
        steps = _STEPS_PER_COLUMN * (len(rough) + 20)
        ending = FROZEN if capped else ENDED
        rules = Rules(len(rough), len(rough), 0, self._centre.tie, np.inf, ending, steps)
        self._tableau = LassoTableau(
            columns,
            self._b,
            correlations,
            rows,
            residuals,
            leverages[-scored:],
            intercept / n,
            rules,
        )

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the training fit."""
        return X @ self.coef + self.intercept

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Follow each row's path both ways, until a certificate holds or it ends."""
        new, sides, found = self._read(X), np.tile([-1.0, 1.0], (len(X), 1)), []
        gains = self._certificates and self._certificates.gains(new.x)
        for level in levels:
            needed = self.scored + 1 - conformal_rank(level, self.scored)
            stop_count, last = np.full(len(X), -1.0), self.delta - sides * self._shift
            if self._certificates and gains:
                stop_count, last = self._certificates.stops(new.x, gains, self._scores[-needed:])
                last += 4 * self._centre.tie
            radius = (
                np.where(stop_count < 0, last.max(axis=1), self._scores[-needed]) * new.sensitivity
            )
            request = PathQuery(
                sides,
                radius,
                needed,
                last,
                stop_count=stop_count[:, None],
                direct_effect=new.direct_effect,
            )
            outcome = self._tableau.follow(new.x, request)
            warn_if_widened(outcome.unfinished)
            bounds = np.full(np.count_nonzero(outcome.unfinished), np.inf)
            found.append(self._centre.restore(outcome.sets(new.points, bounds)))
        return found

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Follow each row's path as far as its candidate, and count there."""
        new = self._read(X)
        errors = (y - self._centre.y - new.points)[:, None]
        sides, radius = np.copysign(1.0, errors), np.abs(errors[:, 0]) * new.sensitivity
        last = self.delta - sides * self._shift
        request = PathQuery(
            sides, radius, None, last, np.abs(errors), direct_effect=new.direct_effect
        )
        outcome = self._tableau.follow(new.x, request)
        warn_if_widened(outcome.unfinished)
        counts = np.where(outcome.unfinished, self.scored, outcome.count)[:, 0]
        return conformal_pvalue(counts, self.scored)

    def _read(self, X: Floats) -> _NewRows:
        extra = len(self._b) - X.shape[1]
        x = (np.pad(X, ((0, 0), (0, extra))) if extra else X) - self._centre.x
        x /= self._lengths
        direct_effect = np.maximum(x.max(axis=1), -x.min(axis=1))
        sensitivity = np.linalg.norm(self._tableau.whiten(x), axis=1) + direct_effect + 1e-9
        return _NewRows(x, x @ self._b + self._offset, direct_effect[:, None], sensitivity)
