"""Options that several commands share: how to read tables and how to show a result."""

import json
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from surestat._core.data.file_format import Format
from surestat._core.data.partitions import Partitions
from surestat._core.reporting.result import Result
from surestat.cli._options.cluster import connected, require_dask

if TYPE_CHECKING:
    import polars as pl

    from surestat.files import Source

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]


@dataclass(frozen=True)
class Run:
    """One run: what its report tells of it, and the files that it has opened."""

    command: str
    warnings: list[str] = field(default_factory=list)
    opened: "dict[Path, Source]" = field(default_factory=dict)


current_run: ContextVar[Run] = ContextVar("current_run")


@Parameter(name="*", group="Reading", show_default=False)
@dataclass(frozen=True)
class Reading(Format):
    """A `Format` that reads the tables of a command, here or on a cluster.

    Parameters
    ----------
    scheduler
        Address of a running Dask scheduler, to work on a folder or glob of Parquet files.
    """

    scheduler: str | None = None

    def table(
        self,
        path: Path,
        *,
        columns: Collection[str] | None = None,
        exclude: Collection[str] = (),
        text: Collection[str] = (),
        like: "pl.DataFrame | None" = None,
    ) -> "pl.DataFrame":
        """Read a whole table, as `surestat.files.read_table` does."""
        from surestat.files import read_table

        return read_table(
            self._opened(path), columns=columns, exclude=exclude, text=text, like=like, format=self
        )

    def rows(self, path: Path, **selection: Any) -> Any:
        """Like `table`, but a folder or glob of Parquet files comes as `Partitions`."""
        from surestat.files import Selection, read_rows

        return self._placed(read_rows(self._opened(path), Selection(**selection), self))

    def pair(
        self, a: Path, b: Path, *, exclude: Collection[str] = (), text: Collection[str] = ()
    ) -> tuple[Any, Any]:
        """Return the `rows` of two tables, with comparable columns."""
        from surestat.files import read_pair

        x, y = read_pair((a, b), exclude, text, self)
        return self._placed(x), self._placed(y)

    def train_and_new(
        self,
        train: Path,
        new: Path,
        columns: Collection[str],
        new_columns: Collection[str],
        *,
        text: Collection[str] = (),
    ) -> tuple["pl.DataFrame", Any]:
        """Return the `table` of `train` and the `rows` of `new`, whose columns agree in kind."""
        from surestat.files import Selection, read_together

        first = self._opened(train), Selection(columns, text=text)
        second = self._opened(new), Selection(new_columns, text=text)
        training, rows = read_together(first, second, self)
        if isinstance(training, Partitions):
            training = self.table(train, columns=columns, text=text, like=training.pieces[0]())
        return training, self._placed(rows)

    def untouched(self, path: Path, names: Collection[str]) -> "pl.DataFrame":
        """Return columns exactly as the file holds them, in the rows that `table` gives."""
        from surestat.files import read_untouched

        return read_untouched(self._opened(path), names, self)

    def names(self, path: Path, *, dates: bool = False) -> list[str]:
        """Return the names of a table's columns, or only of those that hold `dates`."""
        source = self._opened(path)
        return source.date_names() if dates else list(source.names)

    def cluster(self) -> AbstractContextManager[None]:
        """Connect to the scheduler, if one is named, while the analysis runs."""
        return nullcontext() if self.scheduler is None else connected(self.scheduler)

    def _opened(self, path: Path) -> "Source":
        """Open a file once in a run, since a pipe cannot be opened again."""
        from surestat.files import open_table

        opened = current_run.get(Run("")).opened
        if path not in opened:
            opened[path] = open_table(path, self)
        return opened[path]

    def _placed(self, rows: Any) -> Any:
        if not isinstance(rows, Partitions):
            return rows
        if self.scheduler is None:
            # Files that fit in one batch are read once, and give the same answer as one file.
            return rows.pieces[0]() if len(rows) == 1 else rows
        require_dask()
        return rows.on_dask()


@Parameter(name="*", group="Output")
@dataclass(frozen=True)
class Output:
    """How to show the result.

    Parameters
    ----------
    json
        Print the result as JSON.
    report
        Also write the result and its plots to this self-contained HTML page.
    """

    json: bool = False
    report: Path | None = None

    def show(self, result: Result) -> None:
        """Write the report, if asked for, and print the result."""
        self.write_report(result)
        print(json.dumps(result.to_dict(), allow_nan=False) if self.json else result)

    def write_report(self, result: Result) -> None:
        """Write the report, if asked for."""
        if self.report is not None:
            from surestat.files import write_report

            run = current_run.get()
            write_report(result, self.report, command=run.command, warnings=run.warnings)
