"""The default test's result in words."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats
from surestat.twosample._omnibus.findings.columns import ColumnChange
from surestat.twosample._omnibus.findings.pairs import MOST_COLUMNS, PairChange

_MOST_LISTED = 15
_DAY = 86400


@dataclass(frozen=True)
class Facts:
    """What a summary and a plot show, named as on `Comparison`."""

    pvalue: float
    statistic: float
    null_distribution: Floats
    rows: tuple[int, int]
    rows_used: tuple[int, int]
    warnings: tuple[str, ...]
    guarantee: Guarantee
    columns: dict[Hashable, ColumnChange]
    changed_columns: list[ColumnChange]
    changed_pairs: list[PairChange]


def summarise(result: Facts) -> Summary:
    """Lead with the verdict, then list what changed."""
    columns, pairs = result.changed_columns, result.changed_pairs
    tables = [
        Table(
            _title("Changed columns", columns),
            ("column", "adjusted p", "change", "measure", "first", "second"),
            [row for column in columns[:_MOST_LISTED] for row in _column_rows(column)],
        ),
        Table(
            _title("Changed dependence, by rank correlation", pairs),
            ("column", "with", "adjusted p", "first", "second"),
            [
                (*map(str, pair.columns), _p(pair.pvalue), *np.round(pair.correlation, 3))
                for pair in pairs[:_MOST_LISTED]
            ],
        ),
    ]
    return Summary(
        "Two-sample test", _answer(result), result.guarantee, tables, list(_notes(result))
    )


def _answer(result: Facts) -> str:
    columns, pairs = result.changed_columns, result.changed_pairs
    found = None
    if columns:
        named = listing((column.name for column in columns), most=3)
        found = f"column{'s' * (len(columns) > 1)} {named} changed"
    elif pairs:
        found = f"the dependence between {listing(pairs[0].columns)} changed"
    p = f"(p = {result.pvalue:.3g})"
    if result.pvalue <= 0.05:
        return f"The samples differ {p}: {found or 'no single column accounts for it'}."
    exception = f", though by its own test {found}" if found else ""
    return f"No overall difference was found between the samples {p}{exception}."


def _column_rows(column: ColumnChange) -> Iterator[tuple[object, ...]]:
    lead: tuple[object, ...] = (str(column.name), _p(column.pvalue))
    for how in column.how:
        yield *lead, how, *_measure(column, how)
        lead = (None, None)


def _measure(column: ColumnChange, how: str) -> tuple[str, ...]:
    """Return the name of the figure that shows a change best, and its value in each sample."""
    is_date = column.kind == "date"
    if column.shares and how == "category mix":
        level, shares = max(
            column.shares.items(), key=lambda item: np.ptp(np.arcsin(np.sqrt(item[1])))
        )
        return f"share of {level[:30]!r}", *_percentages(shares)
    if column.mean and how == "location":
        return "mean", *(map(_date, column.mean) if is_date else _apart(column.mean))
    if column.sd and how == "spread":
        return "sd in days" if is_date else "sd", *_apart(
            np.divide(column.sd, _DAY if is_date else 1)
        )
    if column.repeated and how == "ties":
        return "on repeated values", *_percentages(column.repeated)
    if how == "shape":
        return "largest gap in share below", "", f"{column.distance:.1%}"
    return "share missing", *_percentages(column.missing)


def _notes(result: Facts) -> Iterator[str]:
    (x, y), (x_used, y_used), columns = result.rows, result.rows_used, len(result.columns)
    used = (
        ""
        if result.rows == result.rows_used
        else f", of which {x_used:,} and {y_used:,} were tested"
    )
    yield (
        f"{x:,} and {y:,} rows{used}; {columns:,} column{'s' * (columns > 1)}; "
        f"{len(result.null_distribution):,} permutations."
    )
    if columns > MOST_COLUMNS:
        yield f"Pairs of columns are tested only in tables of up to {MOST_COLUMNS} columns."
    yield from result.warnings


def _title(title: str, items: Sequence[object]) -> str:
    return title + f" (the clearest {_MOST_LISTED} of {len(items):,})" * (len(items) > _MOST_LISTED)


def _p(pvalue: float) -> float:
    return float(f"{pvalue:.2g}")


def _apart(pair: Sequence[float] | Floats, fewest_digits: int = 4) -> list[str]:
    """Write two numbers with enough digits to show their difference."""
    with np.errstate(all="ignore"):
        needed = 2 + np.ceil(np.log10(np.abs(pair).max() / np.ptp(pair)))
    digits = int(np.clip(np.nan_to_num(needed, posinf=0), fewest_digits, 15))
    return [format_number(value, digits) for value in pair]


def _percentages(shares: Sequence[float]) -> list[str]:
    return [f"{text}%" for text in _apart(np.multiply(shares, 100), fewest_digits=3)]


def _date(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ")
