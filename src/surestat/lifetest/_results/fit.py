"""A fitted life test, which answers questions about the life of the devices."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from surestat._core.checks import check_count
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats, Seed
from surestat.lifetest._inference.analysis import Analysis
from surestat.lifetest._inference.bounds import BoundOptions, BoundSettings
from surestat.lifetest._inference.gamma import Gamma, check_gamma
from surestat.lifetest._inference.hypotheses import Hypothesis
from surestat.lifetest._input.stress import Condition, read_condition, show_condition
from surestat.lifetest._model.model import Shape, check_shape
from surestat.lifetest._results import questions, tests
from surestat.lifetest._results.assessment import Assessment, assess
from surestat.lifetest._results.estimate import Estimate
from surestat.lifetest._results.guarantees import promise
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._results.tests import BadCellTest, HypothesisTest, LackOfFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Scenario):
    """A fitted life test. Bounds and diagnostics are computed when they are first asked for.

    The estimates share the options `confidence_level` (0.95), `side` (``"lower"``, ``"upper"`` or
    ``"two-sided"``) and `method` (``"rao"``, ``"profile"``, ``"wald"``, or ``"bootstrap"`` with
    `n_resamples` and `rng`). `at` gives a value for each stress, by default those of `use`.
    """

    gamma_reason: str
    use: dict[Any, Any] | None
    _analysis: Analysis

    _derived = ("loglik", *Scenario._derived)

    @classmethod
    def of(cls, analysis: Analysis) -> "Fit":
        """Wrap an analysis."""
        fitted, use = analysis.fitted, analysis.specification.use
        shown = None if use is None else show_condition(analysis.cells.stresses, use)
        return cls(fitted.gamma, fitted.params, fitted, analysis.gamma_reason, shown, analysis)

    @property
    def loglik(self) -> float:
        """The log-likelihood at `params`, without binomial coefficients."""
        return self._fitted.loglik

    @property
    def divergence(self) -> float:
        """The minimised divergence per device, which at gamma 0 is -loglik / devices."""
        return self._fitted.loss / self.devices

    @property
    def guarantee(self) -> Guarantee:
        """What the standard errors, bounds and tests of this fit promise."""
        return promise(self._analysis, "Standard errors, bounds and tests hold")

    def quantile(
        self, p: float, at: Condition | None = None, **options: Unpack[BoundOptions]
    ) -> Estimate:
        """Return the time by which a share `p` of the devices has failed: B10 life for 0.1."""
        return questions.quantile(self._analysis, p, self._condition(at), BoundSettings(**options))

    def reliability(
        self, time: float, at: Condition | None = None, **options: Unpack[BoundOptions]
    ) -> Estimate:
        """Return the share of the devices that survive to `time`."""
        settings = BoundSettings(**options)
        return questions.reliability(self._analysis, time, self._condition(at), settings)

    def mean(self, at: Condition | None = None, **options: Unpack[BoundOptions]) -> Estimate:
        """Return the mean life. A log-logistic's is infinite when its shape is 1 or less."""
        return questions.mean(self._analysis, self._condition(at), BoundSettings(**options))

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
        test = read_condition(self._analysis.cells.stresses, stressed, "stressed")
        return questions.acceleration_factor(
            self._analysis, test, self._condition(at), p, BoundSettings(**options)
        )

    def wald_test(self, hypothesis: Hypothesis) -> HypothesisTest:
        """Test values of parameters, or that a function of the dict of parameters is zero."""
        return tests.hypothesis_test(self._analysis, "Wald", hypothesis)

    def rao_test(self, hypothesis: Hypothesis) -> HypothesisTest:
        """Test the same hypotheses by the score at the restricted estimator, and return both."""
        return tests.hypothesis_test(self._analysis, "Rao", hypothesis)

    def constant_shape_test(self) -> HypothesisTest:
        """Return the Rao test that the shape is the same at all stresses."""
        return tests.constant_shape_test(self._analysis)

    def bad_cell_test(self) -> BadCellTest:
        """Test each cell against the maximum-likelihood fit of the others."""
        return tests.bad_cell_test(self._analysis)

    def lack_of_fit(self, *, n_resamples: int | None = None, rng: Seed = None) -> LackOfFit:
        """Test the model against the cells, by the bootstrap if they are sparse or on request."""
        return tests.lack_of_fit(self._analysis, n_resamples, rng)

    @cached_property
    def maximum_likelihood(self) -> "Fit":
        """The same model at gamma 0."""
        return Fit.of(self._analysis.maximum_likelihood) if self.gamma else self

    def refit(
        self,
        *,
        family: str | None = None,
        shape: Shape | None = None,
        gamma: Gamma | None = None,
        without: int | None = None,
    ) -> "Fit":
        """Fit again with other options, or `without` one position of `cells`."""
        cells, family = self._analysis.cells, family or self.family
        if without is not None:
            cells = cells.without(check_count("without", without, least=0, most=len(cells) - 1))
        if shape is None:
            shape = "constant" if self.family == "exponential" else self.shape
        rule = self._analysis.specification.gamma if gamma is None else check_gamma(gamma)
        shape = check_shape(family, shape)
        return Fit.of(self._analysis.changed(cells, family=family, shape=shape, gamma=rule))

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
        condition = self._analysis.specification.use if at is None else self._condition(at)
        return assess(self, self._analysis, condition, p, mission, BoundSettings(**options))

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
        return read_condition(self._analysis.cells.stresses, self.use if at is None else at, "at")
