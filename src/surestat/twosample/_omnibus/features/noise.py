"""The size of the noise around whatever structure the rows have.

When only the noise grows, no mean, covariance or kernel of one bandwidth moves by much. So each
fitting row gets two measures of its own noise: the size of its residuals in the additive model,
and its distance from the mean of its nearest neighbours over that of those neighbours themselves,
as in the local outlier factor of Breunig et al. (2000). The ratio has no scale, so it serves a
tight cluster as well as a diffuse one. All measures enter by their ranks.
"""

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.geometry import principal_axes
from surestat.twosample._omnibus.features.grid import CLIP, RANK_FUNCTIONS
from surestat.twosample._omnibus.features.surprise.scores import FittedRows, SurpriseModel

_NEIGHBOURS = 10
_FEWEST_ROWS = 3 * _NEIGHBOURS
_MOST_ROWS = 4096
_INDEX_RANGE = 2**10
_MOST_DISTANCES = _INDEX_RANGE**2  # So no more than 1,024 rows can be neighbours.
_BLOCK_ROWS = 256
_AXES = 3
# Rows are also taken apart by the rank of their local scale, within these bands.
_BANDS = np.array([(0, 3), (3, 6), (6, 9), (9, 12), (0, 4), (4, 8), (8, 12), (0, 6), (6, 12)]) / 12


def noise_features(model: SurpriseModel, fitted: FittedRows) -> dict[str, Floats]:
    """Return (rows, ...) families of features, of the first few thousand fitting rows."""
    numbers = [fitted.readings[j].values[:_MOST_ROWS] for j in model.additive.full]
    if not numbers or len(numbers[0]) < _FEWEST_ROWS:
        return {}
    points = np.array(numbers, float).clip(-CLIP, CLIP).T.copy()
    points -= points.mean(axis=0)
    neighbours = _nearest_neighbours(points)
    centres = sum(points.take(own, axis=0) for own in neighbours) / _NEIGHBOURS
    distance = np.log(_squared_norms(points - centres) + np.finfo(np.float32).tiny)
    local_scale = distance.take(neighbours).mean(axis=0)

    residuals = _squared_norms(fitted.residuals[:, :_MOST_ROWS].T)
    overall = np.column_stack(
        [_logistic_scores(residuals), _logistic_scores(distance - local_scale)]
    )
    level = _ranks(local_scale)[:, None]
    bands = (_BANDS[:, 0] < level) & (level <= _BANDS[:, 1])
    axes = points @ principal_axes(points[:512], 1e-4)[1][:, :_AXES]
    places = np.column_stack([bands, *(_ranks(axis) - 0.5 for axis in axes.T)])
    sizes = np.column_stack([_ranks(distance), _ranks(_squared_norms(points))])
    return {
        "noise": overall,
        "local noise": np.hstack(
            [overall[:, 1:] * places, overall[:, :1] * places[:, len(_BANDS) :]]
        ),
        "row sizes": RANK_FUNCTIONS[(sizes * (len(RANK_FUNCTIONS) - 1)).astype(int), 1:],
    }


def _nearest_neighbours(points: Floats) -> Integers:
    """Return the (neighbours, rows) nearest other rows, among as many first rows as are cheap."""
    count = min(_MOST_DISTANCES // len(points), len(points))
    norms, nearest = _squared_norms(points)[:, None], []
    rows = np.hstack([points, norms, np.ones_like(norms)])
    to_distance = np.hstack([-2 * points, np.ones_like(norms), norms])[:count].T
    for block in blocks(len(rows), _BLOCK_ROWS):
        distances = np.abs(rows[block] @ to_distance, dtype=np.float32)
        np.fill_diagonal(distances[:, block], np.inf)
        # With its index in a distance's last bits, a plain partition does, at thrice the speed.
        keys = distances.view(np.int32) & -_INDEX_RANGE | np.arange(count, dtype=np.int32)
        keys.partition(_NEIGHBOURS - 1)
        nearest.append(keys[:, :_NEIGHBOURS] % _INDEX_RANGE)
    return np.vstack(nearest).T.copy()


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _ranks(values: Floats) -> Floats:
    """Return ranks in (0, 1). The rows are in random order, so it may break ties."""
    ranks = np.empty(len(values))
    ranks[values.argsort()] = (np.arange(len(values)) + 0.5) / len(values)
    return ranks


def _logistic_scores(values: Floats) -> Floats:
    """Return scores that are close to normal scores, and cheaper."""
    ranks = _ranks(values)
    return np.log(ranks / (1 - ranks))
