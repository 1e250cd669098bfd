"""The lasso, for which the paper has a heuristic and no theorem."""

from functools import partial

import numpy as np

from surestat.conformal import ConformalLasso, theory
from surestat.studies import Experiment, Finding, Lab, Panel, Series
from surestat.studies.conformal._figures import (
    FULL,
    MISSED,
    NAIVE,
    ROWS,
    beside_box_plot,
    beside_limits,
    beside_single_rows,
    boxes,
    predicted,
    target,
)
from surestat.studies.conformal._model import LEVEL, Sample, simulate

# Read from the paper's plots: the naive interval's mean misses at each tau and d/n, then medians.
_RATIOS = (0.1, 0.2, 0.3, 0.4, 0.5)
_NAIVE_BY_TAU = {
    0.5: (0.138, 0.166, 0.202, 0.224, 0.250),
    1.0: (0.125, 0.147, 0.167, 0.183, 0.191),
    2.0: (0.112, 0.125, 0.120, 0.131, 0.144),
}
_PAPERS_TRIALS = 10_000
_NAIVE_BY_ROWS = (0.162, 0.157, 0.155, 0.155)
_FULL_BY_ROWS = (0.096, 0.100, 0.101, 0.100)


def lasso_against_columns(lab: Lab) -> Experiment:
    """Measure the naive interval's shortfall at three penalties."""
    n, sets, new_rows = lab.size(quick=(200, 4, 200), full=(800, 40, 2000))
    ratios = lab.size(quick=_RATIOS[:2], full=_RATIOS)
    findings, misses, errors = [], [], []
    for colour, (tau, published) in enumerate(_NAIVE_BY_TAU.items()):
        label, trial = f"tau = {tau:g}", partial(_naive, tau)
        shapes = [(n, round(ratio * n)) for ratio in ratios]
        runs = [simulate(lab, f"Lasso, {label}", trial, shape, sets, new_rows) for shape in shapes]
        limits = [theory.lasso(ratio, tau) for ratio in ratios]
        shortfalls = [1 - limit.naive_coverage for limit in limits]
        means = [
            Finding.mean(f"{label}, d/n = {ratio}: naive misses", run["naive"])
            for ratio, run in zip(ratios, runs, strict=True)
        ]
        for mean, read, shortfall in zip(means, published, shortfalls, strict=False):
            findings.append(beside_single_rows(mean, read, _PAPERS_TRIALS))
            findings.append(mean.against(shortfall, "theory", tolerance=1 / n))
        misses += [
            Series.of(label, ratios, means, "points", colour),
            Series("", ratios, published[: len(ratios)], style="published", colour=colour),
            predicted("", ratios, shortfalls, colour),
        ]
        errors += [
            Series.of(
                label, ratios, [Finding.mean("", r["error"]) for r in runs], "points", colour
            ),
            predicted("", ratios, [limit.error for limit in limits], colour),
        ]
    panels = [
        Panel(f"Lasso, n = {n}: the naive interval", "d/n", MISSED, [*misses, target(ratios)]),
        Panel("Lasso: the error and its limit", "d/n", "error of the coefficients", errors),
    ]
    description = f"n = {n}; means over {sets} training sets with {new_rows:,} new rows each."
    return Experiment("Lasso, as the columns grow", description, findings, panels)


def lasso_against_rows(lab: Lab) -> Experiment:
    """Grow n and d together, at one penalty."""
    rows, sets, new_rows = lab.size(quick=(ROWS[:2], 20, 40), full=(ROWS, 100, 2000))
    runs = [simulate(lab, "Lasso", _naive_and_full, (n, n // 4), sets, new_rows) for n in rows]
    limit, findings = theory.lasso(0.25, 1.0), []
    for n, run, naive, full in zip(rows, runs, _NAIVE_BY_ROWS, _FULL_BY_ROWS, strict=False):
        findings += [
            beside_box_plot(f"n = {n}: naive misses, median", run["naive"], naive),
            beside_box_plot(f"n = {n}: full misses, median", run["full"], full),
            *beside_limits(f"n = {n}", run, limit, n),
        ]
    misses = [
        *boxes("naive", rows, [run["naive"] for run in runs], _NAIVE_BY_ROWS, NAIVE),
        *boxes("full", rows, [run["full"] for run in runs], _FULL_BY_ROWS, FULL),
        predicted("fixed point", rows, [1 - limit.naive_coverage] * len(rows), NAIVE),
        target(rows),
    ]
    panel = Panel("Lasso, d/n = 0.25", "rows n", MISSED, misses, "x", xticks=rows)
    description = f"tau = 1 and d/n = 0.25; {sets} training sets with {new_rows:,} new rows each."
    return Experiment("Lasso, as rows and columns grow", description, findings, [panel])


def _fit(tau: float, sample: Sample) -> ConformalLasso:
    alpha = tau / (2 * len(sample.y) ** 0.5)
    return ConformalLasso(alpha, fit_intercept=False).fit(sample.X, sample.y)


def _naive_misses(model: ConformalLasso, sample: Sample) -> float:
    margin = np.quantile(abs(sample.y - model.predict(sample.X)), LEVEL)
    return float(np.mean(abs(sample.new_y - model.predict(sample.new_X)) > margin))


def _naive(tau: float, sample: Sample) -> dict[str, float]:
    model = _fit(tau, sample)
    return {"naive": _naive_misses(model, sample), "error": sample.error(model.coef_)}


def _naive_and_full(sample: Sample) -> dict[str, float]:
    model = _fit(1.0, sample)
    full, width = sample.score(model)
    return {"naive": _naive_misses(model, sample), "full": full, "width": width}
