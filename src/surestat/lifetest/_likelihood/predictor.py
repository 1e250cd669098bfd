"""The predictor: standardised log time z as a function of the parameters, with its derivatives.

The last axis of every array is a batch of problems: starts, resamples or left-out cells. Numpy's
inner loops then stay long however few cells there are.
"""

from typing import Any, NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.linalg import gram


class Predictor(NamedTuple):
    """z = exp(shape' b) * (offset + linear' c), for the parameters theta = (c, b).

    Every set of coordinates that the fit and its bounds use has this form. `offset` has shape
    (points, 1), and `linear` and `shape` have shape (parameters, points).
    """

    offset: Floats
    linear: Floats
    shape: Floats

    def at(self, theta: Floats) -> tuple[Floats, Any]:
        """Return z and the factor exp(shape' b), each of shape (points, batch)."""
        if not len(self.shape):
            return self.offset + self.linear.T.dot(theta), 1.0
        split = len(self.linear)
        factor = np.exp(self.shape.T.dot(theta[split:]))
        return factor * (self.offset + self.linear.T.dot(theta[:split])), factor

    def gradient(self, z: Floats, factor: Any, slope: Floats) -> Floats:
        """Return the sum over points of slope * dz/dtheta."""
        if not len(self.shape):
            return self.linear.dot(slope)
        return np.concatenate([self.linear.dot(slope * factor), self.shape.dot(slope * z)])

    def hessian(self, z: Floats, factor: Any, curvature: Floats, slope: Any = 0.0) -> Floats:
        """Return the sum over points of curvature * dz dz' + slope * d2z."""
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
        """Return dz/dtheta, of shape (parameters, points), for a batch of one."""
        z, factor = self.at(theta)
        return np.concatenate([self.linear * np.transpose(factor), self.shape * z.T])
