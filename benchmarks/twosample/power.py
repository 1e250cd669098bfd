"""Power of the default test at level 0.05, on 200 rows a side.

Run ``python -m benchmarks.twosample.power [--runs N] [--peers FILE]``. The energy test and the
per-column Kolmogorov-Smirnov test run on the same samples. FILE is a CSV with a column
``alternative`` and the power, in percent, of other tests; its figures replace those two.
"""

import csv
import warnings
from collections.abc import Iterator
from pathlib import Path

import cyclopts
import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import ks_2samp

from benchmarks.pages import markdown_table
from benchmarks.twosample.alternatives import CHECK, DESIGN, Alternative, Array
from benchmarks.twosample.variants import FRESH
from surestat.twosample import compare

_PEERS = ("mmdfuse", "mmdagg", "energy", "ks_bonferroni")


def energy(x: Array, y: Array, rng: np.random.Generator) -> float:
    """Return the permutation p-value of the energy distance between samples of one size."""
    signs = np.repeat(np.float32([1, -1]), len(x))
    signs = np.vstack([signs, rng.permuted(np.tile(signs, (199, 1)), axis=1)])
    distances = squareform(pdist(np.vstack([x, y]))).astype(np.float32)
    statistics = -(signs @ distances * signs).sum(axis=1)
    return float(np.mean(statistics >= statistics[0]))


def ks_bonferroni(x: Array, y: Array, _: np.random.Generator) -> float:
    """Return the smallest per-column p-value, times the number of columns."""
    widest = ks_2samp(x, y, method="asymp").statistic.argmax()
    return ks_2samp(x[:, widest], y[:, widest]).pvalue * x.shape[1]


def surestat(x: Array, y: Array, rng: np.random.Generator) -> float:
    """Return the default test's p-value."""
    return compare(x, y, rng=rng).pvalue


def measure(draw: Alternative, runs: int, known: dict[str, float]) -> dict[str, float]:
    """Return each test's power in percent. Data set i comes from ``default_rng(i)``."""
    tests = [surestat] if known else [surestat, energy, ks_bonferroni]
    pvalues = []
    for i in range(runs):
        x, y = draw(rng := np.random.default_rng(i), 200)
        pvalues.append([test(x, y, rng) for test in tests])
    power = 100 * np.mean(np.array(pvalues) <= 0.05, axis=0)
    return {test.__name__: p for test, p in zip(tests, power, strict=True)} | known


def tables(runs: int, peers: dict[str, dict[str, float]]) -> Iterator[str]:
    """Yield a table for each group of alternatives, with its means."""
    for title, group in (("design", DESIGN), ("check", CHECK), ("fresh", FRESH)):
        rows = {name: measure(draw, runs, peers.get(name, {})) for name, draw in group.items()}
        tests = list(next(iter(rows.values())))
        rows["**mean**"] = {t: np.mean([row[t] for row in rows.values()]) for t in tests}
        cells = ([name, *(f"{row[t]:.1f}" for t in tests)] for name, row in rows.items())
        yield markdown_table([f"{title} group", *tests], cells)


def main(*, runs: int = 200, peers: Path | None = None) -> None:
    """Print the tables."""
    warnings.simplefilter("ignore")
    listed = csv.DictReader(peers.read_text().splitlines()) if peers else ()
    known = {row["alternative"]: {p: float(row[p]) for p in _PEERS if p in row} for row in listed}
    for table in tables(runs, known):
        print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
