"""Failures between two inspections.

A device that works at the start of an interval survives it with probability exp(-H), where
H = log R(z_start) - log R(z_end) is the hazard that accumulates in between.

A cell has three points: z at the end, z at the start, and their difference. With v for dz/dtheta,
the cross term of the Hessian is v_end v_start' + v_start v_end' = v_end v_end' + v_start v_start'
- v_difference v_difference', so one weight for each point is still enough. The difference is beta
times the width in log time. Where a cell has no width, its third point is beta itself.
"""

from typing import Any, NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Derivatives, Likelihood
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._likelihood.failure_times import exact_terms
from surestat.lifetest._likelihood.families import Family, Hazard, Outcomes

# The least hazard whose reciprocal can be squared.
_LEAST_HAZARD = 1e-100


class _Increment(NamedTuple):
    """The outcomes of an interval as functions of H, and the hazards at its ends."""

    outcomes: Outcomes
    end: Hazard
    start: Hazard

    @classmethod
    def at(cls, family: Family, z: Floats, has_start: Floats) -> "_Increment":
        cells = len(has_start)
        end, start = family.hazard(z[:cells]), family.hazard(z[cells : 2 * cells])
        start = Hazard(has_start * start.log_survival, has_start * start.rate, *start[2:])
        hazard = np.maximum(start.log_survival - end.log_survival, _LEAST_HAZARD)
        # A shape below 0 is no model, and NaN makes Newton's method step back.
        hazard[z[2 * cells :] <= 0] = np.nan
        failure, survival = -np.expm1(-hazard), np.exp(-hazard)
        slope, curvature = np.empty((2, 2, *hazard.shape))
        slope[0], slope[1] = survival / failure, -1.0
        curvature[0], curvature[1] = -slope[0] / failure, 0.0
        log = np.array([np.log(failure), -hazard])
        return cls(Outcomes(np.array([failure, survival]), log, slope, curvature), end, start)

    def first(self, slope: Floats) -> Floats:
        """Carry a derivative in H to the three points."""
        return np.concatenate([slope * self.end.rate, -slope * self.start.rate, 0.0 * slope])

    def second(self, curvature: Floats, slope: Any = 0.0) -> Floats:
        """Carry the second and first derivatives in H to the three points."""
        end, start = self.end, self.start
        gap = curvature * (end.rate - start.rate)
        at_end, at_start = gap + slope * end.slope, gap + slope * start.slope
        return np.concatenate(
            [end.rate * at_end, -start.rate * at_start, curvature * end.rate * start.rate]
        )


class Readouts(Binomial):
    """A life table: each inspection is a binary outcome, given survival to the one before.

    The density power divergence applies to these outcomes as it does to one-shot ones. The only
    flag says whether a cell starts after time 0.
    """

    def outcomes_at(self, z: Floats) -> Outcomes:
        return _Increment.at(self.family, z, self.flags[0]).outcomes

    def terms(self, z: Floats) -> Derivatives:
        increment = _Increment.at(self.family, z, self.flags[0])
        losses, first, second = self._divergence(increment.outcomes)
        return losses, increment.first(first), increment.second(second, first)

    def information_terms(self, z: Floats) -> Derivatives:
        increment = _Increment.at(self.family, z, self.flags[0])
        first, expected, variance = self._moments(increment.outcomes)
        information = increment.second(expected)
        return (
            increment.first(first),
            information,
            increment.second(variance) if self.gamma else information,
        )

    def initial(self) -> Floats:
        return Likelihood.initial(self)


class Intervals(Likelihood):
    """Intervals that follow no common schedule, among exact times and survivors.

    The flags say whether a cell starts after time 0, and whether its failures are exact.
    """

    def terms(self, z: Floats) -> Derivatives:
        has_start, exact = self.flags
        (failed, survived), cells = self.counts, len(exact)
        increment = _Increment.at(self.family, z, has_start)
        within, (_, log, slope, curvature) = failed * (1 - exact), increment.outcomes
        first = increment.first(-within * slope[0])
        second = increment.second(-within * curvature[0], -within * slope[0])

        # Those that failed within an interval had survived to its start.
        start, at_risk = increment.start, within * increment.start.rate
        first[cells : 2 * cells] += at_risk
        second[cells : 2 * cells] += at_risk * start.slope

        at_time = failed * exact
        losses, firsts, seconds = exact_terms(
            increment.end, z[2 * cells :], survived + at_time, at_time
        )
        for total, (at_end, at_beta) in ((first, firsts), (second, seconds)):
            total[:cells] += at_end
            total[2 * cells :] += at_beta
        return losses - within * (log[0] + start.log_survival), first, second
