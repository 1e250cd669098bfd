"""Sets around our own regression model, whose score is the residual over that side's spread.

On a large table the scores are fixed, and this is split conformal prediction. On a small one the
scored rows are too valuable to leave out, so they also correct the centre: see `leave_one_out`.
"""

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._calibration.leave_one_out import TIE, LeaveOneOut, Scored, score
from surestat.conformal._calibration.ranking import Ranking
from surestat.conformal._learners.regression import Forecast, RegressionLearner
from surestat.conformal._sets.sets import Pieces, Sets

# Beyond this the correction gains little, and its cost for each new row grows as the square.
_MOST_CORRECTING = 400


class _Fixed:
    """Scores that a new row does not change. It has the methods of `LeaveOneOut`."""

    def __init__(self, scored: Scored) -> None:
        scores = score(scored.residuals, scored.forecast.below, scored.above) + TIE
        self._ranking = Ranking(scores, scored.groups)

    def corrections(self, new: Forecast) -> Floats:
        return np.zeros(len(new.centre))

    def pieces(self, new: Forecast, groups: Integers, levels: list[float]) -> list[Pieces]:
        limits = (self._ranking.thresholds(groups, level) for level in levels)
        return [(np.arange(len(groups)), -q * new.below, q * new.above) for q in limits]

    def pvalues(self, new: Forecast, groups: Integers, residuals: Floats, own: Floats) -> Floats:
        return self._ranking.pvalues(groups, own)


class LearnedIntervals:
    """The `learner`, calibrated on the rows `values` with target `y`."""

    def __init__(
        self, learner: RegressionLearner, values: Floats, y: Floats, groups: Integers
    ) -> None:
        self._learner, self._scale = learner, learner.scale
        forecast = learner(values)
        residuals = self._scale.forward(y) - forecast.centre
        scored = Scored(forecast, residuals, self._above(forecast, y), groups)
        self._scores = LeaveOneOut(scored) if len(y) <= _MOST_CORRECTING else _Fixed(scored)

    def predict(
        self, values: Floats, groups: Integers, levels: list[float]
    ) -> tuple[Floats, list[Sets]]:
        """Return the point predictions, and the sets at each level."""
        new = self._learner(values)
        centre = new.centre + self._scores.corrections(new)
        found = self._scores.pieces(new, groups, levels) if levels else []
        return self._scale.inverse(centre), [self._on_target_scale(centre, p) for p in found]

    def pvalues(self, values: Floats, groups: Integers, y: Floats) -> Floats:
        """Return the p-value of each row's candidate `y`."""
        new = self._learner(values)
        residuals = self._scale.forward(y) - new.centre - self._scores.corrections(new)
        own = score(residuals, new.below, self._above(new, y))
        return self._scores.pvalues(new, groups, residuals, own)

    def _above(self, forecast: Forecast, y: Floats) -> Floats:
        """Return the upper spreads. The least possible value is never too high, so its is infinite.

        This keeps zero in the set of a row whose centre lies below zero.
        """
        return np.where((y == 0) & self._scale.nonnegative, np.inf, forecast.above)

    def _on_target_scale(self, centre: Floats, pieces: Pieces) -> Sets:
        rows, low, high = pieces
        low, high, floor = centre[rows] + low, centre[rows] + high, self._scale.floor
        real = (low <= high) & ((high >= floor) | (low == -np.inf))
        at_floor = np.flatnonzero(centre <= floor)
        ends = (self._scale.inverse(end[real]) for end in (low, high))
        zeros = np.zeros(len(at_floor))
        return Sets.unite(len(centre), [(rows[real], *ends), (at_floor, zeros, zeros)])  # type: ignore[list-item]
