"""Which column holds the time, and what one step of it is."""

import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from surestat._core.checks import at_row, listing, name_key
from surestat._core.data.columns import Column
from surestat._core.data.tables import to_columns
from surestat._core.errors import InputError
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats
from surestat.operators._input.calendar import as_dates, looks_like_dates

_TIME_NAME = re.compile(
    r"(t|(date|elapsed|sample)?[ _]?time([ _]?stamp)?|elapsed|date|datum|fecha|zeit|period"
    r"|(second|minute|hour|day|week|month|quarter|year)s?)"
    r"([ _]?[(\[].*|[ _]([mun]?s|secs?|seconds|min|minutes|h|hours|d|days|utc))?"
)
# Wide enough for calendar months, daylight saving and rounded clocks.
JITTER = 0.1
_DAY = 86_400
_UNITS = (("years", 31_557_600), ("months", 2_629_800), ("days", _DAY), ("hours", 3600))
AS_THEY_STAND = "To take the rows as they stand, use time=None (--time none) or arrays."


@dataclass(frozen=True)
class Clock:
    """The name of the time, whether it holds dates (as seconds since 1970), and its step."""

    name: Hashable
    dated: bool
    step: float = np.nan

    def __str__(self) -> str:
        return f"{self.span(1)} of {self.name!r}"

    def span(self, steps: float) -> str:
        """Write the length of some steps, for dates in the largest unit that one step fills."""
        if not self.dated:
            return format_number(steps * self.step)
        unit, size = next((unit for unit in _UNITS if self.step > 0.97 * unit[1]), ("seconds", 1))
        count = self.step / size
        count = float(f"{count:.2g}") if size > _DAY else count
        text = format_number(steps * count)
        return f"{text} {unit.removesuffix('s') if text == '1' else unit}"

    def moment(self, time: float) -> str:
        """Write a time, as a date if it is one."""
        if not self.dated:
            return f"{time:.12g}"
        return str(np.datetime_as_string(np.datetime64(round(time * 1000), "ms"), "auto"))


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


def are_working_days(clock: Clock, times: Floats) -> bool:
    """Whether these dates come in order, a day apart, and skip the same two days of every week."""
    if not (clock.dated and abs(clock.step / _DAY - 1) < JITTER and len(times) > 15):
        return False
    days = np.rint((times - times[0]) / _DAY)
    return bool((np.diff(days) > 0).all()) and len(np.unique(days % 7)) == 5


def usual_step(records: Iterable[Floats]) -> float:
    """Return the step of the grid, from the sorted times of each record, or NaN if none shows."""
    steps = np.concatenate([np.empty(0), *map(np.diff, records)])
    steps = steps[steps > 0]
    if not len(steps):
        return np.nan
    short = np.quantile(steps, 0.1, method="lower")
    return float(steps[np.abs(steps / short - 1) <= 1.5 * JITTER].mean())
