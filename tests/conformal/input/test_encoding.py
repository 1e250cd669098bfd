import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from surestat import SurestatWarning
from surestat.conformal import (
    ConformalHuber,
    ConformalKernelRidge,
    ConformalLasso,
    ConformalQuantile,
    ConformalRidge,
)
from surestat.conformal._estimators import encoded
from surestat.conformal._input.encoding.scales import ColumnScales
from tests.conformal.ridge.oracles import holds, linear_data
from tests.conformal.tables import houses
from tests.support import rate_bounds

MODELS = [
    ConformalRidge(standardize=True),
    ConformalKernelRidge(standardize=True),
    ConformalLasso(standardize=True),
    ConformalHuber(standardize=True),
    ConformalQuantile(standardize=True, random_state=0),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
CELLS = st.sampled_from([np.nan, 0.0, 0.0, 1.0, -2.5, 7.0, 1e6])


@pytest.fixture
def refits(monkeypatch):
    calls, refit = [], encoded.EncodedRegressor._refit
    monkeypatch.setattr(
        encoded.EncodedRegressor, "_refit", lambda *both: calls.append(1) or refit(*both)
    )
    return calls


def held_out_pvalues(model, X, y, rows):
    """Swap each of these `rows` with the last one, and test it against the others."""
    pvalues = []
    for row in rows:
        rest = np.where(np.arange(len(y) - 1) == row, len(y) - 1, np.arange(len(y) - 1))
        model.fit(X.iloc[rest], y[rest])
        pvalues.append(model.predict_pvalue(X.iloc[[row]], y[[row]])[0])
    return np.array(pvalues)


def assert_ranks(pvalues):
    """All the fits were one fit only if the p-values are the ranks of one set of scores."""
    assert_allclose(pvalues, (pvalues[:, None] >= pvalues).mean(axis=1))
    assert len(set(pvalues)) > 0.7 * len(pvalues)


@given(st.lists(CELLS, min_size=2, max_size=12))
def test_rounded_scales_do_not_know_which_row_is_new(cells):
    column = np.array(cells)[:, None]
    found = {
        tuple(np.ravel(ColumnScales(np.delete(column, i, 0)).rounded_with(column[[i]])))
        for i in range(len(column))
    }
    assert len(found) == 1


def test_the_scale_of_a_normal_column_is_its_standard_deviation():
    values = np.random.default_rng(0).normal(5, 3, (20_000, 1))
    values[0] = 1e9
    assert_allclose(np.ravel(ColumnScales(values).alone()), [5, 3], rtol=0.03)


@pytest.mark.parametrize(
    "model",
    [
        ConformalRidge(),
        ConformalRidge(standardize=True),
        ConformalKernelRidge(kernel="poly", standardize=True),
        ConformalHuber(1.0, 10.0, standardize=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize("rows", [10, 20, 31])
def test_small_frames_with_gaps_and_rare_levels_stay_exact(model, rows):
    X, y = houses(rows)
    assert_ranks(held_out_pvalues(model, X, y, range(rows)))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("rows", [20, 24])
def test_a_surprising_level_can_only_add_to_the_coverage(standardize, rows):
    X, y = houses(rows)
    X.loc[5, "town"] = "Ely"
    pvalues = held_out_pvalues(ConformalRidge(standardize=standardize), X, y, range(rows))
    for level in np.arange(1, rows) / rows:
        assert 0 <= np.count_nonzero(pvalues > 1 - level) - round(level * rows) <= 1


def test_a_row_with_a_lone_gap_leaves_the_others_exact():
    X, y = houses(26)
    X.loc[2, "area"] = 100.0
    others = np.flatnonzero(X["area"].notna())
    assert_ranks(held_out_pvalues(ConformalRidge(standardize=True), X, y, others))


@pytest.mark.parametrize(
    "model", [ConformalRidge(standardize=True), ConformalHuber(standardize=True)], ids=repr
)
def test_given_the_pilot_rows_the_others_stay_exact(model, monkeypatch):
    monkeypatch.setattr(encoded, "_PILOT_FROM", 30)
    monkeypatch.setattr(encoded, "salted_seed", lambda *_: 1)
    X, y = houses(41)
    X["street"] = np.random.default_rng(0).integers(30, size=41).astype(str)
    scored = np.delete(np.arange(41), model.fit(X[:40], y[:40])._encoder.usual.unscored)
    assert len(scored) == 20
    assert_ranks(held_out_pvalues(model, X, y, scored))


@each_model
@pytest.mark.parametrize("rows", [40, 220])
def test_a_set_depends_on_its_own_row_alone(model, rows):
    X, y = houses(rows + 12)
    X.loc[rows + 1, "sold"], X.loc[rows + 2, "area"] = pd.NaT, 9999
    model = clone(model).fit(X[:rows], y[:rows])
    singly = [model.predict(X.iloc[[i]], return_interval=True) for i in range(rows, len(X))]
    points, ends = model.predict(X[rows:], return_interval=True)
    assert_allclose(np.concatenate([p for p, _ in singly]), points, rtol=1e-7)
    assert_allclose(np.vstack([e for _, e in singly]), ends, rtol=1e-7)


@pytest.mark.parametrize(("rows", "columns", "most"), [(150, 5, 4), (60, 500, 0), (5000, 20, 0)])
def test_standardizing_seldom_or_never_refits(refits, rows, columns, most):
    X, y = linear_data(rows + 500, columns)
    X *= np.geomspace(1e-3, 1e3, columns)
    model = ConformalRidge(standardize=True).fit(X[:rows], y[:rows])
    for _ in range(2):
        low, high = model.predict_interval(X[rows:]).T
    assert len(refits) <= 1 + most
    assert np.mean((low <= y[rows:]) & (y[rows:] <= high)) > 0.8


@each_model
def test_with_a_pilot_sample_units_do_not_matter(model, monkeypatch):
    monkeypatch.setattr(
        "surestat.conformal._homotopy.quantile.solver.row_uniforms", lambda X, _: np.full(5, 0.7)
    )
    X, y = linear_data(205, 3)
    plain, moved = (
        clone(model).fit(Z[:200], y[:200]).predict_interval(Z[200:])
        for Z in (X, X * [1e-4, 3, 1e7] + 1)
    )
    assert_allclose(moved, plain, atol=1e-5)


def test_the_encoding_is_the_one_a_user_would_write():
    X, y = houses()
    X = X[["garden", "town"]].drop([5, 38])
    y = np.delete(y, [5, 38])
    by_hand = pd.get_dummies(X).to_numpy(float)
    model = ConformalRidge(1.0).fit(X[:30], y[:30])
    expected = ConformalRidge(1.0).fit(by_hand[:30], y[:30]).predict_interval(by_hand[30:])
    assert_allclose(model.predict_interval(X[30:]), expected)
    assert model.encoded_names_ == ["garden", "town=<script>", "town=Ely", "town=Wells"]
    assert len(model.coef_) == 4


@each_model
@pytest.mark.parametrize("rows", [40, 300])
@pytest.mark.parametrize("cell", ["unseen", None, np.nan])
def test_a_first_gap_or_unseen_level_gets_a_set_as_wide_as_the_target(model, rows, cell):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=rows)
    y = 9 + 5 * x + rng.normal(0, 0.5, rows)
    column = x if cell is np.nan else np.array(["a", "b"])[x]
    model = clone(model).fit({"x": column}, y)
    [(low, high)] = model.predict_interval({"x": [cell]})
    assert 4 < low < 9.5 < 13.5 < high < 19
    if not isinstance(model, ConformalQuantile):  # Its p-values take a hundred fits.
        pvalues = model.predict_pvalue({"x": [cell] * 2}, [9.3, 30])
        assert (pvalues > 0.1).tolist() == [True, False]


@each_model
def test_a_column_missing_only_in_the_new_rows_is_left_out(model, refits):
    X, y = linear_data(1000, 3, seed=1, signal=10)
    model = clone(model).fit(X[:400], y[:400])
    X[400:, np.argmax(np.abs(y @ X))] = np.nan
    result = model.assess(X[400:], y[400:])
    assert result.guarantee.kind == "finite-sample"
    assert 0.84 < result.coverage < 0.96
    assert np.mean((result.lower < result.prediction) & (result.prediction < result.upper)) > 0.99
    model.predict_interval(X[400:402])
    assert len(refits) == 2
    assert not pickle.loads(pickle.dumps(model))._refits


@each_model
@pytest.mark.parametrize(("rows", "standardize"), [(50, False), (50, True), (300, True)])
def test_a_first_departure_from_a_constant_gets_a_usable_set(model, rows, standardize):
    X, y = linear_data(rows, 1, signal=20)
    model = clone(model).set_params(standardize=standardize).fit(np.pad(X, ((0, 0), (0, 1))), y)
    assert np.diff(model.predict_interval([[0.0, 1.0]])) < 10


@pytest.mark.parametrize("columns", [3, 16, 17, 18])
@pytest.mark.parametrize("standardize", [False, True])
def test_lone_values_stay_exact(columns, standardize):
    X, y = linear_data(24, 2)
    flags = np.eye(24)[:, :columns]
    flags[-1, 0] = 1
    table = pd.DataFrame(np.hstack([X, flags, np.ones((24, 1))]))
    assert_ranks(held_out_pvalues(ConformalRidge(standardize=standardize), table, y, range(24)))


@given(st.lists(st.tuples(CELLS, CELLS, st.sampled_from("aaabbcde")), min_size=5, max_size=26))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_any_small_table_covers_its_rows_without_a_lone_gap(cells):
    X = pd.DataFrame(cells)
    y, gaps = np.random.default_rng(0).normal(size=len(X)), X.isna()
    lone = gaps.loc[:, gaps.sum() == 1].any(axis=1)
    rows = np.flatnonzero(~lone) if lone.sum() <= len(X) // 12 else range(len(X))
    pvalues = held_out_pvalues(ConformalRidge(standardize=True), X, y, rows)
    assert np.all(np.sort(pvalues) > np.arange(1, len(rows) + 1) / len(rows) - 1e-9)


def test_scattered_gaps_in_a_wide_table_need_no_refit(refits):
    X, y = linear_data(200, 400)
    X[np.random.default_rng(1).random(X.shape) < 0.01] = np.nan
    assert np.isfinite(ConformalRidge().fit(X[:100], y[:100]).predict_interval(X[100:])).all()
    assert len(refits) == 1


def test_a_column_that_only_the_new_row_has_gets_a_usable_set():
    X, y = linear_data(31, 2)
    X[:30, 1] = np.nan
    assert np.diff(ConformalRidge().fit(X[:30], y[:30]).predict_interval(X[30:])) < 2 * np.ptp(y)


@pytest.mark.parametrize("rows", [60, 50_000])
def test_an_id_column_is_named_and_costs_no_columns(rows):
    X, y = linear_data(rows, 1)
    table = {"x": X[:, 0], "id": np.arange(rows).astype(str)}
    with pytest.warns(SurestatWarning, match=f"'id', with {rows:,} levels"):
        model = ConformalRidge().fit(table, y)
    assert model.encoded_names_ == ["x"]
    assert_allclose(
        model.predict(table | {"id": ["new"] * rows}), ConformalRidge().fit(X, y).predict(X)
    )


def test_of_thousands_of_levels_the_frequent_ones_are_used():
    rng = np.random.default_rng(0)
    level = rng.zipf(1.3, 4000)
    y = 10 * (level == 2) + rng.normal(size=4000)
    model = ConformalRidge().fit({"word": level[:3000].astype(str)}, y[:3000])
    result = model.assess({"word": level[3000:].astype(str)}, y[3000:])
    assert len(model.coef_) < 150
    assert result.median_width < 3.6
    assert result.guarantee.kind == "finite-sample"


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS[2:], ids=lambda model: type(model).__name__)
def test_a_fixed_seed_covers_sorted_rows_and_equal_rows(model):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        level = rng.integers(6, size=74)
        y = level + rng.normal(size=74)
        order = y.argsort()
        model = clone(model).fit({"level": level[order].astype(str)}, y[order])
        row = rng.integers(6)
        [pieces] = model.predict_set({"level": [str(row)]})
        covered.append(holds(pieces, row + rng.normal()))
    low, high = rate_bounds(0.9, len(covered))
    assert low <= np.mean(covered) <= high


def test_a_fixed_seed_sets_aside_other_ranks_of_each_sorted_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    pilots = [
        ConformalRidge(standardize=True).fit(X, np.sort(rng.normal(size=200)))._encoder.usual
        for _ in range(40)
    ]
    assert_array_equal(np.unique([pilot.unscored for pilot in pilots]), np.arange(200))
