"""The penalties that exact tuning chooses from, and the criterion by which it chooses.

The candidates are the points of the lattice 10^(j/4) in a window whose top is about the trace of
the Gram matrix of the n + 1 rows (their `size`). The window thus follows the unit of X, and is a
symmetric function of the rows. The criterion is restricted maximum likelihood (REML).
"""

import math
from collections.abc import Iterator

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._ridge.envelope import Parabolas
from surestat.conformal._ridge.spectrum import Projection, Spectrum

# Added to the REML deviance for each step below 1e-4 of a row's mean squared length. With more
# columns than rows those penalties all give one fit, and would only split the line into segments.
_COMPLEXITY_PENALTY, _FREE_DECADES = 0.1, 4
# Bounds use this in place of any larger 1 - leverage, so that only a few rows are computed.
_LOW_LEVERAGE_BOUND = 0.9
# Round sizes are common, and must not lie where rounding could move them across a boundary.
_OFFSET = 0.37
_MARGIN = 0.999  # Keeps the bound on a set's radius safe from rounding.


def lattice_index(size: Floats | float) -> Integers:
    """Return the j for which 10^(j/4) is near `size`."""
    return np.floor(4 * np.log10(np.maximum(size, 1e-200)) + _OFFSET).astype(int)


def by_lattice_index(sizes: Floats) -> Iterator[tuple[int, Integers]]:
    """Yield each lattice index of the `sizes`, with the positions that have it."""
    indices = lattice_index(sizes)
    return ((j, np.flatnonzero(indices == j)) for j in sorted(set(indices.tolist())))


def window(top: int, decades: int) -> Floats:
    """Return the rising lattice points of these `decades`, up to the index `top`."""
    return 10.0 ** (np.arange(top - 4 * decades, top + 1) / 4)


class Penalties:
    """The window of J penalties below the lattice index `top`, for one training sample.

    Restricted maximum likelihood minimises y'e exp(log det(I + K / a) / N), where K is the Gram
    matrix and N counts the rows less the intercept. A new row adds (y - prediction)^2 / (1 + h)
    to the first factor, and log(1 + h) to the determinant.
    """

    def __init__(self, spectrum: Spectrum, top: int) -> None:
        self.top, self.alphas = top, window(top, spectrum.space.decades)
        self._spectrum, self._freedom = spectrum, spectrum.rows - spectrum.space.intercept
        shares, energies = spectrum.residual_shares(self.alphas), spectrum.components**2
        least = spectrum.ols_residuals @ spectrum.ols_residuals
        self._squares = least + energies @ shares
        self._residual_norms = np.sqrt(least + energies @ shares**2)
        self._complexity = self._complexity_penalties() - np.log(shares).sum(axis=0)
        self._inverses, self._weights = shares / self.alphas, spectrum.weights(self.alphas)
        self._squared_gains = spectrum.gains(self.alphas) ** 2
        self._tolerance = spectrum.tolerance(self.alphas)
        self._least_o = self._least_one_minus_leverages()
        # The position of the penalty that the training rows alone would choose.
        self.best = int(np.argmin(self._squares * np.exp(self._complexity / self._freedom)))

    def criteria(self, new: Projection) -> Parabolas:
        """Return the criterion on the n + 1 rows, as a function of y less the training mean."""
        return self._parabolas(self._leverage(new), new.coordinates @ self._weights, slice(None))

    def candidate_alphas(
        self, new: Projection, power: int, rank: int
    ) -> tuple[Floats, Parabolas, Floats]:
        """Return the penalties that may contribute to a set, with their `criteria` and radii.

        The radius bounds the distance from a penalty's prediction to any member of its set. Most
        penalties are ruled out here for all the rows at once, on the worst case among them.
        """
        h, centre = self._leverage(new), new.coordinates @ self._weights
        squared_hat = new.coordinates**2 @ self._squared_gains
        least, most, best = h.min(axis=0), h.max(axis=0), self.best
        radius = self._set_radius(least, most, squared_hat.max(axis=0), power, rank, slice(None))
        radii = radius + np.abs(centre - centre[:, best, None]).max(axis=0)
        bottoms = self._factor(least, slice(None)) * self._squares
        ceilings = self._factor(most[best], best) * (
            self._squares[best] + radii**2 / (1 + least[best])
        )
        kept = np.flatnonzero(bottoms <= ceilings[bottoms <= ceilings].max())
        h = h[:, kept]
        radius = self._set_radius(h, h, squared_hat[:, kept], power, rank, kept)
        return self.alphas[kept], self._parabolas(h, centre[:, kept], kept), radius

    def _complexity_penalties(self) -> Floats:
        steps_down = np.arange(len(self.alphas))[::-1]
        free_steps = 4 * (_FREE_DECADES + math.log10(self._spectrum.rows + 1))
        return _COMPLEXITY_PENALTY * np.maximum(steps_down - free_steps, 0)

    def _least_one_minus_leverages(self) -> Floats:
        """Return lower bounds on the smallest values of o at each penalty, in increasing order."""
        influential = np.flatnonzero(self._spectrum.ols_one_minus_leverage < _LOW_LEVERAGE_BOUND)
        o = self._spectrum.one_minus_leverage(self.alphas, influential)
        others = np.full((len(self.alphas), 1), _LOW_LEVERAGE_BOUND)
        return np.sort(np.hstack([np.minimum(o, _LOW_LEVERAGE_BOUND), others]))

    def _leverage(self, new: Projection) -> Floats:
        inside = new.coordinates**2 @ self._inverses
        return self._spectrum.leverage(inside, new.residual_norm2[:, None] / self.alphas)

    def _factor(self, h: Floats, which: Integers | slice | int) -> Floats:
        return np.exp((self._complexity[which] + np.log(1 + h)) / (self._freedom + 1))

    def _parabolas(self, h: Floats, centre: Floats, which: Integers | slice) -> Parabolas:
        factor = self._factor(h, which)
        return Parabolas(factor * self._squares[which], factor / (1 + h), centre)

    def _set_radius(
        self,
        least: Floats,
        most: Floats,
        squared_hat: Floats,
        power: int,
        rank: int,
        which: Integers | slice,
    ) -> Floats:
        """Return the radius for any h from `least` to `most`, and |g|^2 up to `squared_hat` + 1/n.

        A member has c = n + 1 - k rows with w |e - g s| >= |s|. If their weights are at most W,
        then sqrt(c) |s| <= W (|e| + |g| |s|). The heaviest rows are excluded, to keep W small.
        """
        counting = self._spectrum.scored + 1 - rank
        excluded = counting // 8
        o = self._least_o[which, min(excluded, self._least_o.shape[1] - 1)]
        lead = _MARGIN * math.sqrt(counting - excluded) * (o * (1 + least)) ** (power / 2)
        lead -= np.sqrt(squared_hat + self._spectrum.base_leverage)
        needed = (1 + most) * self._residual_norms[which]
        radius = np.divide(needed, lead, out=np.full_like(lead, np.inf), where=lead > 0)
        return radius + self._tolerance[which]
