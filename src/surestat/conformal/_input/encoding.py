"""From columns to the design matrix, in a way that treats training and new rows alike.

Conformal sets are exact only if no step can tell the new row from the training rows. So whatever
is estimated here (what fills a gap, a column's centre and scale) comes from a census of both.
A category needs no census: it gets an indicator for each level, one for any unseen level and one
for gaps, which is all that an encoding of the n + 1 rows could hold.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.errors import warn
from surestat._core.types import Floats
from surestat.conformal._input.table import Schema, Table
from surestat.conformal._input.tally import Tally


@dataclass(frozen=True)
class Census:
    """Tallies of some numeric columns, by position. Those of several partitions add up."""

    tallies: dict[int, Tally]

    @classmethod
    def of(cls, table: Table, columns: Iterable[int]) -> "Census":
        """Count the values in these `columns`."""
        return cls({j: Tally.of(table.values[:, j]) for j in columns})

    def __add__(self, other: "Census") -> "Census":
        return Census({j: tally + other.tallies[j] for j, tally in self.tallies.items()})


class Encoding:
    """The design's columns: the numbers, an indicator for each `gapped` one, then the categories.

    The columns in the `census` have their gaps filled by medians. If asked, they are also divided
    by robust scales, after the medians are subtracted.
    """

    def __init__(
        self, schema: Schema, census: Census, gapped: Iterable[int], *, scale: bool, centre: bool
    ) -> None:
        self._schema, self._gapped = schema, sorted(gapped)
        self._fill, self._scale = np.zeros(len(schema.names)), np.ones(len(schema.names))
        for j, tally in census.tallies.items():
            self._fill[j], self._scale[j] = tally.centre(), tally.scale() if scale else 1.0
        self._shift = self._fill * centre
        self._changes_nothing = not census.tallies and not schema.levels

    @property
    def names(self) -> list[str]:
        """The names of the design's columns."""
        names = self._schema.names
        return [
            *(str(names[j]) for j in self._schema.numeric),
            *(f"{names[j]}=(gap)" for j in self._gapped),
            *(
                f"{names[j]}={level}"
                for j, levels in self._schema.levels.items()
                for level in (*levels, "(unseen)", "(gap)")
            ),
        ]

    def __call__(self, values: Floats) -> Floats:
        """Return the design of some rows of a `Table`."""
        if self._changes_nothing:
            return values
        gaps = np.isnan(values)
        numbers = (np.where(gaps, self._fill, values) - self._shift) / self._scale
        parts = [numbers[:, self._schema.numeric], gaps[:, self._gapped]]
        for j, levels in self._schema.levels.items():
            codes = np.nan_to_num(values[:, j], nan=len(levels) + 1)
            parts.append(codes[:, None] == np.arange(len(levels) + 2))
        return np.hstack(parts)


def check_categories(schema: Schema, rows: int) -> None:
    """Refuse categories that would not fit in memory, and warn of one that looks like a label."""
    if not schema.levels:
        return
    counts = {schema.names[j]: len(levels) for j, levels in schema.levels.items()}
    name = max(counts, key=counts.__getitem__)
    found = f"column {name!r}, with {counts[name]:,} levels in {rows:,} rows,"
    check_memory(
        f"Encoding {found}",
        8 * 4 * rows * sum(counts.values()),
        "Leave it out, or merge its rare levels.",
    )
    if counts[name] > max(0.9 * rows, 50):
        warn(f"The {found} looks like a label. It costs time and can tell little: leave it out.")
