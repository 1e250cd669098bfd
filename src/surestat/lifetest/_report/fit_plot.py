"""The pictures of a fit: a probability plot, life against each stress, and reliability at use."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.types import Floats
from surestat.lifetest._report.plots import plain_log_ticks

_USE = COLOURS[-1]
# Where two would crowd each other, the earlier one stays.
_PERCENT_TICKS = (10, 50, 90, 1, 99, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 99.9, 5, 30, 70, 2, 0.3, 20, 0.03)
# More markers than this in one series merge into a line, so they are drawn small.
_MANY_POINTS = 60
_MOST_IN_LEGEND = 12
_MARKERS = "osD*hP"


class Curve(NamedTuple):
    """A fitted share failed against time, with its pointwise band."""

    time: Floats
    share: Floats
    low: Floats
    high: Floats


class Series(NamedTuple):
    """The observed shares failed at one condition, and the fitted curve there."""

    name: str
    time: Floats
    share: Floats
    curve: Curve


class ProbabilityPlot(NamedTuple):
    """`scale` turns a share failed into the height at which the family is a straight line."""

    title: str
    parameters: Sequence[str]
    scale: Callable[[Any], Any]
    shares: tuple[float, float]
    series: Sequence[Series]
    use: Curve | None
    band_name: str


class StressPlot(NamedTuple):
    """Percentiles of life against one stress, by name, and the ages at which devices were seen."""

    name: str
    values: Floats
    levels: Sequence[Any]
    lives: dict[str, Floats]
    use: float
    failures: tuple[Floats, Floats]
    survivors: tuple[Floats, Floats]
    others_at_use: bool


class ReliabilityPlot(NamedTuple):
    """The curve at use, and each answer as (name, time, reliability)."""

    condition: str
    curve: Curve
    band_name: str
    answers: Sequence[tuple[str, float, float]]
    oldest: float


@np.errstate(all="ignore")
def plot_fit(
    probability: ProbabilityPlot,
    stresses: Sequence[StressPlot],
    reliability: ReliabilityPlot,
    time_name: str,
) -> Figure:
    """Draw the probability plot across the top, and the other panels below it."""
    figure, panels = new_figure(2 + len(stresses))
    columns = 2 if len(stresses) in (1, 3) else min(len(stresses) + 1, 3)
    rows = -(-(len(stresses) + 1) // columns)
    figure.set_size_inches(11, 5 + 3.4 * rows)
    grid = figure.add_gridspec(2, height_ratios=[1.45, rows])
    top, below = grid[0], grid[1].subgridspec(rows, columns)
    # The legend of the probability plot stands in the empty cell beside it.
    panels[0].set_subplotspec(top.subgridspec(1, 2, width_ratios=[2.6, 1])[0])
    for i, panel in enumerate(panels[1:]):
        panel.set_subplotspec(below[i])
    _probability(panels[0], probability, time_name)
    for panel, stress in zip(panels[1:], stresses, strict=False):
        _life_against_stress(panel, stress, time_name)
    _reliability(panels[-1], reliability, time_name)
    return figure


def _probability(panel: Axes, plot: ProbabilityPlot, time_name: str) -> None:
    low, high = plot.scale(np.array(plot.shares))

    def draw(curve: Curve, colour: Any, style: str, name: str | None) -> None:
        share, below, above = (np.clip(plot.scale(s), low - 20, high + 20) for s in curve[1:])
        panel.plot(curve.time, share, style, color=colour, linewidth=1.4, label=name)
        panel.fill_between(curve.time, below, above, color=colour, alpha=0.1, linewidth=0)

    count = len(plot.series)
    # Past the distinct colours, neighbouring conditions get neighbouring ones.
    colours: Any = (
        COLOURS if count < len(COLOURS) else mpl.colormaps["turbo"](np.linspace(0.05, 0.95, count))
    )
    for i, (series, colour) in enumerate(zip(plot.series, colours, strict=False)):
        named = series.name and i % -(-count // _MOST_IN_LEGEND) == 0
        draw(series.curve, colour, "-", None)
        # Hollow markers of different shapes stay visible where two conditions share a point.
        shape = _MARKERS[i % len(_MARKERS)]
        if named:
            panel.plot(
                [], [], f"{shape}-", color=colour, fillstyle="none", label=label(series.name, 34)
            )
        height = plot.scale(series.share)
        size = 6 if len(height) < _MANY_POINTS else 2
        # A share of 0 or 1 lies off this scale: an arrow at the edge points to it.
        marks = {shape: (low <= height) & (height <= high), "v": height < low, "^": height > high}
        for marker, chosen in marks.items():
            style: Any = {
                "markersize": size,
                "fillstyle": "none",
                "markeredgewidth": 1.3,
                "clip_on": False,
                "in_layout": False,
            }
            panel.plot(
                series.time[chosen], height[chosen].clip(low, high), marker, color=colour, **style
            )
    curves = [series.curve for series in plot.series]
    if plot.use:
        draw(plot.use, _USE, "--", "use")
        curves.append(plot.use)

    ticks: dict[str, float] = {}
    for percent in _PERCENT_TICKS:
        z = plot.scale(percent / 100)
        if low <= z <= high and all(abs(z - other) > (high - low) / 22 for other in ticks.values()):
            ticks[f"{percent:g}"] = z
    panel.set_yticks(list(ticks.values()), list(ticks))
    times = np.concatenate([curve.time for curve in curves])
    panel.set_title(plot.title, pad=9)
    panel.set(xscale="log", xlim=(times.min(), times.max()), ylim=(low, high))
    panel.set(xlabel=label(time_name), ylabel="percent failed")
    plain_log_ticks(panel.xaxis)
    panel.fill_between([], [], color=GREY, alpha=0.2, linewidth=0, label=plot.band_name)
    legend = panel.legend(
        title="\n".join(label(line, 44) for line in plot.parameters) + "\n",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )
    legend.set(alignment="left", in_layout=False)


def _life_against_stress(panel: Axes, plot: StressPlot, time_name: str) -> None:
    for (name, lives), style in zip(plot.lives.items(), (":", "-", "--"), strict=True):
        marker = "_" if plot.levels else ""
        panel.plot(plot.values, lives, marker + style, color=COLOURS[0], markersize=14, label=name)
    panel.plot(
        *plot.survivors, "^", color=GREY, markersize=4, fillstyle="none", label="no failures"
    )
    panel.plot(*plot.failures, "x", color=COLOURS[1], markersize=4, label="failures")
    panel.axvline(plot.use, color=_USE, linestyle="--", linewidth=1)
    if plot.levels:
        every = slice(None, None, len(plot.levels) // 8 + 1)
        panel.set_xticks(plot.values[every], [label(level, 10) for level in plot.levels[every]])
    title = (
        label(f"Life against {plot.name}", 34) + "\n(other stresses at use)" * plot.others_at_use
    )
    panel.set(yscale="log", xlabel=label(plot.name), ylabel=label(time_name), title=title)
    plain_log_ticks(panel.yaxis)
    panel.legend(fontsize="small", edgecolor="none", ncols=2, columnspacing=1, framealpha=0.6)


def _reliability(panel: Axes, plot: ReliabilityPlot, time_name: str) -> None:
    time, share, low, high = plot.curve
    panel.fill_between(time, 1 - high, 1 - low, alpha=0.2, linewidth=0, label=plot.band_name)
    panel.plot(time, 1 - share, color=COLOURS[0], label="estimate")
    for i, (name, age, reliability) in enumerate(plot.answers):
        panel.plot(
            age, reliability, "o", color=COLOURS[1 + i % 5], label=label(name) if i < 5 else None
        )
    if time[0] < plot.oldest < time[-1]:
        panel.axvline(plot.oldest, color=GREY, linestyle=":", label="oldest age tested")
    bottom = min([1 - share[-1], *(reliability for _, _, reliability in plot.answers)])
    margin = max(1 - bottom, 1e-9)
    panel.set(
        xscale="log",
        xlim=(time[0], time[-1]),
        xlabel=label(time_name),
        title="\n".join(filter(None, ["Reliability", label(plot.condition, 36)])),
    )
    panel.set(ylim=(max(bottom - 0.3 * margin, 0), 1 + 0.02 * margin), ylabel="share surviving")
    panel.ticklabel_format(axis="y", useOffset=False)
    plain_log_ticks(panel.xaxis)
    panel.legend(fontsize="small", loc="lower left", edgecolor="none")
