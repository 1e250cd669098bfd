"""Full conformal sets of the lasso and the elastic net."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from surestat._core.checks import check_memory
from surestat._core.types import Floats, Integers
from surestat.conformal._paths.centring import centred, warn_if_widened
from surestat.conformal._paths.certificates import Certificates
from surestat.conformal._paths.lasso_fit import Columns, descend, polish
from surestat.conformal._paths.state import ENDED, Rules
from surestat.conformal._paths.tableau import Request, Tableau
from surestat.conformal._ranks import conformal_rank
from surestat.conformal._sets import Sets

_MOST_FLIPS = 4000
_STEPS_PER_COLUMN = 50


class LassoSolver(Tableau):
    """Minimises |r|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2, and scores the last `scored` rows by |r|.

    The coordinates are the columns, scaled to length one, and then the scored residuals. With J
    the active columns and A = X_J'X_J + l2, the tableau is W A^-1 W' - E. W holds X_j'X_J for an
    inactive column, minus a unit vector for an active one, and X_iJ for a row. E holds the
    products of inactive columns with each other and with unit rows.
    """

    def __init__(
        self, X: Floats, y: Floats, alpha: float, l1_ratio: float, intercept: bool, scored: int
    ) -> None:
        n, d = X.shape
        self.alpha, self.scored = alpha, scored
        self.block_rows = int(np.clip(2**23 // d, 16, 4096))
        self._shared = intercept / n
        X, y, self._centre = centred(X, y, intercept)
        y -= (offset := y.sum() * self._shared)
        # No column can enter under the largest penalty, whose square still is finite.
        l1, l2 = (1e150, 0.0) if alpha == np.inf else n * alpha * np.array([l1_ratio, 1 - l1_ratio])
        rough = descend(X, y, np.array([alpha]), l1_ratio, 1e-6)[:, 0] if 0 < alpha < np.inf else 0
        self._columns = columns = Columns.of(X, l2)
        active = np.count_nonzero(rough)
        check_memory(f"A fit with {active:,} active columns", 32 * active * (n + d), "Raise alpha.")
        limits = l1 / columns.lengths
        b, correlations = polish(columns, y, limits, rough * columns.lengths)
        self.coef, self._offset = b / columns.lengths, offset
        self.intercept = self._centre.y + offset - self._centre.x @ self.coef
        self._residuals = y - X @ b
        # Rows in the order of their scores leave the count nearly in order, which speeds selection.
        self._order = n - scored + np.abs(self._residuals[n - scored :]).argsort()
        self._scores = np.abs(self._residuals[self._order])
        self._certificates = Certificates(columns, y, l1, l2, intercept)
        self._factor(b)
        position = np.where(b == 0, correlations.clip(-limits, limits), limits * np.sign(b) + b)
        limits = np.concatenate([limits, np.full(scored, np.inf)])
        steps = _STEPS_PER_COLUMN * (d + 20)
        super().__init__(
            np.concatenate([position, self._residuals[self._order]]),
            np.array([-limits, limits]),
            np.concatenate([np.sign(b), np.zeros(scored)]),
            np.concatenate([np.ones(d), np.sqrt(self._certificates.leverages[self._order])]),
            Rules(d, d, 0, self._centre.tie, np.inf, ENDED, steps),
        )
        self.slack[self._active] = 0.0  # Screening bounds correlations, not coefficients.

    def _factor(self, b: Floats) -> None:
        """Write W A^-1 W' as the products of the rows of one matrix; its last column is for 1/n."""
        self._active = active = np.flatnonzero(b)
        self._inactive = b == 0
        products = self._columns.products(active)
        lower = np.linalg.cholesky(products[:, active])
        self._whiten = solve_triangular(lower, np.eye(len(active)), lower=True).T
        products[:, active] = -np.eye(len(active))
        W = np.vstack([products.T, self._columns.X[:, active][self._order]])
        is_row = np.arange(len(W)) >= len(b)
        self._whitened = np.column_stack([W @ self._whiten, is_row * np.sqrt(self._shared)])

    def links(self, new: Floats, rows: Integers, awake: Integers) -> tuple[Floats, Floats]:
        """Return g and h of some of the scaled `new` rows."""
        own = np.full((len(rows), len(self._active) + 1), np.sqrt(self._shared))
        own[:, :-1] = new[np.ix_(rows, self._active)] @ self._whiten
        links = own @ self._whitened[awake].T
        columns = awake[awake < new.shape[1]]
        direct = new[rows] if len(columns) == new.shape[1] else new[np.ix_(rows, columns)]
        direct *= self._inactive[columns]
        links[:, : len(columns)] -= direct
        return links, np.einsum("ij,ij->i", own, own)

    def columns(self, wanted: Integers, awake: Integers) -> Floats:
        """Return the tableau's entries for some columns of the design."""
        d = len(self.coef)
        columns, rows = awake[awake < d], self._order[awake[awake >= d] - d]
        among = self._columns.products(wanted)[:, columns] * self._inactive[columns]
        direct = np.hstack([among, self._columns.X[np.ix_(rows, wanted)].T])
        direct *= self._inactive[wanted, None]
        return self._whitened[wanted] @ self._whitened[awake].T - direct

    def capacity(self, awake: int) -> int:
        """Without a ridge penalty, at most n + 1 columns are active at once."""
        most = np.inf if self._columns.ridge.any() else len(self._active) + len(self._residuals) + 1
        return int(min(most, _MOST_FLIPS))

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the training fit."""
        return self._centred_points(X) + self._centre.y

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Follow each row's path both ways, until a certificate holds or it ends."""
        points, (new, sway, leverage) = self._centred_points(X), self._scaled(X)
        gain, g = self._certificates.gains(new)
        sides, found = np.tile([-1.0, 1.0], (len(X), 1)), []
        for level in levels:
            needed = self.scored + 1 - conformal_rank(level, self.scored)
            # Members need this many rows to catch up, and together they cannot move fast enough.
            enough = needed - np.ceil(gain * 1.000001).clip(1, needed + 1)
            last = np.column_stack([self._certificates.last_scores(g, needed)] * 2)
            reached, hard = np.full(len(X), self._scores[-needed]), enough < 0
            if hard.any():
                x, largest = X[hard] - self._centre.x, self._scores[-needed:]
                fit = self.coef, self._residuals, largest
                last[hard] = self._certificates.tighten(last[hard, 0], x, *fit)
                reached[hard] = last[hard].max(axis=1)
            radius = reached * (np.sqrt(leverage) + sway)
            last = last * 1.000001 + 4 * self.rules.tie
            request = Request(sides, radius, needed, last, np.inf, enough[:, None], sway[:, None])
            outcome = self.follow(new, request)
            warn_if_widened(outcome.exhausted)
            bounds = np.full(np.count_nonzero(outcome.exhausted), np.inf)
            found.append(self._centre.restore(outcome.sets(points, bounds)))
        return found

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Follow each row's path as far as its candidate, and count there."""
        errors = (y - self._centre.y - self._centred_points(X))[:, None]
        new, sway, leverage = self._scaled(X)
        radius = np.abs(errors[:, 0]) * (np.sqrt(leverage) + sway) / (1 + leverage)
        sides = np.copysign(1.0, errors)
        request = Request(sides, radius, last_distance=np.abs(errors), sway=sway[:, None])
        outcome = self.follow(new, request)
        warn_if_widened(outcome.exhausted)
        counts = np.where(outcome.exhausted, self.scored, outcome.count)[:, 0]
        return (1 + counts) / (1 + self.scored)

    def _centred_points(self, X: Floats) -> Floats:
        active = self._active
        return (X[:, active] - self._centre.x[active]) @ self.coef[active] + self._offset

    def _scaled(self, X: Floats) -> tuple[Floats, Floats, Floats]:
        """Return new rows in the design's units, their largest entries and their leverages."""
        new = X - self._centre.x
        new /= self._columns.lengths
        own = new[:, self._active] @ self._whiten
        leverages = np.einsum("ij,ij->i", own, own) + self._shared
        return new, np.maximum(new.max(axis=1), -new.min(axis=1)), leverages
