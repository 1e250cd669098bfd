"""Power and time against the number of random frequencies."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surestat import SurestatWarning
from surestat._core.types import Floats
from surestat.studies import Experiment, Finding, Lab, Panel, Series
from surestat.studies.twosample._alternatives import Alternative, Family
from surestat.twosample import compare, spectral_test

_PERMUTATIONS = 199
# The paper finds this many frequencies enough for nearly the exact test's power.
_ENOUGH, _NEARLY = 9, 0.1
# The last two outcomes of a trial.
_EXACT, _DEFAULT = -2, -1


def power_experiment(lab: Lab, family: Family) -> Experiment:
    """Run every test on the same samples, for each of the family's alternatives."""
    counts = lab.size(quick=(1, _ENOUGH), full=(1, 3, _ENOUGH, 27, 81))
    runs, rows = lab.size(quick=(3, 60), full=(100, family.rows))
    findings, timings = [], []
    panels: list[Panel] = []
    for alternative in lab.size(quick=family.alternatives[:1], full=family.alternatives):
        name = f"{family.title}: {alternative.name}"
        outcomes = np.array(lab.replicate(name, partial(_trial, alternative, rows, counts), runs))
        rejected, milliseconds = outcomes.T
        findings += _findings(alternative.name, counts, rejected, milliseconds)
        power = _panel(name, "power", counts, [Finding.rate("", r) for r in rejected])
        panels.append(replace(power, legend=not panels, ylim=(0, 1.03)))
        timings.append([Finding.quantile("", times) for times in milliseconds])
    panels.append(_panel(f"{family.title}: time", "median milliseconds", counts, timings[0]))
    description = (
        f"{family.description} {runs} runs of {rows} rows a side, a tenth of them set aside, with "
        f"{_PERMUTATIONS} permutations and the level 0.05."
    )
    return Experiment(family.title, description, findings, panels)


def _trial(
    alternative: Alternative, rows: int, counts: Sequence[int], rng: np.random.Generator
) -> list[tuple[bool, float]]:
    """Return the decision and the time of each feature count, the exact test and the default."""
    x, y = alternative.draw(rows, rng)
    spectral = partial(spectral_test, x, y, kernel=alternative.kernel)
    tests: list[Callable[..., Any]] = [partial(spectral, n_features=n) for n in (*counts, None)]
    tests.append(partial(compare, x, y))
    outcomes = []
    with warnings.catch_warnings():
        # Its cautions are about users' tables, and over hundreds of runs some arise by chance.
        warnings.simplefilter("ignore", SurestatWarning)
        for test, own_rng in zip(tests, rng.spawn(len(tests)), strict=True):
            start = time.process_time()
            pvalue = test(n_resamples=_PERMUTATIONS, rng=own_rng).pvalue
            outcomes.append((pvalue <= 0.05, 1000 * (time.process_time() - start)))
    return outcomes


def _findings(
    name: str, counts: Sequence[int], rejected: Floats, milliseconds: Floats
) -> list[Finding]:
    enough = counts.index(_ENOUGH)
    lost = rejected[_EXACT] - rejected[enough]
    time_share = milliseconds[enough] / np.maximum(milliseconds[_EXACT], 1e-3)
    return [
        Finding.rate(f"{name}: power of compare", rejected[_DEFAULT]),
        Finding.rate(f"{name}: power of the exact test", rejected[_EXACT]),
        Finding.mean(f"{name}: power lost with {_ENOUGH} frequencies", lost).against(
            0, "paper", "at most", tolerance=_NEARLY
        ),
        Finding.quantile(f"{name}: their share of the exact test's time", time_share).against(
            1, "paper", "at most"
        ),
    ]


def _panel(title: str, ylabel: str, counts: Sequence[int], figures: Sequence[Finding]) -> Panel:
    series = [Series.of("random features", counts, figures[:_EXACT])]
    ends = (counts[0], counts[-1])
    for colour, label, flat in ((1, "exact", figures[_EXACT]), (2, "compare", figures[_DEFAULT])):
        series.append(Series(label, ends, [flat.value] * 2, style="reference", colour=colour))
        series.append(Series("", ends, [flat.value] * 2, 2 * flat.error, "band", colour))
    return Panel(title, "random frequencies", ylabel, series, "x", xticks=counts, legend=False)
