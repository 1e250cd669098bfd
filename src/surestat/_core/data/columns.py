"""One column of any table, as floats. Equal values stay equal, however they were stored."""

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, Literal
from uuid import UUID

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    is_pandas_series,
    is_polars_series,
)
from numpy.typing import NDArray

from surestat._core.checks import at_row
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask

ColumnKind = Literal["number", "boolean", "date", "category"]

_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")
# Up to this length, Python's dicts beat the fixed cost of a frame library's operations.
_SHORT_SERIES = 10_000
_KINDS: tuple[tuple[Any, ColumnKind], ...] = (
    (bool | np.bool_, "boolean"),
    (Real | Decimal | datetime.timedelta | datetime.time, "number"),
    (datetime.date, "date"),
    (str | bytes | UUID, "category"),
)


@dataclass(frozen=True)
class Column:
    """One column as floats, with NaN for a gap.

    Attributes
    ----------
    name, kind
    values : (rows,)
        Booleans are 0 and 1, dates are seconds since 1970 in UTC, durations are numbers of
        seconds, and a category is its position in `levels`. This may be a view of the user's
        data: never write to it.
    levels
        The sorted labels of a category.
    block
        The name of the column of lists, such as an embedding, of which this is one entry.
    bits
        The size of the floats in which the values were stored: 16, 32 or 64.
    duration
        Whether the numbers were durations.
    """

    name: Hashable
    kind: ColumnKind
    values: Floats
    levels: tuple[str, ...] = ()
    block: Hashable | None = None
    bits: int = 64
    duration: bool = False

    @property
    def gaps(self) -> Mask:
        """Where the column has no value."""
        return np.isnan(self.values)

    def codes_in(self, levels: Sequence[str], *, other: float = np.nan) -> Floats:
        """Return each row's position among other `levels`, or `other` where it has none."""
        positions = {level: float(i) for i, level in enumerate(levels)}
        lookup = np.array([*(positions.get(level, other) for level in self.levels), np.nan])
        return lookup[np.nan_to_num(self.values, nan=-1).astype(np.intp)]

    def rounded(self, bits: int) -> "Column":
        """Return the column as floats of that size would hold it, to compare it with such a one."""
        if self.kind != "number" or bits >= self.bits:
            return self
        with np.errstate(over="ignore"):
            stored = self.values.astype(f"float{bits}")
        return replace(self, values=np.where(np.isinf(stored), self.values, stored), bits=bits)

    def as_category(self) -> "Column":
        """Return the column with each distinct value as a level."""
        if self.kind == "category":
            return self
        read_back: Any = {"boolean": bool, "date": _to_datetime}.get(self.kind, lambda x: x)
        distinct, codes = np.unique(self.values[~self.gaps], return_inverse=True)
        return _category(self.name, list(map(read_back, distinct)), codes, self.gaps)


def to_column(values: Any, name: Hashable, source: str) -> Column:
    """Convert one series, list or one-dimensional array. `source` is what messages call it."""
    if is_plain_series(values):
        return _from_array(values.to_numpy(), name, source)
    if (series := as_series(values)) is not None:
        return _from_series(series, name, source)
    return _from_array(_one_per_row(values, name, source), name, source)


def to_labels(values: Any, name: Hashable, source: str) -> Column:
    """Convert ids or other labels to a category. Whole numbers keep digits that floats lack."""
    series = as_series(values)
    if series is not None and (series.dtype.is_integer() or series.dtype == nw.Decimal):
        return _from_levels(series, name)
    column = to_column(values, name, source)
    if column.kind != "number" or not (np.abs(column.values.astype(float)) >= 2**53).any():
        return column.as_category()
    cells = np.asarray(values, dtype=object)[~column.gaps].tolist()
    return _from_hashable(name, cells, column.gaps)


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


def as_series(values: Any) -> nw.Series[Any] | None:
    """Return a series of any frame library as narwhals' own, and None for anything else."""
    if isinstance(values, np.ndarray):
        return None
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def is_gap(cell: Any) -> bool:
    """Whether a Python object stands for a missing value."""
    # Pandas' NA is neither equal nor unequal to itself, and an array compares cell by cell.
    is_nan = not isinstance(cell, np.ndarray) and cell != cell
    return cell is None or type(cell).__name__ == "NAType" or is_nan


def rounding_tolerance(values: Floats, scale: Floats) -> Floats:
    """Return how far from each value a stored copy of it may lie, in a column of that `scale`.

    Spreadsheets and many CSV writers keep 15 digits. Single precision keeps 7 and C's ``%g`` 6,
    which is allowed for as long as it is negligible beside the column's spread.
    """
    size = np.abs(values)
    return np.maximum(1e-14 * size, np.minimum(5e-6 * size, 1e-3 * scale))


def refuse_infinite(column: Column, source: str) -> None:
    """Raise for the first infinite value of a column."""
    infinite = np.isinf(column.values)
    if infinite.any():
        row = int(infinite.argmax())
        raise InputError(
            f"Column {column.name!r} of {source} holds {column.values[row]} {at_row(row)}; "
            "replace infinite values by finite ones, or leave them out."
        )


def _one_per_row(values: Any, name: Hashable, source: str) -> NDArray[Any]:
    array = to_array(values, source)
    if array.ndim != 1:
        raise InputError(
            f"Column {name!r} of {source} has shape {array.shape}; give one value per row."
        )
    return array


def is_plain_series(values: Any) -> bool:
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
    if dtype == nw.Decimal:  # A direct cast divides by a power of ten, and can miss by one bit.
        series = series.alias("").cast(nw.String)
    if dtype.is_numeric() or dtype == nw.Boolean:
        column = _from_array(series.cast(nw.Float64).to_numpy(), name, source)
        return replace(column, kind="boolean") if dtype == nw.Boolean else column
    if dtype in (nw.Categorical, nw.Enum) or (dtype == nw.String and _is_all_text(series)):
        return _from_levels(series, name)
    if dtype == nw.Datetime and dtype.time_zone is not None:  # type: ignore[attr-defined]
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    array = series.to_numpy()
    if array.dtype == object:
        array = np.where(series.is_null().to_numpy(), None, array)  # type: ignore[call-overload]
    return _from_array(_one_per_row(array, name, source), name, source)


def _is_all_text(series: nw.Series[Any]) -> bool:
    # Narwhals judges a pandas column of objects by its first hundred values.
    return getattr(series.to_native(), "dtype", None) != np.dtype(object)


def _from_levels(series: nw.Series[Any], name: Hashable) -> Column:
    """Convert a series whose equal values have equal text, looking at each distinct value once."""
    series = series.alias("")  # Polars would take a name such as ^a$ for a pattern.
    gaps = series.is_null().to_numpy()
    if gaps.all():
        return Column(name, "category", np.full(len(series), np.nan))
    if len(series) <= _SHORT_SERIES:
        return _from_hashable(name, list(compress(series.to_list(), ~gaps)), gaps)
    present = series.drop_nulls()
    text = present.cast(nw.String)
    cells = text.unique().to_list()
    codes = text.replace_strict(cells, list(range(len(cells))), return_dtype=nw.Int32).to_numpy()
    if series.dtype != nw.String:
        example = np.empty(len(cells), np.intp)
        example[codes] = np.arange(len(codes))
        cells = present[example].to_list()
    return _category(name, cells, codes, gaps)


def _from_array(array: NDArray[Any], name: Hashable, source: str) -> Column:
    match array.dtype.kind:
        case "f":
            is_usable = array.dtype.char in "fd" and array.dtype.isnative
            values = array if is_usable else array.astype(float)
            return Column(name, "number", values, bits=min(8 * array.itemsize, 64))
        case "i" | "u":
            return Column(name, "number", array.astype(float))
        case "b":
            return Column(name, "boolean", array.astype(float))
        case "M":
            return Column(name, "date", (array - _EPOCH) / _SECOND)
        case "m":
            return Column(name, "number", array / _SECOND, duration=True)
        case "U" | "S" | "T" | "O":
            return _from_objects(array.tolist(), name, source)
    raise InputError(
        f"Column {name!r} of {source} has type {array.dtype}; give real numbers, text, booleans "
        "or dates."
    )


def _from_objects(cells: list[Any], name: Hashable, source: str) -> Column:
    """Convert Python objects, which must all be of one kind: a stray word is not a category."""
    examples = dict(zip(map(type, cells), cells, strict=True))
    kinds = {cls: _kind_of(cls) for cls in examples}
    if "category" in kinds.values() and all(kinds[c] or is_gap(examples[c]) for c in kinds):
        absent = {cell for cell in set(cells) if is_gap(cell)}
        gaps = np.fromiter(map(absent.__contains__, cells), bool, len(cells))
        present = list(compress(cells, (~gaps).tolist()))
        if all(kinds[cls] == "category" for cls in set(map(type, present))):
            return _from_hashable(name, present, gaps)
    rows = [i for i, cell in enumerate(cells) if not is_gap(cell)]
    kind = kinds[type(cells[rows[0]])] if rows else "number"
    for row in rows:
        if kind is None or kinds[type(cells[row])] != kind:
            after = "" if row == rows[0] else f", after {cells[rows[0]]!r}"
            raise InputError(
                f"Column {name!r} of {source} holds {cells[row]!r} {at_row(row)}{after}. "
                "A column must hold only numbers, only text, only booleans or only dates."
            )
    assert kind is not None
    values = np.full(len(cells), np.nan)
    values[rows] = [_to_float(cells[row]) for row in rows]
    duration = bool(rows) and isinstance(cells[rows[0]], datetime.timedelta)
    return Column(name, kind, values, duration=duration)


def _from_hashable(name: Hashable, present: list[Any], gaps: Mask) -> Column:
    """Return the category whose rows, outside the `gaps`, hold the values `present`."""
    positions = {cell: i for i, cell in enumerate(dict.fromkeys(present))}
    codes = np.fromiter(map(positions.__getitem__, present), np.intp, len(present))
    return _category(name, list(positions), codes, gaps)


def _category(name: Hashable, cells: list[Any], codes: NDArray[Any], gaps: Mask) -> Column:
    """Return the category whose rows, outside the `gaps`, hold ``cells[codes]``."""
    labels = [cell if type(cell) is str else _label(cell) for cell in cells]
    positions = {label: i for i, label in enumerate(sorted(set(labels)))}
    values = np.full(len(gaps), np.nan)
    values[~gaps] = np.array([positions[label] for label in labels])[codes]
    return Column(name, "category", values, tuple(positions))


def _label(cell: Any) -> str:
    """Spell a level so that equal values agree: 1, 1.0 and Decimal("1.00") are all "1"."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, datetime.date):
        return _to_datetime(_to_float(cell)).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, bool | np.timedelta64) or not isinstance(cell, Real | Decimal):
        return str(cell)
    if np.isfinite(float(cell)) and cell == int(cell):  # type: ignore[arg-type]
        return str(int(cell))  # type: ignore[arg-type]
    with np.errstate(over="ignore"):
        single = np.float32(cell)  # type: ignore[arg-type]
    # A value that came from single precision has that type's short spelling.
    return f"{float(str(single) if float(single) == float(cell) else cell):.15g}"


def _kind_of(cls: type) -> ColumnKind | None:
    return next((kind for types, kind in _KINDS if issubclass(cls, types)), None)


def _to_float(cell: Any) -> float:
    if isinstance(cell, datetime.datetime):
        return cell.replace(tzinfo=cell.tzinfo or datetime.UTC).timestamp()
    if isinstance(cell, datetime.date):
        return _to_float(datetime.datetime.combine(cell, datetime.time()))
    if isinstance(cell, datetime.time):
        return _to_float(datetime.datetime.combine(datetime.date(1970, 1, 1), cell))
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)


def _to_datetime(seconds: float) -> datetime.datetime:
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=float(seconds))
