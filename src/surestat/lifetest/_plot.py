"""The plots of estimates, tests and plans."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from scipy.special import chdtrc, chdtri

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats
from surestat.lifetest._estimate import Estimate, written
from surestat.lifetest._stress import describe

if TYPE_CHECKING:
    from surestat.lifetest._demonstration import Demonstration
    from surestat.lifetest._hypotheses import HypothesisTest
    from surestat.lifetest._plan import Plan
    from surestat.lifetest._scenario import Scenario

_MOST_PANELS = 12


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with ordinary numbers, however few decades it spans."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 2.5:
        axis.set_major_locator(
            LogLocator(subs=(1, 3) if decades > 1.2 else (1, 2, 5))
            if decades > 0.7
            else MaxNLocator(5)
        )
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_number(value)))
    axis.set_minor_formatter(NullFormatter())


def plot_estimate(estimate: Estimate) -> Figure:
    """Draw the interval, with an arrow where it has no end."""
    figure, (panel,) = new_figure()
    figure.set_figheight(1.8)
    points = {"lower bound": estimate.low, "estimate": estimate.value, "upper bound": estimate.high}
    finite = {name: value for name, value in points.items() if np.isfinite(value)}
    far = 1.25 * max(finite.values()) or 1.0
    panel.plot([min(estimate.low, far), min(estimate.high, far)], [0, 0], linewidth=3)
    for name, value in finite.items():
        is_estimate = name == "estimate"
        panel.plot(value, 0, "o" if is_estimate else "|", color=COLOURS[0], markersize=12)
        offset = (0, 12 if is_estimate else -20)
        panel.annotate(written(value), (value, 0), offset, textcoords="offset points", ha="center")
    if np.isinf(estimate.high):
        panel.plot(far, 0, ">", color=COLOURS[0], markersize=10)
    title = f"{estimate.quantity}{describe(estimate.at, ' at ')}"
    panel.set(
        yticks=[], xlabel=label(title, 90), title=f"{100 * estimate.confidence_level:g}% confidence"
    )
    return figure


def plot_test(test: "HypothesisTest") -> Figure:
    """Draw the p-value as a function of the statistic."""
    figure, (panel,) = new_figure()
    statistics = np.linspace(0, 1.2 * max(test.statistic, chdtri(test.df, 0.01)), 300)
    panel.plot(statistics, chdtrc(test.df, statistics), label=f"chi-square, {test.df} df")
    panel.plot(test.statistic, test.pvalue, "o", label=f"observed: p = {test.pvalue:.3g}")
    title = label(f"{test.method} test of {test.hypothesis}", 70)
    panel.set(xlabel="statistic", ylabel="chance of a larger one", title=title)
    panel.legend(frameon=False)
    return figure


def plot_by_cell(values: Floats, quantity: str, limits: Sequence[float]) -> Figure:
    """Draw one value per cell, between or below `limits`."""
    figure, (panel,) = new_figure()
    panel.plot(values, "o" if len(values) < 200 else ".", rasterized=True)
    for limit in limits:
        panel.axhline(limit, color=GREY, linestyle="--")
    panel.set(xlabel="cell", ylabel=quantity)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_influence(scenario: "Scenario") -> Figure:
    """Draw how far one failure in each cell moves each parameter."""
    influences = list(scenario.influence().items())[:_MOST_PANELS]
    figure, panels = new_figure(len(influences), per_row=2 if len(influences) == 4 else 3)
    for panel, (name, influence) in zip(panels, influences, strict=True):
        panel.plot(scenario.cells.probability, influence / scenario.cells.tested, "o")
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.set(xlabel="cell's chance of failure", ylabel="move per failure", title=label(name))
    return figure


def plot_plan(plan: "Plan") -> Figure:
    """Draw the devices of each cell, and the simulated estimates."""
    figure, (cells, estimates) = new_figure(2)
    shown = sorted(plan.cells, key=lambda cell: -cell.devices)[:15]
    names = [label(describe(cell.stress | {"time": cell.time}), 32) for cell in shown]
    positions = -np.arange(len(shown))
    cells.barh(positions, [cell.devices for cell in shown], tick_label=names, label="devices")
    failures = [cell.devices * cell.probability for cell in shown]
    cells.barh(positions, failures, height=0.4, label="expected failures")
    cells.set(title="Allocation")
    cells.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.4, -0.08), ncols=2)

    reach = np.abs(np.log(plan.spread) - np.log(plan.life)).max()
    edges = np.log(plan.life) + np.linspace(-2, 2, 41) * np.fmin(reach + 1e-6, 20)
    estimates.stairs(np.histogram(plan._estimates, edges)[0], np.exp(edges), fill=True)
    estimates.axvline(plan.life, color=COLOURS[1])
    title = f"Simulated: {plan.no_estimate:.1%} give none"
    estimates.set(xscale="log", xlabel=f"estimated {plan.quantity}", ylabel="tests", title=title)
    plain_log_ticks(estimates.xaxis)
    return figure


def plot_demonstration(demonstration: "Demonstration") -> Figure:
    """Draw the reliability that each number of survivors would show."""
    figure, (panel,) = new_figure()
    multiples = np.linspace(0.25, 3, 200)
    panel.plot(demonstration.devices * multiples, demonstration.reliability ** (1 / multiples))
    panel.plot(demonstration.devices, demonstration.reliability, "o")
    level = f"{100 * demonstration.confidence_level:g}%"
    panel.set(xlabel="devices, all surviving", ylabel=f"{level} lower bound on reliability")
    panel.ticklabel_format(useOffset=False)
    return figure
