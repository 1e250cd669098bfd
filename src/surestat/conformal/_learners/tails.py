"""The shape of the errors: their median, and how far each tail reaches from it.

All three are multiples of the spread. Near a limit of the target, such as a top code, one tail
shrinks while the other grows. So each tail may also follow the prediction, through a gamma
regression on that side's errors, if that lowers the held-out pinball loss.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._learners.spread import GammaRegression, spline_knots

_TAIL = 0.05  # The reach of a tail is the distance to the point with this share beyond it.
_SYMMETRY_PRIOR_ROWS = 100  # The two reaches are shrunk together by a prior worth so many rows.
_MOST_SKEW = 0.9
_PENALTY = 10.0
_FEWEST_ROWS = 10
LEAST_SPREAD = 1e-9


class Tails:
    """The shape, learned from held-out `centres`, their `residuals` and their `spreads`."""

    def __init__(self, centres: Floats, residuals: Floats, spreads: Floats) -> None:
        self._mean, self._deviation = centres.mean(), centres.std() + LEAST_SPREAD
        self._knots = spline_knots(self._standardised(centres))
        scaled = residuals / spreads
        low, self._median, high = np.quantile(scaled, [_TAIL, 0.5, 1 - _TAIL])
        errors = scaled - self._median
        half = max((high - low) / 2, np.abs(errors).mean(), LEAST_SPREAD)
        skew = (high + low) / 2 - self._median
        skew *= len(errors) / (len(errors) + _SYMMETRY_PRIOR_ROWS)
        skew = np.clip(skew, -_MOST_SKEW * half, _MOST_SKEW * half)
        self._reaches = half - skew, half + skew
        basis = self._basis(centres, spreads)
        self._trends = [_trend(basis, side, spreads) for side in (-errors, errors)]

    def __call__(self, centres: Floats, spreads: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the medians of new rows, and the reaches of their lower and upper tails."""
        basis = self._basis(centres, spreads)
        below, above = (
            reach * spreads * (np.exp(trend(basis)) if trend else 1.0)
            for reach, trend in zip(self._reaches, self._trends, strict=True)
        )
        return centres + self._median * spreads, below, above

    def _standardised(self, centres: Floats) -> Floats:
        return np.clip((centres - self._mean) / self._deviation, -4, 4)

    def _basis(self, centres: Floats, spreads: Floats) -> Floats:
        x = self._standardised(centres)[:, None]
        return np.column_stack([x, np.abs(x - self._knots), 2 * np.log(spreads)])


def _trend(basis: Floats, errors: Floats, spreads: Floats) -> GammaRegression | None:
    """Return the log of a factor for the reach of the positive `errors`, if a factor helps."""
    side = errors > 0
    if side.sum() < _FEWEST_ROWS or (reach := np.quantile(errors, 1 - _TAIL)) <= 0:
        return None
    penalties = [np.full(basis.shape[1], _PENALTY)]
    model, held_out = GammaRegression.fit(basis[side], errors[side], penalties)
    logs = model(basis)
    logs[side] = held_out
    factor = np.quantile(errors / np.exp(logs), 1 - _TAIL)

    def pinball_loss(reaches: Floats | float) -> float:
        return float(spreads @ (reaches + np.maximum(errors - reaches, 0) / _TAIL))

    if pinball_loss(factor * np.exp(logs)) >= pinball_loss(float(reach)):
        return None
    return GammaRegression(model.coefficients, model.intercept + np.log(factor / reach))
