"""The figures that show a column's change best, written in the user's units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats
from surestat.twosample._omnibus.findings.columns import RARE_LEVELS, ColumnChange

DISTANCE = (
    "A distance is the largest difference in the share of rows below a value (KS distance) or, for "
    "text, in a set of levels (total variation)."
)
_DAY = 86400
_MOST_MEASURES = 2
_LONGEST_LEVEL = 24


class Measure(NamedTuple):
    """The name of a figure, and its value in each sample."""

    name: str
    x: str
    y: str


def typical_values(column: ColumnChange) -> Measure:
    """Join the figures for the clearest changes. A number's mean is shown where there is room."""
    usual = "category mix" if column.shares else "location"
    hows = list(column.how[:_MOST_MEASURES])
    if len(hows) < _MOST_MEASURES and not {usual, "missing rate"} & {*hows}:
        hows.insert(0, usual)
    measures = dict.fromkeys(_measure(column, how) for how in hows)
    return Measure(*(", ".join(parts) for parts in zip(*measures, strict=True)))


def write_interval(column: ColumnChange) -> str:
    """Write the bounds on a distance, rounded outward."""
    low, high = column.distance_interval
    return f"{round_down(low):g} to {round_up(high):g}"


def round_down(share: float) -> float:
    """Round a lower bound down to two significant digits."""
    return _round(share, up=False)


def round_up(share: float) -> float:
    """Round an upper bound up to two significant digits."""
    return _round(share, up=True)


def two_digits(value: float) -> float:
    """Round a p-value or a distance to two significant digits."""
    return float(f"{value:.2g}")


def _round(share: float, *, up: bool) -> float:
    if share <= 0:
        return 0.0
    scale = 10 ** (1 - math.floor(math.log10(share)))
    return (math.ceil if up else math.floor)(share * scale) / scale


def _measure(column: ColumnChange, how: str) -> Measure:
    is_date = column.kind == "date"
    if column.shares and how == "category mix":
        return _level_measure(column.shares, column.unshared, column.distance)
    if column.mean and how == "location":
        return Measure("mean", *(_dates(column.mean) if is_date else _apart(column.mean)))
    if column.sd and how == "spread":
        sd = np.divide(column.sd, _DAY if is_date else 1)
        return Measure("sd in days" if is_date else "sd", *_apart(sd))
    if column.repeated and how == "ties":
        return Measure("share tied", *_percentages(column.repeated))
    if column._furthest and how == "shape":
        value, shares = column._furthest
        written = _date(value) if is_date else format_number(value)
        return Measure(f"share up to {written}", *_percentages(shares))
    return Measure("share missing", *_percentages(column.missing))


def _level_measure(
    shares: dict[str, tuple[float, ...]], unshared: tuple[float, ...] | None, distance: float
) -> Measure:
    """Show the level that moved most or, if that says little, the levels of one sample only."""
    moves = {k: np.nan_to_num(np.ptp(np.arcsin(np.sqrt(v)))).round(9) for k, v in shares.items()}
    level = max(moves, key=moves.__getitem__)
    says_little = level == RARE_LEVELS or np.ptp(shares[level]) < distance / 2
    if unshared and max(unshared) > distance / 2 and says_little:
        return Measure("share at levels of its own", *_percentages(unshared))
    return Measure(f"share of {level[:_LONGEST_LEVEL]!r}", *_percentages(shares[level]))


def _apart(pair: Sequence[float] | Floats, fewest_digits: int = 4) -> list[str]:
    """Write two numbers with enough digits to show their difference."""
    with np.errstate(all="ignore"):
        needed = 2 + np.ceil(np.log10(np.abs(pair).max() / np.ptp(pair)))
    digits = int(np.clip(np.nan_to_num(needed, posinf=0), fewest_digits, 15))
    return [format_number(value, digits) for value in pair]


def _percentages(shares: Sequence[float]) -> list[str]:
    written = _apart(np.multiply(shares, 100), fewest_digits=3)
    return [text if text == "-" else f"{text}%" for text in written]


def _dates(pair: Sequence[float]) -> list[str]:
    """Write two dates, without their times if they are days apart."""
    length = len("2024-01-31") if abs(pair[1] - pair[0]) > 2 * _DAY else None
    return [_date(seconds)[:length] for seconds in pair]


def _date(seconds: float) -> str:
    if math.isnan(seconds):
        return "-"
    return str(np.datetime64(round(seconds), "s")).replace("T", " ")
