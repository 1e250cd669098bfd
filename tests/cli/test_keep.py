"""What ``predict --keep`` copies, and which files ``--out`` may not replace."""

import csv
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

LINE = "predict train.csv {} --target y --model ridge"
KEPT = {
    "id": pa.array([Decimal("123456789012345678"), Decimal("123456789012345679")]),
    "count": pa.array([2**64 - 1, None], pa.uint64()),
    "padded": pa.array([" pad ", "NA"]),
    "uuid": pa.array([UUID(int=i).bytes for i in (1, 2)], pa.binary(16)),
    "instant": pa.array(
        [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 1)],
        pa.timestamp("us", "Europe/Berlin"),
    ),
    "tags": pa.array([["a"], ["b", "c"]]),
}


@pytest.fixture(autouse=True)
def training(run):
    pl.DataFrame({"x": range(30), "y": [i * i % 7 for i in range(30)]}).write_csv("train.csv")


@pytest.mark.parametrize("new", ["new/a.parquet", "new"])
def test_parquet_columns_keep_their_types_and_values(run, new):
    Path("new").mkdir()
    pq.write_table(pa.table({"x": [1, 2], **KEPT}), "new/a.parquet")
    keep = " ".join(f"--keep {name}" for name in KEPT)
    assert run(f"{LINE.format(new)} {keep} --out out.parquet").status == 0
    assert pl.read_parquet("out.parquet")[list(KEPT)].equals(pl.from_arrow(pa.table(KEPT)))


def test_cells_of_a_text_file_keep_their_spelling(run):
    rows = [[" pad ", "1.50"], ["007", "2e0"], ["NA", "NA"], ["1/2/24", "3"]]
    with Path("new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["note", "y", "x"], *([*row, 1] for row in rows)])
    done = run(f"{LINE.format('new.csv')} --keep note --keep y")
    assert [row[:2] for row in csv.reader(done.out.splitlines())][1:] == rows


@pytest.mark.parametrize("new", ["'new/**/*.parquet'", "'new/[a].parquet'", "new", "link", "'*/*'"])
def test_an_input_is_never_replaced(run, new):
    for folder in ("new", "link"):
        Path(folder).mkdir()
    pl.DataFrame({"x": [1, 2]}).write_parquet("new/a.parquet")
    Path("link/b.parquet").symlink_to("../new/a.parquet")
    done = run(f"{LINE.format(new)} --out new/a.parquet")
    assert (done.status, pl.read_parquet("new/a.parquet").columns) == (2, ["x"])
    assert "read as input" in done.err
