"""From the user's rows and target to checked float arrays.

Some messages hold a phrase of scikit-learn's, because its estimator checks look for it.
"""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from surestat._core.checks import find_column, listing
from surestat._core.columns import Column, has_names, refuse_infinite, to_array, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats

_YEAR = 365.25 * 86400


@dataclass(frozen=True)
class Schema:
    """The columns of the training rows, to which new rows are matched.

    `read` turns rows into one float column each, with NaN for a gap. A date is in years since
    1970. A category is its position in `levels`, or one past the end if training did not see it.
    """

    owner: str
    names: tuple[Hashable, ...]
    named: bool
    kinds: dict[int, str] = field(default_factory=dict)  # of the columns that are not numbers
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def learn(cls, X: Any, owner: str) -> tuple["Schema", Floats]:
        """Return the schema of the training rows, and a copy of them as `read` would give it."""
        columns = to_columns(X if has_names(X) else _matrix(X), "X")
        if not columns or not len(columns[0].values):
            raise InputError("X is empty; give at least one row and one column.")
        schema = cls(
            owner,
            tuple(column.name for column in columns),
            has_names(X),
            {j: column.kind for j, column in enumerate(columns) if _kind(column) != "number"},
            {j: column.levels for j, column in enumerate(columns) if column.kind == "category"},
        )
        return schema, schema._stack(columns)

    def read(self, X: Any) -> Floats:
        """Return new rows as floats, (m, columns), in the order of the training columns."""
        columns = to_columns(X if has_names(X) else _matrix(X), "X")
        return self._stack(
            [columns[j] for j in self._match([c.name for c in columns], has_names(X))]
        )

    def _match(self, names: list[Hashable], named: bool) -> list[int]:
        positions = {name: j for j, name in enumerate(names)}
        if named and self.named:
            found = [n if n in positions else find_column(n, names, "X") for n in self.names]
            if extra := positions.keys() - set(found):
                raise InputError(
                    f"X has columns that the training rows lacked: {listing(sorted(extra, key=str))}"
                    ". Leave them out."
                )
            return [positions[name] for name in found]
        if len(names) != len(self.names):
            raise InputError(
                f"X has {len(names)} features, but {self.owner} is expecting {len(self.names)} "
                "features as input. Give the columns that it was fitted on."
            )
        return list(range(len(names)))

    def _stack(self, columns: list[Column]) -> Floats:
        table = np.empty((len(columns[0].values), len(columns)), order="F")
        for j, column in enumerate(columns):
            refuse_infinite(column, "X")
            kind = self.kinds.get(j, "number")
            if _kind(column) != kind and not column.gaps.all():
                raise InputError(
                    f"Column {column.name!r} of X is of kind {_kind(column)!r}, but was of kind "
                    f"{kind!r} in the training rows. Give it the same type in both."
                )
            if kind == "category":
                table[:, j] = column.codes_in(self.levels[j], other=len(self.levels[j]))
            else:
                table[:, j] = column.values / _YEAR if kind == "date" else column.values
        return table


def read_target(y: Any, rows: int) -> Floats:
    """Return a copy of the target as finite floats, (rows,)."""
    if y is None:
        raise InputError("The model requires y to be passed, but the target y is None.")
    columns = to_columns(y, "y")
    if len(columns) != 1 or len(columns[0].values) != rows:
        raise InputError(f"y has shape {np.shape(y)}; give one value for each of {rows:,} rows.")
    if np.ndim(y) == 2:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    [column] = columns
    if _kind(column) != "number":
        raise InputError(f"The target is of kind {column.kind!r}; regression needs numbers.")
    if not (finite := np.isfinite(column.values)).all():
        row = int(finite.argmin())
        raise InputError(
            f"The target is {'missing (NaN)' if column.gaps[row] else 'infinite'} at row index "
            f"{row}; leave out the rows that have no finite target."
        )
    return column.values.astype(float)


def _kind(column: Column) -> str:
    return "number" if column.kind == "boolean" else column.kind


def _matrix(X: Any) -> Any:
    array = to_array(X, "X")
    if array.ndim != 2:
        raise InputError(
            f"X has shape {array.shape}; give (rows, columns). Reshape your data with "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return array
