"""A sample as partitions of columns, whether it is in memory, in files or on a cluster."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from surestat._core.checks import find_column
from surestat._core.data.columns import Column, ColumnKind, to_columns
from surestat._core.data.partitions import Partitions, is_partitioned, to_partitions
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.twosample._input.matching import check_rows, common_kind, match_names


@dataclass(frozen=True)
class Sample:
    """Partitions that each load as a list of columns, and what a first look found in them.

    `kinds` holds, for each column, the kinds seen in the partitions where it has a value.
    """

    source: str
    partitions: Partitions
    spans: list[tuple[int, int]]
    names: list[Hashable]
    kinds: list[list[ColumnKind]]

    @property
    def rows(self) -> int:
        """The number of rows in all partitions."""
        return self.spans[-1][1]

    def select(self, positions: Sequence[int]) -> "Sample":
        """Return the sample with only the columns at `positions`, in that order."""
        return replace(
            self,
            partitions=self.partitions.transformed(partial(_select, positions)),
            names=[self.names[j] for j in positions],
            kinds=[self.kinds[j] for j in positions],
        )

    def pop(self, name: Hashable) -> tuple[Column, "Sample"]:
        """Return the whole of one column, and the sample without it."""
        j = self.names.index(find_column(name, self.names, self.source))
        (column,) = stack(self.partitions.map(partial(_select, [j])))
        return column, self.select([k for k in range(len(self.names)) if k != j])

    def split(self, rows: Integers) -> list[Integers]:
        """Hand each partition its part of the sorted `rows`, counted from its own first row."""
        return [rows[slice(*rows.searchsorted(span))] - span[0] for span in self.spans]


def open_sample(data: Any, source: str) -> Sample:
    """Count the rows of `data` and find the names and kinds of its columns."""
    if is_partitioned(data):
        partitions = to_partitions(data).transformed(partial(to_columns, source=source))
    else:
        partitions = to_partitions(to_columns(data, source))
    lengths, names, kinds = zip(*partitions.map(_survey), strict=True)
    if any(other != names[0] for other in names):
        raise InputError(f"The partitions of {source} differ in their columns; make them agree.")
    check_rows(sum(lengths), source)
    spans = list(pairwise(np.cumsum([0, *lengths]).tolist()))
    seen = [[kind for kind in column if kind] for column in zip(*kinds, strict=True)]
    return Sample(source, partitions, spans, names[0], seen)


def align(x: Sample, y: Sample) -> tuple[Sample, list[ColumnKind]]:
    """Return y with its columns in the order of x, and the kind of each column."""
    y = y.select(match_names(x.names, y.names))
    columns = zip(x.names, x.kinds, y.kinds, strict=True)
    return y, [common_kind(name, in_x + in_y) for name, in_x, in_y in columns]


def take(columns: Sequence[Column], rows: Integers) -> list[Column]:
    """Copy some rows, with only the levels that occur in them."""
    return [_without_unused_levels(replace(c, values=c.values[rows])) for c in columns]


def stack(parts: Sequence[Sequence[Column]]) -> list[Column]:
    """Join lists of the same columns end to end."""
    return [_join(pieces) for pieces in zip(*parts, strict=True)]


def _join(pieces: Sequence[Column]) -> Column:
    if len(pieces) == 1:
        return pieces[0]
    name = pieces[0].name
    kind = common_kind(name, [kind for kind in map(_kind, pieces) if kind])
    levels = tuple(sorted({level for piece in pieces for level in piece.levels}))
    values = [piece.codes_in(levels) if levels else piece.values for piece in pieces]
    return Column(name, kind, np.concatenate(values), levels)


def _without_unused_levels(column: Column) -> Column:
    if not column.levels:
        return column
    used = np.unique(column.values[~column.gaps])
    codes = np.where(column.gaps, np.nan, used.searchsorted(column.values))
    return replace(column, values=codes, levels=tuple(column.levels[int(i)] for i in used))


def _survey(columns: list[Column]) -> tuple[int, list[Hashable], list[ColumnKind | None]]:
    length = len(columns[0].values) if columns else 0
    return length, [column.name for column in columns], [_kind(column) for column in columns]


def _kind(column: Column) -> ColumnKind | None:
    is_empty = np.isnan(column.values[:1]).all() and column.gaps.all()
    return None if is_empty else column.kind


def _select(positions: Sequence[int], columns: list[Column]) -> list[Column]:
    return [columns[j] for j in positions]
