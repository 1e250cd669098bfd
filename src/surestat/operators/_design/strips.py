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
from surestat.operators._design.blocks import Block
from surestat.operators._design.correlation import window_products, window_sums
from surestat.operators._design.sums import Sums
from surestat.operators._input.records import Stack
from surestat.operators._noise.autoregression import Noise

Linear = Callable[[Floats], Floats]


class Stencil(Protocol):
    """What a strip needs of its operator."""

    lags: range
    boundary: str

    @property
    def _window(self) -> range: ...

    def _from_windows(self, windows: Floats) -> Floats: ...


class LinearStencil(Stencil, Protocol):
    """What the FFT needs of an operator that is linear in u."""

    def _as_convolution(self, signal: Floats) -> tuple[Floats, Linear]: ...

    def _taps(self, kernel: Floats) -> Floats: ...


class Tile(NamedTuple):
    """Some records, the points of them to take, and the outputs there."""

    inputs: tuple[Floats, ...]
    points: range
    output: Floats


def tiles(stack: Stack, stencil: Stencil, size: int) -> Iterator[Tile]:
    """Cut a stack into tiles of about `size` points, less those that no stencil fits."""
    records, length = stack.output.shape
    points, window = range(length), stencil._window
    if stencil.boundary == "valid":
        points = range(max(-window[0], 0), length - max(window[-1], 0))
    for some in blocks(records, max(size // (len(points) + len(window)), 1)):
        inputs, output = stack.part(some)[:2]
        for part in (points[part] for part in blocks(len(points), size)):
            yield Tile(inputs, part, output[:, part.start : part.stop])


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
        laid = np.empty((inputs + 1, ends[-1]))
        for tile, region in zip(parts, np.split(laid, ends[:-1], axis=1), strict=True):
            region = region.reshape(inputs + 1, len(tile.output), -1)
            reach = range(tile.points[0] + window[0], tile.points[-1] + window[-1] + 1)
            for line, values in zip(region, tile.inputs, strict=False):
                line[:, :-1] = extended(values, reach, stencil.boundary)
                line[:, -1] = line[:, -2]
            region[-1, :, : -self.width] = tile.output
            region[-1, :, -self.width :] = np.nan
        self.signal, target = laid[:-1], laid[-1]
        if (missing := np.isnan(self.signal).any(axis=0)).any():
            seen = np.append(0, missing.cumsum())
            target[: 1 - self.width or None][seen[self.width :] > seen[: -self.width]] = np.nan
        spans = np.repeat(lengths, counts)
        # Differences must not see the jump from one record to the next.
        self.signal[:, spans.cumsum() - 1] = np.nan
        super().__init__(target, spans.cumsum() - spans, inputs * len(stencil.lags))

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
