"""CSV and its relatives, plain or gzipped.

The first rows show the layout. Polars then parses the rest, but it pads a short row without a
word, so a table whose rows it cannot vouch for is read row by row.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import polars as pl

from surestat._core.data.file_format import Format
from surestat._core.errors import InputError
from surestat.files._formats.text import NO_SEPARATOR, find_separator, read_text
from surestat.files._layout.grid import ROW, Grid, find_marks, to_body
from surestat.files._layout.header import Row, find_header, head_length
from surestat.files._types.numbers import plain_mark


def open_delimited(path: Path, label: str, format: Format) -> Grid:
    """Find the encoding, separator and header of a text file."""
    data = read_text(path, label, format.encoding)
    separator = find_separator(data, format.separator)
    rows = _split(data, separator, label)
    head = list(islice(rows, 20 + (format.header_row or 0)))
    head += islice(rows, head_length(max(map(len, head), default=0)))
    head = [[cell.strip() for cell in row] for row in head]
    header = find_header(head, label, format.header_row)
    first_rows = head[header.start :]
    if separator == NO_SEPARATOR:
        _refuse_spaced_numbers(first_rows, header.names[0], label)
    marks = find_marks(first_rows, format, separator)
    return _Delimited(label, header.names, first_rows, marks, format, data, separator, header.start)


@dataclass
class _Delimited(Grid):
    data: bytes
    separator: str
    start: int

    def body(self, as_text: set[int]) -> pl.DataFrame:
        body = self._compiled(as_text)
        return self._row_by_row() if body is None else body

    def _compiled(self, as_text: set[int]) -> pl.DataFrame | None:
        """Return the rows from polars, or None unless each surely has all its cells."""
        width = len(self.header)
        is_spaced = self.separator == " " or f'{self.separator} "'.encode() in self.data[: 2**16]
        if is_spaced or not self.first_rows:
            return None
        # Alone on its line, "" is a gap and nothing is an empty row, which only text tells apart.
        types = [
            pl.String if j in as_text or width == 1 else self._parsed_type(j) for j in range(width)
        ]
        body = self._parse(types)
        if body is None and pl.Float64 in types:
            body = self._parse([pl.String] * width)
        if body is None or (body[:, -1].has_nulls() and not self._has_every_separator(body)):
            return None
        return body.with_columns(pl.int_range(pl.len()).alias(ROW) + self.start + 1)

    def _parsed_type(self, j: int) -> type[pl.DataType]:
        cells = [row[j] for row in self.first_rows[:12] if j < len(row) and row[j]]
        return pl.Float64 if plain_mark(cells, self.marks) == self._parsed_mark else pl.String

    @cached_property
    def _parsed_mark(self) -> str:
        # Told of decimal commas, polars still takes a point for one, so there must be none.
        has_commas = self.marks.seen == "," and self.separator != ","
        return "," if has_commas and b"." not in self.data else "."

    def _parse(self, types: list[type[pl.DataType]]) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                self.data,
                has_header=False,
                separator=self.separator,
                decimal_comma=self._parsed_mark == ",",
                skip_lines=self._lines_above(),
                schema={str(j): dtype for j, dtype in enumerate(types)},
            )
        except pl.exceptions.PolarsError:
            return None

    def _lines_above(self) -> int:
        reader = _reader(self.data, self.separator)
        for _ in islice(reader, self.start):
            pass
        return reader.line_num

    def _has_every_separator(self, body: pl.DataFrame) -> bool:
        above = b"".join(islice(io.BytesIO(self.data), self._lines_above()))
        separator = self.separator.encode()
        quoted = 0
        if b'"' in self.data:
            texts = (column for column in body if column.dtype == pl.String)
            quoted = sum(
                int(t.str.count_matches(self.separator, literal=True).sum()) for t in texts
            )
        found = self.data.count(separator) - above.count(separator) - quoted
        return found == len(body) * (body.width - 1)

    def _row_by_row(self) -> pl.DataFrame:
        width = len(self.header)
        named = max(j for j, name in enumerate(self.header) if name) + 1
        # Either the header or all the rows may end in a separator that the other lacks.
        usual = max(named, next((len(row) for row in self.first_rows if any(row)), 0))
        rows, numbers = [], []
        all_rows = enumerate(_split(self.data, self.separator, self.label), start=1)
        for number, row in islice(all_rows, self.start, None):
            if len(row) != width:
                if width > 1 and not "".join(row).strip():
                    continue
                if row and (len(row) != usual or "".join(row[width:]).strip()):
                    raise InputError(self._ragged(row, number))
            rows.append(row)
            numbers.append(number)
        return to_body(rows, numbers, width)

    def _ragged(self, row: Row, number: int) -> str:
        width = len(self.header)
        if len(row) < width:
            fault = f"it ends before column {self.header[len(row)]!r}. Complete or delete the row"
        else:
            fault = (
                f"it goes on after column {self.header[-1]!r}. Put quotes around a cell that "
                f"holds {self.separator!r}, or name the right --separator or --header-row"
            )
        return (
            f"{self.label}, row {number} is ragged, with {len(row)} of {width} cells "
            f"({self.separator.join(row)[:60]!r}): {fault}."
        )


def _refuse_spaced_numbers(rows: list[list[str]], name: str, label: str) -> None:
    cells = [row[0] for row in rows if any(row)]
    spaced = re.compile(r"[-+.\deE]+( +[-+.\deE]+)+").fullmatch
    grouped = re.compile(r"-?\d{1,3}( \d{3})+(\.\d+)?").fullmatch
    # With words among them, it takes as many fields in each row as the header has.
    aligned = re.compile(rf"(\S+ +){{{max(name.count(' '), 1)}}}-?[.\d]+").fullmatch
    are_fields = all(map(spaced, cells)) or (" " in name and all(map(aligned, cells)))
    if cells and are_fields and not all(map(grouped, cells)):
        raise InputError(
            f"{label} has rows such as {cells[0][:60]!r}. If spaces separate its columns, pass "
            "--separator space; if it has one column, --separator comma."
        )


def _reader(data: bytes, separator: str) -> "csv._reader":  # type: ignore[name-defined]
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    stripped = (line.strip(" \n") + "\n" for line in lines) if separator == " " else lines
    is_split = separator != NO_SEPARATOR
    return csv.reader(stripped, delimiter=separator, skipinitialspace=is_split, strict=True)


def _split(data: bytes, separator: str, label: str) -> Iterator[list[str]]:
    count = 0
    try:
        for row in _reader(data, separator):
            count += 1
            yield row
    except csv.Error as error:
        raise InputError(
            f"{label}, row {count + 1}: a quoted cell does not end where it should ({error}). "
            "Close the quote, and double any quote inside a cell."
        ) from error
