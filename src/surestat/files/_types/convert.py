"""From text to values of one kind, for the same column in all the files of a command.

The files agree on the kind, so a table reads the same whole and in parts. Each file keeps its own
decimal mark and order of dates where it shows them. A cell that does not fit is refused.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate

import polars as pl

from surestat._core.data.dates import AmbiguousDateError, parse_dates, parse_times
from surestat._core.data.file_format import Format
from surestat._core.errors import InputError
from surestat.files._types import kinds
from surestat.files._types.categories import to_categories
from surestat.files._types.column import TextColumn, pooled
from surestat.files._types.gaps import (
    GAPS,
    SPREADSHEET_ERROR,
    STANDARD_GAPS,
    ZERO_OR_GAP,
    is_word_of,
    without_gaps,
    without_missing,
)
from surestat.files._types.kinds import Kind
from surestat.files._types.notes import note
from surestat.files._types.numbers import common_unit, to_numbers, to_plain_numbers
from surestat.files._types.vectors import to_vectors


def to_typed(
    columns: Sequence[TextColumn], kind: Kind | None, like: pl.Series | None, format: Format
) -> list[pl.Series]:
    """Return each file's column as `kind`, or as the kind that they suggest together.

    `like` is the same column in a table that was read earlier.
    """
    columns = [c.with_text(without_missing(c.text, format.missing)) for c in columns]
    # Each distinct text is converted once.
    distinct = [column.distinct() for column in columns]
    values = _plain_numbers(columns, distinct, kind) or _converted(
        columns, distinct, kind, like, format
    )
    return [
        checked_numbers(column, column.spread(own, found), format)
        for column, own, found in zip(columns, distinct, values, strict=True)
    ]


def checked_numbers(cells: TextColumn, values: pl.Series, format: Format) -> pl.Series:
    """Return `values` with null for NaN and for the user's marks of a gap, and refuse infinity."""
    if not values.dtype.is_numeric():
        return values
    values = without_missing(values, format.missing)
    if not values.dtype.is_float() or values.is_finite().all():
        return values
    for index in values.is_infinite().arg_true().head(1):
        cells.refuse_at(index, f"is infinite. To read it as a gap, pass --missing={values[index]}.")
    return values.fill_nan(None)


def _plain_numbers(
    columns: Sequence[TextColumn], distinct: Sequence[TextColumn], kind: Kind | None
) -> list[pl.Series]:
    """Return columns of bare numbers by one cast each, or nothing if any of them needs more."""
    found = []
    for column, own in zip(columns, distinct, strict=True):
        plain = to_plain_numbers(own.text, own.marks) if kind in (None, "number") else None
        if plain is None or (kind is None and kinds.find_code(column.text, own.text)):
            return []
        found.append(plain)
    return found


def _converted(
    columns: Sequence[TextColumn],
    distinct: Sequence[TextColumn],
    wanted: Kind | None,
    like: pl.Series | None,
    format: Format,
) -> list[pl.Series]:
    """Return the value of each distinct cell."""
    kind = wanted or _agreed_kind(columns, distinct, format)
    if kind == "category":
        if wanted is None:
            kinds.check_unread_digits(pooled(columns), pooled(distinct))
        return to_categories(distinct, like)
    unit = common_unit(pooled(distinct).text.str.strip_chars()) if wanted and like is None else ""
    present = [_without_gaps(own, kind, format.zero, unit) for own in distinct]
    values = _parsed(present, kind, format)
    if kind == "number" and (like is not None or len(values) > 1):
        values = _with_bits(present, values, values[0] if like is None else like)
    if (stray := _first_stray(present, values)) is None:
        return [v.cast(pl.Float64) if kind == "number" and not v.count() else v for v in values]
    if wanted is None and not _is_overruled(present, kind):
        spread = (c.spread(d, v) for c, d, v in zip(columns, distinct, values, strict=True))
        whole = pl.concat([v.alias("").to_frame() for v in spread], how="vertical_relaxed")
        if kinds.strays_are_levels(pooled(columns), whole.to_series()):
            note(
                f"{stray[0].place(stray[1])} stands among {kind}s, so the column was read as "
                "categories. If it marks a gap, name it with --missing."
            )
            return to_categories(distinct, like)
    cells, index = stray
    raise InputError(f"{cells.place(index)} {_advice(cells, index, kind, is_wanted=bool(wanted))}")


def _agreed_kind(
    columns: Sequence[TextColumn], distinct: Sequence[TextColumn], format: Format
) -> Kind:
    """Return the kind that all the files suggest, or else that of their cells taken together."""
    texts = [without_missing(column.text, format.zero) for column in columns]
    own = [kinds.likeliest_kind(t, d.text) for t, d in zip(texts, distinct, strict=True)]
    found = [kind for kind in own if kind is not None]
    if not found:
        words = without_gaps(pooled(distinct).text, {*STANDARD_GAPS, *format.zero})
        return "category" if words.str.contains(r"^\w").any() else "number"
    if len(set(found)) == 1 or set(found) == {"boolean", "number"}:
        return found[0]
    overruling = (kind for kind in found if _is_overruled(distinct, kind))
    whole = pl.concat(text.alias("") for text in texts)
    return (
        next(overruling, None) or kinds.likeliest_kind(whole, pooled(distinct).text) or "category"
    )


def _is_overruled(columns: Sequence[TextColumn], kind: Kind) -> bool:
    """Whether one file has measurements or dates and another has none: no one table was split."""
    if kind not in kinds.FITS or len(columns) == 1:
        return False
    heads = [without_gaps(column.text.drop_nulls().head(1000)).drop_nulls() for column in columns]
    fitting = [head.filter(kinds.FITS[kind](head)) for head in heads if len(head)]
    are_measured = kind != "number" or any(fit.str.contains("[.,]").any() for fit in fitting)
    return are_measured and any(fit.is_empty() for fit in fitting)


def _without_gaps(cells: TextColumn, kind: Kind, zero: Sequence[str], unit: str) -> TextColumn:
    """Return the cells with null for each gap. Numbers lose their `unit`, and `zero` becomes 0."""
    if kind != "number":
        return cells.with_text(without_gaps(cells.text))
    text = cells.text.set(is_word_of(cells.text, zero), "0") if zero else cells.text
    text = without_gaps(text, GAPS - ZERO_OR_GAP)
    if unit:
        text = text.str.strip_suffix(unit).str.strip_prefix(unit).str.strip_chars()
    return cells.with_text(text)


def _parsed(columns: Sequence[TextColumn], kind: Kind, format: Format) -> list[pl.Series]:
    """Parse each file's cells, with null for a stray. Files saved alike explain one another."""
    parsers: dict[Kind, Callable[[TextColumn], pl.Series]] = {
        "number": to_numbers,
        "boolean": _to_booleans,
        "date": partial(_to_dates, order=format.date_order),
        "time": lambda cells: parse_times(cells.text),
        "vector": lambda cells: to_vectors(cells.text),
    }
    parse = parsers[kind]
    if len(columns) == 1 or not _are_saved_alike(columns) or (kind == "date" and format.date_order):
        return [*map(parse, columns)]
    if kind == "number":
        with suppress(InputError):
            return [*map(parse, columns)]
    with suppress(InputError):
        whole = pooled(columns)
        if (values := parse(whole)).count() == whole.text.count():
            starts = accumulate((len(column.text) for column in columns), initial=0)
            return [values.slice(s, len(c.text)) for s, c in zip(starts, columns, strict=False)]
    return [*map(parse, columns)]


def _are_saved_alike(columns: Sequence[TextColumn]) -> bool:
    marks = [column.marks for column in columns]
    return (
        len({(m.usual, m.common) for m in marks}) == 1 and len({m.seen for m in marks} - {None}) < 2
    )


def _to_booleans(cells: TextColumn) -> pl.Series:
    truths = kinds.TRUTHS | {"1": True, "0": False, "1.0": True, "0.0": False}
    return cells.text.str.to_lowercase().replace_strict(truths, default=None)


def _to_dates(cells: TextColumn, order: str | None) -> pl.Series:
    try:
        return parse_dates(cells.text, order)
    except AmbiguousDateError as error:
        cells.refuse_at(error.index, str(error))


def _with_bits(
    columns: Sequence[TextColumn], values: list[pl.Series], first: pl.Series
) -> list[pl.Series]:
    """Read true and false as 1 and 0, if the `first` table has no other numbers."""
    if not set(first.drop_nulls().unique().head(3)) <= {0, 1}:
        return values
    pairs = zip(columns, values, strict=True)
    return [found.fill_null(_to_booleans(cells).cast(found.dtype)) for cells, found in pairs]


def _first_stray(
    columns: Sequence[TextColumn], values: Sequence[pl.Series]
) -> tuple[TextColumn, int] | None:
    """Return the column and index of the first cell that is no gap and yet has no value."""
    for cells, found in zip(columns, values, strict=True):
        if found.count() < cells.text.count():
            return cells, (found.is_null() & cells.text.is_not_null()).arg_true()[0]
    return None


def _advice(cells: TextColumn, index: int, kind: Kind, *, is_wanted: bool) -> str:
    """Return what is wrong with a stray cell, and the options that settle it."""
    word = cells.text[index][:60]
    if word.lower() in ZERO_OR_GAP:
        return f"is ambiguous: it may be 0 or a gap. Pass --zero {word} or --missing {word}."
    if re.match(SPREADSHEET_ERROR, word):
        return f"is a spreadsheet error. To read it as a gap, pass --missing {word!r}."
    reason = "which this column must hold" if is_wanted else "unlike the rest of its column"
    if_header = f" If its row holds the column names, pass --header-row {cells.rows[0]}."
    return (
        f"is not a {kind}, {reason}. If it marks a gap, pass --missing {word!r}; to read the "
        f"column as categories, pass --text {cells.name!r}.{if_header * (index == 0)}"
    )
