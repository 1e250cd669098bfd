"""The aggregation operator, which is quadratic in u."""

from functools import reduce
from operator import add

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats
from surestat.operators._design.correlation import window_products
from surestat.operators._design.stencils import StencilOperator, sides
from surestat.operators._design.strips import Strip
from surestat.operators._design.sums import Sums
from surestat.operators._noise.autoregression import Noise

# Fewer numbers at once spend the time in Python, and more fall out of the cache.
_CELLS_AT_ONCE = 2**17
_TYPICAL_OF = 15


class AggregationStrip(Strip):
    """A strip of the aggregation operator.

    Its sums have no FFT. They are built with one line for each lag, on which every step is a
    product of two shifted copies of u and its slope. Its predictions are two convolutions.
    """

    stencil: "Aggregation"

    def predict(self, taps: Floats) -> Floats:
        """Return the product of each observed row with `taps`."""
        values, slopes = self._values_and_slopes()
        odd = np.zeros((len(values), self.width - 2))
        left, _, right = sides(odd)
        self.stencil._pick(left, 1)[:] = taps.reshape(len(values), -1)
        right[:] = -left
        rows, products = self.observed, np.zeros(len(self.observed))
        for u, slope, own in zip(values, slopes, odd[:, None], strict=True):
            for shifted, factor in ((slope, u), (u, slope)):
                products += window_products(shifted[None], own)[rows] * factor[rows + left.shape[1]]
        return products

    def _sums(self, noise: Noise) -> Sums:
        if noise.coefficients or 4 * len(self.observed) < len(self.target):
            return super()._sums(noise)
        signals = np.nan_to_num(self._values_and_slopes())
        size = max(_CELLS_AT_ONCE // self.columns, self.columns)
        # Sums about a typical row keep their digits, and a line of ones gives their means.
        some = self.observed[:: len(self.observed) // _TYPICAL_OF + 1]
        origin = np.median(np.column_stack([self.rows(some), self.target[some]]), axis=0)
        parts = [part for part in blocks(self.observed[-1] + 1, size) if self.seen[part].any()]
        windows = sliding_window_view(np.pad(signals, ((0, 0), (0, 0), (0, size))), size, axis=2)
        lines = np.empty((self.columns + 2, size))
        gram = reduce(add, (self._gram(windows, part, origin, lines) for part in parts))
        rows = len(self.observed)
        mean = gram[-1, :-1] / rows
        return Sums(rows, rows, origin + mean, gram[:-1, :-1] - np.outer(mean, rows * mean))

    def _values_and_slopes(self) -> Floats:
        """Return u and its central difference, (2, inputs, points), without the two end points."""
        slopes = (self.signal[:, 2:] - self.signal[:, :-2]) / (2 * self.stencil.dx)
        return np.array([self.signal[:, 1:-1], slopes])

    def _gram(self, windows: Floats, part: slice, origin: Floats, lines: Floats) -> Floats:
        """Return the inner products of [X, f] less `origin`, and of ones, over some rows."""
        count = part.stop - part.start
        lines = lines[:, :count]
        shifted = windows[:, :, part.start : part.start + self.width - 2, :count]
        left, centre, right = (side.mT for side in sides(shifted.mT))
        lags = np.s_[self.stencil.lags[0] - 1 :: self.stencil.lags.step]
        design = lines[:-2].reshape(len(self.signal), -1, count)
        np.subtract(left[1, :, lags], right[1, :, lags], out=design)
        design *= centre[0]
        other = left[0, :, lags] - right[0, :, lags]
        other *= centre[1]
        design += other
        lines[-2], lines[-1] = self.target[part], 1.0
        lines[:-1] -= origin[:, None]
        lines[:, ~self.seen[part]] = 0.0
        return lines @ lines.T


class Aggregation(StencilOperator):
    """Aggregation: g[u](x, s) = [u'(x - s) - u'(x + s)] u(x) + [u(x - s) - u(x + s)] u'(x).

    u' is the central difference, so the stencil reaches one point past the largest lag. The
    parameters are those of `Convolution`, but a count means the lags 1 to `lags`.
    """

    _strip = AggregationStrip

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
