"""What the default test finds, says and refuses."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from surestat import InputError, NoEstimateError, SurestatWarning
from surestat.twosample import compare
from tests.support import check_result
from tests.twosample.tables import customers, subjects

DAYS = np.random.default_rng(0).integers(30, size=850)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x(rng):
    return customers(rng, 400)


@pytest.fixture
def y(rng):
    return customers(rng, 450)


def named(result):
    return {column.name: column.how for column in result.changed_columns}


def in_some_rows(column, value, share=0.08):
    return column.where(np.arange(len(column)) >= share * len(column), value)


@pytest.mark.parametrize(
    ("column", "change", "how"),
    [
        ("rate", lambda c: c + 0.01, "location"),
        ("rate", lambda c: 0.05 + 1.6 * (c - 0.05), "spread"),
        ("rate", lambda c: 0.05 + 0.009 * np.sign(c - 0.05) + 0.15 * (c - 0.05), "shape"),
        ("rate", lambda c: in_some_rows(c, c.round(2), 0.25), "ties"),
        ("rate", lambda c: in_some_rows(c, np.nan), "missing rate"),
        ("rate", lambda c: c * np.nan, "missing rate"),
        ("region", lambda c: in_some_rows(c, "west"), "category mix"),
        ("member", lambda c: in_some_rows(c, True, 0.3), "category mix"),
        ("joined", lambda c: c + pd.Timedelta(days=150), "location"),
    ],
)
def test_a_change_is_found_named_and_described(x, y, rng, column, change, how):
    y[column] = change(y[column])
    result = compare(x, y.sample(frac=1, random_state=1), rng=rng)
    assert result.pvalue <= 0.01
    assert list(named(result)) == [column]
    assert named(result)[column][0] == how
    assert how in str(result)


def test_sizes_are_those_of_all_the_rows_in_the_users_units(rng):
    x, y = customers(rng, 40), customers(rng, 5000)
    result = compare(x, y, rng=rng)
    assert result.rows == (40, 5000)
    assert result.rows_used == (40, 800)
    for name in ("income", "score"):
        column = result.columns[name]
        assert column.mean == pytest.approx((x[name].mean(), y[name].mean()))
        assert column.sd == pytest.approx((x[name].std(), y[name].std()))
        assert column.missing == pytest.approx((x[name].isna().mean(), y[name].isna().mean()))
    shares = [table["region"].value_counts(normalize=True)["east"] for table in (x, y)]
    assert result.columns["region"].shares["east"] == pytest.approx(shares)


def test_changed_dependence_names_the_pair_and_no_column(rng):
    x, y = rng.normal(size=(2, 400, 5))
    y[:, 3] = 0.6 * y[:, 1] + 0.8 * y[:, 3]
    result = compare(x, y, rng=rng)
    assert result.pvalue == 0.001
    assert not result.changed_columns
    assert [pair for pair, p in result.pair_pvalues.items() if p <= 0.05] == [(1, 3)]
    assert len(result.pair_pvalues) == 10


def test_dependence_on_a_category_is_found(x, y, rng):
    y["rate"] = np.sort(y["rate"])[
        np.argsort(np.argsort((y["region"] == "south") + rng.normal(size=450)))
    ]
    assert [pair.columns for pair in compare(x, y, rng=rng).changed_pairs] == [("rate", "region")]


def test_one_change_can_be_named_among_many_columns(rng):
    x, y = rng.normal(size=(2, 100, 300))
    y[:, 7] += 1.5
    result = compare(x, y, n_resamples=99, rng=rng)
    assert list(named(result)) == [7]
    assert result.pair_pvalues == {}


def test_thirty_rows_against_very_many(rng):
    assert compare(rng.normal(size=300_000), rng.normal(1, size=30), rng=rng).pvalue <= 0.01


def test_every_kind_of_frame_gives_one_answer(x, y):
    expected = compare(x, y, rng=1).to_dict()
    for convert in (pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes):
        assert compare(convert(x), convert(y.iloc[:, ::-1]), rng=1).to_dict() == expected
    assert compare(x, y.rename(columns=str.upper), rng=1).to_dict() == expected


def test_a_tensor_that_tracks_gradients_is_read(rng):
    class Tensor:
        def __init__(self, values):
            self.values = values

        def detach(self):
            return self.values

    x, y = rng.normal(size=(2, 50, 3)).astype(np.float32)
    assert compare(Tensor(x), Tensor(y), rng=1).statistic == compare(x, y, rng=1).statistic


def test_units_do_not_matter_and_inputs_stay_as_they_were(rng):
    x, y = rng.normal(size=(2, 80, 4))
    x.flags.writeable = y.flags.writeable = False
    scale, shift = np.array([1e-200, 1e-6, 1, 1e200]), np.array([0, 1, 1e6, 0])
    moved = compare(x * scale + shift, y * scale + shift, rng=1)
    assert moved.statistic == pytest.approx(compare(x, y, rng=1).statistic, abs=0.01)


@pytest.mark.parametrize("value", [3.0, "same", True, np.nan])
def test_constant_tables_do_not_differ(value):
    result = compare({"a": [value] * 30, "b": [1] * 30}, {"a": [value] * 700, "b": [1] * 700})
    assert result.pvalue == 1
    assert result.column_pvalues == {"a": 1, "b": 1}
    check_result(result)


@pytest.mark.filterwarnings("ignore::surestat.SurestatWarning")
@given(st.data(), st.integers(1, 3))
def test_any_table_of_finite_numbers_gets_a_proper_pvalue(data, columns):
    shape = st.tuples(st.integers(2, 12), st.just(columns))
    x, y = (data.draw(arrays(float, shape, elements=st.floats(allow_infinity=False))) for _ in "xy")
    result = compare(x, y, n_resamples=19, rng=0)
    assert 0.05 <= result.pvalue <= 1
    assert all(0 < p <= 1 for p in (result.column_pvalues | result.pair_pvalues).values())
    assert str(result)


def test_the_result_is_complete_and_its_pickle_holds_no_rows(x, y, rng):
    x, y = (t.rename(columns={"rate": "<script>$x^$"}) for t in (x, y.assign(rate=y["score"])))
    result = compare(
        x, y.assign(region="_west", joined=y["joined"] + pd.Timedelta(days=200)), rng=rng
    )
    check_result(result)
    assert len(result.null_distribution) == 999
    assert x["income"].to_numpy()[:2].tobytes() not in pickle.dumps(result)


def test_a_subject_effect_is_not_taken_for_a_difference(rng):
    (x, in_x), (y, in_y) = subjects(rng, [30] * 12), subjects(rng, [30] * 12, first=12)
    with pytest.warns(SurestatWarning, match="serially dependent"):
        assert compare(x, y, order="independent", rng=rng).pvalue <= 0.01
    assert compare(x, y, rng=rng).pvalue > 0.05
    by_array = compare(x, y, groups=(in_x, in_y), rng=1)
    assert by_array.pvalue > 0.05
    assert "groups" in by_array.guarantee.statement
    x, y = ({0: t[:, 0], 1: t[:, 1], "who": who} for t, who in ((x, in_x), (y, in_y)))
    assert compare(x, y, groups="who", rng=1).pvalue == by_array.pvalue


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=20).repeat(3000) + rng.normal(size=60_000),
        lambda rng: rng.choice(list("abcd"), 30).repeat(20),
    ],
    ids=["long runs", "text"],
)
def test_runs_of_like_rows_that_are_declared_independent_get_a_warning(rng, draw):
    with pytest.warns(SurestatWarning, match="serially dependent"):
        compare(draw(rng), draw(rng), order="independent", rng=rng)


@pytest.mark.parametrize("column", ["region", "rate"])
def test_sorting_by_one_column_gets_no_warning(x, y, column):
    assert not compare(x.sort_values(column), y.sort_values(column), rng=0).warnings


def test_groups_without_a_counterpart_get_a_warning(rng):
    x, in_x = subjects(rng, [1] * 10 + [4] * 50)
    y, in_y = subjects(rng, [1] * 10 + [20] * 10, first=60)
    with pytest.warns(SurestatWarning, match="400 rows were not tested"):
        assert compare(x, y, groups=(in_x, in_y), rng=rng).rows_used == (10, 10)


@pytest.mark.parametrize("count", [40, 3000])
def test_pairing_finds_a_shift_that_is_small_beside_the_subjects(rng, count):
    before, after = rng.normal(size=(count, 2)) + rng.normal(0, 0.07, (2, count, 2))
    after[:, 0] += 0.8 / np.sqrt(count)
    who = np.arange(count)
    assert compare(before, after, rng=rng).pvalue > 0.05
    paired = compare(before, after[::-1], groups=(who, who[::-1]), rng=rng)
    assert paired.pvalue <= 0.01
    assert list(named(paired)) == [0]


def test_groups_of_unlike_size_are_refused(rng):
    (x, in_x), (y, in_y) = subjects(rng, [2] * 20), subjects(rng, [20] * 60, first=20)
    with pytest.raises(NoEstimateError, match="too few permutations"):
        compare(x, y, groups=(in_x, in_y))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(850), "'id' separates the samples"),
        (np.r_[np.arange(400) * 151 % 400, 400 + np.arange(450) * 199 % 450], "'id' separates"),
        (np.datetime64("2024-01-01") + np.arange(850) // 50, "'id' separates the samples"),
        (1.7e9 + 60.5 * np.r_[np.arange(400) * 151 % 400, 400 + np.arange(450) * 199 % 450], "sep"),
        ((DAYS + 30 * (np.arange(850) >= 400)).astype(str), "separates"),
        (np.array([f"row {i}" for i in range(850)]), "'id' hardly ever repeats"),
    ],
)
def test_identifiers_and_timestamps_get_a_warning(x, y, labels, message):
    with pytest.warns(SurestatWarning, match=message) as caught:
        result = compare(x.assign(id=labels[:400]), y.assign(id=labels[400:]), rng=0)
    assert result.warnings == (str(caught[0].message),)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda y: y[:1], {}, "second sample, y, has 1 row"),
        (lambda y: y.assign(rate=in_some_rows(y["rate"], np.inf)), {}, "'rate' of y holds inf"),
        (lambda y: y.add_prefix("new "), {}, "share no columns"),
        (lambda y: y.drop(columns="rate"), {}, "only the first has 'rate'"),
        (lambda y: y.assign(extra=1), {}, "only the second has 'extra'"),
        (lambda y: y.assign(rate="high"), {}, "'rate' holds numbers in one place and text"),
        (lambda y: y, {"n_resamples": 0}, "n_resamples is 0"),
        (lambda y: y, {"groups": "regoin"}, "Did you mean 'region'"),
        (lambda y: y, {"groups": "region"}, "every row needs a group"),
        (lambda y: y, {"groups": ([1], [2])}, "1 labels for the 400 rows"),
        (lambda y: y, {"groups": np.arange(850)}, "a pair of arrays"),
    ],
)
def test_bad_input_is_named(x, y, spoil, options, message):
    with pytest.raises(InputError, match=message):
        compare(x, spoil(y), **options)


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="10,001 columns"):
        compare(np.ones((2, 10_001)), np.ones((2, 10_001)))
    wordy = dict.fromkeys(range(201), np.arange(50).astype(str))
    with pytest.raises(InputError, match="10,050 columns"):
        compare(wordy, wordy)


@pytest.mark.parametrize(
    "store",
    [pd.Categorical, lambda values: values.astype(str)],
    ids=["category", "text"],
)
@pytest.mark.parametrize("kind", ["booleans", "whole floats", "measurements"])
def test_a_category_of_plain_values_equals_a_plain_column_of_them(rng, store, kind):
    x, y = rng.normal(size=(2, 400))
    convert = {"booleans": lambda v: v > 0, "whole floats": np.floor, "measurements": np.array}[
        kind
    ]
    stored = pd.DataFrame({"a": store(convert(x))})
    assert compare(stored, {"a": convert(y)}, rng=0).pvalue > 0.05
    assert list(named(compare({"a": convert(y + 0.6)}, stored, rng=0))) == ["a"]
