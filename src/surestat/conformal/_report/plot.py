"""The picture of predictions: their intervals, and how often those held the true value."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.types import Floats, Mask
from surestat.conformal._report.coverage import prediction_bands
from surestat.conformal._sets.ranks import coverage_range

_MOST_ROWS = 150  # More intervals would merge into a band.


class Intervals(NamedTuple):
    """The numbers to draw, one for each row. `observed` is NaN where unknown, or None."""

    prediction: Floats
    lower: Floats
    upper: Floats
    observed: Floats | None
    covered: Mask


def plot_predictions(data: Intervals, level: float, scored: int, target: str | None) -> Figure:
    """Draw the intervals in order of prediction, and beside them any coverage."""
    figure, panels = new_figure(1 if data.observed is None else 2)
    _draw_intervals(panels[0], data, level, target)
    if data.observed is not None:
        figure.set_size_inches(10, 4.2)
        known = ~np.isnan(data.observed)
        _draw_coverage(panels[1], data.prediction[known], data.covered[known], level, scored)
    return figure


def _draw_intervals(panel: Axes, data: Intervals, level: float, target: str | None) -> None:
    count = len(data.prediction)
    places = np.linspace(1, count, min(count, _MOST_ROWS)).round().astype(int)
    rows = np.argsort(data.prediction)[places - 1]
    ends = np.array([data.lower[rows], data.upper[rows]])
    panel.plot(places, data.prediction[rows], ".-", ms=3, lw=1, label="prediction")
    if data.observed is not None:
        inside, missed = data.covered[rows], (~np.isnan(data.observed) & ~data.covered)[rows]
        for shown, marker, colour, name in (
            (inside, ".", "black", "true value"),
            (missed, "x", COLOURS[1], "missed"),
        ):
            values = data.observed[rows[shown]]
            panel.plot(places[shown], values, marker, color=colour, ms=4, label=name)
    # An unbounded interval runs to the edge of what the rest needs.
    panel.update_datalim([(1, end) for end in ends[np.isfinite(ends)]])
    panel.autoscale_view()
    limits = panel.set_ylim(panel.get_ylim())
    panel.vlines(
        places, *ends.clip(*limits), color=COLOURS[5], alpha=0.5, zorder=1, label="interval"
    )
    sample = f" ({len(rows)} of {count:,} rows)" if len(rows) < count else ""
    panel.set(
        title=f"{100 * level:.10g}% intervals{sample}",
        xlabel="new rows, in order of prediction",
        ylabel=label(target or "target"),
    )
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    panel.legend(loc="upper left", fontsize="small")


def _draw_coverage(
    panel: Axes, prediction: Floats, covered: Mask, level: float, scored: int
) -> None:
    bands = [covered, *(covered[rows] for rows in prediction_bands(prediction))]
    count = len(bands) - 1
    names = ["all", *(["lowest", *[""] * (count - 2), "highest"] if count > 1 else [])]
    places = np.arange(len(bands))
    low, high = np.transpose([coverage_range(level, scored, len(b)) for b in bands])
    panel.vlines(places, low, high, color="#dddddd", linewidth=14, label="range of chance")
    panel.axhline(level, color=GREY, linestyle="--", linewidth=1, label="stated level")
    panel.plot(places, [band.mean() for band in bands], "o", label="observed")
    panel.set_xticks(places, names)
    panel.set(
        title="Coverage, overall and in bands",
        xlabel="new rows, in bands of prediction",
        xlim=(-0.6, len(bands) - 0.4),
    )
    panel.margins(y=0.1)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, fontsize="small", frameon=False
    )
