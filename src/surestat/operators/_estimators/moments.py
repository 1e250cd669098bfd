"""The generalised method of moments (Hansen 1982), as normal equations that any estimator takes.

Moments b = A phi + error, whose error has the covariance S, are a regression with a row for each
moment once they are whitened by S.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.sums import Equations

# Directions of S below this share of the largest are rounding, and carry no information.
_RANK_TOLERANCE = 1e-13


def whitening_matrix(covariance: Floats) -> Floats:
    """Return W, (rank, moments), with W S W' = I."""
    scales = np.sqrt(np.diag(covariance))
    scales = np.where(scales > 0, scales, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    kept = values > _RANK_TOLERANCE * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T / scales


def whitened_equations(design: Floats, moments: Floats, rows: int, energy: float) -> Equations:
    """Return the equations of whitened moments, and of further `rows` of pure noise.

    Those rows, whose squares add up to `energy`, are all that the estimator is told about the size
    of the noise. With few of them, it may conclude that the moments are less exact than S says.
    """
    total = float(moments @ moments) + energy
    return Equations(design.T @ design, moments @ design, total, len(moments) + rows)
