"""Other ways to put aggregation on a grid.

`Aggregation` takes central differences of each factor, whose error of order dx**2 can exceed the
noise of good snapshots many times over. Snapshots of a real field fit better with slopes of a
higher order, and those of a simulation with its own differences, so the fit tries each.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.aggregation import Aggregation
from surestat.operators._design.operator import Operator
from surestat.operators._design.stencils import Convolution, sides

# The weights of u(x + k) - u(x - k), for k = 1, 2, 3, in the slope of sixth order (Fornberg 1988).
_SLOPE = np.array([45.0, -9.0, 1.0]) / 60


class OtherAggregation(Operator):
    """A discretisation of aggregation. `slopes` says what sets it apart."""

    lags: range
    slopes: str

    def _shifted(self, values: Floats, reach: int) -> Floats:
        """Return ``values(x - s)`` for s from -`reach` to `reach`."""
        return Convolution(range(-reach, reach + 1), boundary=self.boundary).features(values)

    def _at_lags(self, shifted: Floats) -> Floats:
        """Return the columns for s less those for -s, at each of the lags."""
        return _differences(shifted)[:, self.lags[0] - 1 :: self.lags.step]


class SixthOrderAggregation(OtherAggregation):
    """`Aggregation`, with u' from seven points in place of three."""

    slopes = "Slopes of sixth order"

    def features(self, u: Floats) -> Floats:
        """Return g[u] for one record: (points, lags), with NaN where it is not observed."""
        slope = -_differences(self._shifted(u, len(_SLOPE))) @ _SLOPE / self.dx
        of_slope, of_u = (self._at_lags(self._shifted(v, self.lags[-1])) for v in (slope, u))
        return of_slope * u[:, None] + of_u * slope[:, None]


class FluxAggregation(OtherAggregation):
    """The central difference of the flux [u(x - s) - u(x + s)] u(x), which conserves mass."""

    slopes = "Differences of the flux"

    def features(self, u: Floats) -> Floats:
        """Return g[u] for one record: (points, lags), with NaN where it is not observed."""
        centre = self.lags[-1] + 1
        shifted = self._shifted(u, centre)
        ahead = self._at_lags(shifted[:, :-2]) * shifted[:, centre - 1, None]
        behind = self._at_lags(shifted[:, 2:]) * shifted[:, centre + 1, None]
        return (ahead - behind) / (2 * self.dx)


def discretisations(operator: Operator) -> list[Operator]:
    """Return the operator, and any other way to put the same equation on the grid."""
    if type(operator) is not Aggregation:
        return [operator]
    others = (SixthOrderAggregation, FluxAggregation)
    return [operator, *(other(operator.lags, operator.dx, operator.boundary) for other in others)]


def _differences(shifted: Floats) -> Floats:
    later, _, earlier = sides(shifted)
    return earlier - later
