"""Rows that sum up the others, and would otherwise count as one more observation."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import polars as pl

from surestat._core.errors import warn
from surestat.files._source import is_among
from surestat.files._types.column import TextColumn

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|(ins)?gesamt|totale|totaal|Σ)\s*:?\s*$"
_SUMMARY = rf"{_TOTAL}|^\s*(mean|average|avg|all|overall)\s*:?\s*$|^\s*total |\stotal\s*$"
_CAUSE = "marks a totals row, which sums up other rows. Delete that row."


@dataclass(frozen=True)
class _Standing:
    """How one number stands to those above it. `cells` counts those that could have told."""

    is_sum: bool
    is_mean: bool
    is_largest: bool
    cells: int

    @classmethod
    def of(cls, column: pl.Series, row: int) -> Self:
        value = column[row]
        others = (column.head(row) if row else column.slice(1)).cast(pl.Float64)
        total, count = float(others.sum()), max(others.count(), 1)
        # A sheet adds up the exact numbers, and saves them all rounded.
        digit = 10.0 ** min(int(Decimal(repr(value)).normalize().as_tuple().exponent), 0)
        slack = digit * math.sqrt(count) if column.dtype.is_float() else 0
        is_sum = math.isclose(value, total, rel_tol=1e-6, abs_tol=min(slack, abs(total) / 100))
        is_mean = math.isclose(value, total / count, rel_tol=1e-3, abs_tol=0.51 * digit)
        # Equal cells are their own mean.
        cells = int((others != 0).sum()) if (is_sum or is_mean) and (others != value).any() else 0
        return cls(is_sum, is_mean, (others < value).all(), cells)


def refuse_called_total(cells: Sequence[TextColumn]) -> None:
    """Refuse a row that is called a total, whatever its numbers."""
    for column, row in _called_total(cells):
        column.refuse_at(row, _CAUSE)


def refuse_totals(
    cells: Sequence[TextColumn], typed: Sequence[TextColumn], levels: Collection[str]
) -> None:
    """Refuse a row whose label and numbers, or whose numbers alone, show that it is a summary.

    In the columns `levels` the user vouches for the labels, so only exact sums count.
    """
    numbers = [column for column in typed if column.text.dtype.is_numeric()]
    for column, row in _called_summary(cells):
        # A label that comes again, as the grade "average" does, is more likely a level.
        may_average = (column.text == column.text[row]).sum() == 1
        may_average &= not is_among(column.name, levels)
        found = _standings(numbers, row)
        agree = all(s.is_sum or (s.is_mean and may_average) for s in found)
        if agree and sum(s.cells for s in found) >= 3:
            column.refuse_at(row, _CAUSE)
    for column, row in _called_total([c for c in cells if not is_among(c.name, levels)]):
        found = _standings(numbers, row)
        if any(s.is_sum for s in found) or 2 * sum(s.is_largest for s in found) >= len(found):
            column.refuse_at(row, f"{_CAUSE} If it is data, pass --text {column.name!r}.")
        warn(f"{column.place(row)} was kept as data, since its row does not add up the others.")
    _refuse_unlabelled(numbers)


def _refuse_unlabelled(numbers: Sequence[TextColumn]) -> None:
    """Without a label it takes more evidence: small or signed numbers add up by chance."""
    filled = [column for column in numbers if column.text[-1] is not None]
    if not any(column.text[-1] == column.text.max() for column in filled):
        return
    found = _standings(filled, -1)
    evidence = [s.cells * (s.is_sum and s.is_largest) for s in found]
    if (sum if all(s.is_sum for s in found) else max)(evidence) >= 8:
        filled[evidence.index(max(evidence))].refuse_at(-1, _CAUSE)


def _standings(numbers: Sequence[TextColumn], row: int) -> list[_Standing]:
    return [_Standing.of(column.text, row) for column in numbers if column.text[row] is not None]


def _called_total(cells: Sequence[TextColumn]) -> Iterator[tuple[TextColumn, int]]:
    """Yield the cells near the end that say "Total", where no cell above them does."""
    for column in cells:
        if _ends_with(column, _TOTAL):
            rows = column.text.str.contains(_TOTAL).arg_true()
            if len(rows) == 1:
                yield column, rows[0]


def _called_summary(cells: Sequence[TextColumn]) -> Iterator[tuple[TextColumn, int]]:
    """Yield the first such label in the first column of text, and in any that ends with one."""
    first = next((column for column in cells if column.text.dtype == pl.String), None)
    for column in cells:
        if column is first or _ends_with(column, _SUMMARY):
            for row in column.text.str.contains(_SUMMARY).arg_true().head(1):
                yield column, row


def _ends_with(column: TextColumn, pattern: str) -> bool:
    is_text = column.text.dtype == pl.String
    return is_text and any(re.search(pattern, cell or "") for cell in column.text.tail(3))
