"""The one pass over the data: sums of the features in each bin, and a profile of each column."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from surestat._core.columns import Column, refuse_infinite
from surestat._core.threads import blocks, thread_map
from surestat._core.types import Floats, Integers
from surestat.twosample._default.bins import Tickets
from surestat.twosample._default.cells import RANK_FUNCTIONS, count_in_cells
from surestat.twosample._default.encoding import Encoding
from surestat.twosample._default.geometry import Geometry, with_norms
from surestat.twosample._default.profile import Profile, profile_order

BLOCK_VALUES = 2**20
CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Sums:
    """Each family of features summed over the bins, as (bins, ...), and the sample's profile."""

    features: dict[str, Floats]
    profile: Profile

    def __add__(self, other: "Sums") -> "Sums":
        features = dict(other.features)
        for name, sums in self.features.items():
            features[name] = sums + features.get(name, 0.0)
        return Sums(features, self.profile + other.profile)


@dataclass(frozen=True)
class FeatureMap:
    """All that a worker needs to turn a partition of one sample into `Sums`."""

    encoding: Encoding
    geometry: Geometry
    bins: int
    source: str
    workers: int

    def __call__(self, columns: Sequence[Column], tickets: Tickets) -> Sums:
        """Return the sums of one partition."""
        numbers = [columns[j] for j in self.encoding.numbers.positions]
        codes = [c.codes(columns[c.position]) for c in self.encoding.categories]
        bins = tickets() // 2
        size = int(np.clip(BLOCK_VALUES // len(self.geometry.whitener), CHUNK_ROWS, 2**16))
        work = partial(self._block, numbers, codes, bins)
        parts = blocks(len(bins), size) or [slice(0, 0)]
        return reduce(operator.add, thread_map(work, parts, self.workers))

    def _block(
        self, numbers: list[Column], codes: list[Integers], bins: Integers, rows: slice
    ) -> Sums:
        bins, codes = bins[rows], [own[rows] for own in codes]
        ranks, ties, standardised, profile = self._read_numbers(numbers, rows)
        scaled = self.encoding.scale(standardised, ranks == len(RANK_FUNCTIONS) - 1, codes)
        points, ranks, ties = with_norms(scaled), ranks.T.copy(), ties.T.copy()

        features: dict[str, Floats] = {}
        for owners, members, used in _chunks(bins, self.bins):
            chunk = points.take(members, axis=0)
            by_rank = RANK_FUNCTIONS.take(ranks.take(members, axis=0), axis=0)
            sums = self.geometry.add_up(chunk, used) | {
                "scaled": (used @ chunk)[:, 0, :-2],
                "ranks": (used @ by_rank.reshape(*members.shape, -1))[:, 0],
                "ties": (used @ ties.take(members, axis=0))[:, 0],
            }
            for name, part in sums.items():
                if name not in features:
                    features[name] = np.zeros((self.bins, *part.shape[1:]))
                features[name][owners] += part

        levels = self._count_levels(codes, bins)
        features["levels"] = levels[:-1]
        return Sums(features, profile.with_levels(levels.sum(axis=0)))

    def _read_numbers(
        self, columns: list[Column], rows: slice
    ) -> tuple[Integers, Floats, Floats, Profile]:
        """Return the (columns, rows) ranks, log frequencies and standardised values."""
        numbers, cells = self.encoding.numbers, self.encoding.numbers.cells
        length = rows.stop - rows.start
        log_repeats = dict(
            zip(np.flatnonzero(cells.tied), np.log(cells.repeats[cells.tied]), strict=True)
        )
        ranks = np.empty((len(columns), length), np.uint16)
        standardised = np.empty((len(columns), length), np.float32)
        ties = np.empty((len(log_repeats), length), np.float32)
        counts, moments = np.empty_like(cells.repeats), np.empty((len(columns), 2))
        tie_rows = iter(ties)
        for j, column in enumerate(columns):
            values = column.values[rows].astype(float)
            if not np.isfinite(values).all():
                if np.isinf(values).any():
                    refuse_infinite(column, self.source)
                values[np.isnan(values)] = np.inf
            # Sorting a block and looking up the bounds in it is thrice as fast as the reverse.
            order = values.argsort()
            counts[j] = count_in_cells(values[order], cells.bounds[j])
            ranks[j][order] = cells.rank[j].repeat(counts[j])
            if j in log_repeats:
                next(tie_rows)[order] = log_repeats[j].repeat(counts[j])
            values = numbers.standardise(values, j)
            with np.errstate(over="ignore", invalid="ignore"):
                standardised[j], moments[j] = values, (values.sum(), values @ values)
        return ranks, ties, standardised, Profile(counts, moments, profile_order(ranks))

    def _count_levels(self, codes: list[Integers], bins: Integers) -> Floats:
        """Return (bins + 1, categories, codes) counts, whose last bin is the rows left over."""
        width = max((len(category.repeats) for category in self.encoding.categories), default=1)
        counts = np.zeros((self.bins + 1, len(codes), width))
        for j, own in enumerate(codes):
            cell = bins * np.intp(width) + own
            counts[:, j] = np.bincount(cell, minlength=len(counts) * width).reshape(-1, width)
        return counts


def _chunks(bins: Integers, count: int) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Arrange rows into rectangles that fit the cache, with a line for each of a few bins.

    Yields the bins, the (bins, width) row numbers, and (bins, 1, width) weights that are 0 on the
    padding. Bins of like length go together, so there is little of it.
    """
    order = bins.argsort(kind="stable")
    left = np.bincount(bins, minlength=count)[:count]
    ends = left.cumsum()
    while left.any():
        queue = np.argsort(-left, kind="stable")[: np.count_nonzero(left)]
        while len(queue):
            width = min(int(left[queue[0]]), CHUNK_ROWS)
            owners, queue = np.split(queue, [CHUNK_ROWS // width])
            places = (ends - left)[owners, None] + np.arange(width)
            used = places < ends[owners, None]
            left[owners] -= used.sum(axis=1)
            yield owners, order.take(places, mode="clip"), used[:, None].astype(np.float32)
