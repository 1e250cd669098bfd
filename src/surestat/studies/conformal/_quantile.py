"""Unpenalised quantile regression, plain and with the randomised dual."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surestat import SurestatWarning
from surestat.conformal import ConformalQuantile, theory
from surestat.studies import Experiment, Finding, Lab, Panel, Series
from surestat.studies.conformal._figures import (
    FULL,
    MISSED,
    NAIVE,
    OTHER,
    beside_single_rows,
    predicted,
    target,
)
from surestat.studies.conformal._model import LEVEL, Outcomes, Sample, simulate


class Figures(NamedTuple):
    """The misses of the plain and the randomised bound; the fit's error and its intercept."""

    plain: float
    dual: float
    error: float
    intercept: float


# Read from the paper's plots, by d/n.
_PUBLISHED = {
    0.1: Figures(0.131, 0.100, 1.05, 1.22),
    0.2: Figures(0.187, 0.085, 1.62, 1.13),
    0.3: Figures(0.232, 0.094, 2.20, 1.04),
    0.4: Figures(0.265, 0.089, 2.88, 0.97),
    0.5: Figures(0.293, 0.107, 3.74, 0.91),
}
_PAPERS_TRIALS = 1000
_LAST_DIGIT = 0.01
_NAMES = Figures._fields
_LABELS = ("plain misses", "randomised dual misses", "error of the coefficients", "intercept")
_COLOURS = (NAIVE, FULL, OTHER, OTHER + 1)
# The bound of a new row is a linear program of its own, so few rows get one.
_BOUNDED_ROWS = 100


def quantile_regression(lab: Lab) -> Experiment:
    """Add columns to an upper 90% bound."""
    n, sets, new_rows = lab.size(quick=(100, 5, 40), full=(400, 100, 2000))
    ratios = list(_PUBLISHED)[: lab.size(quick=2, full=None)]
    shapes = [(n, round(ratio * n)) for ratio in ratios]
    runs = [simulate(lab, "Quantile regression", _trial, shape, sets, new_rows) for shape in shapes]
    limits = [_limits(ratio) for ratio in ratios]
    findings = [
        finding
        for ratio, run, limit in zip(ratios, runs, limits, strict=True)
        for finding in _findings(ratio, run, limit, n)
    ]
    series = [_series(figure, ratios, runs, limits) for figure in range(len(_NAMES))]
    panels = [
        Panel(
            f"Quantile regression, n = {n}",
            "d/n",
            MISSED,
            [*series[0], *series[1][:2], target(ratios)],
        ),
        Panel("Quantile regression: the fit", "d/n", "value", [*series[2], *series[3]]),
    ]
    description = (
        f"The quantile {LEVEL}, with an intercept and no penalty; n = {n}. Means over {sets} "
        f"training sets with {new_rows:,} new rows each, of which {min(new_rows, _BOUNDED_ROWS)} "
        "get the randomised bound."
    )
    return Experiment("Quantile regression", description, findings, panels)


def _trial(sample: Sample) -> dict[str, float]:
    # The random dual comes from this seed and the row's values, which differ in every trial.
    model = ConformalQuantile(0, side="upper", quantile=LEVEL, random_state=0)
    model.fit(sample.X, sample.y)
    with warnings.catch_warnings():
        # An infinite bound is part of the published method, and covers.
        warnings.simplefilter("ignore", SurestatWarning)
        dual, _ = sample.score(model, _BOUNDED_ROWS)
    plain = float(np.mean(sample.new_y > model.predict(sample.new_X)))
    return Figures(plain, dual, sample.error(model.coef_), model.intercept_)._asdict()


def _limits(ratio: float) -> Figures:
    limit = theory.quantile(ratio, confidence_level=LEVEL)
    return Figures(1 - limit.naive_coverage, 1 - LEVEL, limit.error, limit.intercept)


def _findings(ratio: float, run: Outcomes, limit: Figures, n: int) -> list[Finding]:
    plain, dual, error, intercept = (
        Finding.mean(f"d/n = {ratio}: {label}", run[name])
        for name, label in zip(_NAMES, _LABELS, strict=True)
    )
    read, papers_share = _PUBLISHED[ratio], math.sqrt(len(run["plain"]) / _PAPERS_TRIALS)
    findings = [
        beside_single_rows(plain, read.plain, _PAPERS_TRIALS),
        plain.against(limit.plain, "theory", tolerance=1 / n),
        beside_single_rows(dual, read.dual, _PAPERS_TRIALS),
        dual.against(limit.dual, "theory"),
    ]
    for mean, value in ((error, read.error), (intercept, read.intercept)):
        papers_error = mean.error * papers_share
        findings.append(mean.against(value, "paper", error=papers_error, tolerance=_LAST_DIGIT))
    return findings


def _series(
    figure: int, ratios: Sequence[float], runs: Sequence[Outcomes], limits: Sequence[Figures]
) -> list[Series]:
    """Draw one of the four figures: as simulated, as published, and its limit."""
    colour, means = _COLOURS[figure], [Finding.mean("", run[_NAMES[figure]]) for run in runs]
    read = [_PUBLISHED[ratio][figure] for ratio in ratios]
    return [
        Series.of(_LABELS[figure].removesuffix(" misses"), ratios, means, "points", colour),
        Series("", ratios, read, style="published", colour=colour),
        predicted("", ratios, [limit[figure] for limit in limits], colour),
    ]
