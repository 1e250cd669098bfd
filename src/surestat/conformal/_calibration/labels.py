"""Sets of labels: those whose probability is high enough, by a threshold from the scored rows.

The score is minus the log probability of the label. Thresholding the probability gives the
smallest sets on average (Sadinle, Lei and Wasserman, 2019). A label that the model does not know
scores infinity, in a scored row and a new row alike.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._calibration.ranking import Ranking
from surestat.conformal._calibration.rows import count_rows

# Equal rows must tie, though rounding depends on the batch. Scores grow by this share.
_TIE = 1e-9


class LabelModel:
    """Log probabilities of all the classes, from a model that knows those at the `known` places."""

    def __init__(self, predict: Callable[[Any], Floats], known: Integers, classes: int) -> None:
        self._predict, self._known, self._classes = predict, known, classes

    def __call__(self, data: Any) -> Floats:
        """Return the log probabilities, (m, classes)."""
        logs = np.full((count_rows(data), self._classes), -np.inf)
        if len(logs):
            logs[:, self._known] = self._predict(data)
        return logs


class LabelRanking:
    """The `model`, calibrated on the rows `data` with the class `codes`."""

    def __init__(self, model: LabelModel, data: Any, codes: Integers, groups: Integers) -> None:
        self.model = model
        scores = -model(data)[np.arange(len(codes)), codes]
        self._ranking = Ranking(scores * (1 + _TIE), groups)

    def sets(self, logs: Floats, groups: Integers, level: float) -> Mask:
        """Return which classes are in each row's set, given the model's log probabilities."""
        return -logs <= self._ranking.thresholds(groups, level)[:, None]

    def pvalues(self, logs: Floats, groups: Integers) -> Floats:
        """Return the p-value of each class at each row."""
        return self._ranking.pvalues(groups, -logs)
