"""How each column becomes numbers of a common size. All of it is fitted on the pooled rows."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surestat._core.data.columns import Column, ColumnKind
from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.grid import CELLS, CellCounts, Grid, fit_grid, locate

_MOST_COLUMNS = 10_000
_MOST_LEVELS = 62  # With the rare levels and the gap, a column has 64 codes.
_FEWEST_ROWS_A_LEVEL = 2
BUCKETS = 256  # for the hashes of the rare levels
_LEAST_HASHED = 0.02  # Fewer rows than this share are tested as one level.


@dataclass(frozen=True)
class Numbers:
    """The numeric columns: numbers, booleans and dates.

    `gain` gives a standardised and clipped column the standard deviation
    ``sqrt(1 - sum of cubed frequencies)``. That is 1 without ties, and keeps a nearly constant
    column from dominating distances.
    """

    positions: list[int]
    grid: Grid
    cells: CellCounts
    gain: Floats


@dataclass(frozen=True)
class Category:
    """A text column. Its codes are the common `levels`, then all the rare ones, then a gap."""

    position: int
    levels: tuple[str, ...]
    repeats: Integers

    def codes(self, column: Column) -> Integers:
        """Return the code of each row."""
        return _codes(column, self.levels)

    @property
    def is_hashed(self) -> bool:
        """Whether the rare levels are many enough to be tested apart, by `buckets`."""
        return bool(self.repeats[-2] > _LEAST_HASHED * self.repeats.sum())

    def buckets(self, column: Column) -> Integers:
        """Return each row's bucket by a hash of its level, or `BUCKETS` if that is not a rare one.

        This is feature hashing (Weinberger et al., 2009). It needs no list of the levels, so it
        covers those that the fitting rows lack.
        """
        common = set(self.levels)
        of_level = [
            BUCKETS if level in common else zlib.crc32(level.encode(errors="replace")) % BUCKETS
            for level in column.levels
        ]
        codes = np.fmax(column.values, -1).astype(np.intp)
        return np.array([*of_level, BUCKETS], np.uint16)[codes]


@dataclass(frozen=True)
class Encoding:
    """The numeric and the text columns, and the scaled rows that they make together."""

    numbers: Numbers
    categories: list[Category]
    mean: Floats | float = 0.0

    def scale(self, clipped: Floats, gaps: Mask, codes: Sequence[Integers]) -> Floats:
        """Return (scaled columns, rows) from the numbers, their gaps and the codes of some rows."""
        flags = [gaps[self.numbers.cells.counts[:, -1] > 0]]
        for category, own in zip(self.categories, codes, strict=True):
            flags.append(own == np.flatnonzero(category.repeats)[:, None])
        scaled = np.concatenate([clipped, *flags], dtype=np.float32)
        # For a 0/1 column, the rule for the gain comes to the square root of 3.
        gain = np.pad(self.numbers.gain, (0, len(scaled) - len(clipped)), constant_values=3**0.5)
        scaled *= gain[:, None]
        scaled -= self.mean
        return scaled


def fit_encoding(columns: Sequence[Column], kinds: Sequence[ColumnKind]) -> tuple[Encoding, Floats]:
    """Fit on the pooled fitting rows, and return them too, as (rows, scaled columns)."""
    positions = [j for j, kind in enumerate(kinds) if kind != "category"]
    values = np.empty((len(positions), len(columns[0].values)))
    for row, j in zip(values, positions, strict=True):
        row[:] = columns[j].values
    gaps = ~np.isfinite(values)  # The pass over all rows refuses an infinity, and names its row.
    values[gaps] = np.nan
    numbers, clipped = _fit_numbers(positions, values)
    categories = [_fit_category(j, columns[j]) for j, k in enumerate(kinds) if k == "category"]
    check_width(len(positions) + sum(len(category.levels) for category in categories))
    codes = [category.codes(columns[category.position]) for category in categories]
    encoding = Encoding(numbers, categories)
    scaled = encoding.scale(clipped, gaps, codes)
    mean = scaled.mean(axis=1, keepdims=True)
    return replace(encoding, mean=mean), (scaled - mean).T


def check_width(columns: int) -> None:
    """Refuse a table that is too wide."""
    if columns > _MOST_COLUMNS:
        raise InputError(
            f"The samples have {columns:,} columns and common levels, and the limit is "
            f"{_MOST_COLUMNS:,}. Compare fewer at a time, or project both on random directions."
        )


def _fit_numbers(positions: list[int], values: Floats) -> tuple[Numbers, Floats]:
    grid = fit_grid(values)
    counts, clipped = np.empty((len(values), CELLS), int), np.empty(values.shape, np.float32)
    for j, column in enumerate(values):
        _, counts[j], clipped[j], _ = locate(grid, j, column)
    frequencies = counts[:, 1::2] / values.shape[1]
    size = np.sqrt(np.maximum(1 - (frequencies**2 * frequencies).sum(axis=1), 0))
    deviation = clipped.std(axis=1)
    gain = np.divide(size, deviation, out=np.zeros_like(size), where=deviation > 1e-6)
    return Numbers(positions, grid, CellCounts(counts), gain.astype(np.float32)), clipped


def _fit_category(position: int, column: Column) -> Category:
    counts = np.bincount(column.values[~column.gaps].astype(int), minlength=len(column.levels))
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    levels = tuple(column.levels[i] for i in common if counts[i] >= _FEWEST_ROWS_A_LEVEL)
    repeats = np.bincount(_codes(column, levels), minlength=len(levels) + 2)
    return Category(position, levels, repeats)


def _codes(column: Column, levels: tuple[str, ...]) -> Integers:
    codes = column.codes_in(levels, other=len(levels))
    return np.nan_to_num(codes, copy=False, nan=len(levels) + 1).astype(np.uint8)
