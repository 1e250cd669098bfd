"""One column as the predictors see it: a standardised number, and the code of its value."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from surestat._core.data.columns import Column, rounding_tolerance
from surestat._core.types import Floats, Integers, Mask

# Codes 0 and 1 are a gap and a value that did not repeat. Repeated values follow, commonest first.
GAP, SINGLE, FIRST = 0, 1, 2
_FIBONACCI = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: Knuth's multiplier.
_LARGEST = 1e30  # Standardised values are held in single precision.
_LEAST_COPIED = 0.05  # of the distinct values
_OUTER_KNOT = 2.75  # as a normal score
# Single precision is too coarse for a column that lies this many deviations from 0.
_FAR_FROM_ZERO = 2**15


class Reading(NamedTuple):
    """The codes of some rows and, for a number, its standardised values with 0 for a gap."""

    codes: Integers
    values: Floats

    def take(self, rows: Integers | slice) -> "Reading":
        """Return some of the rows."""
        return Reading(self.codes[rows], self.values[rows] if len(self.values) else self.values)


@dataclass(frozen=True)
class Text:
    """A text column. `levels` are those that repeat, and `counts` the fitting rows of each code."""

    position: int
    counts: Integers
    levels: tuple[str, ...]

    def cells(self, column: Column) -> Floats:
        """Return a column in the form that `read` takes, any rows at a time."""
        return np.fmax(column.codes_in(self.levels, other=SINGLE - FIRST) + FIRST, GAP)

    def read(self, cells: Floats) -> Reading:
        """Return the codes of some rows."""
        return Reading(cells.astype(np.intp), np.empty(0, np.float32))


@dataclass(frozen=True)
class Number:
    """A numeric column.

    Attributes
    ----------
    counts : (codes,)
        The fitting rows of each code.
    centre, scale
        The median and a robust standard deviation.
    repeated, labels : (codes - 2,)
        The values that repeat: standardised, and in the user's units.
    copies, originals
        Standardised values that are a repeated one stored in another precision, and its place.
    knots, ranks : (knots,)
        Increasing standardised quantiles, and their mid-ranks in (0, 1).
    """

    position: int
    counts: Integers
    centre: float
    scale: float
    repeated: Floats
    labels: Floats
    copies: Floats
    originals: Integers
    knots: Floats
    ranks: Floats

    def cells(self, column: Column) -> Floats:
        """Return a column in the form that `read` takes, any rows at a time."""
        return column.values

    def read(self, cells: Floats) -> Reading:
        """Return the codes and standardised values of some rows."""
        values = _standardise(cells, self.centre, self.scale)
        if len(self.copies):
            nearest = self.copies.searchsorted(values).clip(max=len(self.copies) - 1)
            is_copy = self.copies[nearest] == values
            values[is_copy] = self.repeated[self.originals[nearest[is_copy]]]
        codes, gaps = self._look_up(values), np.isnan(values)
        codes[gaps], values[gaps] = GAP, 0
        return Reading(codes, values)

    @cached_property
    def normal_scores(self) -> Floats:
        """The normal score of each knot."""
        return np.array([NormalDist().inv_cdf(rank) for rank in self.ranks])

    def _look_up(self, values: Floats) -> Integers:
        """Find each value in a hash table, and by binary search where its slot is shared."""
        if not len(self.repeated):
            return np.full(len(values), SINGLE)
        table, order = self._index
        codes = table.take(slots(values.view(np.uint32), len(table))).astype(np.intp)
        shared = np.flatnonzero(codes < 0)
        codes[shared] = order.take(self.repeated[order].searchsorted(values[shared]), mode="clip")
        return np.where(self.repeated.take(codes) == values, codes + FIRST, SINGLE)

    @cached_property
    def _index(self) -> tuple[Integers, Integers]:
        table = np.zeros(table_size(8 * len(self.repeated)), np.int32)
        held = slots(self.repeated.view(np.uint32), len(table))
        table[held] = np.arange(len(held))
        table[held[table[held] != np.arange(len(held))]] = -1
        return table, self.repeated.argsort()


Variable = Number | Text


def fit_text(position: int, column: Column) -> Text:
    """Fit on a text column of the pooled fitting rows."""
    counts = np.bincount(column.values[~column.gaps].astype(np.intp), minlength=len(column.levels))
    repeated, by_code = _count_codes(counts, len(column.values))
    return Text(position, by_code, tuple(column.levels[i] for i in repeated))


def fit_number(position: int, column: Column, centre: float, scale: float, ramps: int) -> Number:
    """Fit on a numeric column, with knots for up to `ramps` linear pieces."""
    raw = np.sort(column.values[np.isfinite(column.values)])
    ordered = _standardise(raw, centre, scale)
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    is_copy = _is_copy(raw[starts], scale)
    copies, starts = starts[is_copy], starts[~is_copy]
    counts = np.diff(starts, append=len(ordered))
    repeated, by_code = _count_codes(counts, len(column.values))

    shares = np.array([NormalDist().cdf(z) for z in np.linspace(-1, 1, ramps + 1) * _OUTER_KNOT])
    at = np.unique(starts.searchsorted(shares * len(ordered), "right") - 1)
    at = np.arange(len(starts)) if len(starts) <= ramps + 1 else at
    ranks = (starts[at] + counts[at] / 2) / max(len(ordered), 1)
    first, places = starts[repeated], np.zeros(len(starts), int)
    places[repeated] = np.arange(len(repeated))
    return Number(
        position=position,
        counts=by_code,
        centre=centre,
        scale=scale,
        repeated=ordered[first],
        labels=raw[first],
        copies=ordered[copies],
        originals=places[starts.searchsorted(copies) - 1],
        knots=ordered[starts[at]],
        ranks=ranks,
    )


def _is_copy(distinct: Floats, scale: float) -> Mask:
    """Say which increasing values are the one before, but for the digits that were stored.

    Only a pair that stands alone counts, since a continuous column has long runs of close values.
    """
    distinct = distinct.astype(float)
    tolerance = rounding_tolerance(distinct, np.array(scale))
    is_close = np.pad(np.diff(distinct / 2, prepend=-np.inf) <= tolerance / 2, 1)
    is_copy = is_close[1:-1] & ~is_close[:-2] & ~is_close[2:]
    # Chance gives a few such pairs in any column. Another precision gives them to most values.
    return is_copy & (is_copy.sum() >= _LEAST_COPIED * len(distinct))


def table_size(entries: int) -> int:
    """Return the power of two that is the size of a hash table."""
    return 1 << max(entries, 2).bit_length()


def slots(keys: Integers, size: int) -> Integers:
    """Return the slot of each whole number in a hash table, by multiplicative hashing."""
    hashes = np.multiply(keys, _FIBONACCI, dtype=np.uint64, casting="unsafe")
    hashes >>= np.uint64(65 - size.bit_length())
    return hashes.view(np.int64)


def _count_codes(counts: Integers, rows: int) -> tuple[Integers, Integers]:
    """Return which distinct values repeat, commonest first, and the rows of each code."""
    repeated = np.flatnonzero(counts > 1)
    repeated = repeated[np.argsort(-counts[repeated], kind="stable")]
    return repeated, np.r_[rows - counts.sum(), np.sum(counts == 1), counts[repeated]]


def _standardise(values: Floats, centre: float, scale: float) -> Floats:
    """Standardise in single precision, so that a copy stored in it has the same value."""
    with np.errstate(over="ignore", invalid="ignore"):
        if abs(centre) < _FAR_FROM_ZERO * scale:
            # Dividing by a power of two is exact, and keeps the values in range.
            unit = 2.0 ** np.floor(np.log2(scale))
            stored = np.divide(values, unit, dtype=float).astype(np.float32)
            result = (stored - np.float32(centre / unit)) * np.float32(unit / scale)
        else:
            result = np.round((np.subtract(values, centre, dtype=float)) / scale, 6)
        return result.clip(-_LARGEST, _LARGEST).astype(np.float32, copy=False) + np.float32(0)
