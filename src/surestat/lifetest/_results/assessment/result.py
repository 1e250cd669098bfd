"""A percentile at use, with all that should be seen before it is signed.

That is the same answer by maximum likelihood, without a flagged cell and in each family, and the
tests of fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from surestat._core.errors import NoEstimateError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats
from surestat.lifetest._inference.settings import BoundSettings
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._results import questions, tests
from surestat.lifetest._results.assessment.findings import Alternative, Findings
from surestat.lifetest._results.assessment.summary import summarise
from surestat.lifetest._results.estimate import Estimate, Estimates
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._selection.analysis import AUTO_FAMILIES, Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")

# The cells that a terminal lists, and that a report does.
_CELLS_IN_TEXT, _CELLS_IN_REPORT = 20, 500


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Findings, Result):
    """The answer and its checks. `to_dict` also holds the keys of the fit."""

    _fit: Scenario
    _analysis: Analysis
    _condition: Floats
    _shares: Sequence[float]
    _missions: Sequence[float]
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
        return summarise(self, self._fit, self._analysis, self._at_use, _CELLS_IN_REPORT)

    def plot(self) -> "Figure":
        """Draw the probability plot, life against each stress, and reliability with its band."""
        from surestat.lifetest._results.assessment.plotting import plot_findings

        return plot_findings(self, self._analysis, self._condition, self._shares, self._missions)

    def __repr__(self) -> str:
        return summarise(self, self._fit, self._analysis, self._at_use, _CELLS_IN_TEXT).text()


def assess(
    fit: Scenario,
    analysis: Analysis,
    conditions: Sequence[Floats] | None,
    shares: Sequence[float],
    missions: Sequence[float],
    settings: BoundSettings,
) -> Assessment:
    """Compute an `Assessment`, by default at the mildest tested condition."""
    harshest, mildest = analysis.fitted.extreme_conditions()
    at_use = conditions is not None or not analysis.cells.stresses
    conditions = conditions or [mildest]
    at, p = conditions[0], shares[0]
    auto = analysis.specification.family == "auto"

    def alternative(other: Analysis) -> Alternative:
        life = questions.quantile(other, p, at, settings)
        return Alternative(other.fitted.gamma, other.fitted.params, life)

    def in_family(name: str) -> Alternative:
        other = analysis if name == analysis.specification.family else analysis.in_family(name)
        best = _if_possible(lambda: other.likelihood_fit)
        extra = other.reports_duds + (other.cells.lot is not None)
        aic = 2 * (len(best.working) + extra - best.loglik) if best else None
        return replace(alternative(other), aic=aic)

    def by_likelihood() -> Alternative:
        if not analysis.fitted.gamma:
            return families[analysis.best.name] or alternative(analysis)
        return alternative(plain(analysis, gamma=0.0))

    def plain(whole: Analysis, **options: Any) -> Analysis:
        """Return the reported family on its own, without an allowance for duds."""
        duds = whole.specification.duds
        none = duds == "auto" and not whole.reports_duds
        return whole.in_family(whole.best.name, duds=0.0 if none else duds, **options)

    families = {
        name: _if_possible(in_family, name) for name in (AUTO_FAMILIES if auto else FAMILIES)
    }
    lives = {name: other.life for name, other in families.items() if other}
    rows: list[Estimate] = []
    for condition in conditions:
        for share in shares:
            # The first life has just been bounded in each family.
            known = None if rows else questions.most_cautious(analysis, lives)
            rows.append(known or questions.quantile(analysis, share, condition, settings))
        rows += [questions.reliability(analysis, time, condition, settings) for time in missions]
    bad_cell = _if_possible(tests.bad_cell_test, analysis)
    flagged = bad_cell.flagged if bad_cell else None
    wald = BoundSettings(settings.confidence_level, "two-sided", "wald")
    reported = plain(analysis, gamma=analysis.fitted.gamma)
    return Assessment(
        life=rows[0],
        reliability=rows[len(shares)] if missions else None,
        mean=questions.mean(analysis, at, settings),
        acceleration_factor=questions.acceleration_factor(analysis, harshest, at, p, settings)
        if (harshest != at).any()
        else None,
        estimates=Estimates(rows),
        physical_parameters=Estimates(questions.physical_parameters(reported, at, wald)),
        maximum_likelihood=_if_possible(by_likelihood),
        bad_cell_test=bad_cell,
        without_flagged_cell=None
        if flagged is None
        else _if_possible(lambda: alternative(analysis.changed(analysis.cells.without(flagged)))),
        lack_of_fit=_if_possible(tests.lack_of_fit, analysis, None, settings.rng),
        constant_shape_test=_if_possible(tests.constant_shape_test, analysis),
        families=families,
        _fit=fit,
        _analysis=analysis,
        _condition=at,
        _shares=shares,
        _missions=missions,
        _at_use=at_use,
    )


def _if_possible(compute: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return compute(*arguments)
    except NoEstimateError:
        return None
