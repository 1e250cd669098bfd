"""The estimator under a hypothesis m(theta) = 0, and the Rao statistic there.

The hypothesis is a surface. A chart gives it free coordinates, in which the same Newton's method
serves: move along the tangent plane, then back onto the surface in a fixed direction.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Derivatives, Likelihood
from surestat.lifetest._likelihood.linalg import solve
from surestat.lifetest._optimize.newton import minimise

# From parameters (size, batch) to values (constraints, batch).
Constraint = Callable[[Floats], Floats]

# The step of central differences, which balances rounding against truncation.
_DIFFERENCE = 5e-5
# A chart is good only near its origin, so a long descent moves on to a new one.
_CHARTS, _EVALUATIONS = 3, 20
# Beyond this rise, the start lies outside the region where the divergence is convex.
_FAR = 12.0


class Restricted(NamedTuple):
    """A minimum of `likelihood` on a surface whose `normals` have shape (size, constraints).

    `curvature` turns the gradient and the Hessian into the Hessian within the surface. Its
    coordinates, with the one constraint whose gradient is `normals`, have a Jacobian of 1.
    """

    likelihood: Likelihood
    theta: Floats
    value: float
    normals: Floats
    curvature: Callable[[Floats, Floats], Floats] | None = None

    @np.errstate(all="ignore")
    def log_tail_factor(self) -> float:
        """Return log(|Lagrange multiplier| sqrt(det curvature)), for a single constraint."""
        assert self.curvature is not None
        _, gradient, hessian = self.likelihood.derivatives(self.theta)
        multiplier = np.vdot(gradient, self.normals) / np.vdot(self.normals, self.normals)
        determinant = np.linalg.det(self.curvature(gradient, hessian))
        return float(np.log(abs(multiplier)) + 0.5 * np.log(determinant))

    @np.errstate(all="ignore")
    def rao(self) -> float:
        """Return U'Q (Q'CQ)^-1 Q'U with Q = J^-1 normals, or NaN where J is singular."""
        gradient, expected, variance = self.likelihood.information(self.theta)
        if self.normals.shape[1] == 1:  # The case of every bound, so it is kept cheap.
            q, _ = solve(expected, self.normals, 0.0)
            return float(np.vdot(gradient, q) ** 2 / np.vdot(q, variance[..., 0].dot(q)))
        gradient, expected, variance = gradient[:, 0], expected[..., 0], variance[..., 0]
        try:
            q = np.linalg.solve(expected, self.normals)
            score = gradient @ q
            return float(score @ np.linalg.solve(q.T @ variance @ q, score))
        except np.linalg.LinAlgError:
            return np.nan


def jacobian(function: Constraint, theta: Floats) -> Floats:
    """Return the (size, constraints) derivative at one `theta`, by central differences."""
    steps = _DIFFERENCE * np.eye(len(theta))
    values = function(np.concatenate([theta + steps, theta - steps], axis=1))
    return (values[:, : len(theta)] - values[:, len(theta) :]).T / (2 * _DIFFERENCE)


@np.errstate(all="ignore")
def restrict(likelihood: Likelihood, constraint: Constraint, start: Floats) -> Restricted | None:
    """Return the minimum under `constraint`, or None if there is no finite one."""
    found = [_descend(likelihood, constraint, start)]
    if likelihood.gamma and (
        not found[0] or found[0].value > likelihood.losses(start).sum() + _FAR
    ):
        pilot = _descend(replace(likelihood, gamma=0.0), constraint, start)
        found.append(pilot and _descend(likelihood, constraint, pilot.theta))
    return min(filter(None, found), key=lambda restricted: restricted.value, default=None)


def _descend(likelihood: Likelihood, constraint: Constraint, theta: Floats) -> Restricted | None:
    try:
        for _ in range(_CHARTS):
            chart = _Chart(likelihood, constraint, theta)
            end = minimise(chart, np.zeros((chart.tangents.shape[1], 1)), evaluations=_EVALUATIONS)
            theta = chart.lift(end.theta)
            if not np.isfinite(theta).all():
                break
            if end.found[0]:
                normals = jacobian(constraint, theta)
                curvature = partial(_curvature_within, constraint, theta, normals)
                return Restricted(likelihood, theta, end.value[0], normals, curvature)
    except np.linalg.LinAlgError:
        pass  # The surface has no tangent plane here, or the data no information.
    return None


class _Chart:
    """The loss as a function of coordinates on the surface, for a batch of one."""

    def __init__(self, likelihood: Likelihood, constraint: Constraint, origin: Floats) -> None:
        self.likelihood, self.constraint, self.origin = likelihood, constraint, origin
        self.noise = likelihood.noise
        normals = jacobian(constraint, origin)
        self.tangents = np.linalg.qr(normals, mode="complete").Q[:, normals.shape[1] :]
        # Of all ways back to the surface, this one raises the loss least.
        direction = np.linalg.solve(likelihood.information(origin)[1][..., 0], normals)
        self.return_path = np.linalg.qr(direction).Q

    def lift(self, position: Floats) -> Floats:
        """Return the point of the surface at `position`, or NaN: a damped Newton's method."""
        theta = self.origin + self.tangents @ position
        for _ in range(30):
            inverse = np.linalg.inv(jacobian(self.constraint, theta).T @ self.return_path)
            step = self.return_path @ inverse @ self.constraint(theta)
            length = np.linalg.norm(step)
            if not length > 1e-7 or np.abs(inverse @ self.constraint(theta - step)).max() < 1e-12:
                return theta - step
            for _ in range(12):
                if np.linalg.norm(inverse @ self.constraint(theta - step)) < length:
                    break
                step /= 2
            else:
                break
            theta = theta - step
        return theta * np.nan

    def derivatives(self, position: Floats) -> Derivatives:
        theta = self.lift(position)
        value, gradient, hessian = self.likelihood.derivatives(theta)
        tangents, per_constraint = self._frame(theta)
        multipliers = gradient[:, 0] @ per_constraint
        bending = _second_differences(lambda at: multipliers @ self.constraint(at), theta, tangents)
        reduced = tangents.T @ hessian[..., 0] @ tangents - bending
        return value, tangents.T @ gradient, reduced[..., None]

    def information(self, position: Floats) -> Derivatives:
        theta = self.lift(position)
        gradient, *matrices = self.likelihood.information(theta)
        tangents, _ = self._frame(theta)
        expected, variance = ((tangents.T @ m[..., 0] @ tangents)[..., None] for m in matrices)
        return tangents.T @ gradient, expected, variance

    def take(self, members: Any) -> "_Chart":
        return self

    def scale(self) -> float:
        return self.likelihood.scale()

    def _frame(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the derivative of `lift`, and how theta moves per unit of each constraint."""
        normals = jacobian(self.constraint, theta)
        per_constraint = self.return_path @ np.linalg.inv(normals.T @ self.return_path)
        return self.tangents - per_constraint @ normals.T @ self.tangents, per_constraint


def _curvature_within(
    constraint: Constraint, theta: Floats, normal: Floats, gradient: Floats, hessian: Floats
) -> Floats:
    length = np.linalg.norm(normal)
    tangents = np.linalg.qr(normal, mode="complete").Q[:, 1:]
    multiplier = np.vdot(gradient, normal) / length**2
    bending = _second_differences(lambda at: multiplier * constraint(at)[0], theta, tangents)
    curvature = tangents.T @ hessian[..., 0] @ tangents - bending
    curvature[:1] *= length**2  # A unit of the constraint is 1 / length long.
    return curvature


def _second_differences(function: Constraint, theta: Floats, directions: Floats) -> Floats:
    steps = _DIFFERENCE * np.hstack([np.zeros_like(theta), directions])
    values = np.array([function(theta + steps + step[:, None]) for step in steps.T])
    return (values[1:, 1:] - values[:1, 1:] - values[1:, :1] + values[0, 0]) / _DIFFERENCE**2
