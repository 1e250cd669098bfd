"""The three pictures of a fit: probability plot, life against stress, and reliability at use."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.types import Floats
from surestat.lifetest._input.stress import describe, show_condition
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._report.plots import plain_log_ticks

# From a time to the lower bound, the estimate and the upper bound of the reliability.
Band = Callable[[float], tuple[float, float, float]]

_USE = COLOURS[-1]
# Where two would crowd each other, the earlier one stays.
_PERCENT_TICKS = (10, 50, 90, 1, 99, 0.1, 0.01, 1e-3, 1e-4, 99.99, 30, 70)
_MOST_POINTS = 100


@np.errstate(all="ignore")
def plot_fit(fit: FittedModel, use: Floats, life: float, band: Band, band_name: str) -> Figure:
    """Draw the pictures at the condition `use`, where the percentile asked about is `life`."""
    figure, panels = new_figure(3 if len(use) else 2)
    _probability(panels[0], fit, use)
    if len(use):
        _life_against_stress(panels[1], fit, use)
    _reliability(panels[-1], fit, use, life, band, band_name)
    return figure


def _probability(panel: Axes, fit: FittedModel, use: Floats) -> None:
    """Each cell's share of failures estimates F itself, so no ranks are involved."""
    model, cells = fit.model, fit.model.cells
    conditions, group = np.unique(cells.settings[:-1], axis=1, return_inverse=True)
    times, title = cells.time, f"{model.family.title.capitalize()} probability plot"
    if pooled := conditions.shape[1] >= len(COLOURS):
        # Too many stresses to tell apart: move each cell to the time at use with the same z.
        times = fit.time_at(use, model.working.at(fit.working)[0][:, 0])
        conditions, group, title = use[:, None], np.zeros(len(cells), int), f"{title}, at use"
    smallest = 0.5 / cells.tested.sum()
    expected = np.clip(
        model.likelihood(0.0).outcomes(fit.working).probability[0, :, 0], smallest, 1 - smallest
    )
    observed = (cells.counts[0] / cells.tested)[cells.counts.all(axis=0)]
    shares = np.concatenate([expected, observed, [0.1]])
    low, high = model.family.quantile(np.array([shares.min(), shares.max()]))
    span = np.array([low, high]) + np.array([-0.25, 0.25]) * max(high - low, 1.0)

    for i, condition in enumerate(conditions.T):
        members = np.flatnonzero(group == i)
        name = "" if pooled else describe(cells.condition(members[0]))
        panel.plot(fit.time_at(condition, span), span, color=COLOURS[i], label=label(name) or None)
        members = members[times[members].argsort()]
        # Stresses that share an inspection time stand a little apart, so that no bar hides another.
        aside = (times.max() / times.min()) ** (0.025 * (i - (conditions.shape[1] - 1) / 2))
        _shares(panel, fit, aside * times[members], cells.counts[:, members], span, COLOURS[i])
    ends = [times.min(), times.max()]
    if len(use) and not (use == conditions.T).all(axis=1).any():
        panel.plot(fit.time_at(use, span), span, "--", color=_USE, label="use")
        ends.append(fit.time_at(use, model.family.quantile(0.3)))

    ticks: dict[str, float] = {}
    for percent in _PERCENT_TICKS:
        z = model.family.quantile(percent / 100)
        if all(abs(z - other) > np.ptp(span) / 16 for other in ticks.values()):
            ticks[f"{percent:g}"] = z
    panel.set_yticks(list(ticks.values()), list(ticks))
    panel.set_title(title, pad=9)
    panel.set(xscale="log", xlim=(min(ends) / 1.5, max(ends) * 1.5), ylim=span)
    panel.set(xlabel=label(cells.time_name), ylabel="percent failed")
    plain_log_ticks(panel.xaxis)
    if panel.get_legend_handles_labels()[0]:
        panel.legend(fontsize="x-small", edgecolor="none")


def _shares(
    panel: Axes, fit: FittedModel, times: Floats, counts: Floats, span: Floats, colour: str
) -> None:
    """Draw shares with exact 95% bars, or the isotonic regression if the cells are thin."""
    quantile, (failed, survived) = fit.model.family.quantile, counts
    tested = failed + survived
    if np.median(tested) < 5 or len(times) > _MOST_POINTS:
        isotonic = isotonic_regression(failed / tested, weights=tested)
        corners = np.append(isotonic.blocks[:-1], len(times) - 1)
        z = np.clip(quantile(isotonic.x[corners].clip(0, 1)), *span)
        panel.step(times[corners], z, where="post", color=colour, linewidth=1, alpha=0.7)
        return
    low = np.where(failed, betaincinv(failed, survived + 1, 0.025), 0.0)
    high = np.where(survived, betaincinv(failed + 1, survived, 0.975), 1.0)
    z, low, high = (np.clip(quantile(share), *span) for share in (failed / tested, low, high))
    panel.vlines(times, low, high, color=colour, linewidth=1, alpha=0.45)
    # A share of 0 or 1 lies off this scale: an arrow at the edge points to it.
    for marker, chosen in (("o", counts.all(axis=0)), ("v", failed == 0), ("^", survived == 0)):
        panel.plot(
            times[chosen],
            z[chosen],
            marker,
            color=colour,
            markersize=5,
            clip_on=False,
            in_layout=False,
        )


def _life_against_stress(panel: Axes, fit: FittedModel, use: Floats) -> None:
    """Vary the first numeric stress, and hold the others at use."""
    cells = fit.model.cells
    row = min(range(len(use)), key=lambda i: cells.stresses[i].law == "category")
    stress, tested = cells.stresses[row], np.unique(cells.settings[row])
    ends = np.append(tested, use[row])
    values = tested if stress.levels else np.linspace(ends.min(), ends.max(), 50)
    conditions = np.repeat(use[None], len(values), axis=0)
    conditions[:, row] = values
    for p, style in ((0.9, ":"), (0.5, "-"), (0.1, "--")):
        lives = [fit.time_at(condition, fit.model.family.quantile(p)) for condition in conditions]
        marker = "o" if stress.levels else ""
        panel.plot(values, lives, marker + style, color=COLOURS[0], label=f"B{100 * p:g}")
    if len(cells) <= _MOST_POINTS:
        panel.plot(
            cells.settings[row], cells.time, "x", color=GREY, markersize=4, label="inspected"
        )
    panel.axvline(use[row], color=_USE, linestyle="--", linewidth=1)
    if stress.levels:
        every = slice(None, None, len(tested) // 8 + 1)
        panel.set_xticks(tested[every], [label(level, 10) for level in stress.levels[every]])
    title = "Life against stress" + (", others at use" if len(use) > 1 else "")
    panel.set(yscale="log", xlabel=label(stress.name), ylabel=label(cells.time_name), title=title)
    plain_log_ticks(panel.yaxis)
    panel.legend(fontsize="small", edgecolor="none", ncols=2, columnspacing=1, framealpha=0.6)


def _reliability(
    panel: Axes, fit: FittedModel, use: Floats, life: float, band: Band, band_name: str
) -> None:
    family, cells = fit.model.family, fit.model.cells
    first, last = fit.time_at(use, family.quantile(np.array([0.01, 0.95])))
    times = np.geomspace(max(min(first, life / 2), 1e-100), min(last, 1e100), 30)
    low, value, high = np.transpose([band(time) for time in times])
    panel.fill_between(times, low, high, alpha=0.2, label=band_name)
    panel.plot(times, value, color=COLOURS[0], label="estimate")
    title = label(f"Reliability{describe(show_condition(cells.stresses, use), ' at ')}")
    panel.set(xscale="log", xlabel=label(cells.time_name), ylim=(0, 1.02), title=title)
    panel.set(ylabel="share surviving")
    plain_log_ticks(panel.xaxis)
    panel.legend(fontsize="small", loc="lower left", edgecolor="none")
