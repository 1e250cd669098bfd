"""The search among the priors on every lag."""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.operators._estimators.evidence.banded import BandedPosterior, autocorrelations
from surestat.operators._estimators.evidence.candidates import Candidates
from surestat.operators._estimators.evidence.priors import ENVELOPES, Envelope, envelope_values

# The order of the autoregression that is fitted to the kernel: enough for three resonances.
_ORDER = 6


class _Scored(NamedTuple):
    score: float
    posterior: BandedPosterior
    envelope: Envelope
    correlations: list[Floats]
    penalty: float


def best_on_every_lag(candidates: Candidates) -> tuple[float, BandedPosterior]:
    """Return the best banded prior that a short search finds, with its penalised score."""
    smooth, own_lags = candidates.best.smooth, candidates.input_lags
    sizes, counts = smooth.sizes or [1.0] * candidates.inputs, [len(own) for own in own_lags]

    def score(
        envelope: Envelope, correlations: list[Floats], penalty: float, guess: tuple[Floats, float]
    ) -> _Scored:
        values = [
            size * envelope_values(envelope, own) for size, own in zip(sizes, own_lags, strict=True)
        ]
        shapes = list(zip(counts, correlations, strict=True))
        posterior = BandedPosterior(
            candidates.equations, candidates.used, np.concatenate(values), shapes, guess
        )
        return _Scored(posterior.score + penalty, posterior, envelope, correlations, penalty)

    def better(
        best: _Scored, envelope: Envelope, correlations: list[Floats], penalty: float
    ) -> _Scored:
        other = score(envelope, correlations, penalty, (best.posterior.kernel, best.posterior.dof))
        return min(best, other, key=lambda scored: scored.score)

    coarse = candidates.retained[candidates.best]
    white: list[Floats] = [np.ones(1)] * candidates.inputs
    best = score(smooth.envelope, white, 0.0, (coarse.estimate().kernel, coarse.shares.sum()))
    # The kernel of the white prior shows its own correlation; BIC charges for fitting that.
    kernels = np.split(best.posterior.kernel[candidates.used], np.cumsum(counts)[:-1])
    fitted = [autocorrelations(kernel, _ORDER) for kernel in kernels]
    best = better(best, best.envelope, fitted, _ORDER * np.log(counts).sum())
    if best.correlations is not white or coarse.score < best.score:
        best = better(best, best.envelope, [np.exp([0, -1 / count]) for count in counts], 0.0)
    for step in (-1, 1):
        start = best
        while 0 <= (at := ENVELOPES.index(best.envelope) + step) < len(ENVELOPES):
            previous, best = best, better(best, ENVELOPES[at], best.correlations, best.penalty)
            if best is previous:
                break
        if best is not start:
            break
    return best.score, best.posterior
