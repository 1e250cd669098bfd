"""Feasible generalised least squares: fit the kernel, the calendar terms and the noise in turn.

This is the iteration of Cochrane and Orcutt (1949), with a regularised estimator in place of
least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surestat._core.checks import listing
from surestat._core.errors import NoEstimateError
from surestat._core.execution.threads import serial_blas
from surestat.operators._design.passes import Passes
from surestat.operators._design.residuals import Checks, Coefficients, ResidualSums
from surestat.operators._design.sums import Equations, Sums, used_columns
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._model.cells import Cell
from surestat.operators._model.methods import estimator_for, set_aside
from surestat.operators._model.observed import check_output, observed_sums
from surestat.operators._model.options import Options
from surestat.operators._model.predictor import Predictor
from surestat.operators._model.unlagged import (
    Adjustment,
    Selection,
    columns_in_use,
    select_calendar,
)
from surestat.operators._noise.autoregression import (
    LOW_ORDER,
    WHITE,
    Noise,
    better_noise,
    highest_order,
)

# Most fits settle in two or three rounds, and filtered noise in five.
_ROUNDS = 8
# Runs of this many rows, on average, are long enough for autoregression of higher order.
_LONG_RUN = 16
# A residual below this share of the output's energy is rounding, with nothing in it to model.
_EXACT = 1e-10
# A fit nearly interpolates if its degrees of freedom pass this share of the rows. An exact fit is
# believed if it has a few more rows than unknowns.
_MOST_SPENT, _FEW_ROWS = 0.6, 10
# An input follows the calendar if that explains this share of its variance.
_PATTERNED = 0.15
# Smaller matrices gain nothing from the threads of BLAS.
_THREADED_UNKNOWNS = 512


@dataclass(frozen=True, eq=False)
class Regression:
    """A fit on fixed lags and fixed rows.

    Attributes
    ----------
    lags, input_lags
        The columns that each input has in the sums, and those of them that its kernel uses.
    sums, records
        The sums as observed, and the number of records.
    adjustment, equations
        The whitened sums with the unlagged terms in use, and what the estimator saw of them.
    residuals
        The sums of the residuals, unless the fit is exact or nothing asked for them.
    left_out, interpolated
        The bad cells that the records of `passes` lack, and the share of points at which an input
        was interpolated instead.
    """

    passes: Passes
    intercept: bool
    lags: range
    input_lags: tuple[range, ...]
    sums: Sums
    records: int
    noise: Noise
    selection: Selection
    adjustment: Adjustment
    equations: Equations
    estimate: Estimate
    residuals: ResidualSums | None = None
    left_out: frozenset[Cell] = frozenset()
    interpolated: float = 0.0

    @property
    def weights(self) -> Coefficients:
        """The fitted coefficients. The level makes the residuals, as observed, sum to zero."""
        kernel = self.estimate.kernel
        unlagged = self.adjustment.coefficients(kernel)
        level = self.sums.mean[-1] - self.sums.mean[:-1] @ np.append(kernel, unlagged)
        return Coefficients(kernel, unlagged, float(level) if self.intercept else 0.0)

    def energies(self) -> tuple[float, float]:
        """Return the sums of squares of the residuals and of the output, both as observed."""
        gram, (kernel, unlagged, _) = self.sums.gram(self.intercept), self.weights
        weights = np.concatenate([kernel, unlagged, [-1.0]])
        return float(max(weights @ gram @ weights, 1e-13 * gram[-1, -1])), float(gram[-1, -1])

    @cached_property
    def nearly_interpolates(self) -> bool:
        """Whether so few rows are left over that the residuals can show nothing."""
        rows, unknowns = self.equations.rows, sum(map(len, self.input_lags))
        if _MOST_SPENT * rows >= unknowns or (
            self.residuals is None and rows >= unknowns + _FEW_ROWS
        ):
            return False
        spent = np.vdot(self.estimate.root, self.equations.normal @ self.estimate.root)
        return self.residuals is None or bool(spent > _MOST_SPENT * rows)

    def raw_equations(self) -> Equations:
        """Return the normal equations of the kernel without whitening."""
        adjustment = Adjustment.of(self.sums, self.intercept, self.adjustment.chosen)
        return _restricted(adjustment.equations(), self.lags, self.input_lags)

    def predictor(self) -> Predictor:
        """Return the fitted equation."""
        weights, covariates = self.weights, len(self.passes.records.covariates)
        usual = self.sums.mean[self.sums.lags + covariates : -1] @ weights.unlagged[covariates:]
        calendar = self.passes.calendar if self.selection else None
        return Predictor(self.passes.operator, weights, covariates, calendar, float(usual))

    def positions(self, index: int) -> slice:
        """Return where an input's own lags stand among `lags`."""
        first = self.lags.index(self.input_lags[index][0])
        return slice(first, first + len(self.input_lags[index]))


def regress(
    passes: Passes,
    options: Options,
    input_lags: Sequence[range] | None = None,
    horizon: int = 0,
) -> Regression:
    """Fit the records. `horizon` is that of `Checks`."""
    outside = None
    if options.name == "tlse":
        passes, outside = set_aside(passes, options.taming, options.intercept)
    sums, count = observed_sums(passes, options.intercept)
    check_output(sums, passes.records, options.intercept)
    inputs, covariates = len(passes.records.inputs), len(passes.records.covariates)
    lags = passes.operator._lags_for(sums.lags // inputs)
    own = tuple(input_lags or [lags] * inputs)
    estimator = estimator_for(options, lags, own, outside, passes.operator._cell / count)

    def solve(noise: Noise, selection: Selection, whitened: Sums) -> Regression:
        adjustment = Adjustment.of(
            whitened, options.intercept, columns_in_use(covariates, selection)
        )
        equations = _restricted(adjustment.equations(noise._floor), lags, own)
        _check_adjusted(adjustment, equations, passes)
        fixed = (passes, options.intercept, lags, own, sums, count)
        return Regression(*fixed, noise, selection, adjustment, equations, estimator(equations))

    in_runs = sums.rows >= _LONG_RUN * sums.runs
    # Starting from correlated noise instead would let it absorb a part of the kernel for good.
    noise, whitened = WHITE, sums
    with serial_blas(sums.lags < _THREADED_UNKNOWNS):
        fit = solve(noise, {}, whitened)
        # Until the noise has been looked at, a curved trend would only mimic its correlation.
        if selection := _selection(fit, curved=False):
            fit = solve(noise, selection, whitened)
        for remaining in reversed(range(_ROUNDS)):
            fit = _with_residuals(fit, options, in_runs, horizon)
            better = (
                _better_noise(fit) if options.whiten and passes.operator._dimensions == 1 else None
            )
            # The calendar terms are tested only under a noise model that fits.
            selection = (
                fit.selection
                if better and not fit.noise.coefficients
                else _selection(fit, curved=True)
            )
            if not remaining or (better is None and selection == fit.selection):
                break
            if better is not None:
                noise, whitened = better, passes.sums(better)[0] if better.coefficients else sums
            fit = solve(noise, selection, whitened)
    return _allowing_for_omitted_terms(fit)


def has_unmodelled_correlation(fit: Regression) -> bool:
    """Whether the residuals are correlated though the fit took them for white."""
    return not fit.noise.coefficients and _better_noise(fit) is not None


def _with_residuals(fit: Regression, options: Options, in_runs: bool, horizon: int) -> Regression:
    residual, total = fit.energies()
    if residual < _EXACT * total or not (options.whiten or options.name == "evidence"):
        return fit
    order = highest_order(fit.sums.rows, fit.sums.runs) if fit.noise.coefficients else LOW_ORDER
    checks = Checks(order if in_runs else None, horizon)
    return replace(fit, residuals=fit.passes.residuals(fit.weights, fit.noise, checks))


def _better_noise(fit: Regression) -> Noise | None:
    return better_noise(fit.residuals.products, fit.noise) if fit.residuals else None


def _selection(fit: Regression, curved: bool) -> Selection:
    if fit.passes.calendar is None:
        return {}
    choices = fit.passes.calendar.choices()
    if not curved:
        choices["trend"] = choices["trend"][:1]
    covariates = len(fit.passes.records.covariates)
    return select_calendar(fit.adjustment, fit.estimate, choices, fit.selection, covariates)


def _allowing_for_omitted_terms(fit: Regression) -> Regression:
    """Widen the band by what the calendar terms that stayed out would do to the kernel.

    A season too weak to be selected still biases the kernel of a strongly seasonal input.
    """
    if fit.passes.calendar is None:
        return fit
    choices, covariates = fit.passes.calendar.choices(), len(fit.passes.records.covariates)
    omitted = [sets[0] for name, sets in choices.items() if name not in fit.selection]
    added = np.array([covariates + i for group in omitted for i in group], np.intp)
    added = added[fit.sums.varies()[fit.sums.lags + added]]
    if (
        Adjustment.of(fit.sums, fit.intercept, fit.adjustment.chosen).share_explained(added)
        < _PATTERNED
    ):
        return fit
    return replace(
        fit, estimate=fit.estimate.allowing_for(fit.adjustment.shift(fit.estimate, added))
    )


def _restricted(equations: Equations, lags: range, input_lags: Sequence[range]) -> Equations:
    """Return the equations with zeros for the lags that an input does not have."""
    used = used_columns(lags, input_lags)
    if used.all():
        return equations
    normal = equations.normal * np.outer(used, used)
    return replace(equations, normal=normal, moment=equations.moment * used)


def _check_adjusted(adjustment: Adjustment, equations: Equations, passes: Passes) -> None:
    """Refuse an input of which the unlagged terms leave nothing."""
    names = passes.records.inputs
    before, after = (
        np.diag(matrix)[: adjustment.lags].reshape(len(names), -1).max(axis=1)
        for matrix in (adjustment.gram, equations.normal)
    )
    lost = [name for name, gone in zip(names, after < _EXACT * before, strict=True) if gone]
    if lost and len(adjustment.chosen):
        raise NoEstimateError(
            f"At every lag, the input {listing(lost)} is a combination of the covariates and "
            "calendar terms, so its effect cannot be told from theirs. Leave out the covariates "
            "that repeat it, or use calendar='none'."
        )
