"""Our regression model: a scale for the target, a centre, and a spread on each side of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from surestat._core.types import Floats
from surestat.conformal._learners.additive import Additive
from surestat.conformal._learners.boosting import fit_boosting
from surestat.conformal._learners.ensemble import SMOOTHED_ROWS, assemble
from surestat.conformal._learners.features import Features
from surestat.conformal._learners.gaussian_process import GaussianProcess, Posterior
from surestat.conformal._learners.spread import Spread, spread_by_prediction
from surestat.conformal._learners.tails import LEAST_SPREAD, Tails
from surestat.conformal._learners.target_scale import TargetScale, candidate_scales

# Held-out errors flatter whichever learner was tuned hardest, so the stack is shrunk towards equal
# weights, by a prior worth so many rows.
_STACK_PRIOR_ROWS = 40
_MISS_RATES = np.array([0.05, 0.1, 0.2])  # at which the scales are compared
_SCORE_TOLERANCE = 1.03


@dataclass(frozen=True)
class Forecast:
    """For each row, on the target's scale: the median, and the way to the 5% and 95% points."""

    centre: Floats
    below: Floats
    above: Floats
    posterior: Posterior


class RegressionLearner:
    """The model, fitted to the rows of a `Table` and their target `y`.

    `levels` gives the number of levels of each category by its column, and `dates` the columns
    that are dates.
    """

    def __init__(
        self,
        values: Floats,
        y: Floats,
        levels: Mapping[int, int],
        dates: Collection[int],
        workers: int,
    ) -> None:
        n = min(len(y), SMOOTHED_ROWS)
        self._features, inputs = Features.learn(values, levels, dates, _normal_scores(y), n)

        scales, targets = zip(*candidate_scales(y), strict=True)
        smoothed = np.column_stack([z[:n] for z in targets])
        additive, held_out = Additive.fit(inputs.design, self._features.continuous, smoothed)
        best = _best_scale(scales, y[:n], smoothed, held_out)
        self.scale: TargetScale = scales[best]
        z = smoothed[:, [best]]

        process, smooth, variance = GaussianProcess.fit(inputs.design, self._features.sources, z)
        self._ensemble, predictions = assemble(
            (additive.output(best), held_out[:, [best]]),
            (process, smooth),
            fit_boosting(inputs.trees, targets[best], n, workers),
        )
        self.weights = _stacking_weights(predictions[:, 0], z[:, 0])

        signs = self._signs(predictions, variance)
        residuals = z[:, 0] - signs[:, 0]
        self._spread, spreads = Spread.fit(inputs, signs, residuals)
        self._tails = Tails(signs[:, 0], residuals, spreads)

    def __call__(self, values: Floats) -> Forecast:
        """Return the forecasts of other rows."""
        inputs = self._features(values)
        predictions, posterior = self._ensemble(inputs)
        signs = self._signs(predictions, posterior.variance())
        return Forecast(*self._tails(signs[:, 0], self._spread(inputs, signs)), posterior)

    def _signs(self, predictions: Floats, variance: Floats) -> Floats:
        by_learner = predictions[:, 0]
        return np.column_stack([by_learner @ self.weights, by_learner.std(axis=1), variance])


def _normal_scores(y: Floats) -> Floats:
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / len(y))[codes]
    return (scores - scores.mean())[:, None]


def _best_scale(
    scales: tuple[TargetScale, ...], y: Floats, targets: Floats, held_out: Floats
) -> int:
    """Choose by the Laplace likelihood of y, among the scales whose intervals score about the best.

    The interval score is what matters, but a few large values make it noisy. The likelihood is
    steady, but it rewards any scale that stretches out a value that often repeats.
    """
    scores, losses = np.empty((2, len(scales)))
    for k, scale in enumerate(scales):
        centre, residuals = held_out[:, k], targets[:, k] - held_out[:, k]
        spreads = spread_by_prediction(centre, residuals)
        points = np.quantile(residuals / spreads, [_MISS_RATES / 2, 1 - _MISS_RATES / 2])
        low, high = scale.inverse(centre + points[..., None] * spreads)
        missed = np.maximum(low - y, 0) + np.maximum(y - high, 0)
        scores[k] = np.mean(high - low + 2 / _MISS_RATES[:, None] * missed)
        losses[k] = np.log(np.abs(residuals).mean() + LEAST_SPREAD) - scale.log_slope(y).mean()
    return int(np.where(scores <= _SCORE_TOLERANCE * scores.min(), losses, np.inf).argmin())


def _stacking_weights(predictions: Floats, z: Floats) -> Floats:
    """Return non-negative least squares weights, shrunk towards an average."""
    count = predictions.shape[1]
    least_error = np.square(z[:, None] - predictions).mean(axis=0).min()
    prior = np.sqrt(_STACK_PRIOR_ROWS * least_error + LEAST_SPREAD) * np.eye(count)
    return nnls(np.vstack([predictions, prior]), np.append(z, prior.diagonal() / count))[0]
