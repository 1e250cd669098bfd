"""Dates that do not come as a column of dates: as text, as digits, or as a pandas index."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from surestat._core.data.columns import Column, to_column

_MONTHS = ("%Y-%m", "%Y/%m", "%m-%Y", "%m.%Y", "%YM%m", "%b %Y", "%B %Y", "%b-%Y", "%Y-%b")
_QUARTER = re.compile(r"(?:(\d{4})[- ]?)?Q([1-4])(?:[- ]?(\d{4}))?", re.IGNORECASE)
_PART = r"\d\d?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_LIKE = re.compile(
    rf"(\d{{4}}|{_PART})([-/. ])({_PART})(\2|, )\d{{2,4}}([T ].*)?", re.IGNORECASE
)


def as_dates(column: Column) -> Column:
    """Return a column as dates if each cell is one in a spelling that cannot be misread.

    Those are ISO 8601 (also 20240131 and 202401), months and quarters. Any other is left as it is.
    """
    known = ~column.gaps
    with suppress(ValueError):
        if column.kind == "category":
            cells, codes = column.levels, column.values[known].astype(np.intp)
        elif column.kind == "number" and known.any():
            _parse(f"{column.values[known.argmax()]:.12g}")  # most numbers fail here, at no cost
            numbers, codes = np.unique(column.values[known], return_inverse=True)
            cells = tuple(f"{number:.12g}" for number in numbers)
        else:
            return column
        seconds = np.full(len(known), np.nan)
        seconds[known] = to_column(list(map(_parse, cells)), column.name, "the table").values[codes]
        return replace(column, kind="date", values=seconds, levels=())
    return column


def looks_like_dates(column: Column) -> bool:
    """Whether most of a column's words have the shape of a date, such as 31/01/2024."""
    sample = column.levels[:: len(column.levels) // 100 + 1]
    return 2 * sum(_DATE_LIKE.fullmatch(cell) is not None for cell in sample) > len(sample)


def dated_index(data: Any) -> Any:
    """Return the dates that index a pandas frame or series, or None."""
    if not (is_pandas_dataframe(data) or is_pandas_series(data)):
        return None
    index = data.index.to_timestamp() if hasattr(data.index, "to_timestamp") else data.index
    return index if index.dtype.kind == "M" else None


def with_index(table: Any) -> Any:
    """Return a pandas frame with its dated or named index among its columns."""
    if not is_pandas_dataframe(table):
        return table
    if (dates := dated_index(table)) is not None:
        table = table.set_axis(dates.rename(dates.name or "index"))
    levels = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(levels) if levels else table


def _parse(cell: str) -> datetime:
    cell = cell.strip()
    if re.fullmatch(r"(1[6-9]|2[01])\d{4}", cell):
        cell += "01"
    if quarter := _QUARTER.fullmatch(cell):
        return datetime(int(quarter[1] or quarter[3] or 0), 3 * int(quarter[2]) - 2, 1)
    # The parser would take a count of seconds since 1970 for a date with an hour.
    if not cell.replace(".", "").isdigit() or re.fullmatch(r"(1[6-9]|2[01])\d{6}", cell):
        with suppress(ValueError):
            return datetime.fromisoformat(cell)
    for form in _MONTHS:
        with suppress(ValueError):
            return datetime.strptime(cell, form)
    raise ValueError(cell)
