"""The search for the global minimum, for one set of counts or a batch of them.

Maximum likelihood with a constant shape is convex, so it comes first and starts everything else.
A varying shape or gamma > 0 can have several minima, and the lowest may lie at infinity. Further
starts look for those; if the best of all runs did not converge, there is no estimate.
"""

from collections.abc import Iterator

import numpy as np

from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.lifetest._model import Model
from surestat.lifetest._newton import FLAT, Minimum, minimise, solve
from surestat.lifetest._objective import BLOCK, Objective, Predictor, gram
from surestat.lifetest._steps import Starts, step_starts

_CELLS_LEFT_OUT = 12
_WELL_FILLED = 5
# Up to this gamma, a constant shape that fits well has shown no second minimum in simulations.
_MILD = 0.3
# Devices added to each outcome, so that shares of 0 and 1 have a finite transform.
_PRIOR = 0.15
# With this many cells, failures and survivors, no few of them can make a second minimum.
_MANY_CELLS, _MANY_OUTCOMES = 100_000, 1_000


def estimate(model: Model, gamma: float, counts: Floats) -> Minimum:
    """Return the estimates, in working coordinates, for counts of shape (2, cells, batch)."""
    return refine(model, gamma, regression(model, counts), counts)


@np.errstate(all="ignore")
def regression(model: Model, counts: Floats | None = None) -> Minimum:
    """Return maximum likelihood with a constant shape, of either sign."""
    objective = model.objective(0.0, counts)
    offset, linear, shape = model.working
    if len(shape):
        objective = objective.using(Predictor(offset, linear, shape[:0]))
    if len(model.cells) > _MANY_CELLS:
        # The fit to a sample of the cells is a closer start than least squares, and a cheaper one.
        sample = objective.on_cells(slice(None, None, len(model.cells) // BLOCK + 1))
        if (pilot := minimise(sample, _least_squares(sample))).found.all():
            return minimise(objective, pilot.theta)
    return minimise(objective, _least_squares(objective))


@np.errstate(all="ignore")
def refine(model: Model, gamma: float, first: Minimum, counts: Floats | None = None) -> Minimum:
    """Return the estimates at `gamma`, given the `regression` on the same counts."""
    usable = first.found & model.rises(first.theta)
    if not (gamma or model.n_shape > 1) or not usable.any():
        return Minimum(_padded(model, first.theta), first.value, usable)
    objective = model.objective(gamma, counts)
    best = minimise(objective, _padded(model, first.theta))
    if further := _further_starts(model, objective, best, usable):
        starts, members = map(np.hstack, zip(*further, strict=True))
        best = _lowest(model, best, minimise(objective.take(members), starts), members)
    if model.n_shape > 1:
        # Next to a curved valley of minima the Hessian can be definite, but J cannot.
        gradient, expected, _ = objective.information(best.theta)
        usable &= solve(expected, gradient, FLAT * objective.scale())[1]
    return best._replace(found=best.found & usable & model.rises(best.theta))


def simulate(
    model: Model, theta: Floats, gamma: float, runs: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Minimum]]:
    """Draw counts from the model at `theta`, and yield them in batches with their estimates."""
    tested = np.rint(model.cells.tested).astype(np.int64)[:, None]
    probability = model.objective(0.0).outcomes(theta).probability[0]
    batches = blocks(runs, max(BLOCK // len(tested), 1))
    for batch in track(batches, "Resampling", len(batches)):
        failed = rng.binomial(tested, probability, (len(tested), batch.stop - batch.start))
        counts = np.array([failed, tested - failed], dtype=float)
        yield counts, estimate(model, gamma, counts)


def _least_squares(objective: Objective) -> Floats:
    """Regress the transformed shares of failures on the design."""
    offset, linear, _ = objective.predictor
    tested = objective.counts[0] + objective.counts[1]
    share = (objective.counts[0] + _PRIOR) / (tested + 2 * _PRIOR)
    weights = tested * share * (1.0 - share)
    z = objective.family.quantile(share) - offset
    theta, definite = solve(gram(linear, linear, weights), linear.dot(weights * z), FLAT)
    return np.where(definite, theta, 0.0)


def _further_starts(
    model: Model, objective: Objective, best: Minimum, usable: Mask
) -> list[Starts]:
    """Return more starts for the members of the batch that could have a lower minimum."""
    if len(model.cells) > _MANY_CELLS and objective.scale() > _MANY_OUTCOMES and best.found.all():
        return []
    gamma, least = objective.gamma, objective.losses(None)
    excess = np.where(usable, best.value - least.sum(axis=0), -np.inf)
    # A fit whose deviance is twice the number of cells may be a compromise with a wrong cell.
    doubtful = ~best.found | (excess > len(least) / (1 + gamma) ** 2)
    if model.n_shape > 1 or gamma > _MILD:
        doubtful |= objective.counts.min(axis=(0, 1)) < _WELL_FILLED
    starts = []
    if gamma:
        # A step that loses by less than one device may hide a steep fit that wins.
        starts = step_starts(
            objective, best.theta, excess + 1 / gamma, least, timed=model.n_shape > 0
        )
        if starts:
            near_step = np.unique(starts[0][1])
            starts.append((_steeper(model, best.theta[:, near_step]), near_step))
    if len(members := np.flatnonzero(doubtful & usable)):
        others = _other_readings(model, objective.take(members), best.theta[:, members])
        starts += [(theta, members) for theta in others]
    return starts


def _other_readings(model: Model, objective: Objective, theta: Floats) -> list[Floats]:
    """Return least squares without each ill-fitted cell, steeper fits, and tilted shapes."""
    count, split = min(_CELLS_LEFT_OUT, BLOCK // (4 * len(model.cells))), len(model.working.linear)
    if not count:
        return [_steeper(model, theta)]
    left_out = (objective.losses(None) - objective.losses(theta)).argsort(axis=0)[:count]
    counts = np.tile(objective.counts, len(left_out))
    counts[:, left_out.ravel(), np.arange(left_out.size)] = 0.0
    starts = np.hsplit(_padded(model, _least_squares(model.objective(0.0, counts))), len(left_out))
    starts += [_steeper(model, start) for start in (theta, *starts)]
    for slope in np.eye(len(theta))[split : split + count, :, None]:
        starts += [_steeper(model, starts[0]) + tilt * slope for tilt in (-5, -2, 2, 5)]
    return starts


def _steeper(model: Model, theta: Floats) -> Floats:
    """Return the same scale with three times the shape."""
    split = len(model.working.linear)
    return np.concatenate([3.0 * theta[:split], theta[split:]])


def _lowest(model: Model, best: Minimum, others: Minimum, members: Integers) -> Minimum:
    """Return the lowest run of each member. One that did not converge must win clearly."""
    batch = np.arange(len(best.value))
    runs = Minimum(*(np.concatenate(pair, axis=-1) for pair in zip(best, others, strict=True)))
    owners = np.concatenate([batch, members])
    rank = np.where(model.rises(runs.theta), runs.value * np.where(runs.found, 1, 1 + 1e-9), np.inf)
    order = np.lexsort([rank, owners])
    winners = order[owners[order].searchsorted(batch)]
    return Minimum(runs.theta[:, winners], runs.value[winners], runs.found[winners])


def _padded(model: Model, theta: Floats) -> Floats:
    """Extend a constant shape by slopes of zero."""
    missing = len(model.names) - len(theta)
    return np.concatenate([theta, np.zeros((missing, theta.shape[1]))]) if missing else theta
