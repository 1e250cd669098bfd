"""Checks of one column in its role. A fault is reported with its column and row."""

from typing import Any, NoReturn

import numpy as np

from surestat._core.checks import at_row, name_key
from surestat._core.data.columns import Column
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask
from surestat.lifetest._input.stress import LAWS

_FAILED = ("1", "true", "yes", "y", "fail", "failed", "failure", "f", "dead")
_SURVIVED = ("0", "false", "no", "n", "pass", "passed", "p", "ok", "survived", "alive")
_CENSORED = ("censored", "suspended", "suspension", "running", "working", "s", "c")
# In a column with one of these names, 1, yes and true say that a device did not fail.
_NAMES_OF_SURVIVAL = ("censored", "suspended", "survived", "survivors", "passed", "alive")
_OUTCOMES = dict.fromkeys(_FAILED, 1.0) | dict.fromkeys(_SURVIVED + _CENSORED, 0.0)
# A count computed from a share, even in single precision, is this near a whole number.
_RELATIVE_ROUNDING, _MOST_ROUNDING = 1e-6, 1e-3


def stress_values(column: Column, law: str, source: str) -> tuple[Floats, tuple[Any, ...]]:
    """Return the values of a stress, and the levels if it is a category."""
    if law != "category":
        values = _numbers(column, LAWS[law].requirement, source)
        _require(
            (values > LAWS[law].floor) & (values < np.inf), column, LAWS[law].requirement, source
        )
        return values, ()
    _require(np.isfinite(column.values), column, "a level", source)
    if column.kind == "category":
        return column.values, column.levels
    numbers, codes = np.unique(column.values, return_inverse=True)
    whole = bool if column.kind == "boolean" else int
    return codes.astype(float), tuple(whole(v) if v.is_integer() else v for v in numbers.tolist())


def times(column: Column, source: str) -> Floats:
    """Return ages, each finite and at least 0."""
    wanted = "a time of 0 or above"
    values = _numbers(column, wanted, source)
    _require((values >= 0) & (values < np.inf), column, wanted, source)
    return values


def intervals(start: Column, end: Column, source: str) -> tuple[Floats, Floats]:
    """Return both ends of each interval. A missing start is 0, and a missing end is infinite."""
    wanted = "a time of 0 or above"
    first, last = _numbers(start, wanted, source), _numbers(end, wanted, source)
    _require(~((first < 0) | np.isinf(first)), start, wanted, source)
    _require(np.isfinite(first) | np.isfinite(last), start, "a start, an end or both", source)
    first, last = np.nan_to_num(first), np.where(np.isnan(last), np.inf, last)
    wanted = "an end no earlier than the start, or none for a device that was still working"
    _require(last >= first, end, wanted, source)
    return first, last


def failures(column: Column, devices: Any, source: str, *, advice: str) -> Floats:
    """Return the failures among `devices`: an array, or 1 with the `advice` for a larger count."""
    if name_key(column.name) in _NAMES_OF_SURVIVAL and (
        column.kind != "category" or {"1", "true", "yes", "y"} & set(map(name_key, column.levels))
    ):
        raise InputError(
            f"Column {column.name!r} of {source} is given as the failures, but its name says the "
            "opposite. Give a column that marks or counts the devices that failed; if this one "
            "does, rename it."
        )
    if column.kind == "category":
        meanings = [_OUTCOMES.get(name_key(level), np.nan) for level in column.levels]
        failed = np.array([*meanings, np.nan])[np.nan_to_num(column.values, nan=-1).astype(int)]
        wanted = "fail, yes, true or 1 for a failure, and pass, no, false or 0 for a survivor"
        _require(~np.isnan(failed), column, wanted, source)
    else:
        failed = whole_numbers(column, source)
    if column.kind in ("category", "boolean"):
        # Beside a count of 5, "fail" might mean that one failed or that all did.
        wanted = "the number that failed, since the row has several devices"
        _require((failed == 0) | (devices <= 1), column, wanted, source)
    possible = failed <= devices
    if np.count_nonzero(possible) < len(possible):
        if np.ndim(devices):
            advice = f"no more failures than the {devices[possible.argmin()]:g} tested"
        _refuse(possible, column, advice, source)
    return failed


def require_one_outcome(column: Column, failed: Floats, devices: Floats, source: str) -> None:
    """Refuse a row of exact times in which only some failed: 1 of 3 may mean that all 3 did."""
    wanted = (
        "one outcome for each row of exact times, with the column that counts its devices named as "
        "count (--count)"
    )
    _require((failed == 0) | (failed == devices), column, wanted, source)


def whole_numbers(column: Column, source: str) -> Floats:
    """Return counts of devices."""
    wanted = "a whole number of devices, 0 or more"
    values = _numbers(column, wanted, source)
    whole = np.rint(values)
    if np.count_nonzero((values == np.abs(whole)) & (values < np.inf)) < len(values):
        with np.errstate(invalid="ignore"):
            tolerance = np.minimum(_RELATIVE_ROUNDING * (whole + 1), _MOST_ROUNDING)
            _require((np.abs(values - whole) <= tolerance) & (whole >= 0), column, wanted, source)
    return whole


def _numbers(column: Column, wanted: str, source: str) -> Floats:
    values = column.values.astype(float, copy=False)
    if column.kind in ("category", "date"):
        # Point at the stray word in a column of text that is otherwise numbers.
        numeric = [level.strip(" +-").replace(".", "", 1).isdigit() for level in column.levels]
        fine = np.isin(values, np.flatnonzero(numeric))
        _require(
            (fine & ~(fine | column.gaps).all()) | column.gaps,
            column,
            f"{wanted}, as a number",
            source,
        )
    return values


def _require(fine: Mask, column: Column, wanted: str, source: str) -> None:
    if np.count_nonzero(fine) < len(fine):
        _refuse(fine, column, wanted, source)


def _refuse(fine: Mask, column: Column, wanted: str, source: str) -> NoReturn:
    row = int(fine.argmin())
    value = column.values[row]
    if np.isnan(value):
        seen = "a gap"
    elif column.kind == "category":
        seen = repr(column.levels[int(value)])
    elif column.kind == "boolean":
        seen = str(bool(value))
    else:
        seen = "a date" if column.kind == "date" else f"{value:g}"
    raise InputError(
        f"Column {column.name!r} of {source} holds {seen} {at_row(row)}; give {wanted}."
    )
