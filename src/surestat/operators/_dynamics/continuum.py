"""Aggregation with the slopes of a smooth field.

`Aggregation` takes central differences, whose error of order dx**2 can exceed the noise of good
snapshots many times over. Snapshots of a real field fit better with slopes of a higher order, and
those of a simulation on the same grid do not, so the fit tries both.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.aggregation import Aggregation
from surestat.operators._design.operator import Operator
from surestat.operators._design.stencils import Convolution, sides

# The weights of u(x + k) - u(x - k), for k = 1, 2, 3, in the slope of sixth order (Fornberg 1988).
_SLOPE = np.array([45.0, -9.0, 1.0]) / 60


class SixthOrderAggregation(Operator):
    """`Aggregation`, with u' from seven points in place of three."""

    lags: range

    def features(self, u: Floats) -> Floats:
        """Return g[u] for one record: (points, lags), with NaN where it is not observed."""
        slope = -self._differences(u, len(_SLOPE)) @ _SLOPE / self.dx
        own = np.s_[:, self.lags[0] - 1 :: self.lags.step]
        of_slope, of_u = (self._differences(values, self.lags[-1])[own] for values in (slope, u))
        return of_slope * u[:, None] + of_u * slope[:, None]

    def _differences(self, values: Floats, reach: int) -> Floats:
        """Return ``values(x - s) - values(x + s)`` for s from 1 to `reach`."""
        shifted = Convolution(range(-reach, reach + 1), boundary=self.boundary).features(values)
        later, _, earlier = sides(shifted)
        return earlier - later


def discretisations(operator: Operator) -> list[Operator]:
    """Return the operator, and any other way to put the same equation on the grid."""
    if type(operator) is not Aggregation:
        return [operator]
    return [operator, SixthOrderAggregation(operator.lags, operator.dx, operator.boundary)]
