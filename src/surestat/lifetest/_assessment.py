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
from surestat.lifetest._bounds import BoundOptions
from surestat.lifetest._diagnostics import BadCellTest, LackOfFit
from surestat.lifetest._estimate import Estimate
from surestat.lifetest._families import FAMILIES
from surestat.lifetest._hypotheses import HypothesisTest
from surestat.lifetest._stress import Condition, show_condition
from surestat.lifetest._summary import summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from surestat.lifetest._fit import Fit

T = TypeVar("T")


@dataclass(frozen=True)
class Alternative:
    """The answer of another fit. `aic` is that model's at gamma 0, and lower is better."""

    gamma: float
    params: dict[str, float]
    life: Estimate
    aic: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """The answer and its checks. `to_dict` also holds the keys of the fit."""

    _fit: "Fit"
    life: Estimate
    reliability: Estimate | None
    mean: Estimate
    acceleration_factor: Estimate | None
    maximum_likelihood: Alternative | None
    bad_cell_test: BadCellTest | None
    without_flagged_cell: Alternative | None
    lack_of_fit: LackOfFit | None
    constant_shape_test: HypothesisTest | None
    families: dict[str, Alternative | None]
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
        return summarise(self)

    def plot(self) -> "Figure":
        """Draw the probability plot, life against stress, and reliability with its band."""
        from surestat.lifetest._plot_fit import plot_fit

        return plot_fit(self._fit, self.life)


def assess(
    fit: "Fit", at: Condition | None, p: float, mission: float | None, options: BoundOptions
) -> Assessment:
    """Compute an `Assessment`."""
    model = fit._model
    at_use = at is not None or fit.use is not None or not model.cells.stresses
    if not at_use:
        at = show_condition(model.cells.stresses, model.mildest(fit._working))
    life = fit.quantile(p, at, **options)

    def alternative(other: "Fit", aic: float | None = None) -> Alternative:
        answer = life if other is fit else other.quantile(p, at, **options)
        return Alternative(other.gamma, other.params, answer, aic)

    def in_family(family: str) -> Alternative:
        # A known shape belongs to its own family; the others estimate theirs.
        shape: Any = "varying" if fit.shape == "varying" and family != "exponential" else "constant"
        other = fit if family == fit.family else fit.refit(family=family, shape=shape)
        likelihood = _if_possible(lambda: other.maximum_likelihood)
        return alternative(
            other, 2 * (len(other.params) - likelihood.loglik) if likelihood else None
        )

    harshest = model.cells.condition(int(model.log_scale(fit._natural, model.design[:-1]).argmin()))
    bad_cell = _if_possible(fit.bad_cell_test)
    flagged = bad_cell.flagged if bad_cell else None
    return Assessment(
        fit,
        life,
        None if mission is None else fit.reliability(mission, at, **options),
        fit.mean(at, **options),
        fit.acceleration_factor(harshest, at, p=p, **options) if harshest != life.at else None,
        _if_possible(lambda: alternative(fit.maximum_likelihood)),
        bad_cell,
        None if flagged is None else _if_possible(lambda: alternative(fit.refit(without=flagged))),
        _if_possible(lambda: fit.lack_of_fit(rng=options.get("rng"))),
        _if_possible(fit.constant_shape_test),
        {family: _if_possible(in_family, family) for family in FAMILIES},
        at_use,
    )


def _if_possible(compute: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return compute(*arguments)
    except NoEstimateError:
        return None
