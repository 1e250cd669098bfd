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


@dataclass(frozen=True)
class Neighbours:
    """Centred (rows, columns) `points`, and the (neighbours, rows) `nearest`, the closest first."""

    points: Floats
    nearest: Integers

    def count_clusters(self, bins: Integers, count: int) -> Floats:
        """Return the (bins, neighbours) counts of the rows that have each neighbour close by.

        These are overlapping Voronoi cells, far smaller than a landmark's neighbourhood.
        """
        rows, cells = len(self.points), int(self.nearest.max()) + 1
        closest = self.nearest[: -(-_CLUSTER_ROWS * cells // rows)]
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
    """Return the (neighbours, rows) nearest other rows, among as many first rows as are cheap."""
    count = min(_MOST_DISTANCES // len(points), len(points))
    norms, nearest = squared_norms(points)[:, None], []
    rows = np.hstack([points, norms, np.ones_like(norms)])
    to_distance = np.hstack([-2 * points, np.ones_like(norms), norms])[:count].T
    for block in blocks(len(rows), _BLOCK_ROWS):
        distances = np.abs(rows[block] @ to_distance, dtype=np.float32)
        np.fill_diagonal(distances[:, block], np.inf)
        # With its index in a distance's last bits, a plain partition does, at thrice the speed.
        keys = distances.view(np.int32) & -_INDEX_RANGE | np.arange(count, dtype=np.int32)
        keys.partition(_NEIGHBOURS - 1)
        nearest.append(np.sort(keys[:, :_NEIGHBOURS]) % _INDEX_RANGE)
    return np.vstack(nearest).T.copy()
