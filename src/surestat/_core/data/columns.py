"""From any frame, array or dict of arrays to named numpy columns."""

import datetime
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
    is_polars_series,
)
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from surestat._core.checks import at_row, find_column, listing
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask

ColumnKind = Literal["number", "boolean", "date", "category"]

_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")


@dataclass(frozen=True)
class Column:
    """One column as floats, with NaN for a gap.

    Booleans are 0 and 1, dates are seconds since 1970 in UTC, durations are numbers of seconds,
    and a category is its position in the sorted `levels`. `values` may be a view of the user's
    data: never write to it.
    """

    name: Hashable
    kind: ColumnKind
    values: Floats
    levels: tuple[str, ...] = ()

    @property
    def gaps(self) -> Mask:
        """Where the column has no value."""
        return np.isnan(self.values)

    def codes_in(self, levels: Sequence[str], *, other: float = np.nan) -> Floats:
        """Return each row's position among other `levels`, or `other` where it has none."""
        positions = {level: float(i) for i, level in enumerate(levels)}
        lookup = np.array([*(positions.get(level, other) for level in self.levels), np.nan])
        return lookup[np.nan_to_num(self.values, nan=-1).astype(np.intp)]


def has_names(data: Any) -> bool:
    """Whether `data` is a frame or a dict, whose columns are known by name."""
    return isinstance(data, Mapping) or _is_direct(data) or nw.dependencies.is_into_dataframe(data)


def to_columns(data: Any, source: str, names: Iterable[Hashable] | None = None) -> list[Column]:
    """Return the columns of a frame, a dict of arrays, or an array with one row per observation.

    `source` is what messages call the data. The columns of an array are named by position.
    With `names`, only those columns are converted, in that order.
    """
    table, held = _open(data, source)
    chosen = held if names is None else [find_column(name, held, source) for name in names]
    columns = [to_column(table[name], name, source) for name in chosen]
    for column in columns[1:]:
        if len(column.values) != len(columns[0].values):
            raise InputError(
                f"In {source}, column {column.name!r} has {len(column.values):,} rows and column "
                f"{columns[0].name!r} has {len(columns[0].values):,}; give them one length."
            )
    return columns


def to_column(values: Any, name: Hashable, source: str) -> Column:
    """Convert one series, list or one-dimensional array."""
    if _is_plain_series(values):
        values = values.to_numpy()
    if not isinstance(values, np.ndarray):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_series(series, name, source)
    array = to_array(values, source)
    if array.ndim != 1:
        raise InputError(
            f"Column {name!r} of {source} has shape {array.shape}; give one value per row."
        )
    return _from_array(array, name, source)


def to_array(data: Any, source: str) -> NDArray[Any]:
    """Return a list, array or CPU tensor as a numpy array. Masked entries become gaps."""
    if hasattr(data, "detach"):
        data = data.detach()
    if hasattr(data, "toarray"):
        raise InputError(f"{source} is a sparse matrix; pass a dense one, from .toarray().")
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan if data.dtype.kind == "f" else None, data.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} cannot be read as an array: {error}") from error
    # Numpy turns the numbers in a list into text if one entry is text.
    is_text_list = array.dtype.kind == "U" and not isinstance(data, np.ndarray)
    return np.asarray(data, dtype=object) if is_text_list else array


def refuse_infinite(column: Column, source: str) -> None:
    """Raise for the first infinite value of a column."""
    infinite = np.isinf(column.values)
    if infinite.any():
        row = int(infinite.argmax())
        raise InputError(
            f"Column {column.name!r} of {source} holds {column.values[row]} {at_row(row)}; "
            "replace infinite values by finite ones, or leave them out."
        )


def _open(data: Any, source: str) -> tuple[Any, Collection[Any]]:
    """Return something that gives a column for a name, and its names."""
    if isinstance(data, Mapping):
        return data, data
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


def _is_plain_series(values: Any) -> bool:
    """Whether `values` is a series of numbers that its own library turns into an array cheaply."""
    if isinstance(values, np.ndarray | nw.Series):
        return False
    if is_polars_series(values):
        return values.dtype.is_float() or values.dtype.is_integer()
    return is_pandas_series(values) and isinstance(t := values.dtype, np.dtype) and t.kind in "fiub"


def _from_series(series: nw.Series[Any], name: Hashable, source: str) -> Column:
    dtype = series.dtype
    if dtype.is_float():
        return _from_array(series.to_numpy(), name, source)
    if dtype.is_numeric() or dtype == nw.Boolean:
        column = _from_array(series.cast(nw.Float64).to_numpy(), name, source)
        return replace(column, kind="boolean") if dtype == nw.Boolean else column
    if dtype in (nw.Categorical, nw.Enum) or (dtype == nw.String and _is_all_text(series)):
        return _from_text(series, name)
    if dtype == nw.Datetime and dtype.time_zone is not None:  # type: ignore[attr-defined]
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    array = series.to_numpy()
    if array.dtype == object:
        array = np.where(series.is_null().to_numpy(), None, array)  # type: ignore[call-overload]
    return _from_array(array, name, source)


def _is_all_text(series: nw.Series[Any]) -> bool:
    # Narwhals judges a pandas column of objects by its first hundred values.
    return getattr(series.to_native(), "dtype", None) != np.dtype(object)


def _from_text(series: nw.Series[Any], name: Hashable) -> Column:
    series = series.alias("")  # Polars would take a name such as ^a$ for a pattern.
    gaps = series.is_null().to_numpy()
    text = series.drop_nulls().cast(nw.String)
    levels = sorted(text.unique().to_list())
    codes = np.full(len(series), np.nan)
    if levels:
        positions = list(range(len(levels)))
        codes[~gaps] = text.replace_strict(levels, positions, return_dtype=nw.Int32).to_numpy()
    return Column(name, "category", codes, tuple(levels))


def _from_array(array: NDArray[Any], name: Hashable, source: str) -> Column:
    if array.dtype.char in "fd" and array.dtype.isnative:
        return Column(name, "number", array)
    match array.dtype.kind:
        case "i" | "u" | "f":
            return Column(name, "number", array.astype(float))
        case "b":
            return Column(name, "boolean", array.astype(float))
        case "M":
            return Column(name, "date", (array - _EPOCH) / _SECOND)
        case "m":
            return Column(name, "number", array / _SECOND)
        case "U" | "S" | "T" | "O":
            return _from_objects(array.tolist(), name, source)
    raise InputError(
        f"Column {name!r} of {source} has type {array.dtype}; give real numbers, text, booleans "
        "or dates."
    )


def _from_objects(cells: list[Any], name: Hashable, source: str) -> Column:
    """Convert Python objects, which must all be of one kind: a stray word is not a category."""
    kinds = {cls: _kind_of(cls) for cls in set(map(type, cells))}
    rows = [i for i, cell in enumerate(cells) if not _is_gap(cell)]
    kind = kinds[type(cells[rows[0]])] if rows else "number"
    for row in rows:
        if kind is None or kinds[type(cells[row])] != kind:
            after = "" if row == rows[0] else f", after {cells[rows[0]]!r}"
            raise InputError(
                f"Column {name!r} of {source} holds {cells[row]!r} {at_row(row)}{after}. "
                "A column must hold only numbers, only text, only booleans or only dates."
            )
    assert kind is not None
    present = [cells[row] for row in rows]
    levels = tuple(sorted(set(present))) if kind == "category" else ()
    convert = {level: i for i, level in enumerate(levels)}.get if levels else _to_float
    values = np.full(len(cells), np.nan)
    values[rows] = [convert(cell) for cell in present]
    return Column(name, kind, values, levels)


def _is_gap(cell: Any) -> bool:
    # Pandas' NA is neither equal nor unequal to itself, and an array compares cell by cell.
    is_nan = not isinstance(cell, np.ndarray) and cell != cell
    return cell is None or type(cell).__name__ == "NAType" or is_nan


def _kind_of(cls: type) -> ColumnKind | None:
    if issubclass(cls, bool | np.bool_):
        return "boolean"
    if issubclass(cls, Real | Decimal | datetime.timedelta | datetime.time):
        return "number"
    if issubclass(cls, datetime.date):
        return "date"
    return "category" if issubclass(cls, str) else None


def _to_float(cell: Any) -> float:
    if isinstance(cell, datetime.datetime):
        return cell.replace(tzinfo=cell.tzinfo or datetime.UTC).timestamp()
    if isinstance(cell, datetime.date):
        return _to_float(datetime.datetime.combine(cell, datetime.time()))
    if isinstance(cell, datetime.time):
        return _to_float(datetime.datetime.combine(datetime.date(1970, 1, 1), cell))
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)
