"""The plots of estimates, tests and plans."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from scipy.special import chdtrc, chdtri

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats
from surestat.lifetest._report.wording import written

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


def plot_estimates(estimates: Sequence[tuple[str, float, float, float]], level: float) -> Figure:
    """Draw each (name, value, low, high) on its own line, with an arrow where it has no end."""
    estimates = estimates[:_MOST_PANELS]
    figure, panels = new_figure(len(estimates), per_row=1)
    figure.set_figheight(0.5 + 1.3 * len(estimates))
    for panel, (name, value, low, high) in zip(panels, estimates, strict=True):
        finite = [number for number in (low, value, high) if np.isfinite(number)] or [0.0]
        margin = 0.25 * (np.ptp(finite) or abs(finite[0]) or 1.0)
        ends = max(low, min(finite) - margin), min(high, max(finite) + margin)
        panel.plot(ends, [0, 0], linewidth=3)
        marks = ((low, ends[0], "|<", -18), (high, ends[1], "|>", -18), (value, value, "o ", 10))
        for number, position, markers, offset in marks:
            panel.plot(
                position, 0, markers[bool(np.isinf(number))], color=COLOURS[0], markersize=10
            )
            if np.isfinite(number):
                text = written(number)
                panel.annotate(
                    text, (number, 0), (0, offset), textcoords="offset points", ha="center"
                )
        panel.set(yticks=[], xlabel=label(name, 90))
    panels[0].set_title(f"{100 * level:g}% confidence")
    return figure


def plot_test(title: str, statistic: float, df: int) -> Figure:
    """Draw the p-value as a function of the statistic."""
    figure, (panel,) = new_figure()
    pvalue = chdtrc(df, statistic)
    statistics = np.linspace(0, 1.2 * max(statistic, chdtri(df, 0.01)), 300)
    panel.plot(statistics, chdtrc(df, statistics), label=f"chi-square, {df} df")
    panel.plot(statistic, pvalue, "o", label=f"observed: p = {pvalue:.3g}")
    panel.set(xlabel="statistic", ylabel="chance of a larger one", title=label(title, 70))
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


def plot_influence(probability: Floats, per_failure: Mapping[str, Floats]) -> Figure:
    """Draw how far one failure in each cell moves each parameter."""
    influences = list(per_failure.items())[:_MOST_PANELS]
    figure, panels = new_figure(len(influences), per_row=2 if len(influences) == 4 else 3)
    for panel, (name, influence) in zip(panels, influences, strict=True):
        panel.plot(probability, influence, "o")
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.set(xlabel="cell's chance of failure", ylabel="move per failure", title=label(name))
    return figure


def plot_plan(
    allocation: Sequence[tuple[str, int, float]],
    quantity: str,
    life: float,
    spread: tuple[float, float],
    log_estimates: Floats,
    no_estimate: float,
) -> Figure:
    """Draw each cell's (name, devices, chance of failure), and the simulated estimates."""
    figure, (cells, estimates) = new_figure(2)
    names, devices, probability = zip(*sorted(allocation, key=lambda c: -c[1])[:15], strict=True)
    positions = -np.arange(len(names))
    cells.barh(positions, devices, tick_label=[label(n, 32) for n in names], label="devices")
    cells.barh(positions, np.multiply(devices, probability), height=0.4, label="expected failures")
    cells.set(title="Allocation")
    cells.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.4, -0.08), ncols=2)

    reach = np.abs(np.log(spread) - np.log(life)).max()
    edges = np.log(life) + np.linspace(-2, 2, 41) * np.fmin(reach + 1e-6, 20)
    estimates.stairs(np.histogram(log_estimates, edges)[0], np.exp(edges), fill=True)
    estimates.axvline(life, color=COLOURS[1])
    title = f"Simulated: {no_estimate:.1%} give none"
    estimates.set(xscale="log", xlabel=f"estimated {quantity}", ylabel="tests", title=title)
    plain_log_ticks(estimates.xaxis)
    return figure


def plot_demonstration(
    devices: Floats, shown: Sequence[float], point: tuple[int, float], failures: int, level: float
) -> Figure:
    """Draw the reliability that each number of devices would show, and the planned `point`."""
    figure, (panel,) = new_figure()
    panel.plot(devices, shown)
    panel.plot(*point, "o")
    outcome = f"all but {failures:,} surviving" if failures else "all surviving"
    panel.set(xlabel=f"devices, {outcome}", ylabel=f"{100 * level:g}% lower bound on reliability")
    panel.ticklabel_format(useOffset=False)
    return figure
