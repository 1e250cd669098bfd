"""Ridge regression at any penalty, from one eigendecomposition.

Let the centred Gram matrix of the training rows be U diag(l) U'. The penalty a leaves the share
a / (l + a) of each component of y in the residuals. A new row enters through its coordinates z
along the principal directions, and through the squared length that lies outside them all.

Every quantity is a sum of terms that shrink with a, never a difference from 1, so that a tiny
penalty loses no digits.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers


@dataclass(frozen=True)
class Projection:
    """New rows in the principal directions of the training rows."""

    coordinates: Floats  # (m, r): z
    residual_norm2: Floats  # (m,): the squared length of what lies outside those directions
    size: Floats  # (m,): what `Space.size` would be with each row added

    def __getitem__(self, rows: Integers | slice) -> "Projection":
        return Projection(self.coordinates[rows], self.residual_norm2[rows], self.size[rows])


class Space(Protocol):
    """Training rows in a feature space: their own columns, or a kernel's."""

    basis: Floats  # (n, r): U, which is orthogonal to the constant if there is an intercept
    eigenvalues: Floats  # (r,): l, all positive
    intercept: bool
    size: float  # the largest sensible penalty, about the trace; symmetric in the rows
    noise: float  # the rounding error of the small eigenvalues, where it could matter
    decades: int  # how far below the size a penalty still outweighs rounding
    block_rows: int

    def project(self, X: Floats) -> Projection:
        """Return new rows in the principal directions."""

    def predict(self, X: Floats, weights: Floats) -> Floats:
        """Return ``project(X).coordinates @ weights``, without the cost of projecting."""


@dataclass(frozen=True)
class Fits:
    """The n scored rows at J rising penalties."""

    alphas: Floats
    basis: Floats  # (n, r): their rows of U
    residuals: Floats  # (J, n): e
    one_minus_leverage: Floats  # (J, n): o
    gains: Floats  # (J, r)
    inverses: Floats  # (r, J): 1 / (l + a)
    tolerance: Floats  # (J,)


class Spectrum:
    """The target `y` in the eigenvectors of a `space`. Its methods take J `alphas` at once.

    All rows are fitted, and all but the first `unscored` are scored.
    """

    def __init__(self, space: Space, y: Floats, unscored: int = 0) -> None:
        self.space, self.rows, self.scored = space, len(y), len(y) - unscored
        self.base_leverage = space.intercept / self.rows
        # Measured from its first value, a constant target has residuals of exactly zero.
        self.mean = float(y[0] + np.mean(y - y[0])) if space.intercept else 0.0
        centred = y - self.mean
        self._spread = float(np.sqrt(np.mean(centred**2)))
        self.components = centred @ space.basis
        self.ols_residuals, self.ols_one_minus_leverage = self._without_penalty(centred)

    def tolerance(self, alphas: Floats) -> Floats:
        """Return how far rounding may move the end of a set, in the unit of y, (J,)."""
        least = self.space.eigenvalues.min(initial=np.inf) + alphas
        return (1e-12 + self.space.noise / least) * self._spread + 1e-15 * abs(self.mean)

    def weights(self, alphas: Floats) -> Floats:
        """Return the coefficients of the principal directions, (r, J)."""
        return self.components[:, None] * self.gains(alphas)

    def gains(self, alphas: Floats) -> Floats:
        """Return sqrt(l) / (l + a), (r, J). A new row's hat entries are g = U (gains z) + 1/n."""
        eigenvalues = self.space.eigenvalues[:, None]
        return np.sqrt(eigenvalues) / (eigenvalues + alphas)

    def residual_shares(self, alphas: Floats) -> Floats:
        """Return a / (l + a), (r, J)."""
        return alphas / (self.space.eigenvalues[:, None] + alphas)

    def leverage(self, inside: Floats, outside: Floats) -> Floats:
        """Return h = x'(X'X + a)^-1 x + 1/n from sum z^2 / (l + a) and |residual|^2 / a."""
        return np.maximum(inside + (outside + self.base_leverage), self.base_leverage)

    def residuals(self, alphas: Floats, rows: Integers | slice = slice(None)) -> Floats:
        """Return the residuals of these training rows, (J, rows)."""
        left = self.components * self.residual_shares(alphas).T
        return self.ols_residuals[rows] + left @ self.space.basis[rows].T

    def one_minus_leverage(self, alphas: Floats, rows: Integers | slice = slice(None)) -> Floats:
        """Return one minus the leverage of these training rows, (J, rows)."""
        return (
            self.ols_one_minus_leverage[rows]
            + self.residual_shares(alphas).T @ self.space.basis[rows].T ** 2
        )

    def fits(self, alphas: Floats) -> Fits:
        """Return the fits at these penalties."""
        first = self.rows - self.scored
        parts = [slice(first + part.start, first + part.stop) for part in blocks(self.scored, 4096)]
        return Fits(
            alphas,
            self.space.basis[first:],
            self.residuals(alphas, slice(first, None)),
            np.hstack([self.one_minus_leverage(alphas, rows) for rows in parts]),
            gains=self.gains(alphas).T.copy(),
            inverses=self.residual_shares(alphas) / alphas,
            tolerance=self.tolerance(alphas),
        )

    def _without_penalty(self, centred: Floats) -> tuple[Floats, Floats]:
        basis = self.space.basis
        if basis.shape[1] + self.space.intercept == self.rows:
            return np.zeros(self.rows), np.zeros(self.rows)
        residuals = centred - basis @ self.components
        one_minus_leverage = 1 - self.base_leverage - np.einsum("ij,ij->i", basis, basis)
        # Both have cancelled for a row that the fit passes through, such as a level's only row.
        # The hat matrix is a projection, so the rest of its row gives them without subtraction.
        interpolated = np.flatnonzero(one_minus_leverage < 1e-4)
        hat = basis[interpolated] @ basis.T + self.base_leverage
        hat[np.arange(len(interpolated)), interpolated] = 0
        leverage = 1 - one_minus_leverage[interpolated]
        residuals[interpolated] = -(hat @ residuals) / leverage
        one_minus_leverage[interpolated] = np.einsum("ij,ij->i", hat, hat) / leverage
        return residuals, one_minus_leverage
