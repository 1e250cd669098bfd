"""What a user may say about a file that the file does not say itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """How a table is saved. What is None is worked out from the file.

    Attributes
    ----------
    encoding, separator
        Of a text file. The separator is one character, ``"tab"`` or ``"space"``.
    sheet
        The name of a sheet, or its position from 1.
    header_row
        The row of the column names, from 1. With 0, the columns are named by position.
    decimal, date_order
        ``"point"`` or ``"comma"``, and ``"day-first"`` or ``"month-first"``. They apply only where
        the file leaves the matter open, so that they suit two files that were saved differently.
    text, number
        Columns to read as text, or as numbers, whatever they look like.
    keep_empty_rows
        Whether an empty row between others is a row of gaps.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    text: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    keep_empty_rows: bool = False
