import json

import numpy as np
import polars as pl
import pytest

from surestat.twosample import compare
from tests.twosample.tables import customers


@pytest.fixture
def tables(tmp_path):
    rng = np.random.default_rng(0)
    a, b = (pl.from_pandas(customers(rng, n)) for n in (150, 170))
    b = b.with_columns(pl.col("rate") + 0.01)
    a.write_csv(tmp_path / "a.csv")
    b.write_csv(tmp_path / "b.csv")
    return a, b


def test_the_command_gives_the_librarys_answer(run, tables):
    done = run("compare a.csv b.csv --json")
    assert (done.status, done.err) == (0, "")
    assert json.loads(done.out)["statistic"] == pytest.approx(compare(*tables, rng=0).statistic)
    assert json.loads(done.out)["column_pvalues"]["rate"] < 0.01


def test_the_answer_leads_and_the_report_is_written(run, tables, tmp_path):
    done = run("compare a.csv b.csv --report out.html")
    assert done.out.startswith("The samples differ (p = 0.001): column 'rate' changed.")
    assert "location" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_fail_below_sets_the_status(run, tables):
    assert run("compare a.csv b.csv --fail-below 0.01").status == 1
    assert run("compare a.csv b.csv --fail-below 0.01 --exclude RATE").status == 0


def test_files_saved_differently_and_folders_give_one_answer(run, tables, tmp_path):
    a, b = tables
    b.select(b.columns[::-1]).write_csv(tmp_path / "c.csv", separator=";", decimal_comma=True)
    (tmp_path / "parts").mkdir()
    for i, part in enumerate(a.iter_slices(60)):
        part.write_parquet(tmp_path / "parts" / f"{i}.parquet")
    assert run("compare parts c.csv").out == run("compare a.csv b.csv").out


def test_groups_are_matched_between_the_files(run, tables, tmp_path):
    for name, table in zip("ab", tables, strict=True):
        table[:150].with_row_index("who").write_csv(tmp_path / f"{name}.csv")
    result = json.loads(run("compare a.csv b.csv --groups who --json").out)
    assert "paired" in result["guarantee"]["statement"]
    assert "who" not in result["column_pvalues"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fail-below 0.001", "can never be met"),
        ("--fail-below 5", "between 0 and 1"),
        ("--exclude rat", "Did you mean 'rate'"),
        ("--seed -1", "seed"),
    ],
)
def test_bad_options_get_one_message(run, tables, options, message):
    done = run(f"compare a.csv b.csv {options}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
