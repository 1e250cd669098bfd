"""Which files a path stands for: one file, a sheet of one, a folder or a glob.

A folder is read as pyarrow reads it. Every file counts, whatever its suffix, except below a name
that starts with an underscore or a dot, and a folder such as ``year=2024`` gives a column.
"""

import glob
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from surestat._core.checks import listing
from surestat._core.errors import InputError, warn

STANDARD_INPUT = Path("-")
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WILDCARD = re.compile(r"[*?[]")


def files_read(path: Path) -> list[Path]:
    """Return the files that are opened when `path` is read as a table, without opening any."""
    path, _ = split_sheet(path)
    if not is_many(path):
        return [path] if path != STANDARD_INPUT and path.exists() else []
    pattern = f"{glob.escape(str(path))}/**/*" if path.is_dir() else str(path)
    names = glob.glob(pattern, recursive=True)  # noqa: PTH207 (it may be absolute)
    names = sorted(
        set(names), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name)
    )
    found = [*filter(Path.is_file, map(Path, names))]
    depth = len(_root(path).parts)
    # A glob may ask for hidden names outright.
    wants_hidden = _is_hidden(path.parts[depth:])
    return [file for file in found if wants_hidden or not _is_hidden(file.parts[depth:])]


def would_read(path: Path, target: Path) -> bool:
    """Whether the file `target` is read for `path`, or would join its table once it is written."""
    if target.exists() and any(target.samefile(file) for file in files_read(path)):
        return True
    path, _ = split_sheet(path)
    root, target = _root(path).resolve(), target.resolve()
    if (
        not is_many(path)
        or root not in target.parents
        or target.suffix.lower() not in PARQUET_SUFFIXES
    ):
        return False
    parts = target.relative_to(root).parts
    pattern = ("**", "*") if path.is_dir() else path.parts[len(_root(path).parts) :]
    return _matches(parts, pattern) and (_is_hidden(pattern) or not _is_hidden(parts))


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """Return the file and the sheet of a path such as ``book.xlsx:June``."""
    book, _, sheet = str(path).rpartition(":")
    is_sheet = not path.exists() and Path(book).suffix.lower() in WORKBOOK_SUFFIXES
    return (Path(book), sheet) if is_sheet else (path, None)


def is_many(path: Path) -> bool:
    """Whether a path is a folder or a glob."""
    return path.is_dir() or (not path.exists() and _WILDCARD.search(str(path)) is not None)


def is_parquet(file: Path) -> bool:
    """Whether a file is named as Parquet or starts as it does. A pipe is not looked into."""
    if file.suffix.lower() in PARQUET_SUFFIXES or not file.is_file():
        return file.suffix.lower() in PARQUET_SUFFIXES
    with file.open("rb") as stream:
        return starts_as_parquet(stream.read(5))


def starts_as_parquet(start: bytes) -> bool:
    """Whether the magic number is followed by binary data, and not as in the name PAR1_level."""
    return re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", start) is not None


def parquet_files(path: Path) -> tuple[list[Path], pl.DataFrame]:
    """Return the Parquet files of a folder or glob, and a row of their folders' values for each."""
    found = {file: is_parquet(file) for file in files_read(path)}
    files = [file for file, is_table in found.items() if is_table]
    if not files:
        raise InputError(
            f"{path} holds no Parquet files. A folder or glob is read only for those; name any "
            "other file by itself."
        )
    if others := [file.name for file, is_table in found.items() if not is_table]:
        warn(
            f"{path} also holds files that are not Parquet, which were left out: {listing(others)}."
        )
    depth = len(_root(path).parts)
    rows = [
        dict(unquote(n).split("=", 1) for n in file.parts[depth:-1] if "=" in n) for file in files
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return files, pl.DataFrame(
        {name: _folder_values([row.get(name) for row in rows]) for name in names}
    )


def _folder_values(cells: Sequence[str | None]) -> pl.Series:
    """Return the values as numbers or dates if that keeps their spelling, and otherwise as text."""
    text = pl.Series(cells, dtype=pl.String).replace("__HIVE_DEFAULT_PARTITION__", None)
    whole = text.cast(pl.Int64, strict=False)
    if (
        whole.count() == text.count()
        and whole.n_unique() == text.n_unique()
        and text.str.contains(r"^(0?\d|-?[1-9]\d*)$").all()
    ):
        return whole
    typed = (
        text.cast(pl.Float64, strict=False),
        text.str.to_date("%Y-%m-%d", strict=False),
        text == "true",
    )
    return next((values for values in typed if values.cast(pl.String).equals(text)), text)


def _root(path: Path) -> Path:
    """Return a folder itself, or the part of a glob before its first wildcard."""
    return (
        path if path.exists() else Path(*takewhile(lambda p: not _WILDCARD.search(p), path.parts))
    )


def _is_hidden(parts: Sequence[str]) -> bool:
    return any(part.startswith(("_", ".")) and part != ".." for part in parts)


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not parts or not pattern:
        return not parts and all(part == "**" for part in pattern)
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatch(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
