"""The cells below a header, from a text file or a sheet, and their way to a typed table."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import polars as pl

from surestat._core.data.dates import is_date
from surestat._core.data.file_format import Format
from surestat._core.errors import InputError, warn
from surestat.files._layout.header import Row
from surestat.files._layout.totals import refuse_called_total, refuse_totals
from surestat.files._source import Selection, Source, is_among
from surestat.files._types.column import GAPS, TextColumn
from surestat.files._types.convert import to_typed
from surestat.files._types.kinds import Kind, wanted_kind
from surestat.files._types.numbers import DecimalMarks, seen_mark

ROW = "row"
_MOST_REMARKS = 10
_FOOTNOTE = re.compile(r"(?i)(source|note)s?:")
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
    """Return rows of text in the form of `Grid.body`."""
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

    def __post_init__(self) -> None:
        self.names = [name for name in self.header if name]

    @abstractmethod
    def body(self, as_text: set[int]) -> pl.DataFrame:
        """Return the cells, in columns named by position, and their numbers in the column `ROW`.

        Columns of bare decimals may be parsed already, except those at the positions `as_text`.
        """

    def table(self, selection: Selection) -> pl.DataFrame:
        """Return the requested columns, checked and typed."""
        position = {name: j for j, name in enumerate(self.header)}
        chosen = selection.choose(self.names, self.label)
        verbatim = {name for name in chosen if is_among(name, [*selection.text, *self.format.text])}
        kinds = {name: wanted_kind(name, selection, self.format) for name in chosen}
        as_text = verbatim | {name for name in chosen if kinds[name] not in (None, "number")}
        body = self._without_empty_rows(self.body({position[name] for name in as_text}))
        cells = [
            TextColumn(self.label, name or str(j + 1), column, body[ROW])
            for j, (name, column) in enumerate(zip(self.header, body, strict=False))
        ]
        self._check_layout(cells, selection)
        used = (cells[position[name]] for name in chosen)
        try:
            typed = [
                column.without(frozenset({""}))
                if column.name in verbatim
                else self._typed(column, kinds[column.name], selection.model(column.name))
                for column in used
            ]
        except InputError:
            refuse_called_total(cells)  # the likelier cause of a word among numbers
            raise
        refuse_totals(cells, typed, self.format.text)
        return pl.DataFrame({column.name: column.text for column in typed})

    def date_names(self) -> list[str]:
        """Return the names of the columns whose first cells are mostly dates."""
        columns = zip(self.header, zip_longest(*self.first_rows, fillvalue=""), strict=False)
        return [name for name, cells in columns if name and _are_mostly_dates(cells)]

    def _typed(self, cells: TextColumn, kind: Kind | None, like: pl.Series | None) -> TextColumn:
        if cells.text.dtype == pl.String:
            values = to_typed(cells, kind, like, self.marks, self.format.date_order)
            cells = replace(cells, text=values)
        if not cells.text.dtype.is_float() or cells.text.is_finite().all():
            return cells
        cells.refuse_infinite()
        return replace(cells, text=cells.text.fill_nan(None))

    def _without_empty_rows(self, body: pl.DataFrame) -> pl.DataFrame:
        empty = _empty_rows(body)
        if len(empty) == len(body):
            raise InputError(f"{self.label} has a header but no rows of data.")
        if empty.is_empty():
            return body
        filled = body.filter(~pl.col(ROW).is_in(empty.implode()))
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

    def _check_layout(self, cells: list[TextColumn], selection: Selection) -> None:
        _refuse_footnote(cells)
        for j, (name, column) in enumerate(zip(self.header, cells, strict=True)):
            if not name and selection.columns is None and not _is_blank(column.text).all():
                warn(f"{self.label}: column {j + 1} has no name in the header and was left out.")


def _are_mostly_dates(cells: Row) -> bool:
    present = pl.Series([cell for cell in cells if cell.lower() not in GAPS], dtype=pl.String)
    return 2 * is_date(present).sum() > len(present)


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(value=True)


def _empty_rows(body: pl.DataFrame) -> pl.Series:
    """Return the numbers of the empty rows, looking at no more columns than it takes."""
    if body.width == 2 and body.dtypes[0] == pl.String:
        # In a single column, a pair of quotes is how a gap is written.
        return body[ROW].filter(_is_blank(body["0"]) & body["0"].ne_missing(""))
    for name in sorted(body.columns[:-1], key=lambda name: body[name].dtype == pl.String):
        if not (blank := _is_blank(body[name])).all():
            body = body.filter(blank)
        if body.is_empty():
            break
    return body[ROW]


def _refuse_footnote(cells: list[TextColumn]) -> None:
    """Refuse a few remarks in one column below the table, set off by an empty row or a label."""
    last = cells[0].rows.tail(_MOST_REMARKS + 1).to_list()
    count = next((i for i in range(1, len(last)) if last[-i] > last[-i - 1] + 1), 0)
    count = count or any(_FOOTNOTE.match(str(column.text[-1])) for column in cells[:2])
    if count and len(cells) > 1:
        filled = [column for column in cells if not _is_blank(column.text.tail(count)).all()]
        if len(filled) == 1 and any(map(str.isalpha, str(filled[0].text[-count]))):
            filled[0].refuse_at(-count, "is a footnote, not a row of data. Delete it.")
