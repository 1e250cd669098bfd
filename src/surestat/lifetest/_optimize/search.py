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
from surestat.lifetest._likelihood.base import BLOCK, Likelihood
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._likelihood.linalg import FLAT, solve
from surestat.lifetest._likelihood.predictor import Predictor
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.newton import Minimum, minimise
from surestat.lifetest._optimize.steps import Starts, step_starts

# The worst-fitted cells that each get a start without them.
_CELLS_LEFT_OUT = 12
# The usual least count of each outcome at which a cell is near its normal limit.
_WELL_FILLED = 5
# Up to this gamma, a constant shape that fits well has shown no second minimum in simulations.
_MILD_GAMMA = 0.3
# With this many cells, failures and survivors, no few of them can make a second minimum.
_MANY_CELLS, _MANY_OUTCOMES = 100_000, 1_000


def estimate(model: Model, gamma: float, counts: Floats, near: Floats | None = None) -> Minimum:
    """Return the estimates, in working coordinates, for counts of shape (2, cells, batch).

    `near` are the parameters of a fit to similar counts.
    """
    # For one-shot counts, least squares is as close a start, and safe where the shape is negative.
    start = None if model.cells.one_shot and not model.duds else near
    first = regression(model, counts, start)
    return refine(model, gamma, first, counts)


@np.errstate(all="ignore")
def regression(model: Model, counts: Floats | None = None, start: Floats | None = None) -> Minimum:
    """Return maximum likelihood with a constant shape, which one-shot data allow to be negative."""
    likelihood = _with_constant_shape(model, counts)
    if start is not None:
        batch = likelihood.counts.shape[2]
        return minimise(likelihood, start[: len(model.working.linear)].repeat(batch, axis=1))
    if len(model.cells) > _MANY_CELLS:
        # The fit to a sample of the cells is a closer start than least squares, and a cheaper one.
        sample = likelihood.on_cells(slice(None, None, len(model.cells) // BLOCK + 1))
        if (pilot := minimise(sample, sample.initial())).found.all():
            return minimise(likelihood, pilot.theta)
    return minimise(likelihood, likelihood.initial())


@np.errstate(all="ignore")
def refine(model: Model, gamma: float, first: Minimum, counts: Floats | None = None) -> Minimum:
    """Return the estimates at `gamma`, given the `regression` on the same counts."""
    usable = first.found & model.rises(first.theta)
    if not (gamma or model.n_shape > 1) or not usable.any():
        return Minimum(_padded(model, first.theta), first.value, usable)
    likelihood = model.likelihood(gamma, counts)
    best = minimise(likelihood, _padded(model, first.theta))
    if further := _further_starts(model, likelihood, best, usable):
        starts, members = map(np.hstack, zip(*further, strict=True))
        best = _lowest(model, best, minimise(likelihood.take(members), starts), members)
    if model.n_shape > 1:
        # Next to a curved valley of minima the Hessian can be definite, but J cannot.
        gradient, expected, _ = likelihood.information(best.theta)
        usable &= solve(expected, gradient, FLAT * likelihood.scale())[1]
    return best._replace(found=best.found & usable & model.rises(best.theta))


def simulate(
    model: Model, theta: Floats, gamma: float, runs: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Minimum]]:
    """Draw counts from the model at `theta`, and yield them in batches with their estimates."""
    likelihood = model.likelihood(0.0)
    batches = blocks(runs, max(BLOCK // len(model.cells), 1))
    for batch in track(batches, "Resampling", len(batches)):
        counts = likelihood.resample(theta, batch.stop - batch.start, rng)
        yield counts, estimate(model, gamma, counts, theta)


def _with_constant_shape(model: Model, counts: Floats | None) -> Likelihood:
    likelihood, (offset, linear, shape) = model.likelihood(0.0, counts), model.working
    return likelihood.using(Predictor(offset, linear, shape[:0])) if len(shape) else likelihood


def _further_starts(
    model: Model, likelihood: Likelihood, best: Minimum, usable: Mask
) -> list[Starts]:
    """Return more starts for the members of the batch that could have a lower minimum."""
    if not isinstance(likelihood, Binomial):
        return []
    if not model.cells.one_shot or model.duds:
        members = np.flatnonzero(usable)
        return [(_steeper(model, best.theta[:, members]), members)]
    if len(model.cells) > _MANY_CELLS and likelihood.scale() > _MANY_OUTCOMES and best.found.all():
        return []
    gamma, least = likelihood.gamma, likelihood.saturated_losses()
    excess = np.where(usable, best.value - least.sum(axis=0), -np.inf)
    # A fit whose deviance is twice the number of cells may be a compromise with a wrong cell.
    doubtful = ~best.found | (excess > len(least) / (1 + gamma) ** 2)
    if model.n_shape > 1 or gamma > _MILD_GAMMA:
        doubtful |= likelihood.counts.min(axis=(0, 1)) < _WELL_FILLED
    starts = []
    if gamma:
        # A step that loses by less than one device may hide a steep fit that wins.
        starts = step_starts(
            likelihood, best.theta, excess + 1 / gamma, least, timed=model.n_shape > 0
        )
        if starts:
            near_step = np.unique(starts[0][1])
            starts.append((_steeper(model, best.theta[:, near_step]), near_step))
    if len(members := np.flatnonzero(doubtful & usable)):
        others = _alternative_starts(model, likelihood.take(members), best.theta[:, members])
        starts += [(theta, members) for theta in others]
    return starts


def _alternative_starts(model: Model, likelihood: Binomial, theta: Floats) -> list[Floats]:
    """Return least squares without each ill-fitted cell, steeper fits, and tilted shapes."""
    count, split = min(_CELLS_LEFT_OUT, BLOCK // (4 * len(model.cells))), len(model.working.linear)
    if not count:
        return [_steeper(model, theta)]
    left_out = (likelihood.saturated_losses() - likelihood.losses(theta)).argsort(axis=0)[:count]
    counts = np.tile(likelihood.counts, len(left_out))
    counts[:, left_out.ravel(), np.arange(left_out.size)] = 0.0
    starts = np.hsplit(_padded(model, model.likelihood(0.0, counts).initial()), len(left_out))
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
