"""Breaks in a kernel, which a smooth prior cannot follow: spikes, steps and kinks.

A break of order k at a lag is the spike there, summed k times towards the first lag. Its inner
product with any vector is therefore a k-fold cumulative sum, and one scan scores every lag.
"""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.operators._estimators.evidence.posterior import Posterior


class Break(NamedTuple):
    """A spike (order 0), step (1) or kink (2), at a position in one input's kernel.

    A spike with a `width` is a Gaussian pulse.
    """

    order: int
    input: int
    position: int
    width: float = 0.0

    def column(self, inputs: int, lags: int) -> Floats:
        """Return the break as a kernel of about unit size."""
        before = self.position - np.arange(lags)
        kernel = np.zeros((inputs, lags))
        if self.order:
            kernel[self.input] = before >= 0 if self.order == 1 else (before + 1).clip(0) * 4 / lags
        elif self.width:
            kernel[self.input] = np.exp(-np.minimum((before / self.width) ** 2 / 2, 50))
        else:
            kernel[self.input, self.position] = 1.0
        return kernel.ravel()

    def neighbours(self, lags: int) -> list["Break"]:
        """Return the same break one lag to either side and, for a spike, at other widths."""
        places = [at for at in (self.position - 1, self.position + 1) if 0 <= at < lags]
        widths = [self.width * 1.3, self.width / 1.3] if self.width else [0.5, 1.0, 2.0, 4.0]
        moved = [self._replace(position=at) for at in places]
        return moved + [self._replace(width=width) for width in widths if self.order == 0]


class Scanner:
    """Finds the break that a posterior misses most."""

    def __init__(self, normal: Floats, inputs: int) -> None:
        lags = len(normal) // inputs
        own = np.einsum("ikil->ikl", normal.reshape(inputs, lags, inputs, lags))
        energies = [np.einsum("ikk->ik", own).copy()]
        for _ in range(2):
            own = own.cumsum(axis=2)
            for lag in range(1, lags):
                own[:, lag] += own[:, lag - 1]
            energies.append(np.einsum("ikk->ik", own).copy())
        self.energies = np.array(energies)

    def strongest(self, posterior: Posterior) -> tuple[Break, float]:
        """Return the break with the largest squared z-score, and that score."""
        gradient, root = posterior.unexplained()
        vectors = np.vstack([gradient, root.T]).reshape(-1, *self.energies.shape[1:])
        scores = np.zeros(self.energies.shape)
        for order, energy in enumerate(self.energies):
            if order:
                np.cumsum(vectors, axis=2, out=vectors)
            left = energy - np.einsum("ril,ril->il", vectors[1:], vectors[1:])
            np.divide(vectors[0] ** 2, left, out=scores[order], where=left > 1e-12 * energy.max())
        # Rounding must not choose between breaks that are one and the same column.
        best = np.unravel_index(np.argmax(scores >= (1 - 1e-6) * scores.max()), scores.shape)
        return Break(*map(int, best)), scores[best] / posterior.noise_variance
