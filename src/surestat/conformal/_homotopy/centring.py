"""Rows moved to their own centre. With a free intercept this changes nothing but the rounding."""

from dataclasses import dataclass

import numpy as np

from surestat._core.errors import warn
from surestat._core.types import Floats, Mask
from surestat.conformal._sets.sets import Sets

_TIE = 1e-11  # of the response's spread: well above the rounding that a long path gathers


@dataclass(frozen=True)
class Centre:
    """What was subtracted from the columns and the response, and the response's typical size."""

    x: Floats
    y: float
    spread: float

    @property
    def tie(self) -> float:
        """Scores this close are taken as equal, so that rounding can only add members."""
        return _TIE * self.spread + 4 * float(np.spacing(abs(self.y))) * (self.spread > 0)

    def restore(self, sets: Sets) -> Sets:
        """Move sets of centred responses back."""
        return Sets(sets.count, sets.rows, sets.low + self.y, sets.high + self.y)


def centred(X: Floats, y: Floats, intercept: bool) -> tuple[Floats, Floats, Centre]:
    """Return new arrays of columns with mean zero and responses with median zero."""
    # Starting from one of the rows makes a constant column exactly zero.
    x_centre = X[0] * intercept
    y_centre = float(np.partition(y, len(y) // 2)[len(y) // 2]) * intercept
    X, y = X - x_centre, y - y_centre
    if intercept:
        means = X.mean(axis=0)
        X -= means
        x_centre = x_centre + means
    sizes = np.abs(y[y != 0])
    spread = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] if len(sizes) else 0.0
    return X, y, Centre(x_centre, y_centre, float(spread))


def warn_if_widened(unfinished: Mask) -> None:
    """Tell the user about the paths, (rows, 2), that were too long to follow."""
    if rows := np.count_nonzero(unfinished.any(axis=1)):
        warn(
            f"For {rows:,} of the new rows the fit changes too often to follow, so their sets "
            "were widened to hold every value that could not be ruled out."
        )
