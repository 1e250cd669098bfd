"""From columns to the design matrix, in a way that treats training and new rows alike.

Conformal sets are exact only if no step can tell the new row from the training rows. So whatever
is estimated here (what fills a gap, a column's centre and scale) comes from a census of both.
A category needs no census: it gets one indicator a level, one for gaps and one for any unseen
level, which is all that an encoding of the n + 1 rows would hold.
"""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._table import Schema
from surestat.conformal._tally import Tally


@dataclass(frozen=True)
class Census:
    """Tallies of some numeric columns, by position. Those of several partitions add up."""

    tallies: dict[int, Tally]

    @classmethod
    def of(cls, table: Floats, columns: frozenset[int]) -> "Census":
        """Count the values in these `columns`."""
        return cls({j: Tally.of(table[:, j]) for j in sorted(columns)})

    def __add__(self, other: "Census") -> "Census":
        return Census({j: tally + other.tallies[j] for j, tally in self.tallies.items()})


def numeric_columns(schema: Schema) -> frozenset[int]:
    """Return the positions of the columns that are not categories."""
    return frozenset(range(len(schema.names))).difference(schema.levels)


def columns_with_gaps(schema: Schema, table: Floats) -> frozenset[int]:
    """Return the positions of the numeric columns that have a gap."""
    return frozenset(np.flatnonzero(np.isnan(table).any(axis=0)).tolist()).difference(schema.levels)


@dataclass(frozen=True)
class Encoding:
    """The design's columns: the numbers, an indicator for each that has gaps, then categories."""

    schema: Schema
    numeric: list[int]
    gapped: list[int]
    fill: Floats  # This and the next two have one entry per numeric column.
    shift: Floats
    scale: Floats

    @classmethod
    def from_census(
        cls, schema: Schema, census: Census, gapped: frozenset[int], *, scale: bool, centre: bool
    ) -> "Encoding":
        """Fill gaps with medians; if asked, subtract them and divide by robust scales."""
        numeric = sorted(numeric_columns(schema))
        tallies = [census.tallies.get(j) for j in numeric]
        medians = np.array([tally.centre() if tally else 0.0 for tally in tallies])
        scales = np.array([tally.scale() if tally and scale else 1.0 for tally in tallies])
        return cls(schema, numeric, sorted(gapped), medians, medians * centre, scales)

    @property
    def width(self) -> int:
        """The number of columns in the design."""
        indicators = sum(len(levels) + 2 for levels in self.schema.levels.values())
        return len(self.numeric) + len(self.gapped) + indicators

    def __call__(self, table: Floats) -> Floats:
        """Return the design, (rows, width), of what `Schema.read` gave."""
        design = np.zeros((len(table), self.width))
        numbers = table[:, self.numeric]
        start = len(self.numeric)
        design[:, :start] = (
            np.where(np.isnan(numbers), self.fill, numbers) - self.shift
        ) / self.scale
        design[:, start : start + len(self.gapped)] = np.isnan(table[:, self.gapped])
        start += len(self.gapped)
        for j, levels in self.schema.levels.items():
            codes = np.nan_to_num(table[:, j], nan=len(levels) + 1).astype(np.intp)
            design[np.arange(len(table)), start + codes] = 1.0
            start += len(levels) + 2
        return design
