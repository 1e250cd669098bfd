"""The picture of label sets: how large they are, and how often they held each true label."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from surestat._core.reporting.plotting import GREY, label, new_figure
from surestat._core.types import Integers
from surestat.conformal._report.coverage import GroupCoverage

_MOST_LABELS = 15


def plot_label_sets(
    sizes: Integers, by_class: Mapping[str, GroupCoverage] | None, level: float, target: str | None
) -> Figure:
    """Draw the shares of the sets' sizes, and beside them any coverage."""
    figure, panels = new_figure(2 if by_class else 1)
    shares = np.bincount(sizes, minlength=3) / len(sizes)
    panels[0].bar(np.arange(len(shares)), shares)
    panels[0].set(
        title=f"Sizes of the {100 * level:.10g}% sets",
        xlabel="labels in the set",
        ylabel="share of the new rows",
    )
    panels[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if by_class:
        figure.set_size_inches(10, 4.2)
        _draw_coverage(panels[1], by_class, level, target)
    return figure


def _draw_coverage(
    panel: Axes, by_class: Mapping[str, GroupCoverage], level: float, target: str | None
) -> None:
    commonest = sorted(by_class, key=lambda name: -by_class[name].known)[:_MOST_LABELS]
    groups, places = [by_class[name] for name in commonest], np.arange(len(commonest))
    panel.axvline(level, color=GREY, linestyle="--", linewidth=1, label="stated level, over all")
    panel.plot([g.covered / g.known for g in groups], places, "o", label="observed")
    names = [f"{label(name)} ({by_class[name].known:,})" for name in commonest]
    panel.set_yticks(places, names)
    panel.set(
        title="Coverage of each true label",
        ylabel=f"{label(target or 'label')} (rows)",
        xlim=(-0.03, 1.03),
        ylim=(len(places) - 0.5, -0.5),
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, fontsize="small", frameon=False
    )
