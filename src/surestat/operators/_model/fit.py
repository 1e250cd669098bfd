"""Feasible generalised least squares: fit the kernel and the noise model in turn.

This is the iteration of Cochrane and Orcutt (1949), with a regularised estimator in place of
least squares.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surestat._core.errors import InputError, NoEstimateError
from surestat._core.execution.threads import serial_blas
from surestat._core.types import Floats
from surestat.operators._design.operator import Operator
from surestat.operators._design.passes import Passes
from surestat.operators._design.sums import Equations, Sums
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.search import evidence
from surestat.operators._estimators.spectrum import Spectrum
from surestat.operators._estimators.tamed import TamedLeastSquares, cutoff, tamed
from surestat.operators._estimators.tikhonov import dartr, ridge
from surestat.operators._input.records import ROW, Records
from surestat.operators._input.signals import UNLABELLED, matched_inputs, to_records
from surestat.operators._input.times import AS_THEY_STAND
from surestat.operators._model.fitted import FittedKernel
from surestat.operators._model.options import Options
from surestat.operators._noise.autoregression import WHITE, Noise, better_noise

Estimator = Callable[[Equations], Estimate]

_MIN_ROWS = 3
_NOISE_ROUNDS = 4
# Smaller matrices gain nothing from the threads of BLAS.
_THREADED_UNKNOWNS = 512


@dataclass(frozen=True, eq=False)
class _Round:
    """One fit, under one noise model."""

    noise: Noise
    equations: Equations
    estimate: Estimate
    doubts: tuple[str, ...] = ()


def fit_model(operator: Operator, records: Records, options: Options) -> FittedKernel:
    """Fit checked records."""
    passes, name, intercept = (
        Passes(operator, records, options.workers),
        options.name,
        options.intercept,
    )
    outside = None
    if name == "tlse":
        passes, outside = _outside_sums(passes, options.taming, intercept)
    sums, count = observed_sums(passes, intercept)
    _check_output(sums, passes.records, intercept)
    inputs = records.inputs
    raw, scale = sums.equations(intercept), operator._cell / count
    lags = operator._lags_for(len(raw.normal) // len(inputs))

    estimators: dict[str, Estimator] = {
        "evidence": partial(evidence, lags=lags, inputs=len(inputs)),
        "tlse": partial(_tamed, options.taming, outside, scale),
        "cutoff": cutoff,
        "dartr": dartr,
        "ridge": partial(ridge, inputs=len(inputs)),
    }
    with serial_blas(len(raw.normal) < _THREADED_UNKNOWNS):
        fit = _Round(WHITE, raw, estimators[name](raw))
        if options.whiten:
            fit = _allow_for_noise(passes, sums, fit, estimators[name], intercept)

    residual = raw.residual(fit.estimate.kernel)
    return FittedKernel(
        operator=operator,
        lags=lags,
        all_lags=lags,
        input_lags=(lags,) * len(inputs),
        inputs=inputs,
        output=records.output,
        step=records.step,
        method=name,
        estimate=fit.estimate,
        intercept=_level(sums, fit.estimate.kernel) if intercept else 0.0,
        noise=fit.noise,
        raw=raw,
        whitened=fit.equations,
        residual_sd=float(np.sqrt(residual / raw.rows)),
        r_squared=1 - residual / raw.energy,
        rows=sums.rows,
        records=count,
        proven=options.taming.spectrum is not None and options.taming.dimension is not None,
        doubts=fit.doubts,
    )


def observed_sums(passes: Passes, intercept: bool) -> tuple[Sums, int]:
    """Return the sums and the number of records, if every input varies over enough rows."""
    sums, count = passes.sums(WHITE)
    if sums.rows < _MIN_ROWS + intercept:
        step = passes.records.step
        timed = f" Each missing step of {step} is a gap. {AS_THEY_STAND}"
        raise NoEstimateError(
            f"Only {sums.rows} points have an output and no gap in their stencil of inputs, and a "
            f"fit needs at least {_MIN_ROWS + intercept}. Use fewer lags or fill the gaps in the "
            f"input.{timed if step not in (None, ROW) else ''}"
        )
    names = passes.records.inputs
    for name, varies in zip(names, np.split(sums.varies()[:-1], len(names)), strict=True):
        if not varies.any():
            raise NoEstimateError(
                f"The input {name!r} is constant, or the operator makes it so, and it says nothing "
                "about the shape of the kernel. Use an input that varies."
            )
    return sums, count


def _check_output(sums: Sums, records: Records, intercept: bool) -> None:
    if not sums.varies()[-1] and (intercept or sums.mean[-1] == 0):
        raise NoEstimateError(
            f"The output {records.output!r} is constant, so there is no response to learn."
        )


def _level(sums: Sums, kernel: Floats) -> float:
    return float(sums.mean[-1] - sums.mean[:-1] @ kernel)


def _allow_for_noise(
    passes: Passes, sums: Sums, fit: _Round, estimator: Estimator, intercept: bool
) -> _Round:
    """Fit the noise to the residuals and the kernel to the whitened rows, in turn."""
    raw = fit.equations
    for _ in range(_NOISE_ROUNDS):
        kernel = fit.estimate.kernel
        if raw.residual(kernel) < 1e-10 * raw.energy:
            break
        products = passes.residuals(kernel, _level(sums, kernel) if intercept else 0.0, sums)
        if (noise := better_noise(products, fit.noise)) is None:
            break
        if passes.operator._dimensions > 1:
            doubt = "The residuals of neighbouring pixels are correlated."
            return replace(fit, doubts=(doubt,))
        whitened = passes.sums(noise)[0].equations(intercept)
        fit = _Round(noise, whitened, estimator(whitened))
    return fit


def _outside_sums(
    passes: Passes, options: TamedLeastSquares, intercept: bool
) -> tuple[Passes, Equations | None]:
    """Return the records to fit, and the equations of the inputs that give the spectrum."""
    if options.spectrum is not None:
        return passes, None
    if options.unlabelled is None:
        outside, fitted = passes.records.halves()
    else:
        fitted, dimensions = passes.records, passes.operator._dimensions
        outside = to_records(
            matched_inputs(options.unlabelled, fitted.inputs), UNLABELLED, dimensions
        )
    try:
        sums, _ = observed_sums(replace(passes, records=outside), intercept)
    except (InputError, NoEstimateError) as error:
        raise type(error)(
            f"In the data that 'tlse' sets aside for its spectrum: {error}"
        ) from error
    return replace(passes, records=fitted), sums.equations(intercept)


def _tamed(
    options: TamedLeastSquares, outside: Equations | None, scale: float, equations: Equations
) -> Estimate:
    if outside is not None:
        return tamed(equations, Spectrum.of(outside.normal), equations.rows / outside.rows, options)
    assert options.spectrum is not None
    return tamed(equations, options.spectrum, 1 / scale, options)
