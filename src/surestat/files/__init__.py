"""Tables in and out, and the HTML report."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from surestat._core.checks import find_column
from surestat._core.result import Result


def read_table(
    path: Path, *, columns: Collection[str] | None = None, exclude: Collection[str] = ()
) -> pl.DataFrame:
    """Read a clean CSV file."""
    table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
    if columns is not None:
        table = table.select(
            dict.fromkeys(find_column(c, table.columns, str(path)) for c in columns).keys()
        )
    return table.drop(find_column(c, table.columns, str(path)) for c in exclude)


def write_table(table: pl.DataFrame, path: Path | None) -> None:
    """Write a table to a file, or as CSV to standard output."""
    print(table.write_csv(), end="") if path is None else table.write_csv(path)


def write_report(result: Result, path: Path) -> None:
    """Write a result as an HTML page."""
    path.write_text(result.summary().html())
