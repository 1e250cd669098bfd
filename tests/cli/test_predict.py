import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from surestat.conformal import ConformalClassifier, ConformalRegressor

LINE = "predict train.csv new.csv --target price"
ENDS = ["lower", "upper"]


@pytest.fixture
def houses(run):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(40, 200, 90).round(2), rng.choice(["Ely", "Wells"], 90)
    price = (3 * area + 50 * (town == "Ely") + rng.normal(0, 10, 90)).round(2)
    table = pl.DataFrame({"area": area, "town": town, "price": price})
    table[3, "area"], table[85, "town"] = None, "Bath"
    train, new = table[:60], table[60:].with_columns(id=pl.Series(f"{i:03}" for i in range(30)))
    train.write_csv("train.csv")
    new.write_csv("new.csv")
    model = ConformalRegressor().fit(train.drop("price"), train["price"])
    return new, model.assess(new["area", "town"], new["price"])


def test_predictions_go_to_standard_output(run, houses):
    done = run(f"{LINE} --keep ID --keep price")
    table = pl.read_csv(io.StringIO(done.out), schema_overrides={"id": pl.String})
    assert (done.status, done.err) == (0, "")
    assert table.columns == ["id", "price", "prediction", *ENDS]
    assert table["id"].equals(houses[0]["id"])
    assert_allclose(table["prediction"], houses[1].prediction)
    assert_allclose(table["upper"], houses[1].upper)


def test_summary_report_and_json(run, houses):
    done = run(f"{LINE} --exclude id --out out.csv --report out.html")
    assert "intervals of 'price' for 30 new rows" in done.out
    assert "Guarantee (finite-sample)" in done.out
    assert pl.read_csv("out.csv").shape == (30, 3)
    assert "exchangeable" in Path("out.html").read_text()
    assert json.loads(run(f"{LINE} --json").out)["coverage"] == houses[1].coverage


def test_new_rows_need_no_target_and_may_be_saved_otherwise(run, houses):
    new = houses[0].select(pl.col("town").alias("TOWN "), "area", note=pl.lit("x"))
    new.write_csv("new.csv", separator=";", decimal_comma=True)
    done = run(f"{LINE} --json")
    assert json.loads(done.out)["coverage"] is None
    assert_allclose(json.loads(done.out)["lower"], houses[1].lower)
    assert "ignored: 'note'" in done.err


@pytest.mark.parametrize("model", ["ridge", "kernel-ridge", "lasso", "huber", "quantile"])
def test_every_model_runs_and_repeats(run, houses, model):
    first, second = (run(f"{LINE} --model {model} --level 0.8 --json") for _ in range(2))
    assert first.out == second.out
    assert json.loads(first.out)["coverage"] > 0.5
    assert json.loads(first.out)["median_width"] < 150


def test_by_gives_coverage_in_each_level_even_of_a_kept_column(run, houses):
    done = run(f"{LINE} --by TOWN --keep town --exclude id --json")
    result = json.loads(done.out)
    assert list(result["groups"]) == ["Bath", "Ely", "Wells"]
    assert "within each level of 'town'" in result["guarantee"]["statement"]
    assert "fewer in 'Bath'" in done.err


def test_a_withdrawn_guarantee_is_said_even_when_the_table_is_piped(run, houses):
    houses[0].with_columns(pl.col("area") + 500).drop("id", "price").write_csv("new.csv")
    assert "No coverage is guaranteed" in run(LINE).err


@pytest.mark.parametrize(
    ("labels", "option"),
    [
        (["bad", "good"], ""),
        (["no", "yes"], ""),
        (["false", "true"], ""),
        (["0", "1"], ""),
        (["3", "7"], "--classify"),
    ],
)
def test_classes_get_sets_of_labels(run, labels, option):
    rng = np.random.default_rng(1)
    x = rng.normal(size=130).round(3)
    y = np.array(labels)[(x + rng.normal(size=130) > 0).astype(int)]
    table = pl.DataFrame({"x": x, "y": y})
    table[:100].write_csv("train.csv")
    table[100:].write_csv("new.csv")
    done = run(f"predict train.csv new.csv --target y {option} --out out.csv --report out.html")
    assert "sets of 'y' for 30 new rows" in done.out
    model = ConformalClassifier().fit(table[:100, ["x"]], y[:100])
    sets, written = (
        model.predict_set(table[100:, ["x"]]),
        pl.read_csv("out.csv", infer_schema=False),
    )
    assert written["prediction"].to_list() == model.predict(table[100:, ["x"]]).tolist()
    assert written["set"].fill_null("").to_list() == ["|".join(model.classes_[row]) for row in sets]
    assert written["set_size"].cast(int).to_list() == sets.sum(axis=1).tolist()


def test_zeros_and_ones_can_still_be_numbers(run):
    pl.DataFrame({"x": range(30), "y": [0, 1] * 15}).write_csv("train.csv")
    done = run("predict train.csv train.csv --target y --no-classify")
    assert done.out.startswith("prediction,lower,upper")


@pytest.mark.parametrize("on_cluster", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_folder_of_parquet_files_gives_the_same(run, houses, request, on_cluster):
    Path("parts").mkdir()
    for i, part in enumerate(houses[0].iter_slices(13)):
        part.write_parquet(f"parts/{i}.parquet")
    line = "predict train.csv parts --target price --keep id --out out.parquet"
    if on_cluster:
        line += f" --scheduler {request.getfixturevalue('cluster').scheduler_address}"
    assert run(line).status == 0
    assert pl.read_parquet("out.parquet")["id"].equals(houses[0]["id"])
    assert_allclose(pl.read_parquet("out.parquet")["lower"], houses[1].lower)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict train.csv new.csv --target prise", "Did you mean 'price'"),
        ("predict new.csv train.csv --target price", "no column 'id' in train.csv"),
        ("predict train.csv new.csv --target town --model ridge", "regression needs numbers"),
        ("predict train.csv new.csv --target town --no-classify", "regression needs numbers"),
        (f"{LINE} --classify", "is not a class"),
        (f"{LINE} --classify --model lasso", "leave it out to use --classify"),
        (f"{LINE} --by twon", "Did you mean 'town'"),
        (f"{LINE} --by price", "must be a predictor"),
        ("predict train.csv new.csv --target area", "'area' is missing (NaN) at row index 3"),
        (f"{LINE} --level 90", "--level is 90"),
        (f"{LINE} --exclude aera", "Did you mean 'area'"),
        (f"{LINE} --exclude area --keep town", "no column to predict from"),
    ],
)
def test_bad_requests_are_refused(run, houses, line, message):
    done = run(line)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_the_levels_of_by_keep_the_words_of_the_file(run):
    rng = np.random.default_rng(2)
    table = pl.DataFrame({"garden": ["yes", "no"] * 50, "y": rng.normal(size=100)})
    table[:80].write_csv("train.csv")
    table[80:].rename({"garden": "Garden"}).write_csv("new.csv")
    done = run("predict train.csv new.csv --target y --by garden --out out.csv")
    assert ["no", "10"] in [line.split()[:2] for line in done.out.splitlines()]
    assert np.isfinite(pl.read_csv("out.csv")["upper"].to_numpy()).all()
