"""Dates that do not come as a column of dates: as text, as digits, or as a pandas index."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from surestat._core.data.columns import Column, to_column
from surestat._core.errors import InputError

# Dates in digits lie between those of 1.1600 (a month) and 21991231.
_DIGIT_DATES = (1.16, 21_991_231)


def as_dates(column: Column) -> Column:
    """Return a column as dates if each cell is one in a spelling that cannot be misread."""
    known = column.values[~column.gaps][:1] if column.kind == "number" else ()
    if not (column.levels or any(_DIGIT_DATES[0] <= first <= _DIGIT_DATES[1] for first in known)):
        return column
    # The parser imports polars, which other columns need not pay for.
    from surestat._core.data import dates

    return dates.as_dates(column)


def looks_like_dates(column: Column) -> bool:
    """Whether most of a column's words have the shape of a date, such as 31/01/2024."""
    from surestat._core.data import dates

    return dates.looks_like_dates(column)


def dated_index(data: Any) -> Any:
    """Return the dates that index a pandas frame or series, or None."""
    if not (is_pandas_dataframe(data) or is_pandas_series(data)):
        return None
    index = data.index.to_timestamp() if hasattr(data.index, "to_timestamp") else data.index
    return index if index.dtype.kind == "M" else None


def index_times(data: Any, source: str) -> Column | None:
    """Return the index of a pandas frame or series, if it holds dates or durations."""
    if not (is_pandas_dataframe(data) or is_pandas_series(data)) or data.index.nlevels > 1:
        return None
    index = data.index if (dates := dated_index(data)) is None else dates
    if index.dtype.kind not in "MmO":
        return None
    with suppress(InputError):  # an index of other labels may hold anything
        column = to_column(index.to_series(), index.name or "index", source)
        column = as_dates(column) if column.levels else column
        if column.kind == "date" or index.dtype.kind == "m":
            return column
    return None


def with_index(table: Any) -> Any:
    """Return a pandas frame with its dated or named index among its columns."""
    if not is_pandas_dataframe(table):
        return table
    if (dates := dated_index(table)) is not None:
        table = table.set_axis(dates.rename(dates.name or "index"))
    elif table.index.name is None and index_times(table, "the table") is not None:
        table = table.rename_axis("index")
    levels = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(levels) if levels else table


def check_zones(sources: Iterable[Any]) -> None:
    """Refuse to match pandas dates that have a time zone with some that have none."""
    indexes = [index for index in map(dated_index, sources) if index is not None]
    if len({getattr(index, "tz", None) is None for index in indexes}) > 1:
        raise InputError(
            "Some of the dates have a time zone and some have none, so they cannot be matched. "
            "Give all of them one, with .tz_localize()."
        )
