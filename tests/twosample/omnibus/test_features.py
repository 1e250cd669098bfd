"""Each fast step of the default test against a plain one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from surestat._core.data.tables import to_columns
from surestat.twosample import compare
from surestat.twosample._omnibus.features import chunks, loops, sums
from surestat.twosample._omnibus.features import grid as cells
from surestat.twosample._omnibus.features.encoding import fit_encoding
from surestat.twosample._omnibus.features.geometry import fit_geometry
from surestat.twosample._omnibus.features.surprise.scores import fit_surprise
from tests.twosample.tables import customers

FINITE_OR_GAP = st.floats(allow_infinity=False) | st.integers(-3, 3).map(float)


@pytest.mark.parametrize("locate", [cells.locate, loops.locate])
@given(arrays(float, st.integers(2, 600), elements=FINITE_OR_GAP))
def test_the_index_finds_the_cell_that_counting_does(locate, values):
    grid = cells.fit_grid(values[None, ::2])
    expected = (values[:, None] >= grid.lower).sum(1) + (values[:, None] > grid.upper).sum(1)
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
    features = sums.FeatureMap(
        encoding, geometry, fit_surprise(columns, encoding, 3000)[0], 3000, 1
    )
    found = features("x", 3, columns, lambda: 2 * bins, 0, np.arange(3000))
    found = geometry.finish(found.features)

    s = scaled.astype(float)
    exponent = np.square(s[:, None] - s[:128]).sum(2) * geometry.exponents[-2, 0]
    outer, inner = geometry.outer, geometry.inner
    expected = {
        "scaled": s,
        "outliers": np.square(s @ geometry.whitener).mean(1, keepdims=True) ** 2,
        "products": np.einsum("ij,ik->ijk", s, s)[:, *np.triu_indices(3)],
        "absolute products": np.einsum("ij,ik->ijk", s, abs(s) - abs(s).mean(0)).reshape(-1, 9),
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
