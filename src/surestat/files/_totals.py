"""Rows that sum up the others, and would otherwise count as one more observation."""

import math
import re
from collections.abc import Sequence
from typing import NoReturn

import polars as pl

from surestat.files._cells import Cells

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|Σ)\s*:?\s*$"
_SUMMARY = rf"{_TOTAL}|^\s*(mean|average|avg|all|overall)\s*:?\s*$|^\s*total |\stotal\s*$"


def refuse_labelled_end(cells: Sequence[Cells]) -> None:
    """Refuse a row near the end that is called a total, where no row above it is."""
    for column in cells:
        if column.text.dtype == pl.String and any(
            re.match(_TOTAL, c or "") for c in column.text.tail(3)
        ):
            is_total = column.text.str.contains(_TOTAL)
            if is_total.sum() == 1:
                _refuse(column, is_total.arg_true()[0])


def refuse_sums(cells: Sequence[Cells], typed: Sequence[Cells]) -> None:
    """Refuse the first row that is called a summary, or the last row, if its numbers agree."""
    numbers = [column for column in typed if column.text.dtype.is_numeric()]
    labels = next((column for column in cells if column.text.dtype == pl.String), None)
    if labels is not None and (named := labels.text.str.contains(_SUMMARY)).any():
        row = named.arg_true()[0]
        # A label that comes again, as the grade "average" does, is more likely a level.
        is_lone = (labels.text == labels.text[row]).sum() == 1
        if _cells_summed(numbers, row, or_averaged=is_lone) >= 3:
            _refuse(labels, row)
    # Without a label it takes more evidence: small counts add up by chance.
    if _cells_summed(numbers, -1, or_averaged=False) >= 8:
        _refuse(next(column for column in numbers if column.text[-1] is not None), -1)


def _cells_summed(numbers: Sequence[Cells], row: int, *, or_averaged: bool) -> int:
    """Count the cells that a row sums up, or return 0 if one of its numbers sums up nothing."""
    count = 0
    for column in numbers:
        value = column.text[row]
        others = (column.text.head(row) if row else column.text.slice(1)).cast(pl.Float64)
        if value is None:
            continue
        total, tolerance = float(others.sum()), 1e-3 if or_averaged else 1e-6
        targets = [total, total / max(others.count(), 1)] if or_averaged else [total]
        if not any(math.isclose(value, target, rel_tol=tolerance) for target in targets):
            return 0
        # Equal cells are their own mean, and signed ones often add up to a small number.
        if (others != value).any() and (or_averaged or (others < value).all()):
            count += int((others != 0).sum())
    return count


def _refuse(cells: Cells, index: int) -> NoReturn:
    cells.refuse_at(index, "marks a totals row, which sums up other rows. Delete that row.")
