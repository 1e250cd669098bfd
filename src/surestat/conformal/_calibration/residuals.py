"""Split conformal sets around the user's own regressor, scored by the absolute residual."""

from typing import Any

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._calibration.ranking import Ranking
from surestat.conformal._calibration.supplied import model_points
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
