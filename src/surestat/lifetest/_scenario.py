"""A model at given parameters on a given design: all that is known before any outcome is seen."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from surestat._core.checks import check_count, check_positive, check_probability, listing
from surestat._core.errors import InputError, NoEstimateError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat._core.types import Floats, Integers, Seed
from surestat.lifetest._bounds import MAX_RESAMPLES
from surestat.lifetest._gamma import cell_weights
from surestat.lifetest._hypotheses import Hypothesis, to_constraint, wald_statistic
from surestat.lifetest._model import Model, Shape, check_shape
from surestat.lifetest._newton import FLAT, solve
from surestat.lifetest._objective import Objective, sandwich
from surestat.lifetest._reading import read_cells
from surestat.lifetest._search import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class CellTable:
    """One entry per cell, sorted by stress and then time.

    `probability` is the model's chance of failure. `weight` multiplies the cell's likelihood
    score: 1 at a probability of one half or at gamma 0, and less towards 0 and 1.
    """

    stress: dict[Any, list[Any]]
    time: Floats
    tested: Integers
    failed: Integers
    probability: Floats
    weight: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(Result):
    """Parameters and a design. Get one from `assume`; every `Fit` is one too.

    Attributes
    ----------
    params, stderr
        The coefficients of log scale and log shape, and their standard errors from the sandwich
        J^-1 C J^-1 at this gamma.
    """

    gamma: float
    params: dict[str, float]
    _model: Model
    _working: Floats

    _derived: ClassVar[tuple[str, ...]] = ("stderr", "family", "shape", "cells", "guarantee")

    @property
    def family(self) -> str:
        """The name of the lifetime family."""
        return self._model.family_name

    @property
    def shape(self) -> Shape:
        """``"constant"``, ``"varying"``, or the value at which the shape is fixed."""
        return self._model.shape

    @property
    def devices(self) -> int:
        """The number of devices in all cells."""
        return int(self._model.cells.counts.sum())

    @property
    def guarantee(self) -> Guarantee:
        """What the standard errors and the power rest on."""
        return Guarantee(
            "asymptotic",
            "Standard errors and power are right in the limit of many devices a cell, if the "
            "devices are independent and the assumed model and parameters are true.",
        )

    @cached_property
    def covariance(self) -> Floats:
        """The covariance matrix of the estimator, in the order of `params`."""
        return self._model.reporting @ self._covariance @ self._model.reporting.T

    @cached_property
    def stderr(self) -> dict[str, float]:
        """The standard errors, keyed like `params`."""
        return self._model.by_name(np.sqrt(np.diag(self.covariance)))

    @cached_property
    def cells(self) -> CellTable:
        """The merged cells, with the model's probability and the weight of each."""
        cells = self._model.cells
        probability = self._objective.outcomes(self._natural).probability
        columns = zip(cells.stresses, cells.settings, strict=False)
        return CellTable(
            {stress.name: list(map(stress.shown, values.tolist())) for stress, values in columns},
            cells.time.copy(),
            cells.tested.astype(np.int64),
            cells.counts[0].astype(np.int64),
            probability[0, :, 0],
            cell_weights(probability, self.gamma)[:, 0],
        )

    def influence(self, *, failed: bool = True) -> dict[str, Floats]:
        """Return the influence function of each parameter, with one value per cell.

        If a share eps of a cell's outcomes is replaced by failures (or survivors), the estimate
        moves by eps times this. For one device, eps is one over the cell's number.
        """
        outcomes = self._objective.outcomes(self._natural)
        surprise = outcomes.probability[1] if failed else -outcomes.probability[0]
        pull = self._model.cells.tested * (self._objective.response(outcomes) * surprise)[:, 0]
        moves = self._inverse_information @ (self._model.natural.directions(self._natural) * pull)
        return dict(zip(self.params, self._model.reporting @ moves, strict=True))

    def power(
        self,
        hypothesis: Hypothesis,
        *,
        devices: int | None = None,
        significance: float = 0.05,
        n_resamples: int | None = None,
        rng: Seed = None,
    ) -> float:
        """Return the chance that the Wald test rejects `hypothesis` if these parameters are true.

        `devices` rescales the design. The power is that of a noncentral chi-square, or with
        `n_resamples` a simulated share, in which a test without an estimate does not reject.
        """
        from scipy.special import chndtr

        size = 1.0 if devices is None else check_count("devices", devices) / self.devices
        noncentrality, df, critical = self._alternative(hypothesis, significance)
        if n_resamples is None:
            return float(1 - chndtr(critical, df, size * noncentrality))
        runs = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
        tested = np.maximum(np.rint(size * self._model.cells.tested), 1)
        model = self._model.expecting(tested, self._working)
        objective = model.objective(self.gamma).using(model.natural)
        constraint, rejected = to_constraint(model, hypothesis, self._natural), 0
        for _, end in simulate(model, self._working, self.gamma, runs, np.random.default_rng(rng)):
            natural = model.to_natural(end.theta[:, end.found])
            for theta, covariance in zip(natural.T, sandwich(objective, natural)[1], strict=True):
                rejected += wald_statistic(constraint, theta[:, None], covariance)[0] > critical
        return rejected / runs

    def sample_size(
        self, hypothesis: Hypothesis, *, power: float = 0.8, significance: float = 0.05
    ) -> int:
        """Return the number of devices, in this design's proportions, that gives this `power`."""
        from scipy.special import chndtrinc

        noncentrality, df, critical = self._alternative(hypothesis, significance)
        if check_probability("power", power) <= significance:
            raise InputError(f"power is {power}; give more than the significance, {significance}.")
        if noncentrality < 1e-15 * self.devices:
            raise NoEstimateError(
                "The hypothesis holds at these parameters, so no number of devices gives that "
                "power. Assume parameters at which it is false."
            )
        return math.ceil(self.devices * chndtrinc(critical, df, 1 - power) / noncentrality)

    def summary(self) -> Summary:
        """Return the failures to expect, and the standard errors."""
        answer = (
            f"Under the assumed {self._model.family.title} model, "
            f"{self.cells.tested @ self.cells.probability:,.1f} of the {self.devices:,} devices "
            "are expected to fail."
        )
        rows = [(name, value, self.stderr[name]) for name, value in self.params.items()]
        table = Table(f"At gamma {self.gamma:g}", ("parameter", "assumed", "std. error"), rows)
        return Summary("Assumed life test", answer, self.guarantee, [table])

    def plot(self) -> "Figure":
        """Draw the influence of one stray failure in each cell."""
        from surestat.lifetest._plot import plot_influence

        return plot_influence(self)

    @cached_property
    def _natural(self) -> Floats:
        return self._model.to_natural(self._working)

    @cached_property
    def _objective(self) -> Objective:
        return self._model.objective(self.gamma).using(self._model.natural)

    @cached_property
    def _sandwich(self) -> tuple[Floats, Floats]:
        return sandwich(self._objective, self._natural)

    @property
    def _inverse_information(self) -> Floats:
        return self._sandwich[0][0]

    @property
    def _covariance(self) -> Floats:
        return self._sandwich[1][0]

    def _alternative(self, hypothesis: Hypothesis, significance: float) -> tuple[float, int, float]:
        from scipy.special import chdtri

        constraint = to_constraint(self._model, hypothesis, self._natural)
        noncentrality, df = wald_statistic(constraint, self._natural, self._covariance)
        return noncentrality, df, float(chdtri(df, check_probability("significance", significance)))


def assume(
    design: Any,
    params: Mapping[str, float],
    *,
    time: Hashable = "time",
    tested: Hashable | None = "tested",
    stress: Mapping[Any, str] | None = None,
    family: str = "loglogistic",
    shape: Shape = "constant",
    gamma: float = 0.0,
) -> Scenario:
    """Take `params` as true on a `design`, for standard errors, influence, power and sample size.

    The arguments are those of `fit`, but the design needs no column of failures.
    """
    model = Model(
        read_cells(design, time, None, tested, stress), family, check_shape(family, shape)
    )
    if not isinstance(params, Mapping) or set(params) != set(model.names):
        raise InputError(f"params is {params!r}; give values for {listing(model.names, 12)}.")
    reported = np.array([[params[name]] for name in model.names], dtype=float)
    gamma = check_positive("gamma", gamma, allow_zero=True)
    working = model.to_working(model.from_reported(reported))
    require_information(model, gamma, working)
    return Scenario(gamma, model.by_name(reported), model, working)


@np.errstate(all="ignore")
def require_information(model: Model, gamma: float, working: Floats) -> None:
    """Refuse a design whose cells could not identify the parameters."""
    gradient, expected, _ = model.objective(gamma).information(working)
    if not solve(expected, gradient, FLAT * model.cells.counts.sum())[1][0]:
        raise NoEstimateError(
            "At these parameters the design does not identify the model. It needs two levels of "
            "each stress, two times unless the shape is known, and cells in which some devices "
            "fail and some survive."
        )
