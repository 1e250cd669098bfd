"""The total variation distance of a text column, however many levels it has.

Half the summed differences of the levels' shares is far too large where levels are rare: it is 1
for two samples of identifiers. So a rare level's tilt, q / (p + q), is treated as a draw from an
unknown prior, which is fitted by the EM algorithm, and its posterior mean takes its place.
"""

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Integers
from surestat.twosample._input.sample import stack

FEW_LEVELS = 30
_COMMON_ROWS = 200
_CLASSES = (3, 8)  # of the rows at a level
_TILTS = np.array([0, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 1])
# Levels that occur once fit every prior, and the start then decides: most levels are unchanged.
_START = np.where(_TILTS == 0.5, 0.96, 0.005)
_EM_STEPS = 60


def count_levels(x: Column, y: Column) -> Integers:
    """Return the (2, levels + 1) counts of all levels in sorted order, and last of the gaps."""
    (pooled,) = stack([[x], [y]])
    codes = np.nan_to_num(pooled.values, nan=len(pooled.levels)).astype(np.intp)
    parts = np.split(codes, [len(x.values)])
    return np.array([np.bincount(own, minlength=len(pooled.levels) + 1) for own in parts])


def tv_distance(counts: Integers) -> float:
    """Estimate the distance from (2, levels) counts. With few levels it is the plain estimate."""
    n, m = counts.sum(axis=1)
    totals = counts.sum(axis=0)
    rare = (totals > 0) & (totals < _COMMON_ROWS) & (np.count_nonzero(totals) > FEW_LEVELS)
    differences = counts[1, ~rare] / m - counts[0, ~rare] / n
    if not rare.any():
        return float(np.abs(differences).sum() / 2)

    codes, repeats = np.unique(counts[0, rare] * _COMMON_ROWS + counts[1, rare], return_counts=True)
    in_x, in_y = np.divmod(codes[:, None], _COMMON_ROWS)
    scale = n * (1 - _TILTS) + m * _TILTS
    likelihood = (n * (1 - _TILTS) / scale) ** in_x * (m * _TILTS / scale) ** in_y
    likelihood = likelihood / np.maximum(likelihood.max(axis=1, keepdims=True), 1e-300) + 1e-12
    # New levels are often rarer than old ones, so each class of frequency has its own prior.
    classes = np.digitize(in_x + in_y, _CLASSES)[:, 0]
    members = (classes == np.arange(len(_CLASSES) + 1)[:, None]) * repeats
    members = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    priors = np.tile(_START, (len(members), 1))
    for _ in range(_EM_STEPS):
        posterior = likelihood * priors[classes]
        posterior /= posterior.sum(axis=1, keepdims=True)
        priors = members @ posterior
    # The gains of y equal its losses. One of them is usually in fewer levels, and so easier to see.
    rows, sides = repeats * (in_x + in_y)[:, 0], []
    for sign in (1, -1):
        moves = np.maximum(sign * (2 * _TILTS - 1), 0) / scale
        of_rare = rows @ posterior @ moves
        sides.append(of_rare + np.maximum(sign * differences, 0).sum())
    return float(min(max(sides), 1))
