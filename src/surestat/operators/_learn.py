"""The entry functions for arrays: check the records, fit the model, and report it."""

from typing import Any

from surestat.operators._design.operator import Operator, check_operator
from surestat.operators._design.passes import Passes
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.spectrum import Spectrum
from surestat.operators._estimators.tamed import TamedLeastSquares
from surestat.operators._input.signals import UNLABELLED, to_records
from surestat.operators._learn_records import learn_from_records
from surestat.operators._model.observed import observed_sums
from surestat.operators._model.options import Method, NoiseOption, Options, Switch
from surestat.operators._noise.autoregression import WHITE
from surestat.operators._report.result import KernelFit


def learn_kernel(
    u: Any,
    f: Any,
    operator: Operator,
    *,
    covariates: Any = None,
    hold_out: Any = None,
    method: Method | TamedLeastSquares = "evidence",
    intercept: bool = True,
    noise: NoiseOption = "auto",
    calendar: Switch = "auto",
    outliers: Switch = "auto",
    tail: Switch = "auto",
    workers: int | None = None,
) -> KernelFit:
    """Learn the kernel phi of ``f = intercept + R_phi[u] + noise`` from records of u and f.

    Parameters
    ----------
    u, f
        Input and output on one grid and of one shape: a record (points,), records
        (records, points) in memory or as a Dask array, or a list of records of any lengths.
        Several inputs are a dict of these, or the columns of a frame. NaN is a gap. Pandas
        objects with dates as their index are matched by date, and all else by position.
    operator
        `Convolution`, `Nonlocal`, `Aggregation`, `RadialConvolution` or your own `Operator`.
    covariates
        Signals that act on f without a lag: one of its shape, or a dict or frame of them.
    hold_out
        The share of each record's outputs to keep from the fit, at its end, or the first date to
        keep from it. The result's `hold_out` gives the error there.
    method
        ``"evidence"`` averages Gaussian priors by their evidence. ``"tlse"`` is the paper's tamed
        least squares; pass a `TamedLeastSquares` for its options. ``"cutoff"``, ``"dartr"`` and
        ``"ridge"`` are spectral regularisers.
    intercept
        Whether f has an unknown constant level, which all records share.
    noise
        ``"autoregressive"`` tests the residuals for correlation, and refits allowing for it.
        ``"auto"`` does so for the method ``"evidence"``, and is ``"white"`` for the others.
    calendar
        Where the records have times, ``"auto"`` brings in terms for the season, the weekday, the
        time of day and a trend, if the data call for them.
    outliers
        ``"auto"`` leaves out cells that are faults of recording, and names them in `left_out`.
    tail
        ``"auto"`` also fits the kernel beyond its last lag, if the data show that it goes on.
        ``"none"`` turns off any of these three. They act only with the method ``"evidence"``.
    workers
        Threads for the passes over the records. It never changes the result.

    Returns
    -------
    KernelFit
        The kernel, its bands and predictions. By default the band is a pointwise credible band.
        Noise in u is outside the model.
    """
    records = to_records(u, f, check_operator(operator)._dimensions, covariates)
    options = Options(method, intercept, noise, workers, calendar, outliers, tail)
    return learn_from_records(operator, records, options, hold_out)


def normal_spectrum(u: Any, operator: Operator, *, workers: int | None = None) -> Spectrum:
    """Return the exploration measure and the eigenpairs of the normal operator, from inputs alone.

    With A = X'X over M records, they solve ``(dx / M) A v = lambda diag(rho) v``.

    Parameters
    ----------
    u, operator, workers
        As for `learn_kernel`.

    Returns
    -------
    Spectrum
        The weights of rho, and the eigenpairs in decreasing order.
    """
    records = to_records(u, UNLABELLED, check_operator(operator)._dimensions)
    sums, count = observed_sums(Passes(operator, records, workers), intercept=False)
    return Spectrum.of(sums.equations().normal * (operator._cell / count))


def normal_equations(
    u: Any, f: Any, operator: Operator, *, intercept: bool = False, workers: int | None = None
) -> Equations:
    """Return X'X, X'f, f'f and the number of rows: all that the estimators see of the records.

    Parameters
    ----------
    u, f, operator, workers
        As for `learn_kernel`.
    intercept
        Take the sums about the means, which costs one row.

    Returns
    -------
    Equations
        The normal equations, with a column for each lag of each input.
    """
    records = to_records(u, f, check_operator(operator)._dimensions)
    return Passes(operator, records, workers).sums(WHITE)[0].equations(intercept)
