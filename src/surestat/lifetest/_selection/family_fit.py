"""All the fits of one family to the cells. Each is made when it is first needed."""

import math
from functools import cached_property

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats
from surestat.lifetest._inference.nuisance import (
    MOST_LOT_SD,
    Profile,
    deviance,
    deviance_after_zero,
)
from surestat.lifetest._model.fitted import FitAtInfinity, FittedModel
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.existence import why_no_regression
from surestat.lifetest._optimize.newton import Minimum, minimise
from surestat.lifetest._optimize.search import regression
from surestat.lifetest._selection.gamma import Choice, Gamma, choose_and_fit

# Added to two standard deviations of a count of duds, for counts so small that they are skewed.
_POISSON_MARGIN = 5


class FamilyFit:
    """A family on the cells, with a `known_duds` share. Raises if it has no finite estimate."""

    def __init__(self, model: Model, known_duds: float, use: Floats | None) -> None:
        self.model, self.name, self._use = model, model.family_name, use
        self._choices: dict[Gamma, Choice] = {}
        cells = model.cells
        if len(model.names) == 1 and cells.lot is None and not cells.failures:
            self.model = model.varied(duds=known_duds)
            self.pooled = FitAtInfinity(self.model, 0.0, np.full((1, 1), -np.inf))
            return
        self._first = regression(model)
        if not (self._first.found[0] and model.rises(self._first.theta)[0]):
            raise why_no_regression(model, self._first)
        if known_duds:
            self.model = model.varied(duds=known_duds)
            self._first = regression(self.model, start=self._first.theta)
            if not (self._first.found[0] and model.rises(self._first.theta)[0]):
                raise NoEstimateError(
                    f"With a share of {known_duds:g} duds, too few failures are left to estimate "
                    "wear-out from. Check that share, or test for longer."
                )

    def at_gamma(self, gamma: Gamma) -> Choice:
        """Return the fit without lots or estimated duds, at a gamma or by a rule."""
        if gamma not in self._choices:
            self._choices[gamma] = choose_and_fit(self.model, gamma, self._use, self._first)
        return self._choices[gamma]

    @cached_property
    def pooled(self) -> FittedModel:
        """Maximum likelihood, as if there were no lots."""
        return self.at_gamma(0.0).fitted

    @cached_property
    def lot_profile(self) -> Profile | None:
        """The profile over the spread of the lots, if there are lots."""
        if self.model.cells.lot is None:
            return None
        return Profile(self.pooled, "lot_sd", MOST_LOT_SD, deviance_after_zero)

    @cached_property
    def plain(self) -> FittedModel:
        """The best fit that estimates no duds."""
        return self.lot_profile.optimum if self.lot_profile else self.pooled

    @cached_property
    def dud_profile(self) -> Profile:
        """The profile over any share of duds that the failures could hold."""
        return Profile(self.plain, "duds", self.most_duds, deviance)

    @cached_property
    def most_duds(self) -> float:
        """A share of duds that is implausible even if every failure that could be one is."""
        possible = self.model.cells.possible_duds
        return min(
            (possible + 2 * math.sqrt(possible) + _POISSON_MARGIN) / self.model.cells.devices, 1.0
        )

    @cached_property
    def lot_profile_with_duds(self) -> Profile | None:
        """The profile over the spread of the lots, at the estimated share of duds."""
        if self.model.cells.lot is None:
            return None
        best = self.dud_profile.optimum
        pooled = best.model.varied(lot_sd=0.0)
        end = minimise(pooled.likelihood(0.0), best.working)
        if not end.found[0]:
            return None
        return Profile(FittedModel(pooled, 0.0, end.theta), "lot_sd", MOST_LOT_SD, deviance)

    @cached_property
    def with_duds(self) -> FittedModel:
        """The best fit that estimates the duds."""
        return (self.lot_profile_with_duds or self.dud_profile).optimum

    def robust_with_duds(self, gamma: float) -> FittedModel:
        """Return the fit at `gamma`, with the duds at their maximum-likelihood share."""
        best = self.with_duds
        first = Minimum(best.working, np.array([best.loss]), np.array([True]))
        return choose_and_fit(best.model, gamma, self._use, first).fitted
