"""Parquet files, one or many. Their types are declared, so nothing is guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import polars as pl

from surestat._core.checks import check_memory, listing, name_key
from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError, warn
from surestat.files._formats.parquet_runs import Run, find_runs, to_batches
from surestat.files._source import DeclaredSource, Selection
from surestat.files._types.declared import to_kind, to_text
from surestat.files._types.kinds import Kind, kind_of

_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
# For each column, the kind that it is converted to and then a type that suits all the files.
_Types: TypeAlias = Mapping[str, tuple[Kind | None, pl.DataType | None]]


class Parquet(DeclaredSource):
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
        here = Path.cwd()
        places = [(here / file).as_posix() if isinstance(file, Path) else file for file in files]
        everything = Run(
            places, labels, pl.Schema(), 0, 0, pl.DataFrame() if folders is None else folders
        )
        self._runs = [*find_runs(everything)]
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
        width = sum(map(self._width, types))
        return Partitions(
            [partial(_load, batch, types, self._format) for batch in to_batches(self._runs, width)]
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


def _load(runs: Sequence[Run], types: _Types, format: Format) -> pl.DataFrame:
    return pl.concat([_typed(run, types, format) for run in runs], how="vertical_relaxed")


def _typed(run: Run, types: _Types, format: Format) -> pl.DataFrame:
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
        are_fine = all(getattr(t, "time_unit", None) == "ns" for t in dtypes)
        have_zone = any(getattr(t, "time_zone", None) for t in dtypes)
        return pl.Datetime("ns" if are_fine else "us", "UTC" if have_zone else None)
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


def _family(dtype: pl.DataType) -> object:
    """Return a key that is equal for types whose `_supertype` changes no value."""
    if isinstance(dtype, pl.Datetime):
        return dtype.time_unit == "ns", dtype.time_zone is None
    return "integer" if dtype.is_integer() else "float" if dtype.is_float() else dtype


def _joined_exactly(columns: Sequence[pl.Series]) -> pl.Series:
    """Join the parts of a column. Where no one type holds them all exactly, they become text."""
    dtypes = [*{column.dtype for column in columns} - {pl.Null()}] or [pl.String()]
    if len({_family(dtype) for dtype in dtypes}) == 1:
        return pl.concat(_cast(column, _supertype(dtypes)) for column in columns)
    return pl.concat(to_text(column.alias("")) for column in columns).alias(columns[0].name)
