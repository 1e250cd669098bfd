"""A small random sample of any table, as plain numbers, for comparing two tables' columns."""

import math
import zlib
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from surestat._core.checks import name_key
from surestat._core.data.columns import Column
from surestat._core.data.tables import to_columns
from surestat._core.types import Floats
from surestat.conformal._input.rows import take_rows
from surestat.conformal._input.table import column_kind, is_named, open_columns

# With so many rows on each side, a shift of about 7% of a column's distribution is found.
_SAMPLE_ROWS = 2000
_SAMPLE_CELLS, _FEWEST_ROWS = 2**19, 100  # A wide table gives fewer rows: 4 MB of them.
_MOST_SPARSE_COLUMNS = 40_000  # More are word counts, most likely, and too many to make dense.
_ALL_PARTITIONS = 2**16  # Rows sampled from all partitions together, before their sizes are known


@dataclass(frozen=True)
class Sample:
    """Some rows of the columns that can be compared. A level is its hash, and a gap is NaN."""

    names: list[Hashable]
    kinds: list[str]
    values: Floats
    population: int  # The number of rows that they were drawn from

    @classmethod
    def of(cls, X: Any, rows: int = _SAMPLE_ROWS) -> "Sample":
        """Draw up to so many `rows` of `X`.

        A user's own model may take anything, such as images or lists of words. What cannot be read
        as a column of numbers, dates or levels is left out.
        """
        names: list[Hashable] = []
        cells: Floats | list[Column] = []
        population = 0
        with suppress(TypeError, ValueError):
            population, width = _shape(X)
            names, cells = _readable_columns(_some_rows(X, population, width, rows))
        if not isinstance(cells, list):
            return cls(names, ["number"] * len(names), np.array(cells), population)
        values = np.array([_as_numbers(column) for column in cells]).T
        return cls(names, [column_kind(column) for column in cells], values, population)

    def aligned_with(self, other: "Sample") -> "Sample":
        """Return these rows in the columns of `other`; infinite where they lack that column."""
        if (self.names, self.kinds) == (other.names, other.kinds):
            return self
        by_name = not any(isinstance(name, int) for name in (*self.names[:1], *other.names[:1]))
        places = {name_key(name): j for j, name in enumerate(self.names)}
        values = np.full((len(self.values), len(other.names)), np.inf)
        for j, (name, kind) in enumerate(zip(other.names, other.kinds, strict=True)):
            own = places.get(name_key(name)) if by_name else j
            if own is None or (not by_name and len(self.names) != len(other.names)):
                continue
            column = self.values[:, own]
            if self.kinds[own] == kind or np.isnan(column).all():
                values[:, j] = column
            elif (self.kinds[own], kind) == ("number", "category"):
                values[:, j] = _as_numbers(Column(name, "number", column).as_category())
        return replace(other, values=values, population=self.population)


def rows_per_partition(partitions: int) -> int:
    """Return how many rows to sample from each of so many `partitions`, for `pool`."""
    return min(max(_ALL_PARTITIONS // partitions, _FEWEST_ROWS), _SAMPLE_ROWS)


def pool(samples: Sequence[Sample]) -> Floats:
    """Return a sample of all the partitions, to which each contributes in proportion to its size.

    Partitions often hold one region or one month each, so equal shares would look like a shift.
    """
    drawn = [sample for sample in samples if len(sample.values)]
    if len(drawn) < 2:
        return (drawn or samples)[0].values
    sizes, rng = np.array([sample.population for sample in drawn]), np.random.default_rng(0)
    rate = min(_SAMPLE_ROWS / sizes.sum(), *(len(s.values) / s.population for s in drawn))
    # Systematic rounding keeps the total, even where each partition's share is below one row.
    counts = np.diff(np.floor(rate * sizes.cumsum() + 0.5), prepend=0).astype(int)
    return np.vstack([rng.permutation(s.values)[:k] for s, k in zip(drawn, counts, strict=True)])


def _shape(X: Any) -> tuple[int, int]:
    if isinstance(X, Mapping) and not issparse(X):
        return len(next(iter(X.values()), ())), len(X)
    rows, *rest = getattr(X, "shape", None) or (len(X),)
    return rows, math.prod(rest)


def _some_rows(X: Any, rows: int, columns: int, most: int) -> Any:
    if issparse(X) and columns > _MOST_SPARSE_COLUMNS:
        return np.empty((0, 0))
    size = min(most, max(_SAMPLE_CELLS // max(columns, 1), _FEWEST_ROWS))
    if rows <= size:
        return X
    return take_rows(X, np.sort(np.random.default_rng(rows).choice(rows, size, replace=False)))


def _readable_columns(X: Any) -> tuple[list[Hashable], Floats | list[Column]]:
    with suppress(TypeError, ValueError):
        return open_columns(X)
    columns = []
    if is_named(X):
        for name in X if isinstance(X, Mapping) else nw.from_native(X).columns:
            with suppress(TypeError, ValueError):
                columns += to_columns({name: X[name]}, "X")
    return [column.name for column in columns], columns


def _as_numbers(column: Column) -> Floats:
    if column.kind != "category":
        return column.values.astype(float)
    hashes = [zlib.crc32(level.encode(errors="replace")) for level in column.levels]
    return np.array([*hashes, np.nan])[np.nan_to_num(column.values, nan=-1).astype(np.intp)]
