"""CSV and its relatives, plain or gzipped.

The first rows show the layout. Polars then parses the rest, but it pads a short row without a
word, so a table whose rows it cannot vouch for is read row by row.
"""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from surestat._core.data.file_format import Format
from surestat._core.errors import InputError
from surestat.files._formats.text import NO_SEPARATOR, SAMPLE_BYTES, find_separator, to_text
from surestat.files._layout.grid import ROW, Grid, find_marks, to_body
from surestat.files._layout.header import find_header, head_length
from surestat.files._types.numbers import plain_mark

_FIELD_LIMIT_LOCK = threading.RLock()


def open_delimited(data: bytes, label: str, format: Format) -> Grid:
    """Find the encoding, separator and header of a text file."""
    data = to_text(data, label, format.encoding)
    text = _Text(data, find_separator(data, format.separator), format.literal_quotes, label)
    with text.rows() as rows:
        head = list(islice(rows, 20 + (format.header_row or 0)))
        head += islice(rows, head_length(max(map(len, head), default=0)))
    head = [[cell.strip() for cell in row] for row in head[: format.last_row]]
    header = find_header(head, label, format.header_row)
    first_rows = head[header.start :]
    if text.separator == NO_SEPARATOR:
        _refuse_spaced_numbers(first_rows, header.names[0], label)
    marks = find_marks(first_rows, format, text.separator)
    return _Delimited(label, header.names, first_rows, marks, format, text, header.start)


@dataclass(frozen=True)
class _Text:
    """A file as UTF-8, and how it is split into cells."""

    data: bytes
    separator: str
    literal_quotes: bool
    label: str

    @cached_property
    def is_spaced(self) -> bool:
        """Whether spaces before a cell belong to the separator, which polars does not allow for."""
        separator = re.escape(self.separator)
        spaced_quote = re.search(
            rf'{separator} +"[^"\r\n{separator}]'.encode(), self.data[:SAMPLE_BYTES]
        )
        return self.separator == " " or spaced_quote is not None

    def lines(self) -> Iterator[str]:
        """Return the lines with their ends, which may be of any kind."""
        return io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline="")

    @contextmanager
    def rows(self) -> Iterator["csv._reader"]:  # type: ignore[name-defined]
        """Give a reader of rows. Its limit on a cell's length is global, so it is put back."""
        lines = self.lines()
        reader = csv.reader(
            (line.strip(" \r\n") + "\n" for line in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            skipinitialspace=self.is_spaced,
            quoting=csv.QUOTE_NONE if self.literal_quotes else csv.QUOTE_MINIMAL,
            strict=True,
        )
        with _FIELD_LIMIT_LOCK:
            limit = csv.field_size_limit(2**31 - 1)
            try:
                yield reader
            except csv.Error as error:
                raise InputError(
                    f"{self.label}, row {self._faulty_row(reader.dialect)}: a quoted cell does not "
                    f"end where it should ({error}). To read quotes as ordinary characters, pass "
                    "--literal-quotes."
                ) from error
            finally:
                csv.field_size_limit(limit)

    def _faulty_row(self, dialect: Any) -> int:
        count = 1
        with suppress(csv.Error):
            for _ in csv.reader(self.lines(), dialect):
                count += 1
        return count


@dataclass
class _Delimited(Grid):
    text: _Text
    start: int

    def parse(self, as_text: Collection[int]) -> pl.DataFrame:
        body = self._compiled(as_text)
        return self._row_by_row() if body is None else body

    def _compiled(self, as_text: Collection[int]) -> pl.DataFrame | None:
        """Return the rows from polars, or None unless each surely has all its cells."""
        width = len(self.header)
        if self.text.is_spaced or self._line_end is None or not self.first_rows:
            return None
        # Alone on its line, "" is a gap and nothing is an empty row, which only text tells apart.
        types = [
            pl.String if j in as_text or width == 1 else self._parsed_type(j) for j in range(width)
        ]
        body = self._by_polars(types)
        if {*types} != {pl.String} and (body is None or self._hides_a_row(body)):
            body = self._by_polars([pl.String] * width)
        if body is None or (body[:, -1].has_nulls() and not self._has_every_separator(body)):
            return None
        first = self.start + 1
        return body.with_columns(pl.int_range(first, first + len(body), dtype=pl.UInt32).alias(ROW))

    def _parsed_type(self, j: int) -> type[pl.DataType]:
        """Return the type that polars may give a column, whose first cells leave no doubt of it."""
        cells = [row[j] for row in self.first_rows if j < len(row) and row[j] not in ("", "NA")]
        # Not dates, whose spelling polars would guess anew for each block of rows.
        if cells and all(cell.lower() in ("true", "false") for cell in cells):
            return pl.Boolean
        # Digits that repeat, or that start with 0, may be codes.
        may_be_codes = 2 * len(set(cells)) <= len(cells) or re.search(
            r"\n0\d", "\n".join(["", *cells])
        )
        is_plain = not may_be_codes and plain_mark(cells[:12], self.marks) == self._parsed_mark
        return pl.Float64 if is_plain else pl.String

    def _hides_a_row(self, body: pl.DataFrame) -> bool:
        """Whether a row may look empty only because its cells were NA."""
        if not self._has_na or not all(column.has_nulls() for column in body):
            return False
        return bool(body.select(pl.all_horizontal(pl.all().is_null()).any()).item())

    @cached_property
    def _parsed_mark(self) -> str:
        # Told of decimal commas, polars still takes a point for one, so there must be none.
        has_commas = self.marks.seen == "," and self.text.separator != ","
        return "," if has_commas and b"." not in self.text.data else "."

    @cached_property
    def _has_na(self) -> bool:
        return any("NA" in row for row in self.first_rows)

    @cached_property
    def _line_end(self) -> str | None:
        """The character that ends each line, or None if the file mixes them."""
        if re.search(rb"\r[^\n]", self.text.data[:SAMPLE_BYTES]) is None:
            return "\n"
        return None if b"\n" in self.text.data else "\r"

    @cached_property
    def _lines_above(self) -> int:
        with self.text.rows() as reader:
            for _ in islice(reader, self.start):
                pass
            return reader.line_num

    def _by_polars(self, types: list[type[pl.DataType]]) -> pl.DataFrame | None:
        # Polars would take a file that starts with x^ for a zlib stream.
        padding = str(self._line_end).encode() * self.text.data.startswith(b"x^")
        try:
            return pl.read_csv(
                padding + self.text.data,
                has_header=False,
                separator=self.text.separator,
                quote_char=None if self.text.literal_quotes else '"',
                eol_char=str(self._line_end),
                decimal_comma=self._parsed_mark == ",",
                skip_lines=self._lines_above + len(padding),
                null_values={str(j): "NA" for j, t in enumerate(types) if t != pl.String}
                if self._has_na
                else None,
                schema={str(j): dtype for j, dtype in enumerate(types)},
            )
        except pl.exceptions.PolarsError:
            return None

    def _has_every_separator(self, body: pl.DataFrame) -> bool:
        data, separator = self.text.data, self.text.separator
        above = "".join(islice(self.text.lines(), self._lines_above)).count(separator)
        texts = (column for column in body if column.dtype == pl.String) if b'"' in data else ()
        quoted = sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
        # In blocks that fit the cache, numpy counts six times as fast as bytes.count.
        blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**18 + 1)
        found = sum(int(np.count_nonzero(block == ord(separator))) for block in blocks)
        return found - above - quoted == len(body) * (body.width - 1)

    def _row_by_row(self) -> pl.DataFrame:
        width = len(self.header)
        named = max(j for j, name in enumerate(self.header) if name) + 1
        # Either the header or all the rows may end in a separator that the other lacks.
        usual = max(named, next((len(row) for row in self.first_rows if any(row)), 0))
        rows, numbers = [], []
        with self.text.rows() as reader:
            for number, row in islice(enumerate(reader, start=1), self.start, self.format.last_row):
                if len(row) != width:
                    if width > 1 and not "".join(row).strip():
                        continue
                    if row and (len(row) != usual or "".join(row[width:]).strip()):
                        self.ragged[number] = row
                rows.append(row[:width])
                numbers.append(number)
        return to_body(rows, numbers, width)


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
