"""Ranks and ties of numeric columns, looked up in the quantiles of the fitting rows.

Each column is cut at up to 256 of its pooled values. Every such edge is a cell of its own, as is
the space between two edges and the set of gaps. A row's rank and the frequency of its value are
those of its cell, so no sample is ever sorted. A value that differs from an edge only by the
precision in which it was stored is on that edge.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from surestat._core.data.columns import rounding_tolerance
from surestat._core.types import Floats, Integers, Mask

_RANKS = 256
CELLS = 2 * _RANKS + 2
_REPEATS = 3  # Two equal values are a coincidence; three are a tie.
CLIP = 3.5  # Standardised values are winsorised here, so that no outlier rules a sum.
# The index covers standardised values up to REACH, in STEPS equal steps for each unit.
REACH, STEPS = 8, 256
_BUCKETS = 2 * REACH * STEPS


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
GAP, LOCATION, TAILS = 0, 1, 3
GAP_RANK = _RANKS


@dataclass(frozen=True)
class Grid:
    """The edges of all numeric columns, and an index that spares a binary search among them.

    Attributes
    ----------
    edges : (columns, 257)
        The distinct edges in order, padded with infinity. Edge i is cell 2i + 1.
    lower, upper : (columns, 257)
        The ends of each edge's cell.
    centre, scale : (columns,)
        The median, and a robust standard deviation.
    below : (columns, buckets)
        For equal steps of the standardised value, the number of edges in earlier steps; or -1
        where a step holds several edges.
    """

    edges: Floats
    lower: Floats
    upper: Floats
    centre: Floats
    scale: Floats
    below: Integers

    def snap(self, j: int, cells: Integers, clipped: Floats) -> Floats:
        """Give each of column j's `clipped` values that is on an edge exactly that edge's value."""
        edges = _standardise(self.edges[j], self.centre[j], self.scale[j]).clip(-CLIP, CLIP)
        of_cells = np.full(CELLS, np.nan, np.float32)
        of_cells[1:-1:2] = edges[:-1]
        snapped = of_cells.take(cells, mode="clip")
        return np.where(np.isnan(snapped), clipped, snapped)


class Located(NamedTuple):
    """The values of one column on the grid.

    `clipped` is standardised, with 0 for a gap. `moments` holds the sum and the sum of squares of
    the standardised values before clipping.
    """

    cells: Integers
    counts: Integers
    clipped: Floats
    moments: tuple[float, float]


def locate(grid: Grid, j: int, values: Floats) -> Located:
    """Find the cell of each value of column `j`."""
    values = np.ascontiguousarray(values, float)
    standardised, gaps = _standardise(values, grid.centre[j], grid.scale[j]), np.isnan(values)
    standardised[gaps] = 0
    below = grid.below[j].take(_bucket(standardised)).astype(np.intp)
    crowded = np.flatnonzero(below < 0)
    below[crowded] = grid.upper[j, :-1].searchsorted(values[crowded])
    lower, upper = grid.lower[j].take(below), grid.upper[j].take(below)
    cells = 2 * below + ((values >= lower).view(np.int8) + (values > upper).view(np.int8))
    cells[gaps] = CELLS - 1
    counts = np.bincount(cells, minlength=CELLS)
    with np.errstate(over="ignore", invalid="ignore"):
        moments = float(standardised.sum()), float(standardised @ standardised)
    return Located(cells, counts, standardised.clip(-CLIP, CLIP).astype(np.float32), moments)


@dataclass(frozen=True)
class CellCounts:
    """What the (columns, cells) counts of the fitting rows say about each cell."""

    counts: Integers

    @cached_property
    def rank(self) -> Integers:
        """Each cell's row of `RANK_FUNCTIONS`."""
        present = np.maximum(self.counts[:, :-1].sum(axis=1, keepdims=True), 1)
        middles = (self.counts.cumsum(axis=1) - self.counts / 2) / present
        rank = np.minimum(middles * _RANKS, _RANKS - 1).astype(np.uint16)
        rank[:, -1] = GAP_RANK
        return rank

    @cached_property
    def repeats(self) -> Integers:
        """How often each cell's value occurs; 1 between the edges."""
        repeats = np.ones_like(self.counts)
        repeats[:, 1:-1:2] = np.maximum(self.counts[:, 1:-1:2], 1)
        return repeats

    @cached_property
    def on_tie(self) -> Mask:
        """Which cells hold a repeated value."""
        return self.repeats >= _REPEATS

    @cached_property
    def tied(self) -> Mask:
        """Which columns repeat a value."""
        return np.asarray(self.on_tie.any(axis=1))


def fit_grid(values: Floats) -> Grid:
    """Cut the (columns, rows) fitting values."""
    ordered = np.sort(values, axis=1)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1, 0)
    places = (np.linspace(0, 1, _RANKS) * last).round().astype(int)
    quantiles = np.nan_to_num(np.take_along_axis(ordered, places, axis=1))

    # Quantiles that differ only by rounding become the first of them.
    tolerance = rounding_tolerance(quantiles, _robust_scale(quantiles)[:, None])
    is_new = np.diff(quantiles / 2, prepend=-np.inf) > tolerance / 2
    quantiles = np.maximum.accumulate(np.where(is_new, quantiles, -np.inf), axis=1)
    centre, scale = quantiles[:, _RANKS // 2], _robust_scale(quantiles)

    edges = np.pad(np.where(is_new, quantiles, np.inf), [(0, 0), (0, 1)], constant_values=np.inf)
    edges.sort(axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        # The cells of two edges never meet. Against the padding, the distance is NaN or infinite.
        room = np.diff(edges / 4, prepend=-np.inf, append=np.inf)
        tolerance = rounding_tolerance(np.where(edges < np.inf, edges, 0), scale[:, None])
        tolerance = np.fmin(tolerance, np.fmin(room[:, :-1], room[:, 1:]))
        lower, upper = edges - tolerance, edges + tolerance

    def edges_up_to(ends: Floats) -> Integers:
        """Count, for each step, the edges whose end lies in it or in an earlier one."""
        columns, _ = finite = np.nonzero(edges < np.inf)
        steps = _bucket(_standardise(ends[finite], centre[columns], scale[columns]))
        held = np.zeros((len(edges), _BUCKETS + 1), np.int16)
        np.add.at(held.ravel(), columns * (_BUCKETS + 1) + steps, np.int16(1))
        return held.cumsum(axis=1, dtype=np.int16)

    below = np.pad(edges_up_to(upper)[:, :-1], [(0, 0), (1, 0)])
    below[edges_up_to(lower) > below + 1] = -1
    return Grid(edges, lower, upper, centre, scale, below)


def _robust_scale(quantiles: Floats) -> Floats:
    """Return the range between the outer deciles in normal units, or else a part of the range."""
    decile = round(_RANKS / 10)
    least, low, high, most = quantiles[:, [0, decile, -1 - decile, -1]].T / 2  # against overflow
    widths = (high - low) / NormalDist().inv_cdf(0.9), (most - least) / (CLIP / 2)
    return np.select([high > low, most > least], widths, 1.0)


def _standardise(values: Floats, centre: Floats, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        shifted = values - centre
        return np.divide(shifted, scale, out=shifted)


def _bucket(standardised: Floats) -> Integers:
    """Return a step number that never falls as the value rises."""
    return (standardised.clip(-REACH, REACH) * STEPS).astype(np.intp) + REACH * STEPS
