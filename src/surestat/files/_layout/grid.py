"""The cells below a header, from a text file or a sheet, and which of their rows are data.

That is settled once for a file, whichever columns are then read from it.
"""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import polars as pl

from surestat._core.data.dates import is_date
from surestat._core.data.file_format import Format
from surestat._core.errors import InputError, warn
from surestat.files._layout.footnotes import MOST_FOOTNOTES, first_footnote
from surestat.files._layout.names import Row
from surestat.files._layout.totals import find_totals
from surestat.files._source import Source, is_among
from surestat.files._types.column import DecimalMarks, TextColumn
from surestat.files._types.gaps import GAPS
from surestat.files._types.numbers import seen_mark

ROW = "row"
_MARKS = {"point": ".", "comma": ",", None: None}


def find_marks(first_rows: Sequence[Row], format: Format, separator: str = ",") -> DecimalMarks:
    """Return what the first rows of data, the user and the separator say of the decimal mark."""
    seen, given = seen_mark(chain.from_iterable(first_rows)), _MARKS[format.decimal]
    return DecimalMarks(
        seen, given, "." if separator == "," else None, "," if separator == ";" else "."
    )


def to_body(
    rows: Sequence[Sequence[str | None]], numbers: Sequence[int], width: int
) -> pl.DataFrame:
    """Return rows of text in the form of `Grid.parse`."""
    columns = [*zip_longest(*rows), *[[None] * len(rows)] * width][:width]
    body = {str(j): pl.Series(column, dtype=pl.String) for j, column in enumerate(columns)}
    return pl.DataFrame(body | {ROW: pl.Series(numbers, dtype=pl.UInt32)})


@dataclass
class Grid(Source):
    """A table of text. `header` has "" for a column without a name; `first_rows` follow it."""

    label: str
    header: Sequence[str]
    first_rows: Sequence[Row]
    marks: DecimalMarks
    format: Format
    # The rows with too few or too many cells, by number, as `parse` found them.
    ragged: dict[int, Row] = field(default_factory=dict, init=False)
    _columns: list[TextColumn] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.names = [name for name in self.header if name]
        self.positions = {name: j for j, name in enumerate(self.header)}

    @abstractmethod
    def parse(self, as_text: Collection[int]) -> pl.DataFrame:
        """Return the cells, in columns named by position, and their numbers in the column `ROW`.

        Plain decimals and booleans may be parsed already, except at the positions `as_text`.
        """

    def columns(self, as_text: Collection[str] = ()) -> list[TextColumn]:
        """Return all columns in the rows that are data. Those named in `as_text` are not parsed."""
        positions = {self.positions[name] for name in as_text}
        if not self._columns:
            self._columns = self._to_columns(self._data_rows(self.parse(positions)))
        elif any(self._columns[j].text.dtype != pl.String for j in positions):
            body, rows = self.parse(range(len(self.header))), self._columns[0].rows
            self._columns = self._to_columns(body.filter(body[ROW].is_in(rows.implode())))
        return self._columns

    def untouched(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the text of the named columns, with null for an empty cell."""
        columns = self.columns(names)
        return pl.DataFrame(
            {name: columns[self.positions[name]].text.replace("", None) for name in names}
        )

    def date_names(self) -> list[str]:
        """Return the names of the columns whose first cells are mostly dates."""
        columns = zip(self.header, zip_longest(*self.first_rows, fillvalue=""), strict=False)
        return [name for name, cells in columns if name and _are_mostly_dates(cells)]

    def _to_columns(self, body: pl.DataFrame) -> list[TextColumn]:
        return [
            TextColumn([self.label], name or str(j + 1), column, body[ROW], self.marks)
            for j, (name, column) in enumerate(zip(self.header, body, strict=False))
        ]

    def _data_rows(self, body: pl.DataFrame) -> pl.DataFrame:
        """Leave out footnotes, ragged and empty rows, repeats of the header, and totals."""
        empty = _empty_rows(body)
        if self.format.last_row is not None:
            body = body.filter(pl.col(ROW) <= self.format.last_row)
        else:
            body = self._above_footnotes(body, empty)
        body = self._without_repeated_headers(self._without_ragged(body))
        body = self._without_empty_rows(body, empty)
        totals = None if self.format.totals == "keep" else find_totals(self._to_columns(body))
        if totals is None:
            return body
        column, first = totals.column, totals.rows[0]
        if self.format.totals is None:
            if is_among(column.name, self.format.text):
                return body
            if not totals.is_certain:
                column.refuse_at(
                    first,
                    "marks a totals row, which sums up other rows. Pass --totals drop to leave it "
                    "out, or --totals keep if it is data.",
                )
            warn(f"{column.place(first)} marks a totals row, which was left out; see --totals.")
        return _without(body, body[ROW].gather(totals.rows))

    def _above_footnotes(self, body: pl.DataFrame, empty: pl.Series) -> pl.DataFrame:
        last = _without(body.tail(MOST_FOOTNOTES + len(empty)), empty).tail(MOST_FOOTNOTES)
        tail = {
            number: [cell.strip() for cell in self.ragged.get(number) or map(_to_text, cells)]
            for *cells, number in last.iter_rows()
        }
        tail = {number: row for number, row in tail.items() if any(row)}
        start = first_footnote(tail, self.ragged, self.first_rows, self.header)
        if start is None:
            return body
        warn(
            f"{self.label}: from row {start} on ({next(filter(None, tail[start]))[:60]!r}), the "
            "rows were taken as footnotes and left out. --last-row says where the table ends."
        )
        return body.filter(pl.col(ROW) < start)

    def _without_ragged(self, body: pl.DataFrame) -> pl.DataFrame:
        if not self.ragged:
            return body
        numbers = body[ROW].filter(body[ROW].is_in(list(self.ragged)))
        if self.format.ragged == "drop" and len(numbers):
            warn(f"{self.label}: {len(numbers):,} of its rows were ragged and were left out.")
            return _without(body, numbers)
        for number in numbers:
            row, width = self.ragged[number], len(self.header)
            if len(row) < width and self.format.ragged == "fill":
                continue
            if len(row) < width:
                fault = f"ends before column {self.header[len(row)]!r}"
                remedy = "Name the table's --last-row, pass --ragged fill to end such rows in gaps"
            else:
                fault = f"goes on after column {self.header[-1]!r}"
                remedy = "Name the right --separator or --header-row"
            raise InputError(
                f"{self.label}, row {number} is ragged, with {len(row)} of {width} cells "
                f"({', '.join(row)[:60]!r}): it {fault}. {remedy}, or pass --ragged drop to "
                "leave such rows out."
            )
        return body

    def _without_repeated_headers(self, body: pl.DataFrame) -> pl.DataFrame:
        """Leave out the headers of files that were joined end to end."""
        if len(self.names) < 2 or {*body.dtypes[:-1]} != {pl.String()}:
            return body
        repeats = body
        for name in self.names:
            repeats = repeats.filter(repeats[:, self.positions[name]] == name)
            if repeats.is_empty():
                return body
        warn(f"{self.label}: row {repeats[ROW][0]} repeats the header. Such rows were left out.")
        return _without(body, repeats[ROW])

    def _without_empty_rows(self, body: pl.DataFrame, empty: pl.Series) -> pl.DataFrame:
        filled = _without(body, empty)
        if filled.is_empty():
            raise InputError(f"{self.label} has a header but no rows of data.")
        first, last = filled[ROW][0], filled[ROW][-1]
        if self.format.keep_empty_rows:
            return body.filter(pl.col(ROW).is_between(first, last))
        if len(inner := empty.filter(empty.is_between(first, last))):
            more = f", and so were {len(inner) - 1:,} more" if len(inner) > 1 else ""
            warn(
                f"{self.label}: row {inner[0]} is empty and was left out{more}. If empty rows "
                "stand for missing values, pass --keep-empty-rows."
            )
        return filled


def _to_text(cell: object) -> str:
    return "" if cell is None else str(cell)


def _without(body: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
    return body.filter(~body[ROW].is_in(numbers.implode())) if len(numbers) else body


def _are_mostly_dates(cells: Row) -> bool:
    # Digits such as 20240131 are read as numbers.
    present = [cell for cell in cells if cell.lower() not in GAPS]
    words = pl.Series(
        [c for c in present if not c.replace(".", "", 1).isdecimal()], dtype=pl.String
    )
    return 2 * is_date(words).sum() > len(present)


def is_blank(column: pl.Series) -> pl.Series:
    """Return which cells are empty or hold only spaces."""
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(value=True)


def _empty_rows(body: pl.DataFrame) -> pl.Series:
    """Return the numbers of the empty rows, looking at no more columns than it takes."""
    if body.width == 2 and body.dtypes[0] == pl.String:
        # In a single column, a pair of quotes is how a gap is written.
        return body[ROW].filter(is_blank(body["0"]) & body["0"].ne_missing(""))
    for column in sorted(body.get_columns()[:-1], key=lambda column: column.dtype == pl.String):
        if not (blank := is_blank(body[column.name])).all():
            body = body.filter(blank)
        if body.is_empty():
            break
    return body[ROW]
