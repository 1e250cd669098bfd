"""The principal directions of the columns themselves, through the smaller of X'X and XX'."""

from functools import reduce

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.types import Floats
from surestat.conformal._ridge.spectrum import Projection

# Shares of the largest singular value. A Gram matrix gives eleven digits of those above the
# first; those below the second are rounding.
_ACCURATE, _NULL = 3e-3, 1e-12
# A row with more than this share of the trace is left out of it. The number is not round, so that
# small designs of whole numbers do not lie on the boundary.
_DOMINANT_SHARE = 0.63


class LinearSpace:
    """A `Space` of the rows of `X`, (n, d)."""

    decades, noise = 16, 0.0

    def __init__(self, X: Floats, intercept: bool) -> None:
        n, d = X.shape
        check_memory(
            f"Ridge regression on {n:,} rows of {d:,} encoded columns",
            8 * (3 * n * d + 4 * min(n, d) ** 2),
            "Fit on fewer rows or columns.",
        )
        self.columns, self.intercept = d, intercept
        self.block_rows = int(np.clip(2**21 // d, 64, 8192))
        # Centring in two steps is exact for a constant column, and accurate for a large offset.
        self._origin = X[0] * intercept
        centred = X - self._origin
        self._mean = np.full(n, intercept / n) @ centred
        centred -= self._mean
        self.basis, self.eigenvalues, self._factors = decompose(centred)
        lengths = np.einsum("ij,ij->i", centred, centred)
        self._trace = lengths.sum()
        # No other training row can come to dominate the trace when a new row joins.
        self._farthest = centred[lengths > self._trace / 10]
        self.size = float(_size(self._trace, lengths.max() * n / (n - intercept)))

    def project(self, X: Floats) -> Projection:
        """Return new rows in the principal directions."""
        centred = self._centre(X)
        coordinates = reduce(np.matmul, self._factors, centred)
        lengths = np.einsum("ij,ij->i", centred, centred)
        residual_norm2 = np.zeros(len(X))
        if coordinates.shape[1] < X.shape[1]:
            residual_norm2 = lengths - np.einsum("ij,ij->i", coordinates, coordinates)
            cancelled = np.flatnonzero(residual_norm2 < 1e-3 * lengths)
            rest = centred[cancelled] - self.to_columns(coordinates[cancelled])
            residual_norm2[cancelled] = np.einsum("ij,ij->i", rest, rest)
        return Projection(coordinates, residual_norm2, self._sizes_with(centred, lengths))

    def predict(self, X: Floats, weights: Floats) -> Floats:
        """Return ``project(X).coordinates @ weights``."""
        return self._centre(X) @ self.to_columns(weights)

    def to_columns(self, coordinates: Floats) -> Floats:
        """Turn coordinates in the principal directions, (..., r), into columns, (..., d)."""
        return reduce(np.matmul, [factor.T for factor in reversed(self._factors)], coordinates)

    def _sizes_with(self, centred: Floats, lengths: Floats) -> Floats:
        shift = self.intercept / (len(self.basis) + 1)  # The mean moves this far towards the row.
        others = np.square(self._farthest).sum(axis=1) - 2 * shift * (centred @ self._farthest.T)
        largest = np.maximum(
            others.max(axis=1, initial=0) + shift**2 * lengths, (1 - shift) ** 2 * lengths
        )
        return _size(self._trace + (1 - shift) * lengths, largest / (1 - shift))

    def _centre(self, X: Floats) -> Floats:
        centred = X - self._origin
        centred -= self._mean
        return centred


def _size(trace: Floats, largest: Floats) -> Floats:
    """Return the trace, less the `largest` part that one row adds if that part dominates it.

    A far row would otherwise lift the penalties to where they flatten the fit, and its set would
    take in the mean of y besides the extrapolation.
    """
    return np.where(
        largest > _DOMINANT_SHARE * trace, np.maximum(trace - largest, 1e-12 * trace), trace
    )


def decompose(X: Floats) -> tuple[Floats, Floats, list[Floats]]:
    """Return U, s^2 and factors of V in X = U diag(s) V', without the null directions."""
    wide = X.shape[1] > X.shape[0]
    tall = X.T if wide else X
    eigenvalues, vectors = np.linalg.eigh(tall.T @ tall)
    inaccurate = np.count_nonzero(eigenvalues <= _ACCURATE**2 * eigenvalues[-1])
    if np.sum((tall @ vectors[:, :inaccurate]) ** 2) <= _NULL**2 * eigenvalues[-1]:
        eigenvalues, vectors = (
            eigenvalues[inaccurate:],
            np.ascontiguousarray(vectors[:, inaccurate:]),
        )
        scaled = vectors / np.sqrt(eigenvalues)
        return (
            (vectors, eigenvalues, [X.T, scaled]) if wide else (X @ scaled, eigenvalues, [vectors])
        )
    # Some direction is small but real, and squaring has lost it: take the slower, careful way.
    left, singular, right = np.linalg.svd(tall, full_matrices=False)
    real = singular > _NULL * singular[0]
    U, V = (right[real].T, left[:, real]) if wide else (left[:, real], right[real].T)
    return np.ascontiguousarray(U), singular[real] ** 2, [V]
