"""Parquet files, one or many. Their types are declared, so nothing is guessed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import polars as pl

from surestat._core.checks import check_memory, find_column
from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError
from surestat.files._source import Selection, Source
from surestat.files._types.declared import to_kind
from surestat.files._types.kinds import Kind, kind_of, wanted_kind

SUFFIXES = (".parquet", ".pq")
_BATCH_CELLS = 2**22
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
# For each column, a type that suits all the files, and the kind that it is then converted to.
_Types: TypeAlias = dict[str, tuple[pl.DataType, Kind | None]]


class Parquet(Source):
    """Files with the same columns, whose rows follow one another in the order given."""

    def __init__(self, paths: Sequence[Path], label: str, format: Format, *, batched: bool) -> None:
        self.label, self._format, self._batched = label, format, batched
        self._schemas, self._lengths = {}, {}
        for path in paths:
            with _naming_damage(path):
                self._schemas[path] = _scan(path).collect_schema()
                self._lengths[path] = _scan(path).select(pl.len()).collect().item()
        names = (name for schema in self._schemas.values() for name in schema)
        self.names = [name for name in dict.fromkeys(names) if not _PANDAS_INDEX.fullmatch(name)]

    def date_names(self) -> list[str]:
        """Return the names of the columns of dates."""
        schema = next(iter(self._schemas.values()))
        return [name for name in self.names if schema.get(name) in (pl.Date, pl.Datetime)]

    def table(self, selection: Selection) -> pl.DataFrame:
        """Return the requested columns of all the files."""
        types = self._types(selection)
        check_memory(
            f"Reading {self.label} at once",
            8 * len(types) * sum(self._lengths.values()),
            "compare and predict read a folder or glob of Parquet files in batches.",
        )
        batches = (_load(path, types, 0, n) for path, n in self._lengths.items() if n)
        return pl.concat(batches, how="vertical_relaxed")

    def rows(self, selection: Selection) -> pl.DataFrame | Partitions:
        """Return a folder or glob in batches of bounded size, none of which is read yet."""
        if not self._batched:
            return self.table(selection)
        types = self._types(selection)
        step = max(1, _BATCH_CELLS // len(types))
        return Partitions(
            [
                # A worker has its own working directory.
                partial(_load, path.resolve(), types, start, step)
                for path, length in self._lengths.items()
                for start in range(0, length, step)
            ]
        )

    def _types(self, selection: Selection) -> _Types:
        if not any(self._lengths.values()):
            raise InputError(f"{self.label} has no rows of data.")
        chosen = selection.choose(self.names, self.label)
        return {n: (self._common_type(n), wanted_kind(n, selection, self._format)) for n in chosen}

    def _common_type(self, name: str) -> pl.DataType:
        holders: dict[pl.DataType, Path] = {}
        for path, schema in self._schemas.items():
            if name not in schema:
                find_column(name, schema, str(path))
                raise InputError(f"{path} spells column {name!r} unlike the other files.")
            holders.setdefault(_plain(schema[name]), path)
        holders.pop(pl.Null(), None)
        empties = [pl.DataFrame(schema={name: dtype}) for dtype in holders or [pl.Float64()]]
        if len({kind_of(empty[name]) for empty in empties}) > 1:
            places = " but ".join(f"{dtype} in {path}" for dtype, path in holders.items())
            raise InputError(f"Column {name!r} is {places}. Save all the files with one type.")
        return pl.concat(empties, how="vertical_relaxed").dtypes[0]


def _plain(dtype: pl.DataType) -> pl.DataType:
    if dtype in (pl.Categorical, pl.Enum):
        return pl.String()
    return pl.Float64() if dtype == pl.Decimal else dtype


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _load(path: Path, types: _Types, start: int, length: int) -> pl.DataFrame:
    with _naming_damage(path):
        # Polars would take a name such as * or ^x$ for a pattern.
        scan = _scan(path).slice(start, length)
        position = {name: j for j, name in enumerate(scan.collect_schema())}
        batch = scan.select(pl.nth([position[name] for name in types])).collect()
        pairs = zip(batch, types.values(), strict=True)
        return pl.DataFrame(
            [
                to_kind(column.cast(dtype), kind, str(path), start + 1)
                for column, (dtype, kind) in pairs
            ]
        )


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as Parquet: {cause}") from error
