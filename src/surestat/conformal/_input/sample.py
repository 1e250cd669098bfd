"""A small random sample of any table, as plain numbers, for comparing two tables' columns."""

import zlib
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from surestat._core.checks import name_key
from surestat._core.data.columns import Column, to_columns
from surestat._core.types import Floats, Integers
from surestat.conformal._input.rows import take_rows
from surestat.conformal._input.table import column_kind, is_named, open_columns

# With so many rows on each side, a shift of about 7% of a column's distribution is found.
SAMPLE_ROWS = 2000
_SAMPLE_CELLS, _FEWEST_ROWS = 2**19, 100  # A wide table gives fewer rows: 4 MB of them.


@dataclass(frozen=True)
class Sample:
    """Some rows of the columns that can be compared. A level is its hash, and a gap is NaN."""

    names: list[Hashable]
    kinds: list[str]
    values: Floats

    @classmethod
    def of(cls, X: Any, rows: int = SAMPLE_ROWS) -> "Sample":
        """Draw up to so many `rows` of `X`.

        A user's own model may take anything, such as images or lists of words. What cannot be read
        as a column of numbers, dates or levels is left out.
        """
        names: list[Hashable] = []
        cells: Floats | list[Column] = []
        with suppress(TypeError, ValueError):
            X = _some_rows(X, rows)
            names, cells = _readable_columns(X)
        if not isinstance(cells, list):
            return cls(names, ["number"] * len(names), np.array(cells))
        values = np.array([_as_numbers(column) for column in cells]).T
        return cls(names, [column_kind(column) for column in cells], values)

    def aligned_with(self, other: "Sample") -> Floats:
        """Return these rows in the columns of `other`; infinite where they lack that column."""
        if (self.names, self.kinds) == (other.names, other.kinds):
            return self.values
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
        return values


def _some_rows(X: Any, most: int) -> Any:
    if isinstance(X, Mapping) and not issparse(X):
        shape: Any = len(next(iter(X.values()), ())), len(X)
    else:
        shape = getattr(X, "shape", None) or (len(X),)
    if issparse(X) and shape[1] * _FEWEST_ROWS > 8 * _SAMPLE_CELLS:
        return np.empty((0, 0))  # Word counts, most likely: too many columns to be worth testing.
    chosen = _choose(shape[0], shape[-1] if len(shape) > 1 else 1, most)
    return X if chosen is None else take_rows(X, chosen)


def _choose(rows: int, columns: int, most: int) -> Integers | None:
    size = min(most, max(_SAMPLE_CELLS // max(columns, 1), _FEWEST_ROWS))
    if rows <= size:
        return None
    return np.sort(np.random.default_rng(rows).choice(rows, size, replace=False))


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
