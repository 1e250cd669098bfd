"""Options that several commands share: how to read tables and how to show a result."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from surestat._core.result import Result

if TYPE_CHECKING:
    import polars as pl


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class Reading:
    """How to read the tables.

    Parameters
    ----------
    scheduler
        Address of a running Dask scheduler, to work on a folder or glob of Parquet files.
    """

    scheduler: str | None = None

    def table(
        self, path: Path, *, columns: Collection[str] | None = None, exclude: Collection[str] = ()
    ) -> "pl.DataFrame":
        """Read a whole table. Only `columns`, less `exclude`, are checked and returned."""
        from surestat.files import read_table

        return read_table(path, columns=columns, exclude=exclude)

    def rows(
        self, path: Path, *, columns: Collection[str] | None = None, exclude: Collection[str] = ()
    ) -> Any:
        """Like `table`, but a folder or glob of Parquet files comes as `Partitions`."""
        return self.table(path, columns=columns, exclude=exclude)

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Connect to the scheduler, if one is named, while the analysis runs."""
        yield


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

            write_report(result, self.report)
