"""Which kind a column of text has: number, boolean, date, time, vector or category.

A column takes the kind that most of its cells have, so that a typing slip is refused and does not
turn measurements into categories. Where digits are read as categories, a warning says so.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal

import polars as pl

from surestat._core.data.dates import is_date, is_time
from surestat.files._types.column import TextColumn
from surestat.files._types.gaps import ANSWERS, GAPS, SPREADSHEET_ERROR, without_gaps
from surestat.files._types.notes import note
from surestat.files._types.numbers import QUANTITY, is_number, units
from surestat.files._types.vectors import is_vector

Kind = Literal["number", "boolean", "date", "time", "vector", "category"]

TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
FITS: dict[Kind, Callable[[pl.Series], pl.Series]] = {
    "number": is_number,
    "date": is_date,
    "time": is_time,
    "vector": is_vector,
}
# A leading zero, or more digits than a float can hold.
_CODE = r"^(0[0-9][0-9.]*|[0-9]{16,})$"
_LABEL_NAME = re.compile(r"(?i)(^|[\W_])((id|code|district|precinct|ward|subject)$|zip\b)")
# A number with one stray character or with a bound, as in <0.5, and a date that went wrong.
_NEAR_VALUE = r"^[<>≤≥~]?=? ?[-+]?[0-9.,]+[^+]?$|^\d+[-/.]\d+[-/.]\d+"
_SAMPLE = 500
_FEW_LEVELS = 12
_MOST_CODED_LEVELS = 30


def kind_of(column: pl.Series) -> Kind:
    """Return the kind of a typed column."""
    if column.dtype.is_temporal():
        return "date" if column.dtype in (pl.Date, pl.Datetime) else "time"
    if column.dtype == pl.Boolean:
        return "boolean"
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        return "vector"
    return "number" if column.dtype.is_numeric() else "category"


def likeliest_kind(text: pl.Series, distinct: pl.Series) -> Kind | None:
    """Return the kind that a column's own cells suggest, or None if they are all gaps."""
    sample = _sample(text)
    if (sample := sample.filter(~sample.str.contains(SPREADSHEET_ERROR))).is_empty():
        return None
    if sample[0].lower() in TRUTHS:
        words = without_gaps(distinct, GAPS - ANSWERS).str.to_lowercase()
        if words.is_in(list(TRUTHS)).all():
            return "boolean"
    # Bands such as 25- are not negative numbers, as amounts such as 12.50- are.
    are_bands = sample.unique().str.contains(r"^\d+([.,]\d)?-$")
    if 2 * are_bands.sum() > len(are_bands) or not sample.str.contains(r"\d").any():
        return "category"
    kind = next((kind for kind, fits in FITS.items() if _is_mostly(sample, fits(sample))), None)
    return "category" if kind is None or (kind == "number" and find_code(text, distinct)) else kind


def find_code(text: pl.Series, distinct: pl.Series) -> str | None:
    """Return a cell that shows a column of digits to hold codes, which numbers would spoil."""
    # The patterns are slow, and few cells can match them.
    length = distinct.str.len_bytes()
    suspects = distinct.filter((length > 15) | ((length > 1) & distinct.str.starts_with("0")))
    code = next(iter(suspects.filter(suspects.str.contains(_CODE)).head(1)), None)
    if code is None:
        return _padded_twin(text) if distinct.head(_SAMPLE).n_unique() <= 50 else None
    digits = without_gaps(distinct).drop_nulls()
    # An instrument pads many different readings to one width.
    is_padded = digits.str.len_bytes().n_unique() == 1 and digits.n_unique() > min(
        100, 9 + len(text) / 2
    )
    pattern = r"^[0-9]+$" if "." not in code or is_padded else r"^[A-Z]?[0-9]+(\.[0-9]+)?$"
    return code if digits.str.contains(pattern).all() else None


def strays_are_levels(cells: TextColumn, values: pl.Series) -> bool:
    """Whether the cells without `values` are too regular or too varied to be slips or gaps."""
    present = without_gaps(cells.text)
    strays = present.filter(values.is_null()).drop_nulls()
    share = len(strays) / present.count()
    # Districts that include "At-Large", and counts that end in 3+.
    is_label = _LABEL_NAME.search(cells.name) is not None
    has_few_levels = present.n_unique() <= min(_MOST_CODED_LEVELS, present.count() / 3)
    are_regular = (len(strays) >= 3 and share >= 0.05) or (len(strays) >= 5 and share >= 0.02)
    # Tickets, age groups and remarks. Measurements lose most as categories, so they need most.
    words = strays.filter(~strays.str.contains(_NEAR_VALUE))
    least = 3 if share > 1 / 3 or values.dtype.is_temporal() else 8
    return not strays.str.contains(SPREADSHEET_ERROR).any() and (
        (values.dtype.is_integer() and (is_label or (has_few_levels and are_regular)))
        or (
            share >= 0.01
            and len(words) >= min(6, present.count() / 3)
            and words.n_unique() >= least
        )
    )


def check_unread_digits(cells: TextColumn, distinct: TextColumn) -> None:
    """Speak up for categories that look like values. Repeated ones, as 3G and 4G, are levels."""
    sample = _sample(cells.text)
    if not sample.str.contains(r"^[-+']?\d|^[A-Z]{3} \d").any():
        return
    if code := find_code(cells.text, distinct.text):
        note(
            f"{cells.title} holds codes such as {code!r} and was read as text; "
            f"--number {cells.name!r} reads it as numbers."
        )
        return
    found, levels = units(sample), sample.n_unique()
    # Seats such as 12A and 12B have several letters too, but no space or decimals.
    are_spaced = sample.str.contains("[ .,]").any()
    have_units = 2 * len(found) > len(sample) and found.n_unique() <= 1 + 2 * are_spaced
    if have_units and (levels > _FEW_LEVELS or (are_spaced and levels > max(2, len(sample) / 2))):
        as_numbers = f", or --number {cells.name!r} to drop the unit" * (found.n_unique() == 1)
        distinct.refuse(
            distinct.text.str.strip_chars().str.contains(QUANTITY),
            f"has a unit beside its number. Pass --text {cells.name!r} to read the column as "
            f"categories{as_numbers}.",
        )
    if sample.str.contains(r"^[-+]?\d+[ .,:/-]").all() and levels > (
        2 if have_units else _FEW_LEVELS
    ):
        first = without_gaps(distinct.text).is_not_null().arg_true()[0]
        note(
            f"{distinct.place(first)} is no plain number, date or time, so the column was read "
            "as categories."
        )


def _sample(text: pl.Series) -> pl.Series:
    """Return cells from all over the column that are not gaps, if it has any."""
    sample = without_gaps(_thinned(text)).drop_nulls()
    is_enough = len(sample) >= _SAMPLE // 10 or len(text) <= _SAMPLE
    return sample if is_enough else _thinned(without_gaps(text).drop_nulls())


def _thinned(text: pl.Series) -> pl.Series:
    # Not every k-th row, which would miss half of a pattern that alternates.
    return text.sample(_SAMPLE, seed=0) if len(text) > _SAMPLE else text


def _is_mostly(sample: pl.Series, fits: pl.Series) -> bool:
    """Whether half the cells fit, or most distinct ones do, as measurements among "<0.5" do."""
    distinct = sample.filter(fits).n_unique()
    return 2 * fits.sum() >= len(sample) or (distinct > 2 and 2 * distinct > sample.n_unique())


def _padded_twin(text: pl.Series) -> str | None:
    """Return a cell such as 3.10 that recurs beside 3.1, while 3.9 is never written 3.90."""
    counts = Counter(cell for cell in _thinned(text) if cell and "." in cell)
    twins = [c for c in counts if re.fullmatch(r"\d+\.\d*[1-9]0", c) and counts[c[:-1]] > 1]
    twins = [c for c in twins if counts[c] > max(1, counts[c[:-1]] / 4)]
    short = [
        c for c in counts if twins and len(c.partition(".")[2]) < len(twins[0].partition(".")[2])
    ]
    return twins[0] if twins and 2 * sum(f"{c}0" in counts for c in short) <= len(short) else None
