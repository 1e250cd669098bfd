"""Sheets of a workbook. Their cells are written out as text, so one set of rules types them."""

import datetime
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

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
from surestat._core.data.file_format import Format
from surestat._core.errors import InputError, warn
from surestat.files._layout.grid import Grid, find_marks, to_body
from surestat.files._layout.header import find_header, head_length
from surestat.files._source import check_unpacked_size

_Ranges: TypeAlias = list[tuple[tuple[int, int], tuple[int, int]]]
_MAX_CELLS = 30_000_000


@dataclass
class _Sheet(Grid):
    cells: pl.DataFrame

    def body(self, as_text: set[int]) -> pl.DataFrame:
        return self.cells


def open_workbook(path: Path, label: str, format: Format) -> Grid:
    """Find the sheet and the header of a workbook."""
    # Calamine cannot list the merged cells of an OpenDocument file.
    has_merges = path.suffix.lower() != ".ods"
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_unpacked_size(label, sum(part.file_size for part in archive.infolist()))
        with CalamineWorkbook.from_path(path) as workbook:
            load = partial(workbook.get_sheet_by_name, load_merged_cells=has_merges)
            sheet = _choose_sheet(workbook, load, label, format.sheet)
            if len(workbook.sheet_names) > 1:
                label = f"{label} (sheet {sheet.name!r})"
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{label} cannot be read as a workbook: {error}. Save its table as CSV."
        ) from error
    return _to_grid(sheet, sheet.merged_cell_ranges if has_merges else [], label, format)


def _to_grid(sheet: CalamineSheet, merges: _Ranges, label: str, format: Format) -> Grid:
    if sheet.height * sheet.width > _MAX_CELLS:
        raise InputError(
            f"{label} spans {sheet.height:,} rows and {sheet.width:,} columns, and the limit is "
            f"{_MAX_CELLS:,} cells. Clear any stray cells, or save the table as CSV."
        )
    top, left = sheet.start or (0, 0)
    rows: list[list[str | None]] = [[] for _ in range(top)]
    length = top + head_length(sheet.width) + (format.header_row or 0)
    rows += ([*map(_to_text, row)] for row in sheet.to_python(preserve_errors=True))
    head = [[(cell or "").strip() for cell in row] for row in rows[:length]]
    header = find_header(head, label, format.header_row)
    for (first, column), (last, right) in merges:
        # A cell that is merged down its column stands for each of those rows.
        if first >= header.start and column == right and 0 <= column - left < sheet.width:
            for row in rows[first + 1 : last + 1]:
                row[column - left] = rows[first][column - left]
    body = to_body(rows[header.start :], range(header.start + 1, len(rows) + 1), sheet.width)
    first_rows = head[header.start :]
    marks = find_marks(first_rows, format)
    return _Sheet(label, header.names, first_rows, marks, format, body)


def _choose_sheet(
    workbook: CalamineWorkbook, load: Callable[[str], CalamineSheet], label: str, wanted: str | None
) -> CalamineSheet:
    names = workbook.sheet_names
    if wanted is not None:
        known = {str(i): n for i, n in enumerate(names, 1)} | {name_key(n): n for n in names}
        if name_key(wanted) not in known:
            raise InputError(f"{label} has no sheet {wanted!r}. It has {listing(names, 12)}.")
        return load(known[name_key(wanted)])
    tables = (sheet for sheet in map(load, _visible_sheets(workbook)) if sheet.height > 1)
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


def _visible_sheets(workbook: CalamineWorkbook) -> Iterator[str]:
    for entry in workbook.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible:
            yield entry.name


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
