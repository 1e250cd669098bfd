"""The one reader: from a path to a typed frame, whatever the kind of file."""

import difflib
import glob
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import polars as pl

from surestat._core.checks import find_column, name_key
from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError
from surestat.files._formats.arrays import Arrays, is_array_file
from surestat.files._formats.delimited import open_delimited
from surestat.files._formats.parquet import SUFFIXES, Parquet
from surestat.files._source import Selection, Source, is_among

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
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
        The file, or what `open_table` made of it.
    columns, exclude
        Only `columns`, less `exclude`, are checked and returned. Letter case does not matter.
    text
        Columns to keep as they are written.
    like
        A table read earlier. Columns of the same name take its types and its spelling of levels.
    format
        What the file does not say itself.

    Raises
    ------
    InputError
        If the file is faulty or ambiguous. The message names the row, the column and the cause.
    """
    selection = Selection(columns, exclude, text, like)
    return _open_for(selection, path, format).table(selection)


def read_rows(
    path: Path | Source, selection: Selection, format: Format
) -> pl.DataFrame | Partitions:
    """Like `read_table`, but a folder or glob of Parquet files comes in batches."""
    return _open_for(selection, path, format).rows(selection)


def read_pair(
    paths: tuple[Path, Path], exclude: Collection[str], text: Collection[str], format: Format
) -> tuple[pl.DataFrame | Partitions, pl.DataFrame | Partitions]:
    """Read two tables with comparable columns. An excluded column may be in only one of them."""
    format = replace(format, text=(*format.text, *text))
    first, second = (open_table(path, format) for path in paths)
    by_key = {name_key(name): name for name in [*second.names, *first.names]}
    for name in [*exclude, *format.text, *format.number]:
        find_column(name, by_key.values(), f"{first.label} or {second.label}")

    def rows(source: Source, like: pl.DataFrame | None) -> pl.DataFrame | Partitions:
        own = [name for name in exclude if is_among(name, source.names)]
        return source.rows(Selection(exclude=own, like=like))

    x = rows(first, None)
    try:
        return x, rows(second, _first_batch(x))
    except InputError:
        # Yes and no are two levels of a category once the other table adds a third.
        words = _words_among_booleans(second, _first_batch(x))
        if words.is_empty():
            raise
    x = rows(first, words)
    return x, rows(second, _first_batch(x))


def _first_batch(rows: pl.DataFrame | Partitions) -> pl.DataFrame:
    return rows.pieces[0]() if isinstance(rows, Partitions) else rows


def _words_among_booleans(source: Source, other: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of `source` that are categories, and in `other` are booleans."""
    names = [c.name for c in other if c.dtype == pl.Boolean and is_among(c.name, source.names)]
    table = source.table(Selection(columns=names)) if names else pl.DataFrame()
    return pl.DataFrame([column for column in table if column.dtype == pl.String])


def _open_for(selection: Selection, path: Path | str | Source, format: Format) -> Source:
    source = path if isinstance(path, Source) else open_table(Path(path), format)
    # A later table need not have every column that the options name.
    for name in [*format.text, *format.number] if selection.like is None else []:
        find_column(name, set(source.names), source.label)
    return source


def open_table(path: Path, format: Format) -> Source:
    """Open a file, a folder, a glob, or one sheet of a workbook, written as ``book.xlsx:Sheet``."""
    label = str(path)
    book, _, sheet = label.rpartition(":")
    if not path.exists() and Path(book).suffix.lower() in _WORKBOOKS:
        path, label, format = Path(book), book, replace(format, sheet=sheet)
    if path.is_dir() or (not path.exists() and re.search(r"[*?[]", label)):
        return Parquet(_parquet_files(path), label, format, batched=True)
    if not path.exists():
        raise InputError(f"There is no file {label}.{_nearest_file(path)}")
    if path.suffix.lower() in SUFFIXES:
        return Parquet([path], label, format, batched=False)
    if is_array_file(path):
        return Arrays(path, label, format)
    if path.suffix.lower() in _WORKBOOKS:
        from surestat.files._formats.workbook import open_workbook

        return open_workbook(path, label, format)
    return open_delimited(path, label, format)


def _parquet_files(path: Path) -> list[Path]:
    """Return the files of a folder or glob, with part-2 before part-10."""
    pattern = f"{glob.escape(str(path))}/**/*" if path.is_dir() else str(path)
    found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (it may be absolute)
    files = [file for file in found if file.suffix.lower() in SUFFIXES and file.is_file()]
    if not files:
        raise InputError(
            f"{path} holds no Parquet files. A folder or glob is read only for those; name any "
            "other file by itself."
        )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _nearest_file(path: Path) -> str:
    names = [other.name for other in path.parent.glob("*")]
    nearest = difflib.get_close_matches(path.name, names, n=1, cutoff=0.8)
    return f" Did you mean {path.with_name(nearest[0])}?" if nearest else ""
