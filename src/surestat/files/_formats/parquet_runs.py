"""Consecutive rows of Parquet files, and their grouping into batches of bounded size.

Opening a file costs more than a thousand rows do, so small files that follow one another share a
batch, and polars reads them in one call.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import polars as pl

from surestat._core.checks import name_key
from surestat._core.errors import InputError

# About 32 MB of numbers.
_BATCH_CELLS = 2**22
_FILE = "__surestat_file__"


@dataclass(frozen=True)
class Run:
    """The `length` rows from `start` on of `files` that share a schema, or of one file's bytes.

    `folders` has a row for each file, with the values in the names of its folders. A run that was
    read as it was opened keeps its `frame`.
    """

    files: Sequence[str | bytes]
    labels: Sequence[str]
    schema: pl.Schema
    start: int
    length: int
    folders: pl.DataFrame
    frame: pl.DataFrame | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A worker reads the files itself, so that no rows pass through the scheduler.
        return vars(self) | {"frame": None}

    def part(self, first: int, stop: int, start: int, length: int) -> "Run":
        """Return some of the rows of the files from `first` to before `stop`."""
        chosen = slice(first, stop)
        folders = self.folders[chosen] if self.folders.width else self.folders
        return Run(self.files[chosen], self.labels[chosen], self.schema, start, length, folders)

    def lengths(self) -> list[int]:
        """Return the number of rows in each file."""
        if len(self.files) == 1:
            return [self.length]
        counts = dict(_scan(self.files, _FILE).group_by(_FILE).len().collect().iter_rows())
        return [counts.get(str(file), 0) for file in self.files]

    def read(self, names: Sequence[str]) -> list[pl.Series]:
        """Return the named columns as they are declared, and gaps for one that the files lack."""
        own = {name_key(name): name for name in self.schema} | {name: name for name in self.schema}
        held = {name: own.get(name) or own.get(name_key(name)) for name in names}
        frame = self.frame
        if frame is None:
            # Polars would take a name such as * or ^x$ for a pattern.
            position = {name: j for j, name in enumerate(self.schema)}
            chosen = {position[name] for name in held.values() if name} | (
                {len(position)} if self.folders.width else set()
            )
            with _naming_damage(self.labels[0]):
                scan = _scan(self.files, _FILE if self.folders.width else None)
                frame = scan.slice(self.start, self.length).select(pl.nth(sorted(chosen))).collect()
        columns = {column.name: _in_known_zone(column) for column in frame}
        if self.folders.width:
            files = pl.Enum([str(file) for file in self.files])
            columns = {
                c.name: c for c in self.folders[columns[_FILE].cast(files).to_physical()]
            } | columns
        gaps = pl.Series([None]).new_from_index(0, self.length)
        return [columns.get(held[name] or name, gaps).alias(name) for name in names]


def find_runs(everything: Run) -> Iterator[Run]:
    """Split the files into runs that share a schema."""
    files = everything.files
    if len(files) > 1:
        # Files that agree and fit in one batch are read now, which saves opening each three times.
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            schema = _scan(files[:1]).collect_schema()
            most = _BATCH_CELLS // max(len(schema), 1)
            if not any(dtype.is_nested() for dtype in schema.values()):
                frame = (
                    _scan(files, _FILE if everything.folders.width else None)
                    .head(most + 1)
                    .collect()
                )
                if len(frame) <= most:
                    yield replace(everything, schema=schema, length=len(frame), frame=frame)
                    return
    first = 0
    for schema, group in groupby(map(_schema, files, everything.labels)):
        stop = first + len([*group])
        with _naming_damage(everything.labels[first]):
            length = _scan(files[first:stop]).select(pl.len()).collect().item()
        yield replace(everything.part(first, stop, 0, length), schema=schema)
        first = stop


def to_batches(runs: Sequence[Run], width: int) -> Iterator[list[Run]]:
    """Yield consecutive runs that make a batch, when a row has `width` cells."""
    step = max(1, _BATCH_CELLS // width)
    batch: list[Run] = []
    room = step
    for piece in (piece for run in runs if run.length for piece in _pieces(run, step)):
        if piece.length > room:
            yield batch
            batch, room = [], step
        batch.append(piece)
        room -= piece.length
    yield batch


def _pieces(run: Run, step: int) -> Iterator[Run]:
    """Cut a run into pieces of at most `step` rows: several whole files, or part of one."""
    if run.length <= step:
        yield run
        return
    first = held = 0
    for k, length in enumerate(run.lengths()):
        if held and held + length > step:
            yield run.part(first, k, 0, held)
            first, held = k, 0
        if length > step:
            yield from (
                run.part(k, k + 1, s, min(step, length - s)) for s in range(0, length, step)
            )
            first = k + 1
        else:
            held += length
    if held:
        yield run.part(first, len(run.files), 0, held)


def _in_known_zone(column: pl.Series) -> pl.Series:
    """Return times at an offset such as +05:30, for which polars has no zone, in UTC."""
    zone = getattr(column.dtype, "time_zone", None) or ""
    if not zone.startswith(("+", "-")):
        return column
    return column.alias("").dt.convert_time_zone("UTC").alias(column.name)


def _scan(files: Sequence[Any], file_column: str | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(
        [*files], glob=False, hive_partitioning=False, include_file_paths=file_column
    )


def _schema(file: str | bytes, label: str) -> pl.Schema:
    with _naming_damage(label):
        return _scan([file]).collect_schema()


@contextmanager
def _naming_damage(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{label} cannot be read as Parquet: {cause}") from error
