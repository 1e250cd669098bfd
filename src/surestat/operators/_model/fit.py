"""The whole fit: leave out bad cells, follow the kernel's tail, and check the premises."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surestat.operators._design.operator import Operator
from surestat.operators._design.stencils import Convolution, StencilOperator, hull
from surestat.operators._input.records import Records
from surestat.operators._model.cells import OUTPUT, named_cells
from surestat.operators._model.fitted import FittedKernel, Term
from surestat.operators._model.fitter import Fitter
from surestat.operators._model.options import Options
from surestat.operators._model.predictor import Predictor
from surestat.operators._model.premises import check_premises, gap_doubts
from surestat.operators._model.regression import Regression
from surestat.operators._model.tail import first_lags, follow_tail


def fit_model(operator: Operator, records: Records, options: Options) -> FittedKernel:
    """Fit checked records."""
    fitter = Fitter(operator, records, options)
    if not fitter.can_change_lags:
        fit, doubts = check_premises(fitter.fit(None), options, cut_short=[])
        return _fitted(fitter, fit, fit.input_lags, doubts)
    asked = fitter.asked
    if None in asked and options.name != "evidence":
        chosen = fit_model(operator, records, replace(options, method="evidence", tail="none"))
        return fit_model(chosen.operator, records, options)

    fit = fitter.fit(first_lags(asked, fitter.survey))
    may_grow = [own is None or (options.is_on(options.tail) and own.step == 1) for own in asked]
    fit, cut_short = follow_tail(fit, asked, may_grow, fitter.survey, fitter.fit)
    fit, doubts = check_premises(fit, options, cut_short)
    if isinstance(operator, Convolution):
        doubts += gap_doubts(fitter.filled_share(fit.input_lags))
    shown = [own or fitted for own, fitted in zip(asked, fit.input_lags, strict=True)]
    return _fitted(fitter, fit, shown, doubts)


def _fitted(
    fitter: Fitter, fit: Regression, shown: Sequence[range], doubts: list[str]
) -> FittedKernel:
    """Return the plain record of a fit, which reports the lags `shown` for each input."""
    records, options, raw = fitter.records, fitter.options, fit.raw_equations()
    predictor, (residual, total) = _predictor(fitter, fit, shown), fit.energies()
    errors = fit.adjustment.standard_errors(fit.estimate) if records.covariates else np.empty(0)
    terms = zip(records.covariates, predictor.weights.unlagged, errors, strict=False)
    return FittedKernel(
        operator=_reported_operator(fitter, shown),
        lags=hull(shown),
        all_lags=fit.lags,
        input_lags=fit.input_lags,
        inputs=records.inputs,
        output=records.output,
        step=records.step,
        method=options.name,
        estimate=fit.estimate,
        intercept=predictor.weights.intercept,
        noise=fit.noise,
        raw=raw,
        whitened=fit.equations,
        residual_sd=float(np.sqrt(residual / raw.rows)),
        r_squared=1 - residual / total,
        rows=fit.sums.rows,
        records=fit.records,
        predictor=predictor,
        terms=tuple(Term(name, float(value), float(error)) for name, value, error in terms),
        calendar=tuple(fit.selection),
        left_out=named_cells(records, fit.left_out),
        proven=options.taming.spectrum is not None and options.taming.dimension is not None,
        doubts=tuple(doubts),
    )


def _reported_operator(fitter: Fitter, shown: Sequence[range]) -> Operator:
    """Return the user's operator, with the lags that were chosen in place of ``"auto"``."""
    operator = fitter.operator
    if not fitter.can_change_lags or None not in fitter.asked:
        return operator
    lags = (
        shown[0] if len(set(shown)) == 1 else dict(zip(fitter.records.inputs, shown, strict=True))
    )
    return Convolution(lags, operator.dx, operator.boundary)


def _predictor(fitter: Fitter, fit: Regression, shown: Sequence[range]) -> Predictor:
    """Return the fitted equation. It answers wherever the inputs cover the lags that are shown."""
    operator = fit.passes.operator
    if fitter.can_change_lags and isinstance(operator, StencilOperator):
        operator = operator._with_lags(fit.lags)
        if any(own != fit.lags for own in shown):
            operator = operator._filling(shown, fitter.survey.input_means)
    # A value that is also an ordinary one cannot be known for a fault when it is met again.
    faults = {(c.signal, c.value) for c in fit.left_out if c.signal != OUTPUT and c.excess > 1}
    return replace(fit.predictor(), operator=operator, faults=tuple(sorted(faults)))
