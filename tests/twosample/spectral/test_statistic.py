"""The fast statistic against the definitions, written out plainly."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from surestat import InputError
from surestat.twosample import oracle_threshold, spectral_statistic
from surestat.twosample._resampling import row_permutations
from surestat.twosample._resampling.row_permutations import RowPermutations
from surestat.twosample._spectral import statistic
from surestat.twosample._spectral.filters import Filter
from surestat.twosample._spectral.kernels import KERNELS

FILTERS = {
    "tikhonov": lambda e, lam: 1 / (e + lam),
    "showalter": lambda e, lam: (1 - np.exp(-e / lam)) / e if e > 1e-11 else 1 / lam,
    "cutoff": lambda e, lam: 1 / e if e >= lam else 0.0,
}
GRAMS = {
    "gaussian": lambda rows, h: rbf_kernel(rows, gamma=1 / (2 * h)),
    "laplace": lambda rows, h: laplacian_kernel(rows, gamma=1 / h),
}


def mmd(gram, n):
    xx, yy, xy = gram[:n, :n], gram[n:, n:], gram[:n, n:]
    return sum(block[~np.eye(len(block), dtype=bool)].mean() for block in (xx, yy)) - 2 * xy.mean()


def plain_statistic(features, n, m, name, lam):
    """`features` has the rows of x, then of y, then of z."""
    eigenvalues, vectors = np.linalg.eigh(np.cov(features[n + m :].T))
    weights = vectors @ np.diag([FILTERS[name](e, lam) for e in eigenvalues]) @ vectors.T
    return mmd(features[: n + m] @ weights @ features[: n + m].T, n)


def fourier_features(rows, frequencies):
    angles = rows @ frequencies.T
    return np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(len(frequencies))


def exact_features(rows, kernel, h):
    """A square root of the Gram matrix is a feature map for these rows."""
    eigenvalues, vectors = np.linalg.eigh(GRAMS[kernel](rows, h))
    return vectors * np.sqrt(np.maximum(eigenvalues, 0))


@pytest.mark.parametrize(
    ("name", "expected"), [("tikhonov", 0.352338823846094), ("showalter", 0.338648156389873)]
)
def test_worked_value(name, expected):
    samples = [0, 1, 2], [1.5, 3, 4, 5], [0.5, 2.5, 3.5]
    value = spectral_statistic(*samples, frequencies=[0.5, 1.3], regularization=0.1, filter=name)
    assert value == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("form", ["fourier", *GRAMS])
@given(
    sizes=st.tuples(*[st.integers(2, 14)] * 3),
    columns=st.integers(1, 3),
    lam=st.sampled_from([1e-4, 0.03, 5.0]),
    ties=st.booleans(),
    seed=st.integers(0, 999),
)
def test_statistic_equals_its_definition(name, form, sizes, columns, lam, ties, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(sum(sizes), columns)).round(0 if ties else 9)
    if form == "fourier":
        options = {"frequencies": rng.normal(size=(rng.integers(1, 9), columns))}
        features = fourier_features(rows, options["frequencies"])
    else:
        options = {"kernel": form, "bandwidth": 1.7}
        features = exact_features(rows, form, 1.7)
    samples = np.split(rows, np.cumsum(sizes[:2]))
    value = spectral_statistic(*samples, regularization=lam, filter=name, **options)
    assert value == pytest.approx(plain_statistic(features, *sizes[:2], name, lam), 1e-5, 1e-7)


@pytest.mark.parametrize("exact", [False, True])
def test_every_candidate_and_permutation_across_blocks(monkeypatch, exact):
    monkeypatch.setattr(row_permutations, "BLOCK_ROWS", 7)
    monkeypatch.setattr(statistic, "STRIP_ROWS", 5)
    rng = np.random.default_rng(0)
    x, y, z = (rng.normal(size=(rows, 2)) for rows in (14, 9, 6))
    tested, bandwidths = RowPermutations.of(x, y, 3, rng), np.array([0.3, 4.0])
    g, frequencies = Filter("showalter", np.array([1e-3, 0.2, 3.0])), rng.normal(size=(2, 5, 2))
    if exact:
        fast = statistic.exact_statistics(tested, z, KERNELS["laplace"], bandwidths, g)
    else:
        fast = statistic.fourier_statistics(tested, z, frequencies, g)
    marks = np.concatenate([block.marks() for block in tested.blocks]) == 1
    for i, j, b in np.ndindex(2, 3, 4):
        rows = np.vstack([tested.rows[marks[:, b]], tested.rows[~marks[:, b]], z])
        features = (
            exact_features(rows, "laplace", bandwidths[i])
            if exact
            else fourier_features(rows, frequencies[i])
        )
        plain = plain_statistic(features, 9, 14, "showalter", g.regularizations[j])
        assert fast[i, j, b] == pytest.approx(plain, rel=1e-7)


def test_permutations_are_uniform_across_blocks(monkeypatch):
    monkeypatch.setattr(row_permutations, "BLOCK_ROWS", 2)
    assigned = RowPermutations.of(
        np.zeros((4, 1)), np.zeros((3, 1)), 7000, np.random.default_rng(0)
    )
    marks = np.concatenate([block.marks() for block in assigned.blocks]).T
    assert marks[0].tolist() == [1, 1, 1, 0, 0, 0, 0]
    patterns, counts = np.unique(marks[1:], axis=0, return_counts=True)
    assert {tuple(np.flatnonzero(p)) for p in patterns} == set(itertools.combinations(range(7), 3))
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("kernel", GRAMS)
def test_many_frequencies_give_the_exact_statistic(kernel):
    rng = np.random.default_rng(0)
    x, y, z = rng.normal(size=(3, 25, 2)) + np.array([0, 1.5, 0.7])[:, None, None]
    frequencies = KERNELS[kernel].frequencies(np.array([3.0]), 10_000, 2, rng)[0]
    exact = spectral_statistic(x, y, z, regularization=0.05, kernel=kernel, bandwidth=3.0)
    fourier = spectral_statistic(x, y, z, regularization=0.05, frequencies=frequencies)
    assert fourier == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("name", ["tikhonov", "showalter"])
def test_strong_regularization_leaves_the_plain_mmd(name):
    x, y, z = np.random.default_rng(0).normal(size=(3, 12, 2))
    value = spectral_statistic(x, y, z, regularization=1e9, filter=name, bandwidth=2.0)
    assert 1e9 * value == pytest.approx(mmd(GRAMS["gaussian"](np.vstack([x, y]), 2.0), 12))


def test_oracle_threshold_by_hand():
    # L = 4 and lam l = 8, so the bracket is 4 + 8 + 2 sqrt(2) N2, where N2^2 = 1/4 + 1/4.
    alpha = 8 * np.exp(-4)
    options = {"n_features": 80, "regularization": 0.1, "significance_level": alpha}
    expected = 4 * np.sqrt(3) * 2 / np.sqrt(alpha) * (1 / 100 + 1 / 400) * 14
    assert oracle_threshold([0.1, 0.1, 0], 100, 400, **options) == pytest.approx(expected)
    with pytest.raises(InputError, match="none below 0"):
        oracle_threshold([-0.1], 100, 400, **options)


def test_frequencies_must_fit_the_columns():
    x, y, z = np.random.default_rng(0).normal(size=(3, 5, 2))
    with pytest.raises(InputError, match=r"shape \(l, 2\)"):
        spectral_statistic(x, y, z, regularization=1, frequencies=[0.5, 1.3])
