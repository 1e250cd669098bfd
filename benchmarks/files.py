"""Reading tables, with every check, beside polars and pandas told how each file is saved."""

import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import (
    Row,
    best_time,
    headline,
    overhead,
    peer_time,
    run_command,
    run_process,
    versus,
)
from surestat.files import Format, read_pair, read_table, write_table

PEERS = ("polars", "pandas", "pyarrow")
_REMARK = "ours checks every cell"


def sweep() -> Iterator[Row]:
    """Time the reader on text files, Parquet folders and workbooks, and the start of ``--help``."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _text_files(folder / "t.csv")
        yield from _parquet_folders(folder)
        yield _share_of_compare(folder)
        yield from _growth(folder / "t.csv")
        yield _workbook(folder / "t.xlsx")
        ours = min(run_command("--help", folder).seconds for _ in range(3))
        imports = "import cyclopts, rich.console, rich.markdown"
        bare = min(run_process(["-c", imports], folder).seconds for _ in range(3))
        yield overhead("`surestat --help`", ours, f"`{imports}`", bare)


def _text_files(path: Path) -> Iterator[Row]:
    mixed, numbers = _mixed(10**6), _numbers(10**6, 10)
    is_kept = pl.col("count") > 15
    untidy = mixed.with_columns(
        pl.col("region").replace("north", "Zürich"), pl.when(is_kept).then(pl.col("amount", "day"))
    )
    cases: list[tuple[str, pl.DataFrame, dict[str, Any]]] = [
        ("100 rows of 6 mixed columns", _mixed(100), {}),
        ("1,000,000 rows of 6 mixed columns", mixed, {}),
        ("1,000,000 mixed rows with accents and gaps", untidy, {}),
        ("1,000,000 rows of 10 numbers", numbers, {}),
        ("the same with decimal commas", numbers, {"separator": ";", "decimal_comma": True}),
    ]
    for case, table, options in cases:
        table.write_csv(path, **options)
        ours = best_time(lambda: read_table(path), budget=2)
        theirs = best_time(lambda o=options: pl.read_csv(path, try_parse_dates=True, **o), budget=2)
        limit = 2.5 if table is mixed else None
        row = overhead(
            f"CSV, {case}", ours, "`polars.read_csv`", theirs, at_most=limit, remark=_REMARK
        )
        yield headline(row) if table is mixed else row


def _parquet_folders(folder: Path) -> Iterator[Row]:
    """Time the whole of ``compare`` on 2,000 small files a side, and on the same rows in one."""
    for side, seed in (("a", 1), ("b", 2)):
        table = _mixed(200_000, seed).drop("id")
        table.write_parquet(folder / f"{side}.parquet")
        (folder / side).mkdir()
        for k, part in enumerate(table.iter_slices(100)):
            part.write_parquet(folder / side / f"{k}.parquet")
    many, one = (
        min(run_command(f"compare {pair}", folder).seconds for _ in range(2))
        for pair in ("a b", "a.parquet b.parquet")
    )
    case = "`surestat compare`, 2,000 Parquet files of 100 rows a side"
    yield headline(overhead(case, many, "the same rows in one file", one, at_most=1.5))
    ours = best_time(lambda: read_table(folder / "a"))
    theirs = peer_time("pyarrow", lambda: import_module("pyarrow.parquet").read_table(folder / "a"))
    yield versus("Reading 2,000 Parquet files of 100 rows", ours, "pyarrow", theirs)


def _share_of_compare(folder: Path) -> Row:
    paths = folder / "a.csv", folder / "b.csv"
    for seed, path in enumerate(paths):
        _mixed(10**6, seed).write_csv(path)
    line = "compare a.csv b.csv --exclude id"  # Twice, as the first run may compile.
    whole = min(run_command(line, folder).seconds for _ in range(2))
    reading = best_time(lambda: read_pair(paths, ["id"], [], Format()))
    case = "Reading two CSV files of 1,000,000 mixed rows"
    return overhead(case, reading, "the whole of `surestat compare` on them", whole, at_most=0.5)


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


def _mixed(rows: int, seed: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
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
