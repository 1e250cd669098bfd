"""Further alternatives: `TUNING` helped to choose the weights, and `FRESH` is only scored."""

import numpy as np
from numpy.random import Generator

from benchmarks.twosample.alternatives import (
    Alternative,
    Array,
    Pair,
    bundled_table,
    customers,
    embeddings,
    normal_pair,
    split_table,
)


def new_cluster(rng: Generator, n: int) -> Pair:
    """Add an unseen topic to 24 others among 96-dimensional embeddings."""
    before, after = np.r_[np.ones(24), 0.0], np.r_[np.ones(24), 1.9]
    return embeddings(rng, n, 96, 0.5, before), embeddings(rng, n, 96, 0.5, after)


def alternating_means(rng: Generator, n: int) -> Pair:
    """Move ten means a little, up and down in turn."""
    x, y = normal_pair(rng, n, 10)
    return x, y + 0.12 * (-1) ** np.arange(10)


def one_spread(rng: Generator, n: int) -> Pair:
    """Widen one of 15 columns by a third."""
    x, y = normal_pair(rng, n, 15)
    y[:, 3] *= 1.33
    return x, y


def flatter_category(rng: Generator, n: int) -> Pair:
    """Even out the eight levels of a one-hot variable."""

    def draw(power: float) -> Array:
        odds = np.arange(1.0, 9) ** -power
        changed = np.eye(8)[rng.choice(8, n, p=odds / odds.sum())]
        return np.hstack([changed, np.eye(4)[rng.integers(0, 4, n)], rng.standard_normal((n, 4))])

    return draw(1.0), draw(0.55)


def signed_factor(rng: Generator, n: int) -> Pair:
    """Give 12 columns a weak common factor, with loadings of either sign."""
    x, y = normal_pair(rng, n, 12)
    loadings = np.sqrt(0.11) * rng.choice([-1, 1], 12)
    return x, np.sqrt(0.89) * y + loadings * rng.standard_normal((n, 1))


def quiet_state_moves(rng: Generator, n: int) -> Pair:
    """Move a tight cluster, away from the centre, by a small part of its own width."""

    def draw(offset: float) -> Array:
        quiet, noise = rng.random((n, 1)) < 0.25, rng.standard_normal((n, 6))
        return np.where(quiet, 1 + 0.02 * (noise + offset), noise)

    return draw(0.0), draw(0.5)


def ring_thickens(rng: Generator, n: int) -> Pair:
    """Make a thin ring in the plane more than twice as thick."""

    def draw(thickness: float) -> Array:
        angle, radius = rng.uniform(0, 2 * np.pi, n), 1 + thickness * rng.standard_normal(n)
        return np.column_stack([np.cos(angle), np.sin(angle)]) * radius[:, None]

    return draw(0.03), draw(0.07)


def bots_arrive(rng: Generator, n: int) -> Pair:
    """Replace 6% of the customers by near copies of one of them."""
    x, y = customers(rng, n), customers(rng, n)
    bots = rng.random(n) < 0.06
    y[bots] = y[0]
    y[bots, 6:] += 0.05 * rng.standard_normal((bots.sum(), 2))
    return x, y


def topic_vanishes(rng: Generator, n: int) -> Pair:
    """Remove one of 14 topics from 256-dimensional embeddings."""
    return embeddings(rng, n, 256, 0.6, np.ones(14)), embeddings(
        rng, n, 256, 0.6, np.r_[0, np.ones(13)]
    )


def smooth_curves_rise(rng: Generator, n: int) -> Pair:
    """Shift random walks of 40 steps along their first mode."""
    x, y = normal_pair(rng, n, 40)
    return x.cumsum(axis=1), (y + 0.06 * np.cos(np.linspace(0, np.pi / 2, 40))).cumsum(axis=1)


def one_skewed(rng: Generator, n: int) -> Pair:
    """Skew one of eight columns, and keep its mean and variance."""
    x, y = normal_pair(rng, n, 8)
    y[:, 0] = (rng.gamma(2.5, size=n) - 2.5) / np.sqrt(2.5)
    return x, y


def three_way_parity(rng: Generator, n: int) -> Pair:
    """Tie the signs of three of five columns in 45% of rows; all pairs stay independent."""
    x, y = normal_pair(rng, n, 5)
    tied = rng.random(n) < 0.45
    y[tied, 2] = np.abs(y[tied, 2]) * np.sign(y[tied, 0] * y[tied, 1])
    return x, y


def sensor_saturates(rng: Generator, n: int) -> Pair:
    """Cap one of 12 columns at its 93rd percentile."""
    x, y = normal_pair(rng, n, 12)
    y[:, 0] = np.minimum(y[:, 0], 1.48)
    return x, y


def digits_shifted(rng: Generator, n: int) -> Pair:
    """Shift 10% of the digit images one pixel to the right."""
    x, y = split_table(rng, n, bundled_table("digits")[0])
    moved = rng.random(n) < 0.1
    y[moved] = np.roll(y[moved].reshape(-1, 8, 8), 1, axis=2).reshape(-1, 64)
    return x, y


def diabetes_older(rng: Generator, n: int) -> Pair:
    """Make older patients more common in the diabetes table."""
    rows, _ = bundled_table("diabetes")
    return split_table(rng, n, rows, 0.33 * (rows[:, 0] - rows[:, 0].mean()) / rows[:, 0].std())


TUNING: dict[str, Alternative] = {
    f.__name__: f
    for f in (new_cluster, alternating_means, one_spread, flatter_category, signed_factor)
}
FRESH: dict[str, Alternative] = {
    f.__name__: f
    for f in (
        quiet_state_moves,
        ring_thickens,
        bots_arrive,
        topic_vanishes,
        smooth_curves_rise,
        one_skewed,
        three_way_parity,
        sensor_saturates,
        digits_shifted,
        diabetes_older,
    )
}
