"""The candidate priors that a search has scored, and their average by evidence."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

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
PEN = 4.0
TEMP = 1.0


@dataclass(frozen=True)
class Smooth:
    """The smooth part of a prior. Outside the lags `support`, if given, it is faint."""

    correlation: Correlation
    envelope: Envelope
    knots: int
    support: range | None = None
    sizes: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Prior:
    """A smooth kernel plus some breaks."""

    smooth: Smooth
    breaks: frozenset[Break] = frozenset()


class Candidates:
    """Scores priors once each, and keeps the posteriors that may count in the average."""

    def __init__(self, equations: Equations, lags: range, inputs: int) -> None:
        self.equations, self.lags, self.inputs = equations, lags, inputs
        self.break_penalty = PEN * np.log(max(inputs * len(lags), 4))
        self.scores: dict[Prior, float] = {}
        self.leaders: dict[Prior, Posterior] = {}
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
            limit = self.scores[self.best] + _WINDOW
            self.leaders = {p: fit for p, fit in self.leaders.items() if fit.score <= limit}
        return self.scores[prior]

    def average(self) -> Estimate:
        """Return the average of the posteriors, weighted by their evidence."""
        scores = np.array([fit.score for fit in self.leaders.values()])
        weights = np.exp((scores.min() - scores) / 2 / TEMP)
        return mixture([fit.estimate() for fit in self.leaders.values()], weights / weights.sum())

    def _posterior(self, prior: Prior) -> Posterior:
        parts = [self._smooth(prior.smooth), *map(self._break, sorted(prior.breaks))]
        return Posterior(self.equations, parts, self.break_penalty * len(prior.breaks))

    def _smooth_factor(self, smooth: Smooth) -> Factor:
        envelope = envelope_values(smooth.envelope, self.lags)
        if smooth.support is not None:
            envelope *= np.where(np.isin(np.arange(len(envelope)), smooth.support), 1.0, _FAINT)
        own = envelope[:, None] * correlation_factor(smooth.correlation, self.lags, smooth.knots)
        sizes = np.array(smooth.sizes or [1.0] * self.inputs)
        by_input = np.split(self.equations.normal, self.inputs, axis=1)
        mapped = np.hstack(
            [part @ (size * own) for part, size in zip(by_input, sizes, strict=True)]
        )
        return Factor(np.kron(np.diag(sizes), own), mapped)

    def _break_factor(self, where: Break) -> Factor:
        column: Floats = where.column(self.inputs, len(self.lags))[:, None]
        return Factor(column, self.equations.normal @ column)
