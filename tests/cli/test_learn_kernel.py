import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from surestat.operators import Convolution, Nonlocal, RadialConvolution, learn_kernel
from tests.operators.oracles import bump, simulate
from tests.support import data_file

U, F = simulate(Convolution(8), bump(8), shape=(4, 150))
EXPECTED = learn_kernel(U, F, Convolution(8))
TABLE = pl.DataFrame(
    {
        "run": np.repeat(range(4), 150),
        "Datum": np.tile(np.datetime64("2020-01-01") + np.arange(150), 4),
        "u": U.ravel(),
        "f": F.ravel(),
    }
).fill_nan(None)
OPTIONS = "--input u --target f --record run --lags"


def kernel_of(done):
    assert done.status == 0, done.err
    return json.loads(done.out)["kernel"]


def test_shuffled_rows_give_the_kernel_a_table_and_a_report(run):
    TABLE.sample(fraction=1, shuffle=True, seed=0).write_csv("a.csv")
    done = run(f"learn-kernel a.csv {OPTIONS} 8 --out k.csv --level 0.9 --report k.html")
    assert done.out.startswith("The total effect on 'f' of a lasting unit rise in 'u' is 2.1")
    written = pl.read_csv("k.csv")
    assert written["lag"].to_list() == list(range(8))
    assert_allclose(written["lower", "upper"].to_numpy().T, EXPECTED.band(0.9), atol=1e-9)
    assert "Guarantee" in Path("k.html").read_text(encoding="utf-8")


def test_operator_options(run):
    TABLE.write_csv("a.csv")
    done = run(f"learn-kernel a.csv {OPTIONS} -3:9 --json")
    assert json.loads(done.out)["lags"] == list(range(-3, 10))
    done = run(f"learn-kernel a.csv {OPTIONS} 4 --operator nonlocal --dx 2 --method cutoff --json")
    assert_allclose(kernel_of(done), learn_kernel(U, F, Nonlocal(4, 2), method="cutoff").kernel)


def test_a_fault_in_a_column_that_is_not_used_is_no_obstacle(run):
    table = TABLE.with_columns(other=pl.Series(["1.5"] * 599 + ["broken"])).reverse()
    table.write_csv("a.csv")
    assert_allclose(kernel_of(run(f"learn-kernel a.csv {OPTIONS} 8 --json")), EXPECTED.kernel)


def test_a_folder_of_parquet_files(run, cluster):
    Path("parts").mkdir()
    for number, part in enumerate(TABLE.iter_slices(250)):
        part.write_parquet(f"parts/{number}.parquet")
    for place in ("", f"--scheduler {cluster.scheduler_address}"):
        done = run(f"learn-kernel parts {OPTIONS} 8 --json {place}")
        assert_allclose(kernel_of(done), EXPECTED.kernel, atol=1e-9)


def test_numpy_files(run):
    np.savez("records.npz", u=U, f=F)
    done = run("learn-kernel records.npz --input U --target f --lags 8 --json")
    assert_allclose(kernel_of(done), EXPECTED.kernel)
    np.save("columns.npy", np.column_stack([U[0], F[0]]))
    done = run("learn-kernel columns.npy --input 0 --target 1 --lags 8 --json")
    assert_allclose(kernel_of(done), learn_kernel(U[0], F[0], Convolution(8)).kernel)
    sharp, blurred = np.random.default_rng(0).normal(size=(2, 20, 20))
    np.savez("images.npz", sharp=sharp, blurred=blurred)
    done = run(
        "learn-kernel images.npz --input sharp --target blurred --lags 2 --operator radial --json"
    )
    assert_allclose(kernel_of(done), learn_kernel(sharp, blurred, RadialConvolution(2)).kernel)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"{OPTIONS} many", "--lags is 'many'"),
        (f"{OPTIONS} 100000", "the limit is 8,192"),
        (f"{OPTIONS} 200", "No record is longer than the stencil"),
        ("--input u --target f --lags 8", "'Datum' repeats 2020-01-01"),
        ("--input uu --target f --lags 8", "Did you mean 'u'?"),
        ("--input f --target f --lags 8", "name each column once"),
    ],
)
def test_refusals(run, options, message):
    TABLE.write_csv("a.csv")
    done = run(f"learn-kernel a.csv {options}")
    assert (done.status, done.out) == (2, "")
    assert message in " ".join(done.err.split())


@pytest.mark.slow
def test_groundwater(run):
    table = pl.read_csv(data_file("operators/groundwater_nb1.csv"), infer_schema_length=None)
    early = table.filter(pl.col("date") < "2005")
    early.write_csv("well.csv")
    done = run("learn-kernel well.csv --input rain --input evap --target head --lags 1000 --json")
    parts = map(np.convolve, table["rain", "evap"], kernel_of(done))
    predicted = sum(parts)[: len(table)] + json.loads(done.out)["intercept"]
    assert np.sqrt(np.nanmean((predicted - table["head"].to_numpy())[len(early) :] ** 2)) <= 0.11


def test_the_lags_are_chosen_unless_given_for_each_input(run):
    TABLE.with_columns(v=np.random.default_rng(0).normal(size=600)).write_csv("a.csv")
    chosen = json.loads(run("learn-kernel a.csv --input u --target f --record run --json").out)
    assert chosen["gain"]["u"]["low"] < bump(8).sum() < chosen["gain"]["u"]["high"]
    kernels = kernel_of(run(f"learn-kernel a.csv --input v {OPTIONS} 8 --lags v=2 --json"))
    assert np.count_nonzero(kernels, axis=1).tolist() == [2, 8]


def test_two_files_a_hold_out_fitted_values_and_predictions(run):
    one = TABLE.filter(pl.col("run") == 0)
    one.select("Datum", "u").write_csv("rain.csv")
    one.select(pl.col("Datum").alias("day"), "f")[10::2].reverse().write_csv("head.csv")
    one.select("Datum", "u")[:20].reverse().write_csv("new.csv")
    done = run(
        "learn-kernel rain.csv head.csv --input u --target f --lags 8 --hold-out 20% --json "
        "--fitted fitted.csv --predict new.csv --predictions predictions.csv"
    )
    result = json.loads(done.out)
    expected = np.convolve(U[0], result["kernel"])[:150] + result["intercept"]
    fitted = pl.read_csv("fitted.csv")
    assert fitted.columns == ["day", "observed", "fitted", "residual"]
    assert_allclose(fitted["fitted"], expected[10::2][::-1])
    assert_allclose(fitted["residual"], (F[0] - expected)[10::2][::-1], atol=1e-9)
    assert result["hold_out"]["rmse"] == pytest.approx((fitted["residual"][:14] ** 2).mean() ** 0.5)
    predictions = pl.read_csv("predictions.csv")["prediction"]
    assert_allclose(predictions[:13], expected[7:20][::-1])
    assert predictions[13:].null_count() == 7


def test_covariates_and_no_intercept(run):
    z = np.random.default_rng(0).normal(size=600)
    TABLE.with_columns(pl.col("f") + 2 * z, z=z).write_csv("a.csv")
    result = json.loads(
        run(f"learn-kernel a.csv {OPTIONS} 8 --covariate z --no-intercept --json").out
    )
    assert (result["covariates"]["z"]["value"], result["intercept"]) == (pytest.approx(2, 0.02), 0)


def test_several_targets_from_a_table_and_from_arrays(run):
    TABLE.with_columns(g=-pl.col("f")).write_csv("a.csv")
    np.savez("a.npz", u=U, f=F, g=-F)
    for source in ("a.csv --record run", "a.npz"):
        done = run(
            f"learn-kernel {source} --input u --target f g --lags 8 --out k.csv --fitted v.csv "
            f"--predict {source[:5]} --predictions p.csv"
        )
        assert done.out.startswith("Of 2 outputs")
        assert_allclose(pl.read_csv("k.csv")["kernel"], [*EXPECTED.kernel, *-EXPECTED.kernel])
        assert pl.read_csv("v.csv")["output"].value_counts()["count"].to_list() == [600, 600]
        found = pl.read_csv("p.csv")["g_prediction"].to_numpy()
        assert_allclose(found, -EXPECTED.predict(U).ravel())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fitted b.csv", "it is read as input"),
        ("--predict c.csv --predictions c.csv", "it is read as input"),
        ("--fitted k.csv --out k.csv", "give each its own"),
        ("--predict c.csv", "--predictions"),
        ("--lags 4", "Give --lags once"),
        ("--lags x=4", "no column 'x'"),
    ],
)
def test_refusals_leave_the_files_alone(run, options, message):
    TABLE.drop("f").write_csv("a.csv")
    for name in ("b.csv", "c.csv"):
        TABLE.drop("u").write_csv(name)
    done = run(f"learn-kernel a.csv b.csv {OPTIONS} 8 {options}")
    assert (done.status, message in " ".join(done.err.split())) == (2, True)
    assert Path("b.csv").read_bytes() == Path("c.csv").read_bytes()
