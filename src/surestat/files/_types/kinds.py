"""Which type a column of text has: number, boolean, date, time or category.

A column takes the type that most of its cells have, so that a stray word is refused and does not
turn measurements into categories. Where digits are read as categories, a warning says so.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import polars as pl

from surestat._core.data.dates import is_date, is_time
from surestat._core.data.file_format import Format
from surestat._core.errors import warn
from surestat.files._source import Selection, is_among
from surestat.files._types.column import GAPS, TextColumn
from surestat.files._types.numbers import is_number

Kind = Literal["number", "boolean", "date", "time", "category"]

TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
# A leading zero, or more digits than a float can hold, marks an identifier.
_CODE = r"^(0[0-9]+|[0-9]{16,})$"
_QUANTITY = r"^[-+]?[0-9][0-9.,]* ?([^\d\s.,-]\D{0,9})$|^('|[A-Z]{3} )[-+]?[0-9,.]*[.,][0-9]+$"
_SAMPLE = 500
_FEW_LEVELS = 12
_MOST_CODED_LEVELS = 30


def kind_of(column: pl.Series) -> Kind:
    """Return the kind of a typed column."""
    if column.dtype.is_temporal():
        return "date" if column.dtype in (pl.Date, pl.Datetime) else "time"
    if column.dtype == pl.Boolean:
        return "boolean"
    return "number" if column.dtype.is_numeric() else "category"


def wanted_kind(name: str, selection: Selection, format: Format) -> Kind | None:
    """Return the kind that the user or an earlier table gives a column, if either does."""
    if is_among(name, [*format.text, *format.number]):
        return "category" if is_among(name, format.text) else "number"
    model = selection.model(name)
    return None if model is None else kind_of(model)


def likeliest_kind(cells: TextColumn, distinct: TextColumn) -> Kind:
    """Return the kind that a column's own cells suggest."""
    sample = _sample(cells)
    if sample.is_empty():
        return "number"
    if sample[0].lower() in TRUTHS:
        words = distinct.without(GAPS).text.str.to_lowercase()
        if words.is_in(list(TRUTHS)).all():
            return "boolean"
    if sample[0].isdecimal() and _are_codes(distinct.without(GAPS)):
        return "category"
    if not sample.str.contains(r"\d").any():
        return "category"
    tests: dict[Kind, Callable] = {"number": is_number, "date": is_date, "time": is_time}
    kind = next((kind for kind, fits in tests.items() if _is_mostly(sample, fits(sample))), None)
    if kind is None:
        _check_unread_digits(distinct, sample)
    elif kind == "number" and _are_codes_and_words(sample):
        present = distinct.without(GAPS)
        _warn_of_categories(present, ~is_number(present.text), "stands among whole numbers")
        return "category"
    return kind or "category"


def has_codes(text: pl.Series) -> bool:
    """Whether any cell is an identifier that a number would spoil."""
    # The pattern is slow, and few cells can match it.
    length = text.str.len_bytes()
    suspects = text.filter((length > 15) | ((length > 1) & text.str.starts_with("0")))
    return len(suspects) > 0 and suspects.str.contains(_CODE).any()


def _sample(cells: TextColumn) -> pl.Series:
    """Return cells from all over the column that are not gaps, if it has any."""
    sample = replace(cells, text=_thinned(cells.text)).without(GAPS).text.drop_nulls()
    is_enough = len(sample) >= min(len(cells.text), _SAMPLE // 10)
    return sample if is_enough else _thinned(cells.without(GAPS).text.drop_nulls())


def _thinned(text: pl.Series) -> pl.Series:
    # Not every k-th row, which would miss half of a pattern that alternates.
    return text.sample(_SAMPLE, seed=0) if len(text) > _SAMPLE else text


def _are_codes(cells: TextColumn) -> bool:
    text = cells.text
    if are_codes := has_codes(text) and text.str.contains("^[0-9]+$").all():
        warn(
            f"{cells.label}: column {cells.name!r} holds codes such as "
            f"{text.filter(text.str.contains(_CODE))[0]!r} and was read as text; "
            f"--number {cells.name!r} reads it as numbers."
        )
    return are_codes


def _is_mostly(sample: pl.Series, fits: pl.Series) -> bool:
    """Whether half the cells fit, or most distinct ones do, as measurements among "<0.5" do."""
    distinct = sample.filter(fits).n_unique()
    return 2 * fits.sum() >= len(sample) or (distinct > 2 and 2 * distinct > sample.n_unique())


def _are_codes_and_words(sample: pl.Series) -> bool:
    """Whether the words among whole numbers are too regular to be strays, as in 0, 1, 2, 3+."""
    fits = is_number(sample)
    words = sample.filter(~fits)
    if len(words) < 3 or not sample.filter(fits).str.contains("^[0-9]+$").all():
        return False
    if sample.n_unique() <= min(_MOST_CODED_LEVELS, len(sample) / 3):
        return 20 * len(words) >= len(sample) and 2 * words.n_unique() <= len(words)
    # Tickets and part numbers: many start with letters, and they differ.
    lettered = words.filter(words.str.contains(r"^[A-Z].*\d"))
    return lettered.n_unique() > 2 and 10 * len(lettered) >= len(sample)


def _check_unread_digits(cells: TextColumn, sample: pl.Series) -> None:
    """Refuse measurements that carry their unit. Repeated ones, such as 3G and 4G, are levels."""
    units = sample.str.extract_groups(_QUANTITY).struct.unnest().select(pl.coalesce(pl.all()))
    found = units.to_series().drop_nulls()
    levels = sample.n_unique()
    are_spaced = sample.str.contains("[ .,]").any()
    # Seats such as 12A and 12B have several letters too, but no space or decimals.
    have_units = 2 * len(found) > len(sample) and found.n_unique() <= 1 + 2 * are_spaced
    if have_units and (levels > _FEW_LEVELS or (are_spaced and levels > max(2, len(sample) / 2))):
        present = cells.without(GAPS)
        present.refuse(
            present.text.str.contains(_QUANTITY),
            "has a unit beside its number. Move the unit to the header; to read the column as "
            f"categories, pass --text {cells.name!r}.",
        )
    are_numeric = sample.str.contains(r"^[-+]?\d+[ .,:/-]").all()
    if are_numeric and levels > (2 if have_units else _FEW_LEVELS):
        present = cells.without(GAPS)
        _warn_of_categories(present, present.text.is_not_null(), "is no plain number, date or time")


def _warn_of_categories(cells: TextColumn, odd: pl.Series, cause: str) -> None:
    warn(f"{cells.place(odd.arg_true()[0])} {cause}, so the column was read as categories.")
