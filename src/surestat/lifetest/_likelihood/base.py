"""What every kind of observation implements: a loss for each cell, as a function of z.

The loss is minus the log-likelihood, or for gamma > 0 its robust form. A cell's loss may depend on
z at several *points*, such as both ends of an interval. A kind of observation gives the loss and
its first two derivatives at each point; this module applies the chain rule to reach the parameters.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from surestat._core.execution.threads import blocks, count_workers, thread_map
from surestat._core.types import Floats
from surestat.lifetest._likelihood.families import Family
from surestat.lifetest._likelihood.predictor import Predictor

# Cells times batch: the arrays of one block stay in the processor's cache.
BLOCK = 2**14
# In shorter tasks, threads spend their time handing over the interpreter.
_CELLS_A_TASK = 2 * BLOCK

Derivatives = tuple[Floats, Floats, Floats]


@dataclass(slots=True)
class Likelihood(ABC):
    """The loss for `counts` of shape (2, cells, batch): failures, then survivors.

    The predictor's points are the first point of every cell, then the second, and so on.
    `flags`, of shape (flags, cells, 1), holds what else a kind needs to know of each cell.
    """

    # The error of the total loss that is not rounding, which a step of Newton's method may add.
    noise: ClassVar[float] = 0.0

    family: Family
    predictor: Predictor
    counts: Floats
    gamma: float
    workers: int | None = 1
    flags: Any = None

    @abstractmethod
    def terms(self, z: Floats) -> Derivatives:
        """Return each cell's loss, and the first and second derivatives at each point."""

    def information_terms(self, z: Floats) -> Derivatives:
        """Return at each point the first derivative, its expected slope, and its variance.

        Expectations need the plan of the inspections. Without it, the observed curvature serves.
        """
        _, first, second = self.terms(z)
        return first, second, second

    def initial(self) -> Floats:
        """Return working parameters from which Newton's method can start.

        The shape is guessed from the spread of log time, and the scale is then a Weibull's
        without stresses. The last point of a cell is a derivative in log time, so the predictor
        has no slope there if the shape is fixed.
        """
        offset, linear, _ = self.predictor
        failed, survived = np.add.reduce(self.counts, axis=2)
        theta, z = np.zeros((len(linear), self.counts.shape[2])), offset[: len(failed), 0]
        failures = max(failed.sum(), 1e-3)
        if linear[-1, -1]:
            log_time = linear[-1, : len(failed)]
            distance = log_time - failed.dot(log_time) / failures
            weights = failed + survived * (distance > 0)
            variance = weights.dot(distance * distance) / max(weights.sum(), 1.0)
            theta[-1] = shape = variance**-0.5 if variance > 1e-12 else 1.0
            z = shape * log_time
        highest = z.max()
        exposure = (failed + survived).dot(np.exp(z - highest))
        theta[0] = math.log(failures / exposure) - highest
        return theta

    def resample(self, theta: Floats, size: int, rng: np.random.Generator) -> Floats:
        """Return `size` bootstrap copies of the counts.

        Each device gets an exponential weight, so that no resample loses the few failures (Xu,
        Gotwalt, Hong, King and Meeker 2020).
        """
        return rng.gamma(self.counts, size=(*self.counts.shape[:2], size))

    def using(self, predictor: Predictor) -> Self:
        """Return the same loss in other coordinates."""
        return self._with(predictor, self.counts)

    def take(self, members: Any) -> Self:
        """Return some members of the batch. Counts that all members share stay shared."""
        counts = self.counts if self.counts.shape[2] == 1 else self.counts.take(members, axis=2)
        return self._with(self.predictor, counts)

    def on_cells(self, cells: slice) -> Self:
        """Return the terms of some of the cells."""
        count = self.counts.shape[1]
        per_cell = len(self.predictor.offset) // count

        def chosen(rows: Floats) -> Floats:
            part = rows.reshape(len(rows), per_cell, count)[..., cells].copy()
            return part.reshape(len(rows), per_cell * part.shape[2])

        offset, linear, shape = self.predictor
        predictor = Predictor(chosen(offset.T).T, chosen(linear), chosen(shape))
        flags = None if self.flags is None else self.flags[:, cells]
        return replace(self, predictor=predictor, counts=self.counts[:, cells], flags=flags)

    def scale(self) -> float:
        """Return the order of size of the information: the count of the rarer outcome."""
        return max(min(np.add.reduce(self.counts[:, :, 0], 1).tolist()), 1.0)

    def losses(self, theta: Floats) -> Floats:
        """Return each cell's loss."""
        return self.terms(self.predictor.at(theta)[0])[0]

    def derivatives(self, theta: Floats) -> Derivatives:
        """Return the total loss, its gradient and its Hessian."""
        if self.counts.shape[1] > _CELLS_A_TASK:
            return self._add_blocks(Likelihood.derivatives, theta)
        z, factor = self.predictor.at(theta)
        losses, first, second = self.terms(z)
        return (
            np.add.reduce(losses),
            self.predictor.gradient(z, factor, first),
            self.predictor.hessian(z, factor, second, first),
        )

    def information(self, theta: Floats) -> Derivatives:
        """Return the gradient, its expected derivative J, and its variance C."""
        if self.counts.shape[1] > _CELLS_A_TASK:
            return self._add_blocks(Likelihood.information, theta)
        z, factor = self.predictor.at(theta)
        first, expected, variance = self.information_terms(z)
        information = self.predictor.hessian(z, factor, expected)
        return (
            self.predictor.gradient(z, factor, first),
            information,
            self.predictor.hessian(z, factor, variance) if self.gamma else information,
        )

    def _with(self, predictor: Predictor, counts: Floats) -> Self:
        return type(self)(self.family, predictor, counts, self.gamma, self.workers, self.flags)

    def _add_blocks(self, method: Any, theta: Floats) -> Any:
        @np.errstate(all="ignore")  # Threads do not inherit the caller's setting.
        def on_block(cells: slice) -> Derivatives:
            return method(self.on_cells(cells), theta)

        parts = thread_map(
            on_block, blocks(self.counts.shape[1], _CELLS_A_TASK), count_workers(self.workers)
        )
        return tuple(map(sum, zip(*parts, strict=True)))


def sandwich(likelihood: Likelihood, theta: Floats) -> tuple[Floats, Floats]:
    """Return J^-1 and the estimator's covariance J^-1 C J^-1, each with the batch first."""
    expected, variance = (m.transpose(2, 0, 1) for m in likelihood.information(theta)[1:])
    inverse = np.linalg.inv(expected)
    return inverse, inverse @ variance @ inverse
