"""The nearest neighbours of the first few thousand fitting rows, by their numeric columns."""

from dataclasses import dataclass

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.grid import CLIP
from surestat.twosample._omnibus.features.surprise.scores import FittedRows, SurpriseModel

_NEIGHBOURS = 10
_FEWEST_ROWS = 3 * _NEIGHBOURS
_MOST_ROWS = 4096
_INDEX_RANGE = 2**10
_MOST_DISTANCES = _INDEX_RANGE**2  # So no more than 1,024 rows can be neighbours.
_BLOCK_ROWS = 256
_CLUSTER_ROWS = 40
_MANY_COLUMNS = 16


@dataclass(frozen=True)
class Neighbours:
    """Centred (rows, columns) `points`, and the (neighbours, rows) `nearest`, the closest first."""

    points: Floats
    nearest: Integers

    def count_clusters(self, bins: Integers, count: int) -> Floats:
        """Return the (bins, neighbours) counts of the rows that have each neighbour close by.

        These are overlapping Voronoi cells, far smaller than a landmark's neighbourhood.
        """
        numbers = np.cumsum(np.bincount(self.nearest.ravel()) > 0) - 1
        rows, cells = len(self.points), int(numbers[-1]) + 1
        closest = numbers[self.nearest[: -(-_CLUSTER_ROWS * cells // rows)]]
        counts = np.bincount((bins[:rows] * cells + closest).ravel(), None, (count + 1) * cells)
        return counts.reshape(-1, cells)[:-1].astype(float)


def find_neighbours(model: SurpriseModel, fitted: FittedRows) -> Neighbours | None:
    """Return the neighbours, or None where rows are few or no number varies."""
    numbers = [fitted.readings[j].values[:_MOST_ROWS] for j in model.additive.full]
    if not numbers or len(numbers[0]) < _FEWEST_ROWS:
        return None
    points = np.array(numbers, float).clip(-CLIP, CLIP).T.copy()
    points -= points.mean(axis=0)
    return Neighbours(points, _nearest_neighbours(points))


def squared_norms(rows: Floats) -> Floats:
    """Return the squared length of each row."""
    return np.einsum("ij,ij->i", rows, rows)


def _nearest_neighbours(points: Floats) -> Integers:
    """Return the (neighbours, rows) nearest other rows, among as many rows as are cheap."""
    norms = squared_norms(points)[:, None]
    left = np.hstack([points, norms, np.ones_like(norms)])
    right = np.hstack([-2 * points, np.ones_like(norms), norms])  # left @ right.T is a distance.
    chosen = np.arange(min(_MOST_DISTANCES // len(points), len(points)))
    if len(chosen) < len(points) and points.shape[1] >= _MANY_COLUMNS:
        # Random rows can miss a small cluster, whose rows are then the farthest from all of them.
        random = len(chosen) - len(chosen) // 4
        uncovered = (right[:random] @ left[random:].T).min(axis=0)
        chosen[random:] = random + np.argsort(-uncovered)[: len(chosen) - random]

    right, indices, nearest = right[chosen].T, np.arange(len(chosen), dtype=np.int32), []
    for block in blocks(len(points), _BLOCK_ROWS):
        distances = np.abs(left[block] @ right, dtype=np.float32)
        own = np.flatnonzero((block.start <= chosen) & (chosen < block.stop))
        distances[chosen[own] - block.start, own] = np.inf
        # With its index in a distance's last bits, a plain partition does, at thrice the speed.
        keys = distances.view(np.int32) & -_INDEX_RANGE | indices
        keys.partition(_NEIGHBOURS - 1)
        nearest.append(np.sort(keys[:, :_NEIGHBOURS]) % _INDEX_RANGE)
    return chosen[np.vstack(nearest).T.copy()]
