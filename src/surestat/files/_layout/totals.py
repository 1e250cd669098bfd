"""Rows that sum up the others, and would otherwise count as one more observation.

Some column of a wide table adds up by chance, so half of the columns of numbers must agree.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from surestat._core.errors import warn
from surestat.files._types.column import TextColumn

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|(ins)?gesamt|totale|totaal|Σ)\s*:?\s*$"
_SUMMARY = rf"{_TOTAL}|^\s*(mean|average|avg|all|overall)\s*:?\s*$|^\s*total |\stotal\s*$"
_NUMBER = re.compile(r"\s*[-+$€£]?\d[\d.,' ]*(e[-+]?\d+)?%?\s*")
# How many cells other than zero must go into the sums, with a label and without one.
_LABELLED_EVIDENCE, _UNLABELLED_EVIDENCE = 3, 8
_PROBE_ROWS = 6


@dataclass(frozen=True)
class Totals:
    """The indices of the `rows`, the `column` that shows them, and whether they leave no doubt."""

    column: TextColumn
    rows: list[int]
    is_certain: bool = False


def find_totals(columns: Sequence[TextColumn]) -> Totals | None:
    """Return the rows that sum up others, if there are any."""
    labelled = (_labelled(column, columns) for column in columns if column.text.dtype == pl.String)
    return next(filter(None, labelled), None) or _unlabelled(columns)


def _labelled(labels: TextColumn, columns: Sequence[TextColumn]) -> Totals | None:
    text = labels.text
    if not any(re.search(_SUMMARY, cell or "") for cell in [text[0], *text.tail(3)]):
        return None
    row, *more = rows = text.str.contains(_SUMMARY).arg_true().to_list()
    numbers = [_to_numbers(c.text, c) for c in columns if _NUMBER.fullmatch(str(c.text[row]))]
    pairs = [(x[row], x.head(row) if row else x.slice(1)) for x in numbers if x[row] is not None]
    # A label that comes again, as the grade "average" does, is more likely a level.
    is_lone = (text == text[row]).sum() == 1
    ends_table = is_lone and row >= max(2, len(text) - 3) and bool(re.search(_TOTAL, text[row]))
    if _agree(pairs, _LABELLED_EVIDENCE, or_mean=is_lone):
        return Totals(labels, rows, ends_table and not more and row == len(text) - 1)
    if ends_table and 2 * sum(bool((others < x).all()) for x, others in pairs) >= len(pairs):
        return Totals(labels, rows)
    if ends_table:
        warn(f"{labels.place(row)} was kept as data, since its row does not add up the others.")
    return None


def _unlabelled(columns: Sequence[TextColumn]) -> Totals | None:
    """Return the last row if it is the sum of rows without signs, which cancel by chance."""
    filled = [column for column in columns if _NUMBER.fullmatch(str(column.text[-1]))]
    if not filled or len(filled[0].text) < 3:
        return None
    # The first rows of all the columns at once settle nearly every table, at little cost.
    mark = filled[0].marks.likeliest or filled[0].marks.common
    count = min(len(filled[0].text) - 1, _PROBE_ROWS)
    cells = [
        str(cell).replace(".", mark) if isinstance(cell, float) else cell
        for column in filled
        for cell in [*column.text.head(count).to_list(), column.text[-1]]
    ]
    probe = _to_numbers(pl.Series(cells, dtype=pl.String), filled[0]).abs().fill_null(0)
    sizes = probe.to_numpy().reshape(len(filled), count + 1)
    if 2 * (sizes[:, -1] >= 0.98 * sizes[:, :-1].sum(axis=1)).sum() < len(filled):
        return None
    numbers = [_to_numbers(column.text, column) for column in filled]
    pairs = [(x[-1] if (x >= 0).all() else None, x[:-1]) for x in numbers]
    if not _agree(pairs, _UNLABELLED_EVIDENCE, or_mean=False):
        return None
    shown = next((c for c, x in zip(filled, numbers, strict=True) if x.arg_max()), filled[0])
    return Totals(shown, [len(shown.text) - 1])


def _agree(pairs: Sequence[tuple[float | None, pl.Series]], least: int, *, or_mean: bool) -> bool:
    """Whether in half of the columns a cell is the sum, or the mean, of `least` others in all."""
    cells = []
    for value, others in pairs:
        if value is None or not (others != value).any():
            continue
        total, count = float(others.sum()), others.count()
        # A sheet adds up the exact numbers, and saves them all rounded.
        digit = 10.0 ** -len(f"{value:.12g}".partition(".")[2])
        slack = min(digit * count**0.5, abs(total) / 100) * (others % 1 != 0).any()
        is_sum = abs(value - total) <= slack + 1e-9 * abs(total)
        if is_sum or (or_mean and abs(value - total / count) <= 0.51 * digit):
            cells.append(int((others != 0).sum()))
    return 2 * len(cells) >= len(pairs) and sum(cells) >= least


def _to_numbers(text: pl.Series, column: TextColumn) -> pl.Series:
    """Return the numbers of a column leniently, since it has not been checked yet."""
    if text.dtype == pl.String:
        mark = column.marks.likeliest or column.marks.common
        text = text.str.replace_all(f"[^-0-9eE{mark}]", "").str.replace(",", ".")
    return text.cast(pl.Float64, strict=False).fill_nan(None)
