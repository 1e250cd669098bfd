"""A percentile at use, with all that should be seen before it is signed.

That is the same answer by maximum likelihood, without a flagged cell and in the other families,
and the tests of fit. A check that the data cannot support is None.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from surestat._core.errors import NoEstimateError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats
from surestat.lifetest._inference.analysis import Analysis
from surestat.lifetest._inference.bounds import BoundSettings
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._model.model import check_shape
from surestat.lifetest._results import questions, tests
from surestat.lifetest._results.findings import Alternative, Findings
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._results.summary import summarise

# Above this many cells, a band of inverted tests would take minutes to draw.
_MOST_CELLS_TO_INVERT = 5_000

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Findings, Result):
    """The answer and its checks. `to_dict` also holds the keys of the fit."""

    _fit: Scenario
    _analysis: Analysis
    _condition: Floats
    _at_use: bool

    @property
    def guarantee(self) -> Guarantee:
        """What the bounds promise."""
        return self.life.guarantee

    def to_dict(self) -> dict[str, Any]:
        """Return the fit and its assessment as strict JSON data."""
        guarantee = {"guarantee": self.life.to_dict()["guarantee"]}
        return self._fit.to_dict() | super().to_dict() | guarantee

    def summary(self) -> Summary:
        """Return the answer, how it moves under other choices, and the fit behind it."""
        return summarise(self, self._fit, self._analysis, at_use=self._at_use)

    def plot(self) -> "Figure":
        """Draw the probability plot, life against stress, and reliability with its band."""
        from surestat.lifetest._report.fit_plot import plot_fit

        life, analysis = self.life, self._analysis
        inverts = life.method in ("rao", "profile") and len(analysis.cells) <= _MOST_CELLS_TO_INVERT
        settings = BoundSettings(
            life.confidence_level, "two-sided", life.method if inverts else "wald"
        )

        def band(time: float) -> tuple[float, float, float]:
            estimate = questions.reliability(analysis, time, self._condition, settings)
            return estimate.low, estimate.value, estimate.high

        name = f"{100 * life.confidence_level:g}% two-sided, {settings.method.capitalize()}"
        return plot_fit(analysis.fitted, self._condition, life.value, band, name)


def assess(
    fit: Scenario,
    analysis: Analysis,
    at: Floats | None,
    p: float,
    mission: float | None,
    settings: BoundSettings,
) -> Assessment:
    """Compute an `Assessment`, by default at the mildest tested condition."""
    fitted = analysis.fitted
    harshest, mildest = fitted.extreme_conditions()
    at_use = at is not None or not analysis.cells.stresses
    condition = mildest if at is None else at
    life = questions.quantile(analysis, p, condition, settings)

    def alternative(other: Analysis, aic: float | None = None) -> Alternative:
        answer = life if other is analysis else questions.quantile(other, p, condition, settings)
        return Alternative(other.fitted.gamma, other.fitted.params, answer, aic)

    def in_family(family: str) -> Alternative:
        # A known shape belongs to its own family; the others estimate theirs.
        varies = fitted.model.shape == "varying" and family != "exponential"
        other = analysis
        if family != fitted.model.family_name:
            shape = check_shape(family, "varying" if varies else "constant")
            other = analysis.changed(family=family, shape=shape)
        best = _if_possible(lambda: other.maximum_likelihood.fitted)
        return alternative(other, 2 * (len(best.working) - best.loglik) if best else None)

    def without(cell: int) -> Alternative:
        return alternative(analysis.changed(analysis.cells.without(cell)))

    bad_cell = _if_possible(tests.bad_cell_test, analysis)
    flagged = bad_cell.flagged if bad_cell else None
    return Assessment(
        life,
        None if mission is None else questions.reliability(analysis, mission, condition, settings),
        questions.mean(analysis, condition, settings),
        questions.acceleration_factor(analysis, harshest, condition, p, settings)
        if (harshest != condition).any()
        else None,
        _if_possible(lambda: alternative(analysis.maximum_likelihood)),
        bad_cell,
        None if flagged is None else _if_possible(without, flagged),
        _if_possible(tests.lack_of_fit, analysis, None, settings.rng),
        _if_possible(tests.constant_shape_test, analysis),
        {family: _if_possible(in_family, family) for family in FAMILIES},
        fit,
        analysis,
        condition,
        at_use,
    )


def _if_possible(compute: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return compute(*arguments)
    except NoEstimateError:
        return None
