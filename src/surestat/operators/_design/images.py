"""Convolution of images with a kernel that depends on distance alone."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from surestat._core.checks import check_count
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.operators._design.blocks import Block, unlagged_signals
from surestat.operators._design.operator import Operator
from surestat.operators._design.strips import extended
from surestat.operators._design.sums import Sums
from surestat.operators._input.records import Stack
from surestat.operators._noise.autoregression import Noise

_MAX_RADIUS = 128
_TILE = 256


class RadialConvolution(Operator):
    """Convolution of an image with phi(|s|), which is linear between whole radii.

    The kernel holds phi at the radii 0 to `radius`, and phi is zero beyond. The quadrature weight
    is ``dx**2``.

    Parameters
    ----------
    radius
        The largest radius, in pixels.
    dx, boundary
        As for `Convolution`.
    """

    _dimensions = 2

    def __init__(self, radius: int, dx: float = 1.0, boundary: str = "valid") -> None:
        self.radius = check_count("radius", radius, most=_MAX_RADIUS)
        super().__init__(range(self.radius + 1), dx, boundary)

    def __repr__(self) -> str:
        options = f"radius={self.radius}, dx={self.dx!r}, boundary={self.boundary!r}"
        return f"{type(self).__name__}({options})"

    def features(self, u: Floats) -> Floats:
        """Return g[u] for one image: (pixels in reading order, radii), NaN where not observed."""
        u = np.asarray(u, dtype=float)
        patch = _Patch(self, Stack((u,), np.zeros(u.shape)), range(len(u)), range(u.shape[1]), {})
        matrix = np.full((u.size, self.radius + 1), np.nan)
        matrix[patch.observed] = patch.rows(patch.observed)
        return matrix

    def rings(self) -> Floats:
        """Return the weight of each radius on the pixels around a point, (radii, side, side)."""
        offsets = np.arange(-self.radius, self.radius + 1)
        distance = np.hypot.outer(offsets, offsets)
        hats = 1 - np.abs(distance - np.arange(self.radius + 1)[:, None, None])
        return np.where(distance <= self.radius, hats.clip(0), 0.0)

    def _shortest(self) -> int:
        return 2 * self.radius + 1 if self.boundary == "valid" else 0

    def _blocks(self, stacks: list[Stack]) -> list[Callable[[], Block]]:
        if type(self).features is not RadialConvolution.features:
            return super()._blocks(stacks)
        responses: dict[tuple[int, ...], Floats] = {}
        images = (stack.part(i) for stack in stacks for i in range(len(stack.output)))
        return [
            partial(kind, self, image, rows, columns, responses)
            for image in images
            for kind, rows, columns in self._tiles(image)
        ]

    def _tiles(self, image: Stack) -> list[tuple[type["_Patch"], range, range]]:
        margin = self.radius if self.boundary == "valid" else 0
        rows, columns = (range(margin, side - margin) for side in image.output.shape)
        if self.boundary == "periodic" and image.output.size <= 4 * _TILE**2:
            return [(_Torus, rows, columns)]
        side = _TILE * (1 + self.radius // 48) - 2 * self.radius
        return [
            (_Patch, rows[down], columns[across])
            for down in blocks(len(rows), side)
            for across in blocks(len(columns), side)
        ]


class _Patch(Block):
    """A rectangle of an image, with one circular convolution for each ring.

    Patches of one shape share the rings' frequency responses through `responses`.
    """

    def __init__(
        self,
        operator: RadialConvolution,
        image: Stack,
        rows: range,
        columns: range,
        responses: dict[tuple[int, ...], Floats],
    ) -> None:
        self.operator, self.responses = operator, responses
        margin = self._margin()
        pixels = np.array([self._cut(u, rows, columns) for u in image.inputs], dtype=float)
        self.shape = pixels.shape[1:]
        self.inside = np.s_[..., margin : margin + len(rows), margin : margin + len(columns)]
        missing = np.isnan(pixels)
        self.levels = np.array(
            [
                u[~gaps].mean() if not gaps.all() else 0.0
                for u, gaps in zip(pixels, missing, strict=True)
            ]
        )
        self.spectra = np.fft.rfft2(np.where(missing, 0.0, pixels - self.levels[:, None, None]))
        area = np.s_[rows.start : rows.stop, columns.start : columns.stop]
        target = image.output[area].astype(float)
        if missing.any():
            disc = self._response.sum(axis=0)
            target[self._pixels(np.fft.rfft2(missing.any(axis=0)) * disc) > 0.5] = np.nan
        starts = np.arange(0, target.size, len(columns))
        unlagged = np.array([signal[area] for signal in unlagged_signals(image)], dtype=float)
        unknowns = len(pixels) * len(operator.lags)
        super().__init__(target.ravel(), starts, unknowns, unlagged.reshape(-1, target.size))

    def rows(self, index: Integers) -> Floats:
        """Return the chosen rows of the design."""
        return self._matrix[:, index].T + self._offsets

    def predict(self, taps: Floats) -> Floats:
        """Return the product of each observed row with `taps`."""
        gains = np.tensordot(taps.reshape(len(self.spectra), -1), self._response, axes=1)
        blurred = self._pixels((gains * self.spectra).sum(axis=0))
        return blurred.ravel()[self.seen] + self._offsets @ taps

    def _margin(self) -> int:
        return self.operator.radius

    def _cut(self, u: Floats, rows: range, columns: range) -> Floats:
        margin = self._margin()
        for axis, span in enumerate((rows, columns)):
            reach = range(span.start - margin, span.stop + margin)
            u = extended(u, reach, self.operator.boundary, axis)
        return u

    def _pixels(self, spectrum: NDArray[np.complex128]) -> Floats:
        return np.fft.irfft2(spectrum, self.shape)[self.inside]

    @property
    def _offsets(self) -> Floats:
        return np.outer(self.levels, self._response[:, 0, 0]).ravel()

    @property
    def _response(self) -> Floats:
        if self.shape not in self.responses:
            # The rings are even in both directions, so their transforms are sums of cosines.
            offsets = np.arange(-self.operator.radius, self.operator.radius + 1)
            down = np.cos(2 * np.pi * np.outer(np.fft.fftfreq(self.shape[0]), offsets))
            across = np.cos(2 * np.pi * np.outer(offsets, np.fft.rfftfreq(self.shape[1])))
            self.responses[self.shape] = down @ self.operator.rings() @ across
        return self.responses[self.shape]

    @cached_property
    def _matrix(self) -> Floats:
        pairs = ((spectrum, ring) for spectrum in self.spectra for ring in self._response)
        return np.array([self._pixels(spectrum * ring).ravel() for spectrum, ring in pairs])


class _Torus(_Patch):
    """A whole periodic image. Without gaps, Parseval's identity gives its sums."""

    def _margin(self) -> int:
        return 0

    def _sums(self, noise: Noise) -> Sums:
        pixels = len(self.target)
        if len(self.observed) < pixels:
            return super()._sums(noise)
        level = self.target.mean()
        output = np.fft.rfft2((self.target - level).reshape(self.shape))
        rings = (self.spectra[:, None] * self._response).reshape(self.columns, *output.shape)
        columns = np.concatenate([rings, output[None]])
        # Half a spectrum stands for the whole: all but its first and Nyquist columns count twice.
        columns[..., 1 : (self.shape[1] + 1) // 2] *= np.sqrt(2)
        parts = columns.reshape(len(columns), -1).view(float)
        return Sums(pixels, pixels, np.append(self._offsets, level), parts @ parts.T / pixels)
