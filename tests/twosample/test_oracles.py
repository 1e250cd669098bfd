"""Each fast step of the default test against a plain one."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.multitest import multipletests

from surestat._core.data.columns import to_columns
from surestat.twosample import compare
from surestat.twosample._default import cells, chunks, loops, sums
from surestat.twosample._default.bins import deal_rows
from surestat.twosample._default.encoding import fit_encoding
from surestat.twosample._default.geometry import fit_geometry
from surestat.twosample._default.marginals import Marginals, holm, permutation_pvalues
from surestat.twosample._default.pairs import spearman
from surestat.twosample._default.permutations import Labellings
from tests.twosample.tables import customers

FINITE_OR_GAP = st.floats(allow_infinity=False) | st.integers(-3, 3).map(float)


@pytest.mark.parametrize("locate", [cells.locate, loops.locate])
@given(arrays(float, st.integers(2, 600), elements=FINITE_OR_GAP))
def test_the_index_finds_the_cell_that_counting_does(locate, values):
    grid = cells.fit_grid(values[None, ::2])
    expected = (values[:, None] >= grid.edges).sum(1) + (values[:, None] > grid.edges).sum(1)
    expected[np.isnan(values)] = cells.CELLS - 1
    found = locate(grid, 0, values)
    np.testing.assert_array_equal(found.cells, expected)
    np.testing.assert_array_equal(found.counts, np.bincount(expected, minlength=cells.CELLS))


@pytest.mark.parametrize("compiled_from", [0, np.inf])
def test_bin_sums_equal_the_features_added_row_by_row(monkeypatch, compiled_from):
    monkeypatch.setattr(sums, "COMPILED_FROM_VALUES", compiled_from)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 3)).round(3)
    columns = to_columns(values, "x")
    encoding, scaled = fit_encoding(columns, ["number"] * 3)
    geometry = fit_geometry(scaled)
    bins = rng.choice(4, 3000, p=[0.8, 0.05, 0.1, 0.05]).astype(np.uint16)
    found = sums.FeatureMap(encoding, geometry, 3000, 1)("x", 3, columns, lambda: 2 * bins)
    found = geometry.finish(found.features)

    s = scaled.astype(float)
    exponent = np.square(s[:, None] - s[:128]).sum(2) * geometry.exponents[-2, 0]
    outer, inner = geometry.outer, geometry.inner
    expected = {
        "scaled": s,
        "outliers": np.square(s @ geometry.whitener).mean(1, keepdims=True) ** 2,
        "products": np.einsum("ij,ik->ijk", s, s)[:, *np.triu_indices(3)],
        "bends": np.einsum("ij,ik->ijk", s, abs(s) - abs(s).mean(0)).reshape(-1, 9),
        "kernel": np.exp(exponent),
        "neighbourhoods": np.clip((exponent - outer) / (inner - outer), 0, 1),
    }
    members = bins == np.arange(3)[:, None]
    for name, features in expected.items():
        np.testing.assert_allclose(found[name], members @ features, rtol=1e-4, atol=2e-3)
    centred_ranks = 2 * (stats.rankdata(values, axis=0) - 0.5) / 3000 - 1
    np.testing.assert_allclose(
        found["ranks"][..., cells.LOCATION], members @ centred_ranks, atol=0.4
    )


def test_chunk_size_threads_and_compilation_do_not_change_the_pvalue(monkeypatch):
    rng = np.random.default_rng(0)
    x, y = customers(rng, 5000), customers(rng, 3500)
    expected = compare(x, y, rng=1)
    monkeypatch.setattr(sums, "BLOCK_VALUES", 1)
    monkeypatch.setattr(chunks.Chunk, "ROWS", 13)
    small = compare(x, y, rng=1, workers=1)
    assert small.pvalue == expected.pvalue
    assert compare(x, y, rng=1, workers=2).to_dict() == small.to_dict()
    monkeypatch.setattr(sums, "COMPILED_FROM_VALUES", 0)
    assert compare(x, y, rng=1).pvalue == expected.pvalue


def test_dealing_fills_every_bin_and_is_uniform():
    rng, runs = np.random.default_rng(0), 400
    first_bin = np.zeros(601)
    for _ in range(runs):
        bins = deal_rows([(0, 7), (7, 7), (7, 601)], [(0, 500)], rng)
        dealt = np.concatenate([tickets() for tickets in bins.tickets[0]]) // 2
        assert np.bincount(dealt).tolist() == [3] * 200 + [1]
        first_bin += dealt < 20
    assert stats.chisquare(first_bin).pvalue > 0.001


def test_shuffles_keep_the_counts_of_each_stratum_and_have_unit_variance():
    labellings = Labellings(np.array([1, 0, 1, 0, 0, 0, 1], bool), np.array([0, 0, 1, 1, 1, 1, 1]))
    contrasts = np.hstack(list(labellings.shuffled(20_000, np.random.default_rng(0))))
    assert set((contrasts[:2] > 0).sum(0)) == {1}
    assert set((contrasts[2:] > 0).sum(0)) == {2}
    feature = labellings.centre(np.arange(7.0) ** 2)
    assert np.var(feature @ contrasts) == pytest.approx(feature @ feature, rel=0.03)


def test_a_columns_pvalue_agrees_with_all_relabellings():
    feature = np.array([9.0, 7, 8, 3, 6, 1, 5, 2, 4, 0, -1, -2, 3.5, -3])
    feature = (feature - feature.mean()) / np.linalg.norm(feature - feature.mean())
    splits = [abs(feature[list(part)].sum()) for part in combinations(range(14), 5)]
    exact = np.mean(np.array(splits) >= splits[0] - 1e-9)
    column = Marginals(np.arange(1), feature[None, None], np.ones((1, 1)))
    labellings, rng = Labellings(np.arange(14) < 5, np.zeros(14, int)), np.random.default_rng(0)
    found = [permutation_pvalues(column, labellings, 20_000, rng)[0] for _ in range(30)]
    assert np.mean(found) == pytest.approx(exact, rel=0.1)


@given(arrays(float, st.integers(1, 20), elements=st.floats(0, 1)))
def test_holm_agrees_with_statsmodels(pvalues):
    np.testing.assert_allclose(holm(pvalues), multipletests(pvalues, method="holm")[1])


def test_spearman_agrees_with_scipy_and_its_influence_with_the_jackknife():
    rng = np.random.default_rng(0)
    a = rng.poisson(3, 300)
    b = a + rng.poisson(2, 300)
    rho, influence = spearman(a, b)
    assert rho == pytest.approx(stats.spearmanr(a, b).statistic)
    without = [stats.spearmanr(np.delete(a, i), np.delete(b, i)).statistic for i in range(30)]
    np.testing.assert_allclose(
        influence[:30], 299 * (rho - np.array(without)), atol=0.02, rtol=0.02
    )
