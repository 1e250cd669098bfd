"""The candidate priors that a search has scored, and their average by evidence."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from surestat._core.execution.progress import track
from surestat._core.types import Floats
from surestat.operators._breaks import Break
from surestat.operators._estimate import Estimate
from surestat.operators._posterior import Factor, Posterior, mixture
from surestat.operators._priors import Correlation, Envelope, correlation_factor, envelope_values
from surestat.operators._sums import Equations

# Candidates whose score is this far above the best have a weight below 1e-4.
_WINDOW = 18.0
_FAINT = 1e-3
_CACHED_NUMBERS = 2**24


class Smooth(NamedTuple):
    """The smooth part of a prior.

    Outside the positions `support`, if given, it is faint. `sizes` weighs the inputs.
    """

    correlation: Correlation
    envelope: Envelope
    knots: int
    support: range | None = None
    sizes: tuple[float, ...] | None = None


class Prior(NamedTuple):
    """A smooth kernel plus some breaks."""

    smooth: Smooth
    breaks: frozenset[Break] = frozenset()


class Candidates:
    """Scores priors once each, and keeps the posteriors that may count in the average."""

    def __init__(self, equations: Equations, lags: range, inputs: int) -> None:
        self.equations, self.lags, self.inputs = equations, lags, inputs
        self.break_penalty = 3.5 * np.log(max(inputs * len(lags), 4))
        self.scores: dict[Prior, float] = {}
        self.leaders: dict[Prior, Posterior] = {}
        # The caches shrink as the matrices grow.
        held = max(_CACHED_NUMBERS // len(equations.normal) ** 2, 1)
        self.posterior = lru_cache(4 * held if held > 1 else 2)(self._posterior)
        self._smooth = lru_cache(held)(self._smooth_factor)
        self._break = lru_cache(None)(self._break_factor)

    @property
    def best(self) -> Prior:
        """The prior with the highest evidence so far."""
        return min(self.leaders, key=self.score)

    def score(self, prior: Prior) -> float:
        """Return -2 log evidence, plus the prior's penalty."""
        if prior not in self.scores:
            self.leaders[prior] = self.posterior(prior)
            self.scores[prior] = self.leaders[prior].score
            limit = min(fit.score for fit in self.leaders.values()) + _WINDOW
            self.leaders = {p: fit for p, fit in self.leaders.items() if fit.score <= limit}
        return self.scores[prior]

    def vary(self, prior: Prior, field: str, values: Iterable[Any]) -> Prior:
        """Return the best of this prior and those with other values in a field of its `smooth`."""
        others = (prior._replace(smooth=prior.smooth._replace(**{field: v})) for v in values)
        options = [prior, *others]
        return min(track(options, "Priors", len(options)), key=self.score)

    def average(self) -> Estimate:
        """Return the average of the posteriors, weighted by their evidence."""
        scores = np.array([fit.score for fit in self.leaders.values()])
        weights = np.exp((scores.min() - scores) / 2)
        return mixture([fit.estimate() for fit in self.leaders.values()], weights / weights.sum())

    def _posterior(self, prior: Prior) -> Posterior:
        parts = [self._smooth(prior.smooth), *map(self._break, sorted(prior.breaks))]
        return Posterior(self.equations, parts, self.break_penalty * len(prior.breaks))

    def _smooth_factor(self, smooth: Smooth) -> Factor:
        envelope = envelope_values(smooth.envelope, self.lags)
        if smooth.support is not None:
            envelope *= _FAINT
            envelope[smooth.support.start : smooth.support.stop] /= _FAINT
        basis, omitted = correlation_factor(smooth.correlation, self.lags, smooth.knots)
        own, sizes = envelope[:, None] * basis, np.array(smooth.sizes or [1.0] * self.inputs)
        by_input = zip(np.split(self.equations.normal, self.inputs, axis=1), sizes, strict=True)
        mapped = np.hstack([normal @ (size * own) for normal, size in by_input])
        between_knots = np.outer(sizes**2, envelope**2 * omitted).ravel()
        return Factor(np.kron(np.diag(sizes), own), mapped, between_knots)

    def _break_factor(self, where: Break) -> Factor:
        column: Floats = where.column(self.inputs, len(self.lags))[:, None]
        return Factor(column, self.equations.normal @ column)
