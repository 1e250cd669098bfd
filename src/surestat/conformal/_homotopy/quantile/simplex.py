"""Unpenalised quantile regression (Koenker and Bassett, 1978), by the parametric simplex method.

It minimises sum pinball(y - Z b) - c'b, where c is the `linear_term`. A vertex interpolates a
*basis* of p rows. The other rows' duals are q or q - 1, by the sign of their residual, and the
basic duals balance them: Z'duals + c = 0. The vertex stays optimal while the basic duals lie
between those bounds. Every vertex is thus optimal for some c, and one routine, which moves c along
a line, finds both the training fit and each new row's bound.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lu, qr, solve_triangular

from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats, Integers
from surestat.conformal._homotopy.centring import centred

_RANK_CUT = 1e-9  # A column of length one that is this near the span of the others is dependent.
_FEWEST_ROWS = 256  # in a working set; screening fewer costs more than it saves


class Span:
    """Training rows in orthonormal coordinates of their own span, the intercept among them."""

    def __init__(self, X: Floats, y: Floats, intercept: bool, slopes: bool = True) -> None:
        """Without `slopes` the columns are ignored, as under an infinite penalty."""
        self.alpha, self._slopes = (0.0 if slopes else np.inf), slopes
        X, self.y, self.centre = centred(X * slopes, y, intercept)
        self._intercept = float(intercept)
        Z = np.column_stack([X, np.full(len(X), self._intercept)])
        self._lengths = np.linalg.norm(Z, axis=0)
        self._unused = self._lengths == 0
        self._lengths[self._unused] = 1.0
        Q, R, order = qr(Z / self._lengths, mode="economic", pivoting=True, overwrite_a=True)
        rank = np.count_nonzero(np.abs(R.diagonal()) > _RANK_CUT)
        self.Z, self._R = np.ascontiguousarray(Q[:, :rank]), R[:rank]
        self._kept, self._dependent = order[:rank], order[rank:]
        self.row_norms = np.linalg.norm(self.Z, axis=1)
        # Ties in y could make the simplex method cycle. This only chooses among equal vertices.
        noise = np.random.default_rng(0).uniform(-1e-10, 1e-10, len(y))
        self.untied = self.y + noise * (self.centre.spread or 1.0)

    def rows(self, X: Floats) -> Floats:
        """Return new rows in these coordinates; NaN for one that lies outside the span."""
        X = X * self._slopes - self.centre.x
        Z = np.column_stack([X, np.full(len(X), self._intercept)]) / self._lengths
        rank = len(self._kept)
        inside = solve_triangular(self._R[:, :rank], Z[:, self._kept].T, trans="T").T
        gaps = np.abs(Z[:, self._dependent] - inside @ self._R[:, rank:]).max(axis=1, initial=0.0)
        outside = gaps > 10 * _RANK_CUT * (1 + np.linalg.norm(inside, axis=1))
        inside[outside | Z[:, self._unused].any(axis=1)] = np.nan
        return np.ascontiguousarray(inside)

    def coefficients(self, b: Floats) -> tuple[Floats, float]:
        """Return the slopes and the intercept in the units of the data."""
        full = np.zeros(len(self._lengths))
        full[self._kept] = solve_triangular(self._R[:, : len(b)], b) / self._lengths[self._kept]
        return full[:-1], float(self.centre.y + full[-1] - self.centre.x @ full[:-1])


@dataclass(frozen=True)
class _Window:
    """The rows that can change sign while the coefficients stay within `radius` of a vertex."""

    rows: Integers
    Z: Floats
    radius: float


class Vertex:
    """A basis of the linear programme at one quantile."""

    def __init__(self, span: Span, quantile: float, basis: Integers) -> None:
        self.span, self.quantile, self.basis = span, quantile, basis
        inverse = np.linalg.inv(span.Z[basis])
        self.b, self._untied_b = inverse @ span.y[basis], inverse @ span.untied[basis]
        self._inverse = np.vstack([inverse.T, np.zeros(len(basis))])
        self._residuals = span.untied - span.Z @ self._untied_b
        self._residuals[basis] = 0.0
        self._duals = quantile - (self._residuals < 0)
        self._duals[basis] = 0.0
        self._duals[basis] = -(self._duals @ span.Z) @ inverse
        self._windows: dict[int, _Window] = {}

    @classmethod
    def optimal(cls, span: Span, quantile: float) -> "Vertex":
        """Return the training fit, starting from rows near a least-squares fit at this quantile."""
        residuals = span.y - span.Z @ (span.y @ span.Z)
        distances = np.abs(residuals - np.quantile(residuals, quantile))
        weights = 1 / (1 + distances.argsort().argsort())
        rank = span.Z.shape[1]
        order = lu(span.Z * weights[:, None], p_indices=True)[0].argsort() if rank else []
        start = cls(span, quantile, np.array(order[:rank], dtype=np.int64))
        feasible = quantile - np.random.default_rng(0).random(rank)
        linear_term = (feasible - start._duals[start.basis]) @ span.Z[start.basis]
        start._duals[start.basis] = feasible
        basis = start._slide(linear_term)
        if basis is None:
            raise NoEstimateError("The quantile fit lost its accuracy. Use alpha='auto'.")
        return cls(span, quantile, basis)

    def bounds(self, X: Floats, new_duals: Floats) -> Floats:
        """Return each new row's fitted value at its own dual, which may be infinite."""
        span, bounds = self.span, np.copysign(np.inf, new_duals)
        Z = span.rows(X)
        for row in np.flatnonzero(~np.isnan(Z).any(axis=1)):
            basis = self._slide(new_duals[row] * Z[row])
            if basis is not None:
                bounds[row] = Z[row] @ np.linalg.solve(span.Z[basis], span.y[basis])
        return bounds

    def _slide(self, linear_term: Floats) -> Integers | None:
        """Return the optimal basis under a further `linear_term`, or None if there is none."""
        from surestat.conformal._homotopy.quantile.pivots import ARRIVED, STEP_LIMIT, slide

        span, size = self.span, _FEWEST_ROWS + 8 * len(self.basis)
        while True:
            window = self._window(size)
            rows, inverse = window.rows, self._inverse.copy()
            basis, limit = rows.searchsorted(self.basis), 50 * len(rows) + 1000
            residuals, duals = np.array([self._residuals[rows]] * 2), self._duals[rows]
            status = slide(
                window.Z, residuals, duals, basis, inverse, linear_term, self.quantile, limit
            )
            if status == STEP_LIMIT:
                raise NoEstimateError(
                    f"A quantile fit took over {limit:,} pivots. Use alpha='auto'."
                )
            if window.radius == np.inf:
                return rows[basis] if status == ARRIVED else None
            moved = span.untied[rows[basis]] @ inverse[:-1] - self._untied_b
            if status == ARRIVED and np.linalg.norm(moved) < window.radius:
                return rows[basis]
            size *= 3

    def _window(self, size: int) -> _Window:
        if size not in self._windows:
            Z, rows, radius = self.span.Z, np.arange(len(self._duals)), np.inf
            if 2 * size < len(rows):
                slack = np.abs(self._residuals) / self.span.row_norms.clip(1e-100)
                radius = np.partition(slack, size)[size]
                rows = np.flatnonzero(slack <= radius)
                Z = Z[rows]
            self._windows[size] = _Window(rows, Z, radius)
        return self._windows[size]
