"""The speed of the published two-sample test: one part of the twosample sweep."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import Row, alone, best_time, overhead, peak_megabytes, second_core
from surestat.twosample import spectral_test

_BANDWIDTHS, _LABELLINGS, _FREQUENCIES = 9, 1000, 32


def sweep() -> Iterator[Row]:
    """Time both forms, with their defaults, against their matrix products."""
    x, y = np.random.default_rng(0).normal(size=(2, 50_000, 10))
    fourier = partial(spectral_test, n_features=_FREQUENCIES, rng=0)
    exact = partial(spectral_test, x[:2000], y[:2000], n_features=None, rng=0)
    small = best_time(lambda: fourier(x[:5000], y[:5000]))
    large = best_time(lambda: fourier(x, y))
    yield alone("spectral_test, 200 rows a side", best_time(lambda: fourier(x[:200], y[:200])))

    case = "spectral_test, 50,000 rows a side"
    product = _product_time(_BANDWIDTHS * 2 * _FREQUENCIES * 2 * len(x))
    yield overhead(case, large, "features times labellings", product, at_most=3)
    yield overhead(case, large, "5,000 rows a side", small, at_most=12)
    yield second_core(case, lambda: fourier(x, y), rounds=2)
    yield alone(f"{case}, memory", peak_megabytes(lambda: fourier(x, y)), unit="MB")
    frames = pl.DataFrame(x[:5000]), pl.DataFrame(y[:5000])
    framed = best_time(lambda: fourier(*frames))
    yield overhead("spectral_test, frames of 5,000 rows", framed, "arrays", small, at_most=1.3)

    case, one = "exact spectral_test, 2,000 rows a side", best_time(exact)
    product = _product_time(_BANDWIDTHS * 3600**2 // 2)
    yield overhead(case, one, "half the Gram matrices times labellings", product, at_most=3)
    yield second_core(case, exact, rounds=2)


def _product_time(entries: int) -> float:
    """Return the time to multiply a matrix with this many entries by the labellings."""
    left, right = np.ones((1000, 1000)), np.ones((1000, _LABELLINGS))
    return best_time(lambda: left @ right) * entries / left.size
