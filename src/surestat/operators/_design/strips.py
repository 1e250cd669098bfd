"""Blocks for operators on a line, whose rows are functions of a sliding window.

Records are laid in one strip, each with the margin that its boundary rule gives it. The outputs
between two records are NaN, like any gap, so no row ever reads from both.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.operators._design.blocks import Block, unlagged_signals
from surestat.operators._design.correlation import (
    centred,
    lagged_products,
    window_products,
    window_sums,
)
from surestat.operators._design.sums import Sums
from surestat.operators._input.records import Stack
from surestat.operators._noise.autoregression import Noise

Linear = Callable[[Floats], Floats]


class GapRule(NamedTuple):
    """For each input: the offsets at which a row needs it, and its stand-in at all others."""

    required: tuple[range, ...]
    fill: tuple[float, ...]


class Stencil(Protocol):
    """What a strip needs of its operator."""

    lags: range
    boundary: str
    _gap_rule: GapRule | None

    @property
    def _window(self) -> range: ...

    @property
    def _required(self) -> range: ...

    def _from_windows(self, windows: Floats) -> Floats: ...


class LinearStencil(Stencil, Protocol):
    """What the FFT needs of an operator that is linear in u."""

    def _as_convolution(self, signal: Floats) -> tuple[Floats, Linear]: ...

    def _taps(self, kernel: Floats) -> Floats: ...


class Tile(NamedTuple):
    """Some records, the points of them to take, and the output and the unlagged signals there."""

    inputs: tuple[Floats, ...]
    points: range
    output: Floats
    unlagged: tuple[Floats, ...] = ()


def tiles(stack: Stack, stencil: Stencil, size: int) -> Iterator[Tile]:
    """Cut a stack into tiles of about `size` points, less those that no stencil fits."""
    records, length = stack.output.shape
    points, window = range(length), stencil._window
    if stencil.boundary == "valid":
        points = range(max(-stencil._required[0], 0), length - max(stencil._required[-1], 0))
    for some in blocks(records, max(size // (len(points) + len(window)), 1)):
        chosen = stack.part(some)
        for part in (points[part] for part in blocks(len(points), size)):
            beside = (chosen.output, *unlagged_signals(chosen))
            output, *unlagged = (values[:, part.start : part.stop] for values in beside)
            yield Tile(chosen.inputs, part, output, tuple(unlagged))


def extended(values: Floats, positions: range, boundary: str, axis: int = -1) -> Floats:
    """Return the values at `positions`, by the boundary rule where those are beyond the ends."""
    values = values.swapaxes(axis, -1)
    if positions.start >= 0 and positions.stop <= values.shape[-1]:
        return values[..., positions.start : positions.stop].swapaxes(axis, -1)
    index = np.arange(positions.start, positions.stop)
    taken = values[..., index % values.shape[-1]].astype(float, copy=False)
    if boundary != "periodic":
        taken[..., (index < 0) | (index >= values.shape[-1])] = 0 if boundary == "zero" else np.nan
    return taken.swapaxes(axis, -1)


class Strip(Block):
    """Tiles in a row. Row t of the design comes from ``signal[:, t : t + width]``."""

    def __init__(self, stencil: Stencil, parts: list[Tile]) -> None:
        self.stencil, window = stencil, stencil._window
        self.width, inputs = len(window), len(parts[0].inputs)
        lengths = np.array([len(tile.points) + self.width for tile in parts])
        counts = [len(tile.output) for tile in parts]
        ends = np.cumsum(lengths * counts)
        laid = np.empty((inputs + 1 + len(parts[0].unlagged), ends[-1]))
        for tile, region in zip(parts, np.split(laid, ends[:-1], axis=1), strict=True):
            region = region.reshape(len(laid), len(tile.output), -1)
            reach = range(tile.points[0] + window[0], tile.points[-1] + window[-1] + 1)
            for line, values in zip(region, tile.inputs, strict=False):
                line[:, :-1] = extended(values, reach, stencil.boundary)
                line[:, -1] = line[:, -2]
            for line, values in zip(region[inputs:], (tile.output, *tile.unlagged), strict=True):
                line[:, : -self.width], line[:, -self.width :] = values, np.nan
        self.signal, target = laid[:inputs], laid[inputs]
        spans = np.repeat(lengths, counts)
        self.missing = np.isnan(self.signal)
        if self.missing.any():
            self._apply_gap_rule(target)
        # Differences must not see the jump from one record to the next.
        self.signal[:, spans.cumsum() - 1] = np.nan
        columns = inputs * len(stencil.lags)
        super().__init__(target, spans.cumsum() - spans, columns, laid[inputs + 1 :])

    def _apply_gap_rule(self, target: Floats) -> None:
        """Blank the rows that lack an input which they need, and fill the other gaps."""
        rule, window = self.stencil._gap_rule, self.stencil._window
        rows = len(target) - self.width + 1
        required = rule.required if rule else [window] * len(self.signal)
        for missing, offsets in zip(self.missing, required, strict=True):
            counts, first = np.append(0, missing.cumsum()), offsets[0] - window[0]
            target[:rows][counts[first + len(offsets) :][:rows] > counts[first:][:rows]] = np.nan
        if rule:
            np.copyto(self.signal, np.array(rule.fill)[:, None], where=self.missing)

    def rows(self, index: Integers) -> Floats:
        """Return the chosen rows of the design."""
        windows = sliding_window_view(self.signal, self.width, axis=1).swapaxes(0, 1)
        return self.stencil._from_windows(windows[index]).reshape(len(index), -1)


class LinearStrip(Strip):
    """A strip whose rows are linear in u, so that the FFT gives its sums and predictions."""

    stencil: LinearStencil

    def predict(self, taps: Floats) -> Floats:
        """Return the product of each observed row with `taps`."""
        on_window = self.stencil._taps(taps.reshape(len(self.signal), -1))
        return window_products(self.signal, on_window)[self.seen]

    def correlate(self, series: Floats) -> Floats:
        """Return `series` (count, observed rows) times the design. Each series sums to zero."""
        products = lagged_products(self.on_grid(series), centred(self.signal), self.width)
        return self.stencil._from_windows(products).reshape(len(series), -1)

    def on_grid(self, series: Floats) -> Floats:
        """Spread values at the observed rows over all rows, with zeros between."""
        spread = np.zeros((len(series), len(self.target)), series.dtype)
        for line, values in zip(spread, series, strict=True):
            line[self.seen] = values
        return spread

    def _sums(self, noise: Noise) -> Sums:
        if noise.kind == "continuous":
            return super()._sums(noise)
        signal, to_lags = self.stencil._as_convolution(self.signal)
        width = self.width - (self.signal.shape[1] - signal.shape[1])
        target = self.target[: signal.shape[1]]
        if noise.coefficients:
            # Filtering the signal filters every row, and gaps spread to the rows that read them.
            signal = np.array([_filtered(line, noise.taps) for line in signal])
            target = _filtered(target, noise.taps)
            if np.isnan(target).all():
                return self._no_sums()
        return _mapped(window_sums(signal, target, width), to_lags, width)


def _filtered(line: Floats, taps: Floats) -> Floats:
    return np.convolve(np.append(np.full(len(taps) - 1, np.nan), line), taps, "valid")


def _mapped(sums: Sums, to_lags: Linear, width: int) -> Sums:
    """Turn the sums of windows into the sums of the operator's own columns."""

    def apply(rows: Floats) -> Floats:
        mapped = to_lags(rows[:, :-1].reshape(len(rows), -1, width))
        return np.hstack([mapped.reshape(len(rows), -1), rows[:, -1:]])

    return replace(sums, mean=apply(sums.mean[None])[0], scatter=apply(apply(sums.scatter).T))
