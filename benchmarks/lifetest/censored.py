"""The speed of failure times, readouts and intervals, and of the default analysis of each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, alone, best_time, headline, overhead, peer_time, versus
from benchmarks.lifetest import peers
from benchmarks.lifetest.simulated import Design, Population, Table
from surestat import lifetest

_STRESSES, _TIMES = (0.0, 0.5, 1.0), (1.0, 2.0, 3.0, 4.0)
_NAMED = {"family": "weibull", "gamma": 0}
_SMALL = {
    "100 failure times and survivors": Design("exact", (4.0,), 100),
    "150 failure times and survivors at 3 stresses": Design("exact", _TIMES, 50, _STRESSES),
    "150 units read out 4 times at 3 stresses": Design("cumulative", _TIMES, 50, _STRESSES),
    "150 irregular intervals at 3 stresses": Design("irregular", _TIMES, 50, _STRESSES),
}


def sweep() -> Iterator[Row]:
    """Time small tests of each kind, a million rows, and lots."""
    for case, design in _SMALL.items():
        yield from _small(case, design)
    yield from _large()
    yield from _lots()


def _table(design: Design, lot_sd: float = 0.0) -> Table:
    return design.run(Population(lot_sd=lot_sd), np.random.default_rng(0))


def _summary(table: Table, **options: Any) -> str:
    return str(lifetest.fit(table, **options))


def _small(case: str, design: Design) -> Iterator[Row]:
    table = _table(design)
    # The peers take readouts only as intervals.
    for_peers = _table(replace(design, kind=design.kind.replace("cumulative", "interval")))
    theirs = {p: peers.warm_time(p, job) for p, job in peers.censored_jobs(for_peers).items()}
    ours = best_time(partial(lifetest.fit, table, **design.options, **_NAMED))
    leads = headline if "survivors at" in case else (lambda row: row)
    for peer, seconds in theirs.items():
        yield leads(versus(f"Weibull fit, {case}", ours, peer, seconds, at_least=30))
    frame = best_time(partial(lifetest.fit, pd.DataFrame(table), **design.options, **_NAMED))
    yield overhead("the same from a pandas frame", frame, "arrays", ours)
    whole = best_time(partial(_summary, table, **design.options))
    name = f"whole default summary (three families, bounds and checks), {case}"
    yield leads(versus(name, whole, "one lifelines fit", theirs["lifelines"], at_least=10))


def _large() -> Iterator[Row]:
    def distinct(rows: int) -> Table:
        rng = np.random.default_rng(0)
        x = rng.choice(_STRESSES, rows)
        life, end = Population().lives(x, np.zeros(rows, int), rng), rng.uniform(1, 6, rows)
        return {"x": x, "time": np.minimum(life, end), "failed": life <= end}

    table, options = distinct(10**6), Design("exact", _TIMES, 1, _STRESSES).options
    ours = best_time(partial(lifetest.fit, table, **options, **_NAMED), budget=1)
    for peer, job in peers.censored_jobs(table).items():
        theirs = peer_time(peer, job, budget=0.1)
        yield headline(
            versus("Weibull fit, a million distinct failure times", ours, peer, theirs, at_least=1)
        )
    smaller = distinct(10**5)
    yield overhead(
        "the same", ours, "100,000", best_time(partial(lifetest.fit, smaller, **options, **_NAMED))
    )
    whole = [best_time(partial(_summary, t, **options), budget=0.1) for t in (table, smaller)]
    yield overhead("whole default summary, a million failure times", whole[0], "100,000", whole[1])


def _lots() -> Iterator[Row]:
    times = []
    for lots in (5, 50):
        design = Design("one-shot", _TIMES, 10, _STRESSES, lots)
        times.append(best_time(partial(_summary, _table(design, 0.3), lot="lot", **design.options)))
    yield alone("whole default summary, 5 lots", times[0])
    yield overhead("whole default summary, 50 lots", times[1], "5", times[0])
