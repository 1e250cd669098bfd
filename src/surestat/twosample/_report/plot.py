"""The default test's result as a picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from surestat._core.reporting.plotting import COLOURS, label, new_figure
from surestat.twosample._omnibus.findings.columns import PROBABILITIES, ColumnChange
from surestat.twosample._omnibus.findings.pairs import PairChange

_MOST_BARS = 6


def plot_comparison(
    columns: Sequence[ColumnChange], pairs: Sequence[PairChange], names: Sequence[str]
) -> Figure:
    """Draw a panel for each column, and one for the clearest pairs."""
    count = len(columns) + bool(pairs)
    figure, axes = new_figure(count, per_row=2 if count == 4 else 3)
    for panel, column in zip(axes, columns, strict=False):
        _draw_column(panel, column)
    if pairs:
        _draw_pairs(axes[-1], pairs[:_MOST_BARS])
    handles = [Patch(color=colour) for colour in COLOURS[:2]]
    labels = [label(name) for name in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    return figure


def _draw_column(panel: Axes, column: ColumnChange) -> None:
    how = column.how[0] if column.how else "no clear change"
    panel.set_title(f"{label(column.name, 30)}\ndistance {column.distance:.2g}: {how}", size=10)
    if column._quantiles is None or column.how == ("missing rate",):
        _draw_shares(panel, column)
        return
    for quantiles, missing in zip(column._quantiles, column.missing, strict=True):
        values = (quantiles * 1e3).astype("datetime64[ms]") if column.kind == "date" else quantiles
        panel.plot(values, PROBABILITIES * (1 - missing))
    if column.kind == "date":
        panel.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=6))
        panel.xaxis.set_major_formatter(ConciseDateFormatter(panel.xaxis.get_major_locator()))
    else:
        panel.locator_params("x", nbins=5)
    panel.set(ylabel="share of rows below", ylim=(0, 1))
    panel.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_shares(panel: Axes, column: ColumnChange) -> None:
    present = np.subtract(1, column.missing)
    shares = [
        (level, np.nan_to_num(pair) * present) for level, pair in (column.shares or {}).items()
    ]
    if not shares:
        shares.append(("(present)", present))
    if any(column.missing):
        shares.append(("(missing)", np.array(column.missing)))
    levels, values = zip(
        *sorted(shares, key=lambda item: -np.ptp(item[1]))[:_MOST_BARS], strict=True
    )
    _draw_bars(panel, [label(level, 18) for level in levels], np.array(values))
    panel.set_xlabel("share of rows")
    panel.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_pairs(panel: Axes, pairs: Sequence[PairChange]) -> None:
    names = ["\n".join(label(name, 18) for name in pair.labels()) for pair in pairs]
    _draw_bars(panel, names, np.array([pair.correlation for pair in pairs]))
    panel.set_title("Changed dependence", size=11)
    panel.set_xlabel(", ".join(dict.fromkeys(pair.measure for pair in pairs)), size=9)


def _draw_bars(panel: Axes, names: list[str], values: np.ndarray) -> None:
    places = np.arange(len(names))
    for offset, lengths in zip((-0.19, 0.19), values.T, strict=True):
        panel.barh(places + offset, lengths, 0.38)
    panel.set_yticks(places, names, size=9)
    panel.set_ylim(max(len(names), 2) - 0.5, -0.5)
    panel.locator_params("x", nbins=5)
