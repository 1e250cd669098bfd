"""Sheets of a workbook. Their cells are written out as text, so one set of rules types them."""

import datetime
import io
import zipfile
import zlib
from bisect import bisect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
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
from surestat._core.data.file_format import Format
from surestat._core.errors import InputError, warn
from surestat.files._formats.sparse_sheet import check_span, close_up
from surestat.files._layout.grid import Grid, find_marks, to_body
from surestat.files._layout.header import find_header, head_length
from surestat.files._source import check_unpacked_size


@dataclass(frozen=True)
class _Loaded:
    """A sheet, its merged ranges, and the number from 1 that the user sees for each of its rows."""

    sheet: CalamineSheet
    merges: list[tuple[tuple[int, int], tuple[int, int]]]
    numbers: Sequence[int]


@dataclass
class _Sheet(Grid):
    cells: pl.DataFrame
    values: dict[int, list[Any]]  # each row as calamine gave it, by number

    def parse(self, as_text: Collection[int]) -> pl.DataFrame:
        return self.cells

    def untouched(self, names: Sequence[str]) -> pl.DataFrame:
        rows = [self.values[number] for number in self.columns()[0].rows]
        return pl.DataFrame(
            {n: _to_series([row[self.positions[n]] for row in rows]) for n in names}
        )


def open_workbook(data: bytes, label: str, format: Format) -> Grid:
    """Find the sheet and the header of a workbook."""
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_unpacked_size(label, sum(part.file_size for part in archive.infolist()))
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            loaded = _choose_sheet(
                workbook, partial(_load, workbook, data, label), label, format.sheet
            )
            if len(workbook.sheet_names) > 1:
                label = f"{label} (sheet {loaded.sheet.name!r})"
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{label} cannot be read as a workbook: {error}. Save its table as CSV."
        ) from error
    return _to_grid(loaded, label, format)


def _load(workbook: CalamineWorkbook, data: bytes, label: str, name: str) -> _Loaded:
    closed = close_up(data, name, label) if data.startswith(b"PK") else None
    if closed is not None:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(closed.workbook))
    # Calamine cannot list the merged cells of an OpenDocument file.
    has_merges = b"META-INF/manifest.xml" not in data
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    check_span(label, sheet.height, sheet.width)
    top = (sheet.start or (0, 0))[0]
    rows = closed.old_rows[top:] if closed else range(top, top + sheet.height)
    return _Loaded(sheet, sheet.merged_cell_ranges if has_merges else [], [row + 1 for row in rows])


def _to_grid(loaded: _Loaded, label: str, format: Format) -> Grid:
    sheet, numbers = loaded.sheet, loaded.numbers
    values: list[list[Any]] = sheet.to_python(preserve_errors=True)
    by_number = dict(zip(numbers, values, strict=False))
    length = min(numbers, default=0) + head_length(sheet.width) + (format.header_row or 0)
    first_numbers = range(1, min(length, format.last_row or length, max(numbers, default=0)) + 1)
    head = [[(_to_text(c) or "").strip() for c in by_number.get(n, ())] for n in first_numbers]
    header = find_header(head, label, format.header_row)
    top, left = sheet.start or (0, 0)
    start = bisect(numbers, header.start)
    for (first, column), (last, right) in loaded.merges:
        # A cell that is merged down its column stands for each of those rows.
        if first - top >= start and column == right and 0 <= column - left < sheet.width:
            for row in values[first - top + 1 : last - top + 1]:
                row[column - left] = values[first - top][column - left]
    body = to_body([[*map(_to_text, row)] for row in values[start:]], numbers[start:], sheet.width)
    first_rows = head[header.start :]
    return _Sheet(
        label, header.names, first_rows, find_marks(first_rows, format), format, body, by_number
    )


def _choose_sheet(
    workbook: CalamineWorkbook, load: Callable[[str], _Loaded], label: str, wanted: str | None
) -> _Loaded:
    names = workbook.sheet_names
    if wanted is not None:
        known = {str(i): n for i, n in enumerate(names, 1)} | {name_key(n): n for n in names}
        if name_key(wanted) not in known:
            raise InputError(f"{label} has no sheet {wanted!r}. It has {listing(names, 12)}.")
        return load(known[name_key(wanted)])
    tables = (each for each in map(load, _visible_sheets(workbook)) if each.sheet.height > 1)
    if (chosen := next(tables, None)) is None:
        raise InputError(
            f"{label} has no visible sheet with a header and a row of data. --sheet names one."
        )
    # A cover sheet holds words only.
    if not _has_numbers(chosen):
        chosen = next(filter(_has_numbers, tables), chosen)
    if len(names) > 1:
        warn(
            f"{label} has the sheets {listing(names)}; {chosen.sheet.name!r} was read. "
            "--sheet names another."
        )
    return chosen


def _visible_sheets(workbook: CalamineWorkbook) -> Iterator[str]:
    for entry in workbook.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible:
            yield entry.name


def _has_numbers(loaded: _Loaded) -> bool:
    rows = loaded.sheet.to_python(nrows=50)
    return any(type(cell) in (int, float) for row in rows for cell in row)


def _to_series(cells: list[Any]) -> pl.Series:
    """Return cells in their own type if they share one, and otherwise as text."""
    cells = [None if cell == "" else cell for cell in cells]
    cells = [
        int(c) if isinstance(c, float) and c.is_integer() and abs(c) < 2**63 else c for c in cells
    ]
    types = {type(cell) for cell in cells if cell is not None}
    if types in ({int, float}, {datetime.date, datetime.datetime}):
        return pl.Series(cells, dtype=pl.Float64 if int in types else pl.Datetime, strict=False)
    if len(types) == 1 and CellError not in types:
        return pl.Series(cells)
    texts = (c.value if isinstance(c, CellError) else c if c is None else str(c) for c in cells)
    return pl.Series(texts, dtype=pl.String)


def _to_text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell or None
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A true number is never ambiguous, as the text 1.125 would be.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return cell.value if isinstance(cell, CellError) else str(cell)
