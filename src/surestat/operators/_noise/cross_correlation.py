"""The cross-correlation check of Box and Jenkins (1970, chapter 11), for two broken premises.

If the model is right, the whitened residuals are uncorrelated with the whitened input at every lag.
Correlation with inputs before the last lag shows that the kernel goes on. Correlation with later
inputs shows that the output acts on the input (Granger, 1969; Sims, 1972).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surestat._core.types import Floats

# The chances of a false alarm. The first costs only time, and the second costs the guarantee.
_TAIL_LEVEL, _FEEDBACK_LEVEL = 0.02, 0.002
# Feedback is looked for within this many steps.
_FEEDBACK_LEADS = 32
# Inputs this far ahead show the spread of the correlations when nothing is wrong.
LEADS, _REFERENCE_LEADS = 256, 208
_INPUT_ORDER = 8
_SAMPLE = 2048
# Residuals are clipped here, in standard deviations, so that no single storm makes a correlation.
_CLIP = 3.0


def innovations(signal: Floats) -> Floats:
    """Return what an autoregression cannot predict of a series, in unit size; 0 in its gaps."""
    padded = np.append(np.full(_INPUT_ORDER, np.nan), signal)
    windows = sliding_window_view(padded, _INPUT_ORDER + 1)[:: len(signal) // _SAMPLE | 1]
    windows = windows[~np.isnan(windows).any(axis=1)]
    if len(windows) >= 5 * _INPUT_ORDER:
        windows = windows - windows.mean(axis=0)
        weights = np.linalg.lstsq(windows[:, :-1], windows[:, -1], rcond=1e-8)[0]
        signal = np.correlate(padded, np.append(-weights, 1.0), "valid")
    gaps = np.isnan(signal)
    known = max(len(signal) - np.count_nonzero(gaps), 1)
    fresh = np.where(gaps, 0.0, signal)
    fresh -= fresh.sum() / known
    fresh[gaps] = 0.0
    fresh /= np.sqrt(fresh.dot(fresh) / known) or 1.0
    return fresh


def clipped(residuals: Floats) -> Floats:
    """Return the residuals with their extremes pulled in (winsorised)."""
    limit = _CLIP * np.sqrt(residuals.dot(residuals) / len(residuals))
    return residuals.clip(-limit, limit)


def window_variances(series: Floats, longest: int) -> Floats:
    """Return the variance of a sum of consecutive values over that of one, for each of `widths`.

    It is at least that of independent ones, and more where the whitening has left correlation.
    """
    totals, variances = np.cumsum(series, dtype=float), []
    power = float(series.dot(series)) / len(series) or 1.0
    for width in widths(longest):
        stride = max(len(series) // _SAMPLE | 1, width // 4)
        sums = totals[width::stride] - totals[:-width:stride]
        variances.append(max(sums.dot(sums) / max(len(sums), 1) / power, width))
    return np.array(variances, float)


@dataclass(frozen=True, eq=False)
class CrossCorrelation:
    """Products of the residuals with each input's innovations. They add up over blocks.

    Attributes
    ----------
    products
        (inputs, lags), from `LEADS` steps before the first lag of the kernel onwards.
    variances
        (inputs, widths): under the model, of a sum of 1, 2, 4, ... consecutive products.
    """

    products: Floats
    variances: Floats

    def __add__(self, other: "CrossCorrelation") -> "CrossCorrelation":
        return CrossCorrelation(self.products + other.products, self.variances + other.variances)

    def tail_end(self, index: int, own: slice) -> int | None:
        """Return the position to which an input's kernel, now at `own`, is seen to go on."""
        products, variances = self._calibrated(index)
        inside, beyond = products[LEADS:][own], products[LEADS + own.stop :]
        tests = []
        if len(beyond):
            # Autoregressive noise can absorb a tail, which then shows within the lags too.
            whole = variances[min((len(inside) - 1).bit_length(), len(variances) - 1)]
            tests = [
                (_two_sided(inside.sum() / np.sqrt(whole)), 1),
                *_tail_tests(beyond, variances, _redundancy(products[:_REFERENCE_LEADS])),
            ]
        pvalue, end = min(tests, default=(1.0, 0))
        return (
            own.stop + end
            if pvalue * len(tests) * len(self.products) < _TAIL_LEVEL and end
            else None
        )

    def shows_feedback(self, index: int, own: slice) -> bool:
        """Whether the residuals go with the values of an input just after its first lag."""
        products, variances = self._calibrated(index)
        ahead = products[: LEADS + own.start][::-1][:_FEEDBACK_LEADS]
        # Half of the level goes to the nearest leads, and half to all the others.
        near = [
            ahead[:w].sum() / np.sqrt(v)
            for w, v in zip(widths(len(ahead)), variances, strict=False)
        ]
        others = ahead[1:] / np.sqrt(variances[0])
        pvalue = 2 * min(len(z) * _two_sided(np.abs(z).max()) for z in (near, others))
        return pvalue * len(self.products) < _FEEDBACK_LEVEL

    def _calibrated(self, index: int) -> tuple[Floats, Floats]:
        """Raise the variances to those seen far ahead, in case the whitening was imperfect."""
        products, variances = self.products[index], self.variances[index].clip(1e-300)
        for level, width in enumerate(widths(_FEEDBACK_LEADS)):
            seen = np.mean(_moving_sums(products[:_REFERENCE_LEADS], width) ** 2)
            variances[level] = max(variances[level], seen)
        return products, variances


def _tail_tests(
    products: Floats, variances: Floats, redundancy: float
) -> Iterator[tuple[float, int]]:
    """Yield p-values, each with the number of lags that it speaks for."""
    for width, variance in zip(widths(len(products)), variances, strict=False):
        scores = np.abs(_moving_sums(products, width)[:: max(width // 2, 1)]) / np.sqrt(variance)
        # A smooth tail, an echo anywhere, and a tail that oscillates.
        yield _two_sided(scores[0]), width
        yield (
            len(scores) * _two_sided(scores.max()),
            int(scores.argmax()) * max(width // 2, 1) + width,
        )
        if width > 2 * redundancy:
            energy = products[:width] @ products[:width] / variances[0]
            yield _chi_squared(energy / redundancy, width / redundancy), width


def _redundancy(products: Floats) -> float:
    """Return how many neighbouring squared products count as one independent one."""
    near = np.array([products[step:] @ products[:-step] for step in range(1, _FEEDBACK_LEADS // 2)])
    return 1 + 2 * float(near @ near) / (float(products @ products) ** 2 or 1.0)


def widths(longest: int) -> list[int]:
    """Return 1, 2, 4, ... up to `longest`."""
    return [1 << power for power in range(longest.bit_length())]


def _moving_sums(values: Floats, width: int) -> Floats:
    totals = np.append(0.0, np.cumsum(values))
    return totals[width:] - totals[:-width]


def _two_sided(score: float) -> float:
    return math.erfc(abs(score) / math.sqrt(2))


def _chi_squared(statistic: float, dof: float) -> float:
    """Return the upper tail, by the normal approximation of Wilson and Hilferty."""
    variance = 2 / (9 * dof)
    return math.erfc(((statistic / dof) ** (1 / 3) - 1 + variance) / math.sqrt(2 * variance)) / 2
