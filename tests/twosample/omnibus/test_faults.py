"""Planted faults are found, and their rows, cells and segments are named."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from surestat._core.data.partitions import Partitions
from surestat.twosample import compare
from surestat.twosample._resampling import bins
from tests.twosample.omnibus.shipments import shipments

ROWS = 3000


def halves(seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    return shipments(rng, rows), shipments(rng, rows)


def run(x, y, **options):
    return compare(x, y, n_resamples=299, rng=0, **options)


def assert_names(result, wrong, column):
    in_x, in_y = result.suspect_rows
    assert result.pvalue <= 0.01
    assert not len(in_x)
    assert np.isin(in_y[: len(wrong) // 2], wrong).mean() >= 0.9
    assert np.isin(wrong, in_y).mean() >= 0.7
    assert np.mean([suspect.column == column for suspect in result.suspects]) >= 0.8


def test_a_few_sentinels_are_shown_with_the_value_expected():
    x, y = halves()
    wrong, true = y.hours.dropna().index[:15], y.hours.copy()
    y.loc[wrong, "hours"] = 99999
    result = run(x, y)
    assert_names(result, wrong, "hours")
    for suspect in result.suspects[:10]:
        assert (suspect.value, suspect.reason) == (99999, "extreme value")
        assert suspect.expected == pytest.approx(true[suspect.row], rel=0.25)


def test_another_unit_in_part_of_a_segment_names_the_segment():
    x, y = halves()
    wrong = y.index[(y.carrier == "B") & (y.distance < 550)][::8][:40]
    y.loc[wrong, "distance"] *= 1.609
    result = run(x, y)
    assert_names(result, wrong, "distance")
    assert ("carrier", "=", "B") in result.segments[0].conditions
    assert result.segments[0].column == "distance"


def test_a_code_that_contradicts_another_is_given_with_the_right_one():
    x, y = halves()
    wrong = y.index[y.zone == "z1"][:25]
    y.loc[wrong, "zone"] = "z2"
    result = run(x, y)
    assert_names(result, wrong, "zone")
    assert (result.suspects[0].value, result.suspects[0].expected) == ("z2", "z1")


def test_a_modest_shift_in_a_segment_is_named_with_its_size():
    x, y = halves()
    y.loc[(y.carrier == "C") & y.express, "price"] *= 0.85
    (segment,) = run(x, y).segments
    assert str(segment) == "carrier = C and express = True: price"
    assert segment.change.startswith(tuple(f"about {k}% lower" for k in range(12, 19)))


def test_gaps_that_gather_in_a_segment_are_named():
    x, y = halves()
    y.loc[y.index[(y.carrier == "A") & (y.zone == "z3")][::2], "hours"] = np.nan
    assert str(run(x, y).segments[0]).startswith("carrier = A and zone = z3")


def test_two_swapped_columns_do_not_excuse_each_other():
    rng = np.random.default_rng(0)
    sides = np.exp(rng.normal(0, 0.3, (2, ROWS, 1)) + rng.normal(0, 0.01, (2, ROWS, 4)))
    x, y = sides * [1, 1, 0.6, 2]
    y[:20, [1, 2]] = y[:20, [2, 1]]
    result = run(x, y)
    assert set(result.suspect_rows[1][:20]) == set(range(20))
    assert {suspect.column for suspect in result.suspects[:20]} <= {1, 2}


def test_rows_sent_twice_are_found():
    x, y = halves()
    result = run(x, pd.concat([y, y[:20]], ignore_index=True))
    assert result.suspects[0].reason == "repeated row"
    assert np.isin(result.suspect_rows[1] % ROWS, np.arange(20)).mean() > 0.6


def test_rows_beyond_the_fitting_rows_are_scored_alike_in_any_partitions(monkeypatch):
    monkeypatch.setattr(bins, "_FITTING_ROWS", (2048, 2048))
    x, y = halves(rows=6000)
    wrong = np.arange(5, 6000, 200)
    x.loc[wrong, "price"] *= 5
    whole = run(x, y)
    pieces = Partitions([lambda k=k: x[k : k + 2500] for k in range(0, 6000, 2500)])
    assert np.isin(wrong, whole.suspect_rows[0]).mean() > 0.9
    assert [s.row for s in run(pieces, y).suspects] == [s.row for s in whole.suspects]


@pytest.mark.filterwarnings("ignore:.*separates the samples")
@pytest.mark.parametrize("shift", [0.4, 10])
def test_a_shift_of_a_whole_column_has_no_suspects(shift):
    x, y = np.random.default_rng(1).normal(size=(2, ROWS, 4))
    result = run(x, y + np.array([shift, 0, 0, 0]))
    assert result.columns[0].how
    assert not result.suspects
    assert not result.segments


def test_a_small_new_topic_among_embeddings_gives_example_rows():
    rng = np.random.default_rng(0)
    topics = rng.integers(1, 30, (2, 2000))
    topics[1, :50] = 0
    x, y = rng.normal(size=(30, 48))[topics] + 0.7 * rng.normal(size=(2, 2000, 48))
    result = run(x, y)
    assert result.pvalue <= 0.01
    assert np.mean(result.suspect_rows[1][:10] < 50) >= 0.9
    assert result.suspects[0].column is None


def test_levels_beyond_the_common_ones_are_tested():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 300, (2, 1500))
    y[rng.random(1500) < 0.3] += 300
    assert run({"code": x.astype(str)}, {"code": y.astype(str)}).column_pvalues["code"] <= 0.01


@pytest.mark.filterwarnings("ignore:.*separates the samples")
def test_lower_casing_thousands_of_rare_levels_is_found():
    x, y = np.random.default_rng(0).integers(0, 3000, (2, 3000))
    tables = [pl.DataFrame({"tail": [f"{a}{k}" for k in own]}) for a, own in (("N", x), ("n", y))]
    assert run(*tables).column_pvalues["tail"] <= 0.01


def _around_a_line(rng, growth):
    return rng.normal(size=(300, 1)) + 0.02 * growth * rng.normal(size=(300, 8))


def _clusters_of_many_scales(rng, growth):
    which = rng.integers(0, 5, (300, 1))
    return 3 * np.eye(6)[which[:, 0]] + 0.1**which * growth * rng.normal(size=(300, 6))


def _noisier_at_one_end(rng, growth):
    t = rng.uniform(-1, 1, (300, 1))
    return t + 0.03 * growth ** (2 * t) * rng.normal(size=(300, 4))


@pytest.mark.parametrize("draw", [_around_a_line, _clusters_of_many_scales, _noisier_at_one_end])
def test_noise_that_grows_around_a_structure_is_found(draw):
    rng = np.random.default_rng(0)
    assert run(draw(rng, 1), draw(rng, 1.25)).pvalue <= 0.01


@pytest.mark.parametrize(
    "store",
    [
        lambda v: np.array([float(f"{value:.15g}") for value in v]),
        lambda v: np.array([float(f"{value:.8g}") for value in v]),
        lambda v: np.nextafter(v, np.inf, where=v != 0, out=v.copy()),
        lambda v: v.astype(np.float32).astype(float),
    ],
    ids=["15 digits", "8 digits", "last bit", "single precision"],
)
@pytest.mark.parametrize("offset", [0, 1000])
def test_storage_precision_is_not_a_change(store, offset):
    x, y = np.random.default_rng(0).integers(0, [[[40], [7]]], (2, 2, 2000)) / [[7], [20]] + offset
    exact = run(x.T, y.T)
    stored = run(x.T, np.column_stack([store(column) for column in y]))
    assert stored.pvalue == pytest.approx(exact.pvalue, abs=0.03)
    assert stored.columns[0].distance == pytest.approx(exact.columns[0].distance)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("x_rows", "fitting"), [(1500, 2**15), (300, 1024)])
def test_the_level_holds_when_both_samples_have_faults(monkeypatch, x_rows, fitting):
    monkeypatch.setattr(bins, "_FITTING_ROWS", (fitting, fitting))
    rng, runs, rejected = np.random.default_rng(0), 1000, 0
    for _ in range(runs):
        table = shipments(rng, 3000)
        table.loc[rng.random(3000) < 0.005, "hours"] = 99999
        table.loc[rng.random(3000) < 0.005, "zone"] = "z9"
        x, y = (part.sort_values("price") for part in (table[:x_rows], table[x_rows:]))
        rejected += compare(x, y, order="independent", n_resamples=99, rng=rng).pvalue <= 0.05
    assert abs(rejected / runs - 0.05) < 3 * np.sqrt(0.05 * 0.95 / runs)
