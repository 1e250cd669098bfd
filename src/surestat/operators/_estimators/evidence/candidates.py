"""The candidate priors that a search has scored, and their Bayesian model average.

Only those within a fixed factor of the best evidence are kept: Occam's window (Madigan and
Raftery, 1994).
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from surestat._core.execution.progress import track
from surestat._core.types import Floats
from surestat.operators._design.sums import Equations, used_columns
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.breaks import Break
from surestat.operators._estimators.evidence.posterior import Factor, Posterior, mixture
from surestat.operators._estimators.evidence.priors import (
    Correlation,
    Envelope,
    correlation_factor,
    envelope_values,
)

# Candidates whose score is this far above the best have a weight below 1e-4.
_OCCAMS_WINDOW = 18.0
# The size of the smooth part outside its support, relative to inside.
_OUTSIDE_SUPPORT = 1e-3
# The cost of a break in -2 log evidence, per log of the unknowns. Searching every lag for one gains
# about 2 by chance alone, and a smaller margin invents breaks in smooth kernels.
_BREAK_PENALTY = 3.5
# A delay has a position but neither a kind nor a size, so it costs this share of a break.
_DELAY_SHARE = 0.6
_CACHED_NUMBERS = 2**24


class Smooth(NamedTuple):
    """The smooth part of a prior.

    Outside the positions `support`, if given, it is nearly zero. `sizes` weighs the inputs. With a
    `delay` it is nearly zero before that position, and its envelope starts there.
    """

    correlation: Correlation
    envelope: Envelope
    knots: int
    support: range | None = None
    sizes: tuple[float, ...] | None = None
    delay: int = 0


class Prior(NamedTuple):
    """A smooth kernel plus some breaks."""

    smooth: Smooth
    breaks: frozenset[Break] = frozenset()


class Candidates:
    """Scores priors once each, and keeps the posteriors that may count in the average."""

    def __init__(
        self,
        equations: Equations,
        lags: range,
        inputs: int,
        input_lags: Sequence[range] | None = None,
    ) -> None:
        self.equations, self.lags, self.inputs = equations, lags, inputs
        self.input_lags = input_lags or [lags] * inputs
        self.used = used_columns(lags, self.input_lags)
        self.break_penalty = _BREAK_PENALTY * np.log(max(inputs * len(lags), 4))
        self.scores: dict[Prior, float] = {}
        self.retained: dict[Prior, Posterior] = {}
        # The caches shrink as the matrices grow.
        held = max(_CACHED_NUMBERS // len(equations.normal) ** 2, 1)
        self.posterior = lru_cache(4 * held if held > 1 else 2)(self._posterior)
        self._smooth = lru_cache(held)(self._smooth_factor)
        self._break = lru_cache(None)(self._break_factor)

    @property
    def best(self) -> Prior:
        """The prior with the highest evidence so far."""
        return min(self.retained, key=self.score)

    def score(self, prior: Prior) -> float:
        """Return -2 log evidence, plus the prior's penalty."""
        if prior not in self.scores:
            self.retained[prior] = self.posterior(prior)
            self.scores[prior] = self.retained[prior].score
            limit = min(fit.score for fit in self.retained.values()) + _OCCAMS_WINDOW
            self.retained = {p: fit for p, fit in self.retained.items() if fit.score <= limit}
        return self.scores[prior]

    def vary(self, prior: Prior, field: str, values: Iterable[Any]) -> Prior:
        """Return the best of this prior and those with other values in a field of its `smooth`."""
        others = (prior._replace(smooth=prior.smooth._replace(**{field: v})) for v in values)
        options = [prior, *others]
        return min(track(options, "Priors", len(options)), key=self.score)

    def average(self) -> Estimate:
        """Return the average of the posteriors, weighted by their evidence."""
        scores = np.array([fit.score for fit in self.retained.values()])
        weights = np.exp((scores.min() - scores) / 2)
        return mixture([fit.estimate() for fit in self.retained.values()], weights / weights.sum())

    def _posterior(self, prior: Prior) -> Posterior:
        parts = [self._smooth(prior.smooth), *map(self._break, sorted(prior.breaks))]
        penalty = self.break_penalty * (len(prior.breaks) + _DELAY_SHARE * (prior.smooth.delay > 0))
        return Posterior(self.equations, parts, penalty)

    def _smooth_factor(self, smooth: Smooth) -> Factor:
        parts = {own: self._input_factor(smooth, own) for own in set(self.input_lags)}
        width, lags = max(basis.shape[1] for basis, _ in parts.values()), len(self.lags)
        columns, mapped = np.zeros((2, self.inputs * lags, self.inputs * width))
        between_knots = np.zeros(self.inputs * lags)
        for index, own in enumerate(self.input_lags):
            (basis, omitted), size = parts[own], smooth.sizes[index] if smooth.sizes else 1.0
            first = index * lags + self.lags.index(own[0])
            rows = slice(first, first + len(own))
            part = slice(index * width, index * width + basis.shape[1])
            columns[rows, part] = size * basis
            mapped[:, part] = self.equations.normal[:, rows] @ columns[rows, part]
            between_knots[rows] = size**2 * omitted
        return Factor(columns, mapped, between_knots)

    def _input_factor(self, smooth: Smooth, own: range) -> tuple[Floats, Floats]:
        """Return the factor on one input's lags, and the variance that it leaves out."""
        envelope = envelope_values(smooth.envelope, own)
        if smooth.delay:
            envelope = np.append(
                np.full(smooth.delay, _OUTSIDE_SUPPORT**2), envelope[: -smooth.delay]
            )
        if smooth.support is not None:
            positions = self.lags.index(own[0]) + np.arange(len(own))
            inside = (positions >= smooth.support.start) & (positions < smooth.support.stop)
            envelope[~inside] *= _OUTSIDE_SUPPORT
        basis, omitted = correlation_factor(smooth.correlation, own, smooth.knots)
        return envelope[:, None] * basis, envelope**2 * omitted

    def _break_factor(self, where: Break) -> Factor:
        column: Floats = (where.column(self.inputs, len(self.lags)) * self.used)[:, None]
        return Factor(column, self.equations.normal @ column)
