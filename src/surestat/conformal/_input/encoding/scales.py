"""A robust centre and scale for each column, with or without one more row.

Both come from order statistics. Adding a value v to a column turns its order statistic of rank r
into v clipped to the old ones of ranks r - 1 and r, so the estimates for all n + 1 rows cost a few
operations for each new value.
"""

import numpy as np

from surestat._core.types import Floats

_QUANTILES = np.array([0.0, 0.1, 0.5, 0.9, 1.0])[:, None]
_NORMAL_RANGE = 2.563  # From the first decile of a normal law to the ninth, in standard deviations


class ColumnScales:
    """The order statistics of some rows, (n, d), which may have gaps."""

    def __init__(self, values: Floats) -> None:
        present = np.count_nonzero(~np.isnan(values), axis=0)
        edge = np.full((1, values.shape[1]), np.inf)
        ordered = np.vstack([-edge, np.sort(np.where(np.isnan(values), np.inf, values), 0), edge])
        ranks = np.rint(_QUANTILES * present).astype(int)
        self._below = np.take_along_axis(ordered, ranks, 0)
        self._above = np.take_along_axis(ordered, ranks + 1, 0)
        ranks = np.rint(_QUANTILES * np.maximum(present - 1, 0)).astype(int)
        self._alone = np.where(present > 0, np.take_along_axis(ordered, ranks + 1, 0), 0.0)
        self.empty = present == 0

    def alone(self) -> tuple[Floats, Floats]:
        """Return the median and the scale of each column, (d,)."""
        return self._alone[2], _scale(self._alone)

    def rounded_with(self, new: Floats) -> tuple[Floats, Floats]:
        """Return the same with each of the `new` rows added in turn, (m, d), on a coarse lattice.

        A scale becomes a power of two, and a median a multiple of half its scale. One more row
        then seldom changes them.
        """
        joined = np.clip(new, self._below[:, None], self._above[:, None])
        quantiles = np.where(np.isnan(new), self._alone[:, None], joined)
        scale = np.exp2(np.rint(np.log2(_scale(quantiles))))
        centre = np.rint(2 * quantiles[2] / scale) * scale / 2
        return np.where(quantiles[0] == quantiles[4], quantiles[2], centre) + 0.0, scale


def _scale(quantiles: Floats) -> Floats:
    """Return the interdecile range, or for a column that is mostly one value the whole range."""
    least, low, _, high, most = quantiles
    spread = np.where(high > low, high - low, most - least) / _NORMAL_RANGE
    return np.where(spread > 0, spread, 1.0)
