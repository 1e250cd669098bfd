"""Reading tables, with every check, beside polars and pandas told how each file is saved."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import Row, best_time, overhead, peer_time, run_command, run_process, versus
from surestat.files import read_table, write_table

PEERS = ("polars", "pandas")
_REMARK = "polars uses every core, for both"


def sweep() -> Iterator[Row]:
    """Time the reader on clean and on German files, its growth, and the start of ``--help``."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _text_files(folder / "t.csv")
        yield from _growth(folder / "t.csv")
        yield _workbook(folder / "t.xlsx")
        ours = min(run_command("--help", folder).seconds for _ in range(3))
        imports = "import cyclopts, rich.console, rich.markdown"
        bare = min(run_process(["-c", imports], folder).seconds for _ in range(3))
        yield overhead("`surestat --help`", ours, f"`{imports}`", bare)


def _text_files(path: Path) -> Iterator[Row]:
    cases: list[tuple[str, pl.DataFrame, dict[str, Any]]] = [
        ("100 rows of 6 mixed columns", _mixed(100), {}),
        ("1,000,000 rows of 6 mixed columns", _mixed(10**6), {}),
        ("1,000,000 rows of 10 numbers", _numbers(10**6, 10), {}),
        (
            "the same with decimal commas",
            _numbers(10**6, 10),
            {"separator": ";", "decimal_comma": True},
        ),
    ]
    for case, table, options in cases:
        table.write_csv(path, **options)
        ours = best_time(lambda: read_table(path))
        theirs = best_time(lambda o=options: pl.read_csv(path, try_parse_dates=True, **o))
        yield overhead(f"CSV, {case}", ours, "`polars.read_csv`", theirs, remark=_REMARK)


def _growth(path: Path) -> Iterator[Row]:
    def seconds(rows: int, columns: int) -> float:
        _numbers(rows, columns).write_csv(path)
        return best_time(lambda: read_table(path))

    usual = seconds(5000, 100)
    for case, shape in [("rows", (50_000, 100)), ("columns", (5000, 1000))]:
        yield overhead(f"10x the {case}", seconds(*shape), "5,000 rows of 100 numbers", usual)


def _workbook(path: Path) -> Row:
    def by_pandas() -> None:
        import pandas as pd

        pd.read_excel(path, engine="calamine")

    write_table(_mixed(20_000), path)
    ours, theirs = best_time(lambda: read_table(path)), peer_time("pandas", by_pandas)
    return versus("xlsx, 20,000 rows of 6 mixed columns", ours, "pandas with calamine", theirs)


def _numbers(rows: int, columns: int) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)).round(6))


def _mixed(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "id": [f"u{i}" for i in range(rows)],
            "amount": rng.lognormal(size=rows).round(2),
            "count": rng.poisson(20, rows),
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "paid": rng.random(rows) < 0.5,
            "day": np.datetime64("2020-01-01") + rng.integers(0, 1000, rows),
        }
    )
