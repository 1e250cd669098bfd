"""Split conformal sets around the user's own regressor, scored by the absolute residual."""

from typing import Any

import numpy as np

from surestat._core.checks import at_row
from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers
from surestat.conformal._calibration.ranking import Ranking
from surestat.conformal._calibration.rows import count_rows
from surestat.conformal._sets.sets import Sets

# A value whose residual ties with a scored row's must not fall out of the set by rounding.
_ROUNDING = 4 * np.finfo(float).eps


class ResidualIntervals:
    """A fitted `model`, calibrated on the rows `data` with target `y`."""

    def __init__(self, model: Any, data: Any, y: Floats, groups: Integers) -> None:
        self._model = model
        points = model_points(model, data)
        sizes = np.abs(y - points) + _ROUNDING * (np.abs(y) + np.abs(points))
        self._ranking = Ranking(sizes, groups)

    def predict(
        self, data: Any, groups: Integers, levels: list[float]
    ) -> tuple[Floats, list[Sets]]:
        """Return the point predictions, and the sets at each level."""
        points = model_points(self._model, data)
        radii = (self._ranking.thresholds(groups, level) for level in levels)
        return points, [Sets.from_intervals(points - r, points + r) for r in radii]

    def pvalues(self, data: Any, groups: Integers, y: Floats) -> Floats:
        """Return the p-value of each row's candidate `y`."""
        return self._ranking.pvalues(groups, np.abs(y - model_points(self._model, data)))


def model_points(model: Any, data: Any) -> Floats:
    """Return a model's predictions, which must be one finite number for each row."""
    if not (rows := count_rows(data)):
        return np.empty(0)
    points, name = np.asarray(model.predict(data), dtype=float), type(model).__name__
    if points.size != rows:
        raise InputError(
            f"{name}.predict returned shape {points.shape} for {rows:,} rows; it must give one "
            "number for each row."
        )
    points = points.ravel()
    if len(bad := np.flatnonzero(~np.isfinite(points))):
        raise InputError(
            f"{name}.predict returned {points[bad[0]]} {at_row(bad[0])} of the {rows:,} rows that "
            "it was given; it must give finite numbers."
        )
    return points
