"""The public fit: from a table of devices to an object that answers questions about their life."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from surestat._core.checks import check_count, check_probability
from surestat._core.errors import InputError
from surestat._core.execution.threads import count_workers, serial_blas
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Summary, format_number
from surestat._core.types import Floats, Seed
from surestat.lifetest import _diagnostics, _hypotheses
from surestat.lifetest._assessment import Assessment, assess
from surestat.lifetest._bounds import BoundOptions, Request, limits, mean_limits
from surestat.lifetest._diagnostics import BadCellTest, LackOfFit
from surestat.lifetest._estimate import Estimate
from surestat.lifetest._gamma import Gamma, check_gamma, choose_and_fit
from surestat.lifetest._hypotheses import Hypothesis, HypothesisTest
from surestat.lifetest._model import Model, Shape, check_shape
from surestat.lifetest._objective import BLOCK
from surestat.lifetest._reading import read_cells
from surestat.lifetest._scenario import Scenario
from surestat.lifetest._stress import Condition, describe, read_condition, show_condition
from surestat.lifetest._targets import Acceleration, Mean, Percentile, Reliability, Target

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def fit(
    data: Any,
    *,
    time: Hashable = "time",
    failed: Hashable = "failed",
    tested: Hashable | None = "tested",
    stress: Mapping[Any, str] | None = None,
    family: str = "loglogistic",
    shape: Shape = "constant",
    gamma: Gamma = "auto",
    use: Condition | None = None,
    workers: int | None = None,
) -> "Fit":
    """Fit a life distribution to devices that were each inspected once.

    A device at stresses x has failed by time t with probability G(beta * log(t / alpha)), where
    log alpha = a'x and log beta = b'x. The estimate minimises the weighted density power
    divergence, which at gamma 0 is maximum likelihood.

    Parameters
    ----------
    data
        A frame, a dict of arrays or a Dask frame, with a row per group of devices or per device.
    time, failed, tested
        The columns of the inspection time, the number failed and the number tested. With
        ``tested=None`` a row is one device, and 1, true, yes and fail mean that it failed.
    stress
        The law of each stress column: ``"arrhenius-C"``, ``"arrhenius-K"``, ``"arrhenius-F"``,
        ``"reciprocal"``, ``"power"``, ``"linear"`` or ``"category"``.
    family
        ``"loglogistic"``, ``"weibull"``, ``"lognormal"`` or ``"exponential"``.
    shape
        ``"constant"``, ``"varying"`` with the stresses, or beta itself if it is known.
    gamma
        A number from 0, or ``"auto"`` (0.3 where that is safe, else 0), or ``"tuned"``.
    use
        The stresses in service: the default of every `at`, and what the summary reports on.
    workers
        Threads for tables of very many distinct rows. They never change the result.

    Raises
    ------
    NoEstimateError
        If no finite estimate exists. The message gives the cause and the remedy.
    """
    shape, gamma = check_shape(family, shape), check_gamma(gamma)
    threads = None if workers is None else count_workers(workers)
    model = Model(read_cells(data, time, failed, tested, stress), family, shape, threads)
    condition = None if use is None else read_condition(model.cells.stresses, use, "use")
    return _fit_model(model, gamma, condition)


def _fit_model(model: Model, gamma: Gamma, use: Floats | None) -> "Fit":
    with serial_blas(len(model.cells) > BLOCK):
        chosen, working, reason = choose_and_fit(model, gamma, use)
    params = model.by_name(model.to_reported(model.to_natural(working)))
    shown = None if use is None else show_condition(model.cells.stresses, use)
    return Fit(chosen, params, model, working, reason, shown, gamma)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Scenario):
    """A fitted life test. Bounds and diagnostics are computed when they are first asked for.

    The estimates share the options `confidence_level` (0.95), `side` (``"lower"``, ``"upper"`` or
    ``"two-sided"``) and `method` (``"rao"``, ``"profile"``, ``"wald"``, or ``"bootstrap"`` with
    `n_resamples` and `rng`). `at` gives a value for each stress, by default those of `use`.
    """

    gamma_reason: str
    use: dict[Any, Any] | None
    _rule: Gamma

    _derived = ("loglik", *Scenario._derived)

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood at `params`, without binomial coefficients."""
        with np.errstate(all="ignore"):
            return -float(self._model.objective(0.0).losses(self._working).sum())

    @cached_property
    def divergence(self) -> float:
        """The minimised divergence per device, which at gamma 0 is -loglik / devices."""
        with np.errstate(all="ignore"):
            return float(self._objective.losses(self._natural).sum()) / self.devices

    @property
    def guarantee(self) -> Guarantee:
        """What the standard errors, bounds and tests of this fit promise."""
        return self._promise("Standard errors, bounds and tests hold")

    def quantile(
        self, p: float, at: Condition | None = None, **options: Unpack[BoundOptions]
    ) -> Estimate:
        """Return the time by which a share `p` of the devices has failed: B10 life for 0.1."""
        z = self._model.family.quantile(check_probability("p", p))
        target = Percentile(self._model, self._covariates(at), z)
        return self._estimate(f"B{100 * p:g} life", at, target, Request(**options))

    def reliability(
        self, time: float, at: Condition | None = None, **options: Unpack[BoundOptions]
    ) -> Estimate:
        """Return the share of the devices that survive to `time`."""
        if not isinstance(time, Real) or not time >= 0:
            raise InputError(f"The time is {time!r}; give one number of at least 0.")
        target = Reliability(self._model, self._covariates(at), math.log(time) if time else -np.inf)
        name = f"reliability at time {format_number(time, 6)}"
        return self._estimate(name, at, target, Request(**options))

    def mean(self, at: Condition | None = None, **options: Unpack[BoundOptions]) -> Estimate:
        """Return the mean life. A log-logistic's is infinite when its shape is 1 or less."""
        target = Mean(self._model, self._covariates(at))
        return self._estimate("mean life", at, target, Request(**options))

    def acceleration_factor(
        self,
        stressed: Condition,
        at: Condition | None = None,
        *,
        p: float = 0.1,
        **options: Unpack[BoundOptions],
    ) -> Estimate:
        """Return how many times as long devices last `at` use as at the stresses `stressed`.

        It is the ratio of the `p` quantiles, and depends on `p` only if the shape varies.
        """
        stresses, z = (
            self._model.cells.stresses,
            self._model.family.quantile(check_probability("p", p)),
        )
        test = read_condition(stresses, stressed, "stressed")
        target = Acceleration(self._model, self._covariates(at), self._model.covariates_at(test), z)
        name = f"acceleration factor{describe(show_condition(stresses, test), ' against ')}"
        return self._estimate(name, at, target, Request(**options))

    def wald_test(self, hypothesis: Hypothesis) -> HypothesisTest:
        """Test values of parameters, or that a function of the dict of parameters is zero."""
        return _hypotheses.wald_test(self, hypothesis)

    def rao_test(self, hypothesis: Hypothesis) -> HypothesisTest:
        """Test the same hypotheses by the score at the restricted estimator, and return both."""
        return _hypotheses.rao_test(self, hypothesis)

    def constant_shape_test(self) -> HypothesisTest:
        """Return the Rao test that the shape is the same at all stresses."""
        return _diagnostics.constant_shape_test(self)

    def bad_cell_test(self) -> BadCellTest:
        """Test each cell against the maximum-likelihood fit of the others."""
        return _diagnostics.bad_cell_test(self.maximum_likelihood)

    def lack_of_fit(self, *, n_resamples: int | None = None, rng: Seed = None) -> LackOfFit:
        """Test the model against the cells, by the bootstrap if they are sparse or on request."""
        return _diagnostics.lack_of_fit(self.maximum_likelihood, n_resamples, rng)

    @cached_property
    def maximum_likelihood(self) -> "Fit":
        """The same model at gamma 0."""
        return self.refit(gamma=0.0) if self.gamma else self

    def refit(
        self,
        *,
        family: str | None = None,
        shape: Shape | None = None,
        gamma: Gamma | None = None,
        without: int | None = None,
    ) -> "Fit":
        """Fit again with other options, or `without` one position of `cells`."""
        cells, family = self._model.cells, family or self.family
        if without is not None:
            cells = cells.without(check_count("without", without, least=0, most=len(cells) - 1))
        if shape is None:
            shape = "constant" if self.family == "exponential" else self.shape
        model = Model(cells, family, check_shape(family, shape), self._model.workers)
        use = None if self.use is None else read_condition(cells.stresses, self.use, "use")
        return _fit_model(model, self._rule if gamma is None else check_gamma(gamma), use)

    def assess(
        self,
        at: Condition | None = None,
        *,
        p: float = 0.1,
        mission: float | None = None,
        **options: Unpack[BoundOptions],
    ) -> Assessment:
        """Return the `p` quantile with every check of it, and the reliability at a `mission` time.

        Without `at` or `use`, it reports on the mildest tested condition.
        """
        return assess(self, at, p, mission, options)

    def summary(self) -> Summary:
        """Return the assessment of B10 life."""
        return self._assessment.summary()

    def plot(self) -> "Figure":
        """Draw the probability plot, life against stress, and reliability with its band."""
        return self._assessment.plot()

    @cached_property
    def _assessment(self) -> Assessment:
        return self.assess(rng=0)

    def _condition(self, at: Condition | None) -> Floats:
        return read_condition(self._model.cells.stresses, self.use if at is None else at, "at")

    def _covariates(self, at: Condition | None) -> Floats:
        return self._model.covariates_at(self._condition(at))

    def _estimate(
        self, quantity: str, at: Condition | None, target: Target, request: Request
    ) -> Estimate:
        *psis, remark = (mean_limits if isinstance(target, Mean) else limits)(self, target, request)
        with np.errstate(all="ignore"):
            value, low, high = map(target.answer, psis)
        claim = f"The {100 * request.confidence_level:g}% confidence holds"
        return Estimate(
            quantity,
            show_condition(self._model.cells.stresses, self._condition(at)),
            value,
            low,
            high,
            request.confidence_level,
            request.side,
            request.method,
            remark,
            self._promise(claim, extrapolates=True),
        )

    def _promise(self, claim: str, *, extrapolates: bool = False) -> Guarantee:
        model = f"the {self._model.family.title} model with a {self.shape} shape"
        if self._model.fixed_shape:
            model = f"the {self._model.family.title} model with the shape {self.shape:g}"
        reach = " and out to the time and stress asked about" if extrapolates else ""
        statement = (
            f"{claim} in the limit of many devices, if they are independent and {model} is right "
            f"in every cell{reach}."
        )
        if self._rule != "tuned":
            return Guarantee("asymptotic", statement)
        caveat = "Gamma was tuned on these data, which no theorem covers. For a fixed gamma:"
        return Guarantee("none", f"{caveat} {statement}")
