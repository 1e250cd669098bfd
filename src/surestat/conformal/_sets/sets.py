"""Prediction sets: for each row, a union of closed intervals, which may be empty or unbounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surestat._core.types import Floats, Integers

# Rows, low ends and high ends, in any order.
Pieces = tuple[Integers, Floats, Floats]


@dataclass(frozen=True)
class Sets:
    """The sets of `count` rows, as one flat list of pieces ``[low, high]``.

    Piece i belongs to row ``rows[i]``. The pieces of a row are disjoint, adjacent in the list
    and in rising order; the constructors below see to that.
    """

    count: int
    rows: Integers
    low: Floats
    high: Floats

    @classmethod
    def from_intervals(cls, low: Floats, high: Floats) -> "Sets":
        """Give each row one interval. Crossed or NaN ends make an empty set."""
        rows = np.flatnonzero(low <= high)
        return cls(len(low), rows, low[rows], high[rows])

    @classmethod
    def from_pieces(cls, count: int, rows: Integers, low: Floats, high: Floats) -> "Sets":
        """Unite pieces, in any order. Those that touch or overlap merge; crossed ones vanish."""
        real = np.flatnonzero(low <= high)
        real = real[rows[real].argsort(kind="stable")]
        rows, low, high = rows[real], low[real], high[real]
        several = np.flatnonzero(np.bincount(rows)[rows] > 1)
        if not len(several):
            return cls(count, rows, low, high)
        # With starts and ends sorted apart, a gap lies wherever an end precedes the next start.
        keys = rows[several].astype(complex)  # They sort by both parts, far faster than lexsort.
        for ends in (low, high):
            keys.imag = ends[several]
            ends[several] = np.sort(keys, kind="stable").imag
        first = np.ones(len(rows), dtype=bool)
        first[1:] = (rows[1:] != rows[:-1]) | (low[1:] > high[:-1])
        return cls(count, rows[first], low[first], high[np.append(first[1:], True)])

    @classmethod
    def unite(cls, count: int, parts: Sequence[Pieces]) -> "Sets":
        """Unite several lists of pieces."""
        return cls.from_pieces(count, *map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def whole_line(cls, count: int) -> "Sets":
        """Give each row every value."""
        return cls.from_intervals(np.full(count, -np.inf), np.full(count, np.inf))

    @classmethod
    def concatenate(cls, parts: Sequence["Sets"]) -> "Sets":
        """Join the sets of consecutive blocks of rows."""
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(part.count for part in parts)])
        return cls(
            int(starts[-1]),
            np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.low for part in parts]),
            np.concatenate([part.high for part in parts]),
        )

    def intersect(self, other: "Sets") -> "Sets":
        """Return what each row's two sets have in common."""
        first = other.rows.searchsorted(self.rows)
        partners = other.rows.searchsorted(self.rows, side="right") - first
        mine = np.repeat(np.arange(len(first)), partners)
        theirs = np.arange(len(mine)) + (first + partners - partners.cumsum())[mine]
        low = np.maximum(self.low[mine], other.low[theirs])
        high = np.minimum(self.high[mine], other.high[theirs])
        real = low <= high
        return Sets(self.count, self.rows[mine[real]], low[real], high[real])

    def hull(self) -> Floats:
        """Return the smallest interval around each set, (count, 2); NaN for an empty one."""
        ends = np.full((self.count, 2), np.nan)
        np.fmin.at(ends[:, 0], self.rows, self.low)
        np.fmax.at(ends[:, 1], self.rows, self.high)
        return ends

    def split(self) -> list[Floats]:
        """Return a (pieces, 2) array for each row."""
        pieces = np.column_stack([self.low, self.high])
        starts = np.searchsorted(self.rows, np.arange(self.count + 1))
        return [pieces[start:stop] for start, stop in pairwise(starts.tolist())]
