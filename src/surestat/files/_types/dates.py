"""Dates and times in their usual spellings. Each is rewritten as ISO 8601, which polars parses."""

import re

import polars as pl

from surestat.files._types.column import TextColumn

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])[\d:.]+(Z?))?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_CLOCK = r"(?<hour>\d{1,6}):(?<minute>[0-5]\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
    rf"(?<a>\d{{4}}|\d\d?|{_NAME})(?<mark>[-/. ]) ?(?<b>\d\d?|{_NAME})(?:st|nd|rd|th)?,?[-/. ] ?"
    rf"(?<c>\d{{4}}|\d\d?)(?:(?:t|,? +){_CLOCK} ?(?<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)


def is_date(text: pl.Series) -> pl.Series:
    """Return which cells are dates, with the day first or the month."""
    if (plain := _from_iso(text)) is not None:
        return plain.is_not_null()
    parts = _stamps(text)
    if parts["a"].count() == 0:
        return parts["a"].is_not_null()
    return _days(parts, day_first=True).fill_null(_days(parts, day_first=False)).is_not_null()


def to_dates(cells: TextColumn, order: str | None) -> pl.Series:
    """Return dates, or times in UTC, with null for a cell that is neither.

    `order` is ``"day-first"`` or ``"month-first"``, for a column whose dates fit both.
    """
    if (plain := _from_iso(cells.text)) is not None:
        return plain
    parts = _stamps(cells.text)
    if order is None:
        _refuse_short_years(cells)
    day_first, month_first = _days(parts, day_first=True), _days(parts, day_first=False)
    days = min(day_first, month_first, key=pl.Series.null_count)
    if day_first.null_count() == month_first.null_count():
        # Nobody puts the month first between dots.
        differ = day_first.ne_missing(month_first) & (parts["mark"] != ".")
        if order is None:
            cells.refuse(
                differ,
                "is ambiguous: the day may come first or the month. Say which with "
                "--date-order day-first or --date-order month-first.",
            )
        days = month_first if order == "month-first" and differ.any() else day_first
    if parts["hour"].count() == 0:
        return days
    return days.cast(pl.Datetime("us")) + parts.select(_since_midnight() - _offset()).to_series()


def is_time(text: pl.Series) -> pl.Series:
    """Return which cells are times of day, or hours and minutes elapsed."""
    # Dilutions such as 1:40 and 1:160 are levels.
    are_ratios = text.str.contains(r"^1:\d+$").all() and text.str.contains(r"^1:(\d|\d{3,})$").any()
    return text.str.contains(f"(?i)^{_CLOCK}$") & (not are_ratios)


def to_times(cells: TextColumn) -> pl.Series:
    """Return times as durations since midnight, with null for any other cell."""
    parts = _parts(cells.text, f"^{_CLOCK}$")
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(_since_midnight())).to_series()


def _from_iso(text: pl.Series) -> pl.Series | None:
    """Return a column that is all in one form of ISO 8601, which needs no rewriting."""
    match = _ISO.fullmatch(next(iter(text.drop_nulls().head(1)), ""))
    if match is None:
        return None
    form = f"%Y-%m-%d{match[1]}%H:%M:%S%.f{match[2]}" if match[1] else "%Y-%m-%d"
    dates = text.str.strptime(pl.Datetime("us") if match[1] else pl.Date, form, strict=False)
    # The parser would take 24-01-15 for a day in the year 24.
    return dates if (dates.dt.year() >= 1000).sum() == text.count() else None


def _refuse_short_years(cells: TextColumn) -> None:
    is_short = cells.text.str.contains(r"^\d\d-(0\d|1[0-2])-([0-2]\d|3[01])\b")
    if is_short.all():
        cells.refuse(
            is_short,
            "is ambiguous: the year may come first or last. Write it with four digits; if it comes "
            "last, --date-order day-first or --date-order month-first also settles it.",
        )


def _stamps(text: pl.Series) -> pl.DataFrame:
    """Return the parts of dates. A month stands for its first day."""
    text = text.str.to_lowercase()
    # Only if all of them fit, since 2011-12 is also a season.
    if text.str.contains(rf"^(\d{{4}}-(0[1-9]|1[0-2])|{_NAME}[- ]\d{{4}})$").all():
        text = text.str.replace(r"^(\d.*)", "${1}-01").str.replace(r"^([a-z])", "1 ${1}")
    return _parts(text.str.replace(r"^(\d\d)([a-z]{3})(\d{4})\b", "${1} ${2} ${3}"), _STAMP)


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def _days(parts: pl.DataFrame, *, day_first: bool) -> pl.Series:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_in_front = a.str.contains("^[a-z]") | (b.str.contains(r"^\d") & (not day_first))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_in_front & ~year_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_in_front).then(b).otherwise(a)
    numbered = month.str.head(3).replace({name: str(i) for i, name in enumerate(_MONTHS, 1)})
    # Two digits are a year from 1969 to 2068, but 1.2.10 is a version and 10 11 12 a list.
    is_loose = pl.col("mark").is_in([".", " "]) & (a + b).str.contains(r"^\d{2,3}$")
    century = pl.when(year >= "69").then(pl.lit("19")).otherwise(pl.lit("20"))
    digits = year.str.len_bytes()
    year = pl.when(digits == 4).then(year).when((digits == 2) & ~is_loose).then(century + year)
    iso = pl.concat_str(year, numbered.str.zfill(2), day.str.zfill(2), separator="-")
    return parts.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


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
