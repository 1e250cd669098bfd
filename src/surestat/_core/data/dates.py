"""The one parser of dates and times in text, for table files and for columns of frames.

A column is parsed as a whole, because its cells explain one another: ``13/02/2024`` shows that the
day comes first in ``01/02/2024`` too. Each spelling is rewritten as year, month and day, which
polars then checks against the calendar.

This module imports polars, so the methods import it only when they meet dates that are text.
"""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from surestat._core.data.columns import Column, to_column
from surestat._core.errors import InputError
from surestat._core.types import Integers

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z?))?")
_CLOCK = r"(?<hour>\d{1,6}):(?<minute>[0-5]\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
    rf"(?<a>\d{{4}}|\d\d?|{_MONTH_NAME})(?<mark>[-/. ]) ?"
    rf"(?<b>\d\d?|{_MONTH_NAME})(?:st|nd|rd|th)?,?[-/. ] ?(?<c>\d{{4}}|\d\d?)"
    rf"(?:(?:t|,? +){_CLOCK} ?(?<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)
# Spellings without separators, each with its rewriting in the form of _STAMP.
_COMPACT = {
    r"^(\d\d)([a-z]{3})(\d{4})\b": "${1} ${2} ${3}",
    rf"^({_YEAR})(\d\d)(\d\d)($|[t ])": "${1}-${2}-${3}${4}",
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)(\d\d)(\d\d)": "${1}:${2}:${3}",
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)(\d\d)": "${1}:${2}",
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)($|[-+z])": "${1}:00${2}",
}
# Months, quarters and ISO weeks, each of which stands for its first day.
_PERIODS = (
    rf"^(?<year>\d{{4}})[-/m](?<month>{_MONTH})$",
    rf"^(?<year>{_YEAR})(?<month>0[1-9]|1[0-2])$",
    rf"^(?<month>{_MONTH})[-/.](?<year>{_YEAR})$",
    rf"^(?<month>{_MONTH_NAME})[- ](?<year>\d{{4}})$",
    rf"^(?<year>\d{{4}})[- ](?<month>{_MONTH_NAME})$",
    r"^(?<year>\d{4})[- ]?q(?<quarter>[1-4])$",
    r"^q(?<quarter>[1-4])[- ]?(?<year>\d{4})$",
    r"^(?<year>\d{4})-?w(?<week>\d\d)(?:-?(?<day>[1-7]))?$",
)
_MINUTES = r"^\d{1,3}:[0-5]\d[.,]\d+$"
# Two-digit years are taken for the future only if their middle is at most this far ahead.
_YEARS_AHEAD = 15
# With fewer, two times on either side of midnight could be chance.
_LEAST_MOMENTS = 20
_SAMPLE = 100


class AmbiguousDateError(InputError):
    """The cell at `index` can be read in two ways. The message continues a sentence about it."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_dates(text: pl.Series, order: str | None = None) -> pl.Series:
    """Return dates, or times in UTC, with null for a cell that is neither.

    Parameters
    ----------
    text
        The cells, without stray spaces.
    order
        ``"day-first"``, ``"month-first"`` or ``"year-first"``, for dates that fit several.

    Raises
    ------
    AmbiguousDateError
        If the dates fit two orders and `order` is None.
    """
    if (plain := _from_iso(text)) is not None or (plain := _from_periods(text)) is not None:
        return plain
    may_start_with_year = text.str.contains(r"^\d\d[-/.](0\d|1[0-2])[-/.]([0-2]\d|3[01])\b")
    if order == "year-first" and may_start_with_year.all():
        text = text.str.replace(r"^(\d\d).(\d\d).(\d\d)", "${3}.${2}.${1}")
    elif (
        order is None
        and text.count()
        and (may_start_with_year & (text.str.find("-") == 2).fill_null(False)).all()
    ):
        raise AmbiguousDateError(
            may_start_with_year.arg_true()[0],
            "is ambiguous: the year may come first or last. Say which with --date-order "
            "year-first, --date-order day-first or --date-order month-first.",
        )
    parts = _with_centuries(_stamps(text))
    day_first, month_first = _days(parts, day_first=True), _days(parts, day_first=False)
    if parts["hour"].count():
        clock = parts.select(_since_midnight() - _offset()).to_series()
        day_first, month_first = (
            d.cast(pl.Datetime("us")) + clock for d in (day_first, month_first)
        )
    if day_first.null_count() != month_first.null_count():
        return min(day_first, month_first, key=pl.Series.null_count)
    # Nobody puts the month first between dots.
    differ = day_first.ne_missing(month_first) & (parts["mark"] != ".")
    if not differ.any() or order in ("day-first", "month-first"):
        return month_first if order == "month-first" and differ.any() else day_first
    if _runs_past_midnight(day_first) != _runs_past_midnight(month_first):
        return max(day_first, month_first, key=_runs_past_midnight)
    raise AmbiguousDateError(
        differ.arg_true()[0],
        "is ambiguous: the day may come first or the month. Say which with "
        "--date-order day-first or --date-order month-first.",
    )


def is_date(text: pl.Series) -> pl.Series:
    """Return which cells are dates, with the day first or the month."""
    if (plain := _from_iso(text)) is not None or (plain := _from_periods(text)) is not None:
        return plain.is_not_null()
    parts = _stamps(text)
    if parts["a"].count() == 0:
        return parts["a"].is_not_null()
    parts = _with_centuries(parts)
    return _days(parts, day_first=True).fill_null(_days(parts, day_first=False)).is_not_null()


def parse_times(text: pl.Series) -> pl.Series:
    """Return times of day, or times elapsed, as durations, with null for any other cell."""
    parts = _groups(text, f"^{_CLOCK}$")
    if text.str.contains(_MINUTES).any() or _start_with_minutes(parts):
        short = _groups(text, r"^(?<hour>\d+):(?<minute>[0-5]\d(?:[.,]\d+)?)$")
        seconds = 60 * _number(pl.col("hour")) + _number(pl.col("minute").str.replace(",", "."))
        minutes = short.select(pl.when(pl.col("hour").is_not_null()).then(_duration(seconds)))
        return minutes.to_series().fill_null(_clock_times(parts))
    return _clock_times(parts)


def _clock_times(parts: pl.DataFrame) -> pl.Series:
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(_since_midnight())).to_series()


def is_time(text: pl.Series) -> pl.Series:
    """Return which cells are times of day, or hours and minutes elapsed."""
    # Dilutions such as 1:40 and 1:160 are levels.
    are_ratios = text.str.contains(r"^1:\d+$").all() and text.str.contains(r"^1:(\d|\d{3,})$").any()
    return text.str.contains(f"(?i)^{_CLOCK}$|{_MINUTES}") & (not are_ratios)


def as_dates(column: Column) -> Column:
    """Return a column of text, or of digits such as 20240131, as dates if every cell is one.

    Any other column is returned as it is, and so is one whose dates can be read in two ways.
    """
    known = ~column.gaps
    if column.kind == "category":
        cells, codes = column.levels, column.values[known].astype(np.intp)
    elif column.kind == "number" and known.any() and _is_date_in_digits(column.values[known][0]):
        numbers, codes = np.unique(column.values[known], return_inverse=True)
        cells = tuple(f"{number:.12g}" for number in numbers)
    else:
        return column
    try:
        dates = parse_dates(pl.Series(cells, dtype=pl.String).str.strip_chars())
    except AmbiguousDateError:
        return column
    if dates.is_empty() or dates.has_nulls():
        return column
    seconds = np.full(len(known), np.nan)
    seconds[known] = to_column(dates, column.name, "the table").values[codes]
    return replace(column, kind="date", values=seconds, levels=())


def looks_like_dates(column: Column) -> bool:
    """Whether most of a column's levels are dates, even if they can be read in two ways."""
    sample = pl.Series(column.levels[:: len(column.levels) // _SAMPLE + 1], dtype=pl.String)
    return 2 * is_date(sample.str.strip_chars()).sum() > len(sample)


def _is_date_in_digits(number: float) -> bool:
    return re.fullmatch(rf"{_YEAR}(\d\d){{1,2}}|{_MONTH}\.{_YEAR}", f"{number:.12g}") is not None


def _first(text: pl.Series) -> str:
    return text[0] if len(text) and text[0] else next(iter(text.drop_nulls().head(1)), "")


def _from_iso(text: pl.Series) -> pl.Series | None:
    """Return a column that is all in one form of ISO 8601, which needs no rewriting."""
    match = _ISO.fullmatch(_first(text))
    if match is None:
        return None
    # A fraction of fixed length is parsed seven times as fast as one of any length.
    digits = len(match[2] or ".") - 1
    fractions = [{0: "", 3: ".%3f", 6: ".%6f", 9: ".%9f"}.get(digits, "%.f"), "%.f"]
    forms = (
        [f"%Y-%m-%d{match[1]}%H:%M:%S{f}{match[3]}" for f in fractions]
        if match[1]
        else ["%Y-%m-%d"]
    )
    for form in dict.fromkeys(forms):
        dtype = pl.Datetime("us") if match[1] else pl.Date()
        dates = text.str.strptime(dtype, form, strict=False, cache=False)
        # The parser would take 24-01-15 for a day in the year 24.
        if (
            dates.count() == text.count()
            and dates.gather([dates.arg_min() or 0]).dt.year()[0] >= 1000
        ):
            return dates
    return None


def _from_periods(text: pl.Series) -> pl.Series | None:
    """Return a column of months, quarters or weeks. All must fit: 2011-12 is also a season."""
    first = _first(text).lower()
    # Python spells a named group with a P.
    pattern = next((p for p in _PERIODS if re.match(p.replace("(?<", "(?P<"), first)), None)
    if pattern is None or (parts := _groups(text, pattern))["year"].count() < text.count():
        return None
    year = pl.col("year")
    if pattern == _PERIODS[0] and parts["year"].n_unique() > 1:
        ends_next_year = (_number(year) + 1) % 100 == _number(pl.col("month"))
        if parts.select((ends_next_year | year.is_null()).all()).item():
            return None
    if "week" in parts:
        week = pl.concat_str(year, "week", pl.col("day").fill_null("1"), separator="-")
        return parts.select(week.str.to_date("%G-%V-%u", strict=False)).to_series()
    month = 3 * _number(pl.col("quarter")) - 2 if "quarter" in parts else _month(pl.col("month"))
    return parts.select(pl.date(year.cast(pl.Int32), month.cast(pl.Int32), 1)).to_series()


def _stamps(text: pl.Series) -> pl.DataFrame:
    """Return the three parts of each date as the columns a, b and c, and its time."""
    parts = _groups(text, _STAMP)
    if parts["a"].count() == text.count():
        return parts
    text = text.str.to_lowercase()
    if 2 * parts["a"].count() > text.count():
        # Among days, a date that is known only by its year or month is the first day of that.
        text = text.str.replace(rf"^({_YEAR})$", "${1}-01-01")
        text = text.str.replace(rf"^({_MONTH_NAME} {_YEAR})$", "1 ${1}")
    for pattern, rewriting in _COMPACT.items():
        text = text.str.replace(pattern, rewriting)
    return _groups(text, _STAMP)


def _groups(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def _with_centuries(parts: pl.DataFrame) -> pl.DataFrame:
    """Write out the two-digit years of a column, all in one span of a hundred years."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    # 1.2.10 is a version and 10 11 12 a list.
    is_loose = pl.col("mark").is_in([".", " "]) & (a + b).str.contains(r"^\d{2,3}$")
    is_short = (c.str.len_bytes() == 2) & ~a.str.contains(r"^\d{4}$") & ~is_loose
    years = parts.filter(is_short)["c"].unique().cast(pl.Int64).to_numpy()
    if not len(years):
        return parts
    first = _first_year(years, date.today().year)
    full = (first + (_number(c).cast(pl.Int64) - first) % 100).cast(pl.String)
    return parts.with_columns(c=pl.when(is_short).then(full).otherwise(c))


def _first_year(years: Integers, this_year: int) -> int:
    """Return the earliest of the distinct two-digit `years`, in full.

    The years lie on a circle of a hundred, which is cut where none of them falls: after this
    year if there is room, as dates are mostly past, and otherwise in the longest empty stretch.
    """
    past = np.sort(this_year - (this_year - years) % 100)
    empty_before = np.diff(past, prepend=past[-1] - 100)
    cut = 0 if 3 * empty_before[0] >= empty_before.max() else empty_before.argmax()
    middle = past[cut] + (100 - empty_before[cut]) / 2
    centuries = np.floor((this_year + _YEARS_AHEAD - middle) / 100)
    return int(past[cut] + 100 * centuries)


def _days(parts: pl.DataFrame, *, day_first: bool) -> pl.Series:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_in_front = a.str.contains("^[a-z]") | (b.str.contains(r"^\d") & (not day_first))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_in_front & ~year_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_in_front).then(b).otherwise(a)
    year = pl.when(year.str.len_bytes() == 4).then(year)
    iso = pl.concat_str(year, _month(month).str.zfill(2), day.str.zfill(2), separator="-")
    return parts.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _runs_past_midnight(moments: pl.Series) -> bool:
    """Whether many times go on from one day into the next, where the wrong order skips a month."""
    moments = moments.drop_nulls().unique().sort()
    if moments.dtype != pl.Datetime or len(moments) < _LEAST_MOMENTS:
        return False
    is_new_day = moments.dt.date().diff().dt.total_days() > 0
    return bool((moments.diff().dt.total_hours().filter(is_new_day) < 12).any())


def _month(text: pl.Expr) -> pl.Expr:
    return text.str.head(3).replace({name: str(i) for i, name in enumerate(_MONTHS, 1)})


def _start_with_minutes(parts: pl.DataFrame) -> bool:
    """Whether times of two parts lack the hour, as 59:30 does beside 1:00:15."""
    first = parts["hour"].cast(pl.Int64)
    short = first.filter(parts["second"].is_null()).drop_nulls().to_numpy()
    hours = first.filter(parts["second"].is_not_null()).to_numpy()
    if parts["half"].count() or not len(short) or not len(hours):
        return False
    # A stopwatch that drops the hour 0 shows only a few hours, and more minutes than hours.
    is_stopwatch = 0 < hours.min() < 5 and hours.max() < min(10, short.max())
    return bool(is_stopwatch or short.max() >= 24 > hours.max())


def _since_midnight() -> pl.Expr:
    hour, half = _number(pl.col("hour")), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    second = _number(pl.col("second").str.replace(",", "."))
    return _duration(3600 * hour + 60 * _number(pl.col("minute")) + second)


def _offset() -> pl.Expr:
    zone = pl.col("zone").str.replace(":", "")
    minutes = 60 * _number(zone.str.slice(1, 2)) + _number(zone.str.slice(3))
    return _duration(pl.when(zone.str.starts_with("-")).then(-60).otherwise(60) * minutes)


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False).fill_null(0)


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (1e6 * seconds).round().cast(pl.Int64).cast(pl.Duration("us"))
