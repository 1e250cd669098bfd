"""Example rows for embeddings, whose single columns mean nothing to a reader.

The examples are the rows that share their nearest neighbours mostly with rows of their own sample:
the peaks of a witness function, as in Lloyd and Ghahramani (2015).
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from surestat._core.data.columns import Column
from surestat.twosample._omnibus.features.fitting import Features
from surestat.twosample._omnibus.findings.faults.cells import Suspect
from surestat.twosample._omnibus.statistics.tails import deviance

_FEWEST_COLUMNS = 16
_NEIGHBOURS = (3, 10)  # The first sees a small cluster, and the second a broad change.
_EXAMPLES = 20  # from each sample


def is_embedding(columns: Sequence[Column]) -> bool:
    """Whether most columns are numbers that are told apart only by an index in their names."""
    stems = Counter(re.sub(r"\d+\]?$", "", str(c.name)) for c in columns if c.kind == "number")
    longest = max(stems.values(), default=0)
    return longest >= _FEWEST_COLUMNS and longest > 0.8 * len(columns)


def example_rows(features: Features, x_rows: int) -> list[Suspect]:
    """Return the rows that are most typical of their sample and least like the other."""
    near = features.neighbours
    if near is None:
        return []
    rows = features.rows[: len(near.points)]
    in_y, witness = rows >= x_rows, np.zeros(len(rows))
    if in_y.all() or not in_y.any():
        return []
    for closest in (near.nearest[:size] for size in _NEIGHBOURS):
        cells = closest.ravel()
        sizes = np.maximum(np.bincount(cells), 1)
        shares = np.bincount(cells, np.tile(in_y, len(closest))) / sizes
        of_cells = np.sign(shares - in_y.mean()) * deviance(shares, in_y.mean(), sizes)
        witness += of_cells[closest].mean(axis=0)
    witness *= np.where(in_y, 1, -1)

    order = np.argsort(-witness, kind="stable")
    order = order[witness[order] > max(witness.max() / 2, 0)]
    ranks = np.where(in_y[order], in_y[order].cumsum(), (~in_y[order]).cumsum())
    return [
        Suspect(int(in_y[i]), int(rows[i] - x_rows * in_y[i]), None, None, None, "example")
        for i in order[ranks <= _EXAMPLES]
    ]
