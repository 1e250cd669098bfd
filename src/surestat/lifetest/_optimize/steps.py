"""Step functions, which can beat every finite fit when gamma > 0.

A wrongly predicted device costs at most 1 / gamma. So a model that says "never fails" on one side
of a plane through the design, and "always fails" on the other, has a finite cost, and may have the
least. Newton's method cannot see that from a local minimum. The planes that matter pass through
cells; the promising ones become further starts.
"""

import itertools
import math
from functools import lru_cache

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.lifetest._likelihood.base import Likelihood

# Parameters of shape (size, starts), and the member of the batch that each start belongs to.
Starts = tuple[Floats, Integers]

# Limits on the work: planes times cells to bound, and planes from which to restart.
_BUDGET = 100_000
_FEWEST_PLANES = 8
_PLANES_TRIED = 6
_ON_PLANE = 1e-9
# z at the cell nearest the plane: a steep finite fit, and the step itself.
_MARGINS = (3.0, 40.0)


def step_starts(
    likelihood: Likelihood, theta: Floats, excess: Floats, least: Floats, *, timed: bool
) -> list[Starts]:
    """Return starts near the steps that may cost less than `excess` above the cells' `least`.

    With `timed`, the last linear parameter is the shape, which may not be negative.
    """
    design = likelihood.predictor.linear
    normals = _normals(design, theta[: len(design)].mean(axis=1))
    if timed:
        normals = normals[:, normals[-1] > -_ON_PLANE]
    sides = normals.T.dot(design)
    # Cells on the plane are let off at their least cost, so this bounds the step from below.
    wrong_below, wrong_above = likelihood.counts / likelihood.gamma - least
    bounds = (sides > _ON_PLANE) @ wrong_above + (sides < -_ON_PLANE) @ wrong_below
    promising = bounds < excess
    if not promising.any():
        return []

    # Planes through more cells than it takes to fix them come several times.
    _, distinct = np.unique(normals.round(7), axis=1, return_index=True)
    best = distinct[bounds[distinct].argsort(axis=0, kind="stable")[:_PLANES_TRIED]]
    rank, members = np.nonzero(np.take_along_axis(promising, best, axis=0))
    planes, distances = best[rank, members], np.abs(sides)
    nearest = distances.min(axis=1, where=distances > _ON_PLANE, initial=np.inf)
    push = np.zeros((len(theta), len(members)))
    push[: len(design)] = normals[:, planes] / nearest[planes]
    return [(theta[:, members] + margin * push, members) for margin in _MARGINS]


def _normals(design: Floats, fitted: Floats) -> Floats:
    """Return unit normals, of both signs, of planes through the cells nearest the fitted one."""
    size, cells = design.shape
    subsets = _subsets(cells, size - 1)
    if (used := subsets.max(initial=0) + 1) < cells:
        subsets = np.abs(fitted @ design).argpartition(used)[subsets]
    # Gram-Schmidt leaves the part of the fitted normal that is square to the chosen cells.
    vectors = np.empty((size, size, subsets.shape[1]))
    vectors[:-1], vectors[-1] = design[:, subsets].swapaxes(0, 1), fitted[:, None]
    for j, vector in enumerate(vectors):
        length = np.sqrt((vector * vector).sum(axis=0))
        vector /= np.where(length > _ON_PLANE, length, np.inf)
        later = vectors[j + 1 :]
        later -= (later * vector).sum(axis=1, keepdims=True) * vector
    normals = vectors[-1][:, length > _ON_PLANE]
    return np.concatenate([normals, -normals], axis=1)


@lru_cache(maxsize=32)
def _subsets(cells: int, size: int) -> Integers:
    """Return all subsets, as columns, of as many cells as the budget allows."""
    planes, used = max(_BUDGET // (cells * max(size - 1, 1)), _FEWEST_PLANES), size
    while size and used < cells and math.comb(used + 1, size) <= planes:
        used += 1
    return np.array(list(itertools.combinations(range(used), size)), dtype=int).T
