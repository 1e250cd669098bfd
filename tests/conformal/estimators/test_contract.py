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
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from surestat import InputError, SurestatWarning, conformal
from surestat.conformal import ConformalRidge
from surestat.conformal._estimators.encoded import EncodedRegressor
from tests.conformal.ridge.oracles import holds, linear_data
from tests.conformal.tables import houses
from tests.support import check_result

CLASSES = [
    value
    for value in (getattr(conformal, name) for name in conformal.__all__)
    if isinstance(value, type) and issubclass(value, EncodedRegressor)
]


@parametrize_with_checks([cls() for cls in CLASSES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("columns", [["area", "town", "garden", "sold"], ["area", "noise"]])
def test_any_frame_in_any_column_order_gives_the_same(convert, columns):
    X, y = houses()
    X = X.assign(noise=np.arange(40))[columns]
    model = ConformalRidge().fit(X[:30], y[:30])
    other = convert(X[columns[::-1]][30:].rename(columns=str.upper))
    assert_allclose(model.predict_interval(other), model.predict_interval(X[30:]))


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


def test_dask_partitions_give_the_same(client):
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


@pytest.mark.slow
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


def test_fitting_leaves_the_global_generator_alone():
    X, y = linear_data(60, 90)
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    for cls in CLASSES:
        cls().fit(X, y).predict_interval(X[:2])
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize("cls", [ConformalRidge, conformal.ConformalLasso])
@pytest.mark.parametrize("rows", [60, 300])
def test_select_from_model_takes_gaps(cls, rows):
    X = np.random.default_rng(0).normal(size=(rows, 5))
    y = 5 * X[:, 1] - 5 * X[:, 3] + X[::-1, 0]
    X[::7, [0, 3]] = np.nan
    selector = SelectFromModel(cls(), threshold="mean").fit(X, y)
    assert selector.get_support(indices=True).tolist() == [1, 3]
    assert selector.transform(X).shape == (rows, 2)


def test_an_array_after_a_frame_draws_a_warning():
    X, y = linear_data(30, 2)
    model = ConformalRidge().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    for method in (model.predict, model.predict_interval, model.assess):
        with pytest.warns(SurestatWarning, match="valid feature names.*'a' and 'b'"):
            method(X)


def test_all_but_one_core_may_be_asked_for():
    X, y = linear_data(30, 2)
    found, expected = (ConformalRidge(n_jobs=n).fit(X, y).predict_interval(X) for n in (-2, 1))
    assert_array_equal(found, expected)


@pytest.mark.parametrize("convert", [lambda row: row, dict])
@pytest.mark.parametrize("row", [33, 37])
def test_one_row_may_be_a_series_or_a_dict(convert, row):
    X, y = houses()
    model, one = ConformalRidge().fit(X[:30], y[:30]), convert(X.iloc[row])
    assert_array_equal(model.predict_interval(one), model.predict_interval(X.iloc[[row]]))
    assert model.predict_pvalue(one, y[row]) == model.predict_pvalue(X.iloc[[row]], y[[row]])
    assert model.assess(one, y[row], by="town").known.tolist() == [True]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_lists_is_a_block_of_numbers(frame):
    X, y = linear_data(40, 4)
    table = {"first": X[:, 0], "embedding": X[:, 1:].tolist()}
    model = ConformalRidge().fit(frame(table), y)
    expected = ConformalRidge().fit(X, y).predict_interval(X)
    assert_allclose(model.assess(frame(table)).upper, expected[:, 1])
    assert_allclose(model.predict_interval({k: v[0] for k, v in table.items()}), expected[:1])


def test_codes_match_a_category_however_they_are_stored():
    codes = np.arange(60) % 3 + 1
    y = 40 * codes - 30 + np.random.default_rng(0).normal(size=60)
    model = ConformalRidge().fit(pd.DataFrame({"code": pd.Categorical(codes)}), y)
    for new in (pd.Categorical([1, 2, 3, np.nan]), [1, 2, 3], [1.0, 2.0, 3.0, np.nan]):
        assert_allclose(model.predict(pd.DataFrame({"code": new}))[:3], [10, 50, 90], atol=1)


def test_dask_rows_and_targets_stay_paired_after_a_merge():
    import dask.dataframe as dd

    X, y = linear_data(700, 2, signal=20)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "key": np.arange(700)})
    model = ConformalRidge().fit(table[["a", "b"]][:300], y[:300])
    left, right = table[300:][["key", "a", "y"]], table[300:][["key", "b"]][::-1]
    new = dd.from_pandas(left, 5).merge(dd.from_pandas(right, 7, sort=False), on="key")
    rows = table[["a", "b"]][300:]
    assert model.assess(new[["a", "b"]], new["y"]).coverage == model.assess(rows, y[300:]).coverage
    assert model.score(new[["a", "b"]], new["y"]) == pytest.approx(model.score(rows, y[300:]))
    assert_allclose(
        np.sort(model.predict_pvalue(new[["a", "b"]], new["y"])),
        np.sort(model.predict_pvalue(rows, y[300:])),
    )


@pytest.mark.parametrize("cls", [ConformalRidge, conformal.NaiveRidge, conformal.ConformalHuber])
@pytest.mark.parametrize("rows", [19, 20, 39])
def test_the_rule_for_pvalues_holds_as_typed(cls, rows):
    X, y = linear_data(rows + 300, 2)
    model = cls(1.0).fit(X[:rows], y[:rows])
    pvalues = model.predict_pvalue(X[rows:], y[rows:])
    for level in (0.9, 0.8, 0.7, 0.55, 0.1):
        inside = list(map(holds, model.predict_set(X[rows:], level), y[rows:]))
        assert_array_equal(pvalues > 1 - level, inside)
