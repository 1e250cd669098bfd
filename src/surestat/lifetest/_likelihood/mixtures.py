"""Populations that mix a family: with duds, or over lots that differ in scale."""

import math
from typing import Any

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.families import Distribution, Family, Hazard, Outcomes

# Standard deviations to each side. The normal weight beyond is below rounding.
_REACH = 8.0
# The trapezoidal rule at this spacing, in z and in the lot effect, is good to about 1e-8.
_SPACING = 0.5


class WithDuds(Family):
    """A `share` of the devices is dead from the start: G becomes share + (1 - share) G."""

    def __init__(self, wear_out: Family, share: float) -> None:
        self.wear_out, self.share = wear_out, share
        self.title, self.least_shape_for_mean = wear_out.title, wear_out.least_shape_for_mean
        self._log_working = math.log1p(-share)

    def outcomes(self, z: Floats) -> Outcomes:
        probability, log, slope, curvature = self.wear_out.outcomes(z)
        probability *= 1 - self.share
        failure = probability[0] + self.share
        worn_out = probability[0] / failure
        probability[0], log[0] = failure, np.log(failure)
        log[1] += self._log_working
        mixed = np.empty(slope.shape)
        mixed[:] = curvature
        mixed[0] = worn_out * (mixed[0] + (1 - worn_out) * slope[0] * slope[0])
        slope[0] *= worn_out
        return Outcomes(probability, log, slope, mixed)

    def hazard(self, z: Floats) -> Hazard:
        hazard = self.wear_out.hazard(z)
        return hazard._replace(log_survival=hazard.log_survival + self._log_working)

    def quantile(self, p: Any) -> Any:
        with np.errstate(divide="ignore"):
            return self.wear_out.quantile(np.maximum(p - self.share, 0.0) / (1 - self.share))

    def log_mean(self, shape: Any) -> Any:
        return self.wear_out.log_mean(shape) + self._log_working


class OverLots(Distribution):
    """The life of a device from a random lot, whose z is shifted by a normal effect with `sd`."""

    def __init__(self, within: Family, sd: float) -> None:
        self.within, self.sd = within, sd
        effects = np.linspace(-_REACH, _REACH, 2 * math.ceil(_REACH * max(sd, 1) / _SPACING) + 1)
        weights = np.exp(-0.5 * effects**2)
        self._shifts, self._weights = sd * effects, weights / weights.sum()

    def probabilities(self, z: Floats) -> Floats:
        mixed = self.within.probabilities(z.reshape(-1, 1) + self._shifts) @ self._weights
        return mixed.reshape(2, *z.shape)

    @np.errstate(all="ignore")
    def quantile(self, p: Any) -> Any:
        """Solve by Newton's method on the log odds, which are nearly linear in z."""
        start = np.reshape(self.within.quantile(p), (-1, 1))
        finite = np.isfinite(start)
        z, wanted = np.where(finite, start, 0.0), np.reshape(np.log(p) - np.log1p(-p), (-1, 1))
        longest = 1 + self.sd
        for _ in range(60):
            probability, _, slope, _ = self.within.outcomes(z + self._shifts)
            failure, survival = (probability @ self._weights)[..., None]
            density = ((probability[0] * slope[0]) @ self._weights)[:, None]
            step = (np.log(failure / survival) - wanted) * failure * survival / density
            step = np.where(finite, np.clip(step, -longest, longest), 0.0)
            z = z - step
            if not np.abs(step).max() > 1e-9:
                break
        return np.where(finite, z, start).reshape(np.shape(p))[()]

    def log_mean(self, shape: Any) -> Any:
        return self.within.log_mean(shape) + 0.5 * (self.sd / shape) ** 2
