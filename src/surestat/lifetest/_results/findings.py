"""What an assessment found: the record that its summary is written from."""

from dataclasses import dataclass

from surestat.lifetest._results.estimate import Estimate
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
    """The answer and its checks. A check that the data cannot support is None."""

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
