"""Records that break a premise: ``python -m benchmarks.operators.field``.

It rewrites their section of docs/operators/mathematics.md. The tests use the same cases.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter, sosfiltfilt

from benchmarks.operators.problems import KERNELS
from benchmarks.pages import DOCS, markdown_table, write_section
from surestat._core.types import Floats
from surestat.operators import Convolution, KernelFit, learn_kernel, learn_kernel_from_table

# A case draws a record, and returns its default fit and the whole true kernel.
Case = Callable[[np.random.Generator], tuple[KernelFit, Floats]]

_REPEATS, _CLEAN_REPEATS = 20, 150
_STEPS = np.arange(1500)


class Outcome(NamedTuple):
    """Means over the repeats of a case."""

    band: float
    gain: float
    withdrawn: float
    lost_cell: float


def autoregression(rng: np.random.Generator, points: int, memory: float) -> Floats:
    """Draw a stationary AR(1) series of unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=points + 500))[500:]


def rain(rng: np.random.Generator, points: int) -> Floats:
    """Draw dry spells, and showers of skewed size."""
    return rng.gamma(0.6, 5, points) * (autoregression(rng, points, 0.5) > 0)


def convolve(u: Floats, kernel: Floats) -> Floats:
    """Return the response of a system that starts at rest."""
    return fftconvolve(u, kernel)[: len(u)]


def fit_dated(u: Floats, f: Floats, lags: Any, unit: str = "D", **options: Any) -> KernelFit:
    """Fit a table with a row for each day, or each other unit of numpy's dates."""
    dates = (np.datetime64("2001-01", unit) + np.arange(len(u))).astype("datetime64[ms]")
    table = {"date": dates, "u": u, "f": f}
    return learn_kernel_from_table(table, Convolution(lags), inputs="u", target="f", **options)


def long_tail(
    kernel: Floats, lags: Any, rng: np.random.Generator, memory: float = 0.5, noise: float = 0.5
) -> tuple[KernelFit, Floats]:
    """Fit 3,000 points that were cut from a longer record."""
    u = autoregression(rng, len(kernel) + 3000, memory)
    f = convolve(u, kernel)[len(kernel) :]
    f += noise * f.std() * rng.normal(size=len(f))
    return learn_kernel(u[len(kernel) :], f, Convolution(lags)), kernel


def shared_calendar(
    pattern: Callable[[Floats], Floats], rng: np.random.Generator, unit: str = "D"
) -> tuple[KernelFit, Floats]:
    """Fit 2,000 points whose input and output follow one pattern in time."""
    shared, kernel = pattern(np.arange(2000.0)), 0.1 * np.exp(-np.arange(21) / 4)
    u = autoregression(rng, 2000, 0.6) + shared
    return fit_dated(u, convolve(u, kernel) - shared + rng.normal(size=2000), 21, unit), kernel


def stormy_record(rng: np.random.Generator, memory: float = 0.8) -> tuple[Floats, Floats, Floats]:
    """Return 3,000 days of rain, with a storm of 200 on day 1,500, a level and the kernel."""
    u, kernel = rain(rng, 3000), np.exp(-np.arange(40) / 8)
    u[1500] = 200
    f = convolve(u, kernel)
    return u, 100 + f + 0.2 * f.std() * autoregression(rng, 3000, memory), kernel


def bad_cells(
    column: str, value: float, count: int, rng: np.random.Generator
) -> tuple[KernelFit, Floats]:
    """Fit a stormy record with `value` in some cells of a column."""
    u, f, kernel = stormy_record(rng)
    {"u": u, "f": f}[column][rng.choice(np.arange(40, 1400), count, replace=False)] = value
    return learn_kernel(u, f, Convolution(40)), kernel


def filtered_noise(
    sections: Floats, kernel: Floats, memory: float, noise: float, rng: np.random.Generator
) -> tuple[KernelFit, Floats]:
    """Fit 8,000 points whose noise went through a filter, forward and back."""
    u, errors = autoregression(rng, 8000, memory), sosfiltfilt(sections, rng.normal(size=8000))
    f = convolve(u, kernel)
    f += noise * f.std() * errors / errors.std()
    return learn_kernel(u, f, Convolution(len(kernel))), kernel


def feedback(strength: float, delay: int, rng: np.random.Generator) -> tuple[KernelFit, Floats]:
    """Fit a system of gain 1 whose input is a reference less `strength` times its past output."""
    kernel = 0.3 * 0.7 ** np.arange(30)
    loop = np.append(np.eye(1, delay), strength * kernel)
    reference, noise = 0.3 * rng.normal(size=2000), autoregression(rng, 2000, 0.9)
    u = lfilter([1], loop, reference - strength * np.append(np.zeros(delay), noise[:-delay]))
    return learn_kernel(u, convolve(u, kernel) + noise, Convolution(30)), kernel


def clean(inputs: str, rng: np.random.Generator, dated: bool = False) -> tuple[KernelFit, Floats]:
    """Fit a record that breaks no premise, with its size, kernel and noise drawn at random."""
    lags, points = int(rng.choice([12, 24, 40, 64])), int(rng.choice([300, 1000, 3000]))
    # The last kernel, two spikes, can fall between the lags.
    kernel = list(KERNELS.values())[rng.integers(len(KERNELS) - 1)](np.arange(lags) / lags)
    u = autoregression(rng, points, rng.choice([0, 0.5, 0.9, 0.98]))
    u = {"normal": u, "rain": rain(rng, points), "lognormal": np.exp(1.2 * u)}[inputs]
    f = convolve(u, kernel)
    f += (
        rng.choice([0.03, 0.3, 1])
        * f.std()
        * autoregression(rng, points, rng.choice([0, 0, 0.5, 0.9]))
    )
    return fit_dated(u, f, lags) if dated else learn_kernel(u, f, Convolution(lags)), kernel


def _evoked(lags: int) -> Floats:
    """Return the three waves of an auditory response over half a second."""
    time = np.arange(lags) / lags / 2
    waves = ((1, 0.05, 0.015), (-1.5, 0.1, 0.025), (1, 0.18, 0.035))
    return sum(size * np.exp(-(((time - at) / width) ** 2) / 2) for size, at, width in waves)


def _wave(period: float) -> Callable[[Floats], Floats]:
    return lambda time: 2 * np.sin(2 * np.pi * time / period)


_SLOW = np.exp(-_STEPS / 100)
_LOW_PASS = butter(4, 0.15, output="sos")
HANDLED: dict[str, Case] = {
    "exp(-s/100), 60 lags": partial(long_tail, _SLOW, 60),
    "exp(-s/100), lags auto": partial(long_tail, _SLOW, "auto"),
    "ringing past 60 lags": partial(long_tail, np.exp(-_STEPS / 40) * np.sin(_STEPS / 4), 60),
    "an echo at lag 150, 60 lags": partial(
        long_tail, np.exp(-_STEPS / 5) + np.exp(-((_STEPS - 150) ** 2) / 50) / 2, 60
    ),
    "shared season": partial(shared_calendar, _wave(365.25)),
    "shared trend": partial(shared_calendar, lambda time: time / 400),
    "shared weekend": partial(shared_calendar, lambda time: 2.0 * (time % 7 > 4)),
    "shared time of day": partial(shared_calendar, _wave(24), unit="h"),
    "one output set to 0": partial(bad_cells, "f", 0.0, 1),
    "one input set to -999": partial(bad_cells, "u", -999.0, 1),
    "30 inputs set to -999": partial(bad_cells, "u", -999.0, 30),
    "noise low-passed at 0.15": partial(
        filtered_noise, _LOW_PASS, KERNELS["two bumps"](np.arange(40) / 40), 0.0, 1.0
    ),
    **{
        f"noise band-passed at 1-8 Hz, {rate} Hz": partial(
            filtered_noise,
            butter(4, [1, 8], "band", fs=rate, output="sos"),
            _evoked(rate // 2),
            0.8,
            3.0,
        )
        for rate in (64, 128)
    },
}
WITHDRAWN: dict[str, Case] = {
    "feedback after 1 step": partial(feedback, 1.5, 1),
    "feedback after 5 steps": partial(feedback, 0.5, 5),
}
CLEAN: dict[str, Case] = {
    "clean, normal input": partial(clean, "normal"),
    "clean, with dates": partial(clean, "normal", dated=True),
    "clean, rain": partial(clean, "rain"),
    "clean, lognormal input": partial(clean, "lognormal"),
}


def delayed_exponential(noise: float, rng: np.random.Generator) -> tuple[KernelFit, Floats]:
    """Fit a dead time of 16 steps and a decay over 5, from an input with memory 0.9."""
    kernel = np.exp(-(np.arange(64) - 16) / 5) * (np.arange(64) >= 16)
    return long_tail(kernel, 64, rng, memory=0.9, noise=noise)


def band_covers(fit: KernelFit, kernel: Floats) -> Floats:
    """Return whether the 95% band holds the kernel at each lag of the fit."""
    (low, high), truth = fit.band(), np.pad(kernel, (0, len(fit.lags)))[: len(fit.lags)]
    return (low <= truth) & (truth <= high)


def outcome(case: Case, repeats: int, seed: int = 0) -> Outcome:
    """Return the coverage of the band and of the gain, and how often something was given up."""
    rows = []
    for rng in np.random.default_rng(seed).spawn(repeats):
        fit, kernel = case(rng)
        gain, withdrawn = fit.gain(), fit.guarantee.kind == "none"
        covered = gain.low <= kernel.sum() <= gain.high
        rows.append([band_covers(fit, kernel).mean(), covered, withdrawn, bool(fit.left_out)])
    return Outcome(*np.mean(rows, axis=0))


def main() -> None:
    """Run the simulations, and write their table."""
    rows = []
    for name, case in (HANDLED | WITHDRAWN | CLEAN).items():
        found = outcome(case, _CLEAN_REPEATS if name in CLEAN else _REPEATS, seed=2025)
        rows.append(
            [
                name,
                f"{found.band:.2f}",
                f"{found.gain:.2f}",
                *(f"{share:.1%}" for share in found[2:]),
            ]
        )
        print(*rows[-1], flush=True)
    header = ["record", "band covers", "gain covered", "guarantee withdrawn", "a cell left out"]
    delayed = []
    for noise in (0.1, 1.0, 3.0):
        fits = map(partial(delayed_exponential, noise), np.random.default_rng(2025).spawn(_REPEATS))
        delayed.append(f"{np.mean([band_covers(*fit)[16:32] for fit in fits]):.2f}")
    text = (
        f"{markdown_table(header, rows)}\n\nFor a dead time of 16 steps and an exponential decay "
        "over 5, with an AR(1) input of coefficient 0.9, the band covers "
        f"{delayed[0]}, {delayed[1]} and {delayed[2]} of the 16 lags after the onset, at noise of "
        "10%, 100% and 300% of the output."
    )
    write_section(DOCS / "operators" / "mathematics.md", "field", text)
    print(text)


if __name__ == "__main__":
    main()
