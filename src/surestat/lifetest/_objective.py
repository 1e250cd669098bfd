"""The density power divergence between the counts and the model, and its derivatives.

A cell of K devices, of which n_y had the outcome y of probability P_y, costs

    sum over y of (P_y^gamma - 1) * (K P_y / (1 + gamma) - n_y / gamma),

which tends to minus the log-likelihood as gamma goes to 0.

The last axis of every array is a batch of problems: starts, resamples or left-out cells. Numpy's
inner loops then stay long however few cells there are.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from surestat._core.execution.threads import blocks, count_workers, thread_map
from surestat._core.types import Floats
from surestat.lifetest._families import Family, Outcomes

# Cells times batch: the arrays of one block stay in the processor's cache.
BLOCK = 2**14
# In shorter tasks, threads spend their time handing over the interpreter.
_CELLS_A_TASK = 2 * BLOCK

Derivatives = tuple[Floats, Floats, Floats]


class Predictor(NamedTuple):
    """z = exp(shape' b) * (offset + linear' c), for the parameters theta = (c, b).

    Every set of coordinates that the fit and its bounds use has this form. `offset` has shape
    (cells, 1), and `linear` and `shape` have shape (parameters, cells).
    """

    offset: Floats
    linear: Floats
    shape: Floats

    def at(self, theta: Floats) -> tuple[Floats, Any]:
        """Return z and the factor exp(shape' b), each of shape (cells, batch)."""
        if not len(self.shape):
            return self.offset + self.linear.T.dot(theta), 1.0
        split = len(self.linear)
        factor = np.exp(self.shape.T.dot(theta[split:]))
        return factor * (self.offset + self.linear.T.dot(theta[:split])), factor

    def gradient(self, z: Floats, factor: Any, slope: Floats) -> Floats:
        """Return the sum over cells of slope * dz/dtheta."""
        if not len(self.shape):
            return self.linear.dot(slope)
        return np.concatenate([self.linear.dot(slope * factor), self.shape.dot(slope * z)])

    def hessian(self, z: Floats, factor: Any, curvature: Floats, slope: Any = 0.0) -> Floats:
        """Return the sum over cells of curvature * dz dz' + slope * d2z."""
        if not len(self.shape):
            return gram(self.linear, self.linear, curvature)
        split, mixed = len(self.linear), curvature * z + slope
        matrix = np.empty((split + len(self.shape),) * 2 + z.shape[1:])
        matrix[:split, :split] = gram(self.linear, self.linear, curvature * factor * factor)
        matrix[:split, split:] = gram(self.linear, self.shape, mixed * factor)
        matrix[split:, :split] = matrix[:split, split:].swapaxes(0, 1)
        matrix[split:, split:] = gram(self.shape, self.shape, mixed * z)
        return matrix

    def directions(self, theta: Floats) -> Floats:
        """Return dz/dtheta, of shape (parameters, cells), for a batch of one."""
        z, factor = self.at(theta)
        return np.concatenate([self.linear * np.transpose(factor), self.shape * z.T])


@dataclass(slots=True)
class Objective:
    """The divergence for `counts` of shape (2, cells, batch): failures, then survivors."""

    family: Family
    predictor: Predictor
    counts: Floats
    gamma: float
    workers: int | None = 1

    def using(self, predictor: Predictor) -> "Objective":
        """Return the same divergence in other coordinates."""
        return Objective(self.family, predictor, self.counts, self.gamma, self.workers)

    def take(self, members: Any) -> "Objective":
        """Return some members of the batch. Counts that all members share stay shared."""
        counts = self.counts if self.counts.shape[2] == 1 else self.counts.take(members, axis=2)
        return Objective(self.family, self.predictor, counts, self.gamma, self.workers)

    def on_cells(self, cells: slice) -> "Objective":
        """Return the terms of some of the cells."""
        offset, linear, shape = self.predictor
        predictor = Predictor(offset[cells], linear[:, cells].copy(), shape[:, cells].copy())
        return Objective(self.family, predictor, self.counts[:, cells], self.gamma)

    def scale(self) -> float:
        """Return the order of size of the information: the count of the rarer outcome."""
        return max(min(np.add.reduce(self.counts[:, :, 0], 1).tolist()), 1.0)

    def outcomes(self, theta: Floats) -> Outcomes:
        """Return each cell's probabilities."""
        return self.family.outcomes(self.predictor.at(theta)[0])

    def losses(self, theta: Floats | None) -> Floats:
        """Return what each cell costs, or for None the least that it can cost."""
        tested = self.counts[0] + self.counts[1]
        if theta is None:
            probability = self.counts / np.maximum(tested, 1.0)
            log = np.log(np.maximum(probability, 1e-300))
        else:
            probability, log, _, _ = self.outcomes(theta)
        if self.gamma:
            terms = np.expm1(self.gamma * log) * self._price(tested * probability)
        else:
            terms = -self.counts * log
        return terms[0] + terms[1]

    def derivatives(self, theta: Floats) -> Derivatives:
        """Return the value, the gradient and the Hessian."""
        if self.counts.shape[1] > _CELLS_A_TASK:
            return self._add_blocks(Objective.derivatives, theta)
        z, factor = self.predictor.at(theta)
        probability, log, slope, curvature = self.family.outcomes(z)
        if self.gamma:
            expected = (self.counts[0] + self.counts[1]) * probability
            residual = expected - self.counts
            power = np.expm1(self.gamma * log)
            losses = power * self._price(expected)
            power += 1.0
            second = slope * slope * (expected + self.gamma * residual) + residual * curvature
            second *= power
            first = power * slope * residual
        else:
            weights = -self.counts
            losses, first, second = weights * log, weights * slope, weights * curvature
        first, second = first[0] + first[1], second[0] + second[1]
        return (
            np.add.reduce(losses, axis=(0, 1)),
            self.predictor.gradient(z, factor, first),
            self.predictor.hessian(z, factor, second, first),
        )

    def information(self, theta: Floats) -> Derivatives:
        """Return the gradient, its expected derivative J, and its variance C."""
        if self.counts.shape[1] > _CELLS_A_TASK:
            return self._add_blocks(Objective.information, theta)
        z, factor = self.predictor.at(theta)
        outcomes = self.family.outcomes(z)
        failure, survival = outcomes.probability
        response = self.response(outcomes)
        residual = self.counts[1] * failure - self.counts[0] * survival
        weighted = (self.counts[0] + self.counts[1]) * response * failure
        return (
            self.predictor.gradient(z, factor, response * residual),
            self.predictor.hessian(z, factor, weighted * outcomes.slope[0]),
            self.predictor.hessian(z, factor, weighted * survival * response),
        )

    def response(self, outcomes: Outcomes) -> Floats:
        """Return u: one more failure in a cell moves the gradient by -u dz/dtheta."""
        terms = outcomes.slope * np.exp(self.gamma * outcomes.log)
        return terms[0] - terms[1]

    def _price(self, expected: Floats) -> Floats:
        return expected * (1 / (1 + self.gamma)) - self.counts * (1 / self.gamma)

    def _add_blocks(self, method: Any, theta: Floats) -> Any:
        @np.errstate(all="ignore")  # Threads do not inherit the caller's setting.
        def on_block(cells: slice) -> Derivatives:
            return method(self.on_cells(cells), theta)

        parts = thread_map(
            on_block, blocks(self.counts.shape[1], _CELLS_A_TASK), count_workers(self.workers)
        )
        return tuple(map(sum, zip(*parts, strict=True)))


def sandwich(objective: Objective, theta: Floats) -> tuple[Floats, Floats]:
    """Return J^-1 and the estimator's covariance J^-1 C J^-1, each with the batch first."""
    expected, variance = (m.transpose(2, 0, 1) for m in objective.information(theta)[1:])
    inverse = np.linalg.inv(expected)
    return inverse, inverse @ variance @ inverse


def gram(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Return the sum over cells of weight * left right', with the smaller temporary."""
    if weights.shape[1] == 1:
        return (left * weights.T).dot(right.T)[:, :, None]
    if weights.shape[1] < len(right):
        return ((left * weights.T[:, None]) @ right.T).transpose(1, 2, 0)
    return (left[:, None] * right) @ weights
