"""The picture of a spectral test."""

from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from surestat._core.reporting.plotting import COLOURS, new_figure
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats

_MOST_TICKS = 5


def plot_spectral(
    statistic: float,
    null_distribution: Floats,
    pvalue: float,
    candidate_pvalues: Floats,
    grids: tuple[Floats, Floats],
) -> Figure:
    """Draw the null distribution and, if there are several candidates, their p-values."""
    adaptive = candidate_pvalues.size > 1
    figure, axes = new_figure(1 + adaptive)
    axes[0].hist(null_distribution, bins=40, label="permuted")
    axes[0].axvline(statistic, color=COLOURS[1], label="observed")
    axes[0].set(title=f"p = {format_number(pvalue)}", xlabel="statistic", ylabel="count")
    axes[0].legend()
    if adaptive:
        _draw_candidates(candidate_pvalues, grids, len(null_distribution), figure, axes[1])
    return figure


def _draw_candidates(
    candidate_pvalues: Floats,
    grids: tuple[Floats, Floats],
    permutations: int,
    figure: Figure,
    axes: Axes,
) -> None:
    scale = LogNorm(1 / (1 + permutations), 1)
    image = axes.imshow(
        candidate_pvalues, norm=scale, cmap="Blues_r", origin="lower", aspect="auto"
    )
    figure.colorbar(image, label="unadjusted p-value")
    for axis, grid in zip((axes.yaxis, axes.xaxis), grids, strict=True):
        ticks = range(0, len(grid), -(-len(grid) // _MOST_TICKS))
        axis.set_ticks(ticks, [format_number(grid[i], 2) for i in ticks])
    axes.set(title="Candidates", xlabel="regularization", ylabel="bandwidth")
    axes.grid(visible=False)
