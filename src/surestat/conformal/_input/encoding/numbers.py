"""Which numeric columns are used, and how they are filled and scaled.

A *lone gap* is a missing number in a column that all the other rows have. Nothing can be learnt
about it, so a new row with one gets a fit without that column (Zaffran, Dieuleveut, Josse and
Romano, 2023, "Conformal prediction with missing values"). A training row with one is not scored,
since it would have been treated in that other way had it been the new row.

A *lone value* is the only departure of a column from a constant. That column is left out, whichever
of the n + 1 rows has the value. Where either kind is common, nothing is left out for it: a new row
is then ranked among enough others like it, and each would need a fit of its own.
"""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.encoding.scales import ColumnScales
from surestat.conformal._input.table import Schema, Table

# Lone gaps are common once more than one row in so many has one. Eleven training rows may then
# have one, and still leave the nine scores that a 90% set needs.
_ROWS_PER_LONE_GAP = 12
_MOST_LONE_VALUES = 16  # Each such column can cost one refit.


class Preparation(NamedTuple):
    """What a model wants done to its numbers."""

    scale: bool
    centre: bool
    centre_matters: bool  # False if a free intercept undoes any shift of a column
    omit_lone_values: bool


class Numbers(NamedTuple):
    """The columns `used` become ``(x - shift) / scale``, with `fill` in place of a gap.

    The gaps of the columns `marked` get an indicator each.
    """

    used: Integers
    fill: Floats
    shift: Floats
    scale: Floats
    marked: Integers


class NumberRules:
    """Chooses `Numbers`, from the training rows and any `pilot` among them.

    Masks and counts have one entry for each numeric column.
    """

    def __init__(self, schema: Schema, table: Table, pilot: Integers, wanted: Preparation) -> None:
        self._columns, self._wanted = np.array(schema.numeric, dtype=np.intp), wanted
        self._rows, self._has_pilot = len(table), bool(len(pilot))
        self._most_lone = (len(table) + 1) // _ROWS_PER_LONE_GAP
        self._gaps = self._first_gap = self._pilot_gaps = np.zeros_like(self._columns)
        if table.gapped:
            gaps = np.isnan(table.values)[:, self._columns]
            self._gaps, self._first_gap = gaps.sum(axis=0), gaps.argmax(axis=0)
            self._pilot_gaps = gaps[pilot].sum(axis=0)
        self._scales = None
        if wanted.scale or table.gapped or not self._most_lone:
            seen = table.values[pilot] if len(pilot) else table.values
            self._scales = ColumnScales(seen[:, self._columns])
        self._constant, self._constants, self._departures = self._nearly_constant(table.values)
        # A usual new row has the median of each column, and the constant where there is one.
        self.usual_row = np.zeros(len(schema.names))
        if self._scales:
            self.usual_row[self._columns] = self._scales.alone()[0]
        self.usual_row[self._columns[self._constant]] = self._constants

    @property
    def are_fixed(self) -> bool:
        """Whether all new rows without gaps get the same `numbers`."""
        return not len(self._constant) and (self._has_pilot or self._scales is None)

    @property
    def omissible(self) -> Integers:
        """The columns that are left out for a new row that lacks them."""
        lone = self._rows_with_lone_gaps(np.zeros(len(self._columns), dtype=bool))
        return self._columns[(self._gaps == 0) & (len(lone) < self._most_lone)]

    def signatures(self, values: Floats, *, rescale: bool) -> list[Floats | Mask]:
        """Return columns of numbers for the new rows. Rows that share them share `numbers`."""
        new = values[:, self._columns]
        rare = np.minimum(self._gaps, self._rows - self._gaps) <= 1
        parts: list[Floats | Mask] = [np.isnan(new[:, rare]), self._lone_values(new)]
        if rescale and self._scales and not self._has_pilot:
            parts += self._centres_and_scales(new)
        return parts

    def numbers(self, row: Floats, *, rescale: bool) -> tuple[Numbers, Integers]:
        """Return the choice for the training rows and one new `row`, and the rows not to score.

        Without `rescale`, the centres and scales are those for a usual row.
        """
        new = row[self._columns]
        gaps = np.isnan(new)
        omitted, lone = gaps & (self._gaps == 0), self._rows_with_lone_gaps(gaps)
        if len(lone) + omitted.any() > self._most_lone:
            omitted, lone = np.zeros_like(gaps), lone[:0]
        missing = self._gaps + gaps
        marked = self._pilot_gaps > 0 if self._has_pilot else (missing > 1) & (missing < self._rows)
        marked &= ~omitted
        omitted[self._constant] |= self._lone_values(new[None])[0]
        if self._has_pilot and self._scales:
            omitted |= self._scales.empty
        measured = new if rescale else self.usual_row[self._columns]
        centre, scale = (each[0, ~omitted] for each in self._centres_and_scales(measured[None]))
        shift = centre * self._wanted.centre
        return Numbers(self._columns[~omitted], centre, shift, scale, self._columns[marked]), lone

    def _nearly_constant(self, values: Floats) -> tuple[Integers, Floats, Integers]:
        """Return the columns from whose constant at most one row departs, with both numbers."""
        if not self._wanted.omit_lone_values or len(values) < 3:
            return self._columns[:0], np.empty(0), self._columns[:0]
        # Of its first three values, two at least are the constant. That rules out most columns.
        low, middle, high = np.sort(values[:3, self._columns], axis=0)
        found = np.flatnonzero(((low == middle) | (middle == high)) & (self._gaps == 0))
        departures = np.count_nonzero(values[:, self._columns[found]] != middle[found], axis=0)
        found, departures = found[departures <= 1], departures[departures <= 1]
        return found, middle[found], departures

    def _lone_values(self, new: Floats) -> Mask:
        """Return which nearly constant columns to leave out, for each new row."""
        cells = new[:, self._constant]
        lone = (self._departures + (cells != self._constants) == 1) & ~np.isnan(cells)
        return lone & (lone.sum(axis=1, keepdims=True) <= _MOST_LONE_VALUES)

    def _rows_with_lone_gaps(self, new_gaps: Mask) -> Integers:
        """Return the training rows with a lone gap, once a row with these gaps has joined."""
        return np.unique(self._first_gap[(self._gaps == 1) & ~new_gaps])

    def _centres_and_scales(self, new: Floats) -> tuple[Floats, Floats]:
        """Return what to use with each of the `new` rows."""
        if self._scales is None:
            return np.zeros_like(new), np.ones_like(new)
        centre, scale = (np.broadcast_to(each, new.shape) for each in self._scales.alone())
        if not self._has_pilot:
            rounded, scale = self._scales.rounded_with(new)
            # A centre that cannot change the fit need not be symmetric, and so causes no refit.
            matters = self._wanted.centre_matters | (self._gaps + np.isnan(new) > 0)
            centre = np.where(matters, rounded, centre)
        return centre, scale if self._wanted.scale else np.ones_like(new)
