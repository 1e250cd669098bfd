"""Power of the default test at level 0.05, beside that of other tests on the same samples.

Run ``python -m benchmarks.twosample.power [GROUP ...] [--runs N] [--peer-runs N]``. The groups
design, check, fresh and noise have 200 rows a side. The groups faults and fresh-faults plant each
kind of pipeline fault in each of ten real tables, at 4,000 rows a side.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import cyclopts
import numpy as np
from numpy.random import Generator

from benchmarks.pages import markdown_table
from benchmarks.twosample import faults, peers
from benchmarks.twosample.alternatives import CHECK, DESIGN, Alternative
from benchmarks.twosample.noise import NOISE
from benchmarks.twosample.variants import FRESH
from surestat.twosample import compare

Test = Callable[[Any, Any, Generator], float]
Draw = Callable[[int], tuple[Any, Any]]

_ALTERNATIVES = {"design": DESIGN, "check": CHECK, "fresh": FRESH, "noise": NOISE}
_TABLES = {"faults": list(faults.DESIGN), "fresh-faults": list(faults.CHECK)}


def surestat(x: Any, y: Any, rng: Generator) -> float:
    """Return the default test's p-value."""
    return compare(x, y, rng=rng).pvalue


def power(test: Test, draw: Draw, runs: int) -> float:
    """Return the percent of the first `runs` data sets that a test rejects."""
    pvalues = [test(*draw(i), np.random.default_rng([1, i])) for i in range(runs)]
    return 100 * float(np.mean(np.array(pvalues) <= 0.05))


def table(group: str, runs: int, peer_runs: int) -> str:
    """Return the power of each test on each member of a group, and the means."""
    others = [peers.mmdagg, peers.energy, peers.ks_bonferroni]
    tests = {surestat: runs} | dict.fromkeys(
        [peers.classifier] if group in _TABLES else others, peer_runs
    )
    tests = {test: count for test, count in tests.items() if count}
    rows = {name: [power(t, draw, n) for t, n in tests.items()] for name, draw in _draws(group)}
    rows["**mean**"] = np.mean([row for name, row in rows.items() if name != "nothing"], axis=0)
    cells = ([name, *(f"{value:.1f}" for value in row)] for name, row in rows.items())
    return markdown_table([group, *(test.__name__ for test in tests)], cells)


def _draws(group: str) -> Iterator[tuple[str, Draw]]:
    if group in _TABLES:
        for fault in [*faults.FAULTS, faults.nothing]:
            yield fault.__name__, partial(_planted, _TABLES[group], fault)
    else:
        for name, alternative in _ALTERNATIVES[group].items():
            yield name, partial(_simulated, alternative)


def _simulated(alternative: Alternative, i: int) -> tuple[Any, Any]:
    return alternative(np.random.default_rng(i), 200)


def _planted(tables: Sequence[str], fault: faults.Fault, i: int) -> tuple[Any, Any]:
    # The seeds below 100 served to design the test.
    return faults.draw(tables[i % len(tables)], fault, 100 + i)


def main(*groups: str, runs: int = 200, peer_runs: int = 50) -> None:
    """Print a table for each group, by default for all."""
    warnings.simplefilter("ignore")
    for group in groups or (*_ALTERNATIVES, *_TABLES):
        print(table(group, runs, peer_runs), end="\n\n", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
