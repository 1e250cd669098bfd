"""Newton's method on a batch of small problems, with a verdict for each.

A small gradient proves nothing here, since it also vanishes on the way to infinity. A problem has
converged only when its step is small and its Hessian is clearly positive definite.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from surestat._core.types import Floats, Mask

# The last step is still taken, and convergence is quadratic: the error is near its square.
_TOLERANCE = 4e-5
_LONGEST_STEP = 2.0
# Curvature below this share of the objective's scale counts as none.
FLAT = 1e-10
_ROUNDING = 1e-13
_SMALL = 20


class Problem(Protocol):
    """What Newton's method needs. `Objective` describes each method."""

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
    batch = start.shape[1]
    result = Minimum(np.empty(start.shape), np.empty(batch), np.empty(batch, dtype=bool))
    scale, members = problem.scale(), np.arange(batch)
    theta, step = start, 0.0 * start
    value: Floats = np.full(batch, np.inf)
    for evaluations_left in reversed(range(evaluations)):
        trial = theta - step
        trial_value, gradient, hessian = problem.derivatives(trial)
        trial_step, definite = solve(hessian, gradient, FLAT * scale)
        # Near the optimum the value changes by less than its rounding error.
        accepted = trial_value <= value * (1 + _ROUNDING)
        if not _all(definite):
            trial_step = _scoring_step(problem, trial, trial_step, ~definite, scale)
        if _all(accepted):
            theta, value, step = trial, trial_value, trial_step
        else:
            theta, value = np.where(accepted, trial, theta), np.where(accepted, trial_value, value)
            step, definite = np.where(accepted, trial_step, step / 2), definite & accepted

        size = np.maximum.reduce(np.abs(step), initial=0.0)
        if not _all(size <= _LONGEST_STEP):
            longest = np.maximum(_LONGEST_STEP, np.abs(theta).max(axis=0) / 2)
            step *= np.minimum(1.0, longest / size)
        moving = size > _TOLERANCE
        if evaluations_left and _all(moving):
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


def solve(matrix: Floats, vector: Floats, floor: float) -> tuple[Floats, Mask]:
    """Solve symmetric systems (n, n, batch), and say which have all pivots above `floor`.

    For many small systems, Gauss-Jordan elimination runs along the batch: LAPACK would be called
    once for each, and numpy's Cholesky factorisation fails as a whole if one is indefinite.
    """
    if vector.shape[1] == 1 and len(vector):
        factor, solution, failure = dposv(matrix[..., 0], vector)
        definite = not failure and all(root * root > floor for root in factor.diagonal().tolist())
        return solution * np.nan if failure else solution, np.array([definite])
    if len(vector) > _SMALL:
        each = (solve(matrix[..., [i]], vector[:, [i]], floor) for i in range(vector.shape[1]))
        solutions, verdicts = zip(*each, strict=True)
        return np.hstack(solutions), np.hstack(verdicts)
    system = np.concatenate([matrix, vector[:, None]], axis=1)
    pivots = np.empty(vector.shape)
    for j, equation in enumerate(system):
        pivots[j] = pivot = equation[j]
        scaled = equation / pivot
        system -= system[:, j, None] * scaled
        equation[...] = scaled
    return system[:, -1], np.minimum.reduce(pivots, initial=np.inf) > floor


def _scoring_step(
    problem: Problem, theta: Floats, step: Floats, indefinite: Mask, scale: float
) -> Floats:
    """Replace the steps of `indefinite` Hessians by Fisher scoring, which always descends."""
    members = np.flatnonzero(indefinite)
    gradient, expected, _ = problem.take(members).information(theta[:, members])
    ridge = FLAT * (scale + np.trace(expected)) * np.eye(len(theta))[:, :, None]
    scoring, _ = solve(expected + ridge, gradient, 0.0)
    # On a plateau, such as the approach to a step function, nothing is left to gain.
    step[:, members] = scoring * ((scoring * gradient).sum(axis=0) > FLAT * scale)
    return step


def _all(mask: Mask) -> bool:
    # A third of the cost of mask.all(), which counts when a whole fit takes 200 microseconds.
    return np.count_nonzero(mask) == len(mask)
