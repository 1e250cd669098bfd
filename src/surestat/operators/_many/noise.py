"""What the spectra of the residuals tell: the covariance of X'f, and whether the lags suffice.

For stationary noise that is independent of the inputs, the covariance of X'f is Toeplitz, and its
spectrum is the product of those of the noise and of the inputs (Bartlett 1955). No model of the
noise is fitted, so it may be filtered in any way.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.operators._many.sums import Spectra

# Outputs share a spectrum if their log variances agree this well in every band, beyond chance.
_SPECTRUM_TOLERANCE = 0.3
# The chance that any output of clean records fails one of the two checks.
_FALSE_ALARM = 0.005
# Feedback is looked for within this many steps.
_LEADS = 16


class NoiseGroup(NamedTuple):
    """Outputs whose residuals have one `spectrum`, each times its own `variances`."""

    members: Integers
    spectrum: Floats
    variances: Floats


def noise_groups(spectra: Spectra, lags: int, outputs: Integers) -> Iterator[NoiseGroup]:
    """Gather outputs whose noise has the same colour, as far as the kernel can tell."""
    residuals = spectra.residuals[outputs].astype(float)
    weighted, frequencies = residuals * np.einsum("iif->f", spectra.inputs).real, residuals.shape[1]
    # A kernel resolves no band narrower than one over its length.
    edges = 2 * frequencies / lags * np.sqrt(2) ** np.arange(2 * lags.bit_length())
    edges = np.unique(np.append(0, edges[edges < 0.8 * frequencies].astype(int)))
    bands, squares = (np.add.reduceat(p, edges, axis=1) + 1e-100 for p in (weighted, weighted**2))
    tolerances = _SPECTRUM_TOLERANCE + 2 * np.sqrt(squares / spectra.segments) / bands
    sizes = np.exp(np.log(bands).mean(axis=1, keepdims=True))
    shapes, left = np.log(bands / sizes), np.arange(len(outputs))
    while len(left):
        own, tolerance = shapes[left], tolerances[left]
        typical = own[np.abs(own - np.median(own, axis=0)).max(axis=1).argmin()]
        near = (np.abs(own - typical) <= tolerance).all(axis=1)
        # The mean of the near ones is a steadier centre than any one of them.
        near |= (np.abs(own - own[near].mean(axis=0)) <= tolerance).all(axis=1)
        members, left = left[near], left[~near]
        spectrum, profile = ((p[members] / sizes[members]).mean(axis=0) for p in (residuals, bands))
        yield NoiseGroup(outputs[members], spectrum, (bands[members] / profile).mean(axis=1))


def moment_covariance(spectra: Spectra, noise: Floats, lags: range) -> Floats:
    """Return the covariance of X'f for a spectrum of the residuals, with inputs of unit size."""
    by_shift = np.fft.irfft(spectra.inputs * noise) / spectra.points
    shifts = np.subtract.outer(np.array(lags), np.array(lags))
    blocks = by_shift[:, :, -shifts]
    return blocks.transpose(0, 2, 1, 3).reshape(len(blocks) * len(lags), -1)


def correlated_outside(spectra: Spectra, lags: range) -> tuple[Mask, Mask]:
    """Return whose residuals go with the inputs beyond the last lag, and before the first.

    The first shows a tail and the second feedback. The inputs are whitened, and their products with
    the residuals are tested one by one and in sums.
    """
    power = np.einsum("iif->if", spectra.inputs).real
    size = 2 * (power.shape[1] - 1)
    smooth = np.hanning(max(size // len(lags), 3))
    power = np.array(
        [np.convolve(np.pad(p, len(smooth), "reflect"), smooth, "same") for p in power]
    )
    power = power[:, len(smooth) : -len(smooth)] / smooth.sum()
    whitening = (power + 1e-6 * power.max(axis=1, keepdims=True)) ** -0.5
    products = np.fft.irfft(spectra.cross * whitening.astype(np.float32))
    weights = np.einsum("iif->if", spectra.inputs).real * whitening**2 / spectra.points
    beyond, ahead = lags[-1] + 1 + np.arange(len(lags)), lags[0] - 1 - np.arange(_LEADS)

    def stands_out(shifts: Integers) -> Mask:
        widths = 4 ** np.arange((len(shifts).bit_length() + 1) // 2)
        tests = products[..., 0].size * 2 * len(shifts)
        limit = -NormalDist().inv_cdf(_FALSE_ALARM / (4 * tests))
        found = np.zeros(len(products), bool)
        for width in widths:
            taken = products[..., shifts[: len(shifts) // width * width]]
            totals = np.abs(taken.reshape(*taken.shape[:2], -1, width).sum(axis=3)).max(axis=2)
            gains = np.abs(np.fft.rfft(np.ones(width), size)) ** 2
            variances = spectra.residuals @ (weights * gains).T * 2 / size
            found |= (totals > limit * np.sqrt(variances)).any(axis=1)
        return found

    return stands_out(beyond), stands_out(ahead)
