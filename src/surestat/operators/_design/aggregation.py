"""The aggregation operator, which is quadratic in u."""

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.stencils import StencilOperator, sides
from surestat.operators._design.strips import Strip


class Aggregation(StencilOperator):
    """Aggregation: g[u](x, s) = [u'(x - s) - u'(x + s)] u(x) + [u(x - s) - u(x + s)] u'(x).

    u' is the central difference, so the stencil reaches one point past the largest lag. The
    parameters are those of `Convolution`, but a count means the lags 1 to `lags`.
    """

    _strip = Strip

    @property
    def _window(self) -> range:
        return range(-self.lags[-1] - 1, self.lags[-1] + 2)

    def _from_windows(self, windows: Floats) -> Floats:
        left, centre, right = sides(windows)
        # With D(s) = u(x - s) - u(x + s), the bracket of slopes is a central difference of
        # S(s) = u(x - s) + u(x + s).
        total = np.concatenate([2 * centre, left + right], axis=-1)
        difference = left - right
        slopes = (total[..., :-2] - total[..., 2:]) * (centre / (2 * self.dx))
        return self._pick(slopes - difference[..., :-1] * (difference[..., :1] / (2 * self.dx)), 1)
