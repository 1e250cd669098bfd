"""From a column of times to positions on an even grid."""

import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from surestat._core.checks import at_row, check_memory, listing, name_key
from surestat._core.data.columns import Column, to_column, to_columns
from surestat._core.errors import InputError
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats, Integers
from surestat.operators._input.calendar import as_dates, dated_index, looks_like_dates

_TIME_NAME = re.compile(
    r"(t|(date|elapsed|sample)?[ _]?time([ _]?stamp)?|elapsed|date|datum|fecha|zeit|period"
    r"|(second|minute|hour|day|week|month|quarter|year)s?)"
    r"([ _]?[(\[].*|[ _]([mun]?s|secs?|seconds|min|minutes|h|hours|d|days|utc))?"
)
# Wide enough for calendar months, daylight saving and rounded clocks.
_JITTER = 0.1
_UNITS = (("years", 31_557_600), ("months", 2_629_800), ("days", 86_400), ("hours", 3600))
AS_THEY_STAND = "To take the rows as they stand, use time=None (--time none)."


def is_time_name(name: Hashable) -> bool:
    """Whether a column is called something like "date" or "Time (s)"."""
    # A capital T is more often a temperature.
    return _TIME_NAME.fullmatch(name_key(name)) is not None and not re.match(r"\s*T\b", str(name))


def find_time(table: Any, exclude: Iterable[Hashable]) -> Hashable | None:
    """Return the name of the column of dates, or else of the one that is named as a time."""
    used = set(map(name_key, exclude))
    dated, written, named = [], [], []
    for name in table if isinstance(table, Mapping) else nw.from_native(table).columns:
        if name_key(name) in used:
            continue
        # A column that is not in use may hold anything.
        with suppress(InputError):
            (column,) = to_columns(table, "the table", [name])
            if column.gaps.all():
                continue
            if column.kind == "date":
                dated.append(name)
            elif column.levels and (looks_like_dates(column) or as_dates(column).kind == "date"):
                written.append(name)
        if is_time_name(name):
            named.append(name)
    names = dated or written or named
    if len(names) > 1:
        raise InputError(
            f"{listing(names)} could each be the time; name one as time. {AS_THEY_STAND}"
        )
    return names[0] if names else None


def to_times(column: Column) -> Column:
    """Return a column as dates or numbers. Refuse other text, and times that are missing."""
    times = as_dates(column)
    if times.kind not in ("date", "number"):
        raise InputError(
            f"The time column {times.name!r} holds {listing(times.levels or [True, False], 2)}; "
            f"give numbers, or dates such as 2024-01-31. {AS_THEY_STAND}"
        )
    if (unknown := ~np.isfinite(times.values)).any():
        raise InputError(
            f"The time column {times.name!r} has no value {at_row(unknown.argmax())}; give "
            "every row its time."
        )
    return times


def check_index(data: Any, source: str) -> None:
    """Refuse a pandas frame or series whose dates show that its rows are no even grid."""
    if (dates := dated_index(data)) is None or len(dates) < 2:
        return
    seconds = to_column(dates.to_series(), "index", source).values
    if not (np.abs(np.diff(seconds) / usual_step([seconds]) - 1) <= _JITTER).all():
        raise InputError(
            f"The dates that index {source} are out of order or unevenly spaced. Use "
            "learn_kernel_from_table, which orders the rows and keeps the gaps, or pass "
            ".to_numpy() to take the rows as they stand."
        )


def usual_step(records: Iterable[Floats]) -> float:
    """Return the step of the grid, from the sorted times of each record, or NaN if none shows."""
    steps = np.concatenate([np.empty(0), *map(np.diff, records)])
    steps = steps[steps > 0]
    if not len(steps):
        return np.nan
    short = np.quantile(steps, 0.1, method="lower")
    return float(steps[np.abs(steps / short - 1) <= 1.5 * _JITTER].mean())


def grid_positions(times: Column, step: float) -> Integers:
    """Return the position of each of one record's sorted times."""
    steps = np.diff(times.values) / step
    whole = np.rint(steps)
    if (wrong := ~((whole >= 1) & (np.abs(steps - whole) <= _JITTER))).any():
        first, second = times.values[wrong.argmax() :][:2]
        if first == second:
            raise InputError(
                f"The time column {times.name!r} repeats {_moment(times, first)}. If the table "
                f"holds several records, name their column as record; if the time is spread over "
                f"several columns, join them. {AS_THEY_STAND}"
            )
        raise InputError(
            f"The time column {times.name!r} has an irregular step: from {_moment(times, first)} "
            f"to {_moment(times, second)} is no multiple of the usual "
            f"{describe_step(times, step)}. Resample the table to one step. {AS_THEY_STAND}"
        )
    request = f"Filling the gaps in the time column {times.name!r}"
    check_memory(request, 64 * whole.sum(), "Label the stretches as separate records.")
    return np.append(0, whole.cumsum()).astype(np.intp)


def describe_step(times: Column, step: float) -> str:
    """Write a step, for dates in the largest unit that fits."""
    if times.kind != "date":
        return format_number(step)
    unit, size = next((unit for unit in _UNITS if step > 0.97 * unit[1]), ("seconds", 1))
    count = format_number(step / size, 2 if size > 86_400 else 4)
    return f"{count} {unit.removesuffix('s') if count == '1' else unit}"


def _moment(times: Column, value: float) -> str:
    if times.kind != "date":
        return f"{value:.12g}"
    return str(np.datetime_as_string(np.datetime64(round(value * 1000), "ms"), "auto"))
