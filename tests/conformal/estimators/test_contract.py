import os
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from surestat import InputError, SurestatWarning, conformal
from surestat.conformal import ConformalRidge
from surestat.conformal._estimators.encoded import EncodedRegressor
from tests.conformal.ridge.oracles import holds, linear_data
from tests.support import check_result

CLASSES = [
    value
    for value in (getattr(conformal, name) for name in conformal.__all__)
    if isinstance(value, type) and issubclass(value, EncodedRegressor)
]


@parametrize_with_checks([cls() for cls in CLASSES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def houses(n=40):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, n),
            "town": rng.choice(["Ely", "Wells", "<script>"], n),
            "garden": rng.random(n) < 0.5,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
        }
    )
    y = (3 * X["area"] + 50 * (X["town"] == "Ely") + rng.normal(0, 10, n)).to_numpy()
    X.loc[[2, n - 3], "area"] = np.nan
    X.loc[[5, n - 2], "town"] = [None, "Bath"]
    return X, y


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("others", [0, 4])
def test_frames_with_gaps_and_unseen_levels_stay_exact(standardize, others):
    X, y = houses(20 + others)
    model, count = ConformalRidge(standardize=standardize), 0
    for i in range(20):
        rest = np.delete(np.arange(20), i)
        sets = model.fit(X.iloc[rest], y[rest]).predict_set(X.iloc[[i, *range(20, len(y))]], 0.75)
        count += holds(sets[0], y[i])
    assert count == 15


def test_the_encoding_is_the_one_a_user_would_write():
    X, y = houses()
    X = X[["area", "town"]]
    filled = X["area"].fillna(X["area"].quantile(0.5, "lower"))
    by_hand = np.column_stack([filled, X["area"].isna(), pd.get_dummies(X["town"], dummy_na=True)])
    model = ConformalRidge(1.0).fit(X[:30], y[:30])
    expected = ConformalRidge(1.0).fit(by_hand[:30], y[:30]).predict_interval(by_hand[30:])
    assert_allclose(model.predict_interval(X[30:]), expected)
    assert len(model.encoded_names_) == len(model.coef_)
    assert model.encoded_names_[:4] == ["area", "area=(gap)", "town=<script>", "town=Ely"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("columns", [["area", "town", "garden", "sold"], ["area", "noise"]])
def test_any_frame_in_any_column_order_gives_the_same(convert, columns):
    X, y = houses()
    X = X.assign(noise=np.arange(40))[columns]
    model = ConformalRidge().fit(X[:30], y[:30])
    other = convert(X[columns[::-1]][30:].rename(columns=str.upper))
    assert_allclose(model.predict_interval(other), model.predict_interval(X[30:]))


def test_points_do_not_depend_on_the_batch():
    X, y = linear_data(40, 3)
    X[35, 1] = np.nan
    for standardize in (False, True):
        model = ConformalRidge(standardize=standardize).fit(X[:30] + 50, y[:30])
        filled = np.nan_to_num(X[35:36], nan=np.sort(X[:30, 1])[14])
        assert model.predict(X[30:] + 50)[5] == pytest.approx(model.predict(filled + 50)[0])


def test_one_wild_new_value_leaves_the_other_intervals():
    X, y = linear_data(80, 4)
    model = ConformalRidge(standardize=True).fit(X[:60], y[:60])
    before = np.diff(model.predict_interval(X[60:]))
    X[60, 0] = 9999
    assert_allclose(np.diff(model.predict_interval(X[60:]))[1:], before[1:], rtol=0.05)
    assert "depends on its batch" in model.guarantee_.statement


def test_inputs_are_neither_changed_nor_kept():
    X, y = linear_data(30, 3)
    X.flags.writeable = y.flags.writeable = False
    own_X, own_y = X.copy(), y.copy()
    model = ConformalRidge(standardize=True).fit(own_X, own_y)
    own_X[:], own_y[:] = 0, 0
    expected = ConformalRidge(standardize=True).fit(X, y).predict_interval(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(X), expected)


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_passes_the_interval_through(routing):
    X, y = houses()
    X = X.fillna({"area": 100})
    columns = ColumnTransformer(
        [
            ("log", FunctionTransformer(np.log), ["area"]),
            ("town", OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"]),
        ]
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(columns, ConformalRidge()).fit(X[:30], y[:30])
        points, ends = pipeline.predict(X[30:], return_interval=True, confidence_level=0.8)
    assert_array_equal(points, pipeline.predict(X[30:]))
    assert_array_equal(ends, pipeline[-1].predict_interval(columns.transform(X[30:]), 0.8))


def test_the_sparse_output_of_a_transformer_is_accepted():
    X, y = houses()
    sparse = OneHotEncoder().fit_transform(X[["town"]])
    found, expected = (
        ConformalRidge().fit(Z[:30], y[:30]).predict_interval(Z[30:])
        for Z in (sparse, sparse.toarray())
    )
    assert_array_equal(found, expected)


def test_grid_search():
    search = GridSearchCV(ConformalRidge(), {"alpha": [1.0, 1e6]}).fit(*linear_data(40, 3))
    assert search.best_params_ == {"alpha": 1.0}


def test_levels_nest_and_threads_change_nothing():
    X, y = linear_data(9100, 2)
    one, two = (
        ConformalRidge(n_jobs=n).fit(X[:100], y[:100]).predict_interval(X[100:], [0.9, 0.5])
        for n in (1, 2)
    )
    assert_array_equal(one, two)
    assert one.shape == (9000, 2, 2)
    assert (one[:, 0, 0] < one[:, 0, 1]).all()
    assert ConformalRidge().fit(X[:100], y[:100]).predict_interval(X[:0]).shape == (0, 2)


def test_memory_holds_no_square_array():
    X, y = linear_data(40_000, 5)
    tracemalloc.start()
    ConformalRidge().fit(X[:20_000], y[:20_000]).predict_interval(X[20_000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


def test_dask_partitions_pool_their_scales(client):
    import dask.array as da
    import dask.dataframe as dd

    X, y = houses(70)
    model = ConformalRidge(standardize=True).fit(X[:40], y[:40])
    new = dd.from_pandas(X[40:].assign(y=y[40:]), npartitions=4)
    new = new.map_partitions(lambda part: part[:0] if 50 in part.index else part)
    whole = new.compute()
    rows, whole_rows = new.drop(columns="y"), whole.drop(columns="y")
    assert_allclose(model.predict_interval(rows), model.predict_interval(whole_rows))
    assert_allclose(
        model.predict_pvalue(rows, new["y"]), model.predict_pvalue(whole_rows, whole["y"])
    )
    X, y = linear_data(50, 4)
    model.fit(X[:30], y[:30])
    assert_allclose(model.predict(da.from_array(X, chunks=(7, 2))), model.predict(X))


def test_a_worker_that_dies_changes_nothing(client, tmp_path):
    import dask.dataframe as dd

    def die_once(piece):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return piece
        os._exit(1)

    X, y = houses(120)
    model = conformal.ConformalHuber(standardize=True).fit(X[:60], y[:60])
    new = dd.from_pandas(X[60:], npartitions=4)
    found = model.predict_interval(new.map_partitions(die_once, meta=new._meta))
    assert (tmp_path / "died").exists()
    assert_allclose(found, model.predict_interval(X[60:]))
    client.wait_for_workers(2, timeout=60)


def test_the_result_reports_coverage():
    X, y = houses(140)
    model = ConformalRidge().fit(X[:40], y[:40])
    truth = np.where(np.arange(100) < 10, np.nan, y[40:])
    result = model.assess(X[40:], truth, confidence_level=0.8)
    low, high = model.predict_interval(X[40:], 0.8).T
    assert result.coverage == np.mean(((low <= truth) & (truth <= high))[10:])
    assert "of 90 true values" in result.summary().answer
    assert "It is lower" in model.assess(X[40:], y[40:] + 500).summary().notes[1]
    check_result(result)


def test_the_result_of_one_unbounded_row():
    X, y = linear_data(6, 2)
    with pytest.warns(SurestatWarning, match="whole line"):
        result = ConformalRidge().fit(X[:5], y[:5]).assess(X[5:])
    assert result.to_dict()["upper"] == ["inf"]
    assert str(result).startswith("The 90% interval for the new row is unbounded.")
    check_result(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: m.fit(X, np.r_[y[1:], np.nan]), r"missing \(NaN\) at row index 39"),
        (lambda m, X, y: m.fit(X, y[1:]), "39 values and X has 40 rows"),
        (lambda m, X, y: m.fit(X, X["town"]), "regression needs numbers"),
        (lambda m, X, y: m.fit(X, y, sample_weight=y), "not exchangeable"),
        (lambda m, X, y: m.fit(X.assign(area=np.inf), y), "Column 'area' of X holds inf"),
        (lambda m, X, y: m.predict(X.drop(columns="town")), "no column 'town'"),
        (lambda m, X, y: m.predict(X.assign(price=y)), "lacked: 'price'"),
        (lambda m, X, y: m.predict(X.assign(area="big")), "'area' holds a category"),
        (lambda m, X, y: m.fit(X.assign(town=None), y).predict(X), "nothing in the training rows"),
        (lambda m, X, y: m.predict(np.ones((2, 4))), "'town' holds a number"),
        (lambda m, X, y: m.predict_interval(X, 90), "strictly between 0 and 1"),
        (lambda m, X, y: m.predict_interval(X, [0.9, 1.0]), "confidence_level is 1.0"),
        (lambda m, X, y: m.predict_interval(X, []), "confidence_level is empty"),
        (lambda m, X, y: m.set_params(standardize="yes").fit(X, y), "standardize is 'yes'"),
    ],
)
def test_bad_input_is_refused(call, message):
    X, y = houses()
    with pytest.raises(InputError, match=message):
        call(ConformalRidge().fit(X, y), X, y)


def test_a_column_of_labels_is_named():
    def fit(rows):
        ConformalRidge().fit({"id": np.arange(rows).astype(str)}, np.zeros(rows))

    with pytest.warns(SurestatWarning, match="'id', with 60 levels"):
        fit(60)
    with pytest.raises(InputError, match="'id', with 50,000 levels"):
        fit(50_000)
