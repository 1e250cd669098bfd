"""A column of text cells that knows its place in the file, so that a message can name a cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import polars as pl

from surestat._core.errors import InputError

# Rows whose number of distinct cells shows whether a column repeats itself.
_PROBE = 5000
# Added to the row numbers of each further file when columns are pooled.
_FILE_STRIDE = 2**32


@dataclass(frozen=True)
class DecimalMarks:
    """What is known of a file's decimal mark.

    `seen` is the only one that its numbers show, `given` is the user's, and `usual` is that of
    its format: a point in a workbook or between commas. Other formats only have a `common` one.
    """

    seen: str | None = None
    given: str | None = None
    usual: str | None = "."
    common: str = "."

    @property
    def likeliest(self) -> str | None:
        """The mark of a column that shows none itself."""
        return self.seen or self.given or self.usual


@dataclass(frozen=True)
class TextColumn:
    """The `text` of the column `name`, with the number of each of its `rows` in the `files`.

    The series does not bear the name itself: polars would take one such as ``^x$`` for a pattern.
    """

    files: Sequence[str]
    name: str
    text: pl.Series
    rows: pl.Series
    marks: DecimalMarks = DecimalMarks()

    @property
    def title(self) -> str:
        """The files and the name, to start a message."""
        return f"{' and '.join(self.files)}: column {self.name!r}"

    def with_text(self, text: pl.Series) -> Self:
        """Return the same rows with other cells."""
        return replace(self, text=text)

    def distinct(self) -> Self:
        """Return the first cell with each text, or all cells if few of them repeat."""
        if len(self.text) <= _PROBE or self.text.head(_PROBE).n_unique() > 0.9 * _PROBE:
            return self
        first = self.text.arg_unique()
        return replace(self, text=self.text.gather(first), rows=self.rows.gather(first))

    def spread(self, distinct: Self, values: pl.Series) -> pl.Series:
        """Give each cell the one of `values` that belongs to its text in `distinct`."""
        if distinct is self:
            return values
        if values.dtype == pl.String and values.equals(distinct.text):
            return self.text
        # A cast to Enum finds the positions five times as fast as replace_strict does.
        present = distinct.text.is_not_null()
        positions = self.text.cast(pl.Enum(distinct.text.filter(present))).to_physical()
        return values.filter(present).gather(positions)

    def refuse(self, faulty: pl.Series, cause: str) -> None:
        """Raise for the first cell that is `faulty`, if there is one."""
        if faulty.any():
            self.refuse_at(faulty.arg_true()[0], cause)

    def refuse_at(self, index: int, cause: str) -> NoReturn:
        """Raise for one cell. `cause` continues a sentence that starts with its text."""
        raise InputError(f"{self.place(index)} {cause}")

    def place(self, index: int) -> str:
        """Return where one cell stands, and its text."""
        file, row = divmod(self.rows[index], _FILE_STRIDE)
        text = str(self.text[index])[:60]
        return f"{self.files[file]}, row {row}, column {self.name!r}: {text!r}"


def pooled(columns: Sequence[TextColumn]) -> TextColumn:
    """Return the same column of several files as one, as if the files had been saved together."""
    if len(columns) == 1:
        return columns[0]
    seen = next((column.marks.seen for column in columns if column.marks.seen), None)
    return TextColumn(
        [file for column in columns for file in column.files],
        columns[0].name,
        pl.concat(column.text.alias("") for column in columns),
        pl.concat(c.rows.cast(pl.Int64) + k * _FILE_STRIDE for k, c in enumerate(columns)),
        replace(columns[0].marks, seen=seen),
    )
