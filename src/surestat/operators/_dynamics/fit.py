"""From trajectories to a kernel: estimating equations, their covariance, then the evidence.

The covariance has two parts. One is the noise in the snapshots. The other is systematic: what the
residual holds beyond that noise, and the error of integrating between snapshots. It is not divided
by the number of rows, because it does not average out.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from surestat._core.errors import InputError, NoEstimateError
from surestat._core.execution.progress import track
from surestat._core.types import Floats
from surestat.operators._design.operator import Operator, check_unknowns
from surestat.operators._design.sums import Equations
from surestat.operators._dynamics.continuum import discretisations
from surestat.operators._dynamics.scheme import Scheme
from surestat.operators._dynamics.spikes import Spike, without_spikes
from surestat.operators._dynamics.stepping import choose_stepping
from surestat.operators._dynamics.windows import MomentSums, NoiseSums, Window, usable_points
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.search import evidence
from surestat.operators._estimators.moments import whitened_equations, whitening_matrix

# The work grows with the square of a window's snapshots, and its memory with its cells.
_MAX_SNAPSHOTS, _MIN_SNAPSHOTS, _MAX_CELLS = 128, 8, 2**23
# A window counts as this many time constants at least, so that no weight rests on its ends alone.
_TIME_CONSTANTS = 10
# This many samples of test noise for each lag give their covariance to within about a third.
_SAMPLES_PER_LAG = 20
# A residual up to this multiple of what the noise explains is chance.
_CHANCE = 1.3
# The share of a systematic error that may lie along any one direction of the design.
_SYSTEMATIC_SHARE = 0.1
# The relative accuracies to which the equation itself may be trusted.
_ACCURACIES = (1e-5, 1e-4, 1e-3, 1e-2)
# Residuals below this share of the change say nothing about how the snapshots were made.
_ROUNDING = 1e-6
# A more trusting fit is kept unless its variance is this many times the least.
_STEADY = 2.0
# With so few rows of known noise, the evidence can find a systematic error that the fit absorbs.
_NOISE_ROWS = 2
# Another discretisation is taken if it lowers minus twice the log likelihood by this much.
_CLEAR = 10.0
# Relative errors above this withdraw the guarantee.
_TOLERATED_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class FittedDynamics:
    """A fitted evolution equation.

    Attributes
    ----------
    operator
        The discretisation that was fitted.
    stepping
        The share of a simulator's single steps in the scheme that was fitted.
    raw, whitened
        The normal equations of weighted least squares, and those that the estimator saw.
    noise_sd
        The size of the noise in the snapshots.
    misfit
        The residual beyond that noise, as a share of the fitted change.
    observed, fitted
        The mean rate of change at each point of the first window.
    """

    operator: Operator
    stepping: float
    lags: range
    estimate: Estimate
    raw: Equations
    whitened: Equations
    noise_sd: float
    misfit: float
    observed: Floats
    fitted: Floats
    left_out: tuple[Spike, ...]
    doubts: tuple[str, ...]


def fit_dynamics(
    operator: Operator, trajectories: list[Floats], dt: float, order: int, rng: np.random.Generator
) -> FittedDynamics:
    """Fit the derivative of this order to the operator applied to the snapshots."""
    trajectories, spikes = without_spikes(trajectories)
    continuous = _best_discretisation(operator, trajectories, dt, order)
    seed = rng.integers(2**63)

    @cache
    def measure(share: float) -> tuple[_Pilot, NoiseSums]:
        grid = continuous.windows[0].operator
        pilot = _least_squares(grid, trajectories, dt, order, share) if share else continuous
        # The same test noise for every stepping keeps chance out of their comparison.
        return pilot, _noise_sums(pilot, np.random.default_rng(seed))

    # Steps can mimic a field that moves too fast to integrate, so that error counts for them too.
    integration = measure(0.0)[1].quadrature_error
    slack = (integration + _ROUNDING**2 * continuous.raw.energy) / measure(0.0)[1].unit_residual[0]
    stepping = choose_stepping(
        lambda share: measure(share)[1].variances[:2], continuous.raw.rows, slack
    )
    (windows, sums, raw, pilot, _), noise = measure(stepping.share)

    whole, rough, in_blocks = noise.variances
    variance = float(min(whole, rough))
    # Noise that is correlated between neighbours has more power in the long waves that count.
    inflation = in_blocks / rough if in_blocks > _CHANCE * rough else 1.0
    excess = max(noise.residual[0] - _CHANCE * variance * noise.unit_residual[0], 0.0)
    lags = operator._lags_for(len(pilot))
    systematic = _SYSTEMATIC_SHARE * (excess + noise.quadrature_error)
    covariance = _steadiest(sums, raw, inflation * variance * noise.covariance, systematic, lags)
    # This doubt comes last, so that the evidence does not scale it up with the noise.
    shift = stepping.sd * noise.stepping_effect
    whitened, estimate = _solve(sums, covariance + np.outer(shift, shift), raw.rows, lags)

    signal = max(raw.energy - variance * noise.unit_residual[0], 1e-12 * raw.energy)
    misfit, quadrature_error = np.sqrt(np.array([excess, integration]) / signal)
    single = sum(window.usable.sum() for window in windows) == sums.rows
    doubts = tuple(_doubts(misfit, quadrature_error, single))
    observed, fitted = _mean_rates(windows[0], estimate.kernel)
    return FittedDynamics(
        windows[0].operator,
        stepping.share,
        lags,
        estimate,
        raw,
        whitened,
        float(np.sqrt(variance)),
        float(misfit),
        observed,
        fitted,
        spikes,
        doubts,
    )


class _Pilot(NamedTuple):
    """The windows with their sums, and the kernel and residual variance of least squares."""

    windows: list[Window]
    sums: MomentSums
    raw: Equations
    kernel: Floats
    variance: float


def _best_discretisation(
    operator: Operator, trajectories: list[Floats], dt: float, order: int
) -> _Pilot:
    first, *others = discretisations(operator)
    best = _least_squares(first, trajectories, dt, order)
    for other in others:
        with suppress(NoEstimateError):  # its wider stencil may not fit
            rival = _least_squares(other, trajectories, dt, order)
            if best.raw.rows * np.log(best.variance / rival.variance) > _CLEAR:
                best = rival
    return best


def _noise_sums(pilot: _Pilot, rng: np.random.Generator) -> NoiseSums:
    snapshots = sum(len(window.snapshots) for window in pilot.windows)
    draws = -(-_SAMPLES_PER_LAG * len(pilot.kernel) // snapshots)
    measured = (window.noise_sums(pilot.kernel, draws, rng) for window in pilot.windows)
    return reduce(add, track(measured, "Noise", len(pilot.windows)))


def _least_squares(
    operator: Operator, trajectories: list[Floats], dt: float, order: int, stepping: float = 0.0
) -> _Pilot:
    windows = _windows(operator, trajectories, dt, order, stepping)
    sums = reduce(add, (window.moment_sums() for window in track(windows, "Windows", len(windows))))
    raw = Equations(sums.gram[:-1, :-1], sums.gram[-1, :-1], sums.gram[-1, -1], sums.rows)
    changes = any(np.nanmax(np.abs(np.diff(window.snapshots, axis=0))) for window in windows)
    if not (changes and raw.energy > 0 and np.trace(raw.normal) > 0):
        raise NoEstimateError(
            "The snapshots do not change in time, or are flat in space, so they say nothing about "
            "the kernel."
        )
    ridge = 1e-12 * np.trace(raw.normal) * np.eye(len(raw.normal))
    kernel = np.linalg.solve(raw.normal + ridge, raw.moment)
    return _Pilot(windows, sums, raw, kernel, raw.residual(kernel) / raw.rows)


def _steadiest(
    sums: MomentSums, raw: Equations, covariance: Floats, systematic: float, lags: range
) -> Floats:
    """Return the moments' covariance, at the accuracy of the equation that gives the best band.

    Less trust in a true equation only widens the band. If it narrows the band, the trusting fit
    had made the kernel wild in order to absorb a systematic error.
    """
    totals, spreads = [], []
    for accuracy in _ACCURACIES:
        total = covariance + (systematic + accuracy**2 * raw.energy) * raw.normal
        _, estimate = _solve(sums, total, _NOISE_ROWS, lags)
        if estimate.noise_variance < 1:  # there may be more noise than was measured, but not less
            _, estimate = _solve(sums, total, raw.rows, lags)
        totals.append(total * estimate.noise_variance)
        spreads.append(np.diag(raw.normal) @ estimate.stderr**2)
    return totals[np.argmax(np.array(spreads) <= _STEADY * min(spreads))]


def _solve(
    sums: MomentSums, covariance: Floats, noise_rows: int, lags: range
) -> tuple[Equations, Estimate]:
    """Fit moments of this covariance, whose size is known as well as `noise_rows` would tell it."""
    whitening = whitening_matrix(covariance)
    design, moments = whitening @ sums.jacobian, whitening @ sums.moments
    equations = whitened_equations(design, moments, noise_rows, noise_rows)
    return equations, evidence(equations, lags, 1)


def _doubts(misfit: float, quadrature_error: float, single: bool) -> Iterator[str]:
    if single:
        yield (
            "Each trajectory has only the snapshots for one difference, too few to separate their "
            "noise from the kernel or to check the step in time."
        )
    elif quadrature_error > _TOLERATED_ERROR:
        yield (
            "The snapshots are too far apart in time: the change between them is known only to "
            f"about {quadrature_error:.0%}."
        )
    elif misfit > _TOLERATED_ERROR:
        yield (
            "The equation does not describe these snapshots: beyond their noise, it misses about "
            f"{misfit:.0%} of their change. Check the operator, its lags and boundary, and order."
        )


def _windows(
    operator: Operator, trajectories: list[Floats], dt: float, order: int, stepping: float
) -> list[Window]:
    """Cut the trajectories into windows."""
    usable = [run for run in trajectories if len(run) > order]
    if not usable:
        longest = max(map(len, trajectories), default=0)
        raise InputError(
            f"Order {order} needs {order + 1} consecutive snapshots, and the longest "
            f"run has {longest}. Each row of snapshots is one time."
        )
    count = operator._checked_features(usable[0][0]).shape[1]
    check_unknowns(1, count)
    rate = _rate_of_change(usable)
    scheme = cache(lambda n: Scheme.of(n, order, max(rate, _TIME_CONSTANTS / n), stepping))
    cut = partial(_cut, operator, order, count)
    parts = [part.astype(float, copy=False) for run in usable for part in cut(run)]
    windows = [Window(part, operator, scheme(len(part)), dt**order) for part in parts]
    if not (windows := [window for window in windows if window.usable.any()]):
        raise NoEstimateError(
            "No point has its whole stencil observed in consecutive snapshots. Use fewer lags, "
            "fill the gaps, or name the boundary if the field is periodic or zero beyond its ends."
        )
    return windows


def _cut(operator: Operator, order: int, lags: int, run: Floats) -> list[Floats]:
    """Halve a run until it fits in memory, and while that wins back many points from its gaps."""
    if len(run) < 2 * _MIN_SNAPSHOTS:
        return [run]
    # The halves share the snapshots that the difference between them needs.
    middle = (len(run) - order) // 2
    halves = run[: middle + order], run[middle:]
    too_large = len(run) > _MAX_SNAPSHOTS or run.size * lags > _MAX_CELLS
    if not too_large:
        whole, few = (usable_points(operator, part).sum() for part in (run, run[:_MIN_SNAPSHOTS]))
        if 2 * whole > few:
            return [run]
    return [part for half in halves for part in _cut(operator, order, lags, half)]


def _rate_of_change(runs: list[Floats]) -> float:
    """Return the relative change in a step, from the variogram. The noise cancels in it."""
    squares = np.zeros(3)
    for run in (run for run in runs if len(run) > 2):
        deviations = run - np.nanmean(run)
        changes = (run[2:] - run[:-2], run[2:] - run[1:-1], run[1:-1] - run[:-2])
        two_steps, later, earlier = (np.nansum(np.square(change)) for change in changes)
        squares += (two_steps, (later + earlier) / 2, np.nansum(np.square(deviations[2:])))
    two_steps, one_step, variance = squares
    # The short waves that tell most about the kernel change faster than the average.
    return 2 * float(np.sqrt(max(two_steps - one_step, 0.0) / (3 * variance or 1.0)))


def _mean_rates(window: Window, kernel: Floats) -> Floats:
    """Return the observed and the fitted derivative at each point, smoothly averaged over time."""
    scheme, snapshots = window.scheme, window.snapshots
    weights = np.hanning(len(scheme.difference) + 2)[1:-1]
    weights /= weights.sum() * window.time_step
    rates = np.full((2, len(window.usable)), np.nan)
    rates[0] = weights @ scheme.difference @ snapshots.reshape(len(snapshots), -1)
    rates[1, window.usable] = weights @ scheme.integral @ window.rates(kernel, snapshots)
    return rates
