"""Plots as data, so that a study's JSON holds its curves and one function draws them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from surestat.studies._finding import Finding

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Style = Literal["measured", "points", "curve", "reference", "published", "band"]

_LOOKS = {
    "measured": {"marker": "o", "markersize": 3.5, "linewidth": 1.2},
    "points": {"marker": "o", "markersize": 3.5, "linestyle": "none"},
    "curve": {"linewidth": 1.4},
    "reference": {"linestyle": "--", "linewidth": 1.1},
    "published": {"marker": "x", "markersize": 6, "linestyle": "none"},
}


@dataclass(frozen=True)
class Series:
    """One line or set of points.

    Attributes
    ----------
    label
        Its entry in the legend; an empty one has none.
    error
        Standard errors of `y`, drawn as bars of two. For a "band", its half-height.
    style
        "measured" (joined dots), "points", "curve", "reference" (dashed), "published" (crosses)
        or "band".
    colour
        A position in the palette, or "grey". By default the series' position in its panel.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike | None = None
    style: Style = "measured"
    colour: int | Literal["grey"] | None = None

    @classmethod
    def of(
        cls,
        label: str,
        x: ArrayLike,
        findings: Sequence[Finding],
        style: Style = "measured",
        colour: int | None = None,
    ) -> Self:
        """Plot one finding at each `x`."""
        values, errors = [f.value for f in findings], [f.error for f in findings]
        return cls(label, x, values, errors, style, colour)


@dataclass(frozen=True)
class Panel:
    """One pair of axes. `log` names those with a logarithmic scale."""

    title: str
    xlabel: str
    ylabel: str
    series: Sequence[Series]
    log: Literal["", "x", "y", "xy"] = ""
    xticks: Sequence[float] | None = None
    legend: bool = True
    ylim: tuple[float, float] | None = None


def draw(panels: Sequence[Panel]) -> "Figure":
    """Return one figure with all the panels."""
    from surestat._core.reporting.plotting import new_figure

    figure, axes = new_figure(len(panels), per_row=2 if len(panels) == 4 else 3)
    for panel, pair in zip(panels, axes, strict=True):
        _draw_panel(panel, pair)
    return figure


def _draw_panel(panel: Panel, axes: "Axes") -> None:
    for position, series in enumerate(panel.series):
        _draw_series(series, position, axes)
    axes.set(xlabel=panel.xlabel, ylabel=panel.ylabel, **{f"{a}scale": "log" for a in panel.log})
    axes.set_ylim(panel.ylim)
    axes.set_title(panel.title, fontsize="medium")
    if panel.xticks is not None:
        axes.set_xticks(panel.xticks, [f"{tick:,g}" for tick in panel.xticks])
        axes.set_xticks([], minor=True)
    if panel.legend and any(series.label for series in panel.series):
        axes.legend(fontsize="small", framealpha=0.7, edgecolor="none")


def _draw_series(series: Series, position: int, axes: "Axes") -> None:
    from surestat._core.reporting.plotting import COLOURS, GREY

    chosen = position if series.colour is None else series.colour
    colour = GREY if chosen == "grey" else COLOURS[chosen % len(COLOURS)]
    x, y = np.asarray(series.x), np.asarray(series.y)
    error = np.asarray(0.0 if series.error is None else series.error)
    if series.style == "band":
        axes.fill_between(
            x, y - error, y + error, color=colour, alpha=0.2, lw=0, label=series.label
        )
        return
    axes.plot(x, y, color=colour, label=series.label, **_LOOKS[series.style])  # type: ignore[arg-type]
    if error.any():
        axes.vlines(x, y - 2 * error, y + 2 * error, color=colour, linewidth=0.8)
