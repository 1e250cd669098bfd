"""Columns whose file declares their type. They change only to suit the user or an earlier table."""

from dataclasses import replace

import polars as pl

from surestat._core.errors import InputError
from surestat.files._types.column import TextColumn
from surestat.files._types.convert import to_typed
from surestat.files._types.kinds import Kind, kind_of
from surestat.files._types.numbers import DecimalMarks


def to_kind(column: pl.Series, kind: Kind | None, label: str, first_row: int) -> pl.Series:
    """Check a column that starts at `first_row` of the file `label`, and convert it to `kind`."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise InputError(
            f"{label}: column {column.name!r} has type {column.dtype}. Save one value to a cell, "
            "or leave the column out."
        )
    rows = pl.int_range(first_row, first_row + len(column), eager=True)
    cells = TextColumn(label, column.name, column.alias(""), rows)
    cells.refuse_infinite()
    return column if kind in (None, kind_of(column)) else _converted(cells, kind).alias(column.name)


def _converted(cells: TextColumn, kind: Kind | None) -> pl.Series:
    if kind == "number" and cells.text.dtype == pl.Boolean:
        return cells.text.cast(pl.Int64)
    values = cells.text.cast(pl.Int64) if cells.text.dtype == pl.Duration else cells.text
    text = values.cast(pl.String)
    if values.dtype.is_float():
        text = text.str.strip_suffix(".0").replace("NaN", None)
    if kind == "category":
        return text
    return to_typed(replace(cells, text=text), kind, None, DecimalMarks(None, ".", "."), None)
