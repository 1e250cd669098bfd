"""The numbers of devices that minimise the variance of one target.

The variance c' (sum of n_i v_i v_i')^-1 c is convex in the numbers n_i, and a multiplicative
update finds its minimum: each cell grows with the root of what one more device there would gain.
"""

from functools import cached_property

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._inference.targets import Target
from surestat.lifetest._optimize.restricted import jacobian

_ITERATIONS = 5_000
# By the equivalence theorem, the variance is then within this share of its minimum.
_GAP = 1e-4
# The best plan for one target alone can leave other parameters, and so the fit, unidentified.
_WEIGHT_OF_OTHERS = 0.01


class Allocator:
    """Allocations over the cells of the target's model, with at least `least` in each."""

    def __init__(self, target: Target, natural: Floats, least: int) -> None:
        model = target.model
        likelihood = model.binomial(0.0).using(model.natural)
        with np.errstate(all="ignore"):
            slope = likelihood.outcomes(natural).slope[..., 0]
        self._scores = model.natural.directions(natural) * np.sqrt(-slope[0] * slope[1])
        self._gradient = jacobian(target.psi, natural)
        self._least, self._cells = least, len(model.cells)
        self.fewest = max(least * self._cells, len(natural))
        # The others: all parameters alike, in the units of an even plan.
        even = self._information(np.ones(self._cells))
        weight = _WEIGHT_OF_OTHERS * self.stderr(np.ones(self._cells)) ** 2 / len(natural)
        self._criteria = np.hstack([self._gradient, np.linalg.cholesky(weight * even)])

    def stderr(self, tested: Floats) -> float:
        """Return the standard error of the target, infinite if the cells do not identify it."""
        information = self._information(tested)
        if np.linalg.matrix_rank(information, hermitian=True) < len(information):
            return np.inf
        return float(np.sqrt(np.vdot(self._gradient, np.linalg.solve(information, self._gradient))))

    def allocate(self, devices: int) -> Floats:
        """Return whole numbers that add up to `devices`."""
        free = devices - self._least * self._cells
        if not free:
            return np.full(self._cells, float(self._least))
        ideal = free * (self._shares(self._least / free) if self._least else self._unconstrained)
        tested = self._least + np.floor(ideal)
        for _ in range(devices - int(tested.sum())):
            # A trace of devices keeps the information invertible until enough cells are filled.
            gains = self._gains(tested + 1e-3 * ideal + 1e-9)
            # Keep to the cells of the ideal plan: a lone device elsewhere is not worth an oven.
            tested[(gains * (ideal > 0.01 * ideal.max())).argmax()] += 1
        return tested

    @cached_property
    def _unconstrained(self) -> Floats:
        return self._shares(0.0)

    def _shares(self, floor: float) -> Floats:
        shares = np.full(self._cells, 1 / self._cells)
        for _ in range(_ITERATIONS):
            gains = self._gains(floor + shares)
            if gains.max() < (1 + _GAP) * (gains @ shares):
                break
            shares *= np.sqrt(gains)
            shares /= shares.sum()
        return shares

    def _gains(self, tested: Floats) -> Floats:
        projections = np.linalg.solve(self._information(tested), self._criteria).T @ self._scores
        return (projections * projections).sum(axis=0)

    def _information(self, tested: Floats) -> Floats:
        return (self._scores * tested) @ self._scores.T
