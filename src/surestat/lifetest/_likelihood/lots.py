"""A normal random effect for each lot, around any other kind of observation.

All devices of a lot share one shift of z. It is integrated out by adaptive Gauss-Hermite quadrature
(Liu and Pierce 1994). The gradient is then the posterior mean of the gradient given the shift, and
the Hessian is the posterior mean of the Hessian less the variance of the gradient (Louis 1982).
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.lifetest._likelihood.base import Derivatives, Likelihood
from surestat.lifetest._likelihood.predictor import Predictor

# Enough nodes for lots of a single device, whose posterior is far from normal.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum()) + 0.5 * _NODES**2


class Grouping(NamedTuple):
    """Each cell's lot, an `order` that sorts the cells by lot, and where each lot then begins."""

    lot: Integers
    order: Integers
    firsts: Integers

    @classmethod
    def of(cls, lot: Integers) -> "Grouping":
        """Group cells by their labels, which need not be consecutive."""
        _, lot, sizes = np.unique(lot, return_inverse=True, return_counts=True)
        return cls(lot, lot.argsort(kind="stable"), sizes.cumsum() - sizes)

    def total(self, values: Floats) -> Floats:
        """Add up the rows of `values` by lot, over one or more points for each cell."""
        by_cell = np.add.reduce(values.reshape(-1, len(self.lot), *values.shape[1:]))
        return np.add.reduceat(by_cell[self.order], self.firsts)


@dataclass(slots=True, kw_only=True)
class RandomLots(Likelihood):
    """The marginal likelihood, for a batch of one.

    `shifted`, of shape (points, 1), is 1 at the points that are a z, and 0 at their derivatives.
    """

    # The nodes follow the parameters, so the quadrature's error changes from step to step.
    noise: ClassVar[float] = 1e-3

    within: Likelihood
    grouping: Grouping
    shifted: Floats
    sd: float
    _modes: Any = field(default=None, init=False)

    def terms(self, z: Floats) -> Derivatives:
        return self.within.terms(z)

    def losses(self, theta: Floats) -> Floats:
        """Return each lot's loss."""
        return self._posterior(self.predictor.at(theta)[0])[0]

    def derivatives(self, theta: Floats) -> Derivatives:
        return self._marginal(theta, bent=True)

    def information(self, theta: Floats) -> Derivatives:
        _, gradient, information = self._marginal(theta, bent=False)
        return gradient, information, information

    def _with(self, predictor: Predictor, counts: Floats) -> Self:
        return replace(self, predictor=predictor)

    def _marginal(self, theta: Floats, *, bent: bool) -> Derivatives:
        """Return the derivatives, with the second derivatives of z in theta only if `bent`."""
        z, factor = self.predictor.at(theta)
        losses, weights, first, second = self._posterior(z)
        at_points = weights[self._lot_of_points()]
        slope = np.add.reduce(at_points * first, axis=1, keepdims=True)
        curvature = np.add.reduce(at_points * second, axis=1, keepdims=True)
        directions = self.predictor.directions(theta)
        scores = np.array([self.grouping.total(row[:, None] * first) for row in directions])
        scores = scores.reshape(len(theta), *weights.shape)
        scores -= np.add.reduce(scores * weights, axis=2, keepdims=True)
        spread = (scores * np.sqrt(weights)).reshape(len(theta), weights.size)
        hessian = self.predictor.hessian(z, factor, curvature, slope if bent else 0.0)
        return (
            np.add.reduce(losses),
            self.predictor.gradient(z, factor, slope),
            hessian - spread.dot(spread.T)[..., None],
        )

    def _posterior(self, z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return each lot's loss and the weights of its nodes, and the derivatives at the nodes."""
        modes, widths = self._find_modes(z)
        shifts = modes + widths * _NODES
        losses, first, second = self.terms(z + self.shifted * shifts[self._lot_of_points()])
        log = _LOG_WEIGHTS - self.grouping.total(losses) - 0.5 * (shifts / self.sd) ** 2
        highest = log.max(axis=1, keepdims=True)
        weights = np.exp(log - highest)
        total = np.add.reduce(weights, axis=1, keepdims=True)
        return -highest - np.log(total * widths / self.sd), weights / total, first, second

    def _find_modes(self, z: Floats) -> tuple[Floats, Floats]:
        """Return each lot's most probable shift and its standard deviation, by Newton's method."""
        lot, precision = self._lot_of_points(), self.sd**-2
        modes = np.zeros((len(self.grouping.firsts), 1)) if self._modes is None else self._modes
        longest, previous = np.full(modes.shape, 2.0), np.zeros(modes.shape)
        for _ in range(50):
            _, first, second = self.terms(z + self.shifted * modes[lot])
            slope, curvature = self.grouping.total(self.shifted * np.hstack([first, second])).T
            curvature = np.maximum(curvature[:, None], 0.0) + precision
            step = (slope[:, None] + precision * modes) / curvature
            # A lot that has stepped over its mode takes shorter steps, so that it cannot cycle.
            longest[step * previous < 0] /= 2
            modes, previous = modes - np.clip(step, -longest, longest), step
            # Nodes within a twentieth of a standard deviation of the mode lose no accuracy.
            if not (step * step * curvature).max() > 0.05**2:
                break
        self._modes = modes if np.isfinite(modes).all() else None
        return modes, curvature**-0.5

    def _lot_of_points(self) -> Integers:
        return np.tile(self.grouping.lot, len(self.shifted) // len(self.grouping.lot))
