"""From the user's rows to checked float arrays.

Some messages hold a phrase of scikit-learn's, because its estimator checks look for it.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from scipy.sparse import issparse

from surestat._core.checks import at_row, check_memory, find_column, listing
from surestat._core.data.columns import Column, to_array
from surestat._core.data.partitions import is_partitioned
from surestat._core.data.tables import has_names, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats

_YEAR = 365.25 * 86400
# Beyond this, squares and their products overflow.
_LARGEST = 1e70


@dataclass(frozen=True)
class Table:
    """Rows as one float a column, with NaN for a gap. `values` may be the user's own array."""

    values: Floats
    gapped: frozenset[int]  # the numeric columns that have a gap

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Schema:
    """The columns of the training rows, to which new rows are matched.

    In a `Table`, a date is in years since 1970, and a category is its position in `levels`, or
    one past the end if training did not see it.
    """

    owner: str
    names: list[Hashable]
    named: bool
    kinds: dict[int, str] = field(default_factory=dict)  # of the columns that are not numbers
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    empty: frozenset[int] = frozenset()

    @classmethod
    def learn(cls, X: Any, owner: str) -> tuple["Schema", Table]:
        """Return the schema of the training rows, and a copy of them."""
        if is_partitioned(X):
            raise InputError("The training rows must be in memory: collect them, or a sample.")
        names, cells = open_columns(X)
        schema = cls(owner, names, is_named(X))
        if isinstance(cells, list):
            kinds = {j: column_kind(c) for j, c in enumerate(cells) if column_kind(c) != "number"}
            levels = {j: c.levels for j, c in enumerate(cells) if c.kind == "category"}
            schema = replace(schema, kinds=kinds, levels=levels)
        table = schema._table(cells if isinstance(cells, list) else cells.copy(order="K"))
        if len(table.values) < 2:
            raise InputError(f"X has {len(table.values)} sample(s); give at least two rows.")
        empty = frozenset(j for j in table.gapped if np.isnan(table.values[:, j]).all())
        return replace(schema, empty=empty), table

    @property
    def numeric(self) -> list[int]:
        """The positions of the columns that are not categories."""
        return [j for j in range(len(self.names)) if j not in self.levels]

    def read(self, X: Any) -> Table:
        """Return new rows, with their columns in the training order."""
        names, cells = open_columns(X)
        if self.kinds and not isinstance(cells, list):
            cells = to_columns(dict(zip(names, cells.T, strict=True)), "X")
        if is_named(X) and self.named and names != self.names:
            order = self._positions_in(names)
            cells = [cells[j] for j in order] if isinstance(cells, list) else cells[:, order]
        elif len(names) != len(self.names):
            raise InputError(
                f"X has {len(names)} features, but {self.owner} is expecting {len(self.names)} "
                "features as input. Give the columns that it was fitted on."
            )
        return self._table(cells)

    def _positions_in(self, names: list[Hashable]) -> list[int]:
        positions = {name: j for j, name in enumerate(names)}
        found = [n if n in positions else find_column(n, names, "the new rows") for n in self.names]
        if extra := sorted(positions.keys() - set(found), key=positions.__getitem__):
            raise InputError(
                f"The new rows have columns that the training rows lacked: {listing(extra)}. "
                "Leave them out."
            )
        return [positions[name] for name in found]

    def _table(self, cells: Floats | list[Column]) -> Table:
        values = self._stack(cells) if isinstance(cells, list) else cells
        flat = values.ravel(order="K")
        with np.errstate(over="ignore", invalid="ignore"):
            # One fast pass clears a table without gaps. A product would wake the threads of BLAS.
            if np.einsum("i,i", flat, flat) < _LARGEST**2:
                return Table(values, frozenset())
        refuse_huge(values, [f"Column {name!r} of X" for name in self.names])
        gapped = np.flatnonzero(np.isnan(values).any(axis=0)).tolist()
        return Table(values, frozenset(gapped).difference(self.levels))

    def _stack(self, columns: list[Column]) -> Floats:
        values = np.empty((len(columns[0].values), len(columns)), order="F")
        for j, column in enumerate(columns):
            kind = self.kinds.get(j, "number")
            if kind == "category" and _holds_codes(column, self.levels[j]):
                column = column.as_category()
            if column_kind(column) != kind and not column.gaps.all():
                trained = "nothing" if j in self.empty else f"a {kind}"
                advice = "Leave it out" if j in self.empty else "Give it the same type in both"
                raise InputError(
                    f"Column {self.names[j]!r} holds a {column_kind(column)} in the new rows, but "
                    f"{trained} in the training rows. {advice}."
                )
            if kind == "category":
                values[:, j] = column.codes_in(self.levels[j], other=len(self.levels[j]))
            else:
                values[:, j] = column.values / _YEAR if kind == "date" else column.values
        return values


def open_columns(X: Any) -> tuple[list[Hashable], Floats | list[Column]]:
    """Return the column names, and a matrix if X is plain numbers, or else its columns."""
    if issparse(X):  # A one-hot encoder in front returns a sparse matrix.
        check_memory("A dense copy of X", 8 * 4 * math.prod(X.shape), "Use fewer columns.")
        X = X.toarray()
    if not is_named(X):
        X = _matrix(X)
        if X.dtype.kind in "fiub":
            return list(range(X.shape[1])), np.asarray(X, dtype=float)
    elif _is_plain_frame(X):
        names: Any = X.columns if is_polars_dataframe(X) else X.columns.tolist()
        return names, np.asarray(X.to_numpy(), dtype=float)
    columns = to_columns(X, "X")
    if not columns:
        raise InputError("X has no columns; give at least one.")
    return [column.name for column in columns], columns


def is_named(X: Any) -> bool:
    """Whether the columns of `X` are known by name."""
    # One sparse format is a dict.
    return not (isinstance(X, np.ndarray) or issparse(X)) and has_names(X)


def _is_plain_frame(X: Any) -> bool:
    """Whether the frame's own library can make one matrix of it, far faster than by columns."""
    if is_polars_dataframe(X):
        return X.width > 0 and all(t.is_float() or t.is_integer() for t in set(X.dtypes))
    if is_pandas_dataframe(X) and X.shape[1] > 0 and X.columns.is_unique:
        return all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(X.dtypes.tolist()))
    return False


def _matrix(X: Any) -> Any:
    array = to_array(X, "X")
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: give the two parts as separate columns.")
    if array.ndim != 2:
        raise InputError(
            f"X has shape {array.shape}; give (rows, columns). Reshape your data with "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if not array.shape[1]:
        raise InputError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return array


def refuse_huge(values: Floats, places: Sequence[str]) -> None:
    """Raise for the first value that is infinite or too large; `places` names the columns."""
    if len(huge := np.argwhere(np.abs(values) > _LARGEST)):
        row, j = huge[0]
        raise InputError(
            f"{places[j]} holds {values[row, j]} {at_row(row)}; replace infinite values, and "
            f"those beyond {_LARGEST:g}, or leave their rows out."
        )


def _holds_codes(column: Column, levels: tuple[str, ...]) -> bool:
    """Whether plain numbers stand for a category whose levels were such numbers."""
    if column.kind == "category":
        return False
    return not levels or not set(levels).isdisjoint(column.as_category().levels)


def column_kind(column: Column) -> str:
    """Return "number", "date" or "category". A boolean is a number."""
    return "number" if column.kind == "boolean" else column.kind
