"""A model at given parameters: the plain numbers beneath every result."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Likelihood, sandwich
from surestat.lifetest._likelihood.linalg import FLAT, solve
from surestat.lifetest._model.model import Model

# Keeps a time that is drawn or tabulated within the range of floats.
_MOST_LOG_TIME = 200.0


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model, the `gamma` of its estimator, and working parameters of shape (size, 1).

    `extra_covariance` is what the estimation of the duds or of the lots' spread adds.
    """

    model: Model
    gamma: float
    working: Floats
    extra_covariance: Floats | float = 0.0

    @cached_property
    def natural(self) -> Floats:
        """The parameters in natural coordinates."""
        return self.model.to_natural(self.working)

    @property
    def params(self) -> dict[str, float]:
        """The reported parameters, by name."""
        return self.model.by_name(self.model.to_reported(self.natural))

    @cached_property
    def likelihood(self) -> Likelihood:
        """The loss at this gamma, in natural coordinates."""
        return self.model.likelihood(self.gamma).using(self.model.natural)

    @cached_property
    @np.errstate(all="ignore")
    def loss(self) -> float:
        """The total loss at this gamma."""
        return float(self.model.likelihood(self.gamma).losses(self.working).sum())

    @cached_property
    @np.errstate(all="ignore")
    def loglik_after_zero(self) -> float:
        """The log-likelihood of the cells, which leave out the inspections at time 0."""
        cells = self.model.cells
        loss = self.model.likelihood(0.0).losses(self.working).sum() if self.gamma else self.loss
        if not cells.scheduled:
            # The loss holds the density of log time, and that of time is smaller by this much.
            loss += (cells.counts[0] * cells.exact).dot(np.log(cells.time))
        return -float(loss)

    @property
    def loglik(self) -> float:
        """The log-likelihood, without binomial coefficients."""
        (dead, working), duds = self.model.cells.at_time_zero, self.model.duds
        of_dead = dead * math.log(duds) if duds else -math.inf if dead else 0.0
        return self.loglik_after_zero + of_dead + working * math.log1p(-duds)

    @cached_property
    @np.errstate(all="ignore")
    def by_time(self) -> Floats:
        """The chances of failure and of survival by each cell's time, of shape (2, cells)."""
        return self._probabilities(0)

    @cached_property
    @np.errstate(all="ignore")
    def by_start(self) -> Floats:
        """The same by the start of each cell."""
        start, certain = self.model.cells.start, np.array([[0.0], [1.0]])
        if start is None:
            return certain + 0 * self.by_time if self.model.cells.scheduled else self.by_time
        return np.where(start > 0, self._probabilities(1), certain)

    @property
    @np.errstate(all="ignore")
    def in_cells(self) -> Floats:
        """The chances of a cell's outcomes. In a life table they are given survival so far."""
        if self.model.cells.start is None or not self.model.cells.scheduled:
            return self.by_time
        failure = self.by_time[0] - self.by_start[0]
        return np.array([failure, self.by_time[1]]) / self.by_start[1]

    @property
    def inverse_information(self) -> Floats:
        """J^-1, in natural coordinates."""
        return self._sandwich[0][0]

    @property
    def covariance(self) -> Floats:
        """The estimator's covariance J^-1 C J^-1, in natural coordinates."""
        return self._sandwich[1][0] + self.extra_covariance

    @cached_property
    def log_root_curvature(self) -> float:
        """Half the log determinant of the Hessian, in natural coordinates."""
        hessian = self.likelihood.derivatives(self.natural)[2][..., 0]
        return 0.5 * float(np.linalg.slogdet(hessian)[1])

    @property
    def lot_sd(self) -> float:
        """The standard deviation of log life between lots, at the centre of the design."""
        shape = self.model.fixed_shape or self.working[self.model.n_scale, 0]
        return self.model.lot_sd / float(shape)

    def time_at(self, condition: Floats, z: Any) -> Any:
        """Return the times at which the curve reaches z, at one condition or at several."""
        model, x = self.model, self.model.covariates_at(condition)
        log_scale, shape = model.log_scale(self.natural, x), model.shape_at(self.natural, x)
        log_time = log_scale[..., 0] + z / shape[..., 0]
        return np.exp(np.clip(log_time, -_MOST_LOG_TIME, _MOST_LOG_TIME))

    def extreme_conditions(self) -> tuple[Floats, Floats]:
        """Return the tested stresses at which the scale is least, and greatest."""
        stresses = self.model.cells.settings[:-1]
        scales = self.model.log_scale(self.natural, self.model.covariates_at(stresses))
        return stresses[:, scales.argmin()], stresses[:, scales.argmax()]

    @np.errstate(all="ignore")
    def require_information(self) -> None:
        """Refuse a design whose cells could not identify the parameters."""
        gradient, expected, _ = self.model.likelihood(self.gamma).information(self.working)
        if not solve(expected, gradient, FLAT * self.model.cells.counts.sum())[1][0]:
            raise NoEstimateError(
                "At these parameters the design does not identify the model. It needs two levels "
                "of each stress, two times unless the shape is known, and cells in which some "
                "devices fail and some survive."
            )

    def _probabilities(self, point: int) -> Floats:
        count = len(self.model.cells)
        z = self.model.working.at(self.working)[0][point * count : (point + 1) * count]
        return self.model.marginal.probabilities(z)[..., 0]

    @cached_property
    def _sandwich(self) -> tuple[Floats, Floats]:
        return sandwich(self.likelihood, self.natural)


class FitAtInfinity(FittedModel):
    """The fit to data without failures, whose one parameter, the scale, is infinite."""

    loss = loglik_after_zero = 0.0

    @property
    def _sandwich(self) -> tuple[Floats, Floats]:  # type: ignore[override]
        return np.full((1, 1, 1), np.inf), np.full((1, 1, 1), np.inf)

    def require_information(self) -> None:
        raise NoEstimateError("Without failures there are only lower bounds on life, and no tests.")

    def least_plausible(self, tail: float) -> FittedModel:
        """Return the model under which all devices survive with chance `tail` (Weibayes).

        Newton's method runs on the log of the total hazard, which for a Weibull is linear.
        """
        likelihood = self.model.likelihood(0.0)
        theta = -likelihood.predictor.offset[: len(self.model.cells)].max().reshape(1, 1)
        for _ in range(100):
            hazard, slope, _ = likelihood.derivatives(theta)
            step = np.clip(np.log(hazard / -math.log(tail)) * hazard / slope, -5.0, 5.0)
            theta = theta - step
            if abs(step[0, 0]) < 1e-10:
                break
        return FittedModel(self.model, 0.0, theta)
