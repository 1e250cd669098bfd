"""Ranks and ties of numeric columns, looked up in the quantiles of the fitting rows.

Each column is cut at 256 of its pooled values. Every such edge is a cell of its own, as is the
space between two edges and the set of gaps. A row's rank and the frequency of its value are those
of its cell, so no sample is ever sorted as a whole.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from surestat._core.types import Floats, Integers, Mask

_RANKS = 256
_REPEATS = 3  # Two equal values are a coincidence; three are a tie.


def _rank_functions() -> Floats:
    u = (np.arange(_RANKS) + 0.5) / _RANKS
    normal = np.array([NormalDist().inv_cdf(p) for p in u])
    waves = [np.cos(np.pi * k * u) for k in range(3, 7)]
    table = np.zeros((_RANKS + 1, 8), np.float32)
    table[:-1, 1:] = np.column_stack([2 * u - 1, normal**2 - 1, (2 * u - 1) ** 2 - 1 / 3, *waves])
    table[-1, 0] = 1
    return table


# For each rank, and last for a gap: being a gap, location, spread, tails and four waves.
RANK_FUNCTIONS = _rank_functions()
GAP, LOCATION, SPREAD, TAILS = range(4)


@dataclass(frozen=True)
class Cells:
    """The cells of all numeric columns.

    Attributes
    ----------
    bounds : (columns, cells - 1)
        The smallest value of each cell but the first. Odd cells hold one value, and the last
        holds the gaps, which are written as infinity.
    rank, repeats : (columns, cells)
        Each cell's row of `RANK_FUNCTIONS`, and how often its value is among the fitting rows.
    """

    bounds: Floats
    rank: Integers
    repeats: Integers

    @property
    def on_tie(self) -> Mask:
        """Which cells hold a repeated value."""
        return self.repeats >= _REPEATS

    @property
    def tied(self) -> Mask:
        """Which columns repeat a value."""
        return np.asarray(self.on_tie.any(axis=1))


def fit_cells(values: Floats) -> Cells:
    """Cut the (columns, rows) fitting values, whose gaps are infinite."""
    ordered = np.sort(values, axis=1)
    present = np.isfinite(ordered).sum(axis=1, keepdims=True)
    places = np.linspace(0, 1, _RANKS) * np.maximum(present - 1, 0)
    edges = np.take_along_axis(ordered, places.round().astype(int), axis=1)
    edges[present[:, 0] == 0] = 0
    bounds = np.full((len(values), 2 * _RANKS + 1), np.inf)
    bounds[:, :-1:2] = edges
    np.nextafter(edges, np.inf, out=bounds[:, 1::2], where=edges < np.finfo(float).max)
    bounds = np.maximum.accumulate(bounds, axis=1)  # An edge that is repeated gets empty cells.

    counts = np.zeros((len(values), bounds.shape[1] + 1), int)
    for j, column in enumerate(ordered):
        counts[j] = count_in_cells(column, bounds[j])
    middles = (counts.cumsum(axis=1) - counts / 2) / np.maximum(present, 1)
    rank = np.minimum(middles * _RANKS, _RANKS - 1).astype(np.uint16)
    rank[:, -1] = _RANKS
    repeats = np.ones_like(counts)
    repeats[:, 1:-1:2] = np.maximum(counts[:, 1:-1:2], 1)
    return Cells(bounds, rank, repeats)


def count_in_cells(ordered: Floats, bounds: Floats) -> Integers:
    """Count the sorted values of one column in each of its cells."""
    ends = np.concatenate([[0], ordered.searchsorted(bounds), [len(ordered)]])
    return ends[1:] - ends[:-1]
