"""What every kind of file offers: column names first, and values only for the columns in use."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from surestat._core.checks import find_column, name_key
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError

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
        Names to keep exactly as they are written.
    like
        A table read earlier. Columns of the same name take its types and its spelling of levels.
    """

    columns: Collection[str] | None = None
    exclude: Collection[str] = ()
    text: Collection[str] = ()
    like: pl.DataFrame | None = None

    def choose(self, names: Sequence[str], source: str) -> list[str]:
        """Return those of `names` that are asked for."""
        counts = Counter(names)
        excluded = {find_column(name, counts, source) for name in self.exclude}
        asked = self.columns
        wanted = counts if asked is None else [find_column(name, counts, source) for name in asked]
        chosen = [name for name in dict.fromkeys(wanted) if name not in excluded]
        if not chosen:
            raise InputError(f"No column of {source} is left to read; exclude fewer.")
        for name in chosen:
            if counts[name] > 1:
                first, second, *_ = (i + 1 for i, other in enumerate(names) if other == name)
                raise InputError(
                    f"{source}: the header has the duplicate column name {name!r}, in columns "
                    f"{first} and {second} of the table. Rename one."
                )
        return chosen

    def model(self, name: str) -> pl.Series | None:
        """Return the column of that name in `like`, unless it is empty and so has no real type."""
        return self._models.get(name_key(name))

    @cached_property
    def _models(self) -> dict[str, pl.Series]:
        columns = [] if self.like is None else self.like.get_columns()
        return {name_key(c.name): c.alias("") for c in columns if c.count()}


class Source(ABC):
    """An opened file. `label` is what messages call it."""

    label: str
    names: Sequence[str]

    @abstractmethod
    def table(self, selection: Selection) -> pl.DataFrame:
        """Return the requested columns, checked and typed."""

    @abstractmethod
    def date_names(self) -> list[str]:
        """Return the names of the columns that seem to hold dates, without checking any cell."""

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
