"""What a user may say about a table file that the file does not say itself.

The class is public as `surestat.files.Format`. It stands here because the command line builds its
reading options from it, and must do so without importing polars.
"""

from dataclasses import dataclass
from typing import Literal

from surestat._core.checks import check_count


@dataclass(frozen=True)
class Format:
    """How a table is saved. Whatever is not given is worked out from the file.

    Parameters
    ----------
    encoding
        The encoding of text files, if it is not UTF-8, UTF-16 or Windows-1252.
    separator
        The character between cells, or "tab" or "space". By default it is detected.
    sheet
        The sheet of a workbook, by name or number. For one file only, write book.xlsx:SHEET.
    header_row
        The row of the column names, or 0 if there is none. By default it is detected.
    last_row
        The last row of the table. By default it is the last one above any footnotes.
    missing
        A word or number that marks a missing value, such as -999. May be repeated.
    zero
        A word that stands for 0 among numbers, such as none. May be repeated.
    totals
        What to do with a row that sums up the others. By default the user is asked.
    ragged
        What to do with a row of too few or too many cells. "fill" ends short rows in gaps.
    literal_quotes
        Read quotation marks as ordinary characters.
    decimal
        The decimal mark, for a file in which 1.500 could be read either way.
    date_order
        The order, for a file in which 01/02/2024 could be read either way.
    text
        Read this column as categories, whatever it looks like. May be repeated.
    number
        Read this column as numbers, though it looks like codes (007) or has a unit (5 kg).
        May be repeated.
    keep_empty_rows
        Read an empty row between others as a row of missing values.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    text: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    keep_empty_rows: bool = False
    last_row: int | None = None
    missing: tuple[str, ...] = ()
    zero: tuple[str, ...] = ()
    totals: Literal["drop", "keep"] | None = None
    ragged: Literal["fill", "drop"] | None = None
    literal_quotes: bool = False

    def __post_init__(self) -> None:
        if self.header_row is not None:
            check_count("--header-row", self.header_row, least=0)
        if self.last_row is not None:
            check_count("--last-row", self.last_row)
