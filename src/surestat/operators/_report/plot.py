"""Pictures of a kernel, of its fit, and of what the data can identify."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.types import Floats, Integers
from surestat.operators._report.diagnostics import Trace
from surestat.operators._report.responses import Curve

MOST_INPUTS = 6


class IdentifiabilityCurves(NamedTuple):
    """The exploration measure, the diagonal of the resolution, and the excited eigenvalues."""

    lags: range
    inputs: tuple[Hashable, ...]
    exploration: Floats
    resolution: Floats
    eigenvalues: Floats
    effective_dof: float


def plot_fit(
    kernels: Mapping[Hashable, Curve], steps: Mapping[Hashable, Curve], trace: Trace, lag: str
) -> Figure:
    """Draw each input's kernel and any step response, then the fitted output and its residuals."""
    figure, axes = new_figure(len(kernels) + len(steps) + 2, per_row=2 if steps else 3)
    panels = iter(axes)
    for name, kernel in kernels.items():
        panel = next(panels)
        _draw_curve(panel, kernel)
        title = f"Kernel: {label(name, 14)} → {label(trace.name, 14)}"
        panel.set(title=title, xlabel=label(lag), ylabel="kernel")
        if steps:
            panel = next(panels)
            _draw_curve(panel, steps[name])
            panel.set(title=f"Step response to {label(name, 14)}", xlabel=label(lag))
            panel.set(ylabel=f"change in {label(trace.name, 18)}")
    axes[0].legend(frameon=False)
    _draw_trace(*panels, trace=trace)
    return figure


def plot_kernels(
    lags: Integers, kernels: Mapping[Hashable, Floats], outputs: Sequence[Hashable], lag: str
) -> Figure:
    """Draw each input's (outputs, lags) kernels as an image, and over one another."""
    figure, axes = new_figure(2 * len(kernels), per_row=2)
    for image, lines, (name, own) in zip(axes[::2], axes[1::2], kernels.items(), strict=True):
        size = np.nanmax(np.abs(own)) or 1.0
        mesh = image.pcolormesh(lags, range(len(own)), own, cmap="RdBu_r", vmin=-size, vmax=size)
        named = range(0, len(outputs), -(-len(outputs) // 10))
        image.set_yticks(named, [label(outputs[index], 12) for index in named])
        figure.colorbar(mesh, ax=image)
        image.set(title=f"Kernels of {label(name, 18)}", xlabel=label(lag))
        lines.plot(lags, own.T, color=COLOURS[0], linewidth=0.7, alpha=max(len(own) ** -0.4, 0.1))
        lines.set(title="All outputs together", xlabel=label(lag), ylabel="kernel")
    return figure


def _draw_curve(panel: Axes, curve: Curve) -> None:
    panel.axhline(0, color=GREY, linewidth=0.8)
    panel.fill_between(
        curve.lags, curve.low, curve.high, color=COLOURS[0], alpha=0.25, lw=0, label="95% band"
    )
    marker = "." if len(curve.lags) <= 40 else None
    panel.plot(curve.lags, curve.value, color=COLOURS[0], marker=marker, linewidth=1.2)


def _draw_trace(fit: Axes, residuals: Axes, *, trace: Trace) -> None:
    times = (trace.times * 1e3).astype("datetime64[ms]") if trace.dated else trace.times
    size = float(np.clip(100 / np.sqrt(np.isfinite(trace.observed).sum() + 1), 1, 4))
    dots: dict[str, Any] = {"marker": ".", "linestyle": "", "markersize": size}
    fit.plot(times, trace.observed, color=GREY, label="observed", **dots)
    fit.plot(times, trace.fitted, color=COLOURS[0], linewidth=0.8, label="fitted")
    fit.set(title="Observed and fitted", ylabel=label(trace.name, 26))
    residuals.axhline(0, color=GREY, linewidth=0.8)
    residuals.plot(times, trace.observed - trace.fitted, color=COLOURS[1], **dots)
    residuals.set(title="Residuals", ylabel="observed - fitted")
    for panel in (fit, residuals):
        panel.set(xlabel=label(trace.axis))
        if trace.held_out < len(times):
            span = times[trace.held_out], times[-1]
            panel.axvspan(*span, color=COLOURS[4], alpha=0.15, lw=0, label="held out")
        if trace.dated:
            panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    low, high = fit.get_ylim()
    fit.set_ylim(low, high + 0.15 * (high - low))
    fit.legend(frameon=False, ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)


def plot_identifiability(report: IdentifiabilityCurves) -> Figure:
    """Draw the exploration measure, the spectrum and the resolution."""
    figure, axes = new_figure(3)
    _draw_identifiability(report, axes)
    return figure


def _draw_identifiability(report: IdentifiabilityCurves, axes: list[Axes]) -> None:
    explored, spectrum, resolved = axes
    _by_lag(explored, report, report.exploration)
    explored.set(title="Where the inputs explore", ylabel="exploration measure")
    _by_lag(resolved, report, report.resolution)
    resolved.set(title="How sharply each lag is resolved", ylabel="diagonal of the resolution")

    unknowns, rank = len(report.exploration), len(report.eigenvalues)
    spectrum.semilogy(np.arange(1, rank + 1), report.eigenvalues)
    spectrum.axvline(report.effective_dof, color=COLOURS[1], ls="--", label="degrees of freedom")
    if rank < unknowns:
        spectrum.axvspan(rank + 0.5, unknowns, color=GREY, alpha=0.2, label="unidentified")
    spectrum.set(title="Spectrum of the normal operator", xlabel="mode", ylabel="eigenvalue")
    spectrum.legend(frameon=False)


def _by_lag(panel: Axes, report: IdentifiabilityCurves, values: Floats) -> None:
    curves = values.reshape(len(report.inputs), -1)
    for name, curve in zip(report.inputs[:MOST_INPUTS], curves, strict=False):
        panel.plot(report.lags, curve, label=label(name, 16))
    panel.set(xlabel="lag", ylim=(min(values.min(), 0), 1.15 * values.max() or 1))
    if len(curves) > 1:
        panel.legend(frameon=False)
