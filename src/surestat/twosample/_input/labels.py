"""The labels that cut a table into batches: a column's values, or its days, weeks or months."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from surestat._core.checks import find_column, listing, name_key
from surestat._core.data.columns import Column, to_column
from surestat._core.errors import InputError
from surestat._core.types import Integers

MOST_BATCHES = 1000
_PERIODS = {"day": "D", "week": "D", "month": "M", "year": "Y"}
_DAYS_SINCE_MONDAY = 3  # The first of January 1970 was a Thursday.


@dataclass(frozen=True)
class Labels:
    """The `rows` of each batch, in the batches' order.

    `places` gives each row's place in time: its place in the table or, if the batches are periods,
    among the dates. A batch's rows are listed in that order. `unlabelled` rows are in no batch.
    """

    name: Hashable
    rows: dict[Hashable, Integers]
    places: Integers
    unlabelled: int

    def find(self, label: Any) -> Hashable:
        """Return the label that is meant, whether it is given as a value or as text."""
        if isinstance(label, Hashable) and label in self.rows:
            return next(own for own in self.rows if own == label)
        wanted = name_key(label).removesuffix(" 00:00:00")
        for own in self.rows:
            if name_key(own) == wanted:
                return own
        raise InputError(
            f"The reference {label!r} is not a batch of {self.name!r}. Give one of "
            f'{listing(self.rows)}; a table; or "previous".'
        )

    def places_of(self, *labels: Hashable) -> list[Integers]:
        """Return the places of the rows of some batches."""
        return [self.places[self.rows[label]] for label in labels]


def split_period(by: Hashable, names: Sequence[Hashable]) -> tuple[Hashable, str | None]:
    """Split "COLUMN:month" into the column's name and the period."""
    name, colon, period = str(by).rpartition(":")
    if not colon or name_key(by) in map(name_key, names):
        return find_column(by, names, "the table"), None
    if name_key(period) not in _PERIODS:
        raise InputError(f"In {by!r}, the period must be one of {listing(_PERIODS)}.")
    return find_column(name, names, "the table"), name_key(period)


def read_declared(series: nw.Series[Any], name: Hashable, period: str | None) -> Labels | None:
    """Find the batches where a frame's type says more than a `Column` keeps, or return None.

    That is a time zone, pandas' periods, a category's order and values, and an integer's digits.
    """
    native, dtype = series.to_native(), series.dtype
    is_period = str(getattr(native, "dtype", "")).startswith("period")
    if period is not None:
        if not (is_period or dtype == nw.Datetime):
            return None
        local = native.dt.to_timestamp() if is_period else series.dt.replace_time_zone(None)
        return read_labels(to_column(local, name, "the table"), period)
    if not (is_period or dtype.is_integer() or dtype in (nw.Enum, nw.Categorical)):
        return None
    values = series.drop_nulls().unique().sort().to_list()
    if dtype == nw.Categorical and all(isinstance(value, str) for value in values):
        return None
    codes = {value: i for i, value in enumerate(values)}
    ranks = np.array([codes.get(cell, np.nan) for cell in series.to_list()], float)
    found = read_labels(Column(name, "number", ranks), None)
    labels = [v if isinstance(v, int | float) else str(v).removesuffix(" 00:00:00") for v in values]
    return replace(found, rows=dict(zip(labels, found.rows.values(), strict=True)))


def read_labels(column: Column, period: str | None) -> Labels:
    """Find the batches. Text keeps the table's order if each label comes in one piece."""
    if period is not None:
        column = _as_dates(column)
    order = np.flatnonzero(np.isfinite(column.values))
    if column.kind == "date":
        order = order[column.values[order].argsort(kind="stable")]
    values = column.values[order]
    keys = values if period is None else _period_starts(values, period)
    distinct, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    if len(distinct) > MOST_BATCHES:
        advice = f'"{column.name}:month"' if column.kind == "date" else "a column of fewer labels"
        raise InputError(
            f"Column {column.name!r} gives {len(distinct):,} batches, and the limit is "
            f"{MOST_BATCHES:,}. Cut the table by {advice}."
        )
    labels = distinct.astype(str).tolist() if period else [_label(column, v) for v in distinct]
    rows = np.split(order[codes.argsort(kind="stable")], np.bincount(codes).cumsum()[:-1])
    sequence = list(range(len(distinct)))
    if column.kind == "category":
        in_pieces = np.count_nonzero(np.diff(codes)) < len(distinct)
        sequence.sort(key=lambda i: firsts[i] if in_pieces else _natural_key(str(labels[i])))
    places = np.zeros(len(column.values), int)
    places[order] = np.arange(len(order))
    batches: dict[Hashable, Integers] = {labels[i]: rows[i] for i in sequence}
    return Labels(column.name, batches, places, len(places) - len(order))


def _natural_key(text: str) -> str:
    """Sort "week 2" before "week 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def _as_dates(column: Column) -> Column:
    from surestat._core.data.dates import as_dates

    dates = as_dates(column)
    if dates.kind != "date":
        raise InputError(
            f"Column {column.name!r} does not hold dates that can be read in one way only, so it "
            "has no periods. Convert it to dates, or give its name alone to use it as labels."
        )
    return dates


def _period_starts(seconds: np.ndarray, period: str) -> np.ndarray:
    days = (seconds // 86400).astype(int)
    if period == "week":
        days -= (days + _DAYS_SINCE_MONDAY) % 7
    return days.astype("datetime64[D]").astype(f"datetime64[{_PERIODS[period]}]")


def _label(column: Column, value: float) -> Hashable:
    """Return a label as the table has it. A date is text, so that it is a key in JSON too."""
    match column.kind:
        case "category":
            return column.levels[int(value)]
        case "boolean":
            return bool(value)
        case "date":
            written = str(np.datetime64(round(value * 1e6), "us")).replace("T", " ")
            return written.removesuffix(".000000").removesuffix(" 00:00:00")
    return int(value) if value == int(value) else float(value)
