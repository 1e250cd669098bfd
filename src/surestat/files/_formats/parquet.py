"""Parquet files, one or many. Their types are declared, so nothing is guessed.

Many files come in batches of bounded size. Opening a file costs more than a thousand rows do, so
small files that follow one another share a batch, and polars reads them in one call.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from surestat._core.checks import check_memory, listing, name_key
from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError, warn
from surestat.files._source import Selection, Source
from surestat.files._types.declared import to_kind, to_text
from surestat.files._types.kinds import Kind, kind_of

_BATCH_CELLS = 2**22
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_FILE = "__surestat_file__"
# For each column, the kind that it is converted to and then a type that suits all the files.
_Types: TypeAlias = Mapping[str, tuple[Kind | None, pl.DataType | None]]


@dataclass(frozen=True)
class _Run:
    """The `length` rows from `start` on of `files` that share a schema, or of one file's bytes.

    `folders` has a row for each file, with the values in the names of its folders. A run that was
    read as it was opened keeps its `frame`.
    """

    files: Sequence[Path | bytes]
    labels: Sequence[str]
    schema: pl.Schema
    start: int
    length: int
    folders: pl.DataFrame
    frame: pl.DataFrame | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A worker reads the files itself, so that no rows pass through the scheduler.
        return vars(self) | {"frame": None}

    def part(self, first: int, stop: int, start: int, length: int) -> "_Run":
        """Return some of the rows of the files from `first` to before `stop`."""
        chosen = slice(first, stop)
        folders = self.folders[chosen] if self.folders.width else self.folders
        return _Run(self.files[chosen], self.labels[chosen], self.schema, start, length, folders)

    def lengths(self) -> list[int]:
        """Return the number of rows in each file."""
        if len(self.files) == 1:
            return [self.length]
        counts = dict(_scan(self.files, _FILE).group_by(_FILE).len().collect().iter_rows())
        return [counts.get(Path(str(file)).as_posix(), 0) for file in self.files]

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
        columns = {column.name: column for column in frame}
        if self.folders.width:
            files = pl.Enum([Path(str(file)).as_posix() for file in self.files])
            columns = {
                c.name: c for c in self.folders[columns[_FILE].cast(files).to_physical()]
            } | columns
        gaps = pl.Series([None]).new_from_index(0, self.length)
        return [columns.get(held[name] or name, gaps).alias(name) for name in names]


class Parquet(Source):
    """Files whose rows follow one another in the order given.

    `folders` has a row for each file, with the values in the names of its folders.
    """

    def __init__(
        self,
        files: Sequence[Path | bytes],
        label: str,
        format: Format,
        folders: pl.DataFrame | None = None,
    ) -> None:
        self.label, self._format, self._batched = label, format, folders is not None
        labels = [str(file) if isinstance(file, Path) else label for file in files]
        # A worker has its own working directory.
        files = [file.absolute() if isinstance(file, Path) else file for file in files]
        everything = _Run(
            files, labels, pl.Schema(), 0, 0, pl.DataFrame() if folders is None else folders
        )
        self._runs = [*_runs(everything)]
        spellings: dict[str, str] = {}
        for run in self._runs:
            known = set(map(name_key, spellings))
            spellings |= {name: name for name in run.schema if name_key(name) not in known}
        self.folder_names = [name for name in everything.folders.columns if name not in spellings]
        self.names = [n for n in [*spellings, *self.folder_names] if not _PANDAS_INDEX.fullmatch(n)]

    def date_names(self) -> list[str]:
        """Return the names of the columns of dates."""
        return [
            name
            for name in self.names
            if any(t in (pl.Date, pl.Datetime) for t in self._declared(name))
        ]

    def table(self, selection: Selection) -> pl.DataFrame:
        """Return the selected columns of all the files."""
        types = self._types(selection)
        check_memory(
            f"Reading {self.label} at once",
            8 * len(types) * sum(run.length for run in self._runs),
            "compare and predict read a folder or glob of Parquet files in batches.",
        )
        return _load([run for run in self._runs if run.length], types, self._format)

    def rows(self, selection: Selection) -> pl.DataFrame | Partitions:
        """Return a folder or glob in batches of bounded size."""
        if not self._batched:
            return self.table(selection)
        types = self._types(selection)
        step = max(1, _BATCH_CELLS // sum(map(self._width, types)))
        return Partitions(
            [partial(_load, batch, types, self._format) for batch in _batches(self._runs, step)]
        )

    def untouched(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the named columns in their declared types, or as text where the files differ."""
        parts = zip(*(run.read(names) for run in self._runs if run.length), strict=True)
        return pl.DataFrame([_joined_exactly(columns) for columns in parts])

    @cached_property
    def _schemas(self) -> list[dict[str, pl.DataType]]:
        schemas = ({**run.folders.schema, **run.schema} for run in self._runs)
        return [{name_key(name): dtype for name, dtype in own.items()} | own for own in schemas]

    def _declared(self, name: str) -> dict[pl.DataType | None, str]:
        """Return the types of a column, None where it is absent, each with a file that has it."""
        pairs = [
            (s.get(name, s.get(name_key(name))), run)
            for s, run in zip(self._schemas, self._runs, strict=True)
        ]
        filled = [pair for pair in pairs if pair[1].length] or pairs
        return {dtype: run.labels[0] for dtype, run in reversed(filled)}

    def _width(self, name: str) -> int:
        """Return how many cells one row of a column counts for: a list counts for its length."""
        if not any(isinstance(dtype, pl.List | pl.Array) for dtype in self._declared(name)):
            return 1
        run = next(run for run in self._runs if run.length)
        (first,) = replace(run, length=min(run.length, 100)).read([name])
        return max((len(cell) for cell in first.head(100) if cell is not None), default=1) or 1

    def _types(self, selection: Selection) -> _Types:
        if not any(run.length for run in self._runs):
            raise InputError(f"{self.label} has no rows of data.")
        chosen = selection.choose(self.names, self.label)
        if lacking := [name for name in chosen if None in self._declared(name)]:
            file = self._declared(lacking[0])[None]
            warn(f"{file} lacks columns that other files have, so {listing(lacking)} has gaps.")
        return {
            name: self._common_type(name, selection.kind(name, self._format)) for name in chosen
        }

    def _common_type(self, name: str, kind: Kind | None) -> tuple[Kind | None, pl.DataType | None]:
        holders = {
            t: file for t, file in self._declared(name).items() if t is not None and t != pl.Null
        }
        kinds = {kind_of(pl.Series(dtype=dtype)) for dtype in holders}
        if kind is not None and kinds != {kind}:
            return kind, None
        if len(kinds) > 1:
            places = " but ".join(f"{dtype} in {file}" for dtype, file in holders.items())
            raise InputError(
                f"Column {name!r} is {places}. Pass --text {name!r} to read it as categories, or "
                f"--number {name!r} to read it as numbers."
            )
        if kinds == {"category"}:
            return kind, pl.String()
        floats = [pl.Float64() if dtype == pl.Decimal else dtype for dtype in holders]
        return next(iter(kinds), "number"), _supertype(floats or [pl.Float64()])


def _runs(everything: _Run) -> Iterator[_Run]:
    """Split the files into runs that share a schema."""
    files = everything.files
    if len(files) > 1:
        # Files that agree and fit in one batch are read now, which saves opening each three times.
        with suppress(pl.exceptions.PolarsError, OSError):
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


def _batches(runs: Sequence[_Run], step: int) -> Iterator[list[_Run]]:
    """Yield consecutive runs with at most `step` rows in all."""
    batch: list[_Run] = []
    room = step
    for piece in (piece for run in runs if run.length for piece in _pieces(run, step)):
        if piece.length > room:
            yield batch
            batch, room = [], step
        batch.append(piece)
        room -= piece.length
    yield batch


def _pieces(run: _Run, step: int) -> Iterator[_Run]:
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


def _load(runs: Sequence[_Run], types: _Types, format: Format) -> pl.DataFrame:
    return pl.concat([_typed(run, types, format) for run in runs], how="vertical_relaxed")


def _typed(run: _Run, types: _Types, format: Format) -> pl.DataFrame:
    try:
        columns = []
        for column, (kind, dtype) in zip(run.read([*types]), types.values(), strict=True):
            is_empty = column.dtype == pl.Null and dtype is not None
            values = (
                column if is_empty else to_kind(column, kind, format, run.labels[0], run.start + 1)
            )
            columns.append(values if dtype is None else _cast(values, dtype))
        return pl.DataFrame(columns)
    except InputError:
        # One file at a time, the message names the right file and row.
        for k, length in enumerate(run.lengths() if len(run.files) > 1 else ()):
            _typed(run.part(k, k + 1, 0, length), types, format)
        raise


def _supertype(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    """Return a type that holds the values of all `dtypes`, which are of one kind."""
    if len(set(dtypes)) == 1:
        return dtypes[0]
    if any(dtype == pl.Datetime for dtype in dtypes):
        return pl.Datetime(
            "us", "UTC" if any(getattr(t, "time_zone", None) for t in dtypes) else None
        )
    if any(dtype.is_nested() for dtype in dtypes):
        return pl.List(pl.Float64)
    if (
        all(t.is_integer() for t in dtypes)
        and pl.UInt64 in dtypes
        and any(t.is_signed_integer() for t in dtypes)
    ):
        return pl.Decimal(20, 0)
    if any(dtype.is_temporal() for dtype in dtypes):
        return pl.Duration("us")
    return pl.concat(
        [pl.DataFrame(schema={"x": t}) for t in dtypes], how="vertical_relaxed"
    ).dtypes[0]


def _cast(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    return values if values.dtype == dtype else values.alias("").cast(dtype).alias(values.name)


def _joined_exactly(columns: Sequence[pl.Series]) -> pl.Series:
    """Join the parts of a column. Where no one type holds them all exactly, they become text."""
    dtypes = [*{column.dtype for column in columns} - {pl.Null()}] or [pl.String()]
    tests: list[Any] = [
        lambda t: t.is_integer(),
        lambda t: t.is_float(),
        lambda t: t == pl.Datetime,
    ]
    if len(dtypes) == 1 or any(all(map(test, dtypes)) for test in tests):
        return pl.concat(_cast(column, _supertype(dtypes)) for column in columns)
    return pl.concat(to_text(column.alias("")) for column in columns).alias(columns[0].name)


def _scan(files: Sequence[Any], file_column: str | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(
        [*files], glob=False, hive_partitioning=False, include_file_paths=file_column
    )


def _schema(file: Path | bytes, label: str) -> pl.Schema:
    with _naming_damage(label):
        return _scan([file]).collect_schema()


@contextmanager
def _naming_damage(label: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{label} cannot be read as Parquet: {cause}") from error
