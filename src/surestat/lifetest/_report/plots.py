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


def plot_estimate(title: str, low: float, estimate: float, high: float, level: float) -> Figure:
    """Draw the interval, with an arrow where it has no end."""
    figure, (panel,) = new_figure()
    figure.set_figheight(1.8)
    points = {"lower bound": low, "estimate": estimate, "upper bound": high}
    finite = {name: value for name, value in points.items() if np.isfinite(value)}
    far = 1.25 * max(finite.values()) or 1.0
    panel.plot([min(low, far), min(high, far)], [0, 0], linewidth=3)
    for name, value in finite.items():
        is_estimate = name == "estimate"
        panel.plot(value, 0, "o" if is_estimate else "|", color=COLOURS[0], markersize=12)
        offset = (0, 12 if is_estimate else -20)
        panel.annotate(written(value), (value, 0), offset, textcoords="offset points", ha="center")
    if np.isinf(high):
        panel.plot(far, 0, ">", color=COLOURS[0], markersize=10)
    panel.set(yticks=[], xlabel=label(title, 90), title=f"{100 * level:g}% confidence")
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


def plot_demonstration(devices: float, reliability: float, confidence_level: float) -> Figure:
    """Draw the reliability that each number of survivors would show."""
    figure, (panel,) = new_figure()
    multiples = np.linspace(0.25, 3, 200)
    panel.plot(devices * multiples, reliability ** (1 / multiples))
    panel.plot(devices, reliability, "o")
    level = f"{100 * confidence_level:g}%"
    panel.set(xlabel="devices, all surviving", ylabel=f"{level} lower bound on reliability")
    panel.ticklabel_format(useOffset=False)
    return figure
