"""Simulated EEG: many channels that follow the envelope of speech."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter, sosfiltfilt

from surestat._core.types import Floats

RATE, LAGS = 128, 64
Colour = Literal["pink", "band-passed", "varied"]


class Eeg(NamedTuple):
    """The envelope (trials, points), the channels (channels, trials, points) and their kernels."""

    envelope: Floats
    channels: Floats
    kernels: Floats


def simulate_eeg(
    seed: int, channels: int = 128, trials: int = 10, seconds: int = 30, colour: Colour = "pink"
) -> Eeg:
    """Return trials that start at rest. The response is at most a third of the noise in size.

    Each channel mixes three peaks, at 50, 100 and 200 ms. The noise is pink, or pink and filtered
    to 1-8 Hz, or autoregressive with a memory that varies over the channels.
    """
    rng, points = np.random.default_rng(seed), RATE * seconds
    speech = sosfiltfilt(butter(2, 10, fs=RATE, output="sos"), rng.normal(size=(trials, points)))
    envelope = np.abs(speech) / speech.std()
    times = np.arange(LAGS) / RATE
    peaks = [np.exp(-(((times - at) / width) ** 2) / 2) for at, width in _PEAKS]
    kernels = rng.normal([0.5, -1, 0.6], 0.5, (channels, 3)) @ np.array(peaks)
    response = fftconvolve(envelope[None], kernels[:, None], axes=2)[..., :points]
    noise = _noise(rng, response.shape, colour)
    noise *= 3 * response.std(axis=(1, 2)).max() / noise.std(axis=(1, 2), keepdims=True)
    return Eeg(envelope, response + noise, kernels)


_PEAKS = ((0.05, 0.015), (0.1, 0.02), (0.2, 0.04))


def _noise(rng: np.random.Generator, shape: tuple[int, ...], colour: Colour) -> Floats:
    white = rng.normal(size=shape)
    if colour == "varied":
        memories = rng.uniform(0.5, 0.97, len(white))
        return np.array(
            [lfilter([1], [1, -a], own) for a, own in zip(memories, white, strict=True)]
        )
    frequency = np.fft.rfftfreq(shape[-1], 1 / RATE)
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(np.maximum(frequency, 0.2)))
    if colour == "pink":
        return pink
    return sosfiltfilt(butter(4, (1, 8), "bandpass", fs=RATE, output="sos"), pink)
