"""What an assessment found: the record that its summary is written from."""

from dataclasses import dataclass

from surestat.lifetest._results.estimate import Estimate, Estimates
from surestat.lifetest._results.tests import BadCellTest, HypothesisTest, LackOfFit


@dataclass(frozen=True)
class Alternative:
    """The answer of another fit. `aic` is that model's at gamma 0, and lower is better."""

    gamma: float
    params: dict[str, float]
    life: Estimate
    aic: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The answer and its checks. A check that the data cannot support is None.

    `estimates` holds every percentile and reliability that was asked for, of which `life` and
    `reliability` are the first. The intervals of `physical_parameters` are Wald's, in the best
    family alone.
    """

    life: Estimate
    reliability: Estimate | None
    mean: Estimate
    acceleration_factor: Estimate | None
    estimates: Estimates
    physical_parameters: Estimates
    maximum_likelihood: Alternative | None
    bad_cell_test: BadCellTest | None
    without_flagged_cell: Alternative | None
    lack_of_fit: LackOfFit | None
    constant_shape_test: HypothesisTest | None
    families: dict[str, Alternative | None]
