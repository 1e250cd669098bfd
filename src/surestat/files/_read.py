"""The one reader: from a path to a typed frame, whatever the kind of file."""

import difflib
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from surestat._core.checks import check_memory, find_column, name_key
from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError
from surestat.files import _paths
from surestat.files._formats.arrays import Arrays, is_array_file
from surestat.files._formats.delimited import open_delimited
from surestat.files._formats.parquet import Parquet
from surestat.files._layout.grid import Grid
from surestat.files._layout.typed import read_grids
from surestat.files._source import DeclaredSource, Selection, Source, is_among

Rows = pl.DataFrame | Partitions

_DETECTED = Format()


def read_table(
    path: Path | str | Source,
    *,
    columns: Collection[str] | None = None,
    exclude: Collection[str] = (),
    text: Collection[str] = (),
    like: pl.DataFrame | None = None,
    format: Format = _DETECTED,
) -> pl.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet or numpy file, or a folder or glob of Parquet files.

    Parameters
    ----------
    path
        The file, ``"-"`` for standard input, or what `open_table` made of it.
    columns, exclude
        Only `columns`, less `exclude`, are checked and returned. Letter case does not matter.
    text
        Columns to read as text, as they are written but for stray spaces.
    like
        A table read earlier. Columns of the same name take its types and its spelling of levels.
    format
        What the file does not say itself.

    Returns
    -------
    polars.DataFrame
        The columns as numbers, booleans, dates, durations, lists of numbers or text.

    Raises
    ------
    InputError
        If the file is faulty or ambiguous. The message names the row, the column, the cause
        and the option that settles it.
    """
    selection = Selection(columns, exclude, text, like)
    return _table(_open_for(selection, path, format), selection)


def read_rows(path: Path | Source, selection: Selection, format: Format) -> Rows:
    """Like `read_table`, but a folder or glob of Parquet files comes in batches."""
    return _rows(_open_for(selection, path, format), selection)


def read_untouched(path: Path | Source, names: Collection[str], format: Format) -> pl.DataFrame:
    """Return columns exactly as the file holds them, in the rows that `read_table` gives.

    A text file gives text with its spaces, a sheet gives its cells' values, and Parquet its
    declared types. No cell is refused for what it holds.
    """
    source = _opened(path, format)
    return (
        source.untouched(Selection(names).choose(source.names, source.label))
        if names
        else pl.DataFrame()
    )


def read_pair(
    paths: Sequence[Path | Source], exclude: Collection[str], text: Collection[str], format: Format
) -> tuple[Rows, Rows]:
    """Read two tables with comparable columns. An excluded column may be in only one of them."""
    if paths[0] == paths[1] == _paths.STANDARD_INPUT:
        raise InputError("Standard input (-) holds only one table. Name a file for the other.")
    first, second = (_opened(path, format) for path in paths)
    for name in [*exclude, *text]:
        _find_in_either(name, first, second)

    def selection(own: Source, other: Source) -> Selection:
        # The way in which one table is spread over folders is no difference between the two.
        unshared = [name for name in own.folder_names if not is_among(name, other.names)]
        return Selection(
            exclude=[n for n in [*exclude, *unshared] if is_among(n, own.names)], text=text
        )

    return read_together(
        (first, selection(first, second)), (second, selection(second, first)), format
    )


def read_together(
    first: tuple[Source, Selection], second: tuple[Source, Selection], format: Format
) -> tuple[Rows, Rows]:
    """Read two tables so that columns of the same name have the same kind.

    Text files and sheets are typed together, as if they were one table. Where types are declared,
    the second table follows the first.
    """
    (a, from_a), (b, from_b) = first, second
    for name in [*format.text, *format.number]:
        _find_in_either(name, a, b)
    if isinstance(a, Grid) and isinstance(b, Grid):
        x, y = read_grids([(a, from_a), (b, from_b)])
        return x, y
    rows = _rows(a, from_a)
    try:
        return rows, _rows(b, replace(from_b, like=_first_batch(rows)))
    except InputError:
        # Yes and no are two levels of a category once the other table adds a third.
        words = _words_among_booleans(b, _first_batch(rows))
        if words.is_empty():
            raise
    rows = _rows(a, replace(from_a, like=words))
    return rows, _rows(b, replace(from_b, like=_first_batch(rows)))


def open_table(path: Path, format: Format) -> Source:
    """Open a file, a folder, a glob, standard input (``-``) or a sheet (``book.xlsx:June``)."""
    path, sheet = _paths.split_sheet(path)
    label, format = str(path), format if sheet is None else replace(format, sheet=sheet)
    if path == _paths.STANDARD_INPUT:
        if sys.stdin is None:
            raise InputError("Standard input is closed, so - cannot be read.")
        return _open_bytes(sys.stdin.buffer.read(), "standard input", format)
    if _paths.is_many(path):
        files, folders = _paths.parquet_files(path)
        return Parquet(files, label, format, folders)
    if not path.exists():
        raise InputError(f"There is no file {label}.{_nearest_file(path)}")
    if _paths.is_parquet(path):
        return Parquet([path], label, format)
    if is_array_file(path):
        return Arrays(path, label, format)
    check_memory(
        f"Reading {label}", 3 * path.stat().st_size, "Save it as a folder of Parquet files."
    )
    return _open_bytes(path.read_bytes(), label, format)


def _open_bytes(data: bytes, label: str, format: Format) -> Source:
    if _paths.starts_as_parquet(data):
        return Parquet([data], label, format)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) or label.lower().endswith(
        _paths.WORKBOOK_SUFFIXES
    ):
        from surestat.files._formats.workbook import open_workbook

        return open_workbook(data, label, format)
    return open_delimited(data, label, format)


def _opened(path: Path | str | Source, format: Format) -> Source:
    return path if isinstance(path, Source) else open_table(Path(path), format)


def _table(source: Source, selection: Selection) -> pl.DataFrame:
    if isinstance(source, DeclaredSource):
        return source.table(selection)
    assert isinstance(source, Grid)
    return read_grids([(source, selection)])[0]


def _rows(source: Source, selection: Selection) -> Rows:
    return (
        source.rows(selection) if isinstance(source, DeclaredSource) else _table(source, selection)
    )


def _find_in_either(name: str, first: Source, second: Source) -> None:
    by_key = {name_key(own): own for own in [*second.names, *first.names]}
    find_column(name, by_key.values(), f"{first.label} or {second.label}")


def _first_batch(rows: Rows) -> pl.DataFrame:
    return rows.pieces[0]() if isinstance(rows, Partitions) else rows


def _words_among_booleans(source: Source, other: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of `source` that are categories, and in `other` are booleans."""
    names = [c.name for c in other if c.dtype == pl.Boolean and is_among(c.name, source.names)]
    table = _table(source, Selection(columns=names)) if names else pl.DataFrame()
    return pl.DataFrame([column for column in table if column.dtype == pl.String])


def _open_for(selection: Selection, path: Path | str | Source, format: Format) -> Source:
    source = _opened(path, format)
    # A later table need not have every column that the options name.
    for name in [*format.text, *format.number] if selection.like is None else []:
        find_column(name, set(source.names), source.label)
    return source


def _nearest_file(path: Path) -> str:
    names = [other.name for other in path.parent.glob("*")]
    nearest = difflib.get_close_matches(path.name, names, n=1, cutoff=0.8)
    return f" Did you mean {path.with_name(nearest[0])}?" if nearest else ""
