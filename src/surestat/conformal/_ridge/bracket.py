"""An interval inside a set and one around it, without visiting the training rows case by case.

The pulls g_i have a known sum of squares, so at most c of them exceed |g| / sqrt(c + 1). Concede
those c rows. Every other row leaves the count close to its own score, and so the set ends between
the (k - c)-th and the (k + c)-th smallest score, give or take that pull.
"""

from collections.abc import Sequence

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._ridge.scores import Scores


def bracket(scores: Scores, ranks: Sequence[int]) -> tuple[Floats, Floats, Floats]:
    """Return each case's prediction, and radii within and beyond its sets at all these `ranks`."""
    spectrum, fits, along = scores.spectrum, scores.fits, scores.new.along
    cases, half = (scores.rows, scores.penalty), scores.power / 2
    conceded = min((spectrum.rows + 1 - max(ranks)) // 3, min(ranks) - 1)
    ordered = np.sort(np.abs(fits.residuals) / fits.spare**half)
    low = ordered[scores.penalty, min(ranks) - 1 - conceded]
    high = ordered[scores.penalty, max(ranks) - 1 + conceded]

    pull = np.sqrt(((along**2 @ fits.gains.T**2)[cases] + spectrum.base_leverage) / (conceded + 1))
    stretch, spare = 1 + scores.h, fits.spare.min(axis=1)[scores.penalty]
    slope = pull / (spare * stretch) ** half + 1e-6
    inner = stretch * low / (stretch + pull**2 / spare) ** half / (1 + slope)
    outer = np.divide(
        stretch ** (1 - half) * high, 1 - slope, out=np.full_like(high, np.inf), where=slope < 1
    )
    points = spectrum.mean + (along @ (fits.gains * spectrum.components).T)[cases]
    return points, inner, outer + fits.slack[scores.penalty]
