"""The default test's result as a picture."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat.twosample._omnibus.findings.columns import PROBABILITIES, ColumnChange
from surestat.twosample._omnibus.findings.pairs import PairChange
from surestat.twosample._report.summary import Facts

_PANELS = 6
_MOST_BARS = 6
_SAMPLES = ("first", "second")


def plot_comparison(result: Facts) -> Figure:
    """Draw the clearest changes or, if no column changed, the two that came nearest."""
    pairs = result.changed_pairs[:_MOST_BARS]
    nearest = sorted(result.columns.values(), key=lambda column: (column.pvalue, -column.distance))
    columns = (result.changed_columns or nearest[:2])[: _PANELS - 1 - bool(pairs)]
    count = len(columns) + 1 + bool(pairs)
    figure, axes = new_figure(count, per_row=2 if count == 4 else 3)
    for panel, column in zip(axes, columns, strict=False):
        _draw_column(panel, column)
    if pairs:
        _draw_pairs(axes[-2], pairs)
    _draw_null(axes[-1], result)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def _draw_column(panel: Axes, column: ColumnChange) -> None:
    panel.set_title(
        f"{label(column.name, 30)}\n{', '.join(column.how) or 'no clear change'}", size=11
    )
    if column._quantiles is None or column.how == ("missing rate",):
        _draw_shares(panel, column)
        return
    for name, quantiles, missing in zip(_SAMPLES, column._quantiles, column.missing, strict=True):
        values = (quantiles * 1e3).astype("datetime64[ms]") if column.kind == "date" else quantiles
        panel.plot(values, PROBABILITIES * (1 - missing), label=name)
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


def _draw_pairs(panel: Axes, pairs: list[PairChange]) -> None:
    names = ["\n".join(label(name, 18) for name in pair.columns) for pair in pairs]
    _draw_bars(panel, names, np.array([pair.correlation for pair in pairs]))
    panel.set_title("Changed dependence", size=11)
    panel.set_xlabel("rank correlation")


def _draw_bars(panel: Axes, names: list[str], values: np.ndarray) -> None:
    places = np.arange(len(names))
    for offset, sample, lengths in zip((-0.19, 0.19), _SAMPLES, values.T, strict=True):
        panel.barh(places + offset, lengths, 0.38, label=sample)
    panel.set_yticks(places, names, size=9)
    panel.set_ylim(max(len(names), 2) - 0.5, -0.5)
    panel.locator_params("x", nbins=5)


def _draw_null(panel: Axes, result: Facts) -> None:
    counts, edges = np.histogram(np.round(result.null_distribution, 4), 30)
    panel.stairs(counts, edges, fill=True, color=GREY)
    panel.axvline(result.statistic, color=COLOURS[2], linewidth=2)
    panel.set_title(f"All columns together\np = {result.pvalue:.3g}", size=11)
    panel.set(xlabel="statistic (line: observed)", ylabel="permutations")
