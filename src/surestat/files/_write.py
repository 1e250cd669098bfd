"""Writing tables, at once or batch by batch. Text stays text, also in a spreadsheet."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from surestat._core.checks import listing
from surestat._core.errors import InputError
from surestat._core.progress import track
from surestat.files._safe import replacing

Write: TypeAlias = Callable[[pl.DataFrame], None]

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14
# What a spreadsheet would run as a formula. A signed number, or a lone sign, is harmless.
_FORMULA = r"^[=@+\-\t\r]."
_SIGNED_NUMBER = r"^[-+][0-9.,]+([eE][-+]?[0-9]+)?%?$"


def write_table(table: pl.DataFrame, path: Path | None) -> None:
    """Write a table as CSV, TSV, Parquet or xlsx, by the suffix. None is CSV on standard output."""
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: Path | None) -> Iterator[Write]:
    """Give a function that appends batches of rows, and put the file in place at the end."""
    if path is None:
        yield _text_writer(sys.stdout.write, ",")
        return
    check_table_path(path)
    with replacing(path) as draft, _WRITERS[path.suffix.lower()](draft) as write:
        yield write


def check_table_path(path: Path) -> None:
    """Refuse a name whose suffix is that of no kind of table."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: tables are saved as {listing(_WRITERS)}.")


def _text_writer(put: Callable[[str], object], separator: str) -> Write:
    started = False

    def write(batch: pl.DataFrame) -> None:
        nonlocal started
        names = _defused(pl.Series(batch.columns, dtype=pl.String))
        columns = (_defused(c) if c.dtype == pl.String else c for c in map(_savable, batch))
        safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
        for start in range(0, max(len(safe), 1), 2**16):
            put(safe.slice(start, 2**16).write_csv(include_header=not started, separator=separator))
            started = True

    return write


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


@contextmanager
def _delimited(path: Path, separator: str) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", newline="") as file:
        yield _text_writer(file.write, separator)


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    """Keep the batches on disk, and stream them into one file at the end."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        parts: list[Path] = []

        def write(batch: pl.DataFrame) -> None:
            parts.append(Path(folder, str(len(parts))))
            batch.write_parquet(parts[-1])

        yield write
        if len(parts) == 1:
            parts[0].replace(path)
        else:
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)


@contextmanager
def _workbook(path: Path) -> Iterator[Write]:
    import xlsxwriter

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
        written = 0

        def write(batch: pl.DataFrame) -> None:
            nonlocal written
            if written + len(batch) >= _SHEET_ROWS or batch.width > _SHEET_COLUMNS:
                raise InputError(
                    f"A sheet holds {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns. Save "
                    "this table as CSV or Parquet."
                )
            if written == 0:
                sheet.write_row(0, 0, batch.columns)
            rows = zip(*map(_savable, batch), strict=True)
            for row in track(rows, "Writing the sheet", len(batch)):
                written += 1
                sheet.write_row(written, 0, row)

        yield write


def _write_float(sheet: Any, row: int, column: int, value: float, *_: Any) -> int | None:
    if math.isfinite(value):
        return None
    return 0 if math.isnan(value) else sheet.write_string(row, column, str(value))


_WRITERS: dict[str, Callable[[Path], AbstractContextManager[Write]]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
