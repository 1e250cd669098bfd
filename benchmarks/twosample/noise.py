"""Alternatives in which only the noise around a structure grows, or grows in some places."""

import numpy as np
from numpy.random import Generator

from benchmarks.twosample.alternatives import Alternative, Array, Pair, bundled_table, tilted_axes


def _around(rng: Generator, structure: Array, noise: Array | float, growth: Array | float) -> Pair:
    """Add noise to 2n points, `growth` times as much in the second half."""
    n = len(structure) // 2
    factor = np.where(np.arange(2 * n)[:, None] < n, 1, growth)
    rows = structure + noise * factor * rng.standard_normal(structure.shape)
    return rows[:n], rows[n:]


def line(rng: Generator, n: int) -> Pair:
    """Thicken a line in 8 dimensions."""
    return _around(rng, rng.standard_normal((2 * n, 1)) @ tilted_axes(8, 0)[:1], 0.02, 1.12)


def subspace(rng: Generator, n: int) -> Pair:
    """Thicken a subspace of 4 dimensions in 60."""
    return _around(rng, rng.standard_normal((2 * n, 4)) @ tilted_axes(60, 0)[:4], 0.02, 1.04)


def wave(rng: Generator, n: int) -> Pair:
    """Thicken a sine curve in the plane."""
    t = rng.uniform(0, 12, 2 * n)
    return _around(rng, np.column_stack([t, np.sin(t)]), 0.08, 1.6)


def helix(rng: Generator, n: int) -> Pair:
    """Thicken a helix that is tilted in 6 dimensions."""
    t = rng.uniform(0, 15, 2 * n)
    curve = np.column_stack([np.cos(t), np.sin(t), t / 5])
    return _around(rng, curve @ tilted_axes(6, 0)[:3], 0.04, 1.17)


def sphere(rng: Generator, n: int) -> Pair:
    """Thicken a sphere in 4 dimensions."""
    z = rng.standard_normal((2 * n, 4))
    return _around(rng, z / np.linalg.norm(z, axis=1, keepdims=True), 0.04, 1.8)


def tight_clusters(rng: Generator, n: int) -> Pair:
    """Widen 20 tight clusters in 5 dimensions."""
    centres = np.random.default_rng(0).standard_normal((20, 5))
    return _around(rng, centres[rng.integers(0, 20, 2 * n)], 0.02, 1.15)


def tightest_cluster(rng: Generator, n: int) -> Pair:
    """Widen only the tightest of three clusters, whose scales are 1, 0.1 and 0.01."""
    which = rng.integers(0, 3, (2 * n, 1))
    centres = np.array([[0, 0, 0, 0], [3, 0, 1, 0], [0, 3, 0, 1]])[which[:, 0]]
    return _around(rng, centres, 0.1**which, np.where(which == 2, 1.4, 1))


def many_scales(rng: Generator, n: int) -> Pair:
    """Widen five clusters in 6 dimensions, whose scales run from 1 to 0.0001."""
    which = rng.integers(0, 5, (2 * n, 1))
    return _around(rng, 3 * np.eye(6)[which[:, 0]], 0.1**which, 1.15)


def funnel(rng: Generator, n: int) -> Pair:
    """Widen the narrow half of a funnel in 8 dimensions."""
    depth = rng.standard_normal((2 * n, 1))
    noise = np.exp(1.5 * depth) * (np.arange(8) > 0)
    return _around(rng, depth * (np.arange(8) == 0), noise, np.where(depth < 0, 1.3, 1))


def noise_moves(rng: Generator, n: int) -> Pair:
    """Let the noise around a line in 4 dimensions grow at one end and shrink at the other."""
    t = rng.uniform(-1, 1, (2 * n, 1))
    return _around(rng, t * np.ones(4), 0.03, np.exp(0.4 * t))


def noisy_digits(rng: Generator, n: int) -> Pair:
    """Add more noise to each pixel of the digit images."""
    rows = bundled_table("digits")[0]
    return _around(rng, rng.permutation(rows)[: 2 * n], 1.0, 1.08)


def nested(rng: Generator, n: int) -> Pair:
    """Widen the middle one of three scales around one centre, in 10 dimensions."""
    which = rng.integers(0, 3, (2 * n, 1))
    return _around(rng, np.zeros((2 * n, 10)), 0.05**which, np.where(which == 1, 1.25, 1))


NOISE: dict[str, Alternative] = {
    f.__name__: f
    for f in (
        line,
        subspace,
        wave,
        helix,
        sphere,
        tight_clusters,
        tightest_cluster,
        many_scales,
        funnel,
        noise_moves,
        noisy_digits,
        nested,
    )
}
