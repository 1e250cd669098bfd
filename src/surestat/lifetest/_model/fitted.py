"""A model at given parameters: the plain numbers beneath every result."""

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
    """A model, the `gamma` of its estimator, and working parameters of shape (size, 1)."""

    model: Model
    gamma: float
    working: Floats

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
    def loglik(self) -> float:
        """The log-likelihood, without binomial coefficients."""
        return -float(self.model.likelihood(0.0).losses(self.working).sum())

    @property
    def inverse_information(self) -> Floats:
        """J^-1, in natural coordinates."""
        return self._sandwich[0][0]

    @property
    def covariance(self) -> Floats:
        """The estimator's covariance J^-1 C J^-1, in natural coordinates."""
        return self._sandwich[1][0]

    def time_at(self, condition: Floats, z: Any) -> Any:
        """Return the times at which the curve at `condition` reaches z."""
        model, x = self.model, self.model.covariates_at(condition)
        log_time = model.log_scale(self.natural, x)[0] + z / model.shape_at(self.natural, x)[0]
        return np.exp(np.clip(log_time, -_MOST_LOG_TIME, _MOST_LOG_TIME))

    def extreme_conditions(self) -> tuple[Floats, Floats]:
        """Return the tested stresses at which the scale is least, and greatest."""
        scales = self.model.log_scale(self.natural, self.model.design[:-1])
        stresses = self.model.cells.settings[:-1]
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

    @cached_property
    def _sandwich(self) -> tuple[Floats, Floats]:
        return sandwich(self.likelihood, self.natural)
