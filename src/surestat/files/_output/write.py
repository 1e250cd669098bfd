"""Writing tables. Text stays text, also in a spreadsheet."""

import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from surestat._core.checks import listing
from surestat._core.errors import InputError
from surestat._core.execution.progress import track
from surestat.files._output.safe import replacing

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14
# What a spreadsheet would run as a formula. A signed number, or a lone sign, is harmless.
_FORMULA = r"^[=@+\-\t\r]."
_SIGNED_NUMBER = r"^[-+][0-9.,]+([eE][-+]?[0-9]+)?%?$"


def write_table(table: pl.DataFrame, path: Path | None) -> None:
    """Write a table as CSV, TSV, Parquet or xlsx, by the suffix. None is CSV on standard output."""
    if path is None:
        _write_text(table, sys.stdout, ",")
        return
    check_table_path(path)
    with replacing(path) as draft:
        _WRITERS[path.suffix.lower()](table, draft)


def check_table_path(path: Path) -> None:
    """Refuse a name whose suffix is that of no kind of table."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: tables are saved as {listing(_WRITERS)}.")


def _write_text(table: pl.DataFrame, file: TextIO, separator: str) -> None:
    names = _defused(pl.Series(table.columns, dtype=pl.String))
    columns = (_defused(c) if c.dtype == pl.String else c for c in map(_savable, table))
    safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
    for start in range(0, max(len(safe), 1), 2**16):
        rows = safe.slice(start, 2**16)
        file.write(rows.write_csv(include_header=start == 0, separator=separator))


def _defused(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(value=False), text)


def _savable(column: pl.Series) -> pl.Series:
    """Return a column in a type that a text file or a sheet can hold."""
    # Polars would take a name such as ^x$ for a pattern.
    column = column.alias("")
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _write_delimited(table: pl.DataFrame, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        _write_text(table, file, separator)


def _write_workbook(table: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(table) >= _SHEET_ROWS or table.width > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns. Save this "
            "table as CSV or Parquet."
        )
    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "remove_timezone": True,
    }
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        # Left to itself, xlsxwriter turns text into formulas and links, and stops at infinity.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.add_write_handler(float, _write_float)
        sheet.write_row(0, 0, table.columns)
        rows = enumerate(zip(*map(_savable, table), strict=True), start=1)
        for number, row in track(rows, "Writing the sheet", len(table)):
            sheet.write_row(number, 0, row)


def _write_float(sheet: Any, row: int, column: int, value: float, *_: Any) -> int | None:
    if math.isfinite(value):
        return None
    return 0 if math.isnan(value) else sheet.write_string(row, column, str(value))


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".xlsx": _write_workbook,
}
