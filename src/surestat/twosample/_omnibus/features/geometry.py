"""Features of whole rows: products, distance from the centre, and nearness to landmarks.

Each landmark gives two features. A Gaussian kernel with one narrow bandwidth sees fine structure.
A neighbourhood, which fades out between the nearest 2% and 8% of the rows, takes its radius from
the data around that landmark: it fits a tight cluster as well as a diffuse one, and keeps its
contrast in many dimensions, where all distances are much alike. Kernel features at
landmarks are the Nystrom approximation of MMD (Chatalic et al., arXiv 2502.13570).
"""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats
from surestat.twosample._omnibus.features.chunks import Chunk

_LANDMARKS = 128
_NEIGHBOURHOOD = (0.02, 0.08)
_RADIUS_ROWS = 1024  # They set the bandwidth and the radii.
# The products grow as the square of the columns. Above these numbers, plain products are taken of
# the leading principal components only, and products with an absolute value are left out.
_MOST_FOR_PRODUCTS, _MOST_FOR_ABSOLUTE_PRODUCTS = 40, 24
_LEADING_AXES = 16
_RIDGE = 0.01  # of the mean variance, added to each before whitening
_ROUNDING = 1e-4  # A deviation, or a share of a squared length, below this is rounding.


@dataclass(frozen=True)
class Geometry:
    """What the fitting rows say about the shape of the pooled, scaled data.

    Attributes
    ----------
    whitener : (columns, axes)
        Maps a row to its principal components, widest first, each of about unit variance.
    sizes : (factors,)
        The mean absolute value of each factor of the products.
    exponents : (columns + 2, landmarks)
        Maps ``(s, |s|^2, 1)`` to the kernel's exponent, ``-|s - landmark|^2 / bandwidth``.
    outer, inner : (landmarks,)
        The exponents at which each neighbourhood begins and is full.
    """

    whitener: Floats
    sizes: Floats
    exponents: Floats
    outer: Floats
    inner: Floats

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each family of features."""
        factors, landmarks = len(self.sizes), len(self.outer)
        return {
            "scaled": (len(self.exponents),),
            "outliers": (1,),
            "products": (factors, factors),
            "absolute products": (factors, factors * (factors <= _MOST_FOR_ABSOLUTE_PRODUCTS)),
            "landmarks": (2, landmarks),
        }

    def add_up(self, totals: dict[str, Floats], chunk: Chunk, points: Floats) -> None:
        """Add the features of a chunk's rows, given as `with_norms`, to their bins' totals."""
        chunk.add(totals["scaled"], points)
        whitened = points[:, :-2] @ self.whitener
        distance = np.einsum("ij,ij->i", whitened, whitened) / max(whitened.shape[1], 1)
        chunk.add(totals["outliers"], np.square(distance)[:, None])

        factors = np.ascontiguousarray(_factors(points[:, :-2], whitened))
        chunk.add_products(totals["products"], factors, factors)
        if len(self.sizes) <= _MOST_FOR_ABSOLUTE_PRODUCTS:
            chunk.add_products(totals["absolute products"], factors, np.abs(factors))
        chunk.add_exponents(totals["landmarks"], points @ self.exponents, self.outer, self.inner)

    def finish(self, totals: dict[str, Floats]) -> dict[str, Floats]:
        """Split and rescale the totals into (bins, features) families whose values are about 1."""
        scaled, absolute = totals["scaled"][:, :-2], totals["absolute products"]
        # A product with the size of another factor sees dependence that has no sign.
        factors = _factors(scaled, scaled @ self.whitener[:, :_LEADING_AXES])
        absolute = absolute - factors[:, :, None] * self.sizes[: absolute.shape[2]]
        return totals | {
            "scaled": scaled,
            "products": totals["products"][:, *np.triu_indices(len(self.sizes))],
            "absolute products": absolute.reshape(len(absolute), -1),
            "kernel": totals["landmarks"][:, 0],
            "neighbourhoods": totals["landmarks"][:, 1] / (self.inner - self.outer),
        }


def fit_geometry(scaled: Floats) -> Geometry:
    """Fit on (rows, columns) scaled values in random order."""
    variances, axes = principal_axes(scaled / np.sqrt(np.float32(len(scaled))), _ROUNDING)
    ridge = _RIDGE * variances.sum() / scaled.shape[1]
    whitener = (axes / np.sqrt(variances + ridge)).astype(np.float32)
    sizes = np.abs(_factors(scaled, scaled @ whitener[:, :_LEADING_AXES])).mean(axis=0)

    landmarks = scaled[: min(_LANDMARKS, max(2, len(scaled) // 3))]
    norms = np.square(landmarks).sum(axis=1)
    to_distance = np.vstack([-2 * landmarks.T, np.ones_like(norms), norms])
    distances = np.sort(to_distance.T @ with_norms(scaled[-_RADIUS_ROWS:]).T, axis=1)
    rounding = _ROUNDING * norms + 1e-9
    bandwidth = _narrow_bandwidth(distances[distances > rounding[:, None]])
    inner, outer = _radii(distances, rounding)
    return Geometry(
        whitener, sizes, to_distance / -bandwidth, outer / -bandwidth, inner / -bandwidth
    )


def with_norms(scaled: Floats) -> Floats:
    """Return the rows ``(s, |s|^2, 1)``, of which squared distances are linear functions."""
    rows = np.ones((len(scaled), scaled.shape[1] + 2), np.float32)
    rows[:, :-2] = scaled
    rows[:, -2] = np.einsum("ij,ij->i", scaled, scaled)
    return rows


def principal_axes(matrix: Floats, smallest: float) -> tuple[Floats, Floats]:
    """Return the eigenvalues of M'M, largest first, and the eigenvectors as columns.

    Directions whose singular value is below `smallest`, or lost in rounding, are left out.
    """
    is_wide = matrix.shape[1] > matrix.shape[0]
    values, vectors = np.linalg.eigh(matrix @ matrix.T if is_wide else matrix.T @ matrix)
    rounding = 1e-6 if matrix.dtype == np.float32 else 1e-9
    kept = np.flatnonzero(values > max(smallest**2, rounding * values[-1]))[::-1]
    values, vectors = values[kept], vectors[:, kept]
    return values, matrix.T @ (vectors / np.sqrt(values)) if is_wide else vectors


def _factors(scaled: Floats, whitened: Floats) -> Floats:
    return scaled if scaled.shape[1] <= _MOST_FOR_PRODUCTS else whitened[:, :_LEADING_AXES]


def _narrow_bandwidth(distances: Floats) -> float:
    """Return the geometric mean of the median squared distance and of a very small one."""
    if not len(distances):
        return 1.0
    ordered = np.sort(distances)
    small, typical = ordered[len(ordered) // 50], ordered[len(ordered) // 2]
    return float(np.sqrt(typical * max(small / 4, typical / 64)))


def _radii(distances: Floats, rounding: Floats) -> tuple[Floats, Floats]:
    """Return the squared radii, kept clear of the rows that define them, which may be many."""
    rows = distances.shape[1]
    near = max(1, int(_NEIGHBOURHOOD[0] * rows))
    far = min(max(near + 2, int(_NEIGHBOURHOOD[1] * rows)), rows - 1)
    inner = distances[:, near] + rounding
    return inner, np.maximum(distances[:, far] - rounding, inner + np.maximum(rounding, inner / 50))
