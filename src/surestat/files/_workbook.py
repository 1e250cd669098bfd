"""Sheets of a workbook. Their cells are written out as text, so one set of rules types them."""

import datetime
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from surestat._core.checks import listing, name_key
from surestat._core.errors import InputError, warn
from surestat.files._format import Format
from surestat.files._grid import Grid, find_marks, to_body
from surestat.files._header import find_header, head_length
from surestat.files._source import check_unpacked_size

_MAX_CELLS = 30_000_000


@dataclass
class _Sheet(Grid):
    cells: pl.DataFrame

    def body(self, as_text: set[int]) -> pl.DataFrame:
        return self.cells


def open_workbook(path: Path, label: str, format: Format) -> Grid:
    """Find the sheet and the header of a workbook."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_unpacked_size(label, sum(part.file_size for part in archive.infolist()))
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _choose_sheet(workbook, label, format.sheet)
            if len(workbook.sheet_names) > 1:
                label = f"{label} (sheet {sheet.name!r})"
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{label} cannot be read as a workbook: {error}.") from error
    if sheet.height * sheet.width > _MAX_CELLS:
        raise InputError(
            f"{label} spans {sheet.height:,} rows and {sheet.width:,} columns, and the limit is "
            f"{_MAX_CELLS:,} cells. Clear any stray cells, or save the table as CSV."
        )
    rows: list[list[str | None]] = [[] for _ in range(sheet.start[0] if sheet.start else 0)]
    length = len(rows) + head_length(sheet.width) + (format.header_row or 0)
    rows += ([*map(_to_text, row)] for row in sheet.to_python(preserve_errors=True))
    head = [[(cell or "").strip() for cell in row] for row in rows[:length]]
    header = find_header(head, label, format.header_row)
    body = to_body(rows[header.start :], range(header.start + 1, len(rows) + 1), sheet.width)
    first_rows = head[header.start :]
    return _Sheet(
        label, header.names, first_rows, find_marks(first_rows, format, "."), format, body
    )


def _choose_sheet(workbook: CalamineWorkbook, label: str, wanted: str | None) -> CalamineSheet:
    names = workbook.sheet_names
    if wanted is not None:
        known = {str(i): n for i, n in enumerate(names, 1)} | {name_key(n): n for n in names}
        if name_key(wanted) not in known:
            raise InputError(f"{label} has no sheet {wanted!r}. It has {listing(names, 12)}.")
        return workbook.get_sheet_by_name(known[name_key(wanted)], load_merged_cells=False)
    tables = _sheets_with_rows(workbook)
    if (sheet := next(tables, None)) is None:
        raise InputError(f"{label} has no visible sheet with a header and a row of data.")
    # A cover sheet holds words only.
    if not _has_numbers(sheet):
        sheet = next(filter(_has_numbers, tables), sheet)
    if len(names) > 1:
        warn(
            f"{label} has the sheets {listing(names)}; {sheet.name!r} was read. "
            "--sheet names another."
        )
    return sheet


def _sheets_with_rows(workbook: CalamineWorkbook) -> Iterator[CalamineSheet]:
    for entry in workbook.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(entry.name, load_merged_cells=False)
            if sheet.height > 1:
                yield sheet


def _has_numbers(sheet: CalamineSheet) -> bool:
    return any(type(cell) in (int, float) for row in sheet.to_python(nrows=50) for cell in row)


def _to_text(cell: Any) -> str | None:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A true number is never ambiguous, as the text 1.125 would be.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return (cell.value if isinstance(cell, CellError) else str(cell)) or None
