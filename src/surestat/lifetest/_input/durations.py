"""Times that carry a unit. The model works in one unit, and questions and answers convert."""

import datetime
from numbers import Real
from typing import Any

import numpy as np

from surestat._core.errors import InputError
from surestat._core.types import Floats

SECONDS = {"days": 86_400.0, "hours": 3_600.0, "minutes": 60.0, "seconds": 1.0}


def natural_unit(seconds: Floats) -> str:
    """Return the largest unit in which the times are whole, or else of a readable size."""
    whole = (u for u, size in SECONDS.items() if size > 1 and not (seconds % size).any())
    readable = (u for u, size in SECONDS.items() if np.median(seconds) >= 2 * size)
    return next(whole, None) or next(readable, "seconds")


def read_time(given: Any, unit: str | None) -> float:
    """Return a time that a user asked about, as a number in the `unit` of the data."""
    if isinstance(given, np.timedelta64):
        given = datetime.timedelta(seconds=float(given / np.timedelta64(1, "s")))
    is_duration = isinstance(given, datetime.timedelta)
    if is_duration and unit is None:
        raise InputError(
            f"The time is the duration {given}, but the table's times are plain numbers; give a "
            "number in their unit."
        )
    time: Any = given.total_seconds() / SECONDS[unit] if is_duration and unit else given
    if not isinstance(time, Real) or not float(time) >= 0:
        raise InputError(f"The time is {given!r}; give one number of at least 0.")
    if unit and not is_duration and 0 < float(time) < np.inf:
        raise InputError(
            f"The time is {given!r}, but the table's times are durations; give its unit, as in "
            f"timedelta({unit}={given:g}) or --mission '{given:g} {unit}'."
        )
    return float(time)


def show_time(time: float, unit: str | None) -> Any:
    """Return a time as the user's table holds it. An infinite duration is the longest there is."""
    if unit is None:
        return time
    seconds, longest = time * SECONDS[unit], datetime.timedelta.max
    return datetime.timedelta(seconds=seconds) if seconds < longest.total_seconds() else longest
