"""The statistic under every bandwidth, regularisation and labelling, with features or exactly.

It is the unbiased MMD^2 under a regularised kernel: the mean over distinct pairs within x, plus
that within y, less twice that between them. Results have the shape
(bandwidths, regularizations, labellings).
"""

from collections.abc import Callable, Iterator

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats
from surestat.twosample._resampling.row_permutations import Block, RowPermutations
from surestat.twosample._spectral.filters import Filter
from surestat.twosample._spectral.kernels import Kernel

STRIP_ROWS = 128


def fourier_statistics(
    tested: RowPermutations, aside: Floats, frequencies: Floats, g: Filter
) -> Floats:
    """Use the features (cos t.x, sin t.x) / sqrt(l) of `frequencies` (bandwidths, l, columns)."""

    def waves(rows: Floats) -> Floats:
        angles = frequencies @ rows.T
        return np.concatenate([np.cos(angles), np.sin(angles)], axis=1) / angles.shape[1] ** 0.5

    spread = waves(aside)
    # A common shift leaves the statistic as it is, and this one saves digits.
    centre = spread.mean(axis=2, keepdims=True)
    vectors, singular, _ = np.linalg.svd(spread - centre, full_matrices=False)
    excess = g.excess(singular**2 / (len(aside) - 1))

    def norms(features: Floats) -> Floats:
        plain = np.einsum("hfi,hfi->hi", features, features)[:, None]
        return g.at_zero * plain + excess @ (vectors.mT @ features) ** 2

    return _feature_mmd(tested, lambda rows: waves(rows) - centre, norms)


def exact_statistics(
    tested: RowPermutations, aside: Floats, kernel: Kernel, bandwidths: Floats, g: Filter
) -> Floats:
    """Use the kernel itself, and the covariance's eigenfunctions as features."""

    def similarities(rows: Floats) -> Floats:
        return np.expm1(kernel.exponents(aside, rows) / bandwidths[:, None, None])

    eigenvalues, coefficients = _eigenfunctions(similarities(aside))
    excess = g.excess(eigenvalues)
    correction = _feature_mmd(
        tested, lambda rows: coefficients @ similarities(rows), lambda f: excess @ f**2
    )
    return g.at_zero * _kernel_mmd(tested, kernel, bandwidths)[:, None] + correction


def _eigenfunctions(gram: Floats) -> tuple[Floats, Floats]:
    """Return the covariance's eigenvalues, and unit eigenfunctions as weights on k(aside, .)."""
    count = gram.shape[1]
    gram = gram - gram.mean(axis=1, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh((gram - gram.mean(axis=2, keepdims=True)) / (count - 1))
    resolved = eigenvalues > count * np.finfo(float).eps * eigenvalues[:, -1:]
    lengths = np.sqrt(np.where(resolved, eigenvalues * (count - 1), np.inf))
    centred = vectors.mT - vectors.mT.mean(axis=2, keepdims=True)
    return eigenvalues * resolved, centred / lengths[:, :, None]


def _feature_mmd(
    tested: RowPermutations, features: Callable[[Floats], Floats], norms: Callable[[Floats], Floats]
) -> Floats:
    """Sum over a set's distinct pairs as the norm of its sum, less the norms of its rows.

    `features` gives (bandwidths, features, rows); `norms` turns the middle axis of such an array
    into squared norms, one for each regularisation.
    """

    def block_sums(block: Block) -> tuple[Floats, Floats]:
        values = features(block.rows)
        terms = np.concatenate([values, norms(values)], axis=1)
        # One product serves all the bandwidths, regularisations and permutations.
        marked = terms.reshape(-1, len(block.rows)) @ block.marks()
        return marked.reshape(*terms.shape[:2], -1), terms.sum(axis=2, keepdims=True)

    def pairs(sums: Floats) -> Floats:
        return norms(sums[:, :width]) - sums[:, width:]

    width = features(tested.rows[:1]).shape[1]
    marked, pooled = _add_up(tested.map(block_sums, tested.blocks))
    return _unbiased_mmd(pairs(marked), pairs(pooled - marked), pairs(pooled), *tested.sizes)


def _kernel_mmd(tested: RowPermutations, kernel: Kernel, bandwidths: Floats) -> Floats:
    """Return the plain MMD^2 (bandwidths, labellings), by strips of half the Gram matrix."""
    rows, marks = tested.rows, np.concatenate([block.marks() for block in tested.blocks])

    def strip_sums(strip: slice) -> tuple[Floats, Floats]:
        within = np.empty((len(bandwidths), marks.shape[1]))
        degrees = np.zeros((len(bandwidths), len(rows)))
        onward = slice(strip.start, None)
        exponents = np.triu(kernel.exponents(rows[strip], rows[onward]), 1)
        for i, bandwidth in enumerate(bandwidths):
            # The kernel less one has the same MMD, and is 0 at the pairs that triu left out.
            gram = np.expm1(exponents / bandwidth)
            within[i] = 2 * np.einsum("ib,ib->b", marks[strip], gram @ marks[onward])
            degrees[i, strip] += gram.sum(axis=1)
            degrees[i, onward] += gram.sum(axis=0)
        return within, degrees

    within, degrees = _add_up(tested.map(strip_sums, blocks(len(rows), STRIP_ROWS)))
    pooled = degrees.sum(axis=1, keepdims=True)
    return _unbiased_mmd(within, pooled - 2 * degrees @ marks + within, pooled, *tested.sizes)


def _add_up(parts: Iterator[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    first, second = next(parts)
    for more_first, more_second in parts:
        first += more_first
        second += more_second
    return first, second


def _unbiased_mmd(within_x: Floats, within_y: Floats, pooled: Floats, n: int, m: int) -> Floats:
    """Combine sums over ordered pairs of distinct rows."""
    between = pooled - within_x - within_y
    return within_x / (n * (n - 1)) + within_y / (m * (m - 1)) - between / (n * m)
