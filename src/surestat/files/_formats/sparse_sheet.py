"""Sheets whose cells lie far apart.

Calamine holds the whole rectangle around a sheet's values, 32 bytes to a cell, so one stray cell
at XFD6000 would take 3 GB. Such a sheet of an xlsx file is rewritten with its long empty stretches
closed up before calamine sees it.
"""

import io
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree import ElementTree

from surestat._core.errors import InputError

MAX_CELLS = 30_000_000
# A rectangle of this many cells is small enough to be loaded as it is.
_HARMLESS_CELLS = 2_000_000
_MOST_ROWS = 2**20
# So many empty rows stay, for --keep-empty-rows.
_LONGEST_GAP = 100
_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^>]*?\br=["'])([A-Z]{1,3})(\d+)(["'][^>]*>)""")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")


@dataclass(frozen=True)
class ClosedUp:
    """A `workbook` with one sheet closed up, and the old number of each of its rows, from 0."""

    workbook: bytes
    old_rows: list[int]


def close_up(data: bytes, sheet: str, label: str) -> ClosedUp | None:
    """Return the xlsx file `data` with one sheet closed up, or None if that is not needed."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        part = _part_of(archive, sheet)
        xml = archive.read(part) if part else b""
        # Only far references are looked for at first, which is quick.
        width = max(map(_column, {*re.findall(rb"""r=["']([A-Z]{2,3})\d""", xml)}), default=26)
        height = max(map(int, re.findall(rb"""row r=["'](\d+)""", xml)), default=_MOST_ROWS)
        if width * height <= _HARMLESS_CELLS:
            return None
        filled = [(m[2], m[3]) for m in _CELL.finditer(xml) if not m[4].endswith(b"/>")]
        rows = _closed_up({int(row) - 1 for _, row in filled}, _LONGEST_GAP)
        columns = _closed_up(map(_column, {letters for letters, _ in filled}), 1)
        new_height, new_width = (max(new.values(), default=0) + 1 for new in (rows, columns))
        check_span(label, new_height, new_width)
        if (max(rows, default=0) + 1) * (max(columns, default=0) + 1) <= 2 * new_height * new_width:
            return None
        letters = {_letters(old): _letters(new) for old, new in columns.items()}
        old_rows = _old_numbers(rows)
        new_rows = {old: new for new, old in enumerate(old_rows)}

        def moved(column: bytes, row: bytes) -> bytes:
            return b"%s%d" % (letters.get(column, b"A"), new_rows.get(int(row) - 1, 0) + 1)

        xml = _CELL.sub(
            lambda m: b"" if m[4].endswith(b"/>") else m[1] + moved(m[2], m[3]) + m[4], xml
        )
        xml = _MERGE.sub(
            lambda m: b'mergeCell ref="%s:%s' % (moved(m[1], m[2]), moved(m[3], m[4])), xml
        )
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as new:
            for name in archive.namelist():
                new.writestr(name, xml if name == part else archive.read(name))
    return ClosedUp(copy.getvalue(), old_rows)


def check_span(label: str, height: int, width: int) -> None:
    """Refuse a sheet whose rectangle of cells is too large."""
    if height * width > MAX_CELLS:
        raise InputError(
            f"{label} has values in {height:,} rows and {width:,} columns, and the limit is "
            f"{MAX_CELLS:,} cells. Save the table as CSV."
        )


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """Return the name of the XML file that holds a sheet, or None in another kind of workbook."""
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return None
    ids = [v for s in sheets if s.get("name") == sheet for k, v in s.items() if k.endswith("}id")]
    targets = (link.get("Target", "") for link in links if link.get("Id") in ids)
    parts = (target[1:] if target.startswith("/") else f"xl/{target}" for target in targets)
    return next((part for part in parts if part in archive.namelist()), None)


def _column(letters: bytes) -> int:
    """Return the position from 0 of a column such as XFD."""
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _letters(column: int) -> bytes:
    rest, last = divmod(column, 26)
    return (_letters(rest - 1) if rest else b"") + bytes([ord("A") + last])


def _closed_up(used: Iterable[int], longest_gap: int) -> dict[int, int]:
    """Return the new position of each used one, when no empty stretch exceeds `longest_gap`."""
    new: dict[int, int] = {}
    last = -1
    for old in sorted(used):
        new[old] = new.get(last, -1) + min(old - last, longest_gap + 1)
        last = old
    return new


def _old_numbers(rows: dict[int, int]) -> list[int]:
    """Return the old number of each new row. The empty rows that stay follow a used one."""
    numbers: list[int] = []
    for old, new in rows.items():
        start = numbers[-1] + 1 if numbers else 0
        numbers += [*range(start, start + new - len(numbers)), old]
    return numbers
