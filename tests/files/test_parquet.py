"""Folders of Parquet files, held to pyarrow."""

import uuid
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surestat import SurestatWarning
from surestat.files import (
    Format,
    Selection,
    files_read,
    read_pair,
    read_rows,
    read_table,
    read_untouched,
    would_read,
)
from surestat.files._formats import parquet_runs


def save(name, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), name)


@pytest.fixture(params=[2**22, 4], ids=["read at once", "in batches"])
def batch_cells(request, monkeypatch):
    monkeypatch.setattr(parquet_runs, "_BATCH_CELLS", request.param)


def test_a_folder_gives_the_rows_of_pyarrow(batch_cells):
    names = [
        "000001_0",
        "_temporary/0/p.parquet",
        ".p.parquet.crc",
        "a/p.parquet",
        "p.parquet.gzip",
    ]
    for k, name in enumerate(names):
        save(f"_t/{name}", x=[k, k + 0.5])
    Path("_t/_SUCCESS").touch()
    assert read_table("_t").equals(pl.from_arrow(pq.read_table("_t")))
    assert read_table("_t/**/*").equals(read_table("_t"))
    assert read_table("_t/000001_0")["x"].to_list() == [0, 0.5]
    assert files_read(Path("_t")) == [Path("_t", names[k]) for k in (0, 3, 4)]


def test_the_names_of_folders_are_columns(batch_cells):
    table = pa.table(
        {"x": [1.5, 2.5, 3.5], "site": ["a/b", "a/b", "c"], "year": [2023, 2024, 2024]}
    )
    pq.write_to_dataset(table, "t", partition_cols=["site", "year"])
    assert read_table("t").equals(pl.from_arrow(table))
    batches = read_rows(Path("t"), Selection(["year"]), Format()).map(lambda batch: batch)
    assert pl.concat(batches)["year"].to_list() == [2023, 2024, 2024]
    save("flat.parquet", x=[1.0])
    x, y = read_pair((Path("t"), Path("flat.parquet")), [], [], Format())
    assert x.pieces[0]().columns == y.columns == ["x"]


def test_files_that_differ_lose_no_value(batch_cells):
    noon = [datetime(2024, 6, 1, 12, tzinfo=UTC)]
    save(
        "t/1.parquet",
        n=pa.array([2**64 - 1], pa.uint64()),
        at=pa.array(noon, pa.timestamp("ms", "Europe/Berlin")),
        x=[1],
    )
    save("t/2.parquet", N=[-1], at=pa.array(noon, pa.timestamp("ns", "Asia/Tokyo")))
    Path("t/README").write_text("Our data")
    with pytest.warns(SurestatWarning, match="not Parquet.*README|2.parquet lacks") as caught:
        assert read_table("t").rows() == [(2**64 - 1, *noon, 1), (-1, *noon, None)]
    assert len(caught) == 2


def test_small_files_share_batches(monkeypatch):
    monkeypatch.setattr(parquet_runs, "_BATCH_CELLS", 10)
    start = 0
    for k, length in enumerate([3, 3, 0, 3, 3, 25, 1, 1]):
        save(f"t/{k}.parquet", x=pa.array(range(start, start := start + length), pa.int64()))
    batches = read_rows(Path("t"), Selection(), Format()).map(lambda batch: batch["x"].to_list())
    assert [*map(len, batches)] == [9, 3, 10, 10, 7]
    assert [x for batch in batches for x in batch] == [*range(start)]


def test_declared_types_keep_their_values():
    ids, keys = (
        [Decimal(123456789012345678 + k) for k in (0, 1)],
        [uuid.UUID(int=k) for k in (1, 2)],
    )
    columns = {"id": ids, "key": pa.array([key.bytes for key in keys], pa.binary(16))}
    save("t.parquet", **columns, price=[Decimal("0.35")] * 2, vector=[[0.5, 1.5], [2.5, 3.5]])
    table = read_table("t.parquet", text=["id"])
    assert table.row(1) == (str(ids[1]), str(keys[1]), 0.35, [2.5, 3.5])
    untouched = read_untouched(Path("t.parquet"), ["ID", "key"], Format())
    assert untouched.equals(pl.read_parquet("t.parquet", columns=["id", "key"]))


@pytest.mark.parametrize(
    ("path", "target", "is_read"),
    [
        ("t/**/*.parquet", "t/a.parquet", True),
        ("t/**/*.parquet", "t/new.parquet", True),
        ("t", "t/000001_0", True),
        ("t", "t/_out/new.parquet", False),
        ("t/a*.parquet", "t/new.parquet", False),
        ("t/*.parquet", "t/sub/new.parquet", False),
    ],
)
def test_which_files_a_path_would_read(path, target, is_read):
    for name in ("t/a.parquet", "t/000001_0"):
        save(name, x=[1])
    assert would_read(Path(path), Path(target)) == is_read


def test_bytes_that_differ_are_spelt_differently():
    pl.DataFrame({"x": [b"\xff\x00", b"ff00"]}).write_parquet("t.parquet")
    assert read_table("t.parquet")["x"].to_list() == ["ff00", "66663030"]


def test_nanoseconds_survive_two_time_zones():
    Path("zones").mkdir()
    for k, zone in enumerate(["Europe/Berlin", "UTC"], 1):
        pl.Series("t", [k], pl.Datetime("ns", zone)).to_frame().write_parquet(f"zones/{k}.parquet")
    assert read_table("zones")["t"].to_physical().to_list() == [1, 2]
