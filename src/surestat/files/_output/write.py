"""Writing tables. Every value is kept or the table is refused, and text stays text."""

import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from surestat._core.checks import listing
from surestat._core.errors import InputError
from surestat.files._output.safe import replacing
from surestat.files._output.sheet import write_sheet
from surestat.files._output.text import to_flat

# What a spreadsheet would run as a formula. A signed number, or a lone sign, is harmless.
_FORMULA = r"(?s)^[=@+\-\t\r]."
_SIGNED_NUMBER = r"^[-+][0-9.,]+([eE][-+]?[0-9]+)?%?$"
_ROWS_AT_A_TIME = 2**16


def write_table(table: pl.DataFrame, path: Path | None) -> None:
    """Write a table as CSV, TSV, Parquet or xlsx.

    Parameters
    ----------
    table
        A column for which the format has no exact type is written as text.
    path
        Its suffix gives the format. None is CSV on standard output.

    Raises
    ------
    InputError
        If the format cannot hold the table, or the file cannot be written. A file that was
        there already is then unchanged.
    """
    if path is None:
        sys.stdout.writelines(_delimited(table, ","))
        return
    check_table_path(path)
    with replacing(path) as draft, draft.open("wb") as file:
        _WRITERS[path.suffix.lower()](table, file)


def check_table_path(path: Path) -> None:
    """Refuse a name whose suffix is that of no kind of table."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: tables are saved as {listing(_WRITERS)}.")


def _delimited(table: pl.DataFrame, separator: str) -> Iterator[str]:
    names = _escape_formulas(pl.Series(table.columns, dtype=pl.String))
    columns = (_escape_formulas(c) if c.dtype == pl.String else c for c in map(to_flat, table))
    safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
    for start in range(0, max(len(safe), 1), _ROWS_AT_A_TIME):
        rows = safe.slice(start, _ROWS_AT_A_TIME)
        yield rows.write_csv(include_header=start == 0, separator=separator)


def _escape_formulas(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(value=False), text)


def _write_delimited(table: pl.DataFrame, file: BinaryIO, separator: str) -> None:
    file.writelines(text.encode() for text in _delimited(table, separator))


def _write_parquet(table: pl.DataFrame, file: BinaryIO) -> None:
    packed = io.BytesIO()  # Polars reports a full disk as an error of computation.
    table.write_parquet(packed)
    file.write(packed.getbuffer())


_WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": write_sheet,
}
