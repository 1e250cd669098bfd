"""`compare` beyond memory: folders of Parquet files, in one process and on a Dask cluster.

Run as a script in such a folder, this module is the program that uses the cluster.
"""

import json
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import polars as pl
from dask.callbacks import Callback
from dask.distributed import Client, LocalCluster

from benchmarks.harness import Row, alone, overhead, run_command, run_process
from surestat.twosample import compare

_FILES, _ROWS_A_FILE, _COLUMNS, _WORKERS = 20, 500_000, 10, 2
_TENTH = "0[01].parquet"


def sweep(folder: Path) -> Iterator[Row]:
    """Compare 10 million rows a side, and a tenth of them."""
    rng = np.random.default_rng(0)
    for name in "ab":
        (folder / name).mkdir()
        for i in range(_FILES):
            part = pl.DataFrame(rng.standard_normal((_ROWS_A_FILE, _COLUMNS)))
            part.write_parquet(folder / name / f"{i:02}.parquet", compression="uncompressed")
    small = run_command(f"compare 'a/{_TENTH}' 'b/{_TENTH}'", folder)
    large = run_command("compare a b", folder)
    case = "`surestat compare` on 20 million rows of 10 columns in Parquet folders"
    yield overhead(case, large.seconds, "2 million rows", small.seconds, at_most=10)
    yield alone("its whole process", large.megabytes, at_most=1000, unit="MB")

    root = str(Path(__file__).parents[2])
    cluster = run_process(["-m", __name__], folder, PYTHONPATH=root)
    tenth, whole = json.loads((folder / "seconds.json").read_text())
    case, remark = "the same as Dask frames, on two workers", "once the cluster is running"
    yield overhead(case, whole, "2 million rows", tenth, at_most=10, remark=remark)
    yield alone("its largest process", cluster.megabytes, at_most=1000, unit="MB")
    yield alone("a worker's time for a partition of 500,000 rows", whole * _WORKERS / (2 * _FILES))
    yield alone("the most that a partition sends back", _largest_answer(folder), unit="MB")


def _compare(folder: Path, files: str) -> float:
    start = time.perf_counter()
    str(compare(*(dd.read_parquet(sorted((folder / name).glob(files))) for name in "ab"), rng=0))
    return time.perf_counter() - start


def _largest_answer(folder: Path) -> float:
    """Return the megabytes of the largest result of a task that works on a partition."""
    sizes = []

    def weigh(key: Any, result: Any, *_: Any) -> None:
        # A list is the partition itself, as columns, and stays on its worker.
        if str(key).startswith("_call") and not isinstance(result, list):
            sizes.append(len(pickle.dumps(result)))

    with Callback(posttask=weigh):
        _compare(folder, "*")
    return max(sizes) / 1e6


if __name__ == "__main__":
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=_WORKERS, **options) as cluster, Client(cluster):
        _, *seconds = (_compare(Path.cwd(), files) for files in (_TENTH, _TENTH, "*"))
    Path("seconds.json").write_text(json.dumps(seconds))
