"""What the summary and the plot say, and that it is true."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from surestat import NoEstimateError
from surestat.twosample import compare
from tests.support import rate_bounds
from tests.twosample.tables import customers


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def line(result, name):
    (row,) = (row for row in result.summary().tables[0].rows if row[0] == name)
    return row


@pytest.mark.parametrize("runs", [20, pytest.param(1500, marks=pytest.mark.slow)])
def test_on_null_data_nothing_is_announced_unless_the_overall_test_rejects(rng, runs):
    announced = []
    for _ in range(runs):
        result = compare(*rng.normal(size=(2, 60, 5)), n_resamples=99, rng=rng)
        smallest = min(*result.column_pvalues.values(), *result.pair_pvalues.values())
        announced.append(not str(result).startswith("No difference was found"))
        assert announced[-1] == (result.pvalue <= 0.05)
        assert announced[-1] or not (smallest <= 0.05 or result.changed_share)
    assert np.mean(announced) <= rate_bounds(0.05, runs)[1]


def test_a_single_column_is_named_whenever_the_samples_differ(rng):
    results = [
        compare(*rng.normal([[0], [0.3]], size=(2, 100)), n_resamples=99, rng=rng)
        for _ in range(15)
    ]
    assert {result.pvalue <= 0.05 for result in results} == {True, False}
    for result in results:
        assert ("column 0 changed" in str(result)) == (result.pvalue <= 0.05)


def test_pairs_state_their_premise_and_do_not_claim_that_equal_margins_differ(rng):
    def days_since_last_purchase():
        today = rng.geometric(0.01, 80) - 1
        return today, np.where(rng.random(80) < 0.01, 0, today + 1)

    who = np.arange(80)
    results = (compare(*days_since_last_purchase(), groups=(who, who), rng=rng) for _ in range(9))
    result = min(results, key=lambda own: own.pvalue)
    assert str(result).startswith("The two halves of the pairs are not exchangeable")
    assert "more than equal distributions" in result.guarantee.statement


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_a_rate_is_shown_as_a_rate(rng, dtype):
    x, y = (rng.permutation(np.arange(1000) < hits).astype(dtype) for hits in (200, 300))
    result = compare({"churn": x}, {"churn": y}, rng=rng)
    assert result.columns["churn"].how == ("category mix",)
    assert line(result, "churn")[-2:] == ("20%", "30%")


@pytest.mark.parametrize("early", [0, 8])
def test_a_longer_delay_is_a_change_of_location_with_its_means(rng, early):
    x, y = (rng.gamma(0.4, (mean + early) / 0.4, 3000) - early for mean in (10, 22))
    result = compare({"delay": x}, {"delay": y}, rng=rng)
    assert result.columns["delay"].how == ("location",)
    assert line(result, "delay")[-3:] == ("mean", f"{x.mean():.4g}", f"{y.mean():.4g}")


def test_a_categorys_association_comes_from_its_own_sample_alone(rng):
    def table(shares, high):
        region = rng.choice(list("abc"), 600, p=shares)
        size = (
            np.where(rng.random(600) < 0.5, region, rng.choice(list("abc"), 600))
            if high
            else rng.choice(list("abc"), 600)
        )
        return pd.DataFrame(
            {"region": region, "size": size, "pay": rng.normal(2.0 * (region == high))}
        )

    x = table([0.3, 0.3, 0.4], "a")
    others = table([0.6, 0.2, 0.2], None), table([0.1, 0.8, 0.1], None)
    first, second = ({p.columns: p for p in compare(x, y, rng=rng).changed_pairs} for y in others)
    ranks = x["pay"].rank()
    expected = {
        ("region", "pay"): ranks.groupby(x["region"]).transform("mean").std() / ranks.std(),
        ("region", "size"): stats.contingency.association(pd.crosstab(x["region"], x["size"])),
    }
    for pair, value in expected.items():
        assert first[pair].correlation[0] == second[pair].correlation[0] == pytest.approx(value)
        assert first[pair].measure != "rank correlation"


def test_each_changed_column_has_one_line_and_one_panel_in_order_of_size(rng):
    x, y = rng.normal(size=(2, 1500, 10))
    result = compare(x, y * 1.3 + np.linspace(0.3, 3, 10), names=("june", "july"), rng=rng)
    table, figure = result.summary().tables[0], result.plot()
    assert table.header[-2:] == ("june", "july")
    assert [row[1] for row in table.rows] == sorted((row[1] for row in table.rows), reverse=True)
    assert len(table.rows) == len(result.to_dict()["changed_columns"]) == 10
    titles = [panel.get_title().split("\n")[0] for panel in figure.axes]
    assert titles == [row[0] for row in table.rows]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["june", "july"]


def test_rows_that_both_tables_hold_are_counted(rng):
    x, y = customers(rng, 300), customers(rng, 200)
    assert not compare(x, y, rng=rng).summary().warnings
    result = compare(x, pd.concat([y, x[:7]]).sample(frac=1, random_state=0), rng=rng)
    assert result.shared_rows == 7
    assert "7 of the 207 in second" in result.summary().warnings[0]


def test_a_sample_does_not_differ_from_the_table_that_it_was_drawn_from(rng):
    tables = (customers(rng, 600) for _ in range(8))
    results = [compare(t.sample(300, random_state=0), t, n_resamples=99, rng=rng) for t in tables]
    assert np.mean([result.pvalue <= 0.05 for result in results]) <= rate_bounds(0.05, 8)[1]


@pytest.mark.parametrize("side", [1, -1])
def test_a_copy_with_a_few_rows_spoilt_differs(rng, side):
    table = customers(rng, 1000)
    spoilt = table.assign(rate=table["rate"].mask(rng.random(1000) < 0.04, 99.0))
    assert compare(*(table, spoilt)[::side], rng=rng).pvalue <= 0.01


def test_coarse_rows_that_coincide_by_chance_are_no_leak(rng):
    result = compare(*rng.integers(5, size=(2, 500, 4)), rng=rng)
    assert result.shared_rows > 100
    assert not result.summary().warnings


def test_samples_without_a_comparable_column_are_refused():
    x, y = ({"id": [f"{side}{i}" for i in range(50)], "note": [None] * 50} for side in "xy")
    with pytest.raises(NoEstimateError, match="'note' has no values, and 'id' hardly ever repeats"):
        compare(x, y)


def test_storage_is_no_difference(rng):
    x, y = rng.integers(1, 9, size=(2, 400))
    codes = pd.DataFrame({"code": pd.Categorical(x), "tenth": x / 10})
    assert compare(codes, {"code": y, "tenth": np.float32(y / 10)}, rng=rng).pvalue > 0.05


def test_group_labels_keep_all_their_digits(rng):
    x, y = ({"who": 10**18 + np.arange(30) + first, "a": rng.random(30)} for first in (0, 30))
    assert compare(x, y, groups="who", rng=rng).permuted == "groups"
