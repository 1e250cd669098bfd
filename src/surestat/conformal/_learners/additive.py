"""An additive model: ridge regression on the design and on linear splines of its numbers.

One eigendecomposition gives the leave-one-out residuals e_i / (1 - h_i) of every output at every
penalty (Golub, Heath and Wahba, 1979), and each output takes the penalty with the least error.
"""

from dataclasses import dataclass, replace

import numpy as np

from surestat._core.types import Floats, Integers, Mask

_KNOTS = (0.15, 0.38, 0.62, 0.85)  # as quantiles of a column
_MOST_SPLINES = 40  # With more numeric columns than this, the model is linear.
_BEND = 1 / 6  # The prior size of a change of slope, beside a slope's.
_PENALTIES = np.geomspace(1e-8, 5, 27)  # per row


@dataclass(frozen=True)
class Additive:
    """The fitted model. `knots` is (knots, splined columns), and `coefficients` (basis, k)."""

    splined: Integers
    knots: Floats
    coefficients: Floats
    intercept: Floats

    @classmethod
    def fit(cls, design: Floats, continuous: Mask, target: Floats) -> tuple["Additive", Floats]:
        """Return the model of the centred `target`, (n, k), and its leave-one-out predictions."""
        n = len(design)
        splined = np.flatnonzero(continuous & (continuous.sum() <= _MOST_SPLINES))
        knots = np.sort(design[:, splined], axis=0)[(n * np.array(_KNOTS)).astype(int)]
        basis = _basis(design, splined, knots)
        mean = basis.mean(axis=0)
        basis -= mean
        eigenvalues, directions = _principal_axes(basis)
        components = basis @ directions
        gains = 1 / (eigenvalues[:, None] + n * _PENALTIES)
        one_minus_leverage = np.maximum(1 - 1 / n - components**2 @ gains, 1e-9)
        weights, held_out = np.empty((len(gains), target.shape[1])), np.empty_like(target)
        for k, z in enumerate(target.T):
            candidates = (components.T @ z)[:, None] * gains
            residuals = (z[:, None] - components @ candidates) / one_minus_leverage
            best = np.square(residuals).sum(axis=0).argmin()
            weights[:, k], held_out[:, k] = candidates[:, best], z - residuals[:, best]
        coefficients = directions @ weights
        return cls(splined, knots, coefficients, -mean @ coefficients), held_out

    def output(self, k: int) -> "Additive":
        """Return the model of one output alone."""
        return replace(self, coefficients=self.coefficients[:, [k]], intercept=self.intercept[[k]])

    def __call__(self, design: Floats) -> Floats:
        """Return the predictions, (m, k)."""
        return _basis(design, self.splined, self.knots) @ self.coefficients + self.intercept


def _basis(design: Floats, splined: Integers, knots: Floats) -> Floats:
    return np.hstack([design, *(_BEND * np.abs(design[:, splined] - row) for row in knots)])


def _principal_axes(basis: Floats) -> tuple[Floats, Floats]:
    """Return the positive eigenvalues of basis' basis, and their eigenvectors."""
    wide = basis.shape[1] > len(basis)
    eigenvalues, vectors = np.linalg.eigh(basis @ basis.T if wide else basis.T @ basis)
    kept = eigenvalues > 1e-11 * max(eigenvalues[-1], 1)
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    return eigenvalues, basis.T @ vectors / np.sqrt(eigenvalues) if wide else vectors
