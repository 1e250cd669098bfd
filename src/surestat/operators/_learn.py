"""From records to a fitted kernel: sums, estimator, noise model, result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from surestat._core.checks import check_choice
from surestat._core.errors import InputError, NoEstimateError
from surestat._core.execution.threads import serial_blas
from surestat._core.types import Floats
from surestat.operators._estimate import Estimate
from surestat.operators._evidence import evidence
from surestat.operators._filters import dartr, ridge
from surestat.operators._guarantees import guarantee
from surestat.operators._identifiability import Identifiability
from surestat.operators._noise import Noise, better_noise
from surestat.operators._operator import Operator, check_operator
from surestat.operators._passes import Passes
from surestat.operators._records import ROW, UNLABELLED, Records, matched_inputs, to_records
from surestat.operators._result import KernelFit
from surestat.operators._spectrum import Spectrum
from surestat.operators._sums import Equations, Sums
from surestat.operators._tamed import TamedLeastSquares, cutoff, tamed
from surestat.operators._times import AS_THEY_STAND

Method = Literal["evidence", "tlse", "cutoff", "dartr", "ridge"]
NoiseOption = Literal["auto", "white", "autoregressive"]
Estimator = Callable[[Equations], Estimate]

_WHITE = Noise()
_MIN_ROWS = 3
_NOISE_ROUNDS = 4
_THREADED_UNKNOWNS = 512


def learn_kernel(
    u: Any,
    f: Any,
    operator: Operator,
    *,
    method: Method | TamedLeastSquares = "evidence",
    intercept: bool = True,
    noise: NoiseOption = "auto",
    workers: int | None = None,
) -> KernelFit:
    """Learn the kernel phi of ``f = intercept + R_phi[u] + noise`` from records of u and f.

    Parameters
    ----------
    u, f
        Input and output on one grid and of one shape: a record (points,), records
        (records, points) in memory or as a Dask array, or a list of records of any lengths.
        Several inputs are a dict of these, or the columns of a frame. NaN is a gap.
    operator
        `Convolution`, `Nonlocal`, `Aggregation`, `RadialConvolution` or your own `Operator`.
    method
        ``"evidence"`` averages Gaussian priors by their evidence. ``"tlse"`` is the paper's tamed
        least squares; pass a `TamedLeastSquares` for its options. ``"cutoff"``, ``"dartr"`` and
        ``"ridge"`` are spectral regularisers.
    intercept
        Whether f has an unknown constant level, which all records share.
    noise
        ``"autoregressive"`` tests the residuals for correlation, and refits allowing for it.
        ``"auto"`` does so for the method ``"evidence"``, and is ``"white"`` for the others.
    workers
        Threads for the passes over the records. It never changes the result.

    Returns
    -------
    KernelFit
        The kernel, its bands and predictions. By default the band is a pointwise credible band.
        Noise in u is outside the model.
    """
    records = to_records(u, f, check_operator(operator)._dimensions)
    return fit_records(Passes(operator, records, workers), method, intercept, noise)


def normal_spectrum(u: Any, operator: Operator, *, workers: int | None = None) -> Spectrum:
    """Return the exploration measure and the eigenpairs of the normal operator, from inputs alone.

    With A = X'X over M records, they solve ``(dx / M) A v = lambda diag(rho) v``.
    """
    records = to_records(u, UNLABELLED, check_operator(operator)._dimensions)
    sums, count = _observed_sums(Passes(operator, records, workers), intercept=False)
    return Spectrum.of(sums.equations().normal * (operator._cell / count))


def normal_equations(
    u: Any, f: Any, operator: Operator, *, intercept: bool = False, workers: int | None = None
) -> Equations:
    """Return X'X, X'f, f'f and the number of rows: all that the estimators see of the records.

    With `intercept`, they are taken about the means, which costs one row.
    """
    records = to_records(u, f, check_operator(operator)._dimensions)
    return Passes(operator, records, workers).sums(_WHITE)[0].equations(intercept)


@dataclass(frozen=True, eq=False)
class _Round:
    """One fit, under one noise model."""

    noise: Noise
    equations: Equations
    estimate: Estimate


def fit_records(
    passes: Passes, method: Method | TamedLeastSquares, intercept: bool, noise: NoiseOption
) -> KernelFit:
    """Fit checked records. The options are those of `learn_kernel`."""
    name, whiten = _checked_options(method, intercept, noise)
    options = method if isinstance(method, TamedLeastSquares) else TamedLeastSquares()
    outside = None
    if name == "tlse":
        passes, outside = _outside_sums(passes, options, intercept)
    sums, count = _observed_sums(passes, intercept)
    _check_output(sums, passes.records, intercept)
    operator, inputs = passes.operator, passes.records.inputs
    raw, scale = sums.equations(intercept), operator._cell / count
    lags = operator._lags_for(len(raw.normal) // len(inputs))

    estimators: dict[str, Estimator] = {
        "evidence": partial(evidence, lags=lags, inputs=len(inputs)),
        "tlse": partial(_tamed, options, outside, scale),
        "cutoff": cutoff,
        "dartr": dartr,
        "ridge": partial(ridge, inputs=len(inputs)),
    }
    with serial_blas(len(raw.normal) < _THREADED_UNKNOWNS):
        fit = _Round(_WHITE, raw, estimators[name](raw))
        if whiten:
            fit = _allow_for_noise(passes, sums, fit, estimators[name], intercept)

    estimate, shape = fit.estimate, (len(inputs), -1) if len(inputs) > 1 else (-1,)
    residual = raw.residual(estimate.kernel)
    proven = options.spectrum is not None and options.dimension is not None
    return KernelFit(
        kernel=estimate.kernel.reshape(shape),
        lags=np.array(lags),
        step=passes.records.step,
        stderr=estimate.stderr.reshape(shape),
        intercept=_level(sums, estimate.kernel) if intercept else 0.0,
        inputs=inputs,
        output=passes.records.output,
        operator=operator,
        method=name,
        dimension=estimate.dimension,
        noise=fit.noise,
        residual_sd=float(np.sqrt(residual / raw.rows)),
        r_squared=1 - residual / raw.energy,
        rows=sums.rows,
        records=count,
        identifiability=Identifiability(lags, inputs, raw, scale, fit.equations, estimate),
        guarantee=guarantee(name, fit.noise, proven=proven, doubt=estimate.doubt),
    )


def _checked_options(method: Any, intercept: Any, noise: Any) -> tuple[str, bool]:
    """Return the method's name, and whether to model the noise."""
    name = "tlse" if isinstance(method, TamedLeastSquares) else method
    check_choice("method", name, get_args(Method))
    check_choice("intercept", intercept, (True, False))
    check_choice("noise", noise, get_args(NoiseOption))
    if name == "tlse" and noise == "autoregressive":
        raise InputError("Whitening would change the spectrum that 'tlse' rests on; use 'cutoff'.")
    return name, noise == "autoregressive" or (noise == "auto" and name == "evidence")


def _observed_sums(passes: Passes, intercept: bool) -> tuple[Sums, int]:
    """Return the sums and the number of records, if every input varies over enough rows."""
    sums, count = passes.sums(_WHITE)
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
        tally = passes.residuals(kernel, _level(sums, kernel) if intercept else 0.0, sums)
        if (noise := better_noise(tally, fit.noise)) is None:
            break
        if passes.operator._dimensions > 1:
            doubt = "The residuals of neighbouring pixels are correlated."
            return replace(fit, estimate=replace(fit.estimate, doubt=doubt))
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
        sums, _ = _observed_sums(replace(passes, records=outside), intercept)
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
