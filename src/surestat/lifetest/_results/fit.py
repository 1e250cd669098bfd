"""A fitted life test, which answers questions about the life of the devices."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Unpack

from surestat._core.checks import check_count
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats, Seed
from surestat.lifetest._inference.hypotheses import Hypothesis
from surestat.lifetest._inference.settings import BoundOptions, BoundSettings
from surestat.lifetest._input.durations import read_time
from surestat.lifetest._input.stress import Condition, read_condition, show_condition
from surestat.lifetest._model.model import Shape
from surestat.lifetest._results import questions, tests
from surestat.lifetest._results.assessment.result import Assessment, assess
from surestat.lifetest._results.estimate import Estimate, Estimates
from surestat.lifetest._results.guarantees import promise
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._results.tests import BadCellTest, HypothesisTest, LackOfFit
from surestat.lifetest._selection.analysis import Analysis, check_duds, check_model
from surestat.lifetest._selection.gamma import Gamma, check_gamma

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# One condition, a list of them, or a dict in which some stresses have lists.
Conditions = Condition | Iterable[Condition] | None


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Scenario):
    """A fitted life test. Bounds and diagnostics are computed when they are first asked for.

    Every estimate takes `at`, a value for each stress (by default those of `use`), and the options
    below. A list of percentiles, times or conditions gives a table of `Estimates`.

    - `confidence_level`: 0.95.
    - `side`: ``"lower"``, ``"upper"`` or ``"two-sided"``.
    - `method`: ``"auto"``, ``"rao"``, ``"profile"``, ``"adjusted-profile"``, ``"wald"``, or
      ``"bootstrap"`` with `n_resamples` and `rng`.

    Attributes
    ----------
    family, params, stderr, covariance, loglik
        Those of the family that fits best. Only the bounds draw on the others.
    gamma, gamma_reason
        The gamma of that fit, and why.
    observed, unit
        How the table was read, and the unit of its times if they were durations.
    duds, lot_sd
        The share of duds in that fit, and the standard deviation of log life between lots.
    """

    gamma_reason: str
    use: dict[Any, Any] | None
    _analysis: Analysis

    _derived = ("loglik", "observed", "unit", "duds", "lot_sd", *Scenario._derived)

    @classmethod
    def of(cls, analysis: Analysis) -> "Fit":
        """Wrap an analysis."""
        (fitted, reason), use = analysis.choice, analysis.specification.use
        shown = None if use is None else show_condition(analysis.cells.stresses, use)
        return cls(fitted.gamma, fitted.params, fitted, reason, shown, analysis)

    @property
    def observed(self) -> str:
        """The kind of observation that the table was read as."""
        return self._analysis.cells.observed

    @property
    def unit(self) -> str | None:
        """The unit of time in `params` and `cells`, if the table held durations."""
        return self._analysis.cells.unit

    @property
    def duds(self) -> float:
        """The share of devices that are dead from the start, in the reported model."""
        return self._fitted.model.duds

    @property
    def lot_sd(self) -> float | None:
        """The standard deviation of log life between lots, if there are lots."""
        return None if self._analysis.cells.lot is None else self._fitted.lot_sd

    @property
    def loglik(self) -> float:
        """The log-likelihood at `params`, without binomial coefficients."""
        return self._fitted.loglik

    @property
    def divergence(self) -> float:
        """The minimised loss per device: for one-shot data at gamma 0, -loglik / devices."""
        return self._fitted.loss / self.devices

    @property
    def guarantee(self) -> Guarantee:
        """What the bounds of this fit promise. Tests and standard errors trust `family` alone."""
        if len(self._analysis.families) == 1 and not self._analysis.no_failures:
            return promise(self._analysis, "Standard errors, bounds and tests hold", share=True)
        return promise(self._analysis, "The bounds hold", bound=True, share=True)

    def quantile(self, p: Any, at: Conditions = None, **options: Unpack[BoundOptions]) -> Any:
        """Return the time by which a share `p` of the devices has failed: B10 life for 0.1.

        Parameters
        ----------
        p
            A share between 0 and 1, or a list of them.
        at
            The stresses, such as ``{"celsius": 25}``, or a list of such conditions.
        **options
            `confidence_level`, `side` and `method`, as the class describes them.

        Returns
        -------
        Estimate or Estimates
        """
        return self._answer(questions.quantile, p, at, options)

    def reliability(self, time: Any, at: Conditions = None, **options: Unpack[BoundOptions]) -> Any:
        """Return the share of the devices that survive to `time`.

        Parameters
        ----------
        time
            An age in the table's unit, or a duration if the table holds those; or a list.
        at, **options
            As in `quantile`.

        Returns
        -------
        Estimate or Estimates
        """

        def question(analysis: Analysis, time: Any, *rest: Any) -> Estimate:
            return questions.reliability(analysis, read_time(time, self.unit), *rest)

        return self._answer(question, time, at, options)

    def mean(self, at: Conditions = None, **options: Unpack[BoundOptions]) -> Any:
        """Return the mean life. A log-logistic's is infinite when its shape is 1 or less."""
        return self._answer(lambda fit, _, *rest: questions.mean(fit, *rest), None, at, options)

    def acceleration_factor(
        self,
        stressed: Condition,
        at: Conditions = None,
        *,
        p: float = 0.1,
        **options: Unpack[BoundOptions],
    ) -> Any:
        """Return how many times as long devices last `at` use as at the stresses `stressed`.

        It is the ratio of the `p` quantiles, and depends on `p` only if the shape varies.
        """
        test = read_condition(self._analysis.cells.stresses, stressed, "stressed")

        def question(
            analysis: Analysis, p: float, use: Floats, settings: BoundSettings
        ) -> Estimate:
            return questions.acceleration_factor(analysis, test, use, p, settings)

        return self._answer(question, p, at, options)

    def physical_parameters(
        self, at: Condition | None = None, **options: Unpack[BoundOptions]
    ) -> Estimates:
        """Return each activation energy (eV) or exponent, the shape beta and the scale eta.

        The intervals are two-sided by default. Beta and eta are those of `family`, at the
        condition `at`, or else at `use` or the mildest condition tested.
        """
        condition = (
            self._conditions(at) if at or self.use else [self._fitted.extreme_conditions()[1]]
        )[0]
        settings = BoundSettings(**({"side": "two-sided"} | options))  # type: ignore[arg-type]
        return Estimates(questions.physical_parameters(self._analysis, condition, settings))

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
        """Test the model against the cells, or against a more flexible one if there are none.

        Binomial cells are resampled if they are sparse, or if `n_resamples` is given.
        """
        return tests.lack_of_fit(self._analysis, n_resamples, rng)

    @cached_property
    def maximum_likelihood(self) -> "Fit":
        """The same analysis at gamma 0."""
        return Fit.of(self._analysis.changed(gamma=0.0)) if self.gamma else self

    def refit(
        self,
        *,
        family: str | None = None,
        shape: Shape | None = None,
        gamma: Gamma | None = None,
        duds: str | float | None = None,
        without: int | None = None,
    ) -> "Fit":
        """Fit again with other options of `fit`, or `without` one position of `cells`."""
        cells, old = self._analysis.cells, self._analysis.specification
        if without is not None:
            cells = cells.without(check_count("without", without, least=0, most=len(cells) - 1))
        if shape is None:
            shape = "constant" if self.family == "exponential" else self.shape
        # A known shape is one of the family at hand.
        family = family or (old.family if isinstance(shape, str) else self.family)
        family, shape = check_model(family, shape)
        gamma = old.gamma if gamma is None else check_gamma(gamma)
        duds = old.duds if duds is None else check_duds(duds)
        return Fit.of(
            self._analysis.changed(cells, family=family, shape=shape, gamma=gamma, duds=duds)
        )

    def assess(
        self,
        at: Conditions = None,
        *,
        p: Any = 0.1,
        mission: Any = None,
        **options: Unpack[BoundOptions],
    ) -> Assessment:
        """Return the `p` quantile with every check of it, and the reliability at a `mission` time.

        Each of `at`, `p` and `mission` may be a list; the first entries lead the summary. Without
        `at` or `use`, it reports on the mildest tested condition.
        """
        given = at is not None or self.use is not None
        missions = [] if mission is None else [read_time(t, self.unit) for t in _listed(mission)]
        conditions = self._conditions(at) if given else None
        return assess(
            self, self._analysis, conditions, _listed(p), missions, BoundSettings(**options)
        )

    def summary(self) -> Summary:
        """Return the assessment of B10 life."""
        return self._assessment.summary()

    def plot(self) -> "Figure":
        """Draw the probability plot, life against each stress, and reliability with its band."""
        return self._assessment.plot()

    def __repr__(self) -> str:
        return repr(self._assessment)

    @cached_property
    def _assessment(self) -> Assessment:
        return self.assess(rng=0)

    def _conditions(self, at: Conditions) -> list[Floats]:
        stresses = self._analysis.cells.stresses
        at = self.use if at is None else at
        if isinstance(at, Mapping):
            each = [
                dict(zip(at, values, strict=True)) for values in product(*map(_listed, at.values()))
            ]
        else:
            each = _listed(at)
        return [read_condition(stresses, condition, "at") for condition in each]

    def _answer(
        self,
        question: Callable[..., Estimate],
        argument: Any,
        at: Conditions,
        options: BoundOptions,
    ) -> Estimate | Estimates:
        """Ask a question for each argument at each condition. Any list among them gives a table."""
        settings, arguments = BoundSettings(**options), _listed(argument)
        rows = [
            question(self._analysis, one, condition, settings)
            for condition in self._conditions(at)
            for one in arguments
        ]
        parts = [argument, *(at.values() if isinstance(at, Mapping) else [at])]
        return Estimates(rows) if any(map(_is_list, parts)) else rows[0]


def _is_list(value: Any) -> bool:
    scalar = isinstance(value, str | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not scalar


def _listed(value: Any) -> list[Any]:
    if not _is_list(value):
        return [value]
    if not (values := list(value)):
        raise InputError("A list of percentiles, times or conditions is empty; give at least one.")
    return values
