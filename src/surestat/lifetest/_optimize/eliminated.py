"""A fast restricted fit, where the constraint can be solved for one coefficient.

With a constant shape, a mean life, an acceleration factor and an activation energy each have the
form psi = k'a + m(beta). In working coordinates a = -c / beta, so holding psi fixes k'c as a
function of beta alone, and Newton's method can run on the other parameters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Derivatives, Likelihood
from surestat.lifetest._likelihood.linalg import solve
from surestat.lifetest._optimize.newton import minimise
from surestat.lifetest._optimize.restricted import Restricted

# Relative steps of the central differences in beta.
_STEPS = np.array([-1e-4, 0.0, 1e-4])


@np.errstate(all="ignore")
def restrict_linear(
    likelihood: Likelihood,
    weights: Floats,
    required: Callable[[Floats], Floats],
    start: Floats,
    warm: bool,
) -> Restricted | None:
    """Return the minimum under weights'theta = required(beta), where beta is the last parameter."""
    problem = _Eliminated(likelihood, weights, required)
    if not warm:
        # Step onto the surface along the direction that raises the loss least.
        lifted, _, normal, _ = problem.lift(start[problem.free])
        direction, _ = solve(likelihood.information(start)[1], normal, 0.0)
        moved = start + direction * np.vdot(normal, lifted - start) / np.vdot(normal, direction)
        start = moved if moved[-1] * start[-1] > 0 else start
    end = minimise(problem, start[problem.free])
    if not end.found[0]:
        return None
    theta, tangents, normal, bending = problem.lift(end.theta)

    def curvature(gradient: Floats, hessian: Floats) -> Floats:
        return problem.reduce(tangents, bending, gradient, hessian)

    return Restricted(likelihood, theta, end.value[0], normal, curvature)


class _Eliminated:
    """The loss as a function of all parameters but the one with the largest weight."""

    def __init__(
        self, likelihood: Likelihood, weights: Floats, required: Callable[[Floats], Floats]
    ) -> None:
        self.likelihood, self.required, self.noise = likelihood, required, likelihood.noise
        self.solved = int(np.abs(weights).argmax())
        self.pivot = weights[self.solved]
        self.weights = weights[:, None] / self.pivot
        self.free = np.arange(len(weights)) != self.solved
        self.identity = np.eye(len(weights))[:, self.free]

    def lift(self, position: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Return theta, its derivative, the normal, and the solved one's curvature in beta."""
        theta = self.identity.dot(position)
        steps = _STEPS * theta[-1, 0]
        below, value, above = (self.required(theta[-1, 0] + steps) / self.pivot).tolist()
        theta[self.solved] = value - np.vdot(self.weights, theta)
        normal, step, bending = self.weights.copy(), steps[2], 0.0
        if above != below or above != value:
            normal[-1] -= (above - below) / (2 * step)
            bending = (above - 2 * value + below) / step**2
        tangents = self.identity.copy()
        tangents[self.solved] = -normal[self.free, 0]
        return theta, tangents, normal, bending

    def reduce(self, tangents: Floats, bending: float, gradient: Floats, hessian: Floats) -> Floats:
        """Return the Hessian in the free parameters."""
        reduced = tangents.T.dot(hessian[..., 0]).dot(tangents)
        reduced[-1:, -1:] += gradient[self.solved, 0] * bending
        return reduced

    def derivatives(self, position: Floats) -> Derivatives:
        theta, tangents, _, bending = self.lift(position)
        value, gradient, hessian = self.likelihood.derivatives(theta)
        reduced = self.reduce(tangents, bending, gradient, hessian)
        return value, tangents.T.dot(gradient), reduced[..., None]

    def information(self, position: Floats) -> Derivatives:
        theta, tangents, _, _ = self.lift(position)
        gradient, *matrices = self.likelihood.information(theta)
        expected, variance = ((tangents.T @ m[..., 0] @ tangents)[..., None] for m in matrices)
        return tangents.T @ gradient, expected, variance

    def take(self, members: Any) -> "_Eliminated":
        return self

    def scale(self) -> float:
        return self.likelihood.scale()
