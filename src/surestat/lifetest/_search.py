"""The search for the global minimum, for one set of counts or a batch of them.

Maximum likelihood with a constant shape is convex, so it comes first and starts everything else.
A varying shape or gamma > 0 can have several minima, and the lowest may lie at infinity. Further
starts look for those; if the best of all runs did not converge, there is no estimate.
"""

from collections.abc import Iterator

import numpy as np

from surestat._core.progress import track
from surestat._core.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.lifetest._model import Model
from surestat.lifetest._newton import FLAT, Minimum, minimise, solve
from surestat.lifetest._objective import BLOCK, Objective, Predictor
from surestat.lifetest._steps import step_starts

_CELLS_LEFT_OUT = 12
_WELL_FILLED = 5


def estimate(model: Model, gamma: float, counts: Floats) -> Minimum:
    """Return the estimates, in working coordinates, for counts of shape (2, cells, batch)."""
    return refine(model, gamma, regression(model, counts), counts)


def regression(model: Model, counts: Floats | None = None) -> Minimum:
    """Return maximum likelihood with a constant shape, of either sign."""
    objective = model.objective(0.0, counts)
    offset, linear, shape = model.working
    if len(shape):
        objective = objective.using(Predictor(offset, linear, shape[:0]))
    return minimise(objective, _least_squares(objective))


@np.errstate(all="ignore")
def refine(model: Model, gamma: float, first: Minimum, counts: Floats | None = None) -> Minimum:
    """Return the estimates at `gamma`, given the `regression` on the same counts."""
    usable = first.found & model.rises(first.theta)
    if not (gamma or model.n_shape > 1) or not usable.any():
        return Minimum(_padded(model, first.theta), first.value, usable)
    objective = model.objective(gamma, counts)
    best = minimise(objective, _padded(model, first.theta))
    starts, members = _further_starts(model, objective, best, usable)
    if len(members):
        best = _lowest(model, best, minimise(objective.take(members), starts), members)
    return best._replace(found=best.found & usable & model.rises(best.theta))


def simulate(
    model: Model, theta: Floats, gamma: float, runs: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Minimum]]:
    """Draw counts from the model at `theta`, and yield them in batches with their estimates."""
    tested = model.cells.tested.astype(np.int64)[:, None]
    probability = model.objective(0.0).outcomes(theta).probability[0]
    batches = blocks(runs, max(BLOCK // len(tested), 1))
    for batch in track(batches, "Resampling", len(batches)):
        failed = rng.binomial(tested, probability, (len(tested), batch.stop - batch.start))
        counts = np.array([failed, tested - failed], dtype=float)
        yield counts, estimate(model, gamma, counts)


@np.errstate(all="ignore")
def _least_squares(objective: Objective) -> Floats:
    """Regress the transformed shares of failures on the design."""
    offset, linear, shape = objective.predictor
    tested = objective.counts[0] + objective.counts[1]
    share = (objective.counts[0] + 0.5) / (tested + 1.0)
    weights = tested * share * (1.0 - share)
    z = objective.family.quantile(share) - offset
    matrix = Predictor(offset, linear, shape[:0]).hessian(z, 1.0, weights)
    theta, definite = solve(matrix, linear.dot(weights * z), FLAT)
    return np.where(definite, theta, 0.0)


def _further_starts(
    model: Model, objective: Objective, best: Minimum, usable: Mask
) -> tuple[Floats, Integers]:
    """Return more starts where one is not enough, and the member of the batch for each."""
    least = objective.losses(None)
    excess = np.where(usable, best.value - least.sum(axis=0), 0.0)
    doubtful = ~best.found | (excess > len(least) / (1 + objective.gamma) ** 2)
    if model.n_shape > 1 or objective.gamma > 0.5:
        doubtful |= objective.counts.min(axis=(0, 1)) < _WELL_FILLED
    members = np.flatnonzero(doubtful & usable)
    starts = best.theta[:, members]
    if len(members):
        starts, owners = _starts_without_cells(model, objective.take(members), starts)
        members = members[owners]
    if objective.gamma:
        steps, owners = step_starts(objective, best.theta, excess, least, timed=model.n_shape > 0)
        if len(owners):
            starts, members = np.hstack([starts, steps]), np.concatenate([members, owners])
    return starts, members


def _starts_without_cells(
    model: Model, objective: Objective, theta: Floats
) -> tuple[Floats, Integers]:
    """Return least squares without each ill-fitted cell, and all those three times as steep."""
    cells, batch = len(model.cells), theta.shape[1]
    misfit = objective.losses(theta) - objective.losses(None)
    left_out = (-misfit).argsort(axis=0)[: min(_CELLS_LEFT_OUT, BLOCK // (4 * cells))]
    owners = np.tile(np.arange(batch), len(left_out))
    counts = objective.counts.take(owners, axis=2)
    counts[:, left_out.ravel(), np.arange(len(owners))] = 0.0
    starts = _padded(model, _least_squares(model.objective(0.0, counts)))
    steeper = np.hstack([starts, theta])
    steeper[: len(model.working.linear)] *= 3.0
    return np.hstack([starts, steeper]), np.concatenate([owners, owners, np.arange(batch)])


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
