"""Writing an xlsx sheet. A column that a sheet's own types would change is written as text."""

import datetime
import io
import math
from typing import Any, BinaryIO

import polars as pl

from surestat._core.checks import at_row
from surestat._core.errors import InputError
from surestat._core.execution.progress import track
from surestat.files._output.text import EXACT_BELOW, to_flat, to_text

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 2**20, 2**14, 2**15 - 1
# Spreadsheets disagree about the days before this one, as Excel takes 1900 for a leap year.
_FIRST_DAY = datetime.date(1900, 3, 1)
_LAST_YEAR = 9999
_ALTERNATIVE = "Save this table as CSV or Parquet."


def write_sheet(table: pl.DataFrame, file: BinaryIO) -> None:
    """Write a table as a workbook of one sheet."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    if len(table) >= _MAX_ROWS or table.width > _MAX_COLUMNS:
        raise InputError(
            f"A sheet holds {_MAX_ROWS - 1:,} rows and {_MAX_COLUMNS:,} columns. {_ALTERNATIVE}"
        )
    _refuse_long_text(pl.Series(table.columns, dtype=pl.String), "The list of column names")
    columns = [_for_sheet(column) for column in table]
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    packed = io.BytesIO()  # A zip archive whose file fails would fail again when collected.
    workbook = xlsxwriter.Workbook(packed, options)
    sheet = workbook.add_worksheet()
    # Left to itself, xlsxwriter turns text into formulas and links, and stops at infinity.
    sheet.add_write_handler(str, _write_string)
    sheet.add_write_handler(float, _write_float)
    sheet.write_row(0, 0, table.columns)
    rows = enumerate(zip(*columns, strict=True), start=1)
    for number, row in track(rows, "Writing the sheet", len(table)):
        if sheet.write_row(number, 0, row):
            raise InputError(f"A sheet cannot hold the values {at_row(number - 1)}. {_ALTERNATIVE}")
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from error
    file.write(packed.getbuffer())


def _for_sheet(original: pl.Series) -> pl.Series:
    column = to_flat(original)
    if not _fits(column):
        return to_text(column)
    if column.dtype == pl.String:
        _refuse_long_text(column, f"Column {original.name!r}")
    # By way of its digits, a single-precision or decimal 0.35 stays 0.35.
    return to_text(column).cast(pl.Float64) if column.dtype in (pl.Float32, pl.Decimal) else column


def _fits(column: pl.Series) -> bool:
    """Whether a sheet has a type that holds every value of a flat column."""
    dtype = column.dtype
    if dtype.is_integer() or dtype == pl.Decimal:
        digits = to_text(column).str.replace(r"(\.\d*?)0+$", "$1").str.replace_all(r"\D", "")
        return not (digits.cast(pl.Float64) >= EXACT_BELOW).any()
    if isinstance(dtype, pl.Datetime):
        is_coarse = (column.dt.nanosecond() % 10**6 == 0).all()
        return dtype.time_zone is None and is_coarse and _fits(column.dt.date())
    if dtype == pl.Date:
        return ((column >= _FIRST_DAY) & (column.dt.year() <= _LAST_YEAR)).all()
    return dtype != pl.Time


def _refuse_long_text(text: pl.Series, place: str) -> None:
    if len(rows := (text.str.len_chars() > _MAX_CHARACTERS).arg_true()):
        raise InputError(
            f"{place} holds {len(text[rows[0]]):,} characters {at_row(rows[0])}, and a cell of a "
            f"sheet holds {_MAX_CHARACTERS:,}. {_ALTERNATIVE}"
        )


def _write_string(sheet: Any, row: int, column: int, text: str, *_: Any) -> int:
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for markup.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)


def _write_float(sheet: Any, row: int, column: int, value: float, *_: Any) -> int:
    if math.isfinite(value):
        return sheet.write_number(row, column, _AllDigits(value))
    return 0 if math.isnan(value) else sheet.write_string(row, column, str(value))


class _AllDigits(float):
    """A float that keeps its 17th digit, where xlsxwriter asks for 16."""

    def __format__(self, specification: str) -> str:
        return repr(self)
