"""How each column becomes numbers of a common size. All of it is fitted on the pooled rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.columns import Column, ColumnKind
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._default.cells import Cells, fit_cells

_MOST_LEVELS = 62
_FEWEST_ROWS_A_LEVEL = 2
_CLIP = 3.5


@dataclass(frozen=True)
class Numbers:
    """The numeric columns: numbers, booleans and dates.

    A value is standardised as ``(value - centre) / scale`` and clipped. `gain` then gives its
    column the standard deviation ``sqrt(1 - sum of cubed frequencies)``, which is 1 without ties
    and keeps a nearly constant column from dominating distances.
    """

    positions: list[int]
    cells: Cells
    centre: Floats
    scale: Floats
    gain: Floats
    has_gaps: Mask

    def standardise(self, values: Floats, j: int | slice = slice(None)) -> Floats:
        """Centre and scale the values of column `j`, or (columns, rows) values. Gaps become 0."""
        return _standardise(values, self.centre[j, None], self.scale[j, None])


@dataclass(frozen=True)
class Category:
    """A text column. Its codes are the common `levels`, then all the rare ones, then a gap."""

    position: int
    levels: tuple[str, ...]
    repeats: Integers

    def codes(self, column: Column) -> Integers:
        """Return the code of each row."""
        return _codes(column, self.levels)


@dataclass(frozen=True)
class Encoding:
    """The numeric and the text columns, and the scaled rows that they make together."""

    numbers: Numbers
    categories: list[Category]
    mean: Floats | float = 0.0

    def scale(self, standardised: Floats, gaps: Mask, codes: Sequence[Integers]) -> Floats:
        """Return (rows, scaled columns) from the (columns, rows) parts of the same rows."""
        numbers = np.clip(standardised, -_CLIP, _CLIP).astype(np.float32, copy=False)
        numbers *= self.numbers.gain[:, None]
        flags = [gaps[self.numbers.has_gaps]]
        for category, own in zip(self.categories, codes, strict=True):
            flags.append(own == np.flatnonzero(category.repeats)[:, None])
        # For a 0/1 column, the rule for the gain comes to the square root of 3.
        scaled = np.concatenate([numbers, np.concatenate(flags) * np.float32(np.sqrt(3))]).T
        scaled -= self.mean
        return scaled


def fit_encoding(columns: Sequence[Column], kinds: Sequence[ColumnKind]) -> tuple[Encoding, Floats]:
    """Fit on the pooled fitting rows, and return them scaled too."""
    positions = [j for j, kind in enumerate(kinds) if kind != "category"]
    values = np.empty((len(positions), len(columns[0].values)))
    for row, j in zip(values, positions, strict=True):
        row[:] = columns[j].values
    gaps = ~np.isfinite(values)
    values[gaps] = np.inf
    numbers = _fit_numbers(positions, values, gaps)
    categories = [_fit_category(j, columns[j]) for j, k in enumerate(kinds) if k == "category"]
    codes = [category.codes(columns[category.position]) for category in categories]
    scaled = Encoding(numbers, categories).scale(numbers.standardise(values), gaps, codes)
    mean = scaled.mean(axis=0)
    return Encoding(numbers, categories, mean), scaled - mean


def _fit_numbers(positions: list[int], values: Floats, gaps: Mask) -> Numbers:
    cells = fit_cells(values)
    edges = cells.bounds[:, :-1:2] / 2  # Halved, so that no difference overflows.
    least, low, centre, high, most = edges[:, [0, 26, 128, 229, 255]].T
    scale = np.select([high > low, most > least], [(high - low) / 1.28, (most - least) / 1.75], 1.0)
    deviation = np.clip(
        _standardise(values, 2 * centre[:, None], scale[:, None]), -_CLIP, _CLIP
    ).std(1)
    frequencies = np.where(cells.on_tie, cells.repeats, 0) / values.shape[1]
    size = np.sqrt(np.maximum(1 - (frequencies**3).sum(axis=1) - gaps.mean(axis=1) ** 3, 0))
    gain = np.divide(size, deviation, out=np.zeros_like(size), where=deviation > 1e-6)
    return Numbers(positions, cells, 2 * centre, scale, gain.astype(np.float32), gaps.any(axis=1))


def _standardise(values: Floats, centre: Floats, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        standardised = (values - centre) / scale
    standardised[values == np.inf] = 0
    return standardised


def _fit_category(position: int, column: Column) -> Category:
    counts = np.bincount(column.values[~column.gaps].astype(int), minlength=len(column.levels))
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    levels = tuple(column.levels[i] for i in common if counts[i] >= _FEWEST_ROWS_A_LEVEL)
    return Category(
        position, levels, np.bincount(_codes(column, levels), minlength=len(levels) + 2)
    )


def _codes(column: Column, levels: tuple[str, ...]) -> Integers:
    codes = column.codes_in(levels, other=len(levels))
    return np.nan_to_num(codes, copy=False, nan=len(levels) + 1).astype(np.uint8)
