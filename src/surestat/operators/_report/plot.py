"""Pictures of a kernel and of what the data can identify."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surestat._core.reporting.plotting import COLOURS, GREY, label, new_figure
from surestat._core.types import Floats

_MOST_INPUTS = 9


class KernelCurves(NamedTuple):
    """The output's name, and the kernel with the ends of its bands, each (inputs, lags)."""

    output: Hashable
    kernel: Floats
    low: Floats
    high: Floats
    resolved_low: Floats
    resolved_high: Floats


class IdentifiabilityCurves(NamedTuple):
    """The exploration measure, the diagonal of the resolution, and the excited eigenvalues."""

    lags: range
    inputs: tuple[Hashable, ...]
    exploration: Floats
    resolution: Floats
    eigenvalues: Floats
    effective_dof: float


def plot_fit(fit: KernelCurves, report: IdentifiabilityCurves) -> Figure:
    """Draw a panel for each input's kernel, then the three of identifiability."""
    count = min(len(report.inputs), _MOST_INPUTS)
    figure, axes = new_figure(count + 3, per_row=2 if count == 1 else 3)
    for panel, name, *own in zip(axes[:count], report.inputs, *fit[1:], strict=False):
        kernel, low, high, resolved_low, resolved_high = own
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.fill_between(
            report.lags, low, high, color=COLOURS[0], alpha=0.25, lw=0, label="95% band"
        )
        for end, text in ((resolved_low, "95% resolved band"), (resolved_high, None)):
            panel.plot(report.lags, end, color=COLOURS[1], ls=":", linewidth=1, label=text)
        marker = "." if len(kernel) <= 40 else None
        panel.plot(report.lags, kernel, color=COLOURS[0], marker=marker, linewidth=1.2)
        panel.set(title=f"{label(name, 18)} → {label(fit.output, 18)}")
        panel.set(xlabel="lag", ylabel="kernel")
    axes[0].legend(frameon=False)
    _draw_identifiability(report, axes[count:])
    return figure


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
    for name, curve in zip(report.inputs[:_MOST_INPUTS], curves, strict=False):
        panel.plot(report.lags, curve, label=label(name, 16))
    panel.set(xlabel="lag", ylim=(min(values.min(), 0), 1.15 * values.max() or 1))
    if len(curves) > 1:
        panel.legend(frameon=False)
