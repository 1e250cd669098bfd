"""The numbers that the pictures of a fit show. Import this module only when a plot is asked for."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats, Integers
from surestat.lifetest._inference import nonparametric
from surestat.lifetest._inference.bounds import Inversion
from surestat.lifetest._inference.nonparametric import Points
from surestat.lifetest._inference.settings import BoundSettings
from surestat.lifetest._inference.targets import Reliability
from surestat.lifetest._input.cells import Cells
from surestat.lifetest._input.stress import describe, show_condition
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._model.fitted import FitAtInfinity, FittedModel
from surestat.lifetest._report.fit_plot import (
    Curve,
    ProbabilityPlot,
    ReliabilityPlot,
    Series,
    StressPlot,
    plot_fit,
)
from surestat.lifetest._results import questions
from surestat.lifetest._results.assessment.findings import Findings
from surestat.lifetest._selection.analysis import Analysis

# Limits that keep a picture readable, and quick to draw.
_MOST_CONDITIONS, _MOST_STRESS_PANELS, _MOST_POINTS = 16, 8, 500
# Above this many cells, a band of inverted tests would take minutes to draw.
_MOST_CELLS_TO_INVERT = 5_000
# One-shot cells smaller than this are pooled, since their shares are mostly 0 or 1.
_FEWEST_DEVICES = 5


@np.errstate(all="ignore")
def plot_findings(
    findings: Findings,
    analysis: Analysis,
    use: Floats,
    shares: Sequence[float],
    missions: Sequence[float],
) -> Figure:
    """Draw the pictures at the condition `use`, out to the ages that were asked about."""
    fitted, cells = analysis.fitted, analysis.cells
    level = findings.life.confidence_level
    if isinstance(fitted, FitAtInfinity):
        fitted = fitted.least_plausible(1 - level)
    stresses = range(min(len(use), _MOST_STRESS_PANELS))
    return plot_fit(
        _probability(findings, fitted, use, at_bound=analysis.no_failures),
        [_against_stress(fitted, use, row) for row in stresses],
        _reliability(findings, analysis, fitted, use, shares, missions),
        f"{cells.time_name}, {cells.unit}" if cells.unit else str(cells.time_name),
    )


def _probability(
    findings: Findings, fitted: FittedModel, use: Floats, *, at_bound: bool
) -> ProbabilityPlot:
    model, cells = fitted.model, fitted.model.cells
    level = findings.life.confidence_level
    conditions, group = np.unique(cells.settings[:-1], axis=1, return_inverse=True)
    title = (
        f"{model.family.title.capitalize()} probability plot" + ", at the lower bound" * at_bound
    )
    time, start = cells.time, cells.start
    if pooled := conditions.shape[1] > _MOST_CONDITIONS:
        # Too many stresses to tell apart: move each cell to the times at use with the same z.
        z = model.working.at(fitted.working)[0].reshape(-1, len(cells))
        time = fitted.time_at(use, z[0])
        start = None if start is None else fitted.time_at(use, z[1]) * (start > 0)
        conditions, group, title = use[:, None], np.zeros(len(cells), int), f"{title}, moved to use"
    members = [np.flatnonzero(group == i) for i in range(conditions.shape[1])]
    points = [_thinned(_observed(cells, time, start, rows, pooled=pooled)) for rows in members]

    shares = np.concatenate([[0.01 if at_bound else 0.1], *(p.share for p in points)])
    shares = shares[(shares > 1e-9) & (shares < 1 - 1e-9)]
    # Room for twice the odds beyond the points at each end.
    limits = shares.min() / (2 - shares.min()), max(2 * shares.max() / (1 + shares.max()), 0.3)
    ages = [*(p.time for p in points), time if at_bound else time[cells.counts[0] > 0]]
    ages += [
        fitted.time_at(at, model.marginal.quantile(np.array([0.1]))) for at in (use, *conditions.T)
    ]
    span = np.concatenate(ages)
    grid = np.geomspace(span[span > 1e-80].min() / 2, 2 * max(span.max(), time.max()), 60)

    def curve(at: Floats) -> Curve:
        return _wald_curve(fitted, at, grid, 0.0 if at_bound else level)

    series = [
        Series("" if pooled else describe(show_condition(cells.stresses, at)), *seen, curve(at))
        for at, seen in zip(conditions.T, points, strict=True)
    ]
    tested = (use == conditions.T).all(axis=1).any()
    scale = FAMILIES[model.family_name].quantile
    band = (
        "no band, as there is no estimate"
        if at_bound
        else f"{100 * level:g}% band of this fit (Wald)"
    )
    return ProbabilityPlot(
        title,
        _parameters(findings, fitted),
        scale,
        limits,
        series,
        None if tested else curve(use),
        band,
    )


def _parameters(findings: Findings, fitted: FittedModel) -> list[str]:
    model, cells = fitted.model, fitted.model.cells
    *others, scale = findings.physical_parameters
    lines = [f"{row.quantity}: {format_number(row.value)}" for row in others[-_MOST_STRESS_PANELS:]]
    if model.fixed_shape:
        lines.append(f"shape beta: {model.fixed_shape:g} (known)")
    if cells.failures:
        lines.append(
            f"scale eta{' at use' * bool(scale.at)}: {format_number(scale.numbers()['value'])}"
        )
    if model.duds:
        lines.append(f"duds: {model.duds:.2%}")
    return [*lines, f"{cells.failures:,} of {cells.devices:,} failed"]


def _observed(
    cells: Cells, time: Floats, start: Floats | None, rows: Integers, *, pooled: bool
) -> Points:
    """Return the shares failed in the cells of one condition, estimated without a family."""
    time, counts = time[rows], cells.counts[:, rows]
    if cells.one_shot:
        times, position = np.unique(time, return_inverse=True)
        counts = np.array([np.bincount(position, row) for row in counts])
        if pooled or np.median(counts.sum(axis=0)) < _FEWEST_DEVICES:
            return nonparametric.isotonic(times, counts)
        return Points(times, counts[0] / counts.sum(axis=0))
    if start is None:
        points = nonparametric.kaplan_meier(time, counts)
    else:
        start, (failed, survived) = start[rows], counts
        if cells.scheduled:
            # Of a life table's survivors, only those that enter no later cell leave the test.
            goes_on = np.append(cells.start[rows][1:] == cells.time[rows][:-1], False)  # type: ignore[index]
            survived = survived - goes_on * np.roll(failed + survived, -1)
        weights = np.concatenate([failed, survived.clip(0)])
        starts, ends = np.concatenate([start, time]), np.concatenate([time, time * np.inf])
        points = nonparametric.turnbull(
            starts[weights > 0], ends[weights > 0], weights[weights > 0]
        )
    dead = cells.at_time_zero[0] / cells.devices
    return Points(points.time, dead + (1 - dead) * points.share)


def _thinned(points: Points) -> Points:
    """Keep every point in the tails, where they stand apart, and fewer in the middle."""
    if (count := len(points.time)) <= _MOST_POINTS:
        return points
    ranks = np.geomspace(1, count / 2, _MOST_POINTS // 2).astype(int)
    kept = np.unique([ranks - 1, count - ranks])
    return Points(points.time[kept], points.share[kept])


def _wald_curve(fitted: FittedModel, at: Floats, times: Floats, level: float) -> Curve:
    model, x = fitted.model, fitted.model.covariates_at(at)
    settings = BoundSettings(level or 0.5, "two-sided", "wald")
    inversions = [Inversion(fitted, Reliability(model, x, np.log(t)), settings) for t in times]
    z = np.array([-inversion.psi for inversion in inversions])
    margin = settings.critical * np.array([i.stderr for i in inversions]) if level else 0 * z
    return Curve(times, *model.marginal.probabilities(np.array([z, z - margin, z + margin]))[0])


def _against_stress(fitted: FittedModel, use: Floats, row: int) -> StressPlot:
    """Vary one stress and hold the others at use. The cells move to use in those others too."""
    model, cells = fitted.model, fitted.model.cells
    stress, tested = cells.stresses[row], cells.settings[row]
    ends = np.append(tested, use[row])
    values = np.unique(tested) if stress.levels else np.linspace(ends.min(), ends.max(), 50)

    def along(values: Floats) -> Floats:
        conditions = np.repeat(use[:, None], len(values), axis=1)
        conditions[row] = values
        return conditions

    lives = {
        f"B{100 * p:g}": fitted.time_at(along(values), model.marginal.quantile(p))
        for p in (0.9, 0.5, 0.1)
    }
    shown = np.arange(0, len(cells), len(cells) // _MOST_POINTS + 1)
    ages = fitted.time_at(along(tested[shown]), model.working.at(fitted.working)[0][shown, 0])
    failed = cells.counts[0, shown] > 0
    return StressPlot(
        str(stress.name),
        values,
        stress.levels,
        {name: np.where(life > 1e-80, life, np.nan) for name, life in lives.items()},
        use[row],
        (tested[shown][failed], ages[failed]),
        (tested[shown][~failed], ages[~failed]),
        len(use) > 1,
    )


def _reliability(
    findings: Findings,
    analysis: Analysis,
    fitted: FittedModel,
    use: Floats,
    shares: Sequence[float],
    missions: Sequence[float],
) -> ReliabilityPlot:
    """Return the band of the bounds themselves, over all the ages that were asked about."""
    life, cells = findings.life, analysis.cells
    percentiles, reliabilities = (
        findings.estimates.rows[: len(shares)],
        findings.estimates.rows[len(shares) :],
    )
    answers = [
        (f"{row.quantity}, lower bound", row.numbers()["low"], 1 - p)
        for p, row in zip(shares, percentiles, strict=True)
    ]
    answers += [
        (f"at {format_number(time)}, lower bound", time, row.low)
        for time, row in zip(missions, reliabilities, strict=False)
    ]
    answers = [answer for answer in answers if 0 < answer[1] < np.inf and life.side != "upper"]
    ages = [*missions, *(row.numbers()["value"] for row in percentiles), *(a[1] for a in answers)]
    ages += list(fitted.time_at(use, fitted.model.marginal.quantile(np.array([0.05, 0.5]))))
    ages = [age for age in ages if 1e-80 < age < 1e80] or [cells.time.max()]
    times = np.geomspace(min(ages) / 3, 1.5 * max(ages), 30)

    inverts = life.method not in ("wald", "bootstrap") and len(cells) <= _MOST_CELLS_TO_INVERT
    method = life.method if inverts and not analysis.no_failures else "wald"
    # Each edge is a one-sided bound at the level of the answers, which therefore lie on it.
    tail = min((1 - life.confidence_level) / (2 if life.side == "two-sided" else 1), 0.49)
    settings = BoundSettings(1 - 2 * tail, "two-sided", method)  # type: ignore[arg-type]
    band = [
        questions.reliability(analysis, time, use, settings).numbers().values() for time in times
    ]
    value, low, high = np.transpose(list(map(list, band)))
    name = f"{100 * (1 - tail):g}% bounds, each side" + " (Wald)" * (not inverts)
    condition = describe(life.at, "at ")
    return ReliabilityPlot(
        condition, Curve(times, 1 - value, 1 - high, 1 - low), name, answers, cells.time.max()
    )
