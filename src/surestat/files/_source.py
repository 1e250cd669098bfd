"""What every kind of file offers: column names first, and values only for the columns in use."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from surestat._core.checks import find_column, name_key
from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError
from surestat.files._types.kinds import Kind, kind_of

MAX_UNPACKED_BYTES = 2**30


@dataclass(frozen=True)
class Selection:
    """Which columns to read, and how.

    Attributes
    ----------
    columns
        The names to read; None is all of them.
    exclude
        Names to leave out.
    text
        Names to read as text, as they are written but for stray spaces.
    like
        A table read earlier. Columns of the same name take its types and its spelling of levels.
    """

    columns: Collection[str] | None = None
    exclude: Collection[str] = ()
    text: Collection[str] = ()
    like: pl.DataFrame | None = None

    def choose(self, names: Sequence[str], source: str) -> list[str]:
        """Return those of `names` that are asked for."""
        held = dict.fromkeys(names)

        def found(wanted: Collection[str]) -> list[str]:
            return [name if name in held else find_column(name, held, source) for name in wanted]

        excluded = set(found(self.exclude))
        wanted = held if self.columns is None else dict.fromkeys(found(self.columns))
        if not (chosen := [name for name in wanted if name not in excluded]):
            raise InputError(f"No column of {source} is left to read; exclude fewer.")
        return chosen

    def kind(self, name: str, format: Format) -> Kind | None:
        """Return the kind that the user or an earlier table gives a column, if either does."""
        if is_among(name, [*self.text, *format.text]):
            return "category"
        if is_among(name, format.number):
            return "number"
        model = self.model(name)
        return None if model is None else kind_of(model)

    def model(self, name: str) -> pl.Series | None:
        """Return the column of that name in `like`, unless it is empty and so has no real type."""
        return self._models.get(name, self._models.get(name_key(name)))

    @cached_property
    def _models(self) -> dict[str, pl.Series]:
        columns = [] if self.like is None else self.like.get_columns()
        models = {column.name: column.alias("") for column in columns if column.count()}
        return {name_key(name): model for name, model in models.items()} | models


class Source(ABC):
    """An opened file. `label` is what messages call it."""

    label: str
    names: Sequence[str]
    # Those of the names that come from the folders of a Parquet table, as in year=2024.
    folder_names: Sequence[str] = ()

    @abstractmethod
    def untouched(self, names: Sequence[str]) -> pl.DataFrame:
        """Return columns exactly as the file holds them, in the rows that are data."""

    @abstractmethod
    def date_names(self) -> list[str]:
        """Return the names of the columns that seem to hold dates, without checking any cell."""


class DeclaredSource(Source):
    """A file that declares the types of its columns, and so is read by itself."""

    @abstractmethod
    def table(self, selection: Selection) -> pl.DataFrame:
        """Return the selected columns, checked and typed."""

    def rows(self, selection: Selection) -> pl.DataFrame | Partitions:
        """Return the same, in batches where the source is many files."""
        return self.table(selection)


def is_among(name: str, names: Collection[str]) -> bool:
    """Whether a column is one of `names`, whatever its letter case and stray spaces."""
    return any(name_key(name) == name_key(other) for other in names)


def check_unpacked_size(label: str, size: int) -> None:
    """Refuse a compressed file that would unpack to more than the limit."""
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{label} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB, the limit for a "
            "compressed file. Save the table as Parquet, or as plain CSV."
        )
