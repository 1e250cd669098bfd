"""Sums over sliding windows by FFT, exact at every edge and gap.

Row t of the design is the window ``signal[:, t : t + width]``. Moving both lags on by one turns
each row into the next, so an entry of X'X differs from its diagonal neighbour only by the rows
that enter and leave at the two ends of each run of observed rows. One cross-correlation gives the
first row of X'X, and these edge terms give the rest.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surestat._core.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.operators._sums import Sums

_EDGES_AT_ONCE = 1024


def window_sums(signal: Floats, target: Floats, width: int) -> Sums:
    """Return the sums of the windows of `signal` (inputs, points) against `target` (points,).

    `target` is NaN wherever the window is incomplete; it has at least one value.
    """
    observed = ~np.isnan(target)
    rows = int(np.count_nonzero(observed))
    edges = np.flatnonzero(np.diff(observed, prepend=False, append=False))
    signal, offsets = _centred(signal)
    response, level = _centred(target[None])
    leading = np.vstack([signal * observed, response])
    first = _cross_correlate(leading, signal, width)

    size = len(signal) * width
    gram = np.zeros((size + 1, size + 1))
    products = gram[:-1, :-1].reshape(len(signal), width, len(signal), width)
    totals = np.zeros((len(signal), width))
    _add_edges(products[:, 1:, :, 1:], totals[:, 1:], signal, edges)
    products[:, 0] = first[:-1]
    products[..., 0] = first[:-1].transpose(1, 2, 0)
    for lag in range(1, width):
        products[:, lag, :, 1:] += products[:, lag - 1, :, :-1]
    gram[-1, :-1] = gram[:-1, -1] = first[-1].ravel()
    gram[-1, -1] = response[0] @ response[0]
    totals[:, 0] = leading[:-1].sum(axis=1)

    mean = np.append(totals.cumsum(axis=1), response.sum()) / rows
    gram -= np.multiply.outer(mean, rows * mean)
    return Sums(rows, rows, mean + np.append(np.repeat(offsets, width), level), gram)


def window_products(signal: Floats, taps: Floats) -> Floats:
    """Return the product of each window with `taps` (inputs, width), with gaps filled in."""
    signal, offsets = _centred(signal)
    size, hop = _segment_size(signal.shape[1], taps.shape[1])
    response = np.fft.rfft(taps, size).conj()[:, None]
    spectra = (_segment_spectra(signal, size, hop, size) * response).sum(axis=0)
    products = np.fft.irfft(spectra, size)[:, :hop].ravel()[: signal.shape[1]]
    return products + offsets @ taps.sum(axis=1)


def _centred(signal: Floats) -> tuple[Floats, Floats]:
    """Return each row less its mean and with zeros in its gaps, and the means."""
    gaps = np.isnan(signal)
    centred = np.where(gaps, 0.0, signal)
    means = centred.sum(axis=1) / [max(len(row) - np.count_nonzero(row), 1) for row in gaps]
    centred -= means[:, None]
    centred[gaps] = 0.0
    return centred, means


def _add_edges(products: Floats, totals: Floats, signal: Floats, edges: Integers) -> None:
    """Add the windows at the ends of runs, and subtract those at their starts."""
    windows = sliding_window_view(signal, totals.shape[1], axis=1).swapaxes(0, 1)
    signs = np.resize([-1.0, 1.0], len(edges))
    for part in blocks(len(edges), _EDGES_AT_ONCE):
        rows = windows[edges[part]]
        signed = rows * signs[part, None, None]
        products += np.tensordot(signed, rows, axes=(0, 0))
        totals += signed.sum(axis=0)


def _cross_correlate(leading: Floats, signal: Floats, width: int) -> Floats:
    """Return the sum over t of ``leading[i, t] * signal[j, t + k]``, indexed by (i, j, k)."""
    size, hop = _segment_size(signal.shape[1], width)
    left = _segment_spectra(leading, size, hop, hop).conj()
    right = _segment_spectra(signal, size, hop, size)
    return np.fft.irfft(np.einsum("isw,jsw->ijw", left, right), size)[..., :width]


def _segment_size(points: int, width: int) -> tuple[int, int]:
    """Return an FFT length that stays in cache, and how many windows start in each segment."""
    size = 1 << (min(8 * max(width, 256), points + width) - 1).bit_length()
    return size, size - width + 1


def _segment_spectra(signal: Floats, size: int, hop: int, used: int) -> NDArray[np.complex128]:
    """Transform the `used` points that follow every `hop`-th point."""
    count = -(-signal.shape[1] // hop)
    padded = np.zeros((len(signal), (count - 1) * hop + used))
    padded[:, : signal.shape[1]] = signal
    return np.fft.rfft(sliding_window_view(padded, used, axis=1)[:, ::hop], size)
