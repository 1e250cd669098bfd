"""Coverage for each kind of data, and of the default: ``python -m benchmarks.lifetest.coverage``.

It rewrites four tables of docs/lifetest/coverage.md, or those that are named as arguments, and
takes about ten minutes.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.lifetest.simulated import DISTRIBUTIONS, Design, Population, expecting, repeat
from benchmarks.pages import DOCS, markdown_table, write_section

_RUNS = 1000
_STRESSES, _TIMES = (0.0, 0.5, 1.0), (1.0, 2.0, 4.0)

Rows = Iterator[list[str]]


def _shares(outcomes: np.ndarray) -> list[str]:
    return [f"{share:.3f}" for share in outcomes.mean(axis=0)]


def _kinds() -> Rows:
    yield [
        "Kind",
        "Family",
        "Devices",
        "Stresses",
        "Expected failures",
        "Lower",
        "Upper",
        "No estimate",
    ]
    settings = (
        ("weibull", 5, 50, (0.0,)),
        ("lognormal", 7, 10, (0.0,)),
        ("loglogistic", 15, 10, _STRESSES),
    )
    for kind in ("one-shot", "cumulative", "exact", "irregular"):
        for family, failures, devices, stresses in settings:
            devices *= 2 if kind == "one-shot" else 1
            population = Population(family)
            design = expecting(kind, population, failures, devices, stresses=stresses)
            truth = population.quantile(0.1, design.use)

            def covers(fit: Any, family: str = family, truth: float = truth) -> tuple[bool, bool]:
                life = fit(family=family, gamma=0).quantile(
                    0.1, side="two-sided", confidence_level=0.9
                )
                return life.low <= truth, truth <= life.high

            outcomes = repeat(design, population, _RUNS, covers)
            sizes = map(str, (devices * len(stresses), len(stresses), failures))
            name = kind.replace("irregular", "irregular intervals")
            yield [name, family, *sizes, *_shares(outcomes), f"{1 - len(outcomes) / _RUNS:.0%}"]


def _families() -> Rows:
    yield ["True family", "Devices a cell", "B10", "B1", "Mission", "Price, B10", "Price, B1"]
    for family in DISTRIBUTIONS:
        for devices in (10, 100):
            population = Population(family)
            design = Design("one-shot", _TIMES, devices, _STRESSES)
            truths = [population.quantile(p, design.use) for p in (0.1, 0.01, 0.03)]

            def measure(fit: Any, family: str = family, truths: list[float] = truths) -> list[Any]:
                default, knowing = fit(), fit(family=family, gamma=0)
                lows = default.quantile([0.1, 0.01]).low
                prices = lows / np.maximum(knowing.quantile([0.1, 0.01]).low, 1e-300)
                return [*(lows <= truths[:2]), default.reliability(truths[2]).low <= 0.97, *prices]

            outcomes = repeat(design, population, _RUNS, measure)
            prices = [f"{price:.2f}" for price in np.median(outcomes[:, 3:], axis=0)]
            yield [family, str(devices), *_shares(outcomes[:, :3]), *prices]


def _duds() -> Rows:
    yield [
        "Duds",
        "B10, default",
        "B10, Weibull without duds",
        "Duds in the estimate",
        "Median bound / truth",
    ]
    design = Design("one-shot", tuple(range(1, 16)), 100)
    for duds in (0, 0.01, 0.02, 0.04):
        population = Population("weibull", np.log(25), 0, 6, duds)
        truth = population.quantile(0.1)

        def measure(fit: Any, truth: float = truth) -> list[Any]:
            default = fit()
            low, plain = (f.quantile(0.1).low for f in (default, fit(family="weibull", gamma=0)))
            return [low <= truth, plain <= truth, default.duds > 0, low / truth]

        outcomes = repeat(design, population, _RUNS, measure)
        yield [f"{duds:.0%}", *_shares(outcomes[:, :3]), f"{np.median(outcomes[:, 3]):.2f}"]


def _lots() -> Rows:
    yield ["Kind", "Lots", "Devices a lot", "Sd of log life", "Shape", "With `lot`", "Without"]
    for design, sd, shape in (
        (Design("one-shot", _TIMES, 10, _STRESSES, 5), 0.3, 3),
        (Design("one-shot", _TIMES, 100, _STRESSES, 5), 0.3, 2),
        (Design("exact", (100.0,), 20, lots=5), 0.3, 6),
        (Design("exact", (4.0,), 30, lots=3), 0.3, 2),
    ):
        population = Population(shape=shape, lot_sd=sd)
        truth = population.quantile(0.1, design.use)

        def covers(fit: Any, truth: float = truth) -> list[bool]:
            fits = (fit(family="weibull", gamma=0, lot=lot) for lot in ("lot", None))
            return [f.quantile(0.1).low <= truth for f in fits]

        size = design.devices * len(design.stresses) * len(design.times)
        shares = _shares(repeat(design, population, _RUNS // 2, covers))
        yield [design.kind, *map(str, (design.lots, size, sd, shape)), *shares]


def main() -> None:
    """Simulate, and rewrite the tables."""
    tables = {"kinds": _kinds, "families": _families, "duds": _duds, "lots": _lots}
    for name in sys.argv[1:] or tables:
        header, *rows = tables[name]()
        write_section(DOCS / "lifetest" / "coverage.md", name, markdown_table(header, rows))


if __name__ == "__main__":
    main()
