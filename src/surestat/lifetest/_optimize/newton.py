"""Newton's method on a batch of small problems, with a verdict for each.

A small gradient proves nothing here, since it also vanishes on the way to infinity. A problem has
converged only when its step is small and its Hessian is clearly positive definite.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from surestat._core.types import Floats, Mask
from surestat.lifetest._likelihood.linalg import FLAT, solve, solve_one

# The last step is still taken, and convergence is quadratic: the error is near its square.
_TOLERANCE = 4e-5
# In standardised coordinates. The quadratic model is seldom good any further.
_LONGEST_STEP = 2.0
# Relative rounding error of a loss.
_ROUNDING = 1e-13


class Problem(Protocol):
    """What Newton's method needs. `Likelihood` describes each method."""

    @property
    def noise(self) -> float: ...
    def derivatives(self, theta: Floats) -> tuple[Floats, Floats, Floats]: ...
    def information(self, theta: Floats) -> tuple[Floats, Floats, Floats]: ...
    def take(self, members: Any) -> "Problem": ...
    def scale(self) -> float: ...


class Minimum(NamedTuple):
    """Where each member of the batch ended. `theta` is an estimate only where `found`."""

    theta: Floats
    value: Floats
    found: Mask


@np.errstate(all="ignore")  # A step that overflows gives NaN, and is halved like any bad step.
def minimise(problem: Problem, start: Floats, *, evaluations: int = 150) -> Minimum:
    """Descend from `start`, of shape (parameters, batch)."""
    if (batch := start.shape[1]) == 1:
        return _minimise_one(problem, start, evaluations)
    result = Minimum(np.empty(start.shape), np.empty(batch), np.empty(batch, dtype=bool))
    scale, members = problem.scale(), np.arange(batch)
    theta, step = start, 0.0 * start
    value: Floats = np.full(batch, np.inf)
    for evaluations_left in reversed(range(evaluations)):
        trial = theta - step
        trial_value, gradient, hessian = problem.derivatives(trial)
        trial_step, definite = solve(hessian, gradient, FLAT * scale)
        # Near the optimum the value changes by less than its rounding error.
        accepted = trial_value <= value + (_ROUNDING * np.abs(value) + problem.noise)
        if not definite.all():
            trial_step = _scoring_step(problem, trial, trial_step, ~definite, scale)
        if accepted.all():
            theta, value, step = trial, trial_value, trial_step
        else:
            theta, value = np.where(accepted, trial, theta), np.where(accepted, trial_value, value)
            step, definite = np.where(accepted, trial_step, step / 2), definite & accepted

        size = np.maximum.reduce(np.abs(step), initial=0.0)
        if not (size <= _LONGEST_STEP).all():
            longest = np.maximum(_LONGEST_STEP, np.abs(theta).max(axis=0) / 2)
            step *= np.minimum(1.0, longest / size)
        moving = size > _TOLERANCE
        if evaluations_left and moving.all():
            continue
        found = definite & (size <= _TOLERANCE)
        ended = Minimum(theta - step * found, value, found)
        if not (evaluations_left and moving.any()) and len(members) == batch:
            return ended
        result.theta[:, members], result.value[members], result.found[members] = ended
        if not len(going := np.flatnonzero(moving)):
            break
        problem, members = problem.take(going), members[going]
        theta, step, value = theta.take(going, axis=1), step.take(going, axis=1), value[going]
    return result


def _minimise_one(problem: Problem, theta: Floats, evaluations: int) -> Minimum:
    """Take the same steps for a single problem. Plain floats save a third of a small fit's time."""
    scale, trial, value, step = problem.scale(), theta, math.inf, 0.0 * theta
    for _ in range(evaluations):
        trial_value, gradient, hessian = problem.derivatives(trial)
        definite = False
        if (reached := trial_value.item()) <= value + (_ROUNDING * abs(value) + problem.noise):
            theta, value = trial, reached
            step, definite = solve_one(hessian, gradient, FLAT * scale)
            if not definite:
                step = _scoring_step(problem, theta, step, np.ones(1, dtype=bool), scale)
        else:
            step = step / 2
        entries = step.ravel().tolist()
        size = math.nan if math.isnan(sum(entries)) else max(map(abs, entries), default=0.0)
        if not size > _TOLERANCE:
            found = definite and size <= _TOLERANCE
            return Minimum(theta - step if found else theta, np.array([value]), np.array([found]))
        if size > _LONGEST_STEP:
            step = step * min(1.0, max(_LONGEST_STEP, np.abs(theta).max() / 2) / size)
        trial = theta - step
    return Minimum(theta, np.array([value]), np.array([False]))


def _scoring_step(
    problem: Problem, theta: Floats, step: Floats, indefinite: Mask, scale: float
) -> Floats:
    """Replace the steps of `indefinite` Hessians by Fisher scoring, which always descends."""
    members = np.flatnonzero(indefinite)
    gradient, expected, _ = problem.take(members).information(theta[:, members])
    ridge = FLAT * (scale + np.trace(expected)) * np.eye(len(theta))[:, :, None]
    scoring, definite = solve(expected + ridge, gradient, 0.0)
    if not definite.all() and np.isfinite(expected).all():
        # An observed information can be indefinite too. Its eigenvalues' sizes still descend.
        sizes, vectors = np.linalg.eigh(expected.T)
        scoring, _ = solve(
            ((vectors * np.abs(sizes)[:, None]) @ vectors.mT).T + ridge, gradient, 0.0
        )
    # On a plateau, such as the approach to a step function, nothing is left to gain.
    step[:, members] = scoring * ((scoring * gradient).sum(axis=0) > FLAT * scale)
    return step
