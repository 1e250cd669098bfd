"""Rows that sum up the others, and would otherwise count as one more observation.

Some column of a wide table adds up by chance, so half of the columns of numbers must agree.
"""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from surestat._core.errors import warn
from surestat.files._types.column import TextColumn

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|(ins)?gesamt|totale|totaal|Σ)\s*:?\s*$"
_SUMMARY = rf"{_TOTAL}|^\s*(mean|average|avg|all|overall)\s*:?\s*$|^\s*total |\stotal\s*$"
_NUMBER = re.compile(r"\s*[-+$€£]?\d[\d.,' ]*(e[-+]?\d+)?%?\s*")
# How many cells other than zero must go into the sums, with a label and without one.
_LABELLED_CELLS, _UNLABELLED_CELLS = 3, 8
# A firm called Total may match a short sum by chance, but not sums with so many digits in all.
_CERTAIN_DIGITS = 6
_MOST_COLUMNS, _PROBE_ROWS = 24, 6


class Totals(NamedTuple):
    """The indices of the `rows`, the `column` that shows them, and whether they leave no doubt."""

    column: TextColumn
    rows: list[int]
    is_certain: bool = False


def find_totals(columns: Sequence[TextColumn]) -> Totals | None:
    """Return the rows that sum up others, if there are any."""
    labelled = (_labelled(column, columns) for column in columns if column.text.dtype == pl.String)
    return next(filter(None, labelled), None) or _unlabelled(_with_number(columns, -1))


def _labelled(labels: TextColumn, columns: Sequence[TextColumn]) -> Totals | None:
    text = labels.text
    if not any(re.search(_SUMMARY, cell or "") for cell in [text[0], *text.tail(3)]):
        return None
    row, *_ = rows = text.str.contains(_SUMMARY).arg_true().to_list()
    numbers = [_to_numbers(column.text, column) for column in _with_number(columns, row)]
    pairs = [(x[row], x.head(row) if row else x.slice(1)) for x in numbers if x[row] is not None]
    # A label that comes again, as the grade "average" does, is more likely a level.
    is_lone = (text == text[row]).sum() == 1
    ends_table = is_lone and row >= max(2, len(text) - 3) and bool(re.search(_TOTAL, text[row]))
    sums = _agreed_sums(pairs, _LABELLED_CELLS, or_mean=is_lone)
    if sums or (ends_table and 2 * sum((x > others).all() for x, others in pairs) > len(pairs) - 1):
        digits = sum(len(f"{value:.12g}".replace(".", "").strip("-0")) for value in sums)
        return Totals(
            labels, rows, ends_table and rows == [len(text) - 1] and digits >= _CERTAIN_DIGITS
        )
    if ends_table:
        warn(f"{labels.place(row)} was kept as data, since its row does not add up the others.")
    return None


def _unlabelled(columns: Sequence[TextColumn]) -> Totals | None:
    """Return the last row if it is the sum of rows without signs, which cancel by chance."""
    # The first rows settle nearly every table, at little cost.
    probes = (_to_numbers(c.text[:-1][:_PROBE_ROWS].append(c.text[-1:]), c) for c in columns)
    if 2 * sum((x[-1] or 0) >= 0.98 * float(x[:-1].abs().sum()) for x in probes) < len(columns):
        return None
    numbers = [_to_numbers(column.text, column) for column in columns]
    pairs = [(x[-1] if len(x) > 2 and (x >= 0).all() else None, x[:-1]) for x in numbers]
    if not _agreed_sums(pairs, _UNLABELLED_CELLS, or_mean=False):
        return None
    return Totals(columns[-1], [len(numbers[-1]) - 1])


def _agreed_sums(
    pairs: Sequence[tuple[float | None, pl.Series]], least: int, *, or_mean: bool
) -> set[float]:
    """Return the values that sum up their columns, if half do and `least` cells go into them."""
    found = [(x, rest) for x, rest in pairs if x is not None and _sums_up(x, rest, or_mean=or_mean)]
    agree = 2 * len(found) >= len(pairs) and sum((rest != 0).sum() for _, rest in found) >= least
    return {value for value, _ in found if agree}


def _sums_up(value: float, others: pl.Series, *, or_mean: bool) -> bool:
    total, count = float(others.sum()), others.count()
    # A sheet adds up the exact numbers, and saves them all rounded.
    digit = 10.0 ** -len(f"{value:.12g}".partition(".")[2])
    slack = min(digit * count**0.5, abs(total) / 100) * (others % 1 != 0).any()
    is_mean = or_mean and abs(value * count - total) <= 0.51 * digit * count
    return (others != value).any() and (is_mean or abs(value - total) <= slack + 1e-9 * abs(total))


def _with_number(columns: Sequence[TextColumn], row: int) -> list[TextColumn]:
    return [*islice((c for c in columns if _NUMBER.fullmatch(str(c.text[row]))), _MOST_COLUMNS)]


def _to_numbers(text: pl.Series, column: TextColumn) -> pl.Series:
    """Return the numbers of a column leniently, since it has not been checked yet."""
    if text.dtype == pl.String:
        mark = column.marks.likeliest or column.marks.common
        text = text.str.replace_all(f"[^-0-9eE{mark}]", "").str.replace(",", ".")
    return text.cast(pl.Float64, strict=False).fill_nan(None)
