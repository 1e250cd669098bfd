"""From text to values of one type. A cell that does not fit is refused."""

from collections.abc import Callable
from functools import partial

import polars as pl

from surestat._core.data.dates import AmbiguousDateError, parse_dates, parse_times
from surestat.files._types.categories import to_categories
from surestat.files._types.column import GAPS, TextColumn
from surestat.files._types.kinds import TRUTHS, Kind, has_codes, likeliest_kind
from surestat.files._types.numbers import DecimalMarks, to_numbers, to_plain_numbers

_ERROR = r"^\s*(#(DIV/0!|N/A|NAME\?|[A-Z_]{3,}!|#{3,})|Err:\d{3})\s*$"


def to_typed(
    cells: TextColumn,
    kind: Kind | None,
    like: pl.Series | None,
    marks: DecimalMarks,
    date_order: str | None,
) -> pl.Series:
    """Return text as `kind`, or as its own. `like` is the same column in an earlier table."""
    plain = to_plain_numbers(cells.text, marks) if kind in (None, "number") else None
    if plain is not None and (kind or plain.dtype.is_float() or not has_codes(cells.text)):
        return plain
    distinct = cells.distinct()
    distinct.refuse(
        distinct.text.str.contains(_ERROR),
        "is a spreadsheet error. Mend its formula, or empty the cell to mark a gap.",
    )
    reason = "unlike the rest of its column" if kind is None else "which this column must hold"
    kind = kind or likeliest_kind(cells, distinct)
    if kind == "category":
        return cells.spread(distinct, to_categories(distinct, like))
    readers: dict[Kind, Callable[[TextColumn], pl.Series]] = {
        "number": partial(_to_numbers_or_bits, marks=marks, like=like),
        "boolean": _to_booleans,
        "date": partial(_to_dates, order=date_order),
        "time": lambda cells: parse_times(cells.text),
    }
    present = distinct.without(GAPS)
    values = readers[kind](present)
    strays = values.is_null() & present.text.is_not_null()
    if_header = f" If its row holds the column names, pass --header-row {cells.rows[0]}."
    present.refuse(
        strays,
        f"is not a {kind}, {reason}. Correct the cell, or empty it to mark a gap; to read the "
        f"column as categories, pass --text {cells.name!r}.{if_header * strays[0]}",
    )
    is_empty = kind == "number" and values.count() == 0
    return cells.spread(distinct, values.cast(pl.Float64) if is_empty else values)


def _to_booleans(cells: TextColumn) -> pl.Series:
    truths = TRUTHS | {"1": True, "0": False, "1.0": True, "0.0": False}
    return cells.text.str.to_lowercase().replace_strict(truths, default=None)


def _to_numbers_or_bits(
    cells: TextColumn, marks: DecimalMarks, like: pl.Series | None
) -> pl.Series:
    """Read numbers, and true and false too where the other table has only ones and zeros."""
    numbers = to_numbers(cells, marks)
    has_bits = like is not None and set(like.drop_nulls().unique().head(3)) <= {0, 1}
    return numbers.fill_null(_to_booleans(cells).cast(numbers.dtype)) if has_bits else numbers


def _to_dates(cells: TextColumn, order: str | None) -> pl.Series:
    try:
        return parse_dates(cells.text, order)
    except AmbiguousDateError as error:
        cells.refuse_at(error.index, str(error))
