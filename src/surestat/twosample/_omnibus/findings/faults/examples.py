"""Example rows for embeddings, whose single columns mean nothing to a reader.

The examples are the rows whose nearest neighbours come most one-sidedly from their own sample: the
peaks of a nearest-neighbour witness function (Lloyd and Ghahramani, 2015).
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.execution.threads import blocks
from surestat.twosample._omnibus.features.fitting import Features
from surestat.twosample._omnibus.findings.faults.cells import Suspect
from surestat.twosample._omnibus.statistics.tails import deviance

_FEWEST_COLUMNS = 16
_MOST_ROWS = 4096
_NEIGHBOURS = (8, 16, 32, 64)
_EXAMPLES = 20  # from each sample


def is_embedding(columns: Sequence[Column]) -> bool:
    """Whether most columns are numbers that are told apart only by an index in their names."""
    stems = Counter(re.sub(r"\d+\]?$", "", str(c.name)) for c in columns if c.kind == "number")
    longest = max(stems.values(), default=0)
    return longest >= _FEWEST_COLUMNS and longest > 0.8 * len(columns)


def example_rows(features: Features, x_rows: int) -> list[Suspect]:
    """Return the rows that are most typical of their sample and least like the other."""
    numbers, rows = features.encoding.numbers, features.rows[:_MOST_ROWS]
    values = np.array([features.fitted.columns[j].values[:_MOST_ROWS] for j in numbers.positions])
    with np.errstate(over="ignore"):
        points = np.nan_to_num((values.T - numbers.grid.centre) / numbers.grid.scale).clip(-9, 9)
    points, in_y = points.astype(np.float32), rows >= x_rows
    if in_y.all() or not in_y.any():
        return []
    sizes = np.unique(np.minimum(_NEIGHBOURS, len(rows) // 2))
    norms, nearest = np.square(points).sum(axis=1), []
    for block in blocks(len(rows), 512):
        distances = norms - 2 * points[block] @ points.T
        near = distances.argpartition(sizes[-1] - 1)[:, : sizes[-1]]
        order = np.take_along_axis(distances, near, axis=1).argsort()
        nearest.append(np.take_along_axis(near, order, axis=1))
    neighbours = np.vstack(nearest)
    shares = in_y[neighbours].cumsum(axis=1)[:, sizes - 1] / sizes
    witness = (np.sign(shares - in_y.mean()) * deviance(shares, in_y.mean(), sizes)).sum(axis=1)
    # Averaging over the nearest neighbours favours a whole cluster over a lucky row.
    witness = witness[neighbours[:, : sizes[0]]].mean(axis=1) * np.where(in_y, 1, -1)

    order = np.argsort(-witness, kind="stable")
    order = order[witness[order] > max(witness.max() / 3, 0)]
    ranks = np.where(in_y[order], in_y[order].cumsum(), (~in_y[order]).cumsum())
    return [
        Suspect(int(in_y[i]), int(rows[i] - x_rows * in_y[i]), None, None, None, "example")
        for i in order[ranks <= _EXAMPLES]
    ]
