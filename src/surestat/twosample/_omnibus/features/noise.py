"""The size of the noise around whatever structure the rows have.

When only the noise grows, no mean, covariance or kernel of one bandwidth moves by much. So each
fitting row gets two measures of its own noise: the size of its residuals in the additive model,
and its distance from the mean of its nearest neighbours over that of those neighbours themselves,
as in the local outlier factor of Breunig et al. (2000). The ratio has no scale, so it serves a
tight cluster as well as a diffuse one. All measures enter by their ranks.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.twosample._omnibus.features.geometry import principal_axes
from surestat.twosample._omnibus.features.grid import RANK_FUNCTIONS
from surestat.twosample._omnibus.features.neighbours import Neighbours, squared_norms

_AXES, _AXIS_ROWS, _NARROWEST_AXIS = 3, 512, 1e-4
# Rows are also taken apart by the rank of their local scale, within these bands.
_BANDS = np.array([(0, 3), (3, 6), (6, 9), (9, 12), (0, 4), (4, 8), (8, 12), (0, 6), (6, 12)]) / 12


def noise_features(near: Neighbours, residuals: Floats) -> dict[str, Floats]:
    """Return (rows, ...) families of features, given the (columns, fitting rows) residuals."""
    points, neighbours = near.points, near.nearest
    centres = sum(points.take(own, axis=0) for own in neighbours) / len(neighbours)
    distance = np.log(squared_norms(points - centres) + np.finfo(np.float32).tiny)
    local_scale = distance.take(neighbours).mean(axis=0)

    misfit = squared_norms(residuals[:, : len(points)].T)
    overall = np.column_stack([_logistic_scores(misfit), _logistic_scores(distance - local_scale)])
    level = _ranks(local_scale)[:, None]
    bands = (_BANDS[:, 0] < level) & (level <= _BANDS[:, 1])
    axes = points @ principal_axes(points[:_AXIS_ROWS], _NARROWEST_AXIS)[1][:, :_AXES]
    places = np.column_stack([bands, *(_ranks(axis) - 0.5 for axis in axes.T)])
    sizes = np.column_stack([_ranks(distance), _ranks(squared_norms(points))])
    return {
        "noise": overall,
        "local noise": np.hstack(
            [overall[:, 1:] * places, overall[:, :1] * places[:, len(_BANDS) :]]
        ),
        "row sizes": RANK_FUNCTIONS[(sizes * (len(RANK_FUNCTIONS) - 1)).astype(int), 1:],
    }


def _ranks(values: Floats) -> Floats:
    """Return ranks in (0, 1). The rows are in random order, so it may break ties."""
    ranks = np.empty(len(values))
    ranks[values.argsort()] = (np.arange(len(values)) + 0.5) / len(values)
    return ranks


def _logistic_scores(values: Floats) -> Floats:
    """Return scores that are close to normal scores, and cheaper."""
    ranks = _ranks(values)
    return np.log(ranks / (1 - ranks))
