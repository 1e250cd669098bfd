"""Values as text that loses nothing, for the formats that have no type for them."""

import json

import polars as pl

from surestat.files._types import declared

_TICKS_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
# A double tells apart all numbers of this many digits, and a spreadsheet shows no more.
EXACT_BELOW = 10**15


def to_flat(column: pl.Series) -> pl.Series:
    """Return a column of numbers, booleans, dates, times or text.

    Durations become seconds, bytes text, and lists and records JSON.
    """
    column = column.alias("")  # Polars would take a name such as ^x$ for a pattern.
    dtype = column.dtype
    if isinstance(dtype, pl.Duration):
        return _to_seconds(column, _TICKS_A_SECOND[dtype.time_unit])
    if dtype.is_nested():
        return pl.Series(list(map(_to_json, column.to_list())), dtype=pl.String)
    return declared.to_text(column) if dtype in (pl.Categorical, pl.Enum, pl.Binary) else column


def to_text(column: pl.Series) -> pl.Series:
    """Spell out a flat column in full. An instant keeps its offset from UTC."""
    return column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String)


def _to_seconds(column: pl.Series, ticks_a_second: int) -> pl.Series:
    """Return floats where they are exact, and otherwise decimals."""
    ticks = column.to_physical()
    seconds = ticks.cast(pl.Decimal(38, 9)) / ticks_a_second
    digits = ticks.abs().cast(pl.String).str.strip_chars_end("0").cast(pl.Int64, strict=False)
    return seconds if (digits >= EXACT_BELOW).any() else seconds.cast(pl.String).cast(pl.Float64)


def _to_json(cell: object) -> str | None:
    return None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
