"""Ridge regression, with a fixed and with a tuned penalty."""

import numpy as np

from surestat._core.types import Floats
from surestat.conformal import ConformalRidge, NaiveRidge, theory
from surestat.studies import Experiment, Finding, Lab, Panel, Series
from surestat.studies.conformal._figures import (
    FULL,
    MISSED,
    NAIVE,
    OTHER,
    ROWS,
    beside_box_plot,
    beside_limits,
    boxes,
    predicted,
    target,
)
from surestat.studies.conformal._model import Sample, simulate

_TAU = 0.1
_TAU_GRID = np.geomspace(1e-4, 10, 50)

# Medians read from the paper's box plots. Against d, those of full conformal lie in 0.094 to 0.099.
_COLUMNS = (10, 20, 40, 60, 100)
_NAIVE_BY_COLUMNS = (0.113, 0.135, 0.167, 0.194, 0.268)
_FULL_BY_COLUMNS = 0.0965
_NAIVE_BY_ROWS = (0.167, 0.168, 0.163, 0.160)
_FULL_BY_ROWS = (0.094, 0.099, 0.100, 0.096)
_FULL_QUARTILES = {100: (0.074, 0.123), 800: (0.089, 0.108)}
_TUNED_BY_ROWS = (0.095, 0.104, 0.101, 0.097)
_FIXED_BY_ROWS = (0.091, 0.100, 0.100, 0.098)


def ridge_against_columns(lab: Lab) -> Experiment:
    """Add columns to 200 rows: the naive interval fails, and full conformal does not."""
    n, (sets, new_rows) = 200, _size(lab)
    columns = lab.size(quick=_COLUMNS[:3], full=_COLUMNS)
    runs = [simulate(lab, "Ridge", _naive_and_full, (n, d), sets, new_rows) for d in columns]
    findings = []
    for d, run, read in zip(columns, runs, _NAIVE_BY_COLUMNS, strict=False):
        findings += [
            beside_box_plot(f"d = {d}: naive misses, median", run["naive"], read),
            beside_box_plot(f"d = {d}: full misses, median", run["full"], _FULL_BY_COLUMNS),
            *beside_limits(f"d = {d}", run, theory.ridge(d / n, _TAU), n),
        ]
    fine = np.linspace(columns[0], columns[-1], 10).tolist()
    limits = [theory.ridge(d / n, _TAU) for d in fine]
    misses = [
        *boxes("naive", columns, [run["naive"] for run in runs], _NAIVE_BY_COLUMNS, NAIVE),
        *boxes("full", columns, [run["full"] for run in runs], [_FULL_BY_COLUMNS] * 5, FULL),
        predicted("fixed point", fine, [1 - limit.naive_coverage for limit in limits], NAIVE),
        target(columns),
    ]
    widths = []
    for label, key, colour in (("naive", "naive_width", NAIVE), ("full", "width", FULL)):
        means = [Finding.mean("", run[key]) for run in runs]
        widths.append(Series.of(label, columns, means, "points", colour))
        widths.append(predicted("", fine, [getattr(limit, key) for limit in limits], colour))
    panels = [
        Panel(f"Ridge, n = {n}", "columns d", MISSED, misses),
        Panel("Ridge: widths and their limits", "columns d", "mean width", widths),
    ]
    description = f"tau = {_TAU} and n = {n}; {sets} training sets with {new_rows:,} new rows each."
    return Experiment("Ridge, as the columns grow", description, findings, panels)


def ridge_against_rows(lab: Lab) -> Experiment:
    """Grow n and d together: each training set's coverage closes in on its limit."""
    rows, (sets, new_rows) = lab.size(quick=ROWS[:2], full=ROWS), _size(lab)
    runs = [simulate(lab, "Growth", _naive_and_full, (n, n // 5), sets, new_rows) for n in rows]
    limit, findings = theory.ridge(0.2, _TAU), []
    for n, run, naive, full in zip(rows, runs, _NAIVE_BY_ROWS, _FULL_BY_ROWS, strict=False):
        findings += [
            beside_box_plot(f"n = {n}: naive misses, median", run["naive"], naive),
            beside_box_plot(f"n = {n}: full misses, median", run["full"], full),
            *(
                beside_box_plot(f"n = {n}: full misses, quantile {share}", run["full"], read, share)
                for share, read in zip((0.25, 0.75), _FULL_QUARTILES.get(n, ()), strict=False)
            ),
            *beside_limits(f"n = {n}", run, limit, n),
        ]
    misses = [
        *boxes("naive", rows, [run["naive"] for run in runs], _NAIVE_BY_ROWS, NAIVE),
        *boxes("full", rows, [run["full"] for run in runs], _FULL_BY_ROWS, FULL),
        predicted("fixed point", rows, [1 - limit.naive_coverage] * len(rows), NAIVE),
        target(rows),
    ]
    shares = (np.arange(sets) + 1) / sets
    laws = [
        Series(f"n = {n}", np.sort(run["full"]), shares, style="curve")
        for n, run in zip(rows, runs, strict=True)
    ]
    panels = [
        Panel("Ridge, d/n = 0.2", "rows n", MISSED, misses, "x", xticks=rows),
        Panel("Ridge: full conformal concentrates", MISSED, "share of training sets below", laws),
    ]
    description = (
        f"tau = {_TAU} and d/n = 0.2; {sets} training sets with {new_rows:,} new rows each."
    )
    return Experiment("Ridge, as rows and columns grow", description, findings, panels)


def tuned_ridge(lab: Lab) -> Experiment:
    """Choose the penalty on the training rows alone, which is valid in the limit."""
    rows, (sets, new_rows) = lab.size(quick=ROWS[:2], full=ROWS), _size(lab)
    runs = [simulate(lab, "Tuning", _tuned_and_fixed, (n, n // 4), sets, new_rows) for n in rows]
    findings = []
    for n, run, tuned, fixed in zip(rows, runs, _TUNED_BY_ROWS, _FIXED_BY_ROWS, strict=False):
        findings += [
            beside_box_plot(f"n = {n}: tuned misses, median", run["tuned"], tuned),
            beside_box_plot(f"n = {n}: fixed misses, median", run["fixed"], fixed),
            Finding.mean(f"n = {n}: tuned less fixed, mean", run["tuned"] - run["fixed"]).against(
                0, "theory", tolerance=1 / n
            ),
        ]
    misses = [
        *boxes("tuned", rows, [run["tuned"] for run in runs], _TUNED_BY_ROWS, OTHER),
        *boxes("fixed", rows, [run["fixed"] for run in runs], _FIXED_BY_ROWS, FULL),
        target(rows),
    ]
    panel = Panel("Tuned ridge, d/n = 0.25", "rows n", MISSED, misses, "x", xticks=rows)
    description = (
        f"Full conformal at d/n = 0.25, with tau = {_TAU} or the best by leave-one-out of 50 "
        f"values from 1e-4 to 10; {sets} training sets with {new_rows:,} new rows each."
    )
    return Experiment("Ridge with a tuned penalty", description, findings, [panel])


def _size(lab: Lab) -> tuple[int, int]:
    # With fewer training sets, the standard error of a quartile cannot be estimated.
    return lab.size(quick=(30, 200), full=(200, 2000))


def _published_ridge(sample: Sample, tau: float | Floats) -> ConformalRidge:
    alpha = np.multiply(len(sample.y), tau).tolist()
    model = ConformalRidge(alpha, fit_intercept=False, conformity_score="absolute")
    return model.fit(sample.X, sample.y)


def _naive_and_full(sample: Sample) -> dict[str, float]:
    baseline = NaiveRidge(len(sample.y) * _TAU, fit_intercept=False).fit(sample.X, sample.y)
    naive, naive_width = sample.score(baseline)
    full, width = sample.score(_published_ridge(sample, _TAU))
    return {"naive": naive, "naive_width": naive_width, "full": full, "width": width}


def _tuned_and_fixed(sample: Sample) -> dict[str, float]:
    penalties: dict[str, float | Floats] = {"tuned": _TAU_GRID, "fixed": _TAU}
    return {name: sample.score(_published_ridge(sample, tau))[0] for name, tau in penalties.items()}
