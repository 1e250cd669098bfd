"""The one pass over the data: sums of the features in each bin, and a profile of each column."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from surestat._core.data.columns import Column, refuse_infinite
from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks, thread_map
from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.chunks import Chunk
from surestat.twosample._omnibus.features.encoding import BUCKETS, Encoding
from surestat.twosample._omnibus.features.geometry import Geometry, with_norms
from surestat.twosample._omnibus.features.grid import (
    CELLS,
    GAP_RANK,
    RANK_FUNCTIONS,
    Grid,
    Located,
    locate,
)
from surestat.twosample._omnibus.features.profile import Profile
from surestat.twosample._omnibus.features.surprise.scores import Exceedances, SurpriseModel
from surestat.twosample._resampling.bins import BinAssignment

# A block of consecutive rows is one thread's task.
BLOCK_VALUES = 2**20
# About this many values take as long in numpy as importing numba does.
COMPILED_FROM_VALUES = 2**24


@dataclass(frozen=True)
class Sums:
    """What one sample's rows add up to.

    Attributes
    ----------
    features
        Families of sums, each of shape (bins, ...).
    profile
    tails, tail_bins
        In pieces: the surprising rows other than the fitting rows, and their bins.
    fitting_bins
        In pieces: the bins of the fitting rows, in order of position.
    """

    features: dict[str, Floats]
    profile: Profile
    tails: tuple[Exceedances, ...]
    tail_bins: tuple[Integers, ...]
    fitting_bins: tuple[Integers, ...]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            {name: sums + other.features[name] for name, sums in self.features.items()},
            self.profile + other.profile,
            self.tails + other.tails,
            self.tail_bins + other.tail_bins,
            self.fitting_bins + other.fitting_bins,
        )


@dataclass(frozen=True)
class FeatureMap:
    """All that a worker needs to turn partitions into `Sums`. `rows` counts all the rows in use."""

    encoding: Encoding
    geometry: Geometry
    surprise: SurpriseModel
    rows: int
    workers: int

    def __call__(
        self,
        source: str,
        count: int,
        columns: Sequence[Column],
        assignment: BinAssignment,
        start: int,
        fitting: Integers,
    ) -> Sums:
        """Return the sums of one partition of a sample that has `count` bins.

        The partition begins at pooled row `start`, and `fitting` lists its fitting rows.
        """
        numbers = [columns[j] for j in self.encoding.numbers.positions]
        codes = [c.codes(columns[c.position]) for c in self.encoding.categories]
        buckets = [c.buckets(columns[c.position]) for c in self.encoding.categories if c.is_hashed]
        bins, cells = assignment() // 2, self.surprise.cells(columns)
        is_fitting = np.zeros(len(bins), bool)
        is_fitting[fitting] = True
        width = max((len(category.repeats) for category in self.encoding.categories), default=1)

        def add_block(rows: slice) -> Sums:
            ranks, ties, clipped, counts, moments = self._read_numbers(numbers, rows, source)
            own_codes = [own[rows] for own in codes]
            points = with_norms(self.encoding.scale(clipped, ranks == GAP_RANK, own_codes).T)
            features = self._add_up(bins[rows], count, points, ranks.T.copy(), ties.T.copy())
            levels = _count_codes(bins[rows], count, own_codes, width)
            profile = Profile(counts, moments, levels.sum(axis=0))
            hashed = _count_codes(bins[rows], count, [own[rows] for own in buckets], BUCKETS + 1)
            features |= {"levels": levels[:-1], "buckets": hashed[:-1, :, :-1]}
            tails = self.surprise.exceedances([own[rows] for own in cells], ~is_fitting[rows])
            tail_bins, fitting_bins = bins[rows][tails.rows], bins[rows][is_fitting[rows]]
            tails = replace(tails, rows=tails.rows + (start + rows.start))
            return Sums(features, profile, (tails,), (tail_bins,), (fitting_bins,))

        size = int(np.clip(BLOCK_VALUES // len(self.geometry.whitener), 1024, 2**16))
        parts = blocks(len(bins), size) or [slice(0, 0)]
        sums = track(thread_map(add_block, parts, self.workers), "Reading rows", len(parts))
        return reduce(operator.add, sums)

    def _read_numbers(
        self, columns: list[Column], rows: slice, source: str
    ) -> tuple[Integers, Floats, Floats, Integers, Floats]:
        """Return (columns, rows) ranks, log frequencies and clipped values; counts and moments."""
        grid, cells = self.encoding.numbers.grid, self.encoding.numbers.cells
        shape = len(columns), rows.stop - rows.start
        ranks, clipped = np.empty(shape, np.uint16), np.empty(shape, np.float32)
        ties = np.empty((cells.tied.sum(), shape[1]), np.float32)
        counts, moments = np.empty((len(columns), CELLS), int), np.empty((len(columns), 2))
        find, tie_rows = self._loops()[0], iter(ties)
        for j, column in enumerate(columns):
            located, counts[j], clipped[j], moments[j] = find(grid, j, column.values[rows])
            if not np.isfinite(moments[j, 0]):
                refuse_infinite(column, source)
            cells.rank[j].take(located, out=ranks[j], mode="clip")
            if cells.tied[j]:
                clipped[j] = grid.snap(j, located, clipped[j])
                np.log(cells.repeats[j], dtype=np.float32).take(
                    located, out=next(tie_rows), mode="clip"
                )
        return ranks, ties, clipped, counts, moments

    def _add_up(
        self, bins: Integers, count: int, points: Floats, ranks: Integers, ties: Floats
    ) -> dict[str, Floats]:
        """Sum the features of (rows, ...) arrays over the bins."""
        shapes = {"ranks": (ranks.shape[1], RANK_FUNCTIONS.shape[1]), "ties": ties.shape[1:]}
        totals = {
            k: np.zeros((count, *shape)) for k, shape in (shapes | self.geometry.shapes).items()
        }
        for chunk in self._loops()[1].cut(bins, count, ranks.shape[1]):
            self.geometry.add_up(totals, chunk, chunk.take(points))
            chunk.add_looked_up(totals["ranks"], RANK_FUNCTIONS, chunk.take(ranks))
            if ties.size:
                chunk.add(totals["ties"], chunk.take(ties))
        return totals

    def _loops(
        self,
    ) -> tuple[Callable[[Grid, int, Floats], Located], type[Chunk]]:
        # The landmarks cost a row about as much as ten more columns.
        if self.rows * (len(self.geometry.whitener) + 10) < COMPILED_FROM_VALUES:
            return locate, Chunk
        from surestat.twosample._omnibus.features import loops

        return loops.locate, loops.CompiledChunk


def _count_codes(bins: Integers, count: int, codes: list[Integers], width: int) -> Floats:
    """Return (bins + 1, columns, codes) counts, whose last bin is the rows left over."""
    counts = np.zeros((count + 1, len(codes), width))
    for j, own in enumerate(codes):
        cell = bins * np.intp(width) + own
        counts[:, j] = np.bincount(cell, minlength=len(counts) * width).reshape(-1, width)
    return counts
