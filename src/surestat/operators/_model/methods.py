"""The estimator that each method's name stands for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from surestat._core.errors import InputError, NoEstimateError
from surestat.operators._design.passes import Passes
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.search import evidence
from surestat.operators._estimators.spectrum import Spectrum
from surestat.operators._estimators.tamed import TamedLeastSquares, cutoff, tamed
from surestat.operators._estimators.tikhonov import dartr, ridge
from surestat.operators._input.signals import UNLABELLED, matched_inputs, to_records
from surestat.operators._model.observed import observed_sums
from surestat.operators._model.options import Options

Estimator = Callable[[Equations], Estimate]


def estimator_for(
    options: Options,
    lags: range,
    input_lags: Sequence[range],
    outside: Equations | None,
    scale: float,
) -> Estimator:
    """Return the estimator. Only ``"tlse"`` uses `outside` (see `set_aside`) and dx / M."""
    inputs = len(input_lags)
    estimators: dict[str, Estimator] = {
        "evidence": partial(evidence, lags=lags, inputs=inputs, input_lags=input_lags),
        "tlse": partial(_tamed, options.taming, outside, scale),
        "cutoff": cutoff,
        "dartr": dartr,
        "ridge": partial(ridge, inputs=inputs),
    }
    return estimators[options.name]


def set_aside(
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
