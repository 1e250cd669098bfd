"""The encoding that each new row gets, chosen so that conformal sets stay exact.

Scales, fills for gaps and the levels of categories are estimated from data. If they came from the
training rows alone, those would be treated differently from the new row. There are two exact ways:

- **A pilot sample.** A random share of the training rows supplies the estimates. It stays in the
  fit, but is not scored. Given the pilot the encoding is fixed, and nothing is ever refitted.
- **All n + 1 rows**, for a small table, which has no rows to spare. The estimates are rounded to a
  coarse lattice, so that most new rows share one encoding, and so one fit.

A *lone gap* is a missing number in a column that all the other rows have. Nothing can be learnt
about it, so a new row with one gets a fit without that column (Zaffran, Dieuleveut, Josse and
Romano, 2023, "Conformal prediction with missing values"). A training row with one is not scored,
since it would have been treated in that other way had it been the new row. Where lone gaps are
common, they are filled like any others.
"""

from collections.abc import Callable, Collection, Hashable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from surestat._core.errors import warn
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.encoding import Encoding, Indicators, level_codes
from surestat.conformal._input.scales import ColumnScales
from surestat.conformal._input.table import Schema, Table

# Lone gaps are common once more than one row in so many has one. Eleven training rows may then
# have one, and still leave the nine scores that a 90% set needs.
_ROWS_PER_LONE_GAP = 12
# A category gets as many indicators as fit in so many cells, within these bounds.
_INDICATOR_CELLS, _FEWEST_INDICATORS, _MOST_INDICATORS = 20_000_000, 50, 1000
_BLOCK_CELLS = 2**18

Groups = list[tuple[Encoding, Integers]]


class Scaling(NamedTuple):
    """What a model wants done to its numbers."""

    scale: bool
    centre: bool
    centre_matters: bool  # False if a free intercept undoes any shift of a column


class Encoder:
    """Chooses encodings for new rows, from the training `table` and its `pilot` rows, if any."""

    def __init__(self, schema: Schema, table: Table, pilot: Integers, scaling: Scaling) -> None:
        self._schema, self._pilot, self._scaling = schema, pilot, scaling
        self._rows, self._numeric = len(table), np.array(schema.numeric, dtype=np.intp)
        self._most_lone = (len(table) + 1) // _ROWS_PER_LONE_GAP
        self._gap_counts = self._first_gaps = np.zeros(len(self._numeric), dtype=np.intp)
        self._pilot_gaps: Any = np.zeros(len(self._numeric), dtype=bool)
        if table.gapped:
            gaps = np.isnan(table.values)[:, self._numeric]
            self._gap_counts, self._first_gaps = gaps.sum(axis=0), gaps.argmax(axis=0)
            self._pilot_gaps = gaps[pilot].any(axis=0)
        lone = self._lone_rows(np.zeros(len(self._numeric), dtype=bool))
        self._omissible = self._numeric[(self._gap_counts == 0) & (len(lone) < self._most_lone)]
        self._scales = None
        if scaling.scale or table.gapped or not self._most_lone:
            seen = table.values[pilot] if len(pilot) else table.values
            self._scales = ColumnScales(seen[:, self._numeric])
        codes = {j: level_codes(schema, table.values, j) for j in schema.levels}
        self._level_counts = {j: self._count_levels(j, codes[j]) for j in codes}
        self._surprises = {
            j: _surprises(counts, bool(len(pilot))) for j, counts in self._level_counts.items()
        }
        self._pilot_indicators = {
            j: _frequent_levels(j, self._count_levels(j, codes[j][pilot]), len(table))
            for j in (codes if len(pilot) else ())
        }
        # The stand-in for a usual new row: the median of each number, and no level.
        self._usual = np.zeros(len(schema.names))
        if self._scales:
            self._usual[self._numeric] = self._scales.alone()[0]
        self.usual = self._encoding(self._usual, count_levels=False)

    @property
    def omissible(self) -> list[int]:
        """The columns without a gap in training, and in which a new gap is provided for."""
        categories = [j for j, surprises in self._surprises.items() if surprises[-1]]
        return [*self._omissible.tolist(), *categories]

    def exact(self, new: Table) -> Groups:
        """Group the `new` rows by the encoding that treats them like the scored rows."""
        rounds = not len(self._pilot) and (self._scales or self._level_counts)
        if not (rounds or new.gapped):
            return [(self.usual, np.arange(len(new)))]
        return _grouped(new.values, self._signatures, self._encoding)

    def predictive(self, new: Table) -> Groups:
        """Group the `new` rows by the usual encoding, less the columns that tell nothing of them.

        Those are the columns of lone gaps, and of `surprising` levels.
        """
        if not (self._level_counts or new.gapped):
            return [(self.usual, np.arange(len(new)))]

        def signatures(values: Floats) -> Mask:
            return np.hstack([np.isnan(values[:, self._omissible]), self.surprising(values)])

        def encoding(row: Floats) -> Encoding:
            usual = self._usual.copy()
            usual[self._omissible[np.isnan(row[self._omissible])]] = np.nan
            without = list(compress(self._level_counts, self.surprising(row[None])[0]))
            return self._encoding(usual, count_levels=False, without=without)

        return _grouped(new.values, signatures, encoding)

    def surprising(self, values: Floats) -> Mask:
        """Whether each category, (rows, categories), has a level that training gave no hint of.

        That is a level which no training row has, in a column where that is not to be expected.
        """
        found = np.empty((len(values), len(self._level_counts)), dtype=bool)
        for place, j in enumerate(self._level_counts):
            found[:, place] = self._surprises[j][level_codes(self._schema, values, j)]
        return found

    def _count_levels(self, column: int, codes: Integers) -> Integers:
        return np.bincount(codes, minlength=len(self._schema.levels[column]) + 2)

    def _rare_gaps(self, values: Floats) -> Mask:
        """Return the gaps in the columns where at most one training row differs from the rest."""
        rare = np.minimum(self._gap_counts, self._rows - self._gap_counts) <= 1
        return np.isnan(values[:, self._numeric[rare]])

    def _lone_rows(self, new_gaps: Mask) -> Integers:
        """Return the training rows with a lone gap, once a row with these gaps has joined."""
        return np.unique(self._first_gaps[(self._gap_counts == 1) & ~new_gaps])

    def _signatures(self, values: Floats) -> Floats:
        """Return numbers for each row such that rows which share them share `_encoding`."""
        parts: list[Floats | Integers | Mask] = [self._rare_gaps(values)]
        if not len(self._pilot):
            parts += self._centres_and_scales(values[:, self._numeric]) if self._scales else ()
            for j, counts in self._level_counts.items():
                codes = level_codes(self._schema, values, j)
                # One more row matters to a level that is rare, or nearly the most frequent.
                matters = (counts <= 1) | (counts + 1 >= counts.max())
                parts.append(np.where(matters[codes], codes, -1)[:, None])
        return np.hstack(parts, dtype=float)

    def _centres_and_scales(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Return what to use with each new row, (m, numeric columns)."""
        if self._scales is None:
            return np.zeros_like(numbers), np.ones_like(numbers)
        centre, scale = (np.broadcast_to(a, numbers.shape) for a in self._scales.alone())
        if not len(self._pilot):
            rounded, scale = self._scales.rounded_with(numbers)
            matters = self._scaling.centre_matters | (self._gap_counts + np.isnan(numbers) > 0)
            centre = np.where(matters, rounded, centre)
        return centre, scale if self._scaling.scale else np.ones_like(numbers)

    def _encoding(
        self, row: Floats, *, count_levels: bool = True, without: Collection[int] = ()
    ) -> Encoding:
        """Return the encoding of the training rows and one new `row`, `without` some categories."""
        numbers = row[self._numeric]
        gaps = np.isnan(numbers)
        omitted, lone = gaps & (self._gap_counts == 0), self._lone_rows(gaps)
        if len(lone) + omitted.any() > self._most_lone:
            omitted, lone = np.zeros_like(gaps), lone[:0]
        if len(self._pilot):
            marked, categories = self._pilot_gaps, list(self._pilot_indicators.values())
            omitted |= self._scales.empty if self._scales else False
        else:
            missing, categories = self._gap_counts + gaps, []
            marked = (missing > 1) & (missing < self._rows)  # Never a column for one row alone
            for j, counts in self._level_counts.items():
                counts = counts.copy()
                counts[level_codes(self._schema, row[None], j)] += count_levels
                categories.append(_repeated_levels(j, counts))
        centre, scale = (a[0, ~omitted] for a in self._centres_and_scales(numbers[None]))
        return Encoding(
            self._schema,
            self._numeric[~omitted],
            fill=centre,
            shift=centre * self._scaling.centre,
            scale=scale,
            marked=self._numeric[marked & ~omitted],
            categories=tuple(c for c in categories if c.codes and c.column not in without),
            unscored=np.concatenate([self._pilot, np.setdiff1d(lone, self._pilot)]),
        )


def _surprises(counts: Integers, has_pilot: bool) -> Mask:
    """Return which codes would be a surprise, after training rows with these `counts`.

    Levels that were seen once make an unseen level ordinary. In a small table they do so for a
    first gap too, which shares their column.
    """
    surprises = (counts == 0) & (1 not in counts)
    surprises[-1] |= has_pilot and not counts[-1]
    return surprises


def _repeated_levels(column: int, counts: Integers) -> Indicators:
    """Return indicators that each hold two of the n + 1 rows or more.

    A row with a column to itself can be fitted whatever its y, so its set would be huge.
    """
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


def _grouped(
    values: Floats, signatures: Callable[[Floats], Any], encoding: Callable[[Floats], Encoding]
) -> Groups:
    """Group rows by their `encoding`, which is computed once for each distinct signature."""
    by_signature: dict[bytes, list[Integers]] = {}
    for block in blocks(len(values), max(1, _BLOCK_CELLS // values.shape[1])):
        found = signatures(values[block])
        varying = found[:, (found != found[0]).any(axis=0)]
        order = np.lexsort(varying.T) if varying.size else np.arange(len(found))
        starts = np.flatnonzero((varying[order][1:] != varying[order][:-1]).any(axis=1)) + 1
        for rows in np.split(order, starts):
            by_signature.setdefault(found[rows[0]].tobytes(), []).append(rows + block.start)
    groups: dict[Hashable, tuple[Encoding, list[Integers]]] = {}
    for parts in by_signature.values():
        own = encoding(values[parts[0][0]])
        groups.setdefault(own.key, (own, []))[1].extend(parts)
    return [(own, np.sort(np.concatenate(parts))) for own, parts in groups.values()]


def warn_of_labels(schema: Schema, rows: int) -> None:
    """Warn of a category with nearly a level for each row."""
    for j, levels in schema.levels.items():
        if len(levels) > max(0.9 * rows, 50):
            warn(
                f"The column {schema.names[j]!r}, with {len(levels):,} levels in {rows:,} rows, "
                "looks like a label. Only levels that repeat are used, so it can tell little."
            )
