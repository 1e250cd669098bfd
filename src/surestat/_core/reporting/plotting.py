"""One look for every plot. Import this module only when a plot is asked for."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from surestat._core.reporting.summary import printable

# The Okabe-Ito colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#767676"


def new_figure(panels: int = 1, *, per_row: int = 3) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `panels` axes, in reading order."""
    columns = min(panels, per_row)
    rows = -(-panels // columns)
    size = (max(4.0 * columns, 7.0), 3.1 * rows + 0.7)
    figure = plt.figure(figsize=size, layout=ConstrainedLayoutEngine(wspace=0.05, hspace=0.06))
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]
    for panel in axes:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#ececec")
        panel.set_axisbelow(True)
    return figure, axes


def label(text: Any, most: int = 40) -> str:
    """Return users' text so that matplotlib draws it as it is, cut to `most` characters."""
    shown = printable(text)
    if len(shown) > most:
        shown = shown[: most - 1] + "…"
    # Dollars would start mathematics, and legends skip labels with a leading underscore.
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")
