"""One type for each column of text: number, boolean, date, time or category.

A column takes the type that most of its cells have, and a cell that does not fit is refused: a
stray word must not turn measurements into categories.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl

from surestat._core.errors import warn
from surestat.files._categories import to_categories
from surestat.files._cells import GAPS, Cells
from surestat.files._dates import is_date, is_time, to_dates, to_times
from surestat.files._format import Format
from surestat.files._numbers import Marks, is_number, to_numbers, to_plain_numbers
from surestat.files._source import Request, is_among

Kind = Literal["number", "boolean", "date", "time", "category"]

_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_ERROR = r"^\s*(#(DIV/0!|N/A|NAME\?|[A-Z_]{3,}!|#{3,})|Err:\d{3})\s*$"
# A leading zero, or more digits than a float can hold, marks an identifier.
_CODE = r"^(0[0-9]+|[0-9]{16,})$"
_SAMPLE = 500


def kind_of(column: pl.Series) -> Kind:
    """Return the kind of a typed column."""
    if column.dtype.is_temporal():
        return "date" if column.dtype in (pl.Date, pl.Datetime) else "time"
    if column.dtype == pl.Boolean:
        return "boolean"
    return "number" if column.dtype.is_numeric() else "category"


def wanted_kind(name: str, request: Request, format: Format) -> Kind | None:
    """Return the kind that the user or an earlier table gives a column, if either does."""
    if is_among(name, [*format.text, *format.number]):
        return "category" if is_among(name, format.text) else "number"
    model = request.model(name)
    return None if model is None else kind_of(model)


def to_typed(
    cells: Cells, kind: Kind | None, like: pl.Series | None, marks: Marks, date_order: str | None
) -> pl.Series:
    """Return text as `kind`, or as its own. `like` is the same column in an earlier table."""
    plain = to_plain_numbers(cells.text, marks) if kind in (None, "number") else None
    if plain is not None and (kind or plain.dtype.is_float() or not _has_codes(cells.text)):
        return plain
    distinct = cells.distinct()
    distinct.refuse(
        distinct.text.str.contains(_ERROR),
        "is a spreadsheet error. Mend its formula, or empty the cell to mark a gap.",
    )
    reason = "unlike the rest of its column" if kind is None else "which this column must hold"
    kind = kind or _likeliest_kind(distinct, _sample(cells))
    if kind == "category":
        return cells.spread(distinct, to_categories(distinct, like))
    readers: dict[Kind, Callable[[Cells], pl.Series]] = {
        "number": partial(_to_numbers_or_bits, marks=marks, like=like),
        "boolean": _to_booleans,
        "date": partial(to_dates, order=date_order),
        "time": to_times,
    }
    present = distinct.without(GAPS)
    values = readers[kind](present)
    present.refuse(
        values.is_null() & present.text.is_not_null(),
        f"is not a {kind}, {reason}. Correct the cell, or empty it to mark a gap; to read the "
        f"column as categories, pass --text {cells.name!r}.",
    )
    is_empty = kind == "number" and values.count() == 0
    return cells.spread(distinct, values.cast(pl.Float64) if is_empty else values)


def _sample(cells: Cells) -> pl.Series:
    """Return cells from all over the column that are not gaps, if it has any."""
    sample = replace(cells, text=_thinned(cells.text)).without(GAPS).text.drop_nulls()
    is_enough = len(sample) >= min(len(cells.text), _SAMPLE // 10)
    return sample if is_enough else _thinned(cells.without(GAPS).text.drop_nulls())


def _thinned(text: pl.Series) -> pl.Series:
    # Not every k-th row, which would miss half of a pattern that alternates.
    return text.sample(_SAMPLE, seed=0) if len(text) > _SAMPLE else text


def _likeliest_kind(cells: Cells, sample: pl.Series) -> Kind:
    if sample.is_empty():
        return "number"
    if sample[0].lower() in _TRUTHS:
        words = cells.without(GAPS).text.str.to_lowercase()
        if words.is_in(list(_TRUTHS)).all():
            return "boolean"
    if sample[0].isdecimal() and _are_codes(cells.without(GAPS)):
        return "category"
    if sample.str.contains(r"\d").any():
        tests: dict[Kind, Callable] = {"number": is_number, "date": is_date, "time": is_time}
        for kind, fits in tests.items():
            if _is_mostly(sample, fits(sample)):
                return kind
        _refuse_quantities(cells, sample)
    return "category"


def _are_codes(cells: Cells) -> bool:
    text = cells.text
    if are_codes := _has_codes(text) and text.str.contains("^[0-9]+$").all():
        warn(
            f"{cells.label}: column {cells.name!r} holds codes such as "
            f"{text.filter(text.str.contains(_CODE))[0]!r} and was read as text; "
            f"--number {cells.name!r} reads it as numbers."
        )
    return are_codes


def _has_codes(text: pl.Series) -> bool:
    # The pattern is slow, and few cells can match it.
    length = text.str.len_bytes()
    suspects = text.filter((length > 15) | ((length > 1) & text.str.starts_with("0")))
    return len(suspects) > 0 and suspects.str.contains(_CODE).any()


def _is_mostly(sample: pl.Series, fits: pl.Series) -> bool:
    """Whether half the cells fit, or many distinct ones do, as measurements among "<0.5" do."""
    distinct = sample.filter(fits).n_unique()
    return 2 * fits.sum() >= len(sample) or (distinct > 9 and 2 * distinct > sample.n_unique())


def _refuse_quantities(cells: Cells, sample: pl.Series) -> None:
    """Refuse measurements that each carry their unit. Codes such as 3G and 4G are levels."""
    units = sample.str.extract(r"^[-+]?[0-9][0-9.,]* ?([^\d\s.,-]\D{0,9})$")
    # Two levels, such as 36 months and 60 months, say as much as two numbers do.
    are_measured = sample.n_unique() > (2 if sample.str.contains("[ .,]").all() else 12)
    if units.count() == len(sample) and units.n_unique() == 1 and are_measured:
        cells.refuse(
            cells.without(GAPS).text.is_not_null(),
            "has a unit beside its number. Move the unit to the header; to read the column as "
            f"categories, pass --text {cells.name!r}.",
        )


def _to_booleans(cells: Cells) -> pl.Series:
    truths = _TRUTHS | {"1": True, "0": False, "1.0": True, "0.0": False}
    return cells.text.str.to_lowercase().replace_strict(truths, default=None)


def _to_numbers_or_bits(cells: Cells, marks: Marks, like: pl.Series | None) -> pl.Series:
    """Read numbers, and true and false too where the other table has only ones and zeros."""
    numbers = to_numbers(cells, marks)
    has_bits = like is not None and set(like.drop_nulls().unique().head(3)) <= {0, 1}
    return numbers.fill_null(_to_booleans(cells).cast(numbers.dtype)) if has_bits else numbers
