"""The penalties that exact tuning chooses from, and the criterion by which it chooses.

They are the points of the lattice 10^(j/4) in a window that hangs from the `size` of the n + 1
rows. The window thus follows the unit of X, and is a symmetric function of the rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._ridge.envelope import Parabolas
from surestat.conformal._ridge.spectrum import Projection, Spectrum

# Penalties below 1e-4 of a row's mean squared length pay this much deviance a step. With more
# columns than rows they all give one fit, and would otherwise split the line among themselves.
_TOLL = 0.1
# Bounds take this value for any larger spare, which leaves few rows to compute.
_AMPLE = 0.9


def lattice_index(size: Floats | float) -> Integers:
    """Return the j for which 10^(j/4) is near `size`."""
    # Round sizes are common, and must not lie where rounding could move them across a boundary.
    return np.floor(4 * np.log10(np.maximum(size, 1e-200)) + 0.37).astype(int)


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
        leftover, energies = spectrum.leftover(self.alphas), spectrum.components**2
        least = spectrum.least_residuals @ spectrum.least_residuals
        self._squares = least + energies @ leftover
        self._residual_norms = np.sqrt(least + energies @ leftover**2)
        steps_down = np.arange(len(self.alphas))[::-1]
        toll = _TOLL * np.maximum(steps_down - 4 * (4 + math.log10(spectrum.rows + 1)), 0)
        self._complexity = toll - np.log(leftover).sum(axis=0)
        self._inverses, self._weights = leftover / self.alphas, spectrum.weights(self.alphas)
        self._squared_gains = spectrum.gains(self.alphas) ** 2
        self._slack = spectrum.slack(self.alphas)
        spare = spectrum.spare(self.alphas, np.flatnonzero(spectrum.least_spare < _AMPLE))
        ample = np.full((len(self.alphas), 1), _AMPLE)
        self._sorted_spare = np.sort(np.hstack([np.minimum(spare, _AMPLE), ample]))
        # The position of the penalty that the training rows alone would choose.
        self.best = int(np.argmin(self._squares * np.exp(self._complexity / self._freedom)))

    def criteria(self, new: Projection) -> Parabolas:
        """Return the criterion on the n + 1 rows, as a function of y less the training mean."""
        return self._parabolas(self._leverage(new), new.along @ self._weights, slice(None))

    def contenders(
        self, new: Projection, power: int, rank: int
    ) -> tuple[Floats, Parabolas, Floats]:
        """Return the penalties that may shape a set, with their `criteria` and their reach.

        The reach bounds the distance from a penalty's prediction to any member of its set. Most
        penalties are ruled out here for all the rows at once, on the worst case among them.
        """
        h, centre = self._leverage(new), new.along @ self._weights
        pull = new.along**2 @ self._squared_gains
        least, most, best = h.min(axis=0), h.max(axis=0), self.best
        reach = self._reach(least, most, pull.max(axis=0), power, rank, slice(None))
        radii = reach + np.abs(centre - centre[:, best, None]).max(axis=0)
        bottoms = self._factor(least, slice(None)) * self._squares
        ceilings = self._factor(most[best], best) * (
            self._squares[best] + radii**2 / (1 + least[best])
        )
        kept = np.flatnonzero(bottoms <= ceilings[bottoms <= ceilings].max())
        h = h[:, kept]
        reach = self._reach(h, h, pull[:, kept], power, rank, kept)
        return self.alphas[kept], self._parabolas(h, centre[:, kept], kept), reach

    def _leverage(self, new: Projection) -> Floats:
        inside = new.along**2 @ self._inverses
        return self._spectrum.leverage(inside, new.outside[:, None] / self.alphas)

    def _factor(self, h: Floats, which: Integers | slice | int) -> Floats:
        return np.exp((self._complexity[which] + np.log(1 + h)) / (self._freedom + 1))

    def _parabolas(self, h: Floats, centre: Floats, which: Integers | slice) -> Parabolas:
        factor = self._factor(h, which)
        return Parabolas(factor * self._squares[which], factor / (1 + h), centre)

    def _reach(
        self,
        least: Floats,
        most: Floats,
        pull: Floats,
        power: int,
        rank: int,
        which: Integers | slice,
    ) -> Floats:
        """Return the reach for any h from `least` to `most`, and |g|^2 up to `pull` + 1/n.

        A member has c = n + 1 - k rows with w |e - g s| >= |s|. If their weights are at most W,
        then sqrt(c) |s| <= W (|e| + |g| |s|). The heaviest rows are conceded, to keep W small.
        """
        counting = self._spectrum.rows + 1 - rank
        conceded = counting // 8
        spare = self._sorted_spare[which, min(conceded, self._sorted_spare.shape[1] - 1)]
        room = 0.999 * math.sqrt(counting - conceded) * (spare * (1 + least)) ** (power / 2)
        room -= np.sqrt(pull + self._spectrum.base_leverage)
        needed = (1 + most) * self._residual_norms[which]
        reach = np.divide(needed, room, out=np.full_like(room, np.inf), where=room > 0)
        return reach + self._slack[which]
