import dask.array as da
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.operators import field
from surestat.operators import (
    Aggregation,
    Convolution,
    Nonlocal,
    learn_kernel,
    learn_kernel_from_table,
)
from surestat.operators._noise.spikes import find_spikes, may_hold_spikes
from tests.operators.oracles import bump, coloured, simulate
from tests.support import data_file


def named(fit):
    return {(cell.column, cell.position) for cell in fit.left_out}


@pytest.mark.parametrize(
    ("column", "places", "value"),
    [
        ("f", [700], 0),
        ("f", [700, 701, 702, 703, 704], 0),
        ("f", range(100, 3000, 11), -999),
        ("u", [700], -999),
        ("u", [1530, 2000], 9999),
        ("u", range(700, 710), -999),
    ],
)
def test_bad_cells_are_named_and_treated_as_gaps_and_the_storm_stays(column, places, value):
    u, f, _ = field.stormy_record(np.random.default_rng(0))
    signal = {"u": u, "f": f}[column]
    signal[places] = np.nan
    expected = learn_kernel(u, f, Convolution(40))
    signal[places] = value
    fit = learn_kernel(u, f, Convolution(40))
    assert expected.left_out == ()
    assert named(fit) == {(column, place) for place in places}
    assert_allclose(fit.band(), expected.band(), atol=1e-9)
    assert (signal[places] == value).all()


def test_a_row_that_is_lost_whole_is_no_storm():
    u, f, kernel = field.stormy_record(np.random.default_rng(1))
    u[700] = f[700] = -999
    fit = learn_kernel(u, f, Convolution(40))
    assert ("u", 700) in named(fit)
    assert_allclose(fit.kernel, kernel, atol=0.03)


def test_a_spike_that_is_small_beside_slow_noise_is_found():
    rng = np.random.default_rng(2)
    u = rng.normal(size=3000)
    f = field.convolve(u, bump(10)) + coloured(rng, (6000,), 0.999)[3000:]
    f[1000] += 2
    assert named(learn_kernel(u, f, Convolution(10))) == {("f", 1000)}


def test_rare_pulses_are_the_input():
    rng = np.random.default_rng(3)
    u = 1e-4 * rng.normal(size=2000)
    u[[300, 1200]] = 1
    fit = learn_kernel(
        u, field.convolve(u, bump(20)) + 0.05 * rng.normal(size=2000), Convolution(20)
    )
    assert fit.left_out == ()
    assert fit.relative_error(bump(20)) < 0.1


def test_a_bad_cell_does_not_make_an_idle_input_look_well_known():
    u, f = np.random.default_rng(4).normal(size=(2, 1000))
    u[500] = -999
    assert named(learn_kernel(u, f, Convolution(10))) == {("u", 500)}
    assert learn_kernel(u, f, Convolution(10), outliers="none").left_out == ()


def test_a_bad_covariate_is_left_out():
    u, f = simulate(Convolution(8), bump(8), shape=(1, 800))
    heat = np.random.default_rng(5).normal(size=f.shape)
    f += heat
    heat[0, 300] = -999
    fit = learn_kernel(u, f, Convolution(8), covariates={"heat": heat})
    assert named(fit) == {("heat", 300)}
    assert fit.covariates["heat"].value == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("kind", [Convolution, Nonlocal, Aggregation])
@pytest.mark.parametrize("wrap", [np.asarray, list, lambda a: da.from_array(a, chunks=(3, -1))])
def test_cells_are_found_in_any_record_of_any_operator(kind, wrap):
    u, f = simulate(kind(12), bump(12))
    u[4, 100], f[7, 200] = -999, 9999
    fit = learn_kernel(wrap(u), wrap(f), kind(12))
    assert [(c.column, c.record, c.position, c.value) for c in fit.left_out] == [
        ("u", 4, 100, -999),
        ("f", 7, 200, 9999),
    ]
    assert fit.relative_error(bump(12)) < 0.03
    assert np.nanmax(np.abs(fit.predict(u[4]))) < 3 * np.nanmax(np.abs(f[4]))


def test_so_many_bad_inputs_that_they_must_be_interpolated_withdraw_the_guarantee():
    u, f, _ = field.stormy_record(np.random.default_rng(6))
    u[7::23] = -999
    fit = learn_kernel(u, f, Convolution(40))
    assert len(fit.left_out) == len(u[7::23])
    assert "were interpolated" in fit.guarantee.statement
    assert fit.guarantee.kind == "none"


@given(st.integers(0, 2**32), st.floats(0, 0.999), st.integers(0, 499), st.floats(1e-6, 1e6))
def test_a_spike_is_found_wherever_it_is_and_a_step_is_not(seed, memory, place, unit):
    series = coloured(np.random.default_rng(seed), (500,), memory)
    stepped = series + 100 * series.std() * (np.arange(500) >= 250)
    assert not len(find_spikes(unit * stepped))
    series[place] += 100 * series.std()
    assert may_hold_spikes(unit * series, np.empty(0, int))
    assert find_spikes(unit * series).tolist() == [place]


@pytest.mark.slow
@pytest.mark.parametrize(("column", "value"), [("head", 0.0), ("rr", -999.0)])
def test_one_bad_cell_does_not_change_the_gain_of_a_well(column, value):
    table = pl.read_csv(data_file("operators/groundwater_germany.csv"), infer_schema_length=None)
    table = table.with_columns(table[column].clone().scatter(6500, value))
    fit = learn_kernel_from_table(table, Convolution(365), inputs=["rr", "et"], target="head")
    assert named(fit) == {(column, 6500)}
    assert fit.gain(input="rr").value == pytest.approx(0.41, abs=0.02)
