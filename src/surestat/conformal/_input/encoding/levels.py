"""Which levels of a category get an indicator column."""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.table import Schema, Table

# A category gets as many indicators as fit in so many cells (160 MB), within these bounds.
_INDICATOR_CELLS, _FEWEST_INDICATORS, _MOST_INDICATORS = 20_000_000, 50, 1000


class Indicators(NamedTuple):
    """The indicator columns of one category: those of some `codes`, and maybe one for the rest.

    Without that one, any other level counts as the `stand_in`, the most frequent one. A row of
    zeros would lie outside the span of the other rows, and so have a huge leverage.
    """

    column: int
    codes: tuple[int, ...]
    stand_in: int | None  # a position in `codes`

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.codes) + (self.stand_in is None)


class LevelRules:
    """Chooses the indicators of one `column`, from the training rows and any `pilot` among them."""

    def __init__(self, schema: Schema, table: Table, column: int, pilot: Integers) -> None:
        self._schema, self.column = schema, column
        codes, size = self._codes(table.values), len(schema.levels[column]) + 2
        self._counts, self._fixed = np.bincount(codes, minlength=size), None
        if len(pilot):
            in_pilot = np.bincount(codes[pilot], minlength=size)
            self._fixed = _frequent_levels(column, in_pilot, len(table))
        # Levels that were seen once make an unseen level ordinary. In a small table they do so for
        # a first gap too, which shares their column.
        self._surprises = (self._counts == 0) & (1 not in self._counts)
        self._surprises[-1] |= bool(len(pilot)) and not self._counts[-1]

    @property
    def gap_is_surprising(self) -> bool:
        """Whether a gap would be `surprising`."""
        return bool(self._surprises[-1])

    def surprising(self, values: Floats) -> Mask:
        """Whether each new row has a level that the training rows gave no reason to expect."""
        return self._surprises[self._codes(values)]

    def signature(self, values: Floats) -> Integers:
        """Return a number for each new row. Rows that share it share their `indicators`."""
        if self._fixed is not None:
            return np.full(len(values), -1)
        codes, counts = self._codes(values), self._counts
        # One more row matters to a level that is rare, or nearly the most frequent.
        matters = (counts <= 1) | (counts + 1 >= counts.max())
        return np.where(matters[codes], codes, -1)

    def indicators(self, row: Floats | None) -> Indicators:
        """Return the indicators for the training rows and one new `row`, or for them alone."""
        if self._fixed is not None:
            return self._fixed
        counts = self._counts.copy()
        if row is not None:
            counts[self._codes(row[None])] += 1
        return _repeated_levels(self.column, counts)

    def _codes(self, values: Floats) -> Integers:
        return level_codes(self._schema, values, self.column)


def level_codes(schema: Schema, values: Floats, column: int) -> Integers:
    """Return a category's codes. After its levels come one for unseen levels and one for gaps."""
    return np.nan_to_num(values[:, column], nan=len(schema.levels[column]) + 1).astype(np.intp)


def _repeated_levels(column: int, counts: Integers) -> Indicators:
    """Return indicators that each hold at least two of the n + 1 rows."""
    codes, lone = np.flatnonzero(counts > 1), np.count_nonzero(counts == 1)
    if lone > 1 or not len(codes):
        return Indicators(column, tuple(codes.tolist()), None)
    # Where no row needs a stand-in, a fixed one lets more new rows share the encoding.
    return Indicators(column, tuple(codes.tolist()), int(counts[codes].argmax()) if lone else 0)


def _frequent_levels(column: int, counts: Integers, rows: int) -> Indicators:
    """Return indicators for the levels that the pilot rows have, with these `counts`."""
    most = int(np.clip(_INDICATOR_CELLS // rows, _FEWEST_INDICATORS, _MOST_INDICATORS))
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    # By the Good-Turing estimate, a level seen once recurs about 2 twice / once times among as many
    # further rows. In an id or in free text that is nearly 0, and its column would be wasted.
    least = 2 if once > _FEWEST_INDICATORS and 2 * twice < once / 2 else 1
    if len(counts) > most:  # Levels that tie at the limit all go, whatever their order.
        least = max(least, np.sort(counts)[-most - 1] + 1)
    codes = np.flatnonzero(counts >= least)
    has_other = len(codes) < np.count_nonzero(counts)
    stand_in = None if has_other else int(counts[codes].argmax())
    return Indicators(column, tuple(codes.tolist()), stand_in)
