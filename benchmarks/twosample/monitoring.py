"""The speed of `compare` on rows in time order, and of `compare_by`, for the printed answer."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.stats import ks_2samp

from benchmarks.harness import Row, best_time, command_rows, overhead, versus
from benchmarks.twosample.alternatives import Array
from surestat.twosample import compare, compare_by

_COLUMNS = 10


def sweep(folder: Path) -> Iterator[Row]:
    """Yield every row."""
    rng = np.random.default_rng(0)
    for rows in (2000, 200_000):
        x, y = (autoregression(rng, rows, _COLUMNS, 0.9) for _ in "xy")
        ordered, shuffled = (
            best_time(partial(_printed, compare, *pair))
            for pair in ((x, y), (rng.permutation(x), rng.permutation(y)))
        )
        yield overhead(f"{rows:,} rows a side in time order", ordered, "shuffled", shuffled)

    usual = best_time(partial(_printed, compare_by, table := _batches(6, 2000), "batch"))
    yield versus(
        "`compare_by`, 6 batches of 2,000 rows and 10 columns",
        usual,
        "scipy `ks_2samp`",
        best_time(partial(_ks_by_batch, table)),
        remark="the peer sees single columns only, and gives no bounds",
    )
    for batches, rows in ((60, 2000), (6, 20_000)):
        ours = best_time(partial(_printed, compare_by, _batches(batches, rows), "batch"))
        yield overhead(f"{batches} batches of {rows:,} rows", ours, "6 of 2,000", usual)

    table.write_csv(folder / "batches.csv", float_precision=6)
    libraries = ["numpy", "polars", "narwhals", "cyclopts", "chardet", "clevercsv", "scipy.special"]
    yield from command_rows("compare batches.csv --by batch", folder, libraries, at_most=None)


def autoregression(rng: np.random.Generator, rows: int, columns: int, rho: float) -> Array:
    """Return stationary AR(1) columns of variance 1."""
    noise = rng.normal(size=(rows, columns))
    noise[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=0)


def _printed(function: Callable[..., object], *arguments: object) -> str:
    return str(function(*arguments))


def _batches(batches: int, rows: int) -> pl.DataFrame:
    """Return a table whose last batch has one column moved."""
    values = np.random.default_rng(batches).normal(size=(batches * rows, _COLUMNS))
    values[-rows:, 0] += 0.3
    return pl.DataFrame(values).with_columns(batch=np.arange(batches).repeat(rows))


def _ks_by_batch(table: pl.DataFrame) -> None:
    first, *others = table.partition_by("batch", include_key=False)
    for batch in others:
        for name in first.columns:
            ks_2samp(first[name].to_numpy(), batch[name].to_numpy())
