"""From any frame, array, dict of arrays or single row to named columns."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
)
from narwhals.exceptions import DuplicateError

from surestat._core.checks import at_row, find_column, listing, name_key
from surestat._core.data.columns import (
    Column,
    as_series,
    is_gap,
    is_plain_series,
    to_array,
    to_column,
    to_labels,
)
from surestat._core.errors import InputError


def has_names(data: Any) -> bool:
    """Whether `data` is a frame or a dict, whose columns are known by name."""
    return isinstance(data, Mapping) or _is_direct(data) or nw.dependencies.is_into_dataframe(data)


def to_columns(
    data: Any,
    source: str,
    names: Iterable[Hashable] | None = None,
    *,
    labels: Collection[Hashable] = (),
) -> list[Column]:
    """Return the columns of a frame, a dict of arrays, or an array with one row per observation.

    Parameters
    ----------
    data
        The columns of an array are named by position. A dict of single values is one row.
    source
        What messages call the data.
    names
        Convert only these columns, in this order. Without it, a column of lists of numbers
        gives a column for each entry: "embedding[0]", "embedding[1]" and so on.
    labels
        The columns that hold ids or other labels, to be read by `to_labels`.
    """
    table, held = _open(data, source)
    chosen = held if names is None else [find_column(name, held, source) for name in names]
    labelled = {find_column(name, held, source) for name in labels}
    columns = []
    for name in chosen:
        values = table[name]
        if names is None and _holds_lists(values):
            columns += _block(values, name, source)
        else:
            columns.append((to_labels if name in labelled else to_column)(values, name, source))
    for column in columns[1:]:
        if len(column.values) != len(columns[0].values):
            raise InputError(
                f"In {source}, column {column.name!r} has {len(column.values):,} rows and column "
                f"{columns[0].name!r} has {len(columns[0].values):,}; give them one length."
            )
    return columns


def column_names(data: Any, source: str) -> list[Hashable]:
    """Return the names of the columns, without converting any."""
    return list(_open(data, source)[1])


def as_table(data: Any, names: Iterable[Hashable] = ()) -> Any:
    """Return a single row as a dict of columns of length one, and anything else as it is.

    A row is a dict of single values, or a pandas Series indexed by some of the column `names`.
    """
    if is_pandas_series(data) and data.index.is_unique:
        wanted = set(map(name_key, names))
        is_row = not wanted.isdisjoint(name_key(key) for key in data.index if isinstance(key, str))
    else:
        is_row = isinstance(data, Mapping) and any(map(_is_single_value, data.values()))
    return {name: [cell] for name, cell in data.items()} if is_row else data


def _is_single_value(cell: Any) -> bool:
    return isinstance(cell, str | bytes) or not hasattr(cell, "__len__")


def _open(data: Any, source: str) -> tuple[Any, Collection[Any]]:
    """Return something that gives a column for a name, and its names."""
    if isinstance(data, Mapping):
        return as_table(data), data
    if has_names(data):
        try:
            frame = data if _is_direct(data) else nw.from_native(data)
            names = held if isinstance(held := frame.columns, list) else held.tolist()
            if len(set(names)) < len(names):
                raise DuplicateError(listing(n for n, k in Counter(names).items() if k > 1))
        except DuplicateError as error:
            raise InputError(f"{source} repeats a column name; rename one: {error}") from error
        return frame, dict.fromkeys(names)
    if nw.dependencies.is_into_series(data):
        return [data], range(1)
    array = to_array(data, source)
    if array.ndim not in (1, 2):
        raise InputError(
            f"{source} has shape {array.shape}; give a frame or an array of shape (rows, columns)."
        )
    columns = array.T if array.ndim == 2 else [array]
    return columns, range(len(columns))


def _is_direct(data: Any) -> bool:
    """Whether to index the frame itself: narwhals' cost for each column dominates on wide ones."""
    return is_polars_dataframe(data) or is_pandas_dataframe(data)


def _holds_lists(values: Any) -> bool:
    if is_plain_series(values):
        return False
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values.ndim == 2
    if (series := as_series(values)) is not None and series.dtype != nw.Object:
        return series.dtype in (nw.List, nw.Array)
    cells = values if series is not None or isinstance(values, Sequence | np.ndarray) else ()
    first = next((cell for cell in cells if not is_gap(cell)), None)
    return isinstance(first, list | tuple | np.ndarray)


def _block(values: Any, name: Hashable, source: str) -> list[Column]:
    """Return a column for each entry of equally long lists. A missing list is a row of gaps."""
    series = as_series(values)
    cells = values if series is None else series.to_numpy()
    gaps = np.array([is_gap(cell) or np.shape(cell) == (0,) for cell in cells], bool)
    if gaps.all():
        return [Column(name, "number", np.full(len(gaps), np.nan))]
    rows = np.flatnonzero(~gaps)
    shape = np.shape(cells[rows[0]])
    for row in rows:
        if len(shape) != 1 or np.shape(cells[row]) != shape:
            raise InputError(
                f"Column {name!r} of {source} holds a list of shape {np.shape(cells[row])} "
                f"{at_row(row)}; give flat lists of one length, or leave the column out."
            )
    present = np.array([cells[row] for row in rows])
    columns = []
    for j, entries in enumerate(present.T):
        column = to_column(entries, f"{name}[{j}]", source)
        if column.kind == "category":
            raise InputError(f"Column {name!r} of {source} holds lists, but not of numbers.")
        full = np.full(len(gaps), np.nan, column.values.dtype)
        full[rows] = column.values
        columns.append(replace(column, values=full, block=name))
    return columns
