"""Two passes over the records, each of which treats all outputs in a few matrix products.

The first gives the normal equations. The second gives the spectra of the least squares residuals,
from which the covariance of X'f follows for noise of any colour.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Mask
from surestat.operators._design.stencils import Convolution
from surestat.operators._design.strips import extended
from surestat.operators._input.outputs import outputs_in
from surestat.operators._input.records import Stack

Complexes = NDArray[np.complexfloating[Any, Any]]


class _Segments(NamedTuple):
    """The same stretch of some records, with zeros in the rows that are not `seen`.

    `design` is (rows, unknowns), `outputs` (outputs, rows) and `seen` (records, points). `inputs`
    is (inputs, records, points), with its gaps.
    """

    design: Floats
    outputs: Floats
    seen: Mask
    inputs: Floats


@dataclass(frozen=True, eq=False)
class SharedSums:
    """The means of X and of each f, and X'X, f'X and f'f about them. Add two to pool their rows."""

    rows: int
    design_mean: Floats
    output_mean: Floats
    normal: Floats
    moments: Floats
    energies: Floats

    def __add__(self, other: "SharedSums") -> "SharedSums":
        share = other.rows / max(self.rows + other.rows, 1)
        x, f = other.design_mean - self.design_mean, other.output_mean - self.output_mean
        weight = self.rows * share
        return SharedSums(
            self.rows + other.rows,
            self.design_mean + share * x,
            self.output_mean + share * f,
            self.normal + other.normal + np.outer(weight * x, x),
            self.moments + other.moments + np.outer(weight * f, x),
            self.energies + other.energies + weight * f**2,
        )


@dataclass(frozen=True, eq=False)
class Spectra:
    """Sums of periodograms over segments, with the frequencies along the last axis.

    Attributes
    ----------
    residuals
        (outputs, frequencies).
    inputs
        (inputs, inputs, frequencies), over `points` points.
    cross
        (outputs, inputs, frequencies), between the residuals and the inputs.
    largest
        The size of each output's largest residual.
    """

    residuals: Floats
    inputs: Complexes
    cross: Complexes
    largest: Floats
    points: int
    segments: int

    def __add__(self, other: "Spectra") -> "Spectra":
        return Spectra(
            self.residuals + other.residuals,
            self.inputs + other.inputs,
            self.cross + other.cross,
            np.maximum(self.largest, other.largest),
            self.points + other.points,
            self.segments + other.segments,
        )


@dataclass(frozen=True, eq=False)
class SharedPasses:
    """Passes over the `chosen` of `count` outputs, in segments of at most `size` points."""

    operator: Convolution
    count: int
    chosen: list[int]
    size: int

    def sums(self, stacks: list[Stack]) -> SharedSums:
        """Return the normal equations. Those of an output with gaps of its own are NaN."""
        return reduce(add, map(_sums, self._segments(stacks)))

    def spectra(self, sums: SharedSums, kernels: Floats, stacks: list[Stack]) -> Spectra:
        """Return the spectra of the residuals of `kernels`, in units of each output's size."""
        sizes = np.sqrt(sums.energies / sums.rows)
        return reduce(add, (self._spectra(sums, kernels, sizes, s) for s in self._segments(stacks)))

    def _spectra(
        self, sums: SharedSums, kernels: Floats, sizes: Floats, part: _Segments
    ) -> Spectra:
        residuals = part.outputs
        residuals -= kernels @ part.design.T
        residuals -= (sums.output_mean - kernels @ sums.design_mean)[:, None]
        residuals[:, ~part.seen.ravel()] = 0.0
        # Single precision halves the time of the transforms, and a variance needs no more.
        padded = np.zeros((len(kernels), len(part.seen), self.size), np.float32)
        shaped = residuals.reshape(len(kernels), *part.seen.shape)
        np.multiply(shaped, 1 / sizes[:, None, None], out=padded[..., : shaped.shape[2]])
        largest = np.maximum(padded.max(axis=(1, 2)), -padded.min(axis=(1, 2)))
        errors = np.fft.rfft(padded)

        by_input = (len(part.inputs), -1)
        levels, known = sums.design_mean.reshape(by_input)[:, :1, None], ~np.isnan(part.inputs)
        scales = np.sqrt(np.diag(sums.normal).reshape(by_input)[:, :1, None] / sums.rows)
        inputs = np.fft.rfft(np.where(known, (part.inputs - levels) / scales, 0.0), self.size)
        return Spectra(
            (np.square(errors.real) + np.square(errors.imag)).sum(axis=1),
            (inputs[:, None] * inputs.conj()).sum(axis=2),
            (errors[:, None] * inputs.conj().astype(np.complex64)).sum(axis=2),
            largest,
            int(known.all(axis=0).sum()),
            len(part.seen),
        )

    def _segments(self, stacks: list[Stack]) -> Iterator[_Segments]:
        for stack in stacks:
            records, length = stack.output.shape
            outputs = outputs_in(stack, self.count)
            outputs = tuple(outputs[index] for index in self.chosen)
            # Equal parts leave no short remainder, whose spectrum would be mostly leakage.
            parts = blocks(length, -(-length // -(-length // self.size)))
            for some in blocks(records, max(2 * self.size // length, 1)):
                for points in parts:
                    inputs = [values[some] for values in stack.inputs]
                    lines = np.array([values[some, points] for values in outputs], dtype=float)
                    yield self._segment(inputs, lines, points)

    def _segment(self, inputs: list[Floats], outputs: Floats, points: slice) -> _Segments:
        operator, window = self.operator, self.operator._window
        reach = range(points.start + window[0], points.stop + window[-1])
        signals = np.array([extended(u, reach, operator.boundary) for u in inputs], dtype=float)
        rows = operator._from_windows(
            sliding_window_view(signals * operator.dx, len(window), axis=2)
        )
        design = np.array(np.moveaxis(rows, 0, 2), order="C").reshape(outputs[0].size, -1)
        outputs = outputs.reshape(len(outputs), -1)
        unseen = np.isnan(outputs[0])
        if unseen.any():
            unseen = np.isnan(outputs).all(axis=0)
        if np.isnan(signals).any():
            unseen |= np.isnan(design).any(axis=1)
        design[unseen], outputs[:, unseen] = 0.0, 0.0
        at_rows = operator.dx * np.array([u[:, points] for u in inputs], dtype=float)
        return _Segments(design, outputs, ~unseen.reshape(at_rows.shape[1:]), at_rows)


def _sums(part: _Segments) -> SharedSums:
    design, outputs, unseen = part.design, part.outputs, ~part.seen.ravel()
    rows = int(part.seen.sum())
    design_mean, output_mean = design.sum(axis=0) / max(rows, 1), outputs.sum(axis=1) / max(rows, 1)
    design -= design_mean
    outputs -= output_mean[:, None]
    design[unseen], outputs[:, unseen] = 0.0, 0.0
    products = (design.T @ design, outputs @ design, np.vecdot(outputs, outputs))
    return SharedSums(rows, design_mean, output_mean, *products)
