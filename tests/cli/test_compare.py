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
    found, expected = (
        json.loads(run(f"compare {files} --json").out) for files in ("parts c.csv", "a.csv b.csv")
    )
    assert (found.pop("names"), expected.pop("names")) == (["parts", "c.csv"], ["a.csv", "b.csv"])
    assert found["pvalue"] == expected["pvalue"]
    assert found["column_pvalues"] == expected["column_pvalues"]
    assert found["columns"]["rate"]["mean"] == pytest.approx(expected["columns"]["rate"]["mean"])


def test_groups_are_matched_between_the_files(run, tables, tmp_path):
    for name, table in zip("ab", tables, strict=True):
        table[:150].with_row_index("who").write_csv(tmp_path / f"{name}.csv")
    result = json.loads(run("compare a.csv b.csv --groups who --json").out)
    assert "paired" in result["guarantee"]["statement"]
    assert "who" not in result["column_pvalues"]


def test_fail_above_looks_at_the_lower_bound_and_not_at_the_estimate(run, tables):
    result = json.loads(run("compare a.csv b.csv --json").out)
    low, distance = result["changed_share"], result["columns"]["rate"]["distance"]
    assert 0 < low < distance
    assert run(f"compare a.csv b.csv --fail-above {low - 0.01}").status == 1
    assert run(f"compare a.csv b.csv --fail-above {(low + distance) / 2}").status == 0
    assert run("compare a.csv b.csv --fail-above 0 --exclude rate").status == 0


def test_the_report_names_the_files_and_puts_warnings_first(run, tables, tmp_path):
    a, b = tables
    pl.concat([b, a[:20]]).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "b.csv")
    run("compare a.csv b.csv --report out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert page.index("20 of the 190 in b.csv") < page.index("<img") < page.index(">a.csv</th>")


@pytest.fixture
def months(tmp_path):
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + np.sort(rng.integers(0, 152, 1000))
    price = rng.normal(20, 3, 1000).round(2) + 4 * (days >= np.datetime64("2024-05-01"))
    table = pl.DataFrame({"day": days, "price": price, "weight": rng.random(1000).round(3)})
    table.write_csv(tmp_path / "months.csv")
    return table


def test_batches_by_month(run, months, tmp_path):
    done = run("compare months.csv --by day:month --report out.html --fail-above 0.1")
    assert done.out.startswith("1 of 4 batches differs from day '2024-01': '2024-05'.")
    assert done.status == 1
    assert run("compare months.csv --by DAY:month --exclude price --fail-below 0.05").status == 0
    assert "can never be met" in run("compare months.csv --by day:month --fail-below 0.002").err
    done = run("compare months.csv --by day:month --reference 2024-05 --json")
    assert json.loads(done.out)["changed_batches"] == ["2024-01", "2024-02", "2024-03", "2024-04"]
    rng = np.random.default_rng(1)
    baseline = {"price": rng.normal(20, 3, 300).round(2), "weight": rng.random(300).round(3)}
    pl.DataFrame(baseline).write_csv(tmp_path / "baseline.csv")
    done = run("compare baseline.csv months.csv --by day:month --json")
    assert json.loads(done.out)["changed_batches"] == ["2024-05"]


@pytest.mark.parametrize(("cell", "problem"), [("heavy", "holds text"), ("inf", "infinite")])
def test_one_batch_of_a_file_may_hold_words_or_infinities(run, months, tmp_path, cell, problem):
    is_broken = (pl.col("day").dt.month() == 3) & (pl.col("weight") > 0.9)
    weight = pl.when(is_broken).then(pl.lit(cell)).otherwise(pl.col("weight").cast(pl.String))
    months.with_columns(weight=weight).write_csv(tmp_path / "months.csv")
    result = json.loads(run("compare months.csv --by day:month --json").out)
    assert result["changed_batches"] == ["2024-03", "2024-05"]
    assert problem in result["problems"]["2024-03"]["weight"]
    assert result["comparisons"]["2024-02"]["columns"]["weight"]["kind"] == "number"


def test_one_table_needs_its_batches_named(run, tables):
    assert "Give a second table, or --by" in run("compare a.csv").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fail-below 0.001", "can never be met"),
        ("--fail-below 5", "between 0 and 1"),
        ("--exclude rat", "Did you mean 'rate'"),
        ("--seed -1", "seed"),
        ("--fail-above 5", "from 0 to below 1"),
        ("--reference 3", "needs --by and a single table"),
        ("--by region --exclude Region", "leaves it out already"),
        ("--by joined:decade", "the period must be one of"),
        ("--order time --groups visits", "either groups or"),
    ],
)
def test_bad_options_get_one_message(run, tables, options, message):
    done = run(f"compare a.csv b.csv {options}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize("weight", ["0.5", "heavy"])
def test_a_reference_file_is_typed_with_its_batches(run, tmp_path, weight):
    # Alone, the reference's codes would be numbers and its answers booleans.
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "site": np.repeat(["a", "b", "c"], 200),
            "code": rng.choice(["11", "12"], 600),
            "paid": rng.choice(["yes", "no"], 600),
            "weight": rng.random(600).round(3).astype(str),
        }
    )
    table[599, "code"], table[599, "paid"], table[599, "weight"] = "007", "unsure", weight
    table[:200].write_csv(tmp_path / "reference.csv")
    table[200:].write_csv(tmp_path / "sites.csv")
    result = json.loads(run("compare reference.csv sites.csv --by site --json").out)
    assert result["changed_batches"] == ["c"] * (weight == "heavy")
    assert set(result["comparisons"]["b"]["columns"]) == {"code", "paid", "weight"}


def test_a_file_of_a_folder_that_changes_a_type_is_a_finding(run, months, tmp_path):
    (tmp_path / "parts").mkdir()
    for (month,), part in months.group_by(pl.col("day").dt.month().alias("month")):
        stored = part.cast({"weight": pl.String}) if month == 3 else part
        stored.write_parquet(tmp_path / "parts" / f"{month}.parquet")
    result = json.loads(run("compare parts --by day:month --json").out)
    assert result["changed_batches"] == ["2024-03", "2024-05"]
    assert result["problems"] == {"2024-03": {"weight": "holds text in place of numbers"}}
