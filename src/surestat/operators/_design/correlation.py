"""Sums over sliding windows by FFT, exact at every edge and gap.

Row t of the design is the window ``signal[:, t : t + width]``. Moving both lags on by one turns
each row into the next, so an entry of X'X differs from its diagonal neighbour only by the rows
that enter and leave at the two ends of each run of observed rows. One cross-correlation gives the
first row of X'X, and these edge terms give the rest.
"""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.operators._design.sums import Sums

# Even, so that each batch opens with the start of a run.
_EDGES_AT_ONCE = 1024


def window_sums(signal: Floats, target: Floats, width: int) -> Sums:
    """Return the sums of the windows of `signal` (inputs, points) against `target` (points,).

    `target` is NaN wherever the window is incomplete; it has at least one value.
    """
    observed = ~np.isnan(target)
    rows, inputs = int(np.count_nonzero(observed)), len(signal)
    _, hop, count = _segments(len(target), width)
    signal, offsets = _centred(signal, count * hop + width - 1)
    response, level = _centred(target[None], count * hop)
    first, first_totals = _first_rows(signal, response[0], observed, width)

    gram = np.zeros((inputs * width + 1, inputs * width + 1))
    products = gram[:-1, :-1].reshape(inputs, width, inputs, width)
    totals = np.zeros((inputs, width))
    edges = np.flatnonzero(np.diff(observed, prepend=False, append=False))
    _add_edges(products[:, 1:, :, 1:], totals[:, 1:], signal, edges)
    products[:, 0] = first[:-1]
    products[..., 0] = first[:-1].transpose(1, 2, 0)
    by_lag = products.swapaxes(0, 1)
    for row, previous in zip(by_lag[1:, ..., 1:], by_lag[:-1, ..., :-1], strict=True):
        row += previous
    gram[-1, :-1] = gram[:-1, -1] = first[-1].ravel()
    gram[-1, -1] = response[0].dot(response[0])
    totals[:, 0] = first_totals[:-1]

    mean = np.append(totals.cumsum(axis=1), first_totals[-1]) / rows
    gram -= np.multiply.outer(mean, rows * mean)
    return Sums(rows, rows, mean + np.append(np.repeat(offsets, width), level), gram)


def window_products(signal: Floats, taps: Floats) -> Floats:
    """Return the product of each window with `taps` (inputs, width), with gaps filled in."""
    points, width = signal.shape[1], taps.shape[1]
    size, hop, count = _segments(points, width)
    signal, offsets = _centred(signal, count * hop + width - 1)
    spectra = np.fft.rfft(_windows(signal, size)[:, ::hop])
    spectra *= np.fft.rfft(taps, size).conj()[:, None]
    products = np.fft.irfft(reduce(np.add, spectra), size)[:, :hop] + offsets @ taps.sum(axis=1)
    return products.ravel()[:points]


def lagged_products(series: Floats, signal: Floats, width: int) -> Floats:
    """Return the sums over t of ``series[i, t] * signal[k, t + j]``, as (i, k, j < width).

    Neither has gaps, and `signal` is zero beyond its end. The result has their precision.
    """
    size, hop, count = _segments(series.shape[1], width)
    padded = np.zeros((len(signal), max(count * hop + width - 1, signal.shape[1])), signal.dtype)
    padded[:, : signal.shape[1]] = signal
    leading = np.zeros((len(series), count, size), series.dtype)
    whole, rest = divmod(series.shape[1], hop)
    leading[:, :whole, :hop] = series[:, : whole * hop].reshape(len(series), whole, hop)
    leading[:, whole:, :rest] = series[:, None, whole * hop :]
    left, right = np.fft.rfft(leading), np.fft.rfft(_windows(padded, size)[:, : count * hop : hop])
    return np.fft.irfft(np.vecdot(left.mT[:, None], right.mT), size)[..., :width]


def centred(signal: Floats) -> Floats:
    """Return each row less a level near its values, with zeros in its gaps."""
    return _centred(signal, signal.shape[1])[0]


def _first_rows(
    signal: Floats, response: Floats, observed: Mask, width: int
) -> tuple[Floats, Floats]:
    """Cross-correlate each input's first column, and the response, with the windows.

    Return the products (inputs + 1, inputs, width), and the totals of those columns.
    """
    size, hop, count = _segments(len(observed), width)
    kept = np.append(observed, np.zeros(count * hop - len(observed), bool)).reshape(count, hop)
    # The FFT takes twice as long over segments that it has to pad itself.
    leading = np.zeros((len(signal) + 1, count, size))
    np.copyto(leading[:-1, :, :hop], signal[:, : kept.size].reshape(-1, count, hop), where=kept)
    leading[-1, :, :hop] = response.reshape(count, hop)
    left, right = np.fft.rfft(leading), np.fft.rfft(_windows(signal, size)[:, ::hop])
    products = np.fft.irfft(np.vecdot(left.mT[:, None], right.mT), size)
    return products[..., :width], left[..., 0].real.sum(axis=1)


def _segments(points: int, width: int) -> tuple[int, int, int]:
    """Return an FFT length that stays in cache, the windows in a segment, and the segments."""
    size = 1 << (min(8 * max(width, 256), points + width) - 1).bit_length()
    hop = size - width + 1
    return size, hop, -(-points // hop)


def _centred(signal: Floats, length: int) -> tuple[Floats, Floats]:
    """Return each row less a level, with zeros in its gaps and up to `length`, and the levels."""
    gaps = np.isnan(signal)
    levels = np.array([_level(row, own) for row, own in zip(signal, gaps, strict=True)])
    padded = np.empty((len(signal), length))
    padded[:, signal.shape[1] :] = 0.0
    centred = np.subtract(signal, levels[:, None], out=padded[:, : signal.shape[1]])
    np.copyto(centred, 0.0, where=gaps)
    return padded, levels


def _level(row: Floats, gaps: Mask) -> float:
    """Return the mean of a sample. Any level near the values keeps their digits."""
    every = len(row) // 1000 + 1
    sample = row[::every][~gaps[::every]]
    if len(sample) < 10:
        sample = row[~gaps]
    return float(sample.sum() / max(len(sample), 1))


def _windows(signal: Floats, width: int) -> Floats:
    return sliding_window_view(signal, width, axis=1)


def _add_edges(products: Floats, totals: Floats, signal: Floats, edges: Integers) -> None:
    """Add the windows at the ends of runs, and subtract those at their starts."""
    windows = _windows(signal, totals.shape[1]).swapaxes(0, 1)
    for part in blocks(len(edges), _EDGES_AT_ONCE):
        rows = windows[edges[part]]
        signed = rows.copy()
        signed[::2] *= -1
        products += np.tensordot(signed, rows, axes=(0, 0))
        totals += signed.sum(axis=0)
