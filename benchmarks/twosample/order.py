"""Error rates, power and coverage of `compare` on dependent rows.

Run ``python -m benchmarks.twosample.order [RUNS]`` for the tables of docs/twosample/order.md.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import norm

from benchmarks.twosample.alternatives import Array
from benchmarks.twosample.monitoring import autoregression
from surestat.twosample import compare

Draw = Callable[[np.random.Generator], tuple[Array, Array]]
SHIFT = 0.8  # of the first column, in standard deviations


def _series(rho: float, n: int = 1000, m: int | None = None, columns: int = 4) -> Draw:
    return lambda rng: tuple(autoregression(rng, k, columns, rho) for k in (n, m or n))


def _clusters(count: int, size: int, share: float, rng: np.random.Generator) -> Array:
    effects = rng.normal(size=(2, count, 4)).repeat(size, axis=1)
    return np.sqrt(share) * effects + np.sqrt(1 - share) * rng.normal(size=effects.shape)


def _sorted(rng: np.random.Generator) -> tuple[Array, Array]:
    x, y = (rng.normal(size=(2, 1000, 4)) + rng.normal(size=(2, 1000, 1))) / np.sqrt(2)
    return x[x[:, 1].argsort()], y[y[:, 1].argsort()]


CASES: dict[str, Draw] = {
    "independent, 1,000 rows": _series(0),
    "sorted by a column": _sorted,
    "AR(1) at 0.9": _series(0.9),
    "AR(1) at 0.9, one column": _series(0.9, columns=1),
    "AR(1) at 0.9, 1,000 and 150 rows": _series(0.9, m=150),
    "AR(1) at 0.5, 200 rows": _series(0.5, 200),
    "AR(1) at 0.98": _series(0.98),
    "20 clusters of 100, correlation 0.05": partial(_clusters, 20, 100, 0.05),
    "10 clusters of 100, correlation 0.3": partial(_clusters, 10, 100, 0.3),
    "5 clusters of 100, correlation 0.1": partial(_clusters, 5, 100, 0.1),
}


def _unchanged(draw: Draw, seed: int) -> list[float]:
    rng = np.random.default_rng([14, seed])
    result = compare(*draw(rng), n_resamples=99, rng=rng)
    assert result.row_pvalue is not None
    rejections = [result.row_pvalue <= 0.05, result.pvalue <= 0.05]
    return [*rejections, result.permuted == "blocks", result.guarantee.kind == "none"]


def _shifted(draw: Draw, seed: int) -> list[float]:
    rng = np.random.default_rng([15, seed])
    x, y = draw(rng)
    shift = SHIFT * (np.arange(x.shape[1]) == 0)
    result, truth = compare(x, y + shift, n_resamples=99, rng=rng), 2 * norm.cdf(shift / 2) - 1
    low, high = np.array([column.distance_interval for column in result.columns.values()]).T
    covered = np.all((low <= truth) & (truth <= high))
    return [bool(result.columns[0].how), covered, high[0] - low[0]]


def main(runs: int = 200) -> None:
    """Print one row for each case. A quarter as many runs have a shift."""
    print("| Rows | By rows | Default | Blocks used | Withdrawn | Named | Covered | Width |")
    print("| --- " * 8 + "|")
    for name, draw in CASES.items():
        unchanged = np.mean([_unchanged(draw, seed) for seed in range(runs)], axis=0)
        *shifted, width = np.mean([_shifted(draw, seed) for seed in range(runs // 4)], axis=0)
        cells = " | ".join(f"{100 * rate:.3g}" for rate in (*unchanged, *shifted))
        print(f"| {name} | {cells} | {width:.2f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(int, sys.argv[1:]))
