"""Time-delay ridge regression in MNE and mTRFpy, each tuned over 9 penalties and 5 folds."""

from collections.abc import Callable

import numpy as np

from surestat._core.types import Floats

PENALTIES = np.logspace(-2, 6, 9)
FOLDS = 5


def mne_kernel(u: Floats, f: Floats, lags: int) -> Floats:
    """Return the kernel of `mne.decoding.TimeDelayingRidge`."""
    import mne
    from mne.decoding import TimeDelayingRidge

    mne.set_log_level("ERROR")
    x, y = u.T[..., None], f.T

    def fit(alpha: float, records: Floats) -> TimeDelayingRidge:
        return TimeDelayingRidge(0, lags - 1, 1.0, alpha=alpha).fit(
            x[:, records], y[:, records, None]
        )

    def loss(alpha: float) -> float:
        folds = (np.arange(len(u)) % FOLDS == fold for fold in range(FOLDS))
        return sum(((fit(alpha, ~out).predict(x[:, out]) - y[:, out]) ** 2).sum() for out in folds)

    return fit(min(PENALTIES, key=loss), np.ones(len(u), bool)).coef_.ravel()


def mtrf_kernel(u: Floats, f: Floats, lags: int) -> Floats:
    """Return the kernel of `mtrf.model.TRF`."""
    from mtrf.model import TRF

    model, penalties = TRF(), list(PENALTIES / len(u))  # it averages its sums over the records
    stimuli, responses = list(u[..., None]), list(f[..., None])
    model.train(stimuli, responses, 1, 0, lags - 1, penalties, k=FOLDS, seed=0, verbose=False)
    return np.ravel(model.weights)


def mtrf_kernels(u: Floats, channels: Floats, lags: int) -> Callable[[], Floats]:
    """Return a job that gives mtrf's (channels, lags) kernels, over 6 penalties and 5 folds."""
    from mtrf.model import TRF

    stimuli = list(u[..., None])
    responses = [np.ascontiguousarray(trial.T) for trial in channels.swapaxes(0, 1)]

    def job() -> Floats:
        model, penalties = TRF(), list(np.logspace(0, 5, 6))
        model.train(stimuli, responses, 1, 0, lags - 1, penalties, k=FOLDS, seed=0, verbose=False)
        return np.asarray(model.weights)[0].T

    return job
