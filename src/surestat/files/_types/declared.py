"""Columns whose file declares their type. They change only to suit the user or an earlier table."""

import uuid
from contextlib import suppress

import polars as pl

from surestat._core.data.file_format import Format
from surestat._core.errors import InputError
from surestat.files._types.column import TextColumn
from surestat.files._types.convert import checked_numbers, to_typed
from surestat.files._types.gaps import without_missing
from surestat.files._types.kinds import Kind, kind_of


def to_kind(
    column: pl.Series, kind: Kind | None, format: Format, label: str, first_row: int
) -> pl.Series:
    """Check a column that starts at `first_row` of the file `label`, and convert it to `kind`."""
    name, values = column.name, column.alias("")
    if values.dtype.is_nested() and kind_of(values) != "vector" and kind != "category":
        raise InputError(
            f"{label}: column {name!r} has type {values.dtype}. To read each cell as one "
            f"category, pass --text {name!r}."
        )
    rows = pl.int_range(first_row, first_row + len(values), eager=True)
    cells = TextColumn([label], name, values, rows)
    kind = kind or kind_of(values)
    if kind == "category":
        values = without_missing(to_text(values), format.missing)
    elif kind == "number" and values.dtype == pl.Boolean:
        values = values.cast(pl.Int64)
    elif kind != kind_of(values) or values.dtype == pl.Decimal:
        # By way of its digits, a decimal becomes the nearest float, which a cast may miss.
        (values,) = to_typed([cells.with_text(to_text(values))], kind, None, format)
    else:
        values = checked_numbers(cells, values, format)
    return values.alias(name)


def to_text(values: pl.Series) -> pl.Series:
    """Return any column as text that keeps different values apart."""
    if values.dtype == pl.Binary:
        return pl.Series(values.name, _spelt(values.to_list()), dtype=pl.String)
    if values.dtype.is_nested():
        cells = (None if cell is None else str(cell) for cell in values.to_list())
        return pl.Series(values.name, cells, dtype=pl.String)
    text = (values.cast(pl.Int64) if values.dtype == pl.Duration else values).cast(pl.String)
    return text.str.strip_suffix(".0").replace("NaN", None) if values.dtype.is_float() else text


def _spelt(cells: list[bytes | None]) -> list[str | None]:
    """Spell a whole column one way: polars gives both UUIDs and old writers' text as bytes."""
    with suppress(UnicodeDecodeError):
        texts = [None if cell is None else cell.decode() for cell in cells]
        if "\0" not in "".join(filter(None, texts)):
            return texts
    are_uuids = all(cell is None or len(cell) == 16 for cell in cells)
    return [c if c is None else str(uuid.UUID(bytes=c)) if are_uuids else c.hex() for c in cells]
